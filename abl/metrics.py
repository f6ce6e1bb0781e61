"""Scores of predictions, as functions of how often each example counts, for the bootstrap."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv

from abl.kb.arrays import Bools, Floats, Ints, totals

Measure = Callable[[Floats], Floats]
"""From counts [resample, example] to the score of each resample."""
LEAST = 1e-6
"""In a log-loss, no label is taken to be less likely."""
RESAMPLED = 4_000_000
"""About how many counts are drawn, in 100 to 1,000 resamples."""


class Score(NamedTuple):
    """With its 95% interval."""

    value: float
    low: float
    high: float


class Bootstrap:
    """The Bayesian bootstrap. The examples of one group are drawn together."""

    def __init__(self, groups: Ints) -> None:
        distinct, group = np.unique(groups, return_inverse=True)
        resamples = int(np.clip(RESAMPLED // len(groups), 100, 1000))
        random, self.groups = np.random.default_rng(0), len(distinct)
        blocks = np.array_split(
            np.arange(resamples), math.ceil(resamples * len(groups) / RESAMPLED)
        )
        self._counts = [np.ones((1, len(groups)))]
        for block in blocks:  # Each example's counts lie together, as sparse products like them.
            self._counts.append(random.standard_exponential((self.groups, len(block)))[group].T)
        self._measured: dict[Measure, Floats] = {}

    def score(self, measure: Measure, *, proportion: bool = False) -> Score:
        """No resample shows a mistake that was never made. So the interval of a `proportion` is
        no narrower than Jeffreys'."""
        value, *resampled = self._values(measure).round(12).tolist()
        bounds = [value, *np.quantile(resampled, [0.025, 0.975])]
        if proportion:
            right = value * self.groups
            bounds += list(betaincinv(right + 0.5, self.groups - right + 0.5, [0.025, 0.975]))
        return Score(value, float(min(bounds)), float(max(bounds)))

    def difference(self, ours: Measure, theirs: Measure) -> Score:
        """Paired, and two standard errors each way, so that one lucky example proves nothing."""
        value, *resampled = (self._values(ours) - self._values(theirs)).tolist()
        margin = 2 * float(np.std(resampled))
        return Score(value, value - margin, value + margin)

    def _values(self, measure: Measure) -> Floats:
        """On the examples as they are, and then on each resample."""
        if measure not in self._measured:
            self._measured[measure] = np.concatenate([*map(measure, self._counts)])
        return self._measured[measure]


def log_loss(probabilities: Floats) -> Floats:
    loss: Floats = 0 - np.log(probabilities.clip(LEAST, 1))
    return loss


def mean(values: Bools | Floats) -> Measure:
    return lambda counts: counts @ values.astype(float) / counts.sum(1)


def auc(scores: Floats, positive: Bools) -> Measure:
    """The chance that a positive example scores above a negative one. Ties count half."""

    by_score = _by_score(scores, positive, areas=True)

    def measure(counts: Floats) -> Floats:
        hits, misses = (counts @ own for own in by_score)
        area: Floats = (misses * (hits.cumsum(1) - hits / 2)).sum(1) / (hits.sum(1) * misses.sum(1))
        return area

    return measure


def average_precision(scores: Floats, positive: Bools) -> Measure:
    by_score = _by_score(scores, positive, areas=False)

    def measure(counts: Floats) -> Floats:
        hits, misses = (counts @ own for own in by_score)
        area: Floats = (hits * hits.cumsum(1) / (hits + misses).cumsum(1)).sum(1) / hits.sum(1)
        return area

    return measure


def micro_f1(chosen: Bools, truth: Bools) -> Measure:
    """Both are [example, member]."""
    hits, both = (chosen & truth).sum(1), chosen.sum(1) + truth.sum(1)
    return lambda counts: 2 * (counts @ hits) / np.maximum(counts @ both, 1e-9)


def macro_f1(chosen: Bools, truth: Bools) -> Measure:
    """It leaves out the members that no example has."""
    said, true = (each[:, truth.any(0)].astype(float) for each in (chosen, truth))
    members = max(1, true.shape[1])
    return lambda counts: (2 * counts @ (said * true) / (counts @ (said + true))).sum(1) / members


def _by_score(scores: Floats, positive: Bools, *, areas: bool) -> tuple[csr_array, csr_array]:
    """[example, level from the highest score]: the positive examples, and the negative.

    Neighbouring scores that only negatives have make one level, which changes neither measure.
    Under the ROC curve, whose `areas` then add up, so do those that only positives have.
    """
    _, rank = np.unique(-scores.round(12), return_inverse=True)
    hits, misses = (totals(rank, own) > 0 for own in (positive, ~positive))
    joins = ~hits[1:] & ~hits[:-1] | areas & ~misses[1:] & ~misses[:-1]
    at = (np.arange(len(rank)), np.append(0, np.cumsum(~joins))[rank])
    return csr_array((positive * 1.0, at)), csr_array((~positive * 1.0, at))
