"""What the target clauses do in a world, in the form from which Equation 1 follows.

A *pattern* lists, in order, the clauses that derive something or cut. A *case* lists those that
matter to one label. The first of them that is switched on decides whether it is derived.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from abl.kb.arrays import Bools, Ints
from abl.kb.compilation import budget
from abl.kb.compilation.budget import Allowance
from abl.kb.compilation.nodes import TRUSTED, Outcome
from abl.kb.rules import Leaf

Pattern = tuple[tuple[int, Leaf], ...] | str
"""Pairs of a rule and what it does, or else the message of an error."""

NO_RULE = -2
"""Pads a case. Like `TRUSTED`, it stands for a fixed weight: 0, as that one does for 1."""


class Cases(NamedTuple):
    rule: Ints
    gives: Bools
    cuts: Bools
    """[case, clause] each. Case 0 is empty."""
    of_label: Ints
    """[pattern, label]."""
    of_any: Ints
    """[pattern]: the case of deriving any label at all."""


def pattern(clauses: Iterable[tuple[int, Outcome]]) -> Pattern:
    """From each clause's rule and outcome."""
    active = []
    for rule, outcome in clauses:
        if isinstance(outcome, str):
            return outcome
        if outcome.labels or outcome.cut:
            active.append((rule, outcome))
        if outcome.cut and rule == TRUSTED:
            break
    return tuple(active)


def tabulate(patterns: Sequence[Pattern], labels: dict[str, int]) -> Cases:
    """Labels not yet in `labels` are added to it."""
    sound = [() if isinstance(each, str) else each for each in patterns]
    for label in (label for each in sound for _, leaf in each for label in leaf.labels):
        labels.setdefault(label, len(labels))
    cells = Allowance(budget.CASES, "the rules derive their labels in over {} ways")
    cells.spend(len(sound) * len(labels))
    index: dict[tuple[tuple[int, bool, bool], ...], int] = {(): 0}

    def case(clauses: Sequence[tuple[int, Leaf]], label: str | None) -> int:
        steps = [
            (rule, gives, leaf.cut)
            for rule, leaf in clauses
            if (gives := bool(leaf.labels) if label is None else label in leaf.labels) or leaf.cut
        ]
        return index.setdefault(tuple(steps), len(index))

    of_label = np.zeros((len(sound), len(labels)), np.int32)
    for number, each in enumerate(sound):
        for label in dict.fromkeys(label for _, leaf in each for label in leaf.labels):
            of_label[number, labels[label]] = case(each, label)
    of_any = np.array([case(each, None) for each in sound], np.int64)
    width = max(1, *map(len, index))
    cells.spend(len(index) * width)
    table = np.array([[*steps, *[(NO_RULE, 0, 0)] * (width - len(steps))] for steps in index])
    return Cases(table[..., 0], table[..., 1] > 0, table[..., 2] > 0, of_label, of_any)
