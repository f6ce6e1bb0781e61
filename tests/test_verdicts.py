"""Weights, evidence and verdicts, on tables whose truth is known."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from synthetic import SUMS, observed, pairs

from abl import AblError, Settings, fit
from abl.kb.bridge import LIBRARY
from abl.tasks.tictactoe import LINES, MARKS, endgames

ALONE = Settings(baseline=False)
BITS = "symbol(f(I), [0, 1]) :- between(0, 5, I).\n"


def program(*bodies, default=True):
    rules = "".join(f"0.5 :: target(yes) :- {body}.\n" for body in bodies)
    return BITS + "default_target(no).\n" * default + rules


def table(truth, noise=0.0, count=3000):
    random = np.random.default_rng(0)
    bits = random.random((count, 6)) < [0.3, 0.3, 0.3, 0.5, 0.5, 0.5]
    positive = truth(bits.T, random.random(count)) ^ (random.random(count) < noise)
    return observed(bits, np.where(positive, "yes", "no").tolist())


def verdicts(model):
    return [finding.verdict for finding in model.findings]


def test_all_84_triples_give_exactly_the_8_lines(load):
    triples = list(itertools.combinations(range(9), 3))
    bodies = (", ".join(f"cell({i + 1}, x)" for i in triple) for triple in triples)
    trusted = (LIBRARY / "tictactoe.pl").read_text().partition("0.5 ::")[0]
    rules = load(trusted + "".join(f"0.5 :: target(win) :- {body}.\n" for body in bodies))
    games = endgames()
    examples = observed([[MARKS.index(mark) for mark in board] for board in games], games.values())
    model = fit(rules, examples)
    assert verdicts(model) == ["keep" if triple in LINES else "drop" for triple in triples]
    scores = model.evaluate(examples)
    assert scores.accuracy == scores.rules_accuracy == scores.plain_accuracy == 1


def test_evidence_is_the_count_of_the_rows(load):
    examples = table(lambda f, _: f[0])
    (true, wrong) = fit(load(program("f(0, 1)", "f(3, 1)")), examples, ALONE).findings
    first, fourth = examples.values[:, 0] == 1, examples.values[:, 3] == 1
    assert (true.support, true.held, true.counter_examples) == (first.sum(), first.sum(), [])
    assert (wrong.support, wrong.held) == (fourth.sum(), (first & fourth).sum())
    assert wrong.interval[0] < wrong.held / wrong.support < wrong.interval[1] < 0.35
    assert [c.row for c in wrong.counter_examples] == examples.rows[fourth & ~first][:3].tolist()


@pytest.mark.parametrize("default", [True, False])
def test_a_weight_is_how_often_its_rule_holds(load, default):
    bodies = ["f(3, 1), f(4, 1)", "f(3, 1), f(4, 0)", "f(3, 0), f(4, 0)"]
    examples = table(lambda f, u: u < np.where(f[3], np.where(f[4], 0.6, 0.8), 0.95 * ~f[4]))
    model = fit(load(program(*bodies, default=default)), examples, ALONE)
    np.testing.assert_allclose([f.weight for f in model.findings], [0.6, 0.8, 0.95], atol=0.05)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_covered_and_repeated_true_rules_are_redundant_and_not_wrong(load, noise):
    bodies = ["f(0, 1)", "f(0, 1), f(3, 1)", *["f(1, 1)"] * 4, "f(4, 1)"]
    model = fit(load(program(*bodies)), table(lambda f, _: f[0] | f[1], noise), ALONE)
    found = [finding.reason for finding in model.findings]
    kept = "tendency" if noise else "reliable"
    assert found == [kept, "redundant", kept, *["redundant"] * 3, "wrong"]


def test_missing_rules_do_not_make_a_wrong_one_look_right(load):
    examples = table(lambda f, _: f[0] | f[1] | f[2] | f[5])
    model = fit(load(program("f(0, 1)", "f(3, 1)")), examples, ALONE)
    assert model.findings[1].held / model.findings[1].support > 0.8
    assert verdicts(model) == ["keep", "drop"]
    lost = (np.array(examples.targets) == "yes") & (examples.values[:, 0] == 0)
    assert model.report.unexplained == examples.rows[lost].tolist()


def test_a_decision_list_is_read_with_its_cuts(load):
    rules = load(
        BITS
        + "0.5 :: target(x) :- f(5, 1), !.\n0.5 :: target(yes) :- f(0, 1), !.\n0.5 :: target(no)."
    )
    examples = table(lambda f, _: f[0], count=400)
    model = fit(rules, examples, ALONE)
    assert verdicts(model) == ["drop", "keep", "keep"]
    assert model.predict(examples).probability(examples.targets).min() > 0.95


def test_rows_that_the_trusted_rules_forbid_are_reported(load):
    rules = load(program("f(0, 1)") + "inconsistent :- f(1, 1).")
    examples = table(lambda f, _: f[0], count=200)
    forbidden = np.flatnonzero(examples.values[:, 1] == 1)
    model = fit(rules, examples)
    assert model.report.impossible == examples.rows[forbidden].tolist()
    assert len(model.predict(examples.take(forbidden[:1])).labels) == 1
    with pytest.raises(AblError, match="the trusted rules allow nothing"):
        fit(rules, examples.take(forbidden))


def test_hundreds_of_rules_that_fire_together_are_still_told_apart(load):
    random = np.random.default_rng(0)
    bodies = ["x(0, V), V > 90"]
    bodies += [f"x({1 + n % 3}, V), V > {n // 4}" for n in range(300)]
    rules = "symbol(x(I), number) :- between(0, 3, I).\ndefault_target(no).\n"
    rules += "".join(f"0.5 :: target(yes) :- {body}.\n" for body in bodies)
    values = random.integers(100, size=(600, 4))
    model = fit(
        load(rules), observed(values, np.where(values[:, 0] > 90, "yes", "no").tolist()), ALONE
    )
    assert verdicts(model) == ["keep"] + ["drop"] * 300


def test_a_network_that_has_learned_nothing_convicts_no_rule(load):
    model = fit(load(SUMS), pairs(60), replace(ALONE, epochs=1, starts=1, learning_rate=1e-9))
    assert verdicts(model) == ["undetermined"] * 2


def test_a_rule_that_never_fails_is_never_dropped(load):
    model = fit(load(program("f(0, 1)", "f(1, 1)")), table(lambda f, u: u < 2, count=200), ALONE)
    assert "drop" not in verdicts(model)


def test_empty_cells_do_not_count_against_a_true_rule(load):
    examples = table(lambda f, _: f[0], count=400)
    examples.values[::2, 0] = np.nan
    true, wrong = fit(load(program("f(0, 1)", "f(3, 1)")), examples, ALONE).findings
    assert true.support == true.held == (examples.values[:, 0] == 1).sum()
    assert wrong.support == (examples.values[:, 3] == 1).sum()
    assert (true.verdict, true.counter_examples, wrong.verdict) == ("keep", [], "drop")
