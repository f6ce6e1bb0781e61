"""Images as networks read them."""

import math
import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from abl.data import ink
from abl.data.decoding import ImageFile
from abl.data.examples import ImageFormat, Pixels
from abl.kb.arrays import Bools, Ints
from abl.kb.errors import DataError
from abl.kb.files import cache_folder

MEMORY_BYTES = 1 << 30
"""Larger sets of pixels are kept on disk."""
SAMPLE = 256
"""How many files are looked at to choose a format."""
LARGE_FILE = 30_000
SMALLEST = 28
"""Small images are kept small for a network that reads large ones, but no smaller than this."""


@dataclass(frozen=True)
class ImageArray:
    """Square images [image, channel, row, column] in memory, with light ink on dark."""

    array: Pixels
    _pixels: dict[ImageFormat, Pixels] = field(default_factory=dict, init=False, repr=False)

    def format(self, size: int) -> ImageFormat:
        return ImageFormat(min(size, self.array.shape[-1]), self.array.shape[1], ink=True)

    def pixels(self, format: ImageFormat, slots: Ints | None = None) -> Pixels:
        if format not in self._pixels:
            array = self.array
            if format.size != array.shape[-1]:
                planes = array.reshape(-1, *array.shape[2:])
                resized = [Image.fromarray(plane).resize((format.size,) * 2) for plane in planes]
                array = np.array(resized).reshape(*array.shape[:2], format.size, format.size)
            if format.channels != array.shape[1]:
                array = array.max(1, keepdims=True).repeat(format.channels, 1)
            self._pixels[format] = array
        return self._pixels[format]


class ImageFiles:
    """The tiles of these files, in order. Most files are one tile."""

    def __init__(self, files: Sequence[ImageFile]) -> None:
        self.files = files
        self._starts = np.cumsum([0, *(file.count for file in files)])
        self._formats: dict[int, ImageFormat] = {}
        self._pixels: dict[ImageFormat, tuple[Pixels, Bools]] = {}
        """With the files that are decoded so far."""

    def __len__(self) -> int:
        return int(self._starts[-1])

    def format(self, size: int) -> ImageFormat:
        if size not in self._formats:
            chosen = np.sort(np.random.default_rng(0).permutation(len(self.files))[:SAMPLE])
            with _threads(self.files) as threads:
                sample = list(threads.map(lambda n: _glance(self.files[n], size), chosen))
            pages = [page for page, _ in sample]
            marks = ink.are_marks(pages)
            colour = ink.have_hues(pages) if marks else any(map(_has_colour, pages))
            largest = max(SMALLEST, *(side for _, side in sample))
            self._formats[size] = ImageFormat(
                min(size, largest), 3 if colour else 1, marks, marks and ink.have_shades(pages)
            )
        return self._formats[size]

    def pixels(self, format: ImageFormat, slots: Ints | None = None) -> Pixels:
        if format not in self._pixels:
            blank = _allocate((len(self), format.channels, format.size, format.size))
            self._pixels[format] = blank, np.zeros(len(self.files), bool)
        pixels, decoded = self._pixels[format]
        wanted = np.arange(len(self)) if slots is None else slots[slots >= 0]
        files = np.unique(np.searchsorted(self._starts, wanted, "right") - 1)
        files = files[~decoded[files]]

        def fill(first: int) -> None:
            for n in files[first : first + 64].tolist():
                pixels[self._starts[n] : self._starts[n + 1]] = _prepare(self.files[n], format)
                decoded[n] = True

        with _threads(self.files) as threads:
            list(threads.map(fill, range(0, len(files), 64)))
        return pixels


def tiles(pictures: Pixels, rows: int, columns: int) -> Pixels:
    """Cut each of [picture, channel, row, column] into a grid, read row by row."""
    count, channels, height, width = pictures.shape
    grid = pictures.reshape(count, channels, rows, height // rows, columns, width // columns)
    return grid.transpose(0, 2, 4, 1, 3, 5).reshape(-1, channels, height // rows, width // columns)


def _glance(file: ImageFile, size: int) -> tuple[ink.Page, int]:
    """A small copy, and the longer side of a tile."""
    image = file.decode(max(size, 64))
    _, _, width, height = file.boxes(image)[0]
    image.thumbnail((min(64 * max(file.grid), 256),) * 2, Image.Resampling.BOX)
    return _page(file, image), max(width, height)


def _page(file: ImageFile, image: Image.Image) -> ink.Page:
    return ink.Page(np.atleast_3d(np.asarray(image, np.float32)), is_board=file.count > 1)


def _has_colour(page: ink.Page) -> bool:
    return bool(np.mean(np.ptp(page.picture, axis=2) > 12) > 0.005)


def _prepare(file: ImageFile, format: ImageFormat) -> Pixels:
    """[tile, channel, row, column], with one channel if the file is grey."""
    image = file.decode(2 * format.size)
    boxes = file.boxes(image)
    if format.ink:
        marks = _page(file, image).marks
        marks = marks.max(2, keepdims=True) if format.channels == 1 else marks
        squares = [ink.centred(marks[y0:y1, x0:x1], format.size) for x0, y0, x1, y1 in boxes]
        return ink.stretched(np.stack(squares), partly=format.shades).round().astype(np.uint8)
    image = image.convert("L") if format.channels == 1 else image
    parts = [np.atleast_3d(np.array(image.crop(box).resize((format.size,) * 2))) for box in boxes]
    return np.stack(parts).transpose(0, 3, 1, 2)


def _allocate(shape: tuple[int, ...]) -> Pixels:
    if (size := math.prod(shape)) <= MEMORY_BYTES:
        return np.zeros(shape, np.uint8)
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            if hasattr(os, "posix_fallocate"):  # A full disk under a mapping kills the process.
                os.posix_fallocate(file.fileno(), 0, size)
            return np.memmap(file, np.uint8, "w+", shape=shape)
    except OSError as error:
        raise DataError(
            f"the images need {size / 1e9:.1f} GB in {folder}: {error.strerror}. "
            "Set ABL_CACHE_DIR to a folder with room."
        ) from None


def _threads(files: Sequence[ImageFile]) -> ThreadPoolExecutor:
    """A small file's time goes to Python, where threads only hinder each other."""
    sizes = [os.path.getsize(file.path) for file in files[:: len(files) // 16 + 1]]
    return ThreadPoolExecutor(min(8, os.cpu_count() or 1) if np.mean(sizes) > LARGE_FILE else 1)
