"""`abl check`, and the values that rules cannot tell apart."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from abl.kb.bridge import LIBRARY
from abl.kb.check import check
from abl.kb.rules import Rules
from abl.kb.shortcuts import shortcuts

FAULTY = """\
symbol(cell(I), [x, o]) :- between(1, {cells}, I).
0.5 :: target(y) :- cell(1, x), cell(2, x).
0.9 :: target(y) :- cell(1, x), cell(2, x).
0.5 :: target(y) :- cell(1, x), cell(1, o).
0.5 :: target(y) :- cell(1, q).
helper :- cell(99, x).
0.5 :: target(y) :- cell(2, x), cell(1, x).
0.5 :: target(n) :- cell(2, x), cell(1, x).
"""


@pytest.mark.parametrize("cells", [3, 50])
def test_faulty_rules_are_named(load, cells):
    checkup = check(load(FAULTY.format(cells=cells)))
    expected = [
        (3, "this rule is a duplicate of line 2"),
        (4, "this rule can never fire"),
        (5, "cell(1,q) matches no declared symbol and value"),
        (5, "this rule can never fire"),
        (6, "cell(99,x) matches no declared symbol and value"),
        (7, "this rule is a duplicate of line 2: they derive the same"),
    ]
    assert [(line, text) for _, line, text in checkup.warnings] == expected
    assert (checkup.combinations, checkup.explanations) == (2**cells, 8 if cells == 3 else None)


def test_a_weighted_rule_that_nothing_calls_is_named(load):
    text = "symbol(a, [0, 1]).\n0.5 :: traget(y) :- a(1).\n0.5 :: ok.\ntarget(y) :- a(0), \\+ ok.\n"
    assert [(line, text) for _, line, text in check(load(text)).warnings] == [
        (2, "nothing calls traget/1, so this rule has no effect")
    ]


def test_a_numeric_range_can_be_empty(load):
    rules = "symbol(age, number).\n" + "0.5 :: target(y) :- age(A), A > 60, A < {}.\n" * 2
    assert [line for _, line, _ in check(load(rules.format(61, 50))).warnings] == [3]


@pytest.mark.parametrize("name", ["tictactoe", "addition", "addition2"])
def test_the_built_in_rules_are_clean(name):
    checkup = check(Rules(LIBRARY / f"{name}.pl"))
    assert (checkup.warnings, checkup.notes) == ([], [])


def pair(size, formula):
    return (
        f"symbol(S, Ds) :- member(S, [a, b]), numlist(0, {size - 1}, Ds).\n"
        f"0.5 :: target(Y) :- a(A), b(B), Y is {formula}.\n"
    )


@pytest.mark.parametrize(
    ("formula", "python"),
    [
        ("A + B", lambda a, b: a + b),
        ("(A + B) mod 6", lambda a, b: (a + b) % 6),
        ("(A - B) mod 6", lambda a, b: (a - b) % 6),
        ("(A + B) mod 2", lambda a, b: (a + b) % 2),
        ("abs(A - B)", lambda a, b: abs(a - b)),
        ("min(A, 3) + min(B, 3)", lambda a, b: min(a, 3) + min(b, 3)),
    ],
)
def test_shortcuts_equal_a_search_of_all_renamings(load, formula, python):
    worlds = list(itertools.product(range(6), repeat=2))
    renamings = [
        p
        for p in itertools.permutations(range(6))
        if all(python(p[a], p[b]) == python(a, b) for a, b in worlds)
    ]
    orbits = sorted({tuple(sorted({str(p[v]) for p in renamings})) for v in range(6)})
    found = shortcuts(load(pair(6, formula)), [0, 1])
    assert [tuple(o) for s in found for o in s.confusable] == [o for o in orbits if len(o) > 1]
    labelled = [int(value) for shortcut in found for value in shortcut.settled_by]

    def settles(values):
        return sum(all(p[v] == v for v in values) for p in renamings) == 1

    assert settles(labelled)
    assert not labelled or not any(
        map(settles, itertools.combinations(range(6), len(labelled) - 1))
    )


def test_a_dropped_rule_and_a_symbol_label_change_the_answer(load):
    rules = load(pair(2, "A xor B") + "0.5 :: target(Y) :- a(Y).")
    assert not shortcuts(rules, [0, 1])
    found, _ = shortcuts(rules, [0, 1], kept=[True, False])
    assert found.sentence == (
        "In a, b, the rules cannot tell these values apart: 0 and 1. "
        "1 symbol label would settle it: an example of 0."
    )
    assert not shortcuts(rules, [0, 1], [True, False], *[np.array([[np.nan, 1]])] * 2)


def test_the_labels_of_a_text_need_no_target_clause(cli):
    source = "symbol(pet, [no, yes]).\n0.5 :: inconsistent :- pet(no).\n"
    Path("rules.pl").write_text(source)
    assert "derive no label" in cli("check", "rules.pl").stdout
    Path("rules.pl").write_text(source + "symbol_network(pet, text).\n")
    assert "No warnings" in cli("check", "rules.pl").stdout


SCENE = """\
symbol(concept(C), [0, 1]) :- member(C, [green, red, clear]).
target(Y) :- concept(red, 1) -> Y = stop ; ( concept(green, 1) ; concept(clear, 1) ) -> Y = go.
"""


def test_symbols_that_can_trade_places_are_found(load):
    traded = [["concept(green)", "concept(clear)"]]
    (found,) = shortcuts(load(SCENE), range(3))
    assert found.confusable == traded and found.sentence.startswith("If one input")
    assert not shortcuts(load(SCENE), range(3), values=np.full((1, 3), np.nan))
    rules = load(SCENE + "symbol_input(concept(_), picture).")
    assert [found.confusable for found in shortcuts(rules, range(3))] == [traded]
    assert not shortcuts(rules, range(3), taught=np.array([[1, np.nan, np.nan]]))


@pytest.mark.parametrize("seed", range(8))
def test_the_shortcuts_of_heads_equal_a_search_of_all_renamings(load, seed):
    """Each truth table is made symmetric under one random renaming, and may have more."""
    random, worlds = np.random.default_rng(seed), list(itertools.product(range(2), repeat=4))
    renamings = list(itertools.product(itertools.permutations(range(4)), worlds))

    def renamed(world, order, flips):
        return tuple(world[old] ^ flip for old, flip in zip(order, flips, strict=True))

    label, planted = {}, renamings[random.integers(len(renamings))]
    for world in worlds:
        drawn = random.integers(4)
        while world not in label:
            label[world], world = drawn, renamed(world, *planted)
    valid = [r for r in renamings if all(label[renamed(w, *r)] == label[w] for w in worlds)]
    source = "symbol(s(I), [0, 1]) :- between(0, 3, I).\nsymbol_input(_, picture).\n"
    source += "".join(f"t({list(world)}, {y}).\n" for world, y in label.items())
    source += "target(Y) :- findall(V, s(_, V), Vs), t(Vs, Y)."
    found = shortcuts(load(source), range(4))
    trades = {tuple(sorted({f"s({order[n]})" for order, _ in valid})) for n in range(4)}
    assert {tuple(s.confusable[0]) for s in found if "trade" in s.sentence} == {
        names for names in trades if len(names) > 1
    }
    flipped = [n for n in range(4) if any(order[n] == n and flips[n] for order, flips in valid)]
    assert [int(s.sentence[5]) for s in found if "trade" not in s.sentence] == flipped


def test_a_skipped_search_says_so(load, monkeypatch):
    def reason(rules, **options):
        (found,) = shortcuts(rules, [0, 1], **options)
        return found.sentence.removeprefix("Shortcuts were not searched for, since ")

    rules = load(pair(6, "A + B"))
    assert reason(rules, most=35).startswith("there are too many combinations")
    assert not shortcuts(rules, [0, 1], taught=np.arange(6.0).reshape(3, 2), most=35)
    layered = load(pair(6, "A + B, helper") + "0.5 :: helper.")
    assert reason(layered).startswith("the weights are not all")
    monkeypatch.setattr("abl.kb.shortcuts.SEARCH_STEPS", 2)
    assert reason(load(pair(6, "(A + B) mod 2"))).startswith("there are too many renamings")
