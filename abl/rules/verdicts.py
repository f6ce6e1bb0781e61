"""From a rule's weight and record to keep, drop or undetermined. `docs/method.md` gives why."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv

from abl.kb.arrays import Bools, Floats

THRESHOLD = 0.5
MIN_SUPPORT = 4.5
"""A rule that fires on fewer examples than this is undetermined."""
AMPLE_SUPPORT = 9.5
"""With this many examples of its own, a rule's weight decides, however near the threshold."""
CONFIDENCE = 0.9


@dataclass(frozen=True)
class Record:
    """[rule] each: the expected number of examples on which it fired, and on which it held."""

    fired: Floats
    held: Floats

    @property
    def failed(self) -> Floats:
        return (self.fired - self.held).clip(min=0)

    def bound(self, quantile: float) -> Floats:
        """A Jeffreys bound on how often the rule holds."""
        bound: Floats = betaincinv(self.held + 0.5, self.failed + 0.5, quantile)
        return bound

    def chance_under(self, rate: Floats) -> Floats:
        chance: Floats = betainc(self.held + 0.5, self.failed + 0.5, rate)
        return chance

    def where(self, chosen: Bools, other: "Record") -> "Record":
        return Record(
            np.where(chosen, self.fired, other.fired), np.where(chosen, self.held, other.held)
        )


class Weighing(NamedTuple):
    weights: Floats
    determined: Bools
    covered: Bools
    """Other rules account for all of its examples."""


def weigh(
    weights: Floats, overall: Record, luck: Floats, beside: Callable[[Bools], Record]
) -> Weighing:
    """For rules that are alternatives.

    `beside(on)` is each rule's record on its *own* examples, those that no other rule in `on`
    accounts for. `luck` is how often its label occurs with no rule to derive it.
    """
    believed = (overall.fired >= MIN_SUPPORT) & (weights >= THRESHOLD)
    first = _judge(weights, overall, beside(believed), luck)
    firm = first.determined & ~first.covered
    if not (believed & ~firm).any():
        return first
    # Two twins must not both hide behind the other.
    again = _judge(weights, overall, beside(believed & firm), luck)
    return Weighing(
        np.where(first.determined, first.weights, again.weights),
        first.determined | again.determined,
        ~firm & again.covered,
    )


def _judge(weights: Floats, overall: Record, own: Record, luck: Floats) -> Weighing:
    # The likelihood says nothing of a rule that others cover, so its whole record speaks for it.
    covered = (own.failed < 0.5) & (own.fired < np.maximum(0.5, 0.05 * overall.fired))
    record = overall.where(covered, own)
    earned = (record.bound(1 - CONFIDENCE) - luck) / (1 - luck).clip(min=1e-9)
    vindicated = covered | ((weights < THRESHOLD) & (earned >= THRESHOLD))
    weights = np.where(vindicated, np.maximum(weights, earned), weights)
    doubt = record.chance_under(luck + THRESHOLD * (1 - luck))
    clear = np.where(weights >= THRESHOLD, 1 - doubt, doubt) >= CONFIDENCE
    determined = (clear | (record.fired >= AMPLE_SUPPORT)) & (overall.fired >= MIN_SUPPORT)
    determined &= (weights >= THRESHOLD) | (overall.failed >= 0.5)  # No failure, no conviction.
    return Weighing(weights, determined, covered & (own.fired < MIN_SUPPORT))
