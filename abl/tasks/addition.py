"""Pairs of handwritten numbers, labelled only with their sum."""

import tempfile
from pathlib import Path

import numpy as np

from abl.data.examples import Examples, Pixels
from abl.data.images import ImageArray
from abl.data.mnist import mnist
from abl.kb.arrays import Ints
from abl.kb.bridge import LIBRARY
from abl.kb.errors import AblError
from abl.kb.files import cache_folder, write_atomically
from abl.kb.rules import Rules
from abl.progress import Progress, silent
from abl.tasks.task import Task, pictured

DIGITS = [str(digit) for digit in range(10)]
MOST_DIGITS = 1_000


def rule_file(digits: int) -> Path:
    """The built-in rules. Past two digits, they are `columns.pl` with that number put in."""
    if not 1 <= digits <= MOST_DIGITS:
        raise AblError(f"the number of digits must be from 1 to {MOST_DIGITS:,}, not {digits}")
    if digits <= 2:
        return LIBRARY / ("addition.pl" if digits == 1 else "addition2.pl")
    facts = "digits({}).\ntarget_parts(digits({})).\n".format
    text = (LIBRARY / "columns.pl").read_text().replace(facts(4, 5), facts(digits, digits + 1))
    path = cache_folder() / "rules" / f"addition{digits}.pl"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, text.encode())
    except OSError:
        path = Path(tempfile.mkdtemp()) / path.name
        path.write_text(text)
    return path


def addition(rules: Rules, digits: int = 1, seed: int = 0, progress: Progress = silent) -> Task:
    """The seed pairs the training images. The test examples are always the same."""
    return Task(
        sums(rules, *mnist("train", progress), digits, seed, reveal=False),
        sums(rules, *mnist("t10k", progress), digits, 0, reveal=True),
    )


def sums(
    rules: Rules, images: Pixels, classes: Ints, digits: int, seed: int, *, reveal: bool
) -> Examples:
    """Each image is used in one example only."""
    order = np.random.default_rng(seed).permutation(len(images))
    slots = order[: len(order) - len(order) % (2 * digits)].reshape(-1, 2 * digits)
    written = ["".join(map(str, row)) for row in classes[slots].tolist()]
    targets = [int(text[:digits]) + int(text[digits:]) for text in written]
    truth = (DIGITS, classes[slots]) if reveal else None
    return pictured(rules, _names(digits), ImageArray(images), slots, targets, truth)


def _names(digits: int) -> list[str]:
    """The symbols, as the digits are written from left to right."""
    numbered = [f"({place})" for place in reversed(range(digits))]
    places = {1: [""], 2: ["(tens)", "(ones)"]}.get(digits, numbered)
    return [side + place for side in ("left", "right") for place in places]
