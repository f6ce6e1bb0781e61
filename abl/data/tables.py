"""A user's table of examples: CSV, TSV, JSON Lines or Parquet. `docs/data.md` has the format."""

import os
from collections import Counter
from pathlib import Path

import numpy as np

from abl.data import cells
from abl.data.examples import Examples, Kind
from abl.data.headers import Headers, heading
from abl.data.items import ItemIndex
from abl.data.numbers import numbers
from abl.data.sheets import Column, read_columns
from abl.data.spelling import Vocabulary
from abl.data.texts import fill_text_tests
from abl.kb.arrays import Floats, Ints, connected, distinct_rows
from abl.kb.errors import DataError
from abl.kb.rules import Rules, Symbol


def read_table(
    path: str | os.PathLike[str],
    rules: Rules,
    *,
    grid: tuple[int, int] | None = None,
    need_target: bool = True,
) -> Examples:
    """`grid` is the rows and columns into which a picture of a whole family of symbols is cut."""
    path = Path(path)
    asked = {index for index, symbol in enumerate(rules.symbols) if symbol.is_phrase}
    own = {index: symbol for index, symbol in enumerate(rules.symbols) if index not in asked}
    inputs: dict[str, list[int]] = {}
    for index, symbol in own.items():
        if symbol.input:
            inputs.setdefault(symbol.input, []).append(index)
    names = [symbol.name for symbol in own.values()]
    families = {name: of for name, of in _families(rules).items() if name not in inputs}
    meaningful = [*names, *inputs, *families, *(f"{name}_label" for name in names), "target"]
    meaningful += ["text"] * bool(asked)
    headings = set(map(heading, meaningful))
    has_groups = "group" not in headings
    columns = read_columns(path, lambda name: heading(name) in headings)
    headers = Headers(columns, meaningful + ["group"] * has_groups)

    pictures = _picture_columns(headers, rules, families, grid)
    pictured = {index for family in pictures for index in families[family]}
    required = [symbol.input or symbol.name for n, symbol in own.items() if n not in pictured]
    required += ["text"] * bool(asked) + ["target"] * need_target
    if absent := [name for name in dict.fromkeys(required) if not headers.find(name)]:
        raise headers.missing(absent)

    rows = columns[0].rows
    default = [rules.default] if rules.default else []
    vocabulary = Vocabulary([*rules.words, *default], rules.default)
    items, kinds = ItemIndex(str(path.parent)), dict[int, Kind]()
    values = np.full((len(rules.symbols), len(rows)), np.nan)
    slots = np.full(values.shape, -1)
    documents: list[str] = []
    if asked and (text := headers.find("text")):
        fill_text_tests(rules, documents := text.cells.fill_null("").to_list(), values)
    for family, picture in pictures.items():
        assert grid
        slots[families[family]] = cells.items(picture, "image", vocabulary, items, grid).T
    for name, members in inputs.items():
        column = headers.find(name)
        assert column
        filled = [text for text in column.distinct()[0][:200] if not vocabulary.means_nothing(text)]
        kind = "text" if name == "text" else items.kind_of(filled)
        slots[members] = cells.items(column, kind, vocabulary, items).T
        kinds |= dict.fromkeys(members, kind)
    for index, symbol in own.items():
        if symbol.name not in inputs and (column := headers.find(symbol.name)):
            values[index], slots[index], kind = _symbol(
                column, symbol, slots[index], vocabulary, items
            )
            kinds.setdefault(index, kind)
        label, seen = f"{symbol.name}_label", np.flatnonzero(slots[index] >= 0)
        if len(seen) and label not in names and (truths := headers.find(label)):
            domain = symbol.values or ()
            values[index, seen], *_ = cells.readings(truths.only(seen), domain, vocabulary, None)

    target, group = headers.find("target"), headers.find("group") if has_groups else None
    targets: list[str | None] = [None] * len(rows)
    if target:
        targets = (
            cells.sets(target, vocabulary, rules)
            if rules.is_set
            else cells.labels(target, vocabulary)
        )
    examples = Examples(
        values=np.ascontiguousarray(values.T),
        slots=np.ascontiguousarray(slots.T),
        targets=targets,
        images=items.images(),
        rows=rows,
        groups=_groups(slots.T, cells.group_codes(group, vocabulary) if group else None),
        texts=items.texts,
        arrays=items.arrays,
        kinds=kinds,
        places=items.places,
        documents=documents,
        unread=[c.name for c in columns if c.name and heading(c.name) not in {*headings, "group"}],
    )
    _check_arrays(examples, rules)
    return examples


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
                f"{headers.path}: the column {column.name} stands for {count} symbols, but "
                f"{fault}. Pass the rows and columns of its pictures, such as "
                f"--grid {rows}x{count // rows}."
            )
    return pictures


def _symbol(
    column: Column, symbol: Symbol, tiles: Ints, vocabulary: Vocabulary, items: ItemIndex
) -> tuple[Floats, Ints, Kind]:
    """Its values, slots and kind of item. `tiles` are the slots that other columns give it."""
    if symbol.values is None:
        return numbers(column, vocabulary), tiles, "image"
    values, slots, kind = cells.readings(column, symbol.values, vocabulary, items)
    if kind == "array" and (symbol.input or (tiles >= 0).any()):
        raise DataError(f"{column.path}: {symbol.name} has arrays, but another column shows it too")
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
