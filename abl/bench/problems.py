"""The rules and examples of each problem, and the head start that the paper gives every method."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from abl.data.examples import Examples, Pixels
from abl.data.images import ImageArray, tiles
from abl.data.mnist import mnist
from abl.kb.arrays import Bools, Ints
from abl.kb.bridge import LIBRARY
from abl.kb.files import write_atomically
from abl.kb.rules import Rules
from abl.tasks.addition import addition, rule_file
from abl.tasks.drawing import draw_boards
from abl.tasks.equations import OPERATIONS, equations
from abl.tasks.tictactoe import LINES, MARKS, tictactoe

QUICK_EXAMPLES = 2000
PRIMER_SHARE = 0.02
"""The labelled images are repeated until they make up this share of the examples."""


@dataclass(frozen=True)
class Problem:
    rules: Rules
    train: Examples
    test: Examples
    true: Bools
    """[weighted rule]. It serves only to score."""
    shots: Pixels
    """A few images whose reading is given."""
    readings: Ints

    def primed(self) -> Examples:
        """The training examples, and some without a target that show only the labelled images."""
        train = self.train
        assert isinstance(train.images, ImageArray)
        count = max(len(self.shots), round(PRIMER_SHARE * len(train)))
        shown = np.resize(np.arange(len(self.shots)), (count, len(self.rules.symbols)))
        return Examples(
            values=np.concatenate([train.values, self.readings[shown]]),
            slots=np.concatenate([train.slots, len(train.images.array) + shown]),
            targets=train.targets + [None] * count,
            images=ImageArray(np.concatenate([train.images.array, self.shots])),
            groups=np.concatenate([train.groups, np.full(count, -1)]),
        )


def problem(name: str, seed: int, quick: bool, folder: Path) -> Problem:
    """`folder` takes the rule files that have to be written."""
    task, _, size = name.partition("-")
    if task == "equations":
        made = _equations(name, seed)
    else:
        made = _sums(int(size), seed) if task == "addition" else _boards(int(size), seed, folder)
    if not quick:
        return made
    train, test = (e.take(np.arange(len(e))[:QUICK_EXAMPLES]) for e in (made.train, made.test))
    return replace(made, train=train, test=test)


def _sums(digits: int, seed: int) -> Problem:
    """One labelled image a class for one digit, and three for more."""
    rules = Rules(rule_file(digits))
    task, (images, classes) = addition(rules, digits, seed), mnist("train")
    random, each = np.random.default_rng(seed), 1 if digits == 1 else 3
    chosen = np.concatenate(
        [random.choice(np.flatnonzero(classes == digit), each, False) for digit in range(10)]
    )
    true = np.arange(len(rules.weighted)) == 0
    return Problem(rules, task.train, task.test, true, images[chosen], classes[chosen])


def _equations(name: str, seed: int) -> Problem:
    """No labelled images. The table lists what is written, and then what is carried."""
    rules, operation = Rules(LIBRARY / "equations.pl"), OPERATIONS[name]
    task = equations(rules, operation, seed)
    results = np.array([operation(a, b) for a in (0, 1) for b in (0, 1)])
    true = np.concatenate([results % 2, results // 2]) == 1
    return Problem(rules, task.train, task.test, true, np.zeros(0, np.uint8), np.zeros(0, int))


def _boards(wrong: int, seed: int, folder: Path) -> Problem:
    """The eight lines among `wrong` other triples drawn at random. Three labelled marks a class."""
    random = np.random.default_rng([seed, wrong])
    others = [triple for triple in itertools.combinations(range(9), 3) if triple not in LINES]
    triples = sorted([*LINES, *(others[n] for n in random.permutation(len(others))[:wrong])])
    trusted = (LIBRARY / "tictactoe.pl").read_text().partition("0.5 ::")[0]
    bodies = [", ".join(f"cell({cell + 1}, x)" for cell in triple) for triple in triples]
    path = folder / "rules" / f"tictactoe-{wrong}.{seed}.pl"
    path.parent.mkdir(parents=True, exist_ok=True)
    doubtful = "".join(f"0.5 :: target(win) :- {body}.\n" for body in bodies)
    write_atomically(path, (trusted + doubtful).encode())
    rules = Rules(path)
    task, true = tictactoe(rules, seed), np.array([triple in LINES for triple in triples])
    marks = (np.arange(9) + np.arange(9) // 3) % 3
    board = draw_boards(["".join(MARKS[mark] for mark in marks)], np.random.default_rng([seed, 99]))
    return Problem(rules, task.train, task.test, true, tiles(board, 3, 3), marks)
