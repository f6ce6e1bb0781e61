"""A theory with ordinary damage, and rows that the undamaged one labels.

Six rules have three conditions each, over columns of which half are numbers from 0 to 99 and half
have three values. One rule is intact, one too general, one too specific, one has a wrong threshold,
one a wrong constant, and one is missing. Four more are junk.
"""

from typing import NamedTuple

import numpy as np

import abl
from abl.kb.arrays import Bools, Floats

VALUES, LABELS = "abc", ("no", "yes", "maybe")
Problem = tuple[abl.Rules, abl.Examples, abl.Examples]
"""The rules, the noisy training rows, and clean test rows."""


class Condition(NamedTuple):
    column: int
    operator: str
    constant: int

    def holds(self, table: Floats) -> Bools:
        compare = {">": np.greater, "<": np.less, "=": np.equal}[self.operator]
        return np.asarray(compare(table[:, self.column], self.constant))

    def __str__(self) -> str:
        if self.operator == "=":
            return f"f{self.column}({VALUES[self.constant]})"
        return f"f{self.column}(X{self.column}), X{self.column} {self.operator} {self.constant}"


def damaged(
    seed: int,
    rows: int,
    *,
    columns: int = 20,
    junk: int = 4,
    noise: float = 0.1,
    labels: int = 2,
    layered: bool = False,
    intact: bool = False,
) -> Problem:
    """`noise` is the share of labels drawn at random, so with two labels half as many are flipped.

    If `layered`, the rules define helpers, and the label needs one or the other but not a third.
    With three labels, every other rule gives the third, unless one of the rest fires.
    """
    random, half = np.random.default_rng(seed), columns // 2

    def condition(column: int) -> Condition:
        if column >= half:
            return Condition(column, "=", int(random.integers(3)))
        return Condition(column, str(random.choice([">", "<"])), int(random.integers(35, 66)))

    def body(size: int) -> list[Condition]:
        """It starts with a threshold and a constant."""
        first = [int(random.integers(half)), int(random.integers(half, columns))]
        others = random.permutation(np.setdiff1d(np.arange(columns), first))[: size - 2]
        return [condition(column) for column in [*first, *others.tolist()]]

    longer = body(4)
    true = [body(3), body(3), longer[:3], body(3), body(3), body(3)]
    (threshold, *rest), (first, constant, last) = true[3], true[4]
    moved = threshold._replace(constant=threshold.constant + int(random.choice([-20, 20])))
    wrong = constant._replace(constant=(constant.constant + 1) % 3)
    written = [true[0], true[1][:2], longer, [moved, *rest], [first, wrong, last]]
    written = true if intact else written + [body(3) for _ in range(junk)]

    table = np.hstack([random.integers(n, size=(rows + 5000, half)) for n in (100, 3)]) * 1.0
    fires = np.array([np.all([c.holds(table) for c in own], 0) for own in true])
    heads, truth = ["target(yes)"], fires.any(0) * 1
    text = "".join(
        f"symbol(f{n}, {'number' if n < half else '[a, b, c]'}).\n" for n in range(columns)
    )
    if layered:
        heads = ["able", "willing", "able", "willing", "barred", "able"]
        text += "target(yes) :- ( able ; willing ), \\+ barred.\n"
        truth = (np.delete(fires, 4, 0).any(0) & ~fires[4]) * 1
    elif labels == 3:
        heads = ["first", "second"]
        text += "target(yes) :- first.\ntarget(maybe) :- second, \\+ first.\n"
        truth = np.where(fires[::2].any(0), 1, 2 * fires[1::2].any(0))
    text += "default_target(no).\n"
    for number, own in enumerate(written):
        text += f"0.5 :: {heads[number % len(heads)]} :- {', '.join(map(str, own))}.\n"
    noisy = (random.random(len(table)) < noise) & (np.arange(len(table)) < rows)
    codes = np.where(noisy, random.integers(labels, size=len(table)), truth)
    examples = abl.Examples(table, np.full(table.shape, -1), [LABELS[code] for code in codes])
    train, test = map(examples.take, np.split(np.arange(len(table)), [rows]))
    return abl.Rules("damaged.pl", text=text), train, test
