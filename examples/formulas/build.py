"""Compose formulas from the Basic Handwritten Math Symbols Dataset, as train.csv and test.csv.

The data set is https://github.com/wblachowski/bhmsds, under the MIT licence.
"""

import argparse
import csv
import random
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image

DIGITS = "0123456789"
NAMES = {"+": "plus", "-": "minus", "*": "dot", "/": "slash"} | {digit: digit for digit in DIGITS}
COLUMNS = ["digit(1)", "sign(1)", "digit(2)", "sign(2)", "digit(3)", "sign(3)", "digit(4)"]
LENGTHS = {1: 0.1, 3: 0.1, 5: 0.2, 7: 0.6}
"""The share of the formulas that have each length."""
TEST_SHARE = 0.2
"""Of the images. No image is in both tables."""


def glyphs(source: Path, name: str) -> list[Image.Image]:
    """From a clone of the repository, or from an .npz of `images`, `labels` and `classes`."""
    if source.is_dir():
        return [Image.open(path).copy() for path in sorted(source.glob(f"symbols/{name}-*.png"))]
    with np.load(source) as packed:
        own = packed["classes"][packed["labels"]] == name
        return [Image.fromarray(image) for image in packed["images"][own]]


def formula(rng: random.Random) -> tuple[str, Fraction]:
    """A random formula that does not divide by zero, and its value as Python reads it."""
    (length,) = rng.choices(list(LENGTHS), list(LENGTHS.values()))
    while "/0" in (text := "".join(rng.choice((DIGITS, "+-*/")[i % 2]) for i in range(length))):
        pass
    return text, eval("".join(f"Fraction({c})" if c in DIGITS else c for c in text))


def build(source: Path, folder: Path, rows: int, seed: int) -> None:
    """Only the test table says what its images show."""
    rng = random.Random(seed)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    pools: dict[str, dict[str, list[str]]] = {"train": {}, "test": {}}
    for character, name in NAMES.items():
        if not (images := glyphs(source, name)):
            raise SystemExit(f"{source} has no images of '{name}'")
        paths = [f"images/{name}-{number}.png" for number in range(len(images))]
        for image, path in zip(images, paths, strict=True):
            image.save(folder / path)
        rng.shuffle(paths)
        cut = round(TEST_SHARE * len(paths))
        pools["test"][character], pools["train"][character] = paths[:cut], paths[cut:]
    for part, count in (("test", 2000), ("train", rows)):
        truths = [f"{column}_label" for column in COLUMNS if part == "test"]
        with (folder / f"{part}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, [*COLUMNS, "target", *truths])
            writer.writeheader()
            for text, value in (formula(rng) for _ in range(count)):
                cells = [rng.choice(pools[part][character]) for character in text]
                row = dict([*zip(COLUMNS, cells, strict=False), *zip(truths, text, strict=False)])
                writer.writerow(row | {"target": str(value)})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a clone of the data set's repository")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=8000, help="how many to train on")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    build(arguments.source, arguments.folder, arguments.rows, arguments.seed)
