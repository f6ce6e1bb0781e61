"""A user's table of examples: CSV, TSV, JSON Lines or Parquet. `docs/data.md` has the format."""

import os
from pathlib import Path

import numpy as np

from abl.data import cells
from abl.data.examples import Examples
from abl.data.headers import Headers, heading
from abl.data.numbers import numbers
from abl.data.sheets import Column, read_columns
from abl.data.spelling import Vocabulary
from abl.data.texts import Labels, phrases, read_texts
from abl.kb.arrays import Floats, Ints, distinct_rows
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
    labels = Labels.of(rules)
    textual = {*labels.symbols, *phrases(rules)}
    own = {index: symbol for index, symbol in enumerate(rules.symbols) if index not in textual}
    names = [symbol.name for symbol in own.values()] + ["text"] * bool(textual)
    families = {name: of for name, of in _families(rules).items() if textual.isdisjoint(of)}
    meaningful = [*names, *families, *(f"{name}_label" for name in names), "target"]
    headings = set(map(heading, meaningful))
    has_groups = "group" not in headings
    columns = read_columns(path, lambda name: heading(name) in headings)
    headers = Headers(columns, meaningful + ["group"] * has_groups)

    pictures = _picture_columns(headers, rules, families, grid)
    pictured = {own[index].name for family in pictures for index in families[family]}
    required = [name for name in names if name not in pictured]
    if absent := [name for name in required + ["target"] * need_target if not headers.find(name)]:
        raise headers.missing(absent)

    rows = columns[0].rows
    default = [rules.default] if rules.default else []
    vocabulary = Vocabulary([*rules.words, *default], rules.default)
    album = cells.Album(str(path.parent))
    values = np.full((len(rules.symbols), len(rows)), np.nan)
    slots = np.full(values.shape, -1)
    for family, picture in pictures.items():
        assert grid
        slots[families[family]] = cells.boards(picture, grid, vocabulary, album).T
    for index, symbol in own.items():
        if column := headers.find(symbol.name):
            values[index], slots[index] = _symbol(column, symbol, slots[index], vocabulary, album)
        label, seen = f"{symbol.name}_label", np.flatnonzero(slots[index] >= 0)
        if len(seen) and label not in names and (truths := headers.find(label)):
            domain = symbol.values or ()
            values[index, seen], _ = cells.readings(truths.only(seen), domain, vocabulary, None)

    target, group = headers.find("target"), headers.find("group") if has_groups else None
    text = headers.find("text") if textual else None
    texts = read_texts(text, rules, values, slots) if text else []
    targets: list[str | None] = [None] * len(rows)
    if target:
        targets = labels.read(target) if labels else cells.labels(target, vocabulary)
    return Examples(
        values=np.ascontiguousarray(values.T),
        slots=np.ascontiguousarray(slots.T),
        targets=targets,
        images=album.images(),
        rows=rows,
        groups=_groups(slots.T, cells.group_codes(group, vocabulary) if group else None),
        texts=texts,
    )


def _families(rules: Rules) -> dict[str, list[int]]:
    """The positions of cell(1), cell(2) and so on, under the name `cell`."""
    families: dict[str, list[int]] = {}
    plain = {symbol.name for symbol in rules.symbols}
    for index, symbol in enumerate(rules.symbols):
        if (family := symbol.name.partition("(")[0]) not in plain and symbol.values:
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
    column: Column, symbol: Symbol, tiles: Ints, vocabulary: Vocabulary, album: cells.Album
) -> tuple[Floats, Ints]:
    """Its values and slots. `tiles` are the slots that it has from pictures of its family."""
    if symbol.values is None:
        return numbers(column, vocabulary), tiles
    values, slots = cells.readings(column, symbol.values, vocabulary, album)
    if len(twice := np.flatnonzero((tiles >= 0) & ((slots >= 0) | ~np.isnan(values)))):
        raise DataError(
            f"{column.place(twice[0])}: this row's picture shows {symbol.name} too. If this is "
            f"its true value, head the column {symbol.name}_label."
        )
    return values, np.maximum(slots, tiles)


def _groups(slots: Ints, named: Ints | None) -> Ints:
    """Examples belong together if they have the same images, or the same named group."""
    count = len(slots)
    groups = np.arange(count)
    if len(seen := np.flatnonzero((slots >= 0).any(1))):
        groups[seen] = count + distinct_rows(slots[seen])[1]
    if named is None:
        return groups

    from scipy.sparse import coo_array, csgraph  # Slow to import, and seldom needed.

    edges = (groups[named >= 0], 2 * count + named[named >= 0])
    links = coo_array((np.ones(len(edges[0])), edges), shape=(3 * count, 3 * count))
    return np.asarray(csgraph.connected_components(links, directed=False)[1][groups], int)
