"""Symbolic execution against plain Prolog in every world, and what it makes of natural programs."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from programs import natural_program, random_inputs, written

import abl
from abl.kb.compilation import budget, symbolic
from abl.kb.compilation.compiler import compile_circuit
from abl.kb.compilation.nodes import SILENT, outcome, roots
from abl.kb.compilation.symbolic import SymbolicNodes, meaning
from abl.kb.errors import RuleError, TooLarge

PROGRAMS = Path(__file__).parents[1] / "benchmarks" / "programs"
NO_ROWS = np.zeros((1, 0))


def executed(rules, *, strict=False):
    constraints, parts = roots(rules)
    every = [root.node for group in [constraints, *parts] for root in group]
    nodes = SymbolicNodes(rules, range(len(rules.symbols)), NO_ROWS, (), lambda: None)
    nodes.execute(every, strict=strict)
    return nodes, every


def assert_same_meaning(rules):
    """Of each clause, in each world, for both kinds of evaluation and with the nodes inlined."""
    lazy, every = executed(rules)
    forms = [lazy, lazy.inlined(every), executed(rules, strict=True)[0]]
    sizes = [len(symbol.values) for symbol in rules.symbols] + [2] * len(rules.weighted)
    worlds, replies = list(map(list, itertools.product(*map(range, sizes)))), []
    while len(replies) < len(worlds):
        request = f"worlds({[root + 1 for root in every]},{worlds[len(replies) :]})"
        replies += rules.ask(request)["worlds"]
    for world, reply in zip(worlds, replies, strict=True):
        found = {every[position]: outcome(rules, each) for position, each in reply}
        expected = [meaning(found.get(root, SILENT)) for root in every]
        for nodes in forms:
            known = dict(enumerate(world))
            assert [meaning(nodes.outcome_in(known, root)) for root in every] == expected


@pytest.mark.parametrize("seed", range(2))
def test_random_programs_keep_their_meaning(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(symbolic, "CHECKED_WORLDS", 0)
    monkeypatch.setattr(budget, "NODES_PER_VARIABLE", 1000)
    assert_same_meaning(written(tmp_path, natural_program(seed, 25), trust=True))


def test_cycles_of_tabled_calls_keep_their_meaning(tmp_path):
    text = """symbol(arc(A, B), [0, 1]) :- between(1, 3, A), between(1, 3, B), A \\== B.
        :- table left/2, right/2, even/1, odd/1, stranded/1, spreads/1.
        0.5 :: link(A, B) :- arc(A, B, 1).
        left(A, B) :- link(A, B).    left(A, C) :- left(A, B), link(B, C).
        right(A, B) :- link(A, B).   right(A, C) :- link(A, B), right(B, C).
        even(1).  even(B) :- odd(A), link(A, B).  odd(B) :- even(A), link(A, B).
        stranded(A) :- between(1, 3, A), \\+ left(1, A).
        spreads(A) :- stranded(A).  spreads(B) :- spreads(A), link(A, B).
        target(Y) :- left(Y, Y).  target(Y) :- right(2, Y), \\+ right(Y, 2).
        target(Y) :- even(Y), odd(Y).  target(N) :- aggregate_all(count, spreads(_), N)."""
    assert_same_meaning(written(tmp_path, text))


@pytest.mark.parametrize(
    ("clause", "reason"),
    [
        ("T = t(0), a(A), setarg(1, T, A), arg(1, T, Y)", "setarg changes a term"),
        ("dif(Y, 0), a(Y)", "constraints on unbound variables"),
        ("a(A), findall(_, A > 0, L), length(L, Y)", "unbound variables"),
        ("wins(Y)", "passes through a negation"),
    ],
)
def test_what_it_cannot_follow_is_left_to_decision_trees(tmp_path, monkeypatch, clause, reason):
    text = f"""symbol(a, [0, 1]).  :- table wins/1.
        wins(X) :- member(X, [0, 1]), a(X), Z is 1 - X, \\+ wins(Z).
        target(Y) :- {clause}."""
    with pytest.raises(TooLarge, match=reason):
        executed(rules := written(tmp_path, text, trust=True))
    monkeypatch.setattr(budget, "SMALL_TREE", -10)
    assert "1" in compile_circuit(rules).patterns.labels


def test_a_diagram_that_plain_prolog_contradicts_is_not_used(tmp_path):
    """Unification cannot tell this term from a view."""
    text = "symbol(a, [0, 1]).  target(Y) :- a(A), ( A = '$view'(_, _) -> Y = 0 ; Y = 1 )."
    with pytest.raises(TooLarge, match="disagree"):
        executed(written(tmp_path, text))


def chance(rules, log_p, label):
    engine = abl.AbductionLoss(rules).engine
    assert engine.approximation is None
    keys = engine.encode(np.zeros(1, int), [str(label)])
    weights = torch.ones(len(rules.weighted), dtype=torch.float64)
    return engine.abduction(log_p.detach(), weights, keys, 0).derived.exp().item()


def test_folds_over_many_symbols_are_exact_and_small(tmp_path):
    """Each is a function of a running state, which a dynamic program follows here."""
    folds = {
        "sum_list(Ds, Y)": (0, lambda s, i, d: s + d),
        "foldl([D, A, B]>>(B is (2*A + D) mod 7), Ds, 0, Y)": (0, lambda s, i, d: (2 * s + d) % 7),
        "include(<(1), Ds, Big), length(Big, Y)": (0, lambda s, i, d: s + (d > 1)),
        "aggregate_all(sum(I mod 3 * D), d(I, D), Y)": (0, lambda s, i, d: s + i % 3 * d),
        "sort(Ds, [Y|_])": (3, lambda s, i, d: min(s, d)),
    }
    text = "symbol(d(I), [0, 1, 2, 3]) :- between(1, 20, I).\n" + "".join(
        f"target({n}, Y) :- findall(X, d(_, X), Ds), {fold}.\n" for n, fold in enumerate(folds, 1)
    )
    rules = written(tmp_path, f"{text}target_parts(items({len(folds)})).")
    nodes, every = executed(rules)
    assert sum(map(len, nodes.diagrams.children)) < 20_000
    for world in np.random.default_rng(0).integers(4, size=(20, 20)).tolist():
        for root, (state, step) in zip(every, folds.values(), strict=True):
            for place, digit in enumerate(world, 1):
                state = step(state, place, digit)
            assert nodes.outcome_in(dict(enumerate(world)), root).labels == (str(state),)


def test_relations_between_distant_symbols_stay_small(tmp_path):
    text = """:- use_module(library(clpfd)).
        symbol(d(I), [0, 1, 2]) :- between(1, 16, I).
        ds(Ds) :- findall(D, d(_, D), Ds).
        target(mirrored) :- ds(Ds), reverse(Ds, Ds).
        target(I) :- aggregate_all(max(D, J), d(J, D), max(_, I)).
        target(distinct) :- ds(Ds), length(A, 8), append(A, B, Ds), transpose([A, B], Pairs),
            maplist(all_different, Pairs)."""
    nodes, every = executed(written(tmp_path, text, trust=True))
    assert sum(map(len, nodes.diagrams.children)) < 5_000
    half = [0, 1, 0, 1, 2, 0, 2, 1]
    for rest, expected in (
        (half[::-1], [("mirrored",), ("5",), ()]),
        ([1, 0, 1, 0, 0, 1, 0, 0], [(), ("5",), ("distinct",)]),
    ):
        assert [nodes.outcome_in(dict(enumerate(half + rest)), r).labels for r in every] == expected


def sized(tmp_path, name, old, new):
    text = (PROGRAMS / f"{name}.pl").read_text()
    return written(tmp_path, text.replace(f"size({old})", f"size({new})"))


def test_a_long_sum_is_a_convolution(tmp_path):
    log_p, expected = random_inputs(0, [10] * 16, 1, 0)[0], np.ones(1)
    for p in log_p[0].detach().exp().numpy():
        expected = np.convolve(expected, p)
    assert chance(abl.Rules(PROGRAMS / "sum.pl"), log_p, 70) == pytest.approx(expected[70])


def test_solved_boards_are_counted(tmp_path, monkeypatch):
    """There are 288 of side 4."""
    monkeypatch.setattr(budget, "TERMS", 20_000)  # So that it soon tries one diagram instead.
    even = torch.full((1, 16, 4), -math.log(4), dtype=torch.float64)
    assert chance(sized(tmp_path, "sudoku", 9, 4), even, "valid") * 4**16 == pytest.approx(288)


def test_reachability_is_that_of_a_flood_fill():
    nodes, (root,) = executed(rules := abl.Rules(PROGRAMS / "path.pl"))
    doors = [set(map(int, symbol.argument.split(","))) for symbol in rules.symbols]
    for world in (np.random.default_rng(0).random((300, len(doors))) < 0.6).tolist():
        reached = {1}
        for door in [*itertools.compress(doors, world)] * 16:
            reached |= door if door & reached else set()
        assert bool(nodes.outcome_in(dict(enumerate(world)), root).labels) == (16 in reached)


def test_a_grammar_gives_the_value_that_python_does(tmp_path):
    rules = sized(tmp_path, "formula", 7, 5)
    nodes, (root,) = executed(rules)
    values, random = rules.symbols[0].values, np.random.default_rng(0)
    for length in [1, 3, 5] * 30:
        text = [str(random.choice([*("0123456789", "+-*/")[n % 2]])) for n in range(length)]
        world = dict(enumerate(map(values.index, text + [""] * (5 - length))))
        expected = () if "/0" in "".join(text) else (f"{eval(''.join(text)) + 0.0:.12g}",)
        assert nodes.outcome_in(world, root).labels == expected


def test_an_error_that_some_reading_reaches_names_its_line(tmp_path):
    text = """symbol(d(I), [0, 1, 2]) :- between(1, 20, I).
        target(Y) :- findall(D, d(_, D), Ds), sum_list(Ds, S), Y is 100 // S."""
    with pytest.raises(RuleError, match=r":2: .*zero_divisor"):
        compile_circuit(written(tmp_path, text))
    ruled_out = f"{text}\ninconsistent :- forall(d(_, D), D =:= 0)."
    assert "100" in compile_circuit(written(tmp_path, ruled_out)).patterns.labels
