"""Worlds that a rule's arithmetic cannot tell apart. `prolog/comparisons.pl` finds it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from abl.kb.arrays import Floats, Ints, distinct

EXACT = 2.0**53
"""Below this, Prolog's integers and floats give the same results as numpy's floats."""
OPERATIONS: dict[str, np.ufunc] = {
    "+/2": np.add,
    "-/2": np.subtract,
    "*/2": np.multiply,
    "//2": np.divide,
    "-/1": np.negative,
    "abs/1": np.absolute,
    "min/2": np.minimum,
    "max/2": np.maximum,
    "</2": np.less,
    ">/2": np.greater,
    "=</2": np.less_equal,
    ">=/2": np.greater_equal,
    "=:=/2": np.equal,
    "=\\=/2": np.not_equal,
}


def compared_symbols(tree: Any) -> set[int]:
    if not isinstance(tree, list):
        return set()
    return {tree[1]} if tree[:1] == ["symbol"] else set().union(*map(compared_symbols, tree))


def representatives(comparisons: Sequence[Any], columns: dict[int, Floats]) -> Ints:
    """For each world, the one that stands for all those in which the comparisons come out alike.

    A world with a huge result or a division by zero stands for itself alone.
    """
    worlds = np.arange(len(next(iter(columns.values()))))
    exact = np.ones(len(worlds), bool)

    def value(tree: Any) -> Any:
        if not isinstance(tree, list):
            return float(tree)
        operator, *operands = tree
        if operator == "symbol":
            result = columns[operands[0]]
        else:
            result = OPERATIONS[operator](*map(value, operands))
        np.logical_and(exact, abs(result) < EXACT, out=exact)
        return result

    sort: Ints = np.zeros(len(worlds), int)
    with np.errstate(all="ignore"):
        for comparison in comparisons:
            _, sort = distinct(2 * sort + value(comparison))
    representative = np.zeros(len(worlds), int)
    representative[sort[exact]] = worlds[exact]
    return np.where(exact, representative[sort], worlds)
