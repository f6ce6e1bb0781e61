"""The inputs of examples, a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from abl.kb.arrays import Ints

DEVICE_BYTES = 2 << 30
"""Larger sets of inputs stay where they are, which may be on disk."""
BATCH_NUMBERS = 500_000
"""About this many pixels or features are read at once outside training."""
SAMPLED_BYTES = 256 << 20

Fetch = Callable[[Ints], NDArray[Any]]
"""From the positions of some items to [item, ...]. An item is one image, array or text."""
Inputs = list[Tensor]
"""A batch: for each network, [example, item, ...]."""


class Source:
    """The items of one network.

    `slots` is [example, item]. Where it is -1, the column's other items stand in by turns, so that
    a batch's mean stays typical. `prepare` is given the distinct slots, in ascending order.
    """

    def __init__(self, slots: Ints, prepare: Callable[[Ints], Fetch], device: torch.device) -> None:
        filled, spare = slots.copy(), max(0, slots.max())
        for column, missing in zip(filled.T, (slots < 0).T, strict=True):
            others = spare if missing.all() else column[~missing]
            column[missing] = np.resize(others, missing.sum())
        used, position = np.unique(filled, return_inverse=True)
        self.fetch, self.count, self.device = prepare(used), len(used), device
        self.slots: Ints = position.reshape(slots.shape)
        first = self.fetch(np.zeros(1, int))
        self.shape, self.item_bytes = first.shape[1:], first.nbytes
        self.resident = self.item_bytes * self.count <= DEVICE_BYTES
        if self.resident:
            self._items = torch.from_numpy(self.fetch(np.arange(self.count))).to(device)
            self._slots = torch.from_numpy(self.slots).to(device)

    def take(self, examples: Tensor) -> Tensor:
        """[example, item, ...], as stored. Waits for the device unless `resident`."""
        if self.resident:
            items = self._items.index_select(0, self._slots.index_select(0, examples).flatten())
        else:
            fetched = self.fetch(self.slots[examples.cpu().numpy()].ravel())
            items = torch.from_numpy(fetched).to(self.device)
        return torch.unflatten(items, 0, (len(examples), -1))

    def stored(self) -> Iterator[NDArray[Any]]:
        """All the items, some at a time."""
        for chosen in np.array_split(np.arange(self.count), 1 + self.count // 256):
            yield self._items[chosen].cpu().numpy() if self.resident else self.fetch(chosen)

    @cached_property
    def moments(self) -> tuple[Tensor, Tensor]:
        """The variance and the mean of each number in an item."""
        stride = 1 + self.item_bytes * self.count // SAMPLED_BYTES
        sample = torch.from_numpy(self.fetch(np.arange(0, self.count, stride)))
        return torch.var_mean(sample, 0, correction=0)


class Loader:
    """One source for each network of an encoder."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources, self.device = sources, sources[0].device
        self.resident = all(source.resident for source in sources)
        self.items = sum(source.slots.shape[1] for source in sources)
        """Of one example."""

    def batch(self, examples: Tensor) -> Inputs:
        """Pixels become floats from 0 to 1. Features and tokens pass as they are."""
        stored = (source.take(examples) for source in self.sources)
        return [items * (1 / 255) if items.dtype == torch.uint8 else items for items in stored]

    def in_order(self, chosen: Ints) -> Iterator[tuple[Inputs, Tensor]]:
        """Batches, each with the positions of its examples."""
        numbers = sum(max(int(np.prod(s.shape)), 784) * s.slots.shape[1] for s in self.sources)
        size = max(1, BATCH_NUMBERS // numbers)
        for examples in torch.tensor(chosen).to(self.device).split(size):
            yield self.batch(examples), examples
