"""A spike-and-slab prior on the weights, learned from the whole file.

A rule is useless, with weight 0 (the spike), or useful, with a weight drawn from the slab. The
share of useful rules and the slab's shape are integrated out over a grid, and each rule's prior
is their posterior given all the *other* rules. So a rule seen twice borrows from its author's
record, and among hundreds of wrong rules one more needs strong evidence.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, expit, softmax

from abl.kb.arrays import Floats

WEIGHTS = np.append(0, expit(np.arange(-9.2, 13.9, 0.1)))
"""The weights at which a likelihood is evaluated. The first is the spike."""
_SHARES = expit(np.linspace(-7, 4, 23))
_SHAPES = [(1, 1), (1, 3), (1, 9), (2, 2), (3, 6), (5, 5), (6, 3), (3, 1), (10, 2), (9, 1), (40, 1)]
"""The parameters of the Beta distributions that the slab may be."""
BROAD = 0.1
"""The share of every slab that is uniform, so that one rule can differ from all the rest."""


def _masses(points: Floats, a: float, b: float) -> Floats:
    """Of a Beta distribution, around each point."""
    edges = np.concatenate([[0], (points[1:] + points[:-1]) / 2, [1]])
    masses: Floats = np.diff(betainc(a, b, edges))
    return masses


_UNIFORM = _masses(WEIGHTS[1:], 1, 1)
_SLABS = (1 - BROAD) * np.array([_masses(WEIGHTS[1:], *s) for s in _SHAPES]) + BROAD * _UNIFORM
_LOG_HYPERPRIOR = np.log(_masses(_SHARES, 1, 1))[:, None] + np.zeros(len(_SHAPES))


class Belief(NamedTuple):
    """What the data and the prior say of one rule."""

    weight: float
    """The posterior mean."""
    useful: float
    """The posterior probability that the weight is not 0."""
    expected: float
    """The prior probability of that, from the record of the other rules."""
    evidence: float
    """The log Bayes factor: how much likelier the labels are with the rule than without it."""
    substantial: float
    """Under a uniform prior, the probability that the weight is over one half."""
    flawless: bool
    """Whether a weight of 1 fits the labels about as well as any."""


class SpikeAndSlab:
    """A starting weight counts as one example of its rule, which tilts that rule's prior."""

    def __init__(self, starting: Sequence[float]) -> None:
        self.starting = np.clip(starting, 0.05, 0.95)
        self._own = np.zeros((len(starting), *_LOG_HYPERPRIOR.shape))
        """[rule, share, slab]: the log marginal likelihood."""
        self._all = _LOG_HYPERPRIOR.copy()

    def update(self, rule: int, log_likelihood: Floats) -> Belief:
        """Take in a rule's log likelihood at each of `WEIGHTS`, in place of its earlier one."""
        likelihood = np.exp(log_likelihood - log_likelihood.max())
        tilt = 1 - self.starting[rule] + (2 * self.starting[rule] - 1) * WEIGHTS
        spike, slab = (1 - _SHARES[:, None]) * tilt[0], _SHARES[:, None]
        total = spike + slab * (_SLABS @ tilt[1:])

        self._all -= self._own[rule]
        others = softmax(self._all) / total
        marginal = spike * likelihood[0] + slab * (_SLABS @ (tilt * likelihood)[1:])
        self._own[rule] = np.log(marginal / total)
        self._all += self._own[rule]

        prior = np.append((others * spike).sum(), (others * slab).sum(0) @ _SLABS * tilt[1:])
        posterior = prior * likelihood / (prior @ likelihood)
        useful = (prior[1:] @ likelihood[1:]) / prior[1:].sum()
        flat = _UNIFORM * likelihood[1:] + np.finfo(float).tiny
        return Belief(
            weight=float(posterior @ WEIGHTS),
            useful=float(posterior[1:].sum()),
            expected=float(prior[1:].sum()),
            evidence=float(np.log(max(useful, 1e-300)) + log_likelihood.max() - log_likelihood[0]),
            substantial=float(flat[WEIGHTS[1:] > 0.5].sum() / flat.sum()),
            flawless=bool(log_likelihood[-1] > log_likelihood.max() - 2),
        )
