"""Each rule's record: the examples on which it fired, and on which it held."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array
from scipy.special import betaincinv

from abl.kb.arrays import Bools, Floats, Ints
from abl.rules.likelihood import TINY, Estimate, Likelihood

SURE = 0.95
"""A row with an empty cell counts for a rule only if it is this sure to fire there."""


class Changes(NamedTuple):
    """Where switching one rule on changes what is derived."""

    examples: Ints
    """Positions among those that the likelihood has chosen."""
    fired: Floats
    """The chance that it does."""
    held: Floats
    """And that it does so for the better: it derives the label, or just takes a rival away."""
    units: Ints
    gain: Floats
    """[one of `units`]: how much likelier it makes the right value to be derived, over its pool."""
    total: float
    """On how many of the examples that are heard it fires."""


@dataclass(frozen=True)
class Records:
    """Expected counts. An example counts once, however many parts of its label a rule gives."""

    fired: csc_array
    held: csc_array
    """[example, weighted rule] each."""
    base_rates: list[float | None]
    """How often each rule would hold if it fired at random, where that can be told."""

    @classmethod
    def of(cls, likelihood: Likelihood, weights: Floats | None = None) -> "Records":
        """A rule may show only by itself, like an exception, or only with others, like one step
        of a chain. It is judged in whichever setting it fires more: with all other rules off, or
        with just those of its own predicate off. Once there are `weights`, the rules that weigh
        little stay off too if it fires without them, so that it is not blamed for their faults."""
        weighted = likelihood.grounding.rules.weighted
        predicates = np.array([clause.predicate for clause in weighted])
        settings = [*([] if weights is None else [weights >= 0.5]), np.ones(len(weighted), bool)]
        likelihood.reset(switched(likelihood, np.zeros(len(weighted), bool)))
        likelihood.overlook_trusted()
        best = [changes(likelihood, rule) for rule in range(len(weighted))]
        pending = np.full(len(weighted), len(set(predicates)) > 1)
        for on, predicate in itertools.product(settings, np.unique(predicates)):
            if len(own := np.flatnonzero(pending & (predicates == predicate))):
                likelihood.reset(switched(likelihood, on & (predicates != predicate)))
            for rule in own.tolist():
                both = best[rule], changes(likelihood, rule)
                best[rule] = max(both, key=lambda found: found.total)
                pending[rule] = best[rule].total < 0.5

        examples, fired, held = (
            np.concatenate([np.zeros(0, int), *(found[n] for found in best)]) for n in range(3)
        )
        ends, size = np.cumsum([0, *(len(b.examples) for b in best)]), len(likelihood.chosen)
        numbered = csc_array((np.arange(len(fired)) + 1, examples, ends), (size, len(weighted)))
        found = numbered.tocsr()[likelihood.pool].tocsc()
        at, shape = (
            (likelihood.heard[found.indices], found.indptr),
            (len(likelihood.grounding.examples), len(weighted)),
        )
        firings, successes = (
            csc_array((own[found.data - 1] * 1.0, *at), shape) for own in (fired, held)
        )
        return cls(firings, successes, _base_rates(likelihood, best))

    def totals(self, chosen: Ints) -> tuple[Floats, Floats]:
        """[weighted rule] each: on how many of these examples it fired, and held."""
        heard = np.bincount(chosen, minlength=self.fired.shape[0])
        return heard @ self.fired, heard @ self.held


def rate_bound(fired: Floats, held: Floats, quantile: float) -> Floats:
    """A Jeffreys bound on how often each rule holds."""
    bound: Floats = betaincinv(held + 0.5, (fired - held).clip(min=0) + 0.5, quantile)
    return bound


def switched(likelihood: Likelihood, on: Bools) -> Estimate:
    """Certain rules and no fallback. `own` is then whether the label is derived, and `total` how
    many labels are."""
    coded = likelihood.coded
    rates = np.zeros((coded.groups.max(initial=0) + 1, len(coded.values)))
    return Estimate(on * 1.0, "alternatives", rates, 0.0, np.zeros(likelihood.choices.shape[1]))


def changes(likelihood: Likelihood, rule: int) -> Changes:
    """The likelihood's rules must be `switched`.

    A constraint fires as often as independent symbols would break it, and fails where the example
    does. A rule that excuses a breach holds there instead.
    """
    effect, parts, sizes = likelihood.effect(rule), likelihood.parts, likelihood.sizes
    own, total = effect.own, effect.total
    if effect.allowed is not None:
        own, total = np.array([own, total]) / (effect.allowed.repeat(parts, 1) + TINY)
    given = likelihood.codes[effect.units] >= 0
    gain, rivals = ((on - off) * given for off, on in (own, total - own))
    examples, fired = effect.units, np.maximum(abs(gain), abs(rivals)).clip(max=1)
    held = np.maximum(gain, np.minimum(gain, 0) - rivals).clip(0, 1)
    if parts > 1:
        examples, place = np.unique(effect.units // parts, return_inverse=True)
        fired, held = np.bincount(place, fired), np.bincount(place, held)
        fired, held = fired.clip(max=1), held / fired.clip(min=1)

    if effect.allowed is not None and effect.normaliser is not None:
        (expected,), found = _at_stake(effect.normaliser), np.zeros(len(likelihood.chosen))
        found[effect.examples] = _at_stake(effect.allowed)
        if expected > 1e-9:
            fired = np.maximum(expected, found)
            held = found if effect.normaliser[1] > effect.normaliser[0] else fired - found
            return Changes(
                np.arange(len(found)), fired, held, examples[:0], gain[:0], sizes @ fired
            )
    gaps = likelihood.grounding.completions.counts[likelihood.chosen[examples]] > 1
    counted = fired > np.where(gaps, SURE, 1e-6)
    examples, fired, held = examples[counted], fired[counted], held[counted]
    gain = gain * sizes[effect.units // parts]
    return Changes(examples, fired, held, effect.units, gain, sizes[examples] @ fired)


def _at_stake(mass: Floats) -> Floats:
    """The share of a mass, [(off, on), ...], that hangs on the switch."""
    share: Floats = abs(mass[1] - mass[0]) / (mass.max(0) + TINY)
    return share


def _base_rates(likelihood: Likelihood, each: list[Changes]) -> list[float | None]:
    counts, coded = likelihood.label_counts(), likelihood.coded
    frequencies = counts / counts.sum(1, keepdims=True).clip(min=TINY)
    rates: list[float | None] = []
    for clause, found in zip(likelihood.grounding.rules.weighted, each, strict=True):
        if clause.label in coded.members:
            rates.append(float(frequencies[coded.members.index(clause.label), 1]))
        elif clause.label in coded.values:
            rates.append(float(frequencies[0, coded.values[clause.label]]))
        elif (stake := abs(found.gain)).sum() < 0.5:
            rates.append(None)
        else:  # Of the labels that it was seen to derive, or to take away.
            own = frequencies[likelihood.groups[found.units], likelihood.codes[found.units]]
            rate = float(np.average(own, weights=stake))
            rates.append(rate if found.gain.sum() > 0 else 1 - rate)
    return rates
