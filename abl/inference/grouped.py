"""Several engines for one table, each for some of its rows.

A circuit sums over a symbol for all its rows if any one has that cell empty. So a few such rows
get a circuit of their own. Sorting examples out waits for the device, which only matters to a
step that trains a network.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor, nn

from abl.inference.base import Derivations, Effects, Engine, Sums
from abl.kb.arrays import Bools, Ints
from abl.predictions import Predictions


class GroupedEngine(Engine):
    """`group` gives each row's engine, which knows its own rows in their order."""

    def __init__(self, engines: Sequence[Engine], group: Ints) -> None:
        super().__init__()
        self.engines, self.group, self.sizes = list(engines), group, engines[0].sizes
        self.members = nn.ModuleList(engines)
        self.place = np.zeros(len(group), int)
        for number in range(len(engines)):
            self.place[group == number] = np.arange((group == number).sum())

    def encode(self, rows: Ints, labels: Sequence[str | None]) -> Tensor:
        """[example, (group, that engine's keys)]."""
        each = [
            engine.encode(self.place[rows[own]], [labels[index] for index in own])
            for engine, own in self._groups(self.group[rows])
        ]
        keys = torch.cat(each)[_unsorting(self.group[rows])]
        return torch.column_stack([torch.from_numpy(self.group[rows]), keys])

    def chunks(self, rows: Ints) -> list[Ints]:
        return [
            np.flatnonzero(self.group == self.group[rows[own[0]]])[chunk]
            for engine, own in self._groups(self.group[rows])
            for chunk in engine.chunks(self.place[rows[own]])
        ]

    def abduction(self, log_p: Tensor, weights: Tensor, keys: Tensor, slack: float) -> Sums:
        return Sums(*self._sums(log_p, keys, lambda e, p, k: e.abduction(p, weights, k, slack)))

    def likelihood(self, log_p: Tensor, weights: Tensor, keys: Tensor, slack: float) -> Sums:
        return Sums(*self._sums(log_p, keys, lambda e, p, k: e.likelihood(p, weights, k, slack)))

    def allowed(self, log_p: Tensor, weights: Tensor, keys: Tensor) -> Tensor:
        return self._sums(log_p, keys, lambda e, p, k: [e.allowed(p, weights, k)])[0]

    def derive(self, log_p: Tensor, weights: Tensor, rows: Ints) -> Derivations:
        group = self.group[rows]
        each = [
            e.derive(log_p[own], weights, self.place[rows[own]]) for e, own in self._groups(group)
        ]
        stacked = Predictions.stacked([Predictions(one.labels, one.derived) for one in each])
        nothing, order = np.concatenate([one.nothing for one in each]), _unsorting(group)
        return Derivations(stacked.vocabulary, stacked.matrix[order], nothing[order])

    def effects(self, log_p: Tensor, on: Bools, rows: Ints, labels: Sequence[str]) -> Effects:
        each = [
            engine.effects(log_p[own], on, self.place[rows[own]], [labels[index] for index in own])
            for engine, own in self._groups(self.group[rows])
        ]
        order = _unsorting(self.group[rows])
        return Effects(*(csr_array(vstack(part))[order] for part in zip(*each, strict=True)))

    def likeliest(self, log_p: Tensor, on: Bools, row: int, label: str | None) -> Ints | None:
        engine: Engine = self.engines[self.group[row]]
        return engine.likeliest(log_p, on, int(self.place[row]), label)

    def _groups(self, group: Ints) -> Iterator[tuple[Engine, Ints]]:
        for number in np.unique(group).tolist():
            yield self.engines[number], np.flatnonzero(group == number)

    def _sums(
        self,
        log_p: Tensor,
        keys: Tensor,
        call: Callable[[Engine, Tensor, Tensor], Sequence[Tensor]],
    ) -> list[Tensor]:
        group = keys[:, 0].cpu().numpy()
        each = [call(e, log_p[..., own, :, :], keys[own, 1:]) for e, own in self._groups(group)]
        return [torch.cat(part, -1)[..., _unsorting(group)] for part in zip(*each, strict=True)]


def _unsorting(group: Ints) -> Ints:
    return np.argsort(np.argsort(group, kind="stable"))
