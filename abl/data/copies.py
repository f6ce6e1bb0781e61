"""Rows that are copies of one example, and not separate examples that happen to be equal."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammainc

from abl.kb.arrays import Floats, Ints, first_equal

CHANCE = 0.02
"""Equal rows are copies if independent columns would repeat them less often than this."""
FEWEST_DISTINCT, USUAL_COPIES = 20, 10


def originals(values: Floats, documents: Sequence[str]) -> Ints:
    """[row]: the first row that it is a copy of, or else itself.

    Columns that go together also repeat rows that independent ones would not. So nothing is a copy
    in a table of few distinct rows, and no row is that makes up a good part of its table.
    """
    count, own, table = len(values), np.arange(len(values)), values
    if documents:
        index: dict[str, int] = {}
        table = np.column_stack([table, [index.setdefault(text, len(index)) for text in documents]])
    first = first_equal(table)
    if not max(FEWEST_DISTINCT, count / USUAL_COPIES) <= (first == own).sum() < count:
        return own
    sizes = np.bincount(first)
    repeated = np.flatnonzero((sizes > 1) & (sizes <= max(USUAL_COPIES, count / 50)))
    expected = np.full(
        len(repeated), 0.0 if documents else float(count)
    )  # Texts do not recur by chance.
    for column, theirs in zip(table.T, table[repeated].T, strict=False):
        found, counts = np.unique(column, return_counts=True)
        expected *= counts[np.searchsorted(found, theirs)] / count
    improbable = (expected < 10 * CHANCE) & (gammainc(sizes[repeated] - 1, expected) < CHANCE)
    return np.where(np.isin(first, repeated[improbable]), first, own)
