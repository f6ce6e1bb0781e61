"""Handwritten binary equations, labelled only true or false. Training sees short ones alone."""

import operator
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from abl.data.examples import Examples, Pixels
from abl.data.images import ImageArray
from abl.data.mnist import mnist
from abl.kb.arrays import Ints
from abl.kb.errors import RuleError
from abl.kb.rules import Rules
from abl.progress import Progress, silent
from abl.tasks.task import Task

Operation = Callable[[int, int], int]

OPERATIONS: dict[str, Operation] = {"equations": operator.add, "equations-xor": operator.xor}
"""What each data set is made by. Training sees only the labels that come of it."""
MARKS = "01+="
VALUES = ("0", "1", "plus", "equals", "")
TRAINING_LENGTHS, TEST_LENGTHS = range(5, 9), range(26, 27)
TRAINING_EXAMPLES, TEST_EXAMPLES = 1200, 500


def equations(
    rules: Rules, operation: Operation, seed: int = 0, progress: Progress = silent
) -> Task:
    """The test examples are always the same."""
    random, fixed = np.random.default_rng([seed, 1]), np.random.default_rng(0)
    short = statements(operation, TRAINING_LENGTHS, TRAINING_EXAMPLES, random)
    long = statements(operation, TEST_LENGTHS, TEST_EXAMPLES, fixed)
    return Task(
        written(rules, short, *mnist("train", progress), random, reveal=False),
        written(rules, long, *mnist("t10k", progress), fixed, reveal=True),
    )


def statements(
    operation: Operation, lengths: range, count: int, random: Generator
) -> list[tuple[str, bool]]:
    """Every other one is false: a true equation with one bit flipped, and still well formed."""
    found: list[tuple[str, bool]] = []
    while len(found) < count:
        x, y = (int(random.integers(2**n)) for n in random.integers(1, lengths[-1] - 3, 2))
        numbers = [x, y, operation(x, y)]
        length = len("{:b}+{:b}={:b}".format(*numbers))
        if not (wanted := len(found) % 2 == 0):
            which = random.integers(3)
            numbers[which] ^= 1 << int(random.integers(max(1, numbers[which].bit_length())))
        text = "{:b}+{:b}={:b}".format(*numbers)
        if len(text) == length and length in lengths:
            found.append((text, wanted))
    return found


def written(
    rules: Rules,
    said: list[tuple[str, bool]],
    digits: Pixels,
    classes: Ints,
    random: Generator,
    *,
    reveal: bool,
) -> Examples:
    """A 0 or 1 is one of `digits`, and a sign is drawn."""
    places, longest = len(rules.symbols), max(len(text) for text, _ in said)
    wanted = [(f"mark({n + 1})", VALUES) for n in range(max(places, longest))]
    if [(symbol.name, symbol.values) for symbol in rules.symbols] != wanted:
        raise RuleError(
            f"{rules.path}: this task has the symbols mark(1) to mark({longest}), in order, with "
            "the values [0, 1, plus, equals, '']"
        )
    marks = np.array([[MARKS.find(mark) for mark in text.ljust(places)] for text, _ in said])
    shown = marks[marks >= 0]
    images = np.empty((len(shown), *digits.shape[1:]), np.uint8)
    for mark in range(len(MARKS)):
        count = int((shown == mark).sum())
        if mark < 2:
            shuffled = random.permutation(np.flatnonzero(classes == mark))
            images[shown == mark] = digits[np.resize(shuffled, count)]
        else:
            images[shown == mark, 0] = [_sign(MARKS[mark], random) for _ in range(count)]
    slots = np.where(marks >= 0, (marks >= 0).cumsum().reshape(marks.shape) - 1, -1)
    values = np.where((marks >= 0) & reveal, marks, np.nan)
    return Examples(values, slots, [str(truth).lower() for _, truth in said], ImageArray(images))


def _sign(sign: str, random: Generator) -> Pixels:
    """Two unsteady strokes, drawn at twice MNIST's size and shrunk."""
    along, gap = np.linspace(-1, 1, 5), 1j * random.uniform(0.25, 0.55)
    strokes = np.array([along, along * 1j] if sign == "+" else [along - gap, along + gap])
    strokes = strokes * random.uniform(0.7, 1.1, (2, 1))
    strokes = strokes * np.exp(1j * random.normal(0, 0.1, (2, 1)))
    shift, tremor = random.normal(0, 0.1, (2, 1, 2)), random.normal(0, 0.04, (2, 5, 2))
    strokes += shift @ [1, 1j] + tremor @ [1, 1j]
    paper = Image.new("L", (56, 56))
    pen, width = ImageDraw.Draw(paper), int(random.integers(3, 7))
    for points in (28 + 28j + strokes * random.uniform(14, 20)).view(float):
        pen.line(points.tolist(), fill=255, width=width, joint="curve")
    return np.asarray(paper.reduce(2))
