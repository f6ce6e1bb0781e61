"""Write the UCI splice-junction sequences as train.csv and test.csv."""

import argparse
import csv
import random
from pathlib import Path

from abl import AblError
from abl.data.download import fetch

SOURCE = (
    "splice.data",
    "ebbae10c85d3c285e2a2489a37e42bc2ee8d91d15005e391a9962fa3389a114f",
    [
        "https://archive.ics.uci.edu/ml/machine-learning-databases/molecular-biology/"
        "splice-junction-gene-sequences/"
    ],
)
MOST_ROWS = 2400
"""For training. The other 605 distinct sequences are the test."""


def build(folder: Path, rows: int, seed: int) -> None:
    """A sequence that repeats is used once, and an ambiguous base is an empty cell."""
    lines = [line.split(",") for line in fetch("splice", *SOURCE).decode().lower().splitlines()]
    labels = {bases.strip(): label for label, _, bases in reversed(lines)}
    table = [
        [*(b if b in "acgt" else "" for b in bases), labels[bases]] for bases in sorted(labels)
    ]
    random.Random(seed).shuffle(table)
    header = [*(f"base({position})" for position in range(-30, 31) if position), "target"]
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in (("train", table[: min(rows, MOST_ROWS)]), ("test", table[MOST_ROWS:])):
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *part])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=MOST_ROWS, help="how many to train on")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    try:
        build(arguments.folder, arguments.rows, arguments.seed)
    except AblError as error:
        raise SystemExit(str(error)) from None
