"""Rows that add up other rows, and so are no examples."""

import math

import polars as pl

_WORD = (
    r"(grand |sub-? ?)?total[es]?|sum|summe|somme|suma|gesamt(summe|ergebnis)?|average|mean|"
    r"итого|合计|总计|合計"
)
_ALONE = f"(?i)^({_WORD}) ?:?$"
_WITHIN = rf"(?i)\b({_WORD})\b"
"""As in Excel's subtotals, such as `North Total`."""
LAST_ROWS, MOST_ROWS = 3, 1000


def totals(cells: pl.DataFrame, *, starts: bool, ends: bool) -> list[int]:
    """Their positions among some rows, with which the table `starts` or `ends`, or neither.

    A totals row has a word such as Total, and otherwise only numbers. A real example may look so
    too, so one of its numbers must be the sum or the mean of those above, unless the row is one of
    the last and has empty cells. A last row of nothing but sums needs no word.
    """
    titles = cells.select(pl.coalesce(pl.all())).to_series()
    worded = (titles.str.len_bytes() < 40) & titles.str.contains(_WITHIN)
    found: list[int] = []
    if not (candidates := worded.arg_true().to_list()[-MOST_ROWS:]) and not ends:
        return found
    for index in candidates:
        title, *others = (n for n, cell in enumerate(cells.row(index)) if cell is not None)
        if not others or any(_numbers(cells[index : index + 1, n]).has_nulls() for n in others):
            continue
        column, mean = cells[:, title], titles[index].lower().startswith(("average", "mean"))
        closing = ends and index >= len(cells) - LAST_ROWS and (column == titles[index]).sum() == 1
        sparse = not starts or _has_gaps(cells, index)
        if closing and sparse and titles[index : index + 1].str.contains(_ALONE).item():
            found.append(index)
        elif any(_adds_up(cells[:, n], index, found, least=2, mean=mean) for n in others):
            found += [index] * (closing or _has_gaps(cells, index) or " " in titles[index])
    last = len(cells) - 1
    if ends and last not in found and _has_gaps(cells, last):
        filled = [n for n, cell in enumerate(cells.row(last)) if cell is not None]
        found += (
            [last] * bool(filled) * all(_adds_up(cells[:, n], last, found, least=5) for n in filled)
        )
    return found


def _has_gaps(cells: pl.DataFrame, index: int) -> bool:
    """Whether this row leaves a column empty that the first row fills."""
    return any(a and not b for a, b in zip(cells.row(0), cells.row(index), strict=True))


def _adds_up(
    column: pl.Series, index: int, earlier: list[int], least: int, mean: bool = False
) -> bool:
    """Whether a cell is the sum of at least so many above it: all, or those since the last of the
    `earlier` totals."""
    if (number := _numbers(column[index : index + 1]).item()) is None:
        return False
    above = _numbers(column[:index]).scatter(earlier, None)
    for part in (above, above[max(earlier, default=0) :]):
        total, count = float(part.sum()), part.count()
        if (part != 0).sum() >= least and any(
            math.isclose(number, total / n, rel_tol=1e-4) for n in [1, *[count] * mean]
        ):
            return True
    return False


def _numbers(cells: pl.Series) -> pl.Series:
    """Roughly, since this only has to recognise a sum: marks of grouping and of units are left
    out, and a comma that is not followed by three digits is a decimal point."""
    bare = cells.str.replace_all(r"[\p{Sc}%\s']", "").str.replace_all(r",(\d{3})\b", "$1")
    bare = bare.str.replace_all(r"\.(\d{3}[.,])", "$1").str.replace(",", ".", literal=True)
    return bare.cast(pl.Float64, strict=False)
