"""A table file as columns of text, before the rules give them any meaning."""

import csv
import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from abl.kb.arrays import Ints
from abl.kb.errors import DataError

SEPARATORS = ",;\t|"
TITLE_ROWS = 50
"""How far down the header is looked for."""
OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".numbers", ".gz", ".zip", ".npy", ".npz", ".pkl"}


@dataclass(frozen=True)
class Column:
    path: Path
    name: str
    cells: pl.Series
    """Text without surrounding spaces, or null."""
    rows: Ints
    continental: bool
    """Whether the file has semicolons or tabs, as files do where 1,5 is written for 1.5."""

    def place(self, index: int) -> str:
        return f"{self.path}, row {self.rows[index]}, column {self.name}"

    def error(self, text: str, complaint: str) -> DataError:
        """A complaint about the first cell that holds this text."""
        shown = text if len(text) <= 200 else f"{text[:200]}..."
        return DataError(f"{self.place((self.cells == text).arg_true()[0])}: {shown!r} {complaint}")

    def distinct(self) -> tuple[list[str], Ints]:
        """Its texts in order of appearance, and each cell's position among them, or -1."""
        texts = self.cells.drop_nulls().unique(maintain_order=True)
        codes = self.cells.cast(pl.Enum(texts)).to_physical().cast(pl.Int64)
        return texts.to_list(), codes.fill_null(-1).to_numpy()

    def only(self, chosen: Ints) -> "Column":
        return replace(self, cells=self.cells.gather(chosen), rows=self.rows[chosen])


def read_columns(path: Path, expected: Callable[[str], bool]) -> list[Column]:
    """The header is the row with the most `expected` names. Empty rows are left out."""
    suffix, separator, first = path.suffix.lower(), ",", 1
    if suffix in OTHER_FORMATS:
        raise DataError(f"{path}: save this as CSV, TSV, JSON Lines or Parquet; not as {suffix}")
    try:
        if suffix in (".parquet", ".pq"):
            frame = _parquet(path)
            names = frame.columns
        elif suffix in (".jsonl", ".ndjson", ".json"):
            frame = _json_lines(path, path.read_text("utf-8-sig"))
            names = frame.columns
        else:
            text = path.read_text("utf-8-sig")
            header = _find_header(text, expected)
            frame = _delimited(path, text, header)
            names, separator, first = header.names, header.separator, header.row + 1
    except OSError as error:
        raise DataError(f"{path}: {error.strerror or error}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataError(f"{path}, row {line}: this is not UTF-8 text; save it as UTF-8") from None
    except (UnicodeError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise DataError(f"{path}: this cannot be read as a table ({reason})") from None
    frame = frame.select(pl.all().str.strip_chars())
    frame = frame.select(pl.when(pl.all() != "").then(pl.all()))
    filled = frame.select(pl.any_horizontal(False, pl.all().is_not_null())).to_series()
    if not filled.any():
        raise DataError(f"{path}: there are no examples in this table")
    rows = np.flatnonzero(filled.to_numpy()) + first
    return [
        Column(path, name.strip(), cells, rows, continental=separator != ",")
        for name, cells in zip(names, frame.filter(filled), strict=True)
    ]


@dataclass(frozen=True)
class _Header:
    names: list[str]
    separator: str
    row: int
    lines: int
    """How many lines of the file it and the titles take."""


def _find_header(text: str, expected: Callable[[str], bool]) -> _Header:
    top = text[: 1 << 20].split("\n", 4 * TITLE_ROWS)[: 4 * TITLE_ROWS]
    candidates = [_Header([], ",", 0, 0)]
    for separator in SEPARATORS:
        reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
        try:
            for row, names in enumerate(islice(reader, TITLE_ROWS), 1):
                candidates.append(_Header(names, separator, row, reader.line_num))
        except csv.Error:  # With the wrong separator, a quote may never close.
            continue

    def fit(header: _Header) -> tuple[int, int]:
        known = sum(map(expected, set(header.names)))
        return known, sum(bool(name.strip()) for name in header.names)

    return max(candidates, key=fit)


def _delimited(path: Path, text: str, header: _Header) -> pl.DataFrame:
    if not header.names:
        return pl.DataFrame()
    body = "".join(text.split("\n", header.lines)[header.lines :])
    numbered = header.separator.join(map(str, range(len(header.names))))
    source = f"{numbered}\n{body}".encode()

    def parse(truncate: bool) -> pl.DataFrame:
        return pl.read_csv(
            source, separator=header.separator, infer_schema=False, truncate_ragged_lines=truncate
        )

    try:
        frame = parse(truncate=False)
    except pl.exceptions.PolarsError:
        _check_rows(path, body, header)
        return parse(truncate=True)
    if frame[:, -1].has_nulls():  # Polars pads short rows without a word.
        _check_rows(path, body, header)
    return frame


def _check_rows(path: Path, body: str, header: _Header) -> None:
    """Refuse rows whose cells may have slipped into other columns."""
    width = len(header.names)
    named = max((n for n, name in enumerate(header.names, 1) if name.strip()), default=0)
    row = header.row
    try:
        for cells in csv.reader(io.StringIO(body), delimiter=header.separator, strict=True):
            row += 1
            if "".join(cells if len(cells) < named else cells[width:]).strip():
                raise DataError(
                    f"{path}, row {row}: this row has {len(cells)} cells and the header has "
                    f"{width}. Give every row a cell for each column, and put double quotes "
                    f"directly around any name or value with {header.separator!r} in it."
                )
    except csv.Error as error:
        raise DataError(f"{path}, row {row + 1}: a double quote is misplaced ({error})") from None


def _json_lines(path: Path, text: str) -> pl.DataFrame:
    """Polars' own reader takes no integers beyond 64 bits, so numbers are kept as written."""

    def record(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
        if len(fields := dict(pairs)) < len(pairs):
            names = [name for name, _ in pairs]
            raise ValueError(f"the key '{max(names, key=names.count)}' is there twice")
        return fields

    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=record
    )
    records = []
    for row, line in enumerate(text.split("\n"), 1):
        try:
            records.append(decoder.decode(line.strip() or "{}"))
            if not isinstance(records[-1], dict):
                raise ValueError("this is another kind of value")
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", error)
            raise DataError(
                f"{path}, row {row}: each line must be one JSON object ({reason})"
            ) from None
    names = dict.fromkeys(name for keys in dict.fromkeys(map(tuple, records)) for name in keys)
    return pl.DataFrame({name: _texts([each.get(name) for each in records]) for name in names})


def _parquet(path: Path) -> pl.DataFrame:
    def as_text(column: pl.Series) -> pl.Series:
        if isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner.is_numeric():
            numbers = column.cast(pl.List(pl.String)).list.eval(pl.element().fill_null("null"))
            return "[" + numbers.list.join(",") + "]"
        if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Object):
            return _texts(column.to_list())
        if column.dtype == pl.Binary:
            return _texts([cell and "(binary data)" for cell in column])
        return (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String)

    with path.open("rb") as file:
        return pl.DataFrame({column.name: as_text(column) for column in pl.read_parquet(file)})


def _texts(cells: list[Any]) -> pl.Series:
    def as_text(cell: object) -> str:
        if isinstance(cell, list):
            return f"[{','.join(map(as_text, cell))}]"
        return str(cell).lower() if isinstance(cell, bool) else str(cell)

    if not set(map(type, cells)) <= {str, type(None)}:
        cells = [cell if cell is None else as_text(cell) for cell in cells]
    return pl.Series(cells, dtype=pl.String)
