"""The likelihood of the labels as a function of one rule's weight, with all else held still.

A label's probability is (1 - noise) own / total + noise / labels, where `own` is the mass that
`inference/firings.py` gives it and `total` that of all labels. Both are linear in each weight, so
two evaluations give the whole curve. The parts of a label count as examples of their own. Soft
constraints add the factor A / Z of `inference/constraints.py`, which is a ratio of the same kind.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from abl.inference.constraints import REMAINDER
from abl.inference.firings import Derivations, units_of
from abl.kb.arrays import Floats, Ints, distinct, ragged, totals
from abl.kb.parameters import Combine
from abl.rules.grounding import Grounding
from abl.rules.prior import WEIGHTS
from abl.targets import Coded

STEP, REACH = 0.025, 20
_CURVES = np.log1p(WEIGHTS * np.expm1(np.arange(-REACH, REACH + 2 * STEP, STEP))[:, None])
"""[ratio, weight]: log(1 - w + w ratio), for ratios whose logarithms lie `STEP` apart."""
TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Estimate:
    """The numbers of the rules' model, as arrays."""

    weights: Floats
    combine: Combine
    rates: Floats
    """[group of parts, value]: the fallback distribution f."""
    noise: float
    gaps: Floats
    """[value of an empty cell]: the log of its probability over that which was grounded."""


class Effect(NamedTuple):
    """Each array of floats is [(with the rule off, with it on), ...]."""

    units: Ints
    """Those on which the rule may make a difference."""
    own: Floats
    total: Floats
    examples: Ints | None = None
    """Only under soft constraints, like the rest."""
    allowed: Floats | None = None
    normaliser: Floats | None = None


class Likelihood:
    """For any rules, by asking the engine. `counts` says how much each of all the examples counts.

    Rows of a table that are alike for the rules are *pooled*: one stands for all, with their
    counts. So a sweep costs as much as there are patterns, however many rows show them.
    """

    def __init__(self, grounding: Grounding, coded: Coded, heard: Ints, counts: Floats) -> None:
        first, self.pool = distinct(grounding.alike(coded.codes, heard))
        """[one of `heard`]: the place among `chosen` of the example that stands for it."""
        self.grounding, self.coded, self.heard = grounding, coded, heard
        self.chosen = chosen = heard[first]
        self.parts, self.codes = coded.codes.shape[1], coded.codes[chosen].ravel()
        self.sizes, self.example_counts = np.bincount(self.pool), totals(self.pool, counts[heard])
        self.counts = np.repeat(self.example_counts, self.parts) * (self.codes >= 0)
        self.groups = np.tile(coded.groups, len(chosen))
        self.place, self.completions = grounding.completions.of(chosen)
        self.choices = grounding.completions.choices[self.completions]

    def reset(self, estimate: Estimate) -> None:
        self.estimate = replace(estimate, weights=estimate.weights.copy())
        self._own, self._total, self._allowed = self._masses(np.arange(len(self.chosen)))
        self._normaliser = self._log_normaliser()

    def may_matter(self, rule: int) -> bool:
        return True

    def overlook_trusted(self) -> None:
        """With all rules off, let each be judged on all that it derives, if that can be done."""

    def label_counts(self) -> Floats:
        """[group of parts, value]."""
        counts = np.zeros((self.coded.groups.max(initial=0) + 1, len(self.coded.values)))
        np.add.at(counts, (self.groups, self.codes.clip(min=0)), self.counts)
        return counts

    def effect(self, rule: int) -> Effect:
        examples = np.flatnonzero(np.isin(self.chosen, self._supports[rule]))
        units, weights = units_of(examples, self.parts), self.estimate.weights
        now = (self._own[units], self._total[units], self._allowed[examples])
        weight, weights[rule] = weights[rule], float(weights[rule] < 0.5)
        far, log_normaliser = self._masses(examples) if len(units) else now, self._log_normaliser()
        step, weights[rule] = weights[rule] - weight, weight
        own, total, allowed = (
            ends(a, (b - a) / step, weight) for a, b in zip(now, far, strict=True)
        )
        if not self.grounding.soft:
            return Effect(units, own, total)
        slope = np.expm1([log_normaliser - self._normaliser]) / step
        return Effect(units, own, total, examples, allowed, ends(np.ones(1), slope, weight))

    def move(self, rule: int, effect: Effect, weight: float) -> None:
        """Give the rule a new weight. `effect` must be its latest."""
        self.estimate.weights[rule], mix = weight, np.array([1 - weight, weight])
        self._own[effect.units], self._total[effect.units] = mix @ effect.own, mix @ effect.total
        if effect.allowed is not None and effect.normaliser is not None:
            self._allowed[effect.examples] = mix @ effect.allowed
            self._normaliser += float(np.log(mix @ effect.normaliser)[0])

    def curve(self, effect: Effect) -> Floats:
        """The log likelihood at each of `WEIGHTS`, less that at 0."""
        noise, counts = self.estimate.noise, self.counts[effect.units]
        label = (1 - noise) * effect.own + noise / self.estimate.rates.shape[1] * effect.total
        masses, powers = [label, effect.total], [counts, -counts]
        if effect.allowed is not None and effect.normaliser is not None:
            masses += [effect.allowed, effect.normaliser]
            powers += [
                self.example_counts[effect.examples],
                -self.example_counts.sum(keepdims=True),
            ]
        off, on = np.concatenate(masses, 1) + TINY
        position = ((np.log(on) - np.log(off)).clip(-REACH, REACH) + REACH) / STEP
        below, power = position.astype(int), np.concatenate(powers)
        above = power * (position - below)
        histogram = np.bincount(below, power - above, len(_CURVES))
        histogram[1:] += np.bincount(below, above, len(_CURVES) - 1)
        used = np.flatnonzero(histogram)
        curve: Floats = histogram[used] @ _CURVES[used]
        return curve

    def derivations(self, completions: Ints | None = None) -> Derivations:
        """Under the present weights, for some of its completions or for all."""
        chosen = self.completions if completions is None else self.completions[completions]
        weights, combine, coded = self.estimate.weights, self.estimate.combine, self.coded
        return self.grounding.derive(weights, combine, chosen, dict(coded.values), coded.members)

    def shares(self, gaps: Floats, log_allowed: Floats, completions: Ints | slice) -> Floats:
        """The probability of some of its completions, and of their being allowed."""
        prior = self.grounding.completions.probability[self.completions[completions]]
        shares: Floats = prior * np.exp((self.choices @ gaps)[completions] + log_allowed)
        return shares

    @cached_property
    def _supports(self) -> list[Ints]:
        return self.grounding.supports(self.heard, self.coded.members)

    def _masses(self, examples: Ints) -> tuple[Floats, Floats, Floats]:
        """`own` and `total` for each unit of these examples, and A for each of them."""
        completions = np.flatnonzero(np.isin(self.place, examples))
        found = self.derivations(completions)
        units = units_of(self.place[completions], self.parts)
        terms = Terms(found, self.codes[units], self.groups[units], self.estimate)
        shares = self.shares(self.estimate.gaps, found.log_allowed, completions)
        place = np.searchsorted(examples, self.place[completions])
        if not self.grounding.soft:
            shares /= np.bincount(place, shares)[place]
        own, total = (
            totals(units_of(place, self.parts), mass * np.repeat(shares, self.parts))
            for mass in terms.masses(self.estimate.rates)
        )
        return own, total, totals(place, shares)

    def _log_normaliser(self) -> float:
        grounding = self.grounding
        if not grounding.soft:
            return 0.0
        log_p = grounding.log_p[self.chosen]
        weights = log_p.new_tensor(self.estimate.weights)
        return float(grounding.engine.normaliser(log_p, weights, REMAINDER))


class Terms:
    """`own` and `total` for some units, as the linear functions of f that they are."""

    def __init__(self, found: Derivations, codes: Ints, groups: Ints, estimate: Estimate) -> None:
        derived, self.shape = found.derived, estimate.rates.shape
        self.unit, _ = ragged(np.diff(derived.indptr))
        own = found.of_label(codes)
        self.none, self.derived = found.none, derived.data
        self.own_rate = groups * self.shape[1] + codes.clip(min=0)
        self.rate = groups[self.unit] * self.shape[1] + derived.indices.clip(max=self.shape[1] - 1)
        """Positions in f, flattened: that of each unit's label, and that of each derived one."""
        self.evidence = estimate.combine == "evidence"
        self.fixed: Floats = own * (not self.evidence)
        self.factor: Floats = own * self.evidence + self.none

    def masses(self, rates: Floats) -> tuple[Floats, Floats]:
        derived = self.derived * rates.take(self.rate) if self.evidence else self.derived
        total = self.none * rates[0].sum() + np.bincount(self.unit, derived, len(self.none))
        return self.fixed + self.factor * rates.take(self.own_rate), total

    def gradient(self, by_own: Floats, by_total: Floats) -> Floats:
        """By f, from the gradients by the two masses."""
        size = self.shape[0] * self.shape[1]
        gradient = np.bincount(self.own_rate, by_own * self.factor, size)
        if self.evidence:
            gradient += np.bincount(self.rate, by_total[self.unit] * self.derived, size)
        return gradient.reshape(self.shape).astype(float)


def ends(now: Floats, slope: Floats, weight: float) -> Floats:
    """[2, ...]: a mass at the weights 0 and 1, from its value and its slope at `weight`."""
    both: Floats = now + slope * np.array([[-weight], [1 - weight]])
    return both.clip(min=0)
