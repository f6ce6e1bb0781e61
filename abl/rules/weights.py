"""Fit the weights by coordinate ascent: each in turn moves to its posterior mean."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from abl.kb.arrays import Floats
from abl.kb.parameters import Combine
from abl.rules.background import first_estimate, fit_background
from abl.rules.likelihood import Effect, Estimate, Likelihood
from abl.rules.prior import Belief, SpikeAndSlab
from abl.rules.records import Records, rate_bound

SWEEPS = 12
TOLERANCE, LEAST_GAIN = 0.02, 1e-3
"""The fit ends once a sweep moves no weight this far, and takes less than this off the log-loss."""

Watch = Callable[[Floats, float], None]
"""Called after each sweep with the weights and the mean log-loss."""


class WeightFit:
    """The weights that one likelihood gives under one way to combine. Rules take turns with the
    best record first, so that of two which explain the same examples, the better one does.

    `start` are weights that a network was trained with. Without them, all rules start off.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        records: Records,
        combine: Combine,
        start: Floats | None = None,
    ) -> None:
        self.likelihood, self.records = likelihood, records
        self.starting = likelihood.grounding.rules.starting_weights
        self.fired, self.held = records.totals(likelihood.heard)
        self.order: list[int] = np.argsort(
            -rate_bound(self.fired, self.held, 0.05).round(9), kind="stable"
        ).tolist()
        self.prior = SpikeAndSlab(self.starting)
        self.beliefs: dict[int, Belief] = {}
        """For each rule of which the data says anything."""
        first = replace(first_estimate(likelihood), combine=combine)
        legible = likelihood.grounding.legible
        heard = (self.fired > 0) & legible
        weights = first.weights if start is None else start
        self.estimate: Estimate = replace(first, weights=np.where(heard, weights, self.starting))
        self.order = [rule for rule in self.order if legible and likelihood.may_matter(rule)]

    def settle(self, without: Iterable[int] = (), watch: Watch = lambda *_: None) -> None:
        """Sweep until the weights stand still, with some rules held at 0."""
        off = set(without)
        weights = np.where(
            np.isin(np.arange(len(self.starting)), list(off)), 0, self.estimate.weights
        )
        self.likelihood.reset(replace(self.estimate, weights=weights))
        loss = np.inf
        for _ in range(SWEEPS):
            before, earlier = self.likelihood.estimate.weights.copy(), loss
            for rule in self.order:
                if rule not in off:
                    self.likelihood.move(rule, *self.score(rule))
            loss = fit_background(self.likelihood)
            self.estimate = self.likelihood.estimate
            watch(self.estimate.weights, loss)
            moved = abs(self.estimate.weights - before).max(initial=0)
            if not moved or (moved < TOLERANCE and not LEAST_GAIN < earlier - loss < np.inf):
                break

    def score(self, rule: int) -> tuple[Effect, float]:
        """Update what is believed of a rule beside the others. Returns its effect and weight."""
        effect = self.likelihood.effect(rule)
        curve = self.likelihood.curve(effect)
        if self.fired[rule] < 0.5 and np.ptp(curve) < 1:  # The data is silent.
            self.beliefs.pop(rule, None)
            return effect, self.starting[rule]
        self.beliefs[rule] = self.prior.update(rule, curve)
        return effect, self.beliefs[rule].weight
