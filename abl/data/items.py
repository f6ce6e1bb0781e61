"""The images, arrays and texts that a table's cells stand for."""

import json
import os
import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abl.data.decoding import ImageFile
from abl.data.examples import Kind
from abl.data.images import ImageFiles
from abl.kb.errors import DataError

_IMAGE = re.compile(r".*\.(png|jpe?g|bmp|gif|tiff?|webp|p[bgp]m)", re.I)
_ARRAY = re.compile(r".*\.npy|\[[\[\s]*([-+]?\.?[0-9]|-?nan|-?inf|null|none).*\]", re.I | re.S)


def apparent_kind(text: str) -> Kind:
    """By its spelling alone: the name of an image, a .npy file or a list of numbers, or neither."""
    return "array" if _ARRAY.fullmatch(text) else "image" if _IMAGE.fullmatch(text) else "text"


class ItemIndex:
    """Gives each distinct item a slot among those of its kind. Paths are relative to `folder`."""

    def __init__(self, folder: str) -> None:
        self.folder = os.path.realpath(folder)
        self.files: list[ImageFile] = []
        self.arrays: list[NDArray[Any]] = []
        self.places: list[str] = []
        """Where the table first names each array."""
        self.texts: list[str] = []
        self._slots: dict[tuple[Kind, str, tuple[int, int]], int] = {}
        self._tiles = 0

    def kind_of(self, texts: list[str]) -> Kind:
        """The usual kind among some cells. Any other file is taken for an image."""
        kinds = Counter[Kind](
            "image" if kind == "text" and os.path.isfile(self.path(text)) else kind
            for text in texts[:100]
            for kind in [apparent_kind(text)]
        )
        return max(kinds, key=kinds.__getitem__, default="text")

    def add(self, kind: Kind, text: str, place: str, grid: tuple[int, int] = (1, 1)) -> int | None:
        """The item's slot, or that of its first tile. It is None if there is no such file."""
        inline = kind == "text" or (kind == "array" and text[0] + text[-1] == "[]")
        key = kind, text if inline else self.path(text), grid
        if key in self._slots:
            return self._slots[key]
        if not inline and not os.path.isfile(key[1]):
            return None
        if kind == "image":
            self._slots[key], self._tiles = self._tiles, self._tiles + grid[0] * grid[1]
            self.files.append(ImageFile(key[1], grid, place))
        elif kind == "array":
            self._slots[key] = len(self.arrays)
            self.arrays.append(_listed(text, place) if inline else _stored(key[1], place))
            self.places.append(place)
        else:
            self._slots[key] = len(self.texts)
            self.texts.append(text)
        return self._slots[key]

    def path(self, text: str) -> str:
        relative = os.path.expanduser(text.replace("\\", "/").replace("\0", ""))
        return os.path.normpath(os.path.join(self.folder, relative))

    def images(self) -> ImageFiles | None:
        return ImageFiles(self.files) if self.files else None


def _listed(text: str, place: str) -> NDArray[Any]:
    try:
        return _numbers(np.array(json.loads(text), float))
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise DataError(
            f"{place}: {text[:60]!r}{'...' * (len(text) > 60)} is not a list of finite numbers "
            "such as [0.1, 0.2], nor a list of such lists of one length"
        ) from None


def _stored(path: str, place: str) -> NDArray[Any]:
    try:
        with open(path, "rb") as file:
            return _numbers(np.lib.format.read_array(file, allow_pickle=False))
    except (OSError, ValueError, MemoryError) as error:
        raise DataError(f"{place}: {path} is not a .npy file of numbers ({error})") from None


def _numbers(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind not in "biuf" or not array.size:
        raise ValueError(f"it holds {array.size} of the type {array.dtype}")
    return np.atleast_1d(array)
