"""What each column of a table is good for, before any rule names it."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from abl.data.columns import Column
from abl.data.items import apparent_kind
from abl.data.numbers import numbers
from abl.data.spelling import Vocabulary, folded
from abl.kb.arrays import Floats
from abl.kb.errors import DataError

MOST_VALUES, FEW_VALUES, ROWS_A_VALUE = 200, 12, 3
"""A column of words is a symbol if it has few values, or up to the most if they recur."""
SHORT_CODE = 2
"""Codes of this length may differ in letter case alone, as the genotypes Aa and AA do."""

_NOTHING = Vocabulary([])
_SURE_ID = re.compile(r"(^|_)(id|uuid|guid)$|^id_|^unnamed_\d+$")
_MAYBE_ID = re.compile(r"(^|_)(no|nr|num|number|code|key|index|idx|row|rownames|phone|zip)$")
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]\w{1,9}[-/. ]\d{2,4})([T ]\d.*)?$"


@dataclass(frozen=True)
class Profile:
    column: str
    values: list[str] | None = None
    """The commonest first, or None for numbers."""
    median: float = 0.0
    unfit: str | None = None
    """Why it should not be a symbol, if it should not."""
    readable: bool = True
    """Whether it could be one all the same."""
    is_prose: bool = False


def snake_case(name: str) -> str:
    """`passenger_id` for `PassengerId`, and `age_years` for `Age (years)`."""
    return "_".join(re.findall(r"[^\W_]+", folded(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name))))


def profile(column: Column) -> Profile:
    name, texts = column.name, column.cells.drop_nulls()
    short = texts.filter(texts.str.len_chars() <= 4).unique()
    texts = texts.filter(~texts.is_in([text for text in short if _NOTHING.means_nothing(text)]))
    if not len(texts):
        return Profile(name, unfit="it is empty", readable=False)
    count, gaps = texts.n_unique(), len(texts) < len(column.cells)
    try:
        found = numbers(column, _NOTHING)
    except DataError as error:
        mostly = texts.str.contains(r"^\W{0,2}[\d.,' ]+\W?$").sum() > 0.9 * len(texts)
        if mostly and count > FEW_VALUES and not _SURE_ID.search(snake_case(name)):
            fault = str(error).removeprefix(f"{column.table}, ").replace(f", column {name}", "", 1)
            return Profile(name, unfit=f"it has numbers, but in {fault.rstrip('.')}")
        return _of_words(name, texts, count, gaps)
    if texts.str.contains(r"^0\d+$").any() and count > FEW_VALUES:  # Such as postal codes.
        return _of_words(name, texts, count, gaps)
    return _of_numbers(name, found[~np.isnan(found)], gaps)


def _of_numbers(name: str, found: Floats, gaps: bool) -> Profile:
    distinct, snake, unfit = np.unique(found), snake_case(name), None
    whole, share = bool((found % 1 == 0).all()), len(distinct) / len(found)
    if len(distinct) == 1 and not (gaps and distinct[0] == 1):
        unfit = "it has only one value"
    elif whole and _SURE_ID.search(snake) and (share > 0.9 or len(distinct) > FEW_VALUES):
        unfit = _identifier(share)
    elif whole and len(distinct) > FEW_VALUES:
        if share > 0.9 and _MAYBE_ID.search(snake):
            unfit = _identifier(1)
        elif (np.diff(found) == 1).mean() > 0.9:
            unfit = "it counts the rows"
    values = ["0", "1"] if set(distinct[:3]) <= {0, 1} else None
    return Profile(name, values, float(np.quantile(found, 0.5, method="lower")), unfit)


def _of_words(name: str, texts: pl.Series, count: int, gaps: bool) -> Profile:
    def unreadable(reason: str, is_prose: bool = False) -> Profile:
        return Profile(name, unfit=reason, readable=False, is_prose=is_prose)

    sample = texts.head(200)
    kind, _ = Counter(map(apparent_kind, sample)).most_common(1)[0]
    if kind != "text":
        return unreadable(f"it holds {kind}s, and only you know what symbols they show")
    if sample.str.contains(_DATE).all():
        return unreadable("it holds dates")
    recur = count * ROWS_A_VALUE <= len(texts)
    if not (recur and count <= MOST_VALUES) and (count > FEW_VALUES or count == len(texts) > 5):
        if sample.str.count_matches(r"\s+").sum() >= 4 * len(sample):
            return unreadable("it is free text", is_prose=True)
        if count > 0.9 * len(texts) or _SURE_ID.search(snake_case(name)):
            return unreadable(_identifier(count / len(texts)))
        return unreadable(f"it has {count:,} different values")
    spellings: dict[str, str] = {}
    for text, _ in Counter(texts).most_common():
        key = folded(text)
        key = text if len(key) <= SHORT_CODE and key != "no" else key
        spellings.setdefault(key, key if key in ("true", "false") else text)
    values = list(spellings.values())
    if len(values) == 1 and gaps:  # Ticks and blanks: the gaps stand for the other value.
        values.append("blank" if values != ["blank"] else "other")
    return Profile(name, values, unfit="it has only one value" if len(values) == 1 else None)


def _identifier(share: float) -> str:
    return "it is an identifier" + ", of groups of rows: see --group" * (share < 0.9)
