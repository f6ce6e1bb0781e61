"""The few numpy idioms that grounding shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Bits = NDArray[np.uint8]
Prior = tuple[Floats, Floats]
"""The values that an empty cell of one symbol may have, and their probabilities."""


def distinct(keys: Ints) -> tuple[Ints, Ints]:
    """The sorted distinct keys, and each key's position among them. Small keys skip the sort."""
    if len(keys) and keys.max() < 4 * len(keys):
        present = np.bincount(keys) > 0
        return np.flatnonzero(present), (np.cumsum(present) - 1)[keys]
    return np.unique(keys, return_inverse=True)


def distinct_rows(table: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The distinct rows of a matrix, and each row's position among them."""
    width = table.shape[1] * table.itemsize
    padded = np.zeros((len(table), max(8, width)), np.uint8)
    padded[:, :width] = np.ascontiguousarray(table).view(np.uint8).reshape(len(table), width)
    keys = padded.view(np.uint64 if width <= 8 else f"V{width}")[:, 0]
    _, first, position = np.unique(keys, return_index=True, return_inverse=True)
    return table[first], position


def ragged(counts: Ints) -> tuple[Ints, Ints]:
    """For groups of these sizes laid end to end: each item's group, and its place in it."""
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - (np.cumsum(counts) - counts)[group]


def connected(first: Ints, second: Ints) -> Ints:
    """Groups that join the items which share a group in either grouping. -1 is no group."""
    from scipy.sparse import coo_array, csgraph  # Slow to import, and seldom needed.

    first = np.unique(first, return_inverse=True)[1]
    edges = (first[second >= 0], len(first) + second[second >= 0])
    links = coo_array((np.ones(len(edges[0])), edges), shape=(2 * len(first),) * 2)
    return np.asarray(csgraph.connected_components(links, directed=False)[1][first], int)


def totals(groups: Ints, values: Floats | Bools, size: int = 0) -> Floats:
    """The sum of the values in each group, for at least `size` groups."""
    return np.bincount(groups, values, size).astype(float, copy=False)
