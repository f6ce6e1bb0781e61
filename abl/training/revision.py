"""Abduction as Zhou (2019) has it: the fewest changes to the pseudo-labels that the rules accept.

`log_p` is [example, symbol, value] throughout.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from abl import logspace
from abl.inference.base import Engine
from abl.kb.arrays import Bools, Floats, Ints

IMPOSSIBLE = 1e6
"""The cost of changing a value that the user gave."""
BATCH = 512


class Reviser:
    """For the rows of the engine's table, under the weighted rules that are `on`. Rows with the
    same `targets` and the same `contexts`, which number their observed values, are alike."""

    def __init__(
        self,
        engine: Engine,
        targets: Sequence[str | None],
        on: Bools,
        contexts: Ints | None = None,
    ) -> None:
        self.engine, self.targets, self.on = engine, targets, on
        numbers = [0] * len(targets) if contexts is None else contexts.tolist()
        first: dict[tuple[int, str | None], int] = {}
        cases = enumerate(zip(numbers, targets, strict=True))
        self._first = [first.setdefault(case, row) for row, case in cases]
        """For each row, the first that is like it."""
        self.explanations = cache(lambda row: engine.explanations(self.on, row, targets[row]))

    def __deepcopy__(self, memo: object) -> "Reviser":
        return self

    def candidates(self, log_p: Tensor, rows: Ints, most: int = 1) -> list[Ints]:
        """For each example, [candidate, symbol]: up to `most` accepted readings within one change
        of the fewest needed. The first has the fewest and, among those, is the likeliest. An
        example that no reading explains has none."""
        cost, alike = _costs(log_p), defaultdict(list)
        for place, row in enumerate(rows.tolist()):
            alike[self._first[row]].append(place)
        found: list[Ints] = [np.zeros((0, log_p.shape[1]), int)] * len(rows)
        costs = cost.cpu().numpy()
        for row, places in alike.items():
            if (worlds := self.explanations(row)) is None:
                for place in places:
                    found[place] = self._searched(cost[place], row)
            elif len(worlds):
                for batch in np.array_split(places, 1 + len(places) // BATCH):
                    cheapest = _cheapest(costs[batch], worlds, most)
                    for place, own in zip(batch, cheapest, strict=True):
                        found[place] = own
        return found

    def _searched(self, cost: Tensor, row: int) -> Ints:
        """Where explanations are too many to list, the engine finds the best one."""
        scores = torch.where(cost < IMPOSSIBLE, -5 * cost, -torch.inf)
        best = self.engine.likeliest(scores.log_softmax(-1), self.on, row, self.targets[row])
        return np.zeros((0, len(cost)), int) if best is None else best[None]


def _costs(log_p: Tensor) -> Tensor:
    """1 for a change, plus a share of the lost confidence too small ever to add up to 1."""
    lost = log_p.amax(-1, keepdim=True) - logspace.finite(log_p)
    lost = lost + 1e-6 * torch.rand_like(lost)  # Ties fall at random.
    scale = 2 * torch.where(log_p.isfinite(), lost, 0).amax(-1).sum(-1)[:, None, None]
    changed = log_p < log_p.amax(-1, keepdim=True)
    return torch.where(log_p.isfinite(), changed + lost / scale, IMPOSSIBLE)


def _cheapest(costs: Floats, worlds: Ints, most: int) -> list[Ints]:
    totals = np.zeros((len(costs), len(worlds)))
    for symbol, values in enumerate(worlds.T):
        totals += costs[:, symbol, values]
    limits = np.minimum(np.floor(np.min(totals, 1)) + 2, IMPOSSIBLE)
    near = [np.flatnonzero(own < limit) for own, limit in zip(totals, limits, strict=True)]
    return [worlds[n[own[n].argsort()[:most]]] for own, n in zip(totals, near, strict=True)]
