"""Layered files as propositional programs, against Prolog run on every setting of the switches."""

import itertools
import random

import numpy as np
import pytest
import torch
from programs import SIZES, BruteForce
from synthetic import observed

from abl import Model, Settings, fit
from abl.inference import cutset
from abl.kb.theory import theory_of
from abl.rules.layered import LayeredGrounding
from abl.rules.paths import ground

HEADER = "".join(f"symbol(s({n}), {list(range(size))}).\n" for n, size in enumerate(SIZES))
WORLDS = np.array(list(itertools.product(*map(range, SIZES))), float)
GAPS = [(np.zeros(1), np.ones(1))] * len(SIZES)


def layered_program(seed):
    """Shared helpers with and without arguments, under every control construct."""
    chance, spare = random.Random(seed), iter(["0.5 :: "] * 7)

    def goal(below):
        n = chance.randrange(4)
        choices = [f"s({n}, {chance.randrange(SIZES[n])})", f"s({n}, V{n}), V{n} > 0"]
        for _ in range(2 * bool(below)):
            h, g = (f"h{chance.randrange(below)}" for _ in range(2))
            choices += [h, f"\\+ {h}", f"\\+ ({h}, s(0, 1))", f"({h} ; s(2, 0))"]
            choices += [f"({h} -> s(1, 0) ; {g})", f"s({n}, W{n}), big(W{n})", "big(2)"]
            choices += [f"s({n}, U{n}), \\+ big(U{n})", f"level(L{n}), L{n} < 2"]
        return chance.choice(choices)

    def clause(head, below, cuts=0.15):
        weight = next(spare, "") if chance.random() < 0.6 else ""
        body = ", ".join(goal(below) for _ in range(chance.randint(1, 2)))
        return f"{weight}{head} :- {body}{', !' * (chance.random() < cuts)}.\n"

    lines = ["0.5 :: big(X) :- X > 0, s(0, 1).\nbig(2).\n", "level(X) :- s(3, X), h0.\n"]
    lines += [clause("level(1)", 0, 0), *(clause(f"h{n}", n) for n in (0, 0, 1, 1, 2, 2))]
    lines += [clause(f"target({chance.randrange(3)})", 3) for _ in range(3)]
    lines += [chance.choice(["target(Y) :- level(Y).", "0.5 :: target(Y) :- s(_, Y), h2."])]
    return HEADER + "".join(lines) + "\ninconsistent :- s(0, 0), s(1, 2).\n"


def expected(rules, weights, labels):
    """[world, label and then none]."""
    oracle = BruteForce(rules)
    log_p = torch.nn.functional.one_hot(torch.tensor(WORLDS).long()).double().log()
    outcomes = [[*(y in found for y in labels), not found] for found in oracle.derived]
    return oracle.mass(log_p, torch.tensor(weights)).numpy() @ np.array(outcomes)


def derived(rules, weights, labels):
    grounding = ground(rules, observed(WORLDS, [None] * len(WORLDS)), [], None, GAPS)
    assert isinstance(grounding, LayeredGrounding)
    codes = {label: code for code, label in enumerate(labels)}
    found = grounding.derive(weights, "alternatives", np.arange(len(WORLDS)), codes, ())
    table = np.column_stack([found.derived.toarray(), found.none])
    return table * np.exp(found.log_allowed)[:, None], grounding.approximation


@pytest.mark.parametrize("seed", range(10))
def test_a_theory_derives_what_prolog_does(load, seed):
    rules = load(layered_program(seed))
    weights = np.random.default_rng(seed).uniform(-0.1, 1.1, len(rules.weighted)).clip(0, 1)
    table, approximation = derived(rules, weights, "012")
    assert approximation is None
    np.testing.assert_allclose(table, expected(rules, weights, "012"), atol=1e-7)


def test_past_the_budget_shared_helpers_count_as_independent_and_it_is_said(load, monkeypatch):
    rules = load(HEADER + "0.5 :: h.\ntarget(1) :- h.\ntarget(1) :- h, s(0, _).\n")
    assert derived(rules, np.array([0.5]), "1")[0][0] == pytest.approx([0.5, 0.5])
    monkeypatch.setattr(cutset, "MOST_SHARED", 0)
    table, approximation = derived(rules, np.array([0.5]), "1")
    assert table[0] == pytest.approx([0.75, 0.25])
    assert "count as independent" in approximation


def test_thousands_of_clauses_unfold(load):
    rules = load(HEADER + "".join(f"0.5 :: target(1) :- s(0, 1), {n} > 0.\n" for n in range(2500)))
    numbers = [clause.number for clause in rules.weighted]
    assert len(rules.ask(f"theory(request({numbers},{numbers},[]))")["clauses"]) == 2500


def test_a_helper_that_only_a_dropped_rule_shares_is_exact(load, monkeypatch):
    monkeypatch.setattr(cutset, "MOST_SHARED", 0)
    rules = load(HEADER + "0.5 :: h.\ntarget(1) :- h.\n0.0 :: target(1) :- h, s(0, _).\n")
    examples = observed(np.zeros((1, len(rules.symbols))), [None])
    assert Model.of_rules(rules).predict(examples).approximation is None


@pytest.mark.parametrize(
    "clauses",
    [
        "target(N) :- aggregate_all(count, h, N).",
        "target(1) :- up(0).\nup(X) :- h, s(1, X).\nup(X) :- X < 2, Y is X + 1, up(Y).",
        "target(1) :- first(X), X > 0.\nfirst(0) :- h, !.\nfirst(1).",
        "target(1) :- h, s(0, X), 1 / X > 0.",
    ],
    ids=["counted", "recursive", "a cut that chooses", "a guard"],
)
def test_what_is_not_propositional_is_still_weighed(load, clauses):
    rules = load(f"{HEADER}default_target(0).\n0.5 :: h :- s(0, 1).\n{clauses}\n")
    assert theory_of(rules, WORLDS) is None
    labels = expected(rules, np.ones(1), "01")[:, 1].astype(int).astype(str).tolist()
    model = fit(rules, observed(WORLDS, labels), Settings(baseline=False))
    assert model.findings[0].verdict == "keep"


def test_a_textbook_theory_keeps_its_true_helpers_and_drops_the_others(load):
    random = np.random.default_rng(0)
    values = random.integers(100, size=(1500, 9)).astype(float)
    x = values.T
    granted = (
        ((x[0] > 50) | (x[1] > 70)) & ((x[2] > 40) | (x[3] > 80)) & ~((x[4] > 85) | (x[5] > 90))
    )
    values[random.random(values.shape) < 0.02] = np.nan
    tests = [("able", 50), ("able", 70), ("willing", 40), ("willing", 80), ("barred", 85)]
    tests += [("barred", 90), ("able", 60), ("willing", 60), ("barred", 60)]
    rules = load(
        "symbol(x(I), number) :- between(0, 8, I).\ndefault_target(refuse).\n"
        "target(grant) :- able, willing, \\+ barred.\n"
        + "".join(f"0.5 :: {h} :- x({n}, X), X > {t}.\n" for n, (h, t) in enumerate(tests))
    )
    examples = observed(values, np.where(granted, "grant", "refuse").tolist())
    model = fit(rules, examples, Settings(baseline=False))
    assert [finding.reason for finding in model.findings] == ["reliable"] * 6 + ["wrong"] * 3
    assert model.evaluate(examples).accuracy > 0.97
    first = model.explain(examples.take(np.flatnonzero(granted)[:1]))[0]
    assert (first.prediction, first.correction) == ("grant", [])
