"""The observed symbols of examples, as numbers for a model of the data alone."""

import numpy as np

from abl.data.examples import Examples
from abl.kb.arrays import Floats, Ints
from abl.kb.rules import Rules, Symbol

FEW_VALUES = 32
"""A numeric symbol with no more is a category too."""


def features(
    rules: Rules,
    examples: Examples,
    perceived: list[int],
    rows: Ints | slice = slice(None),
    *,
    phrases: bool = True,
) -> Floats:
    """[one of `rows`, feature]: a column for each value of a symbol, and one for a numeric symbol's
    size, which is NaN for an empty cell. The true reading of an item is never among them.
    Without `phrases`, nor is what the rules ask of a text."""
    columns = [np.zeros((len(examples.rows[rows]), 1), np.float32)]
    for index, symbol in enumerate(rules.symbols):
        if symbol.is_phrase and not phrases:
            continue
        read = examples.slots[rows, index] >= 0
        column = np.where(read, np.nan, examples.values[rows, index])[:, None]
        if symbol.values is None:
            columns.append(column)
            continue
        if symbol.numeric and index not in perceived:
            columns.append(sizes(symbol, column))
        if not symbol.numeric or len(symbol.values) <= FEW_VALUES:
            columns.append(column == np.arange(len(symbol.values)))
    return np.concatenate(columns, axis=1, dtype=np.float32)


def sizes(symbol: Symbol, positions: Floats) -> Floats:
    """The numbers at these positions among a numeric symbol's values."""
    numbers = np.array([*(symbol.values or ()), "nan"], float).astype(np.float32)
    return numbers.take(np.nan_to_num(positions, nan=-1).astype(int))
