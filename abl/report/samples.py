"""A few test examples, with their inputs and what was read in them."""

import base64
import io
import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from abl.data.examples import Examples, Pixels
from abl.explanation import Explanation
from abl.kb.values import spelled
from abl.model import Model
from abl.perception.widening import widened

SAMPLES, MISTAKES = 8, 4
SEARCHED_IMAGES = 8000
"""Mistakes are looked for in at most this many."""
MOST_SYMBOLS, SOME_SYMBOLS = 25, 12
"""An example with more than the first shows as many as the second."""
THUMBNAIL = 64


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

    @property
    def wrong(self) -> bool:
        return self.explanation.target not in (None, self.explanation.prediction)

    @property
    def columns(self) -> int:
        """A square number of symbols is likely to be a board."""
        side = math.isqrt(count := len(self.tiles))
        return side if side > 2 and side * side == count else min(count, 4)


def samples(model: Model, test: Examples, accuracy: float | None) -> list[Sample]:
    """Mistakes come first."""
    model = widened(model, test, vetted=False)
    order = np.random.default_rng(0).permutation(len(test))
    wrong = order[:0]
    if accuracy is not None and accuracy < 1:
        enough = math.ceil(3 * MISTAKES / (1 - accuracy))
        most = max(SAMPLES, SEARCHED_IMAGES // max(1, len(model.eyes.perceived)))
        searched = test.take(order[: min(enough, most)])
        wrong = order[np.isin(test.rows[order], model.mistakes(searched).rows)][:MISTAKES]
    chosen = test.take(np.concatenate([wrong, order[~np.isin(order, wrong)]])[:SAMPLES])
    found = [_sample(model, chosen, *pair) for pair in enumerate(model.explain(chosen))]
    return sorted(found, key=lambda sample: not sample.wrong)


def _sample(model: Model, examples: Examples, index: int, explanation: Explanation) -> Sample:
    names = [symbol.name for symbol in model.rules.symbols]
    slots = {n: s for n, s in zip(names, examples.slots[index].tolist(), strict=True) if s >= 0}
    given = spelled(model.rules, examples.values[index])
    readings = explanation.symbols
    misread = {
        r.symbol: given[r.symbol] for r in readings if given.get(r.symbol, r.value) != r.value
    }
    if len(readings) > MOST_SYMBOLS:
        telling = {*misread, *(reading.symbol for reading in explanation.correction or [])}
        ranked = sorted(readings, key=lambda r: (r.symbol not in telling, r.symbol not in slots))
        readings = sorted(ranked[:SOME_SYMBOLS], key=readings.index)
    format = model.eyes.format
    pixels = examples.images.pixels(format, examples.slots) if examples.images and format else None
    tiles = [
        Tile(
            symbol=reading.symbol,
            value=reading.value,
            probability=reading.probability,
            truth=misread.get(reading.symbol),
            png=_png(pixels[slots[reading.symbol]], bool(format and format.ink))
            if pixels is not None and reading.symbol in slots
            else None,
        )
        for reading in readings
    ]
    text = examples.texts[min(slots.values())] if examples.texts and slots else None
    return Sample(explanation, tiles, text)


def _png(pixels: Pixels, ink: bool) -> str:
    """Grey ink is turned back to dark on light."""
    grey = len(pixels) == 1
    plane = pixels[0] if grey else pixels.transpose(1, 2, 0)
    image, file = Image.fromarray(255 - plane if ink and grey else plane), io.BytesIO()
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    image.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
