"""The observed symbols of examples, as numbers for a model of the data alone."""

import numpy as np

from abl.data.examples import Examples
from abl.kb.arrays import Floats
from abl.kb.rules import Rules

FEW_VALUES = 32
"""A numeric symbol with no more is a category too."""


def features(
    rules: Rules, examples: Examples, perceived: list[int], *, phrases: bool = True
) -> Floats:
    """[example, feature]: a column for each value of a symbol, and one for a numeric symbol's
    size, which is NaN for an empty cell. The true reading of an item is never among them.
    Without `phrases`, nor is what the rules ask of a text."""
    values = np.where(examples.slots >= 0, np.nan, examples.values)
    columns = [np.zeros((len(examples), 1), np.float32)]
    for index, symbol in enumerate(rules.symbols):
        column = values[:, index, None]
        if symbol.is_phrase and not phrases:
            continue
        if symbol.values is None:
            columns.append(column)
            continue
        if symbol.numeric and index not in perceived:
            sizes = np.array([*symbol.values, "nan"], float)
            columns.append(sizes[np.nan_to_num(column, nan=-1).astype(int)])
        if not symbol.numeric or len(symbol.values) <= FEW_VALUES:
            columns.append(column == np.arange(len(symbol.values)))
    return np.concatenate(columns, axis=1, dtype=np.float32)
