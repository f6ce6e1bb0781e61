"""A table in any format, as columns of text."""

import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from abl.data import delimited, frames, records, workbooks
from abl.data.blocks import Block, Expected
from abl.data.columns import Column
from abl.data.streams import DAMAGED, inner_name, open_bytes, open_text
from abl.data.totals import totals
from abl.kb.arrays import Ints
from abl.kb.errors import DataError, DataWarning
from abl.kb.values import listed

WORKBOOKS = (".xlsx", ".xlsm")
OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".numbers", ".zst", ".7z", ".tar", ".npy", ".npz", ".pkl"}


@dataclass(frozen=True)
class Source:
    """Where a table is: in a file, or in a frame."""

    table: str | os.PathLike[str] | frames.Frame
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.table, str | os.PathLike) and not frames.is_frame(self.table):
            raise DataError(
                "a table must be a file's path, a pandas or polars DataFrame or a dict of "
                f"columns, not {type(self.table).__name__}"
            )

    @property
    def path(self) -> Path | None:
        return Path(self.table) if isinstance(self.table, str | os.PathLike) else None

    @property
    def folder(self) -> str:
        """The paths in its cells are relative to this."""
        return str(self.path.parent) if self.path else "."

    def __str__(self) -> str:
        return str(self.path or "the frame")

    def columns(self, expected: Expected, wanted: Expected | None = None) -> list[Column]:
        """The header is the row with the most `expected` names. Columns that are not `wanted`
        come without their cells."""
        return next(self.batches(expected, wanted))

    def batches(
        self, expected: Expected, wanted: Expected | None = None, rows: int | None = None
    ) -> Iterator[list[Column]]:
        """The `columns`, for about so many rows at a time. No batch is smaller, unless the table
        is, since what one cell means may take the other cells of its column to settle."""
        held: list[list[Column]] = []
        for part in self._parts(expected):
            held.append([c if not wanted or wanted(c.name) else _hollow(c) for c in part])
            sizes = np.cumsum([len(own[0].rows) for own in held])
            count = int((sizes < (rows or np.inf)).sum()) + 1
            if rows and count < len(held) and sizes[-1] - sizes[count - 1] >= rows:
                batch, held = _joined(held[:count]), held[count:]
                yield batch
        if not held:
            raise DataError(f"{self}: there are no examples in this table")
        yield _joined(held)

    def _parts(self, expected: Expected) -> Iterator[list[Column]]:
        """A file loses its empty rows and its totals. A frame keeps every row, so that what is
        predicted lines up with it."""
        blocks, starts, sums = self._tidy(self._blocks(expected)), True, list[int]()
        current = next(blocks, None)
        while current:
            (block, rows), current = current, next(blocks, None)
            cells, found = block.cells, totals(block.cells, starts=starts, ends=not current)
            starts, sums = False, sums + rows[found].tolist()
            if found and self.path:
                kept = np.delete(np.arange(len(rows)), found)
                cells, rows = cells[kept], rows[kept]
            if len(rows):
                named = zip(block.names, cells, strict=True)
                yield [
                    Column(str(self), n.strip(), own, rows, block.continental) for n, own in named
                ]
        if sums:
            which = f"row{'s' * (len(sums) > 1)} {listed(list(map(str, sums)))}"
            outcome = "is left out" if self.path else "is no example: drop it"
            message = f"{self}, {which}: this adds up the rows above, so it {outcome}."
            warnings.warn(message, DataWarning, stacklevel=2)

    def _tidy(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Ints]]:
        """With bare or null cells, and with the numbers of their rows."""
        for block in blocks:
            cells = block.cells if block.bare else block.cells.select(pl.all().str.strip_chars())
            cells = cells.select(pl.when(pl.all() != "").then(pl.all()))
            rows = np.arange(len(cells)) + block.first
            if self.path and len(cells):
                filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
                cells, rows = cells.filter(filled), rows[filled.to_numpy()]
            if len(rows):
                yield replace(block, cells=cells), rows

    def _blocks(self, expected: Expected) -> Iterator[Block]:
        try:
            if self.path:
                yield from self._file_blocks(self.path, expected)
            else:
                yield frames.block(self.table)
        except OSError as error:
            raise DataError(f"{self}: {error.strerror or error}") from None
        except (
            *DAMAGED,
            UnicodeError,
            pl.exceptions.PolarsError,
            pl.exceptions.PanicException,
        ) as error:
            reason = str(error).partition("\n")[0]
            raise DataError(f"{self}: this cannot be read as a table ({reason})") from None

    def _file_blocks(self, path: Path, expected: Expected) -> Iterator[Block]:
        suffix = inner_name(path).suffix.lower()
        if suffix in OTHER_FORMATS:
            raise DataError(f"{path}: save this as CSV, .xlsx, JSON or Parquet; not as {suffix}")
        if self.sheet and suffix not in WORKBOOKS:
            raise DataError(f"{path} is not an Excel workbook, so it has no sheet {self.sheet!r}")
        if suffix in WORKBOOKS:
            with open_bytes(path) as file:
                yield from workbooks.blocks(path, file, self.sheet, expected)
        elif suffix in (".parquet", ".pq"):
            with open_bytes(path) as file:
                yield from frames.parquet_blocks(file)
        elif suffix in (".jsonl", ".ndjson", ".json"):
            with open_text(path, self.encoding) as text:
                yield from records.blocks(path, text)
        else:
            with open_text(path, self.encoding) as text:
                yield from delimited.blocks(path, text, expected)


def _hollow(column: Column) -> Column:
    return replace(column, cells=column.cells.clear())


def _joined(parts: list[list[Column]]) -> list[Column]:
    """Empties `parts`, so that the columns alone hold the cells."""
    rows = np.concatenate([part[0].rows for part in parts])
    columns = [
        replace(own[0], cells=pl.concat([column.cells for column in own]), rows=rows)
        for own in zip(*parts, strict=True)
    ]
    parts.clear()
    return columns
