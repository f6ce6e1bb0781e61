"""Predictions for a table of any length, a batch of rows at a time."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from abl.data.columns import Column
from abl.data.examples import Examples
from abl.data.sheets import Source
from abl.data.tables import Layout
from abl.model import Model
from abl.predictions import inert

BATCH_ROWS = 100_000
OWN = ("row", "reason")


@dataclass
class Labelling:
    """The batches wait in `folder` until the last is done. Only then are the output's columns
    known, and nothing is written for a table that turns out to be broken further down."""

    folder: Path
    rows: int = 0
    refused: int = 0
    """The rows that got no label."""
    first_fault: str | None = None
    labelled: int = 0
    """The rows that came with a target, and got a label."""
    right: int = 0
    approximation: str | None = None
    _files: list[Path] = field(default_factory=list)
    _columns: dict[str, None] = field(default_factory=dict)
    _kept: dict[str, str] = field(default_factory=dict)

    def run(self, model: Model, layout: Layout, source: Source, top: int) -> None:
        for columns in source.batches(layout.expects, layout.reads, BATCH_ROWS):
            faults: dict[int, str] = {}
            examples = layout.examples([replace(c, faults=faults) for c in columns], source.folder)
            table = pl.DataFrame({"row": examples.rows}).cast(pl.String)
            if faults:
                examples = examples.take(np.flatnonzero(~np.isin(examples.rows, list(faults))))
                self.first_fault = self.first_fault or f"row {min(faults)}, {faults[min(faults)]}"
            self.rows, self.refused = self.rows + len(table), self.refused + len(faults)
            headers = layout.headers(columns)
            for kept in filter(None, map(headers.find, layout.keep)):
                self._kept[key := f"kept:{kept.name}"] = kept.name
                table = table.with_columns(_inert(kept).alias(key))
            reasons = {"row": [*map(str, faults)], "reason": [*faults.values()]}
            parts = [pl.DataFrame(reasons, dict.fromkeys(OWN, pl.String))]
            parts += [self._predicted(model, examples, top)] if len(examples) else []
            for part in parts:
                table = table.join(part, "row", "left", maintain_order="left")
            self._files.append(self.folder / f"{len(self._files)}.arrow")
            table.write_ipc(self._files[-1], compression="lz4")

    def csv(self) -> Iterator[bytes]:
        """Its pieces. There is a column `reason` only if some row has one."""
        found = [key.partition(":")[2] for key in self._columns]
        kept = [f"input_{name}" if name in (*OWN, *found) else name for name in self._kept.values()]
        last = ["reason"] * bool(self.refused)
        header = io.StringIO()
        csv.writer(header, lineterminator="\n").writerow(["row", *map(inert, kept), *found, *last])
        yield header.getvalue().encode()
        keys = ["row", *self._kept, *self._columns, *last]
        for file in self._files:
            table = pl.read_ipc(file.read_bytes())
            table = table.with_columns(pl.lit(None).alias(k) for k in keys if k not in table)
            yield table.select(keys).write_csv(include_header=False).encode()

    def _predicted(self, model: Model, examples: Examples, top: int) -> pl.DataFrame:
        predictions = model.predict(examples)
        self.approximation = self.approximation or predictions.approximation
        if labelled := len(examples.labelled):
            self.labelled += labelled
            self.right += int(predictions.right(examples.targets).sum())
        text = predictions.to_csv(examples.rows, top).encode()
        table = pl.read_csv(text, has_header=False, infer_schema=False)
        seen, keys = Counter[str](), []
        for name in table.row(0)[1:]:  # A member of a set may be called `labels`.
            seen[name] += 1
            keys.append(f"{seen[name]}:{name}")
        self._columns |= dict.fromkeys(keys)
        return table.slice(1).rename(dict(zip(table.columns, ["row", *keys], strict=True)))


def _inert(column: Column) -> pl.Series:
    risky = column.cells.filter(column.cells.str.contains(r"^[=+\-@]")).unique()
    return column.cells.replace(risky, pl.Series([*map(inert, risky)], dtype=pl.String))
