"""The few numpy idioms that grounding shares."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Bits = NDArray[np.uint8]
Prior = tuple[Floats, Floats]
"""The values that an empty cell of one symbol may have, and their probabilities."""

_GOLDEN, _MIXING = 0x9E3779B97F4A7C15, [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]


def distinct(keys: Ints) -> tuple[Ints, Ints]:
    """The sorted distinct keys, and each key's position among them. Small keys skip the sort."""
    if len(keys) and keys.dtype.kind == "i" and 0 <= keys.min() <= keys.max() < 4 * len(keys):
        present = np.bincount(keys) > 0
        return np.flatnonzero(present), (np.cumsum(present) - 1)[keys]
    return np.unique(keys, return_inverse=True)


def distinct_rows(table: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The distinct rows of a matrix in order of appearance, and each row's position among them.
    If all differ, that is the matrix itself, and not a copy."""
    first = first_equal(table)
    if (new := first == np.arange(len(table))).all():
        return table, first
    return rows_of(table, np.flatnonzero(new)), (np.cumsum(new) - 1)[first]


def first_equal(table: NDArray[Any]) -> Ints:
    """[row]: the first row with the same bits. Rows are grouped by a hash, and then compared."""
    words, rows = table.view(f"u{table.itemsize}"), np.arange(len(table))
    for seed in itertools.count():
        keys, group = np.unique(_hashes(words, seed), return_inverse=True)
        first = np.full(len(keys), len(table))
        np.minimum.at(first, group, rows)
        later = np.flatnonzero((first := first[group]) != rows)
        parts = (later[part] for part in _blocks(len(later), words.shape[1]))
        if all((words[own] == words[first[own]]).all() for own in parts):
            break
    return first


def _hashes(words: Ints, seed: int) -> Ints:
    """The sum over each row of its salted words, each mixed as by SplitMix64."""
    width, hashes = words.shape[1], np.empty(len(words), np.uint64)
    salts = np.arange(1 + seed * width, 1 + (seed + 1) * width, dtype=np.uint64) * _GOLDEN
    for part in _blocks(*words.shape):
        mixed = words[part] + salts
        for shift, factor in _MIXING:
            mixed ^= mixed >> shift
            mixed *= factor
        hashes[part] = mixed.sum(1)
    return hashes


def _blocks(rows: int, width: int) -> Iterator[slice]:
    """Rows that fit in a processor's cache."""
    size = 1 + (1 << 15) // max(1, width)
    return (slice(first, first + size) for first in range(0, rows, size))


def rows_of(table: NDArray[Any], chosen: Ints) -> NDArray[Any]:
    """`table[chosen]`, but a table that lies column by column in memory stays so."""
    return table.T.take(chosen, 1).T if table.flags.f_contiguous else table[chosen]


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
