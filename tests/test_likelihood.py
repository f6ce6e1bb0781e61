"""The likelihood that weighs the rules, and its fast paths, against brute force."""

import itertools
from dataclasses import fields, replace

import numpy as np
import pytest
import torch
from programs import LABELS, SIZES, BruteForce, random_program
from sklearn.metrics import average_precision_score, roc_auc_score
from synthetic import observed

from abl import metrics
from abl.evaluation import _binned
from abl.rules.background import first_estimate
from abl.rules.grounding import Grounding
from abl.rules.likelihood import Likelihood
from abl.rules.paths import ground, likelihood_for
from abl.rules.prior import WEIGHTS
from abl.targets import Target

GAPS = [(np.arange(size, dtype=float), np.full(size, 1 / size)) for size in SIZES]


def brute_force(oracle, examples, coded, estimate):
    """The log likelihood of the labels, from every world and every setting of the switches."""
    log_p = torch.full((len(examples), len(SIZES), max(SIZES)), -torch.inf, dtype=torch.float64)
    for n, (symbol, size) in itertools.product(range(len(examples)), enumerate(SIZES)):
        value = examples.values[n, symbol]
        log_p[n, symbol, slice(size) if np.isnan(value) else int(value)] = 0
    mass = oracle.mass(log_p, torch.tensor(estimate.weights)).numpy()
    derives = np.array([[label in found for label in coded.values] for found in oracle.derived])
    none, rates = ~derives.any(1, keepdims=True), estimate.rates[0]
    if estimate.combine == "evidence":
        own = mass @ (rates * (none | derives & (derives.sum(1, keepdims=True) == 1)))
    else:
        own = mass @ (derives + none * rates)
    p = (1 - estimate.noise) * own / own.sum(1, keepdims=True) + estimate.noise / len(rates)
    return np.log(p[np.arange(len(p)), coded.codes[:, 0]]).sum()


def single_labels(seed):
    """Each clause is doubtful and derives one label, so no world needs a rule to contradict."""
    random, lines = np.random.default_rng(seed), []
    for label in random.choice(LABELS[:3], 5):
        one, other = random.choice(4, 2, replace=False)
        body = f"s({one}, 1), {random.choice(['', 'not'])}(s({other}, 0))"
        lines.append(f"0.5 :: target({label}) :- {body}.\n")
    return "".join([*(f"symbol(s({n}), {[*range(s)]}).\n" for n, s in enumerate(SIZES)), *lines])


@pytest.mark.parametrize("seed", range(12))
def test_each_rules_curve_is_the_likelihood_of_the_labels(load, seed):
    combine = "evidence" if seed < 4 else "alternatives"
    text = single_labels(seed) if seed < 4 else random_program(seed, flat=seed % 2 == 0)
    rules = load("".join(line for line in text.splitlines(True) if "inconsistent" not in line))
    oracle, random = BruteForce(rules), np.random.default_rng(seed)
    values = np.where(random.random((30, 4)) < 0.15, np.nan, random.integers(SIZES, size=(30, 4)))
    labels = sorted({*LABELS, *itertools.chain(*oracle.derived)})
    examples = observed(values, [*labels, *random.choice(labels, 30 - len(labels)).tolist()])
    grounding = ground(rules, examples, [], None, GAPS)
    coded = Target.of(rules).code(examples.targets, ())

    general = Grounding(*(getattr(grounding, f.name) for f in fields(Grounding) if f.init))
    for make, own in ((Likelihood, general), (likelihood_for, grounding)):
        likelihood = make(own, coded, np.arange(30), np.ones(30))
        weights = random.uniform(0.1, 0.9, len(rules.weighted))
        likelihood.reset(replace(first_estimate(likelihood), weights=weights, combine=combine))
        for rule in range(len(weights)):
            effect, expected = likelihood.effect(rule), []
            for weight in WEIGHTS[[0, 80, 110]]:
                weights = np.where(
                    np.arange(len(weights)) == rule, weight, likelihood.estimate.weights
                )
                estimate = replace(likelihood.estimate, weights=weights)
                expected.append(brute_force(oracle, examples, coded, estimate))
            found = likelihood.curve(effect)[[0, 80, 110]]
            np.testing.assert_allclose(found, np.array(expected) - expected[0], atol=2e-3)
            likelihood.move(rule, effect, random.uniform(0.1, 0.9))


def test_ranking_scores_are_scikit_learns():
    random = np.random.default_rng(0)
    scores, counts = random.integers(8, size=100) / 8, random.random((1, 100))
    positive = random.random(100) < scores
    for ours, theirs in (
        (metrics.auc, roc_auc_score),
        (metrics.average_precision, average_precision_score),
    ):
        expected = theirs(positive, scores, sample_weight=counts[0])
        assert ours(scores, positive)(counts) == pytest.approx([expected])


def test_no_bin_of_a_calibration_plot_rests_on_a_few_predictions():
    chances = np.repeat([0.05, 0.35, 0.45, 0.75, 0.95], [30, 4, 6, 20, 2])
    assert [count for *_, count in _binned(chances, chances > 0.5)] == [30, 10, 22]
