"""Learn from labels alone, with programs that were not written with the compiler in mind.

python benchmarks/natural.py sum --size 16
python benchmarks/natural.py formula --glyphs bhmsds.npz

The programs are in benchmarks/programs/. `--rules` takes another with the same symbols in the same
order. `--validation` scores on images that are kept back from the training set, for tuning.
"""

import argparse
import itertools
import math
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array, csgraph

import abl
from abl.data.examples import Pixels
from abl.data.images import ImageArray
from abl.data.mnist import mnist
from abl.kb.arrays import Ints

PROGRAMS = Path(__file__).with_name("programs")
GLYPHS = {"+": "plus", "-": "minus", "*": "dot", "/": "slash"}
TEST_EXAMPLES = 2000

Example = tuple[list[str], object]
"""The values of the symbols, and the label."""
Pictures = tuple[Pixels, Ints]
"""Images, and the value that each shows."""


def digit_sum(random: np.random.Generator, size: int) -> Example:
    digits = random.integers(10, size=size)
    return list(map(str, digits)), digits.sum()


def formula(random: np.random.Generator, size: int) -> Example:
    """Of 1, 3, 5 or 7 symbols. Most have 7, and none divides by zero."""
    length, text = random.choice([1, 3, 5, 7], p=[0.1, 0.1, 0.2, 0.6]), "/0"
    while "/0" in text:
        text = "".join(random.choice([*("0123456789", "+-*/")[n % 2]]) for n in range(length))
    return [*text, *[""] * (size - length)], f"{eval(text) + 0.0:.12g}"


def sudoku(random: np.random.Generator, size: int) -> Example:
    """Half are spoilt: one cell is changed, and then each time with a chance of a half another."""
    side = math.isqrt(size)

    def shuffled() -> Ints:
        return np.concatenate(
            [b * side + random.permutation(side) for b in random.permutation(side)]
        )

    rows, columns = shuffled()[:, None], shuffled()
    board = random.permutation(size)[(side * (rows % side) + rows // side + columns) % size]
    if random.random() < 0.5:
        cells = random.permutation(size * size)[: random.geometric(0.5)]
        board.flat[cells] = (board.flat[cells] + random.integers(1, size, len(cells))) % size
    boxes = board.reshape(side, side, side, side).swapaxes(1, 2).reshape(size, size)
    valid = (np.sort([board, board.T, boxes]) == np.arange(size)).all()
    return list(map(str, board.ravel() + 1)), "valid" if valid else "invalid"


def path(random: np.random.Generator, size: int) -> Example:
    """Whether the open edges of a grid join two opposite corners."""
    pairs = itertools.combinations(range(size * size), 2)
    edges = np.array([(a, b) for a, b in pairs if b == a + size or (b == a + 1 and b % size)])
    is_open = random.random(len(edges)) < 0.6
    graph = coo_array((np.ones(is_open.sum()), tuple(edges[is_open].T)), (size * size,) * 2)
    group = csgraph.connected_components(graph, directed=False)[1]
    return list(map(str, is_open * 1)), "yes" if group[0] == group[-1] else "no"


def cheapest(random: np.random.Generator, size: int) -> Example:
    """The least sum of the cells on a walk between two opposite corners."""
    grid = random.choice([1, 2, 5, 8, 9], (size, size))
    cost = np.pad(np.full(grid.shape, np.inf), 1, constant_values=np.inf)
    for _ in range(grid.size):
        near = np.min([cost[:-2, 1:-1], cost[2:, 1:-1], cost[1:-1, :-2], cost[1:-1, 2:]], 0)
        near[0, 0] = 0
        cost[1:-1, 1:-1] = near + grid
    return list(map(str, grid.ravel())), int(cost[size, size])


TASKS: dict[str, tuple[Callable[[np.random.Generator, int], Example], int, int]] = {
    "sum": (digit_sum, 16, 5000),
    "formula": (formula, 7, 8000),
    "sudoku": (sudoku, 9, 600),
    "path": (path, 4, 2000),
    "cheapest": (cheapest, 3, 2000),
}
"""Each with its usual size and number of training examples."""


def program(task: str, size: int, folder: Path) -> Path:
    """The task's program, with its `size/1` fact set."""
    text = (PROGRAMS / f"{task}.pl").read_text()
    (file := folder / f"{task}.pl").write_text(
        text.replace(f"\nsize({TASKS[task][1]}).", f"\nsize({size}).")
    )
    return file


def pictures(glyphs: Path | None, *, validation: bool) -> tuple[Pictures, Pictures]:
    """For training and for scoring. No image is in both."""
    if glyphs:
        with np.load(glyphs) as packed:
            images, names = 255 - packed["images"][:, None], packed["classes"][packed["labels"]]
        values = np.array([{v: k for k, v in GLYPHS.items()}.get(name, name) for name in names])
        train, test = _parted((images, values))
    else:
        train, test = ((x, y.astype(str)) for x, y in (mnist("train"), mnist("t10k")))
    return _parted(train) if validation else (train, test)


def _parted(pool: Pictures) -> tuple[Pictures, Pictures]:
    held = np.random.default_rng(0).random(len(pool[0])) < 0.2
    return (pool[0][~held], pool[1][~held]), (pool[0][held], pool[1][held])


def pictured(
    rules: abl.Rules, drawn: list[Example], pool: Pictures, seed: int, *, reveal: bool
) -> abl.Examples:
    """With a random image of each value. Only if `reveal` do they say what the images show."""
    random, shown = np.random.default_rng(seed), np.array([values for values, _ in drawn])
    slots, values = np.full(shown.shape, -1), np.full(shown.shape, np.nan)
    for code, value in enumerate(rules.symbols[0].values or ()):
        if value:
            at = shown == value
            slots[at] = random.choice(np.flatnonzero(pool[1] == value), at.sum())
            values[at] = code if reveal else np.nan
    return abl.Examples(values, slots, [str(label) for _, label in drawn], ImageArray(pool[0]))


def run(arguments: argparse.Namespace, rules: abl.Rules, size: int, seed: int) -> None:
    draw, _, count = TASKS[arguments.task]
    train, test = pictures(arguments.glyphs, validation=arguments.validation)

    def examples(count: int, pool: Pictures, seed: int, *, reveal: bool) -> abl.Examples:
        random = np.random.default_rng([seed, reveal])
        return pictured(
            rules, [draw(random, size) for _ in range(count)], pool, seed, reveal=reveal
        )

    settings = abl.Settings(arguments.model, epochs=arguments.epochs, baseline=False, seed=seed)
    started = time.process_time()
    model = abl.fit(rules, examples(count, train, seed, reveal=False), settings)
    seconds = time.process_time() - started
    scores = model.evaluate(examples(TEST_EXAMPLES, test, 0, reveal=True))
    print(
        f"seed {seed}: labels {scores.accuracy:.2%}, symbols {scores.symbol_accuracy:.2%}, "
        f"{seconds:.0f} CPU seconds",
        *(f"line {finding.line} {finding.verdict}" for finding in model.findings),
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--size", type=int)
    parser.add_argument("--rules", type=Path)
    parser.add_argument("--glyphs", type=Path, help="bhmsds as `images`, `labels` and `classes`")
    parser.add_argument("--model", default="auto")
    parser.add_argument("--epochs", type=float)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--validation", action="store_true")
    given = parser.parse_args()
    chosen = given.size or TASKS[given.task][1]
    with tempfile.TemporaryDirectory() as scratch:
        loaded = abl.Rules(given.rules or program(given.task, chosen, Path(scratch)))
        for each in given.seeds:
            run(given, loaded, chosen, each)
