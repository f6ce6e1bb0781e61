"""Empty cells of observed symbols, filled in with every value that they may have."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from abl.kb.arrays import Floats, Ints, Prior, distinct_rows, ragged, rows_of

ROW_LIMIT = 4096
"""A row with more completions than this is summed over a sample of them."""


@dataclass(frozen=True)
class Completions:
    contexts: Floats
    """[context, observed symbol]: the distinct complete rows."""
    counts: Ints
    """[row]: how many completions it has. They lie end to end in the next two."""
    context: Ints
    probability: Floats
    choices: csr_array
    """[completion, value]: what it fills in. Values lie in the order of the symbols' priors."""
    sampled: int
    """How many rows had too many to list."""

    def of(self, rows: Ints) -> tuple[Ints, Ints]:
        """For each completion of these rows: its row's place among them, and its own position."""
        place, step = ragged(self.counts[rows])
        return place, self.starts[rows[place]] + step

    @property
    def approximation(self) -> str | None:
        if not self.sampled:
            return None
        return (
            f"{self.sampled:,} rows have too many empty cells to sum over every value, so each "
            "is summed over a sample."
        )

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.counts) - self.counts


def complete(table: Floats, priors: list[Prior], budget: int) -> Completions:
    """`table` is [row, observed symbol] with NaN for empty. The result stays near `budget`."""
    empty = np.isnan(table)
    sizes = np.array([len(values) for values, _ in priors], float)
    exact, gaps = np.ones(len(table), int), empty.any(1)
    exact[gaps] = np.exp(np.minimum(empty[gaps] @ np.log(sizes), 30)).round()
    limit = ROW_LIMIT
    while limit > 8 and np.minimum(exact, limit).sum() > budget:
        limit //= 2
    counts = np.minimum(exact, limit)
    row, digits = ragged(counts)
    sampled = (exact > limit)[row]
    filled = rows_of(table, row) if gaps.any() else table
    probability = np.where(sampled, 1 / limit, 1.0)
    random = np.random.default_rng(0)
    offsets, owners, chosen = np.cumsum([0, *sizes], dtype=int), [row[:0]], [row[:0]]
    for column in np.flatnonzero(empty.any(0)):
        values, prior = priors[column]
        blank = empty[:, column][row]
        listed, drawn = np.flatnonzero(blank & ~sampled), np.flatnonzero(blank & sampled)
        digits[listed], choice = np.divmod(digits[listed], len(values))
        filled[listed, column] = values[choice]
        probability[listed] *= prior[choice]
        # Each row's draws are spread evenly over the prior, so few of them go a long way.
        strata = random.permuted(np.tile(np.arange(limit), (len(drawn) // limit, 1)), axis=1)
        quantiles = (strata + random.random((len(strata), 1))).ravel() / limit
        draw = np.searchsorted(np.cumsum(prior)[:-1], quantiles)
        filled[drawn, column] = values[draw]
        owners += [listed, drawn]
        chosen += [offsets[column] + choice, offsets[column] + draw]
    at = (np.concatenate(owners), np.concatenate(chosen))
    choices = csr_array((np.ones(len(at[0])), at), (len(row), offsets[-1]))
    contexts, context = distinct_rows(filled)
    return Completions(contexts, counts, context, probability, choices, int((exact > limit).sum()))
