"""Tables whose cells have types, as text: pandas and polars frames, and Parquet files."""

import sys
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np
import polars as pl

from abl.data.blocks import BLOCK_ROWS, Block
from abl.kb.errors import DataError

Frame = Any
"""A pandas or polars DataFrame, or a dict of columns. pandas need not be installed."""


def is_frame(table: object) -> bool:
    pandas = sys.modules.get("pandas")
    return isinstance(table, pl.DataFrame | pl.LazyFrame | Mapping) or bool(
        pandas and isinstance(table, pandas.DataFrame)
    )


def block(frame: Frame) -> Block:
    """Its rows are numbered by position, from 0."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    named = [(c.name, c) for c in frame] if isinstance(frame, pl.DataFrame) else [*frame.items()]
    for name, column in named:
        if isinstance(column, str | Mapping) or not hasattr(column, "__len__"):
            raise DataError(f"the column {name} must be a list, not {type(column).__name__}")
        if len(column) != len(named[0][1]):
            raise DataError(f"the columns {named[0][0]} and {name} differ in length")
    cells = {str(n): as_text(column) for n, (_, column) in enumerate(named)}
    return Block([str(name) for name, _ in named], pl.DataFrame(cells), first=0)


def parquet_blocks(file: IO[bytes]) -> Iterator[Block]:
    table = pl.scan_parquet(file)
    for start in range(0, table.select(pl.len()).collect().item(), 4 * BLOCK_ROWS):
        part = block(table.slice(start, 4 * BLOCK_ROWS))
        yield Block(part.names, part.cells, first=start + 1)


def as_text(column: Any) -> pl.Series:
    """A pandas or polars Series, an array or a list, as a CSV file would spell it."""
    if not isinstance(column, pl.Series):
        dtype = getattr(column, "dtype", None)
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf" and column.ndim == 1:
            return as_text(pl.Series(np.array(column, dtype.newbyteorder("="))))
        if hasattr(column, "notna"):  # pandas has several kinds of missing value.
            column = column.astype(object).where(column.notna(), None)
        return texts(list(column))
    if isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner.is_numeric():
        numbers = column.cast(pl.List(pl.String)).list.eval(pl.element().fill_null("null"))
        return "[" + numbers.list.join(",") + "]"
    if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Object, pl.Binary):
        return texts(column.to_list())
    return (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String)


def texts(cells: list[Any]) -> pl.Series:
    if not set(map(type, cells)) <= {str, type(None)}:
        cells = [cell if cell is None else _text(cell) for cell in cells]
    return pl.Series(cells, dtype=pl.String)


def _text(cell: object) -> str:
    if isinstance(cell, np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, list):
        return f"[{','.join(map(_text, cell))}]"
    if isinstance(cell, bytes):
        return "(binary data)" * bool(cell)
    return str(cell).lower() if isinstance(cell, bool | np.bool_) else str(cell)
