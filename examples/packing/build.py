"""Draw three-day forecasts, with tables of what to pack: as pictures, and again as vectors."""

import argparse
import cmath
import csv
import itertools
import json
import random
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

WEATHER = ("sun", "cloud", "rain", "storm", "snow", "fog")
SIDE, THUMBNAIL = 72, 10
"""Of one day in pixels: as it is drawn, at twice its final size, and in a vector."""
LABELLED = 0.01
"""The share of the training forecasts whose three symbols are given."""


def _spokes(count: int, inner: float) -> list[list[complex]]:
    return [[cmath.rect(r, cmath.tau * n / count) for r in (inner, 1)] for n in range(count)]


RING = [cmath.rect(0.4, cmath.tau * n / 12) for n in range(13)]
CLOUD = [-0.9, -0.9 - 0.35j, -0.45 - 0.5j, -0.2 - 0.9j, 0.35 - 0.85j, 0.5 - 0.45j, 0.9 - 0.3j, 0.9]
STROKES = {
    "sun": [RING, *_spokes(8, 0.65)],
    "cloud": [[point + 0.4j for point in [*CLOUD, CLOUD[0]]]],
    "rain": [[*CLOUD, CLOUD[0]], *([x + 0.3j, x - 0.2 + 0.9j] for x in (-0.45, 0.1, 0.65))],
    "storm": [[*CLOUD, CLOUD[0]], [0.2 + 0.1j, -0.25 + 0.5j, 0.25 + 0.55j, -0.15 + 1j]],
    "snow": _spokes(6, 0),
    "fog": [[y * 1j - 0.9, y * 1j + 0.9] for y in (-0.55, 0, 0.55)],
}


def picture(days: list[str]) -> Image.Image:
    """Each sign has a place, size, tilt and wobble of its own."""
    image = Image.new("L", (SIDE * len(days), SIDE), random.randint(200, 255))
    for position, weather in enumerate(days):
        centre = SIDE * complex(position + random.uniform(0.44, 0.56), random.uniform(0.44, 0.56))
        turn = cmath.rect(SIDE * random.uniform(0.3, 0.42), random.uniform(-0.2, 0.2))
        ink, width = random.randint(0, 90), random.randint(3, 6)
        for stroke in STROKES[weather]:
            points = [centre + turn * p + complex(random.gauss(), random.gauss()) for p in stroke]
            ImageDraw.Draw(image).line([(p.real, p.imag) for p in points], ink, width)
    return image.reduce(2)


def to_pack(days: list[str]) -> str:
    needed = {
        "umbrella": "rain" in days or "storm" in days,
        "boots": "snow" in days,
        "hat": days.count("sun") >= 2,
        "coat": days[0] not in ("sun", "cloud"),
        "map": "fog" in days,
        "skis": ("snow", "sun") in itertools.pairwise(days),
        "book": days[1] == "storm",
    }
    return "; ".join(thing for thing, wanted in needed.items() if wanted) or "none"


def build(folder: Path, rows: int, seed: int) -> None:
    random.seed(seed)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    header = ["forecast", "target", *(f"day({day})_label" for day in (1, 2, 3))]
    for part, count, given in (("train", rows, int(LABELLED * rows)), ("test", rows // 4, rows)):
        tables = {part: [header], f"{part}-vectors": [header]}
        for row in range(count):
            days = random.choices(WEATHER, k=3)
            (image := picture(days)).save(folder / (name := f"images/{part}-{row}.png"))
            vector = np.ravel(image.resize((3 * THUMBNAIL, THUMBNAIL))).tolist()
            for table, cell in zip(tables.values(), (name, json.dumps(vector)), strict=True):
                table.append([cell, to_pack(days), *(days if row < given else [""] * 3)])
        for stem, table in tables.items():
            with (folder / f"{stem}.csv").open("w", newline="") as file:
                csv.writer(file).writerows(table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=8000, help="of the training table")
    parser.add_argument("--seed", type=int, default=0)
    build(**vars(parser.parse_args()))
