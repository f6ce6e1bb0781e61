"""Numbers as people and spreadsheets write them."""

import numpy as np
import polars as pl

from abl.data.sheets import Column
from abl.data.spelling import Vocabulary
from abl.kb.arrays import Floats

EXACT = 2**53
"""Floats hold every integer up to this."""
_GAPS = " '\u2019"


def numbers(column: Column, vocabulary: Vocabulary) -> Floats:
    """The cells of a `number` symbol, with NaN for the empty ones."""
    cells, floats = column.cells, column.cells.cast(pl.Float64, strict=False)
    odd = cells.filter(~floats.is_finite().fill_null(False)).drop_nulls().unique()
    blanks = [text for text in odd if vocabulary.means_nothing(text)]
    if len(blanks) < len(odd) or column.continental:
        cells = with_points(column, cells)
        floats = cells.cast(pl.Float64, strict=False)
    wrong = column.cells.filter(~floats.is_finite().fill_null(False)).drop_nulls()
    for text in wrong.filter(~wrong.is_in(blanks)).head(1):
        raise column.error(text, "is not a finite number")
    for index in (floats.abs() >= EXACT).arg_true():
        if (digits := cells[index].lstrip("+-0")).isdigit() and int(digits) > EXACT:
            raise column.error(column.cells[index], "is too large to hold exactly (over 2^53)")
    return np.asarray(floats.to_numpy() + 0.0)


def with_points(column: Column, texts: pl.Series) -> pl.Series:
    """Some of a column's texts, with the numbers among them ungrouped and with decimal points.

    What 1,234 means is decided by the other numbers, and so is 1.234 in a `continental` file.
    """
    clean = texts.str.normalize("NFKC").str.replace("^\u2212", "-")
    point = clean.str.contains(_pattern(point=".", group=","))
    comma = clean.str.contains(_pattern(point=",", group="."))
    has_points, has_commas = (point & ~comma).any(), (comma & ~point).any()
    unclear = point & comma & clean.str.contains("[.,]")
    if not has_commas and not column.continental:
        unclear &= clean.str.contains(",", literal=True)
    if has_points == has_commas and unclear.any():
        text = texts.filter(unclear)[0]
        whole, fraction = text.replace(",", "").replace(".", ""), text.replace(",", ".")
        raise column.error(
            text,
            f"may mean {whole} or {fraction}. Leave out thousands separators; or, if this is a "
            f"fraction, write {fraction}0 here to settle it for the whole column.",
        )
    by_comma = comma & (~point | (has_commas and not has_points))
    return pl.select(
        pl.when(by_comma)
        .then(clean.str.replace_all(f"[.{_GAPS}]", "").str.replace(",", ".", literal=True))
        .when(point)
        .then(clean.str.replace_all(f"[,{_GAPS}]", ""))
        .otherwise(texts)
    ).to_series()


def _pattern(point: str, group: str) -> str:
    whole = f"[1-9][0-9]{{0,2}}([{group}{_GAPS}][0-9]{{3}})+|[0-9]+"
    return f"^[+-]?({whole})([{point}][0-9]+)?([eE][+-]?[0-9]+)?$"
