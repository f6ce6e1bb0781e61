"""The baseline, and the choice between it and the rules."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn import ensemble
from synthetic import SUMS, observed, pairs

from abl import AblError, Settings, fit
from abl.guard.choice import rules_share
from abl.guard.trees import Trees
from abl.predictions import Predictions


@pytest.mark.parametrize("classes", [2, 3])
def test_stored_trees_predict_as_scikit_learn_does(monkeypatch, classes):
    fitted, original = [], ensemble.HistGradientBoostingClassifier.fit
    monkeypatch.setattr(
        ensemble.HistGradientBoostingClassifier,
        "fit",
        lambda self, *data: fitted.append(self) or original(self, *data),
    )
    random = np.random.default_rng(0)
    features = random.normal(size=(300, 3)).astype(np.float32)
    labels = (features[:, 0] * features[:, 1] * 2 % classes).astype(int)
    features[random.random(features.shape) < 0.1] = np.nan
    trees = Trees.fit(features[:200], labels[:200], 0)
    np.testing.assert_allclose(trees.probabilities(features), fitted[0].predict_proba(features))


def right_on(examples, sure=0.9):
    p = np.where(np.isin(np.arange(200), examples), sure, 1 - sure)
    return Predictions(["a", "b"], csr_array(np.stack([p, 1 - p], 1)))


@pytest.mark.parametrize(
    ("rules", "baseline", "share"),
    [
        (range(200), range(150), 1),
        (range(190), range(190), 1),
        (range(199), range(200), 1),
        (range(120), range(190), 0),
        (range(190), range(196), 0),
    ],
    ids=["better", "the same", "one slip", "worse", "a little worse"],
)
def test_the_rules_must_earn_their_say(rules, baseline, share):
    assert rules_share(right_on(rules, 0.99), right_on(baseline, 0.999), ["a"] * 200) == share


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
        return "same" if a == b else "other"

    settings = Settings(epochs=8, batch_size=16, starts=1)
    model = fit(load(SUMS), pairs(300, label=label), settings)
    scores = model.evaluate(pairs(100, 1, label=label))
    assert scores.accuracy == scores.baseline_accuracy > 0.95
    assert [finding.verdict for finding in model.findings] == ["drop", "drop"]


@pytest.mark.parametrize(("by_chance", "verdict"), [(False, "undetermined"), (True, "keep")])
def test_a_stand_in_for_a_missing_rule_is_told_from_a_rule_that_fails_by_chance(
    load, by_chance, verdict
):
    rules = "symbol(f(I), [0, 1]) :- between(0, 2, I).\ndefault_target(no).\n"
    random = np.random.default_rng(0)
    bits = random.random((2000, 3)) < [0.3, 0.8, 0.1]
    holds = random.random(2000) < 0.8 if by_chance else bits[:, 1]
    examples = observed(bits, np.where(bits[:, 0] & holds | bits[:, 2], "yes", "no").tolist())
    model = fit(load(rules + "0.5 :: target(yes) :- f(0, 1)."), examples)
    (finding,), won = model.findings, np.array(examples.targets) == "yes"
    explained = bits[:, 0] == won if verdict == "keep" else ~won
    assert model.audit.unexplained == examples.rows[~explained].tolist()
    assert (finding.verdict, finding.weight) == (verdict, pytest.approx(0.8, abs=0.05))


def test_rules_that_were_set_aside_do_not_predict_alone_on_longer_inputs(load, tmp_path):
    rules, short = load(SUMS + "symbol(third, [0, 1, 2]).\n"), pairs(300, label=max)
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
