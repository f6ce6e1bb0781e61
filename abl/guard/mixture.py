"""A mixture of the rules and other members, by their likelihood on held-out examples (stacking).

The members that never see the rules, mixed by themselves, are *the data alone*. That is one of the
mixtures among which the likelihood chooses, so the rules can only add to it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add

import numpy as np

from abl import metrics
from abl.kb.arrays import Floats
from abl.predictions import Predictions
from abl.targets import THRESHOLDS, Labels, Target

RULES, DATA, MIXTURE = "rules", "data", "mixture"
"""The sources of predictions. The rules are also a member."""
HEAD_STARTS = {RULES: 16.0, "linear": 4.0, "linear+rules": 4.0}
"""A Dirichlet prior on the shares, in examples. Where a small table cannot tell the members apart,
those that learn least from it have most say. Any other member has `HEAD_START`."""
HEAD_START = 2.0
LEAST_SHARE = 0.03
"""A member with less is left out."""


@dataclass(frozen=True)
class Mixture:
    shares: dict[str, dict[str, float]] = field(
        default_factory=lambda: {RULES: {RULES: 1.0}, MIXTURE: {RULES: 1.0}}
    )
    """By source, the share of each member. By default the rules are the only one."""
    thresholds: dict[str, float] = field(default_factory=dict)
    """By source, for `Target.decode`."""

    @classmethod
    def fitted(
        cls, target: Target, held_out: Mapping[str, Predictions], labels: Labels, counts: Floats
    ) -> "Mixture":
        """From what each member says of some examples that it did not learn from."""
        chances = {name: target.likelihoods(raw, labels) for name, raw in held_out.items()}
        shares = {RULES: {RULES: 1.0}, MIXTURE: _shares(chances, counts)}
        if alone := {name: own for name, own in chances.items() if not name.endswith(RULES)}:
            shares[DATA] = _shares(alone, counts)
        mixture = cls(shares)
        thresholds = {s: target.threshold(mixture.raw(s, held_out), labels) for s in shares}
        return replace(mixture, thresholds=thresholds)

    def members(self, *sources: str) -> list[str]:
        """Those that have a say in these sources, by default in any."""
        return [*dict.fromkeys(name for s in sources or self.shares for name in self.shares[s])]

    def raw(self, source: str, members: Mapping[str, Predictions]) -> Predictions:
        return reduce(add, (members[name] * share for name, share in self.shares[source].items()))

    def predict(
        self, source: str, target: Target, members: Mapping[str, Predictions]
    ) -> Predictions:
        return target.decode(self.raw(source, members), self.thresholds.get(source, THRESHOLDS[0]))


def _shares(chances: Mapping[str, Floats], counts: Floats) -> dict[str, float]:
    """By expectation-maximisation. `chances` are each member's for the right answers."""
    table = np.stack(list(chances.values()), -1) + metrics.LEAST
    weights = np.repeat(counts, table.shape[1])
    table = table.reshape(len(weights), len(chances))
    # A member loses its head start as it falls some standard errors behind the best.
    losses = metrics.log_loss(table)
    behind = losses - losses[:, [np.argmin(weights @ losses)]]
    z = behind.mean(0) * np.sqrt(weights.sum()) / (behind.std(0) + 1e-9)
    prior = np.array([HEAD_STARTS.get(name, HEAD_START) for name in chances]) * np.exp(-(z**2) / 8)
    shares = prior + 0.01
    for _ in range(300):
        before, shares = shares, shares * ((weights / (table @ shares)) @ table) + prior
        shares /= shares.sum()
        if abs(shares - before).max() < 1e-4:
            break
    shares *= shares >= LEAST_SHARE
    return {name: float(s / shares.sum()) for name, s in zip(chances, shares, strict=True) if s}
