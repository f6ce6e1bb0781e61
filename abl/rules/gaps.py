"""What an empty cell of an observed symbol may stand for."""

from collections.abc import Container, Sequence

import numpy as np

from abl.data.examples import Examples
from abl.kb.arrays import Floats, Prior, totals
from abl.kb.errors import DataError, RuleError
from abl.kb.grounding import between, by_band
from abl.kb.rules import Rules, Symbol, name_of

QUANTILES = 32
"""A `number` column is summed up by this many of its values."""
SAMPLED = 100_000
"""They are those of at most so many cells, since the weighing refines this first guess."""


def observed(rules: Rules, perceived: Container[int]) -> list[int]:
    return [index for index in range(len(rules.symbols)) if index not in perceived]


def column_priors(rules: Rules, examples: Examples, perceived: Sequence[int]) -> list[Prior]:
    """How often each observed symbol has each value."""
    indices = observed(rules, perceived)
    return [_frequencies(rules, rules.symbols[n], examples.values[:, n]) for n in indices]


def gap_priors(
    rules: Rules,
    examples: Examples,
    perceived: Sequence[int],
    declared: dict[str, dict[str, float]],
    dropped: Container[int] = (),
) -> list[Prior]:
    """For each observed symbol: the `declared` distribution, or else a first guess from its column.

    The clauses numbered in `dropped` have no say. So a symbol that only they read needs no more
    than one value, and declared numbers that only they tell apart are merged.
    """
    read, priors = rules.reached(rules.entries, dropped), list[Prior]()
    live = [clause for clause in rules.entries if clause.number not in dropped]
    for index in observed(rules, perceived):
        symbol, column = rules.symbols[index], examples.values[:, index]
        if symbol.name in declared:
            values, shares = _parsed(rules, symbol, declared[symbol.name])
            if symbol.values is None and (bounds := rules.thresholds(symbol, live)) is not None:
                values, band = by_band(values, bounds)
                shares = totals(band, shares)
            priors.append((values, shares))
        elif not can_be_empty(symbol, read):
            priors.append((np.append(column[~np.isnan(column)], 0)[:1], np.ones(1)))
        elif (ticks := _ticks(symbol, column)) is not None:
            priors.append((np.arange(len(ticks), dtype=float), ticks))
        else:
            priors.append(_frequencies(rules, symbol, column))
    return priors


def can_be_empty(symbol: Symbol, read: Container[str]) -> bool:
    """Whether a rule may meet this symbol without a value. `read` holds the names they call."""
    return name_of(symbol.predicate) in read and symbol.absent is None and not symbol.is_phrase


def spelled(symbol: Symbol, prior: Prior) -> dict[str, float]:
    """As `empty_cell/2` lists it."""
    values, shares = (part.tolist() for part in prior)
    names = [symbol.values[int(v)] if symbol.values else repr(v).removesuffix(".0") for v in values]
    return dict(zip(names, shares, strict=True))


def _parsed(rules: Rules, symbol: Symbol, shares: dict[str, float]) -> Prior:
    try:
        values = [symbol.values.index(name) if symbol.values else float(name) for name in shares]
    except ValueError:
        message = f"empty_cell/2 lists a value that {symbol.name} cannot have"
        raise RuleError(f"{rules.path}: {message}") from None
    weights = np.array(list(shares.values()), float)
    return np.array(values, float)[weights > 0], weights[weights > 0] / weights.sum()


def _ticks(symbol: Symbol, column: Floats) -> Floats | None:
    """If a column has gaps and only ever shows one value, a gap stands for the others."""
    given = column[~np.isnan(column)]
    if len(symbol.values or ()) < 2 or not 0 < len(given) < len(column) or np.ptp(given):
        return None
    counts = np.where(np.arange(len(symbol.values or ())) == given[0], 1.0, len(given))
    ticks: Floats = counts / counts.sum()
    return ticks


def _frequencies(rules: Rules, symbol: Symbol, column: Floats) -> Prior:
    given = column[~np.isnan(column)]
    if symbol.values is not None:
        size = len(symbol.values)
        counts = np.bincount(given.astype(int), minlength=size) + 1 / size
        if (ticks := _ticks(symbol, column)) is not None:
            counts += ticks * (len(column) - len(given))
        return np.arange(size, dtype=float), counts / counts.sum()
    thresholds = rules.thresholds(symbol, rules.entries)
    given = given[:: len(given) // SAMPLED + 1]
    if thresholds is not None and len(thresholds) < QUANTILES:
        # One value does for all that the rules treat alike, and an unseen stretch has one too.
        values = np.concatenate([given, between(thresholds)])
        counts = np.where(np.arange(len(values)) < len(given), 1, 1 / (len(thresholds) + 1))
        values, band = by_band(values, thresholds)
        return values, np.bincount(band, counts) / counts.sum()
    if not len(given):
        raise DataError(f"{symbol.name} takes any number, but no example gives one")
    typical = np.quantile(given, (np.arange(QUANTILES) + 0.5) / QUANTILES, method="inverted_cdf")
    values, counts = np.unique(typical, return_counts=True)
    return values, counts / counts.sum()
