"""Grounding over data, and its cache."""

import itertools

import numpy as np
import pytest
import torch
from synthetic import SUMS

from abl.inference.choice import engine_for
from abl.kb import cache
from abl.kb.grounding import Worlds, answers
from abl.kb.matrices import indicator_matrices
from abl.kb.rules import Rules


@pytest.fixture
def runs(monkeypatch, tmp_path):
    """How many times Prolog ran a goal, under an empty cache."""
    monkeypatch.setenv("ABL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_memory", type(cache._memory)())
    counts, branch = [], Rules.branch

    def counting(self, goal, forks):
        children = branch(self, goal, forks)
        counts.append(len(children))
        return children

    monkeypatch.setattr(Rules, "branch", counting)
    return counts


NUMBERS = "symbol(age, number).\nsymbol(pay, number).\nold :- age(A), 60 < A.\n"


@pytest.mark.parametrize(
    ("body", "holds", "most_runs"),
    [
        ("age(A), A > 60, pay(P), P =< -0.5", lambda a, p: (a > 60) & (p <= -0.5), 10),
        ("old, \\+ (pay(P), P >= 0.25)", lambda a, p: (a > 60) & (p < 0.25), 10),
        ("age(60) ; age(A), A =:= 7", lambda a, p: (a == 60) | (a == 7), 10),
        ("age(A), A > 60, A mod 2 =:= 0", lambda a, p: (a > 60) & (a % 2 == 0), 101),
        ("findall(A, age(A), [B]), B < 9, \\+ old", lambda a, p: a < 9, 101),
        ("age(A), pay(P), A < 50 * P", lambda a, p: a < 50 * p, 2101),
    ],
)
def test_numeric_columns_cost_a_run_for_each_band_that_a_rule_tells_apart(
    load, runs, body, holds, most_runs
):
    rules, random = load(f"{NUMBERS}0.5 :: target(y) :- {body}."), np.random.default_rng(0)
    age, pay = random.integers(100, size=2000), random.normal(size=2000)
    pay[:2] = -0.5, 0.25
    outcome, leaves = answers(rules, rules.weighted[0], Worlds.of(rules, np.stack([age, pay], 1)))
    np.testing.assert_array_equal([bool(leaves[n].labels) for n in outcome], holds(age, pay))
    assert sum(runs) <= most_runs


def test_observed_columns_are_never_enumerated(load, runs):
    rules = load(
        "symbol(f(I), [0, 1, 2]) :- between(1, 60, I).\n"
        "0.5 :: target(N) :- aggregate_all(count, f(_, 2), N)."
    )
    table = np.random.default_rng(0).integers(3, size=(20, 60))
    matrices = indicator_matrices(rules, [], table.astype(float))
    labels = np.array(matrices.labels, int)[matrices.label[np.argsort(matrices.world)]]
    np.testing.assert_array_equal(labels, (table == 2).sum(1))
    assert sum(runs) <= 20 * 60


def test_empty_cells_are_summed_over_beside_a_perceived_symbol(load):
    rules = load(
        "symbol(a, [0, 1, 2]).\nsymbol(seen, [0, 1]).\nsymbol(b, [0, 1]).\n"
        "inconsistent :- a(2), b(1).\n0.8 :: target(Y) :- a(A), seen(S), b(B), Y is A + S + B."
    )
    priors = [(np.arange(3.0), np.array([0.5, 0.3, 0.2])), (np.arange(2.0), np.array([0.9, 0.1]))]
    table, seen = np.array([[np.nan, np.nan], [1, np.nan], [np.nan, 1], [2, 0]]), [0.25, 0.75]
    engine = engine_for(rules, [1], table, priors)
    log_p = torch.tensor(seen, dtype=torch.float64).log().expand(4, 1, 2)
    keys = engine.encode(np.arange(4), ["2"] * 4)
    found = engine.likelihood(log_p, torch.tensor([0.8], dtype=torch.float64), keys, 0).derived

    def chance(cell, value, prior):
        return prior[1][value] if np.isnan(cell) else cell == value

    expected = [
        sum(
            0.8 * chance(row[0], a, priors[0]) * seen[s] * chance(row[1], b, priors[1])
            for a, s, b in itertools.product(range(3), range(2), range(2))
            if a + s + b == 2 and (a, b) != (2, 1)
        )
        for row in table
    ]
    np.testing.assert_allclose(found.exp(), expected)


def test_weights_comments_and_layout_do_not_recompute_the_matrices(load, runs):
    first = indicator_matrices(load(SUMS))
    runs.clear()
    cache._memory.clear()
    edited = "% Sums.\n" + SUMS.replace("0.5", "0.9", 1).replace(":- ", ":-\n    ").replace(
        "A", "X"
    )
    np.testing.assert_array_equal(indicator_matrices(load(edited)).row, first.row)
    assert not runs


@pytest.mark.parametrize(
    "edit",
    [
        ("A + B", "A - B"),
        ("[0, 1, 2]", "[0, 2, 1]"),
        ("0.5 :: ", ""),
        ("\n", "\ndefault_target(9).\n"),
    ],
)
def test_any_other_edit_does(load, runs, edit):
    indicator_matrices(load(SUMS))
    runs.clear()
    indicator_matrices(load(SUMS.replace(*edit, 1)))
    assert runs


def test_an_edit_to_an_included_file_is_never_answered_from_the_cache(load, tmp_path):
    for label in ("old", "new"):
        (tmp_path / "helpers.pl").write_text(f"f({label}).")
        rules = load("symbol(a, [0]).\n:- include(helpers).\n0.5 :: target(Y) :- f(Y).")
        assert indicator_matrices(rules).labels == (label,)


def test_a_damaged_cache_is_computed_again(load, runs, tmp_path):
    rules = load(SUMS)
    expected = indicator_matrices(rules)
    (path,) = (tmp_path / "cache").rglob("*.npz")
    whole = path.read_bytes()
    flipped = [
        whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(0, len(whole), 41)
    ]
    for damaged in [b"", whole[: len(whole) // 2], *flipped]:
        path.write_bytes(damaged)
        cache._memory.clear()
        found = indicator_matrices(rules)
        for name, array in vars(expected).items():
            np.testing.assert_array_equal(getattr(found, name), array)


def test_a_cache_that_cannot_be_written_costs_only_time(load, runs, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    assert indicator_matrices(load(SUMS)).labels == ("0", "1", "2", "3", "4")
