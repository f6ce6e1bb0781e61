"""Draw throws of two dice into a folder, with tables of their scores: python build.py FOLDER"""

import cmath
import csv
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

CORNERS = [-1 - 1j, 1 + 1j, -1 + 1j, 1 - 1j]
PIPS = [[0], CORNERS[:2], [0, *CORNERS[:2]], CORNERS, [0, *CORNERS], [-1, 1, *CORNERS]]


def face(number: int) -> Image.Image:
    side = random.randint(48, 80)
    picture = Image.new("L", (side, side), random.randint(200, 255))
    centre = side * complex(random.uniform(0.45, 0.55), random.uniform(0.45, 0.55))
    spread = cmath.rect(side * random.uniform(0.2, 0.26), random.uniform(-0.3, 0.3))
    for pip in PIPS[number - 1]:
        at = centre + spread * pip
        ImageDraw.Draw(picture).circle((at.real, at.imag), side * random.uniform(0.06, 0.09), 30)
    return picture


def main(folder: Path) -> None:
    random.seed(0)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for part, throws in (("train", 1000), ("test", 200)):
        with (folder / f"{part}.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["first", "second", "target"])
            for throw in range(throws):
                dice = random.randint(1, 6), random.randint(1, 6)
                names = [f"images/{part}-{throw}{which}.png" for which in "ab"]
                for number, name in zip(dice, names, strict=True):
                    face(number).save(folder / name)
                score = sum(dice) * (2 if dice[0] == dice[1] else 1)
                miscounted = random.random() < 0.02
                table.writerow([*names, score + miscounted])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
