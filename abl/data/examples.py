"""Examples, in the one form that built-in tasks and users' tables both take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from abl.data.copies import originals
from abl.kb.arrays import Floats, Ints, connected, distinct, rows_of
from abl.kb.errors import DataError
from abl.kb.rules import Rules

Pixels = NDArray[np.uint8]
FOLDS, ENOUGH_HELD_OUT, MOST_HELD_OUT = 5, 2000, 20_000

Kind = Literal["image", "array", "text"]
"""Of an item: the input from which a network reads a symbol."""


@dataclass(frozen=True)
class ImageFormat:
    """What every image is turned into before a network sees it."""

    size: int
    """The height in pixels."""
    channels: int
    ink: bool = False
    """Whether these are marks on a plain background, which are then made light on dark."""
    shades: bool = False
    """Whether it may matter how faint the ink is."""
    width: int | None = None
    """If given, pictures keep their layout. Otherwise each is a square around one mark."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.channels, self.size, self.width or self.size


class Images(Protocol):
    """The images that some examples refer to."""

    def format(self, size: int, slots: Ints | None = None, *, square: bool = True) -> ImageFormat:
        """The format that suits them, or those in `slots`, for a network that reads squares of
        this size. If not `square`, they keep their usual proportions within the same area."""

    def picture(self, slot: int) -> Image:
        """One image, as a viewer would show it."""

    def pixels(self, format: ImageFormat, slots: Ints | None = None) -> Pixels:
        """[image, channel, row, column], perhaps mapped from disk. Each image is computed once.
        Given `slots`, the others may be left blank."""


@dataclass(frozen=True)
class Examples:
    """Symbols are in the rule file's order of declaration."""

    values: Floats
    """[example, symbol]: the position of the value in the symbol's domain, the number itself
    for a `number` symbol, or NaN. Beside an item, a value is that item's true reading: it
    supervises training, and is never used to predict."""
    slots: Ints
    """[example, symbol]: the position of the symbol's item in `images`, `arrays` or `texts`,
    or -1. Symbols that `symbol_input/2` reads from one column have the same slot."""
    targets: list[str | None]
    images: Images | None = field(default=None, repr=False)
    rows: Ints = field(default_factory=lambda: np.zeros(0, int))
    """[example]: the row number by which the user knows it. By default, from 1."""
    groups: Ints = field(default_factory=lambda: np.zeros(0, int))
    """[example]: examples of one group fall on one side of a split. By default, all differ."""
    texts: Sequence[str] = field(default=(), repr=False)
    arrays: Sequence[Any] | NDArray[Any] = field(default=(), repr=False)
    """Arrays of numbers, of one shape for each network."""
    kinds: Mapping[int, Kind] = field(default_factory=dict)
    """By symbol. The default is the first of images, arrays and texts that the examples have."""
    places: Sequence[str] = field(default=(), repr=False)
    """Where a table first names each array, for messages."""
    documents: Sequence[str] = field(default=(), repr=False)
    """[example]: the whole text, if rules ask what it mentions or matches."""
    unread: Sequence[str] = ()
    """The columns of its table that nothing reads."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """What its table calls the `target` and the `group`, if it calls them otherwise."""

    def __post_init__(self) -> None:
        for name in ("rows", "groups"):
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.arange(1, len(self) + 1))

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def perceived(self) -> list[int]:
        """The symbols that have an item in any example."""
        return np.flatnonzero((self.slots >= 0).any(0)).tolist()

    @cached_property
    def labelled(self) -> Ints:
        return np.flatnonzero([target is not None for target in self.targets])

    @cached_property
    def _originals(self) -> Ints:
        """Examples with inputs are told apart by those, and grouped as their table is read."""
        return np.arange(len(self)) if self.perceived else originals(self.values, self.documents)

    @cached_property
    def clusters(self) -> Ints:
        """[example]: its group, joined with those that hold a copy of one of its examples."""
        if (self._originals == np.arange(len(self))).all():
            return self.groups
        return connected(self.groups, self._originals)

    @cached_property
    def copies(self) -> Ints:
        """[example]: equal for copies of one example that have the same label."""
        index: dict[str | None, int] = {}
        labels = np.array([index.setdefault(label, len(index)) for label in self.targets], int)
        return distinct(self._originals * len(index) + labels)[1]

    @cached_property
    def counts(self) -> Floats:
        """[example]: how much it counts as evidence. Copies share a count of 1."""
        return 1 / np.bincount(self.copies)[self.copies]

    def kind(self, symbol: int) -> Kind:
        usual: Kind = "image" if self.images else "array" if len(self.arrays) else "text"
        return self.kinds.get(symbol, usual)

    def stacked(self, slots: Ints, shape: tuple[int, ...]) -> NDArray[np.float32]:
        """[slot, ...]: these arrays, which must be finite and have this shape."""
        stack = np.empty((len(slots), *shape), np.float32)
        for row, slot in zip(stack, slots.tolist(), strict=True):
            place = self.places[slot] if self.places else f"array {slot}"
            if (found := np.shape(self.arrays[slot])) != shape:
                raise DataError(
                    f"{place}: this array has the shape {list(found)}, but its network reads "
                    f"{list(shape)}"
                )
            with np.errstate(over="ignore"):
                row[...] = self.arrays[slot]
            if not np.isfinite(row).all():
                raise DataError(f"{place}: this array holds NaN, or a number beyond 3e38")
        return stack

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
            values=rows_of(self.values, chosen),
            slots=rows_of(self.slots, chosen),
            targets=[self.targets[index] for index in chosen.tolist()],
            rows=self.rows[chosen],
            groups=self.groups[chosen],
            documents=self.documents and [self.documents[index] for index in chosen.tolist()],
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
        groups = distinct(self.clusters[self.labelled])[0]
        groups = groups[~np.isin(groups, self.clusters[teaching & (teaching.mean() < 0.5)])]
        count = min(max(1, round(share * len(groups))), max(0, len(groups) - 1))
        held = np.isin(self.clusters, np.random.default_rng(seed).permutation(groups)[:count])
        held &= np.isin(np.arange(len(self)), self.labelled)
        return np.flatnonzero(~held), np.flatnonzero(held)

    def folds(self, seed: int = 0) -> list[tuple[Ints, Ints]]:
        """The splits of a cross-validation, as many as it takes to hold out enough examples. If
        the groups are too few to go round, they are overlooked."""
        labelled, count = self.labelled, FOLDS

        def number(clusters: Ints) -> int:
            return len(distinct(clusters[labelled])[0])

        clusters = self.clusters if number(self.clusters) >= count else self._originals
        count = max(count, round(len(labelled) / MOST_HELD_OUT))
        count = min(number(clusters), count)
        fold = self.dealt(clusters, count, seed)
        needed = 1 + (np.cumsum(np.bincount(fold)) < ENOUGH_HELD_OUT).sum() if count > 1 else 0
        held = [labelled[fold == n] for n in range(min(count, needed))]
        return [(np.delete(np.arange(len(self)), own), own) for own in held]

    def dealt(self, clusters: Ints, count: int, seed: int) -> Ints:
        """[labelled example]: its fold, of so many. The `clusters` stay whole, and dealing them
        out label by label leaves each fold its share of a rare one."""
        labelled = self.labelled
        _, first, cluster = np.unique(clusters[labelled], True, True)
        shuffled = np.random.default_rng(seed).permutation(len(first))
        labels = np.array(
            [self.targets[index] for index in labelled[first[shuffled]].tolist()], str
        )
        return (np.argsort(shuffled[np.argsort(labels, stable=True)]) % max(1, count))[cluster]
