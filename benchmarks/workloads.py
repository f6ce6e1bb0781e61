"""Made-up tasks for `features.py`. Each writes rules.pl, train.csv and test.csv."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont


def _write(folder: Path, rules: list[str], frame: pl.DataFrame) -> None:
    (folder / "rules.pl").write_text("\n".join(rules) + "\n")
    frame[len(frame) // 6 :].write_csv(folder / "train.csv")
    frame[: len(frame) // 6].write_csv(folder / "test.csv")


def table(
    folder: Path, scale: int, random: Generator, empty: float = 0, *, layered: bool = False
) -> None:
    """10,000 rows and 40 rules, both times `scale`, over twelve categories and eight numbers.
    If `layered`, the rules are those of helpers, and of two labels the later one wins."""
    count = 12_000 * scale
    kinds, numbers = (
        random.integers(5, size=(12, count)),
        random.normal(50, 15, (8, count)).round(1),
    )
    rules = [
        "symbol(kind(I), [0, 1, 2, 3, 4]) :- between(0, 11, I).",
        "symbol(size(I), number) :- between(0, 7, I).",
        "default_target(none).",
    ]
    target = np.full(count, "none", object)
    for number in range(40 * scale):
        (a, b), (u, v) = random.choice(12, 2, False), random.integers(5, size=2)
        column, bound, label = random.integers(8), random.integers(30, 70), f"c{number % 3}"
        body = f"kind({a}, {u}), kind({b}, {v}), size({column}, S), S > {bound}"
        rules.append(f"0.5 :: {'sign' if layered else 'target'}({label}) :- {body}.")
        if number < 12:
            target[(kinds[a] == u) & (kinds[b] == v) & (numbers[column] > bound)] = label
    if layered:
        rules += ["target(c2) :- sign(c2).", "target(c1) :- sign(c1), \\+ sign(c2)."]
        rules += ["target(c0) :- sign(c0), \\+ sign(c1), \\+ sign(c2)."]
    columns = {f"kind({n})": row for n, row in enumerate(kinds)}
    columns |= {f"size({n})": row for n, row in enumerate(numbers)}
    frame = pl.DataFrame(
        pl.Series(name, row).scatter(np.flatnonzero(random.random(count) < empty), None)
        for name, row in columns.items()
    )
    _write(folder, rules, frame.with_columns(target=pl.Series(target.tolist())))


def images(folder: Path, scale: int, random: Generator) -> None:
    """1,000 rows times `scale`, each of three files that show a printed digit from 0 to 5."""
    digits, font = random.integers(6, size=(1200 * scale, 3)), ImageFont.load_default(36)
    for (row, place), digit in np.ndenumerate(digits):
        picture = Image.new("L", (64, 64), "white")
        ImageDraw.Draw(picture).text(random.integers(26, 38, 2).tolist(), str(digit), 0, font, "mm")
        picture.rotate(random.uniform(-20, 20), fillcolor=255).save(folder / f"{row}-{place}.png")
    rules = ["symbol(d(I), [0, 1, 2, 3, 4, 5]) :- between(0, 2, I)."] + [
        f"0.5 :: target(Y) :- d(0, A), d(1, B), d(2, C), Y is {value}."
        for value in ("A + B - C", "A + B + C", "A * B - C", "max(A, B) - C")
    ]
    files = {f"d({n})": [f"{row}-{n}.png" for row in range(len(digits))] for n in range(3)}
    _write(folder, rules, pl.DataFrame({**files, "target": digits @ [1, 1, -1]}))


def phrases(folder: Path, scale: int, random: Generator) -> None:
    """2,000 texts of twelve words and 200 keyword rules, both times `scale`."""
    count, keywords = 2400 * scale, 200 * scale
    words = (5 * keywords * random.random((count, 12)) ** 2).astype(int)
    leaning = np.where(np.arange(5 * keywords) % 5 == 0, random.choice([-1, 1], 5 * keywords), 0)
    stated = leaning * np.where(random.random(len(leaning)) < 0.3, -1, 1)
    rules = [
        f'0.5 :: target({"good" if stated[word] > 0 else "bad"}) :- mentions("w{word}").'
        for word in np.flatnonzero(stated)
    ]
    good = leaning[words].sum(1) + random.normal(0, 0.5, count) > 0
    texts = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
    _write(folder, rules, pl.DataFrame({"text": texts, "target": np.where(good, "good", "bad")}))


WORKLOADS = {
    "table": table,
    "gaps": partial(table, empty=0.02),
    "layers": partial(table, layered=True),
    "images": images,
    "phrases": phrases,
}
