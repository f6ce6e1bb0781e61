"""Marks on a plain background: how they are recognised, and made light on dark.

A picture here is [row, column, channel] in floats from 0 to 255, with one channel or three.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image, ImageFilter

from abl.kb.arrays import Bools, Floats

MARGIN = 1 / 14
"""The share of the side that is kept clear of ink, so that a mild shift cuts nothing off."""
FAINT = 24
"""Less contrast than this is the grain of the paper, and is not stretched to white."""


@dataclass(frozen=True)
class Page:
    """A picture, taken as marks on a background."""

    picture: Floats
    is_board: bool = False
    """A board may have a frame, and a single mark may fill most of its picture. So the
    background is the usual colour of a whole board, and of the edge of anything else."""

    @cached_property
    def paper(self) -> Floats:
        """[pixel, channel]: pixels of which most are background."""
        p = self.picture
        if self.is_board:
            return p[::2, ::2].reshape(-1, p.shape[2])
        return np.concatenate([p[0], p[-1], p[:, 0], p[:, -1]])

    @cached_property
    def background(self) -> Floats:
        return _middle(self.paper)

    @cached_property
    def grain(self) -> float:
        return float(_middle(np.abs(self.paper - self.background).max(1)))

    @cached_property
    def marks(self) -> Floats:
        """The picture on black. Ink keeps its hue: red stays red, and black becomes white."""
        change = self.picture - self.background
        strength = np.abs(change).max(2, keepdims=True)
        tinted = strength + change - change.max(2, keepdims=True)
        return np.asarray(tinted - min(3 * self.grain, 2 * FAINT)).clip(min=0)

    @cached_property
    def contrast(self) -> float:
        return float(self.marks.max())

    @cached_property
    def strokes(self) -> Bools:
        """[row, column]: whether there is ink."""
        return np.asarray(self.marks.max(2) > max(FAINT, self.contrast / 3))

    @property
    def is_plain(self) -> bool:
        """Whether the background is even, and whatever is broader than a stroke is too."""
        if self.grain > max(6, self.contrast / 8):
            return False
        broad = np.asarray(Image.fromarray(self.strokes).filter(ImageFilter.MinFilter(7)))
        return bool(broad.mean() < 0.04 or self.marks.max(2)[broad].std() < self.contrast / 12)


def are_marks(pages: Sequence[Page]) -> bool:
    """Whether these are marks on plain backgrounds, and lose nothing by being made light."""
    marked = [page for page in pages if page.strokes.any()]
    if len(marked) < 0.1 * len(pages) or np.mean([page.is_plain for page in marked]) < 0.75:
        return False
    tints = np.array([np.resize(page.background - page.background.mean(), 3) for page in pages])
    if np.mean(np.abs(tints - np.median(tints, 0)).max(1) > 48) > 0.1:
        return False  # The background's colour may be what matters.
    under_light, under_dark = [], []
    for page in marked:
        change = (page.picture - page.background).mean(2)[page.strokes]
        under_light += [page.background.mean()] * bool(np.mean(change > 0) > 0.25)
        under_dark += [page.background.mean()] * bool(np.mean(change < 0) > 0.25)
    if min(len(under_light), len(under_dark)) < 0.1 * len(marked):
        return True
    # Black and white stones on one board must not both become white.
    return bool(np.median(under_dark) - np.median(under_light) > 48)


def have_hues(pages: Sequence[Page]) -> bool:
    """Whether the ink comes in more than one colour."""
    inks = [page.marks[page.strokes] for page in pages if page.strokes.any()]
    hues = [np.broadcast_to(ink / ink.max(1, keepdims=True), (len(ink), 3)) for ink in inks]
    usual = np.median(np.concatenate(hues), 0)
    return any(np.mean(np.abs(hue - usual).max(1) > 0.25) > 0.1 for hue in hues)


def have_shades(pages: Sequence[Page]) -> bool:
    """Whether some pictures' ink is clearly fainter than that of others."""
    faintest, darkest = np.quantile([p.contrast for p in pages if p.strokes.any()], [0.02, 0.98])
    return bool(faintest < 0.8 * darkest)


def centred(marks: Floats) -> Floats:
    """Padded to a square in which the ink stays clear of the edge."""
    height, width, channels = marks.shape
    rows, columns = np.nonzero(marks.max(2) > max(FAINT, marks.max() / 3))
    reach = max(
        np.abs(2 * rows + 1 - height).max(initial=0), np.abs(2 * columns + 1 - width).max(initial=0)
    )
    side = max(height, width, round((reach + 1) / (1 - 2 * MARGIN)))
    top, left = (side - height) // 2, (side - width) // 2
    square = np.zeros((side, side, channels), np.float32)
    square[top : top + height, left : left + width] = marks
    return square


def resized(marks: Floats, sides: tuple[int, int]) -> Floats:
    """[channel, row, column], with this width and height."""
    planes = (Image.fromarray(plane) for plane in marks.transpose(2, 0, 1))
    return np.array([plane.resize(sides, Image.Resampling.BILINEAR) for plane in planes])


def stretched(marks: Floats, *, partly: bool) -> Floats:
    """To full contrast, or `partly`, so that faint ink is legible and yet stays fainter."""
    gain = 255 / max(FAINT, float(marks.max()))
    return marks * (np.sqrt(gain) if partly else gain)


def _middle(values: Floats) -> Floats:
    """A median along the first axis, several times faster than numpy's for few values."""
    return np.asarray(np.sort(values, 0)[len(values) // 2])
