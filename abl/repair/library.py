"""The conditions that a repair may bring in: a symbol's value, a threshold, or a text's phrase.

Each is a run of neighbouring bins of one column, or the opposite of such a run. So one product with
the rows' bins, and a cumulative sum, totals any quantity under all of them at once.
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from abl.data.phrases import mentioned, tokens
from abl.kb.arrays import Bools, Floats, Ints
from abl.kb.conditions import Test
from abl.kb.facts import argument
from abl.kb.grounding import NO_FACT
from abl.kb.rules import Rules
from abl.kb.terms import Spelling, variable_for
from abl.repair.logic import Rows, as_rows

LEVELS = 8
"""A column's thresholds are its median, its quartiles and so on, down so many halvings."""
MOST_PHRASES, FEWEST_TEXTS = 5000, 3


class Candidate(NamedTuple):
    symbol: int
    """Or -1 for a phrase."""
    first: int
    last: int
    """It holds in the bins from `first` up to `last`, or if `negated` in all other rows."""
    negated: bool
    cost: float
    """Of naming it among those of its symbol."""
    value: int = -1
    """A position among the symbol's values or the phrases."""
    gap: tuple[float, float] = (0, 0)
    """For a threshold: the values that lie nearest to it on each side."""
    above: bool = False


class Library:
    """`facts` is [row, symbol]. Only the `heard` rows decide what it holds."""

    def __init__(
        self,
        rules: Rules,
        spellings: Sequence[Spelling],
        facts: Floats,
        documents: Sequence[str],
        heard: Ints,
    ) -> None:
        self.rules, self.spellings, self.candidates = rules, spellings, list[Candidate]()
        self._bins: dict[int, Ints] = {}
        self.rows, width = cache(self._rows), 0
        for index, symbol in enumerate(rules.symbols):
            if not symbol.is_phrase:
                width += self._add_column(index, facts[:, index], heard, width)
        bins = np.array([*self._bins.values()], np.int32).reshape(-1, len(facts)).T
        pointers = np.append(0, np.cumsum((bins >= 0).sum(1)))
        ones = np.ones(pointers[-1], np.float32)
        self.matrix = csr_array((ones, bins[bins >= 0], pointers), (len(facts), width))
        """[row, bin]."""
        self.phrases = _common_phrases([documents[n] for n in heard]) if documents else []
        if self.phrases:
            self._mentions = csr_array(mentioned(documents, self.phrases)).tocsc()
            self.matrix = hstack([self.matrix, self._mentions], "csr", np.float32)
        # The commoner phrases are cheaper to name.
        for n, negated in itertools.product(range(len(self.phrases)), (False, True)):
            cost = math.log(
                (n + 10) * math.log(len(self.phrases) / 10 + 2) * (9 if negated else 1.1)
            )
            self.candidates.append(Candidate(-1, width + n, width + n + 1, negated, cost, n))

        table = np.array([candidate[:6] for candidate in self.candidates]).reshape(-1, 6).T
        self.symbol, self._first, self._last, negated, _, self.value = table.astype(int)
        self.negated, self.within = negated.astype(bool), table[4]
        self.cost = self.within + math.log(max(1, len(np.unique(self.symbol))))
        """[candidate]: of naming it among all."""
        self._family = np.array([symbol.predicate for symbol in rules.symbols] + [""])[self.symbol]

    def totals(self, rows: Ints, quantities: Floats) -> Floats:
        """[candidate, quantity], from quantities [one of `rows`, quantity]."""
        sums: Floats = np.pad(self.matrix[rows].T @ quantities, ((1, 0), (0, 0))).cumsum(0)
        inside = sums[self._last] - sums[self._first]
        return np.where(self.negated[:, None], quantities.sum(0) - inside, inside)

    def _rows(self, number: int) -> Rows:
        symbol, first, last, negated, _, value, *_ = self.candidates[number]
        if symbol < 0:
            inside: Bools = self._mentions[:, [value]].toarray()[:, 0]
        else:
            inside = (first <= self._bins[symbol]) & (self._bins[symbol] < last)
        return as_rows(inside ^ negated)

    def change_costs(self, test: Test) -> Floats:
        """[candidate]: of naming it as a variant of this test, or infinity if it is none. A variant
        has another constant or operator, or asks the same of another symbol of the family."""
        family = self._family == self.rules.symbols[test.symbol].predicate
        same = family & (self.value == test.value) & ~self.negated
        costs = np.where(same, math.log(2 * max(1, same.sum())), np.inf)
        alike = (self.symbol == test.symbol) & ((self.value < 0) == (test.value is None))
        return np.where(alike, self.within + math.log(2) * same.any(), costs)

    def goals(self, number: int, taken: frozenset[str], like: Test | None = None) -> list[str]:
        """Its Prolog, with a variable that is not `taken`, or with that of the test it changes."""
        symbol, _, _, negated, _, value, (low, high), above = self.candidates[number]
        if symbol < 0:
            return ["\\+ " * negated + f"mentions({argument(self.phrases[value])})"]
        spelling = self.spellings[symbol]
        if value >= 0:
            return ["\\+ " * negated + spelling.reading(spelling.values[value])]
        variable = like.variable if like else variable_for(self.rules.symbols[symbol].name, taken)
        rises = like.operator in (">=", "<") if like else not above
        operator = (">=" if rises else ">") if above else ("<" if rises else "=<")
        threshold = -_roundest(-high, -low) if rises else _roundest(low, high)
        written = np.format_float_positional(threshold + 0.0, trim="-")
        return [spelling.reading(variable), f"{variable} {operator} {written}"]

    def _add_column(self, index: int, column: Floats, heard: Ints, offset: int) -> int:
        """Returns its number of bins."""
        symbol, known, own = self.rules.symbols[index], column != NO_FACT, list[Candidate]()
        numbers, size = column, len(symbol.values or ())
        if symbol.values is None or (symbol.numeric and size > 2):
            if symbol.values:
                numbers = np.array([*symbol.values, "inf"], float)[
                    column.clip(max=size).astype(int)
                ]
            seen, counts = np.unique(numbers[heard][known[heard]], return_counts=True)
            cuts = _cuts(counts)
            edges = np.array([_roundest(seen[cut], seen[cut + 1]) for cut in cuts])
            bins, size = np.searchsorted(edges, numbers), len(cuts) + 1
            for n, (cut, level) in enumerate(cuts.items(), offset + 1):
                cost = (level + 1) * math.log(3)
                gap = float(seen[cut]), float(seen[cut + 1])
                own.append(Candidate(index, offset, n, False, cost, -1, gap))
                own.append(Candidate(index, n, offset + size, False, cost, -1, gap, True))
        if symbol.values:
            if not own:
                bins, size = np.where(known, column, 0).astype(int), len(symbol.values)
            seen, first = np.unique(column[heard], return_index=True)
            values = [
                (int(v), int(bins[heard[n]]))
                for v, n in zip(seen, first, strict=True)
                if v != NO_FACT
            ]
            alone = Counter(place for _, place in values)
            signs = (False, True) if len(values) > 2 or not known.all() else (False,)
            cost = math.log(max(1, len(values) * len(signs) * (1 + bool(own))))
            own += [
                Candidate(index, offset + place, offset + place + 1, negated, cost, value)
                for value, place in values
                for negated in signs
                if alone[place] == 1
            ]
        self.candidates += own
        self._bins[index] = np.where(known, offset + bins, -1).astype(np.int32)
        return size


def _cuts(counts: Ints) -> dict[int, int]:
    """The positions of the values after which a threshold falls, in order, each with its level."""
    found: dict[int, int] = {}
    shares = np.cumsum(counts) / max(1, counts.sum())
    for level in range(LEVELS if len(counts) > 1 else 0):
        quantiles = np.arange(1, 2 ** (level + 1), 2) / 2 ** (level + 1)
        for cut in np.searchsorted(shares, quantiles).clip(max=len(counts) - 2).tolist():
            found.setdefault(cut, min(level, int(math.log2(len(counts) - 1))))
    return dict(sorted(found.items()))


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but without, `high`."""
    middle = low / 2 + high / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 16))
    if float(low).is_integer() and high - low == 1:
        return low
    return next((number for number in rounded if low <= number < high), low)


def _common_phrases(texts: Sequence[str]) -> list[str]:
    """Words and pairs of words, from the commonest."""
    counts = Counter[str]()
    for words in map(tokens, texts):
        counts.update(dict.fromkeys([*words, *map(" ".join, itertools.pairwise(words))], 1))
    return [phrase for phrase, n in counts.most_common(MOST_PHRASES) if n >= FEWEST_TEXTS]
