"""Numbers as people and spreadsheets write them."""

import numpy as np
import polars as pl

from abl.data.columns import Column
from abl.data.spelling import Vocabulary
from abl.kb.arrays import Floats

EXACT = 2**53
"""Floats hold every integer up to this."""
_GAPS = " '\u2019"
_WITH_POINTS = ["$", "US$", "£", "¥"]
"""Where these are written, 1,200 is not a fraction."""
_UNIT = r"((?:US|[ACR])?\p{Sc}|%)"


def numbers(column: Column, vocabulary: Vocabulary) -> Floats:
    """The cells of a `number` symbol, with NaN for the empty ones. `$70` and `70%` are 70."""
    cells, floats = column.cells, column.cells.cast(pl.Float64, strict=False)
    odd = cells.filter(~floats.is_finite().fill_null(False)).drop_nulls().unique()
    blanks = [text for text in odd if vocabulary.means_nothing(text)]
    if len(blanks) < len(odd) or column.continental:
        cells = with_points(column, _without_units(column) if len(blanks) < len(odd) else cells)
        floats = cells.cast(pl.Float64, strict=False)
    wrong = column.cells.filter(~floats.is_finite().fill_null(False)).drop_nulls()
    wrong = wrong.filter(~wrong.is_in(blanks)).unique(maintain_order=True)
    column.reject(wrong.to_list(), "is not a finite number")
    for index in (floats.abs() >= EXACT).arg_true():
        if (digits := cells[index].lstrip("+-0")).isdigit() and int(digits) > EXACT:
            raise column.error(column.cells[index], "is too large to hold exactly (over 2^53)")
    found = floats.to_numpy() + 0.0
    return np.where(np.isfinite(found), found, np.nan)


def check_percentages(column: Column, found: Floats, thresholds: list[float]) -> None:
    """Refuse percentages that the rules take for fractions, so that nine in ten of them would
    pass every threshold."""
    if any(0 < t < 1 for t in thresholds) and max(map(abs, thresholds)) <= 1:
        sizes, marked = abs(found[abs(found) > 0]), column.cells.str.ends_with("%")
        low, middle = np.quantile(sizes if len(sizes) else 0, [0.1, 0.5], method="lower")
        if marked.any() and middle > 1 and low >= 1:
            meant = max(t for t in thresholds if t < 1)
            text = column.cells.filter(marked)[0]
            raise column.error(
                text,
                f"is read as {text[:-1].strip()}, but the rules compare it with {meant:g}; "
                f"write {100 * meant:g} there, or if you mean {meant:g}%, leave out the % signs",
            )


def _without_units(column: Column) -> pl.Series:
    """Its cells without their one currency or percent sign, and with a minus sign for the
    brackets that accountants put around a loss."""
    cells = column.cells.str.normalize("NFKC").str.replace("\u2212", "-")
    cells = cells.str.replace(rf"^{_UNIT}? ?\((.+)\)$", "-${1}${2}")
    parts = cells.str.extract_groups(rf"^([+-]?){_UNIT}? ?([+-]?[0-9.].*?) ?{_UNIT}?$")
    sign, before, number, after = parts.struct.unnest()
    units = before.fill_null("") + after.fill_null("")
    marked = units != ""
    if len(kinds := units.filter(marked).unique(maintain_order=True)) > 1:
        text = column.cells.filter(units == kinds[1])[0]
        raise column.error(text, f"is in {kinds[1]}, but an earlier cell is in {kinds[0]}")
    if "%" in kinds and (bare := ~marked & number.str.contains(r"^0?[.,]0*[1-9]")).any():
        raise column.error(column.cells.filter(bare)[0], "is among percentages; write it as one")
    commas = number.filter(number.str.contains(",", literal=True))
    if kinds.is_in(_WITH_POINTS).any() and commas.str.contains(_pattern(".", ",")).all():
        number = number.str.replace_all(",", "", literal=True)
    return (sign + number).fill_null(column.cells)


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
