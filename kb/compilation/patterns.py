"""What the target clauses do in a world, in the form from which Equation 1 follows.

A *pattern* lists, in order, the clauses that derive something or cut.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from abl.kb.compilation.nodes import TRUSTED, Outcome
from abl.kb.matrices import Indicators, row_width
from abl.kb.parts import YES, default_part
from abl.kb.rules import Leaf, Rules

Pattern = tuple[tuple[int, Leaf], ...] | str
"""Pairs of a rule and what it does, or else the message of an error."""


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


def membership(outcome: Outcome, member: str | None) -> Outcome:
    """What an outcome says of one member of a set. Without a member, it stays as it is."""
    if member is None or isinstance(outcome, str):
        return outcome
    return Leaf((YES,) * (member in outcome.labels), outcome.cut)


def tabulate(rules: Rules, patterns: Sequence[Pattern]) -> Indicators:
    """The indicator matrices, with a pattern in the place of each world."""
    count, default = len(rules.weighted), default_part(rules.parts, rules.default)
    labels = {} if default is None else {default: 0}
    sound = [() if isinstance(each, str) else each for each in patterns]
    first_cut, rows = 8 * row_width(count), {0: 0}

    def row(clauses: Sequence[tuple[int, Leaf]], label: str | None) -> int:
        bits = 0
        for position, (rule, leaf) in enumerate(clauses, 1):
            if label in leaf.labels or (label is None and leaf.labels):
                bits |= 1 << (count if rule == TRUSTED else rule)
            if leaf.cut and position < len(clauses) and not bits >> count & 1:
                bits |= 1 << (first_cut + rule)
        return rows.setdefault(bits, len(rows))

    explanations = [
        (number, labels.setdefault(label, len(labels)), row(each, label))
        for number, each in enumerate(sound)
        for label in dict.fromkeys(label for _, leaf in each for label in leaf.labels)
    ]
    any_row = np.array([row(each, None) for each in sound], int)
    width = row_width(count) * (1 + bool(max(rows) >> first_cut))
    packed = np.frombuffer(b"".join(bits.to_bytes(width, "little") for bits in rows), np.uint8)
    world, label, own = np.array(explanations, int).reshape(-1, 3).T.copy()
    return Indicators(tuple(labels), count, packed.reshape(-1, width), world, label, own, any_row)
