"""A few test examples, with their inputs and what was read in them."""

import base64
import io
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from abl.data.examples import Examples
from abl.explanation import Explanation
from abl.kb.rules import Rules
from abl.kb.values import spelled

SAMPLES, MISTAKES = 8, 4
SEARCHED_IMAGES = 8000
"""Mistakes are looked for in at most this many."""
MOST_SYMBOLS, SOME_SYMBOLS = 25, 12
"""An example with more than the first shows as many as the second."""
THUMBNAIL, SCENE = 64, 224


@dataclass(frozen=True)
class Tile:
    symbol: str
    value: str
    probability: float | None
    truth: str | None
    """Where it is known and was misread."""
    png: str | None
    """In base 64."""


@dataclass(frozen=True)
class Sample:
    explanation: Explanation
    tiles: list[Tile]
    text: str | None
    scenes: list[str]
    """The pictures that hold several symbols, as PNG in base 64."""

    @property
    def wrong(self) -> bool:
        return self.explanation.target not in (None, self.explanation.prediction)

    @property
    def columns(self) -> int:
        """A square number of symbols is likely to be a board."""
        side = math.isqrt(count := len(self.tiles))
        return side if side > 2 and side * side == count else min(count, 4)


def samples(
    rules: Rules,
    test: Examples,
    accuracy: float | None,
    mistakes: Callable[[Examples], Examples],
    explain: Callable[[Examples], list[Explanation]],
) -> list[Sample]:
    """Mistakes come first. The two functions are a model's."""
    order = np.random.default_rng(0).permutation(len(test))
    wrong = order[:0]
    if accuracy is not None and accuracy < 1:
        enough = math.ceil(3 * MISTAKES / (1 - accuracy))
        most = max(SAMPLES, SEARCHED_IMAGES // max(1, len(test.perceived)))
        searched = test.take(order[: min(enough, most)])
        wrong = order[np.isin(test.rows[order], mistakes(searched).rows)][:MISTAKES]
    chosen = test.take(np.concatenate([wrong, order[~np.isin(order, wrong)]])[:SAMPLES])
    found = [_sample(rules, chosen, *pair) for pair in enumerate(explain(chosen))]
    return sorted(found, key=lambda sample: not sample.wrong)


def _sample(rules: Rules, examples: Examples, index: int, explanation: Explanation) -> Sample:
    names = [symbol.name for symbol in rules.symbols]
    slots = {n: s for n, s in zip(names, examples.slots[index].tolist(), strict=True) if s >= 0}
    given = spelled(rules, examples.values[index])
    readings = explanation.symbols
    misread = {
        r.symbol: given[r.symbol] for r in readings if given.get(r.symbol, r.value) != r.value
    }
    if len(readings) > MOST_SYMBOLS:
        telling = {*misread, *(reading.symbol for reading in explanation.correction or [])}
        ranked = sorted(readings, key=lambda r: (r.symbol not in telling, r.symbol not in slots))
        readings = sorted(ranked[:SOME_SYMBOLS], key=readings.index)
    tile_slots, scenes, texts = {}, set(), set()
    for name, slot in slots.items():
        symbol = rules.symbols[position := names.index(name)]
        if examples.kind(position) == "text":
            texts.add(slot)
        elif examples.kind(position) == "image" and symbol.input:
            scenes.add(slot)
        elif examples.kind(position) == "image":
            tile_slots[name] = slot
    tiles = [
        Tile(
            symbol=reading.symbol,
            value=reading.value,
            probability=reading.probability,
            truth=misread.get(reading.symbol),
            png=_png(examples, tile_slots[reading.symbol], THUMBNAIL)
            if reading.symbol in tile_slots
            else None,
        )
        for reading in readings
    ]
    text = " ".join(examples.texts[slot] for slot in sorted(texts))
    text = text or "".join(examples.documents[index : index + 1])
    pictures = [_png(examples, slot, SCENE) for slot in sorted(scenes)]
    return Sample(explanation, tiles, text or None, pictures)


def _png(examples: Examples, slot: int, size: int) -> str:
    assert examples.images
    picture = examples.images.picture(slot)
    picture.thumbnail((size, size))
    picture.save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()
