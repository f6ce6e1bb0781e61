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
PICTURE_DETAIL = 1024
"""A picture with over twice as many pixels each way is shrunk as it is decoded."""
SMALLEST = 28
"""Small images are kept small for a network that reads large ones, but no smaller than this."""


@dataclass(frozen=True)
class ImageArray:
    """Images [image, channel, row, column] in memory, with light ink on dark."""

    array: Pixels
    _pixels: dict[ImageFormat, Pixels] = field(default_factory=dict, init=False, repr=False)

    def format(self, size: int, slots: Ints | None = None, *, square: bool = True) -> ImageFormat:
        _, channels, rows, columns = self.array.shape
        side = min(size, max(rows, columns))
        height, width = (side, None) if square else _shrunk(rows, columns, size)
        return ImageFormat(height, channels, ink=True, width=width)

    def picture(self, slot: int) -> Image.Image:
        """Grey ink is shown dark on light."""
        planes = self.array[slot]
        return Image.fromarray(255 - planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0))

    def pixels(self, format: ImageFormat, slots: Ints | None = None) -> Pixels:
        if format not in self._pixels:
            array, (channels, height, width) = self.array, format.shape
            if (height, width) != array.shape[2:]:
                planes = array.reshape(-1, *array.shape[2:])
                resized = [Image.fromarray(plane).resize((width, height)) for plane in planes]
                array = np.array(resized).reshape(*array.shape[:2], height, width)
            if channels != array.shape[1]:
                array = array.max(1, keepdims=True).repeat(channels, 1)
            self._pixels[format] = array
        return self._pixels[format]


class ImageFiles:
    """The tiles of these files, in order. Most files are one tile."""

    def __init__(self, files: Sequence[ImageFile]) -> None:
        self.files = files
        self._starts = np.cumsum([0, *(file.count for file in files)])
        self._pixels: dict[ImageFormat, tuple[Pixels, Bools]] = {}
        """With the files that are decoded so far."""

    def __len__(self) -> int:
        return int(self._starts[-1])

    def format(self, size: int, slots: Ints | None = None, *, square: bool = True) -> ImageFormat:
        chosen = np.sort(np.random.default_rng(0).permutation(self._holding(slots))[:SAMPLE])
        with _threads(self.files) as threads:
            sample = list(threads.map(lambda n: _glance(self.files[n], size), chosen))
        pages, sides = [page for page, _ in sample], np.array([sides for _, sides in sample])
        marks = ink.are_marks(pages)
        colour = ink.have_hues(pages) if marks else any(map(_has_colour, pages))
        height, width = min(size, max(SMALLEST, int(sides.max()))), None
        if not square:
            height, width = _shrunk(np.median(sides[:, 0]), np.median(sides[:, 1]), size)
        return ImageFormat(
            height, 3 if colour else 1, marks, marks and ink.have_shades(pages), width
        )

    def picture(self, slot: int) -> Image.Image:
        number = int(self._holding(np.array([slot]))[0])
        image = (file := self.files[number]).decode(PICTURE_DETAIL)
        return image.crop(file.boxes(image)[slot - self._starts[number]])

    def _holding(self, slots: Ints | None) -> Ints:
        """The files that hold these slots, or all."""
        wanted = np.arange(len(self)) if slots is None else slots[slots >= 0]
        return np.unique(np.searchsorted(self._starts, wanted, "right") - 1)

    def pixels(self, format: ImageFormat, slots: Ints | None = None) -> Pixels:
        if format not in self._pixels:
            blank = _allocate((len(self), *format.shape))
            self._pixels[format] = blank, np.zeros(len(self.files), bool)
        pixels, decoded = self._pixels[format]
        files = self._holding(slots)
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


def _shrunk(height: float, width: float, size: int) -> tuple[int, int]:
    """Sides in the same proportion, whose area is at most the square of `size`."""
    factor = min(1, size / math.sqrt(height * width))
    return max(1, round(height * factor)), max(1, round(width * factor))


def _glance(file: ImageFile, size: int) -> tuple[ink.Page, tuple[int, int]]:
    """A small copy, and the height and width of a tile."""
    image = file.decode(max(size, 64))
    _, _, width, height = file.boxes(image)[0]
    image.thumbnail((min(64 * max(file.grid), 256),) * 2, Image.Resampling.BOX)
    return _page(file, image), (height, width)


def _page(file: ImageFile, image: Image.Image) -> ink.Page:
    return ink.Page(np.atleast_3d(np.asarray(image, np.float32)), is_board=file.count > 1)


def _has_colour(page: ink.Page) -> bool:
    return bool(np.mean(np.ptp(page.picture, axis=2) > 12) > 0.005)


def _prepare(file: ImageFile, format: ImageFormat) -> Pixels:
    """[tile, channel, row, column], with one channel if the file is grey."""
    image = file.decode(2 * format.size)
    boxes, sides = file.boxes(image), (format.width or format.size, format.size)
    if format.ink:
        marks = _page(file, image).marks
        marks = marks.max(2, keepdims=True) if format.channels == 1 else marks
        parts = [marks[y0:y1, x0:x1] for x0, y0, x1, y1 in boxes]
        parts = [ink.resized(part if format.width else ink.centred(part), sides) for part in parts]
        return ink.stretched(np.stack(parts), partly=format.shades).round().astype(np.uint8)
    image = image.convert("L") if format.channels == 1 else image
    parts = [np.atleast_3d(np.array(image.crop(box).resize(sides))) for box in boxes]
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
