"""The fast path of `likelihood.py`, where the weights are all on target clauses that do not cut.

The patterns then stand still, and each mass is a product over the rules that fire. Moving one
weight multiplies a few of those products by a constant, and touches nothing else.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from abl.inference.firings import DOUBT, Derivations, derive, units_of
from abl.kb.arrays import Floats, Ints, ragged, totals
from abl.rules.grounding import Grounding
from abl.rules.likelihood import Effect, Estimate, Likelihood, Terms, ends
from abl.targets import Coded

LEAST = 1e-4
"""Less likely readings of an example are left out."""


class FlatLikelihood(Likelihood):
    """A *slot* is one pattern of one unit, and an *entry* one label that a slot may derive."""

    def __init__(self, grounding: Grounding, coded: Coded, heard: Ints, counts: Floats) -> None:
        super().__init__(grounding, coded, heard, counts)
        off = np.zeros(len(grounding.rules.weighted))
        self.firings = firings = grounding.firings(off, self.completions, coded.members, LEAST)[0]
        owner, _ = ragged(np.diff(firings.chances.indptr))
        unit = units_of(self.place, self.parts)[owner]
        order = np.argsort(unit, stable=True)
        self.slot_unit, self.slot_completion = unit[order], owner[order] // self.parts
        self.slot_pattern, self.chance = firings.chances.indices[order], firings.chances.data[order]

        pattern, label, row = firings.entries
        sizes = np.bincount(pattern, minlength=len(firings.worlds))
        self.entry_slot, place = ragged(sizes[self.slot_pattern])
        self.entry = (np.cumsum(sizes) - sizes)[self.slot_pattern[self.entry_slot]] + place
        """Its position among the entries of the patterns."""
        self.entry_label = firings.numbered(label, dict(coded.values))[self.entry]
        self.entry_is_own = self.entry_label == self.codes[self.slot_unit[self.entry_slot]]
        self.entries: csr_array = firings.rows.derives[row[self.entry]].T.tocsr()
        """[rule, entry]."""

    def derivations(self, completions: Ints | None = None) -> Derivations:
        estimate = self.estimate
        return derive([self.firings], estimate.weights, estimate.combine, dict(self.coded.values))

    def reset(self, estimate: Estimate) -> None:
        self.estimate = estimate = replace(estimate, weights=estimate.weights.clip(max=1 - DOUBT))
        firings, unit = self.firings, self.slot_unit
        shares = self.shares(estimate.gaps, firings.log_allowed, slice(None))
        self.mass = self.chance * shares[self.slot_completion]
        self.mass /= np.bincount(unit, self.mass)[unit]
        log_off, log_none = firings.log_off(estimate.weights, estimate.combine)
        self.log_off, self.log_none = log_off[self.entry], log_none[self.slot_pattern]
        table, none = firings.table(estimate.weights, estimate.combine, dict(self.coded.values))
        by_slot = Derivations(table[self.slot_pattern], none[self.slot_pattern], np.zeros(0))
        terms = Terms(by_slot, self.codes[unit], self.groups[unit], estimate)
        self.slot_own, self.slot_total = (self.mass * m for m in terms.masses(estimate.rates))
        self.own_rate = estimate.rates.take(terms.own_rate)
        group = self.groups[unit[self.entry_slot]]
        self.entry_rate = estimate.rates[group, self.entry_label.clip(max=terms.shape[1] - 1)]
        self._own = totals(unit, self.slot_own, len(self.codes))
        self._total = totals(unit, self.slot_total, len(self.codes))

    def may_matter(self, rule: int) -> bool:
        return bool(self.entries.indptr[rule] < self.entries.indptr[rule + 1])

    def overlook_trusted(self) -> None:
        self.log_off[:] = 0

    def effect(self, rule: int) -> Effect:
        entries = self.entries.indices[self.entries.indptr[rule] : self.entries.indptr[rule + 1]]
        slot, weight = self.entry_slot[entries], self.estimate.weights[rule]
        slots, place = _runs(slot)
        if self.estimate.combine == "evidence":  # The rule spares the labels that it derives.
            spared = self.entry_rate[entries] * np.exp(self.log_none[slot] - self.log_off[entries])
            own, total = self.slot_own[slots], self.slot_total[slots]
        else:  # It takes from the fallback, and gives to those labels.
            spared, total = np.exp(self.log_off[entries]), np.exp(self.log_none[slots])
            total *= self.mass[slots]
            own, total = total * self.own_rate[slots], total * self.estimate.rates[0].sum()
        spared *= self.mass[slot]
        own = (_sums(place, spared * self.entry_is_own[entries]) - own) / (1 - weight)
        total = (_sums(place, spared) - total) / (1 - weight)
        self._latest = entries, slots, own, total
        units, place = _runs(self.slot_unit[slots])
        return Effect(
            units,
            ends(self._own[units], _sums(place, own), weight),
            ends(self._total[units], _sums(place, total), weight),
        )

    def move(self, rule: int, effect: Effect, weight: float) -> None:
        entries, slots, own, total = self._latest
        before, weight = self.estimate.weights[rule], min(weight, 1 - DOUBT)
        self.slot_own[slots] += (weight - before) * own
        self.slot_total[slots] += (weight - before) * total
        self.log_off[entries] += (change := np.log((1 - weight) / (1 - before)))
        self.log_none[slots] += change
        super().move(rule, effect, weight)


def _runs(ordered: Ints) -> tuple[Ints, Ints | None]:
    """The distinct items of a sorted array, and each item's position among them unless all
    differ, which in a table they mostly do."""
    first = np.ones(len(ordered), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return (ordered, None) if first.all() else (ordered[first], np.cumsum(first) - 1)


def _sums(place: Ints | None, values: Floats) -> Floats:
    return values if place is None else totals(place, values)
