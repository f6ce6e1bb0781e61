"""From a user's table to examples. `docs/data.md` has the format."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from abl.data import cells
from abl.data.columns import Column
from abl.data.examples import Examples, Kind
from abl.data.frames import Frame, is_frame
from abl.data.headers import Headers, heading, letters
from abl.data.items import ItemIndex
from abl.data.numbers import check_percentages, numbers
from abl.data.sheets import Source
from abl.data.spelling import Vocabulary
from abl.data.texts import fill_text_tests
from abl.kb.arrays import Floats, Ints, connected, distinct_rows
from abl.kb.errors import AblError, DataError
from abl.kb.rules import Rules, Symbol

TARGET_ADVICE = "Name the column of labels with --target, or in Python with target=."


def read_table(
    path: str | os.PathLike[str] | Frame,
    rules: Rules,
    *,
    target: str | None = None,
    group: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    grid: tuple[int, int] | None = None,
    need_target: bool = True,
) -> Examples:
    """The examples in a file, or in a pandas or polars frame.

    `target` and `group` name the columns of labels and of groups, if they are not called so.
    `grid` is the rows and columns into which a picture of a whole family of symbols is cut.
    """
    layout = Layout(rules, target, group, grid, need_target)
    return layout.read(Source(path, sheet, encoding))


def as_examples(
    given: Examples | Frame,
    rules: Rules,
    *,
    target: str | None = None,
    group: str | None = None,
    need_target: bool = True,
) -> Examples:
    """For a function that takes examples or a frame."""
    layout = Layout(rules, target, group, need_target=need_target)
    if isinstance(given, Examples):
        return given
    if not is_frame(given):
        advice = "; read a file with abl.read_table" * isinstance(given, str | os.PathLike)
        raise DataError(
            "the examples must be an abl.Examples, or a pandas or polars DataFrame, not "
            f"{type(given).__name__}{advice}"
        )
    return layout.read(Source(given))


@dataclass(frozen=True)
class Layout:
    """The columns that some rules look for in a table, and what they make of them."""

    rules: Rules
    target: str | None = None
    group: str | None = None
    grid: tuple[int, int] | None = None
    need_target: bool = True
    """Whether the table is for learning or scoring, and so must have its labels and groups."""
    keep: Sequence[str] = ()
    """Other columns that it must have."""

    def __post_init__(self) -> None:
        if not isinstance(self.rules, Rules):
            raise AblError(f"the rules must be an abl.Rules, not {type(self.rules).__name__}")
        for role, name in (("target", self.target), ("group", self.group)):
            if not isinstance(name, str | None):
                raise AblError(f"{role} must be the name of a column, not {type(name).__name__}")
        label = self.target or "target"
        for name in (*self._symbol_columns, *self._inputs):
            if self.target and heading(name) in (heading(label), letters(label)):
                raise DataError(
                    f"{self.rules.path} reads {name} as an input, so it cannot be the target too; "
                    "remove its declaration"
                )
        if self.group and heading(self.group) == heading(label):
            raise DataError(f"{self.group} cannot be both the target and the group")

    def read(self, source: Source) -> Examples:
        return self.examples(source.columns(self.expects, self.reads), source.folder)

    def expects(self, name: str) -> bool:
        """Whether a row that has this name is likelier to be the header."""
        if not self.need_target and heading(name) == heading(self.target or "target"):
            return False
        return self.reads(name) and (heading(name) != "group" or "group" in self._headings)

    def reads(self, name: str) -> bool:
        return (
            (key := heading(name)) in self._headings
            or key == "group"
            or letters(name) in self._loose
        )

    def headers(self, columns: Sequence[Column]) -> Headers:
        return Headers(columns, [*self._names, *filter(None, [self._group])], self._loose)

    def examples(self, columns: Sequence[Column], folder: str) -> Examples:
        """Paths in the cells are relative to `folder`."""
        rules, headers, rows = self.rules, self.headers(columns), columns[0].rows
        pictures = _picture_columns(headers, rules, self._families, self.grid)
        self._require(headers, {index for name in pictures for index in self._families[name]})

        default = [rules.default] if rules.default else []
        vocabulary = Vocabulary([*rules.words, *default], rules.default)
        items, kinds = ItemIndex(folder), dict[int, Kind]()
        values = np.full((len(rows), len(rules.symbols)), np.nan, order="F")
        nowhere, slots = np.full(len(rows), -1), dict[int, Ints]()
        documents: list[str] = []
        if self._asks_text and (text := headers.find("text")):
            fill_text_tests(rules, documents := text.cells.fill_null("").to_list(), values.T)
        for family, picture in pictures.items():
            assert self.grid
            tiles = cells.items(picture, "image", vocabulary, items, self.grid)
            slots |= zip(self._families[family], tiles.T, strict=True)
        for name, members in self._inputs.items():
            column = headers.find(name)
            assert column
            filled = [t for t in column.distinct()[0][:200] if not vocabulary.means_nothing(t)]
            kind = "text" if name == "text" else items.kind_of(filled)
            slots |= dict.fromkeys(members, cells.items(column, kind, vocabulary, items)[:, 0])
            kinds |= dict.fromkeys(members, kind)
        for index, symbol in self._own.items():
            own = slots.get(index, nowhere)
            if symbol.name not in self._inputs and (column := headers.find(symbol.name)):
                if symbol.values is None:
                    values[:, index] = self._numbers(column, symbol, vocabulary)
                    continue
                values[:, index], own, kind = _symbol(column, symbol, own, vocabulary, items)
                kinds.setdefault(index, kind)
            if len(seen := np.flatnonzero(own >= 0)):
                slots[index], label = own, f"{symbol.name}_label"
                if label not in self._symbol_columns and (truths := headers.find(label)):
                    given, domain = truths.only(seen), symbol.values or ()
                    values[seen, index], *_ = cells.readings(given, domain, vocabulary, None)

        placed = np.full(values.shape, -1, int if slots else np.int8, order="F")
        for index, own in slots.items():
            placed[:, index] = own
        group = headers.find(self._group) if self._group else None
        named = {"target": self.target, "group": self.group}
        examples = Examples(
            values=values,
            slots=placed,
            targets=self._targets(headers, vocabulary),
            images=items.images(),
            rows=rows,
            groups=_groups(placed, cells.group_codes(group, vocabulary) if group else None),
            texts=items.texts,
            arrays=items.arrays,
            kinds=kinds,
            places=items.places,
            documents=documents,
            unread=[name for name in headers.unknown if f"\n% {name}: " not in rules.text],
            columns={role: name for role, name in named.items() if name},
        )
        _check_arrays(examples, rules)
        return examples

    def _require(self, headers: Headers, pictured: set[int]) -> None:
        required = [s.input or s.name for n, s in self._own.items() if n not in pictured]
        required += ["text"] * self._asks_text + list(self.keep)
        if self.need_target:
            required += [self.target or "target", *filter(None, [self.group])]
        if absent := [name for name in dict.fromkeys(required) if not headers.find(name)]:
            raise headers.missing(absent, TARGET_ADVICE * ("target" in absent))

    def _numbers(self, column: Column, symbol: Symbol, vocabulary: Vocabulary) -> Floats:
        found = numbers(column, vocabulary)
        if self.need_target:
            thresholds = self.rules.thresholds(symbol, self.rules.entries)
            check_percentages(column, found, thresholds or [])
        return found

    def _targets(self, headers: Headers, vocabulary: Vocabulary) -> list[str | None]:
        if not (column := headers.find(self.target or "target")):
            return [None] * len(headers.columns[0].rows)
        if self.rules.is_set:
            return cells.sets(column, vocabulary, self.rules)
        return cells.labels(column, vocabulary)

    @cached_property
    def _own(self) -> dict[int, Symbol]:
        """The symbols other than the phrases that rules ask a text for."""
        return {n: symbol for n, symbol in enumerate(self.rules.symbols) if not symbol.is_phrase}

    @property
    def _asks_text(self) -> bool:
        return len(self._own) < len(self.rules.symbols)

    @cached_property
    def _symbol_columns(self) -> list[str]:
        return [symbol.name for symbol in self._own.values()]

    @cached_property
    def _inputs(self) -> dict[str, list[int]]:
        """The symbols that symbol_input/2 reads from each column."""
        inputs: dict[str, list[int]] = {}
        for index, symbol in self._own.items():
            if symbol.input:
                inputs.setdefault(symbol.input, []).append(index)
        return inputs

    @cached_property
    def _families(self) -> dict[str, list[int]]:
        return {name: of for name, of in _families(self.rules).items() if name not in self._inputs}

    @cached_property
    def _names(self) -> list[str]:
        """Of all the columns that mean something, except for one that is just called `group`."""
        names = [*self._symbol_columns, *self._inputs, *self._families]
        names += [f"{name}_label" for name in self._symbol_columns] + ["text"] * self._asks_text
        taken = set(map(heading, names))
        others = filter(None, [self.target or "target", self.group, *self.keep])
        return names + [name for name in others if heading(name) not in taken]

    @cached_property
    def _headings(self) -> set[str]:
        return set(map(heading, self._names))

    @cached_property
    def _loose(self) -> set[str]:
        """The symbols whose names have no punctuation, which their columns' names may have."""
        return {heading(name) for name in self._symbol_columns if letters(name) == heading(name)}

    @property
    def _group(self) -> str | None:
        return self.group or (None if "group" in self._headings else "group")


def _check_arrays(examples: Examples, rules: Rules) -> None:
    """Those of one network must be finite, and have the shape that most of them have."""
    arrays = [index for index in examples.perceived if examples.kind(index) == "array"]
    for group in rules.sharing(arrays):
        slots = examples.slots[:, np.take(arrays, group)]
        used = np.unique(slots[slots >= 0])
        ((shape, _),) = Counter(examples.arrays[slot].shape for slot in used).most_common(1)
        examples.stacked(used, shape)


def _families(rules: Rules) -> dict[str, list[int]]:
    """The positions of cell(1), cell(2) and so on, under the name `cell`."""
    families: dict[str, list[int]] = {}
    plain = {symbol.name for symbol in rules.symbols}
    for index, symbol in enumerate(rules.symbols):
        family = symbol.name.partition("(")[0]
        if family not in plain and symbol.values and not (symbol.input or symbol.is_phrase):
            families.setdefault(family, []).append(index)
    return families


def _picture_columns(
    headers: Headers, rules: Rules, families: dict[str, list[int]], grid: tuple[int, int] | None
) -> dict[str, Column]:
    pictures = {}
    for family, members in families.items():
        if not (column := headers.find(family)):
            continue
        if grid and min(grid) > 0 and grid[0] * grid[1] == len(members):
            pictures[family] = column
        elif not all(headers.find(rules.symbols[index].name) for index in members):
            count = len(members)
            rows = max(n for n in range(1, count + 1) if count % n == 0 and n * n <= count)
            fault = f"a grid of {grid[0]}x{grid[1]} does not fit" if grid else "no grid is given"
            raise DataError(
                f"{headers.table}: the column {column.name} stands for {count} symbols, but "
                f"{fault}. Pass the rows and columns of its pictures, such as "
                f"--grid {rows}x{count // rows}."
            )
    return pictures


def _symbol(
    column: Column, symbol: Symbol, tiles: Ints, vocabulary: Vocabulary, items: ItemIndex
) -> tuple[Floats, Ints, Kind]:
    """Of a symbol with a list of values: its values, slots and kind of item.
    `tiles` are the slots that other columns give it."""
    assert symbol.values
    values, slots, kind = cells.readings(column, symbol.values, vocabulary, items)
    if kind == "array" and (symbol.input or (tiles >= 0).any()):
        raise DataError(
            f"{column.table}: {symbol.name} has arrays, but another column shows it too"
        )
    if len(twice := np.flatnonzero((tiles >= 0) & ((slots >= 0) | ~np.isnan(values)))):
        raise DataError(
            f"{column.place(twice[0])}: this row's {symbol.input or 'picture'} shows {symbol.name} "
            f"too. If this is its true value, head the column {symbol.name}_label."
        )
    return values, np.maximum(slots, tiles), kind


def _groups(slots: Ints, named: Ints | None) -> Ints:
    """Examples belong together if they have the same items, or the same named group."""
    count = len(slots)
    groups = np.arange(count)
    if len(seen := np.flatnonzero((slots >= 0).any(1))):
        groups[seen] = count + distinct_rows(slots[seen])[1]
    return groups if named is None else connected(groups, named)
