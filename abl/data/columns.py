"""One column of a table as text, before the rules give it any meaning."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from abl.kb.arrays import Ints
from abl.kb.errors import DataError


@dataclass(frozen=True)
class Column:
    table: str
    """What messages call its table."""
    name: str
    cells: pl.Series
    """Text without surrounding spaces, or null."""
    rows: Ints
    continental: bool = False
    """Whether the file has semicolons or tabs, as files do where 1,5 is written for 1.5."""
    faults: dict[int, str] | None = field(default=None, repr=False)
    """If given, a cell that `reject` is called on counts as empty, and its row is noted here with
    the reason. All the columns of a table share one."""

    def place(self, index: int) -> str:
        return f"{self.table}, row {self.rows[index]}, column {self.name}"

    def error(self, text: str, complaint: str) -> DataError:
        """A complaint about the first cell that holds this text."""
        first = (self.cells == text).arg_true()[0]
        return DataError(f"{self.place(first)}: {_quoted(text)} {complaint}")

    def reject(self, texts: list[str], complaint: str) -> None:
        """Raise the complaint about the first of these texts, or note it for each of their rows."""
        if not texts:
            return
        if self.faults is None:
            raise self.error(texts[0], complaint)
        chosen = self.cells.is_in(texts).arg_true()
        for row, text in zip(self.rows[chosen].tolist(), self.cells.gather(chosen), strict=True):
            self.faults.setdefault(row, f"column {self.name}: {_quoted(text)} {complaint}")

    def distinct(self) -> tuple[list[str], Ints]:
        """Its texts in order of appearance, and each cell's position among them, or -1."""
        texts = self.cells.drop_nulls().unique(maintain_order=True)
        codes = self.cells.cast(pl.Enum(texts)).to_physical().cast(pl.Int64)
        return texts.to_list(), np.asarray(codes.fill_null(-1).to_numpy())

    def only(self, chosen: Ints) -> "Column":
        return replace(self, cells=self.cells.gather(chosen), rows=self.rows[chosen])


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 200 else f"{text[:200]}...")
