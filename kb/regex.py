"""The regular expressions of matches/1. Polars runs them on finite automata, so the time is
linear in the text whatever the pattern."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from abl.kb.arrays import Bools


def matched(texts: Sequence[str], patterns: Sequence[str]) -> Bools:
    """[text, pattern]: whether the pattern occurs anywhere in the text, in any letter case."""
    column = pl.Series(texts, dtype=pl.String)
    found = [column.str.contains(f"(?i){pattern}").to_numpy() for pattern in patterns]
    return np.array(found, bool).reshape(len(patterns), len(texts)).T


def fault_in(pattern: str) -> str | None:
    """What keeps a pattern from running, if anything does."""
    try:
        matched([""], [pattern])
    except pl.exceptions.ComputeError as error:
        return f"the pattern of matches/1 is refused: {str(error).strip().rpartition('error: ')[2]}"
    return None
