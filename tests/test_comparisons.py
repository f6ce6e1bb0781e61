"""Rules that compute with `number` symbols run once for each outcome, and answer as Prolog does."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from abl.kb.errors import RuleError
from abl.kb.grounding import Worlds, answers

HEAD = """\
symbol(a, number).
symbol(n(1), number).
symbol(k, [0, 1]).
gap(G) :- a(A), n(1, B), G is abs(A - B).
odd :- a(A), integer(A), A mod 2 =:= 1.
same(X, X).
"""
NUMBERS = [-3, -0.5, 0, 0.1, 0.2, 0.30000000000000004, 1, 2, 3, 94906267, 2**53 - 1]
ROWS = np.array([*itertools.product(NUMBERS, NUMBERS, [0, 1])], float)


def labels(rules, clause, rows=ROWS):
    outcome, leaves = answers(rules, clause, Worlds.of(rules, rows))
    return [leaves[each].labels for each in outcome]


@pytest.mark.parametrize(
    ("rule", "traced"),
    [
        ("target(y) :- a(A), n(1, B), A > B + 0.1", True),
        ("target(y) :- a(A), n(1, B), A + 0.1 =:= B", True),
        ("target(y) :- a(A), n(1, B), A * B + 1 > B * A", True),
        ("target(K) :- k(K), a(A), n(1, B), B =\\= 0, R is A / B, R >= 1.5", True),
        ("target(Y) :- a(A), n(1, B), (min(A, 1) =< -B -> Y = p ; \\+ max(A, B) < 2, Y = q)", True),
        ("target(y) :- gap(G), G < 1, k(1)", True),
        ("target(G) :- gap(G), G < 1", False),
        ("target(y) :- a(A), n(1, B), A > B, odd", False),
        ("target(y) :- a(A), n(1, B), A > B, integer(B)", False),
        ("target(y) :- a(A), n(1, B), k(K), A > B + K", False),
        ("target(y) :- a(A), n(1, A), A + A > 1", False),
        ("target(y) :- a(A), n(1, B), same(A, B), A + B > 1", False),
        ("target(y) :- a(A), n(1, B), B is A + 1, A + B > 1", False),
        ("target(y) :- ( a(A) ; n(1, A) ), A + A > 1", False),
        ("target(y) :- a(A), n(1, B), A > B, n(_, 2)", False),
    ],
)  # fmt: skip
def test_the_answers_are_those_of_running_every_row(load, rule, traced):
    rules = load(f"{HEAD}0.5 :: {rule}.")
    (clause,) = rules.weighted
    assert bool(clause.comparisons) == traced
    assert labels(rules, clause) == labels(rules, replace(clause, comparisons=[], thresholds={}))


def test_a_division_by_zero_is_still_a_fault(load):
    rules = load(HEAD + "0.5 :: target(y) :- a(A), n(1, B), _ is A / B, A > B.")
    with pytest.raises(RuleError, match=r"zero_divisor.*n\(1\) = 0"):
        labels(rules, rules.weighted[0], np.array([[1, 0, 0], [2, 1, 0.0]]))


def test_prolog_is_not_asked_about_every_row(load, monkeypatch):
    rules = load(HEAD + "0.5 :: target(y) :- gap(G), G < 0.1.")
    rows = np.random.default_rng(0).random((10_000, 3)) * [1, 1, 0]
    asked, branch = [], rules.branch
    monkeypatch.setattr(rules, "branch", lambda *both: asked.extend(both[1]) or branch(*both))
    fired = [bool(found) for found in labels(rules, rules.weighted[0], rows)]
    assert fired == (abs(rows[:, 0] - rows[:, 1]) < 0.1).tolist()
    assert len(asked) < 5
