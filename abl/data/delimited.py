"""Text separated by commas, semicolons, tabs or bars, a block at a time."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import polars as pl

from abl.data.blocks import TITLE_ROWS, Block, Expected, from_rows, header_fit
from abl.kb.errors import DataError

SEPARATORS = ",;\t|"
BLOCK_CHARACTERS = 1 << 22
LONGEST_CELL = (1 << 31) - 1


@dataclass(frozen=True)
class _Header:
    names: list[str]
    separator: str
    row: int
    lines: int
    """How many lines of the file it and the titles take."""


def blocks(path: Path, file: TextIO, expected: Expected) -> Iterator[Block]:
    csv.field_size_limit(LONGEST_CELL)
    lines = list(islice(file, 4 * TITLE_ROWS))
    header = _find_header(lines, expected)
    lines, first = lines[header.lines :], header.row + 1
    while header.names and (lines := lines + file.readlines(BLOCK_CHARACTERS)):
        cells = _regular(text := "".join(lines), header)
        if cells is None:
            rows = _row_by_row(path, lines, file, header, first)
            cells = from_rows(list(rows), len(header.names))
        bare = text.isascii() and not any(mark in text for mark in ' "\t\v\f')
        yield Block(header.names, cells, first, continental=header.separator != ",", bare=bare)
        lines, first = [], first + len(cells)


def _find_header(lines: list[str], expected: Expected) -> _Header:
    candidates = [_Header([], ",", 0, 0)]
    for separator in SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        for row, names in enumerate(islice(reader, TITLE_ROWS), 1):
            candidates.append(_Header(names, separator, row, reader.line_num))
    return max(candidates, key=lambda header: header_fit(header.names, expected))


def _regular(text: str, header: _Header) -> pl.DataFrame | None:
    """Polars is fast, but it pads short rows without a word and cannot say which row is at fault.
    So its cells are taken only if they account for every separator in the text."""
    separator, width = header.separator, len(header.names)
    quotes = text.count('"')
    if quotes and (quotes % 2 or f'{separator} "' in text):
        return None
    source = f"{separator.join(map(str, range(width)))}\n{text}".encode()
    try:
        cells = pl.read_csv(source, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    found = (width - 1) * len(cells)
    if quotes:
        found += sum(cells.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0))
    return cells if found == text.count(separator) else None


def _row_by_row(
    path: Path, lines: list[str], rest: TextIO, header: _Header, row: int
) -> Iterator[list[str]]:
    """The rows that start in `lines`; the last may go on into the `rest` of the file. A row whose
    cells may have slipped into other columns is refused."""
    width = len(header.names)
    named = max((n for n, name in enumerate(header.names, 1) if name.strip()), default=0)
    source = chain(lines, iter(rest.readline, ""))
    reader = csv.reader(source, delimiter=header.separator, skipinitialspace=True, strict=True)
    try:
        while reader.line_num < len(lines):
            cells = next(reader)
            if "".join(cells if len(cells) < named else cells[width:]).strip():
                raise DataError(
                    f"{path}, row {row}: this row has {len(cells)} cells and the header has "
                    f"{width}. Give every row a cell for each column, and put double quotes "
                    f"directly around any name or value with {header.separator!r} in it."
                )
            yield cells
            row += 1
    except csv.Error as error:
        raise DataError(f"{path}, row {row}: a double quote is misplaced ({error})") from None
