"""What a built-in task hands to training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abl.data.examples import Examples, Images
from abl.kb.arrays import Ints
from abl.kb.errors import RuleError
from abl.kb.rules import Rules
from abl.kb.values import listed


@dataclass(frozen=True)
class Task:
    """Only the test examples carry the true symbols, to be scored against."""

    train: Examples
    test: Examples
    notes: Sequence[str] = ()


def pictured(
    rules: Rules,
    names: Sequence[str],
    images: Images,
    slots: Ints,
    targets: Sequence[object],
    truth: tuple[Sequence[str], Ints] | None = None,
) -> Examples:
    """Examples whose symbols `names` are all read from images, in the order `rules` declares.

    `truth` is the values that the symbols can have, and [example, symbol] positions among them.
    """
    declared = [symbol.name for symbol in rules.symbols]
    if sorted(declared) != sorted(names):
        raise RuleError(
            f"{rules.path}: this task has the symbols {listed(names)}, but the file declares "
            f"{listed(declared)}"
        )
    order = [names.index(name) for name in declared]
    values = np.full(slots.shape, np.nan)
    if truth:
        for column, symbol in enumerate(rules.symbols):
            if not set(truth[0]) <= set(domain := symbol.values or ()):
                raise RuleError(
                    f"{rules.path}: in this task, {symbol.name} has the values {listed(truth[0])}"
                )
            positions = np.array([domain.index(value) for value in truth[0]])
            values[:, column] = positions[truth[1][:, order[column]]]
    return Examples(values, slots[:, order], [str(target) for target in targets], images)
