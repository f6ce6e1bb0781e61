"""Examples, in the one form that built-in tasks and users' tables both take."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from abl.kb.arrays import Floats, Ints
from abl.kb.errors import DataError
from abl.kb.rules import Rules

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class ImageFormat:
    """What every image is turned into before a network sees it."""

    size: int
    channels: int
    ink: bool = False
    """Whether these are marks on a plain background, which are then made light on dark."""
    shades: bool = False
    """Whether it may matter how faint the ink is."""


class Images(Protocol):
    """The images that some examples refer to."""

    def format(self, size: int) -> ImageFormat:
        """The format that suits them, for a network that reads squares of this size."""

    def pixels(self, format: ImageFormat, slots: Ints | None = None) -> Pixels:
        """[image, channel, row, column], perhaps mapped from disk. Each image is computed once.
        Given `slots`, the others may be left blank."""


@dataclass(frozen=True)
class Examples:
    """Symbols are in the rule file's order of declaration."""

    values: Floats
    """[example, symbol]: the position of the value in the symbol's domain, the number itself
    for a `number` symbol, or NaN. Beside an image, a value is that image's true reading: it
    supervises training, and is never used to predict."""
    slots: Ints
    """[example, symbol]: the position of the symbol's image in `images`, or -1."""
    targets: list[str | None]
    images: Images | None = field(default=None, repr=False)
    rows: Ints = field(default_factory=lambda: np.zeros(0, int))
    """[example]: the row number by which the user knows it. By default, from 1."""
    groups: Ints = field(default_factory=lambda: np.zeros(0, int))
    """[example]: examples of one group fall on one side of a split. By default, all differ."""
    texts: Sequence[str] = field(default=(), repr=False)
    """What `slots` refer to where symbols are read from text, not from images."""

    def __post_init__(self) -> None:
        for name in ("rows", "groups"):
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.arange(1, len(self) + 1))

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def perceived(self) -> list[int]:
        """The symbols that have an image in any example."""
        return np.flatnonzero((self.slots >= 0).any(0)).tolist()

    @property
    def labelled(self) -> Ints:
        return np.flatnonzero([target is not None for target in self.targets])

    def with_absences(self, rules: Rules) -> "Examples":
        """An empty cell of a symbol that may be absent is no longer unknown."""
        absent = np.array([symbol.absent for symbol in rules.symbols], float)
        if np.isnan(absent).all() or self.values.shape[1:] != absent.shape:
            return self
        empty = np.isnan(self.values) & (self.slots < 0)
        return replace(self, values=np.where(empty, absent, self.values))

    def take(self, chosen: Ints) -> "Examples":
        return replace(
            self,
            values=self.values[chosen],
            slots=self.slots[chosen],
            targets=[self.targets[index] for index in chosen.tolist()],
            rows=self.rows[chosen],
            groups=self.groups[chosen],
        )

    def at_rows(self, rows: Sequence[int]) -> "Examples":
        for row in np.setdiff1d(rows, self.rows):
            span = f"{self.rows.min()} to {self.rows.max()}"
            raise DataError(f"row {row} holds no example; the examples are in rows {span}")
        return self.take(np.flatnonzero(np.isin(self.rows, rows)))

    def split(self, share: float, seed: int) -> tuple[Ints, Ints]:
        """The positions of the examples to keep, and of about `share` of the labelled ones to
        hold out. An example that gives an image's true reading is kept if such are scarce."""
        teaching = ((self.slots >= 0) & ~np.isnan(self.values)).any(1)
        scarce = self.groups[teaching & (teaching.mean() < 0.5)]
        groups = np.setdiff1d(self.groups[self.labelled], scarce)
        count = min(max(1, round(share * len(groups))), max(0, len(groups) - 1))
        held = np.isin(self.groups, np.random.default_rng(seed).permutation(groups)[:count])
        held &= np.isin(np.arange(len(self)), self.labelled)
        return np.flatnonzero(~held), np.flatnonzero(held)
