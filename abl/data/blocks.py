"""What the reader of each file format gives: blocks of rows, in which every cell is text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

TITLE_ROWS = 50
"""How far down the header is looked for."""
BLOCK_ROWS = 50_000

Expected = Callable[[str], bool]
"""Whether a column of this name is looked for. The header is the row that has the most."""


@dataclass(frozen=True)
class Block:
    names: list[str]
    """The header as it is written, so that a name may be empty or come twice."""
    cells: pl.DataFrame
    """A column of strings for each name."""
    first: int
    """The number of its first row, as a spreadsheet would show it."""
    continental: bool = False
    """Whether the file has semicolons or tabs, as files do where 1,5 is written for 1.5."""
    bare: bool = False
    """Whether it is known that no cell has white space around it."""


def header_fit(names: Sequence[str], expected: Expected) -> tuple[int, int]:
    """Higher for a likelier header: how many names are expected, and how many it has."""
    return sum(map(expected, set(names))), sum(bool(name.strip()) for name in names)


def from_rows(rows: Sequence[Sequence[str]], width: int) -> pl.DataFrame:
    """Each row is cut or padded to this width."""
    even = (row if len(row) == width else [*row, *[""] * width][:width] for row in rows)
    columns = list(zip(*even, strict=True)) or [()] * width
    return pl.DataFrame([pl.Series(str(n), own, pl.String) for n, own in enumerate(columns)])
