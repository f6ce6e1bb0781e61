"""The models of the data alone, and their mixture with the rules."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from synthetic import SUMS, observed, pairs

import abl
from abl import AblError, Settings, fit
from abl.evaluation import summary
from abl.guard.folds import Table
from abl.guard.linear import Linear
from abl.guard.mixture import Mixture
from abl.predictions import Predictions
from abl.targets import Target


@pytest.mark.parametrize("classes", [2, 3])
def test_the_linear_member_is_scikit_learns_logistic_regression(classes):
    random = np.random.default_rng(0)
    inputs = random.normal(size=(300, 3)).astype(np.float32)
    answers = (inputs[:, :classes] + random.normal(size=(300, classes))).argmax(1)
    ours = Linear.fit(Table(inputs, answers), classes, 4.0)
    # For two classes it has one vector of coefficients, where we have two halves.
    theirs = LogisticRegression(C=0.5 if classes == 2 else 0.25).fit(inputs, answers)
    np.testing.assert_allclose(ours.probabilities(inputs), theirs.predict_proba(inputs), atol=0.01)


def right_on(examples, sure):
    p = np.where(np.isin(np.arange(200), examples), sure, 1 - sure)
    return Predictions(["a", "b"], csr_array(np.stack([p, 1 - p], 1)))


@pytest.mark.parametrize(
    ("rules", "data", "least", "most"),
    [
        (range(200), range(150), 0.95, 1),
        (range(190), range(190), 0.85, 1),
        (range(100), range(100, 200), 0.45, 0.55),
        (range(60), range(190), 0, 0.05),
    ],
    ids=["better", "the same", "complementary", "worse"],
)
def test_the_rules_have_the_share_that_they_earn(load, rules, data, least, most):
    members = {"rules": right_on(rules, 0.99), "trees": right_on(data, 0.99)}
    mixture = Mixture.fitted(Target.of(load(SUMS)), members, ["a"] * 200, np.ones(200))
    assert least <= mixture.shares["mixture"].get("rules", 0) <= most
    assert mixture.shares["data"] == {"trees": 1}


def test_rules_and_data_together_beat_each_alone_and_are_stored_whole(load, tmp_path):
    """The rule knows a parity that the data cannot learn, and misses a plain cause."""
    rules = load(
        "symbol(f(I), [0, 1]) :- between(0, 11, I).\ndefault_target(no).\n"
        "0.5 :: target(yes) :- aggregate_all(count, (f(I, 1), I < 11), N), N mod 2 =:= 1."
    )
    bits = np.random.default_rng(0).integers(2, size=(600, 12))
    examples = observed(bits, np.where(bits[:, :11].sum(1) % 2 | bits[:, 11], "yes", "no").tolist())
    model, test = fit(rules, examples.take(np.arange(200))), examples.take(np.arange(200, 600))
    scores = model.evaluate(test)
    assert scores.accuracy == 1 > 0.85 > max(scores.rules_accuracy, scores.baseline_accuracy)
    assert summary(scores, model.mixture).startswith("Against the data alone, the rules gained in")
    model.save(tmp_path / "run")
    assert abl.load(tmp_path / "run").evaluate(test) == scores


@pytest.mark.parametrize("rules", [SUMS, SUMS.partition("0.5")[0]], ids=["all wrong", "none"])
def test_useless_rules_are_set_aside_for_a_table(load, rules):
    digits = np.random.default_rng(0).integers(3, size=(300, 2))
    examples = observed(digits, map(str, digits[:, 0] - digits[:, 1]))
    model = fit(load(rules), examples)
    scores = model.evaluate(examples)
    assert (scores.accuracy, scores.baseline_accuracy) == (1, 1)
    assert scores.rules_accuracy < 0.6
    assert model.rules_share == 0


def test_wrong_rules_are_set_aside_for_images(load):
    def label(a, b):
        return int(a == b)

    settings = Settings(epochs=8, batch_size=16, starts=1)
    model = fit(load(SUMS), pairs(300, label=label), settings)
    scores = model.evaluate(pairs(100, 1, label=label))
    assert scores.accuracy == scores.baseline_accuracy > 0.95
    assert "keep" not in [finding.verdict for finding in model.findings]


def test_a_stand_in_for_a_missing_rule_is_a_tendency_and_never_reliable(load):
    rules = "symbol(f(I), [0, 1]) :- between(0, 2, I).\ndefault_target(no).\n"
    bits = np.random.default_rng(0).random((2000, 3)) < [0.3, 0.95, 0.1]
    targets = np.where(bits[:, 0] & bits[:, 1] | bits[:, 2], "yes", "no").tolist()
    model = fit(load(rules + "0.5 :: target(yes) :- f(0, 1)."), observed(bits, targets))
    assert [finding.reason for finding in model.findings] == ["tendency"]
    assert model.predict(observed(bits, targets)).labels == targets


def test_rules_that_were_set_aside_do_not_predict_alone_on_longer_inputs(load, tmp_path):
    rules = load(SUMS + "symbol(third, [0, 1, 2]).\n")
    short = pairs(300, label=lambda a, b: int(a == b))
    values = np.full((300, 3), np.nan)
    short = replace(
        short, values=values, slots=np.pad(short.slots, ((0, 0), (0, 1)), constant_values=-1)
    )
    long = replace(short, slots=short.slots[:, [0, 1, 1]])
    model = fit(rules, short, Settings(epochs=8, batch_size=16, starts=1))
    with pytest.raises(AblError, match=r"third had no images in training.*worse than the data"):
        model.predict(long)
    model.save(tmp_path / "run", long)
    assert json.loads((tmp_path / "run" / "result.json").read_text())["accuracy"] is None
