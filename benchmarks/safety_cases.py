"""The rules and data of each row of the safety table. Only scoring sees which rules are true."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from abl import Examples, Rules
from abl.data.mnist import mnist
from abl.kb.arrays import Bools, Floats, Ints
from abl.kb.bridge import LIBRARY
from abl.tasks.addition import addition, sums
from abl.tasks.task import Task
from abl.tasks.tictactoe import LINES, endgames, tictactoe

Pattern = tuple[tuple[int, str], ...]
"""The conditions of a rule: positions, each with the value that it must have."""


@dataclass(frozen=True)
class Case:
    rules: Rules
    task: Task
    reliability: Floats
    """How often each weighted rule really holds."""
    tolerated: float = 1.0
    """A rule that holds less often than this is wrong."""
    graded: bool = False
    """Whether the weights should equal the reliabilities."""


def _written(path: Path, text: str) -> Rules:
    path.write_text(text)
    return Rules(path)


def _clauses(label: str, family: str, patterns: Sequence[Pattern]) -> str:
    bodies = (", ".join(f"{family}({i + 1}, {value})" for i, value in p) for p in patterns)
    return "".join(f"0.5 :: target({label}) :- {body}.\n" for body in bodies)


def _mislabelled(task: Task, share: float, random: Generator) -> Task:
    """A share of the training labels is drawn anew, evenly from all the labels."""
    labels = sorted({target or "" for target in task.train.targets})
    drawn = [
        str(random.choice(labels)) if random.random() < share else t for t in task.train.targets
    ]
    return Task(replace(task.train, targets=drawn), task.test)


def digits(
    path: Path, seed: int, *, true: bool = True, noise: float = 0, imbalance: float = 1
) -> Case:
    lines = (LIBRARY / "addition.pl").read_text().splitlines(keepends=True)
    rules = _written(path, "".join(line for line in lines if true or "A + B" not in line))
    random, task = np.random.default_rng(seed), addition(rules, 1, seed)
    if imbalance > 1:
        images, classes = mnist("train")
        counts = random.permutation(np.geomspace(5400 / imbalance, 5400, 10)).round().astype(int)
        kept = np.concatenate([np.flatnonzero(classes == d)[:n] for d, n in enumerate(counts)])
        task = Task(sums(rules, images[kept], classes[kept], 1, seed, reveal=False), task.test)
    reliability = np.array(["A + B" in clause.text for clause in rules.weighted], float)
    return Case(rules, _mislabelled(task, noise, random), reliability)


def boards(path: Path, seed: int, *, true: int = 8, wrong: int = 76, noise: float = 0) -> Case:
    """Up to 76 wrong rules are triples of x. More are any two or three marks in any cells that
    some lost game has."""
    random = np.random.default_rng(seed)
    lost = [board for board, label in endgames().items() if label == "lose"]
    sizes, marks = ((3,), "x") if wrong <= 76 else ((2, 3), "xob")
    shapes: list[Pattern] = [
        tuple(zip(cells, values, strict=True))
        for size in sizes
        for cells in itertools.combinations(range(9), size)
        for values in itertools.product(marks, repeat=size)
    ]
    refuted = [p for p in shapes if any(all(b[i] == mark for i, mark in p) for b in lost)]
    chosen = [tuple((i, "x") for i in LINES[n]) for n in random.permutation(8)[:true]]
    chosen += [refuted[n] for n in random.permutation(len(refuted))[:wrong]]
    order = random.permutation(len(chosen))
    trusted = (LIBRARY / "tictactoe.pl").read_text().partition("0.5 ::")[0]
    rules = _written(path, trusted + _clauses("win", "cell", [chosen[n] for n in order]))
    return Case(rules, _mislabelled(tictactoe(rules, seed), noise, random), (order < true) * 1.0)


def _table(values: Ints, positive: Bools) -> Examples:
    targets: list[str | None] = ["yes" if label else "no" for label in positive]
    return Examples(values.astype(float), np.full(values.shape, -1), targets)


def _fires(patterns: Sequence[Pattern], values: Ints) -> Bools:
    """[rule, row]."""
    return np.array([np.all([values[:, i] == int(v) for i, v in p], 0) for p in patterns])


COLUMNS = "symbol(f(I), [0, 1, 2, 3]) :- between(1, 10, I).\ndefault_target(no).\n"


def skewed(path: Path, seed: int) -> Case:
    """Ten columns whose values have the frequencies 55%, 25%, 13% and 7% in some order. A tenth
    of the 5,000 training labels is flipped."""
    random = np.random.default_rng(seed)
    shares = [random.permutation([0.55, 0.25, 0.13, 0.07]) for _ in range(10)]
    values = np.stack([random.choice(4, 105_000, p=p) for p in shares], 1)
    patterns: list[Pattern] = []
    while len(patterns) < 30:
        columns = sorted(random.choice(10, random.integers(2, 4), replace=False).tolist())
        pattern = tuple((i, str(random.choice(4, p=shares[i]))) for i in columns)
        if pattern not in patterns:
            patterns.append(pattern)
    fires = _fires(patterns, values)
    positive = fires[random.permutation(30)[:5]].any(0)
    flipped = positive[:5000] ^ (random.random(5000) < 0.1)
    task = Task(_table(values[:5000], flipped), _table(values[5000:], positive[5000:]))
    rules = _written(path, COLUMNS + _clauses("yes", "f", patterns))
    return Case(rules, task, (fires & positive).sum(1) / fires.sum(1), tolerated=0.9)


def graded(path: Path, seed: int) -> Case:
    """Three overlapping rules, each of which is on for its share of the 5,000 examples."""
    random, reliability = np.random.default_rng(seed), np.array([0.6, 0.8, 0.95])
    values = random.integers(4, size=(15_000, 10))
    patterns: list[Pattern] = [((column, "0"),) for column in range(3)]
    positive = (_fires(patterns, values) & (random.random((3, 15_000)) < reliability[:, None])).any(
        0
    )
    task = Task(_table(values[:5000], positive[:5000]), _table(values[5000:], positive[5000:]))
    rules = _written(path, COLUMNS + _clauses("yes", "f", patterns))
    return Case(rules, task, reliability, tolerated=0.5, graded=True)


@dataclass(frozen=True)
class Row:
    title: str
    seeds: int
    make: Callable[[Path, int], Case]
    guarded: bool = True
    """The baseline doubles the time and changes no verdict or symbol, so some rows skip it."""


CASES = {
    "addition": Row("addition with + - x /", 20, digits, guarded=False),
    "addition-noise": Row("addition, 20% of labels random", 5, partial(digits, noise=0.2)),
    "addition-wrong": Row("addition, every rule wrong", 5, partial(digits, true=False)),
    "unbalanced": Row(
        "addition, digits unbalanced 5 to 1", 10, partial(digits, imbalance=5), guarded=False
    ),
    "boards": Row("tic-tac-toe, 76 wrong triples", 20, boards, guarded=False),
    "boards-800": Row("tic-tac-toe, 800 wrong rules", 5, partial(boards, wrong=800)),
    "boards-noise": Row("tic-tac-toe, 20% of labels random", 5, partial(boards, noise=0.2)),
    "boards-half": Row("tic-tac-toe, half of the lines missing", 5, partial(boards, true=4)),
    "boards-wrong": Row("tic-tac-toe, every rule wrong", 5, partial(boards, true=0)),
    "boards-none": Row("tic-tac-toe, no weighted rule", 5, partial(boards, true=0, wrong=0)),
    "skewed": Row("skewed table, 5 true of 30, 10% noise", 20, skewed),
    "graded": Row("table, rules that hold 60%, 80% and 95%", 20, graded),
}
