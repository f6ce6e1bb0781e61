"""Symbols' values and labels as a model of the data alone takes them."""

from collections import Counter

import numpy as np

from abl.data.examples import Examples
from abl.kb.arrays import Floats, Ints
from abl.kb.rules import Rules

CLASS_LIMIT = 500
"""The baseline knows this many of the commonest labels."""


def classes_of(counts: Counter[str]) -> list[str]:
    return [label for label, _ in counts.most_common(CLASS_LIMIT)]


def class_numbers(examples: Examples, classes: list[str]) -> Ints:
    """-1 for an example whose label is missing or not among `classes`."""
    index: dict[str | None, int] = {label: number for number, label in enumerate(classes)}
    return np.array([index.get(target, -1) for target in examples.targets])


def features(rules: Rules, examples: Examples, perceived: list[int]) -> Floats:
    """[example, feature]: a column for each value of a symbol, and one for a numeric symbol's
    size, which is NaN for an empty cell. The true reading of an image is never among them."""
    values = np.where(examples.slots >= 0, np.nan, examples.values)
    columns = [np.zeros((len(examples), 1), np.float32)]
    for index, symbol in enumerate(rules.symbols):
        column = values[:, index, None]
        if symbol.values is None:
            columns.append(column)
            continue
        if symbol.numeric and index not in perceived:
            sizes = np.array([*symbol.values, "nan"], float)
            columns.append(sizes[np.nan_to_num(column, nan=-1).astype(int)])
        if not symbol.numeric or len(symbol.values) <= 32:
            columns.append(column == np.arange(len(symbol.values)))
    return np.concatenate(columns, axis=1, dtype=np.float32)
