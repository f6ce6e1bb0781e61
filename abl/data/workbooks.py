"""A sheet of an Excel workbook, with each cell as the sheet saved as CSV would spell it."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import IO, Any

from abl.data.blocks import BLOCK_ROWS, TITLE_ROWS, Block, Expected, from_rows, header_fit
from abl.kb.errors import DataError
from abl.kb.values import listed

_LITERAL = re.compile(r'"[^"]*"|[\\_*].')
"""The parts of a number format that are only shown."""


def blocks(path: Path, file: IO[bytes], sheet: str | None, expected: Expected) -> Iterator[Block]:
    """Without a `sheet`, it is the one whose header has the most expected names."""
    import openpyxl  # Slow to import, and seldom needed.

    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # About its styles.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            chosen = _named(path, book, sheet) if sheet else _likeliest(path, book, expected)
            row, names = _header(chosen, expected)
            rows, first = islice(_rows(chosen), row, None), row + 1
            while part := list(islice(rows, BLOCK_ROWS)):
                yield Block(names, from_rows(part, len(names)), first)
                first += len(part)
    except (zipfile.BadZipFile, LookupError, SyntaxError, TypeError, ValueError) as error:
        raise DataError(
            f"{path}: this cannot be read as an Excel workbook ({error}). If it has a password, "
            "save it without one."
        ) from None


def _named(path: Path, book: Any, name: str) -> Any:
    for sheet in book.worksheets:
        if sheet.title.strip().casefold() == name.strip().casefold():
            return sheet
    raise DataError(f"{path} has no sheet {name!r}; its sheets are {_titles(book.worksheets)}")


def _likeliest(path: Path, book: Any, expected: Expected) -> Any:
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    fits = [header_fit(_header(sheet, expected)[1], expected) for sheet in sheets]
    best = max(fits)
    alike = [sheet for sheet, fit in zip(sheets, fits, strict=True) if fit[0] == best[0]]
    if best[0] and len(alike) > 1:
        raise DataError(f"{path}: the sheets {_titles(alike)} all fit; choose one with --sheet")
    return sheets[fits.index(best)]


def _titles(sheets: list[Any]) -> str:
    return listed([repr(sheet.title) for sheet in sheets])


def _header(sheet: Any, expected: Expected) -> tuple[int, list[str]]:
    """Its row and its names."""
    rows = enumerate(islice(_rows(sheet), TITLE_ROWS), 1)
    return max(rows, key=lambda row: header_fit(row[1], expected), default=(0, []))


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs state too few rows.
    return ([_text(cell) for cell in row] for row in sheet.iter_rows())


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, int | float) and "%" in _LITERAL.sub("", cell.number_format):
        return f"{Decimal(f'{value:.15g}').scaleb(2):f}%"
    # Excel works to 15 digits, and shows 0.30000000000000004 as 0.3.
    return f"{value:.15G}" if isinstance(value, float) else str(value)
