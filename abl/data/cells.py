"""What the cells of one column mean. Each distinct text is looked at once."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from abl.data.decoding import ImageFile
from abl.data.images import ImageFiles
from abl.data.numbers import with_points
from abl.data.sheets import Column
from abl.data.spelling import Ambiguous, Vocabulary, folded
from abl.kb.arrays import Floats, Ints
from abl.kb.values import listed

_IMAGE = re.compile(r".*\.(png|jpe?g|bmp|gif|tiff?|webp|p[bgp]m)", re.I)
_ROUNDED = re.compile(r"-?[0-9]([.,][0-9]{1,5})?E\+(1[1-9]|[2-9][0-9]|[0-9]{3})")
_ACCOUNTANTS = re.compile(r"\([0-9.]+\)|[0-9.]+-")
_PAIR = re.compile(r"-?[0-9]+,[0-9]+")


class Album:
    """The image files that a table names, each once."""

    def __init__(self, folder: str) -> None:
        self.folder = os.path.realpath(folder)
        self.files: list[ImageFile] = []
        self._slots: dict[tuple[str, tuple[int, int]], int] = {}
        self._count = 0

    def add(self, text: str, place: str, grid: tuple[int, int] = (1, 1)) -> int | None:
        """The slot of the file's first tile, or None if there is no such file."""
        path = self.path(text)
        if (path, grid) not in self._slots:
            if not os.path.isfile(path):
                return None
            self._slots[path, grid] = self._count
            self._count += grid[0] * grid[1]
            self.files.append(ImageFile(path, grid, place))
        return self._slots[path, grid]

    def path(self, text: str) -> str:
        relative = os.path.expanduser(text.replace("\\", "/").replace("\0", ""))
        return os.path.normpath(os.path.join(self.folder, relative))

    def images(self) -> ImageFiles | None:
        return ImageFiles(self.files) if self.files else None


def readings(
    column: Column, domain: Sequence[str], vocabulary: Vocabulary, album: Album | None
) -> tuple[Floats, Ints]:
    """Each cell's position in the domain, or NaN; and the slot of its image, or -1."""
    texts, codes = column.distinct()
    positions = {value: position for position, value in enumerate(domain)}
    values, slots = np.full(len(texts) + 1, np.nan), np.full(len(texts) + 1, -1)
    others = [text for text in texts if text in positions or not _IMAGE.fullmatch(text)]
    spelled = _spellings(column, others, Vocabulary(domain))
    first = _first_cells(codes, len(texts))
    for code, text in enumerate(texts):
        if (value := spelled.get(text)) in positions:
            values[code] = positions[value]
        elif text in spelled and vocabulary.means_nothing(text):
            continue
        elif album and (slot := album.add(text, column.place(first[code]))) is not None:
            slots[code] = slot
        elif album and text not in spelled:
            raise column.error(text, f"is missing: there is no file {album.path(text)}")
        else:
            nor = ", nor an image file" if album else ""
            raise column.error(text, f"is not one of the symbol's values ({listed(domain)}){nor}")
    return values[codes], slots[codes]


def boards(column: Column, grid: tuple[int, int], vocabulary: Vocabulary, album: Album) -> Ints:
    """[example, tile]: the slots of the tiles of each cell's picture, or -1."""
    texts, codes = column.distinct()
    slots = np.full((len(texts) + 1, grid[0] * grid[1]), -1)
    for code, (text, first) in enumerate(zip(texts, _first_cells(codes, len(texts)), strict=True)):
        if (slot := album.add(text, column.place(first), grid)) is not None:
            slots[code] = slot + np.arange(slots.shape[1])
        elif not vocabulary.means_nothing(text):
            raise column.error(text, f"is missing: there is no file {album.path(text)}")
    return slots[codes]


def labels(column: Column, vocabulary: Vocabulary) -> list[str | None]:
    """Each cell as Prolog would spell that label."""
    texts, codes = column.distinct()
    for text in (text for text in texts if text not in vocabulary.words):
        if _ROUNDED.fullmatch(text):
            raise column.error(text, "looks rounded by a spreadsheet; write out all its digits")
        if _ACCOUNTANTS.fullmatch(text):
            raise column.error(text, f"is unclear: if it is negative, write -{text.strip('()-')}")
        if not column.continental and _PAIR.fullmatch(text) and text[-4:-3] != ",":
            raise column.error(text, f"is unclear: write {text.replace(',', '.')}, or ({text})")
    spelled = _spellings(column, [t for t in texts if not vocabulary.means_nothing(t)], vocabulary)
    merged = {folded(label): label for label in sorted(spelled.values())}  # Lower case wins.
    meant = {
        text: label if label in vocabulary.words else merged[folded(label)]
        for text, label in spelled.items()
    }
    choices = [*map(meant.get, texts), None]
    return [choices[code] for code in codes.tolist()]


def group_codes(column: Column, vocabulary: Vocabulary) -> Ints:
    """The same number for the cells that name one group, and -1 for those that name none."""
    texts, _ = column.distinct()
    names = {text: None if vocabulary.means_nothing(text) else folded(text) for text in texts}
    cells = column.cells.replace_strict(names, default=None, return_dtype=pl.String)
    return replace(column, cells=cells).distinct()[1]


def _spellings(column: Column, texts: Sequence[str], vocabulary: Vocabulary) -> dict[str, str]:
    spelled = {text: text for text in texts if text in vocabulary.words}
    if loose := [text for text in texts if text not in spelled]:
        for text, plain in zip(loose, with_points(column, pl.Series(loose)), strict=True):
            try:
                spelled[text] = vocabulary.spell(plain)
            except Ambiguous as doubt:
                raise column.error(text, str(doubt)) from None
    return spelled


def _first_cells(codes: Ints, count: int) -> Ints:
    """Where each code first stands, given that they are numbered in order of appearance."""
    return np.searchsorted(np.maximum.accumulate(codes), np.arange(count))
