"""The inputs of the guard's linear and boosted models: a table's columns, its text, and firings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import ndtri

from abl.data.examples import Examples
from abl.data.features import FEW_VALUES, features, sizes
from abl.data.phrases import tokens
from abl.kb.arrays import Floats, Ints
from abl.kb.rules import Rules, Symbol

LEVELS = (np.arange(33) + 0.5) / 33
"""The quantiles by which a number's rank is told."""
BUCKETS, MOST_NGRAMS, TREE_NGRAMS = 1 << 20, 50_000, 2000
SAMPLED_ROWS = 50_000


Matrix: TypeAlias = csr_array | Floats
"""[example, feature]."""


@dataclass(frozen=True)
class Features:
    """What was learned of the inputs without looking at a label."""

    numeric: Ints
    """The columns of `data.features` that hold more than 0 and 1."""
    quantiles: Floats
    """[numeric column, level]."""
    ngrams: Ints
    """The hashes of the words and pairs of words in use, from the commonest."""
    rarities: Floats
    """Their inverse document frequencies."""
    firings: Ints = field(default_factory=lambda: np.zeros(0, int))
    """The columns of `firings` in use."""
    categories: Ints | None = None
    """The symbols whose values the trees try one by one. Without it, they read `data.features`."""

    @classmethod
    def of(cls, rules: Rules, examples: Examples) -> "Features":
        samples, random = [], np.random.default_rng(0)
        for first in range(0, len(examples), SAMPLED_ROWS):
            table = features(rules, examples, [], slice(first, first + SAMPLED_ROWS), phrases=False)
            kept = random.random(len(table)) * len(examples) < SAMPLED_ROWS
            kept[((table != 0) & (table != 1) & ~np.isnan(table)).argmax(0)] = True  # A rare size.
            samples.append(table[kept])
        table = np.vstack(samples)
        numeric = np.flatnonzero(((table != 0) & (table != 1)).any(0) & ~np.isnan(table).all(0))
        numbers = table[:, numeric]
        quantiles = np.nanquantile(np.vstack([numbers, np.nanmean(numbers, 0)]), LEVELS, 0)
        texts = np.bincount(_ngrams(examples.documents).indices)
        ngrams = np.argsort(-texts, stable=True)[: min(MOST_NGRAMS, (texts > 1).sum())]
        rarities = 1 + np.log(len(examples) / texts[ngrams])
        categories = np.flatnonzero([*map(_is_category, rules.symbols)])
        quantiles = quantiles.T.reshape(len(numeric), len(LEVELS))
        return cls(numeric, quantiles, ngrams, rarities, categories=categories)

    def __call__(self, rules: Rules, examples: Examples) -> "Inputs":
        texts = examples.documents or [""] * len(examples)
        words = _ngrams(texts)[:, self.ngrams] if len(self.ngrams) else None
        return Inputs(self, rules, examples, words)


@dataclass(frozen=True)
class Inputs:
    """A learner's matrix is made only for the rows that it asks for."""

    features: Features
    rules: Rules
    examples: Examples
    words: csr_array | None
    fired: csr_array | None = None

    def linear(self, rows: Ints) -> Matrix:
        """A linear model gets a number's size, its rank and whether it is missing."""
        table = features(self.rules, self.examples, [], rows, phrases=False)
        numeric, knots = self.features.numeric, self.features.quantiles
        numbers = table[:, numeric]
        scaled = ((numbers - knots.mean(1)) / knots.std(1).clip(min=1e-9)).clip(-5, 5)
        ranks = np.empty_like(numbers)
        for rank, column, own in zip(ranks.T, numbers.T, knots, strict=True):
            distinct, place = np.unique(own, return_inverse=True)
            scores = np.bincount(place, ndtri(LEVELS)) / np.bincount(place)
            rank[:] = np.interp(column, distinct, scores)
        blocks = [np.delete(table, numeric, 1), scaled / 2, ranks / 2, np.isnan(numbers)]
        columns = np.hstack(blocks, dtype=np.float32).T
        columns[np.isnan(columns)] = 0
        if self.words is None:
            return self._joined(columns, [], rows)
        weighted = self.words[rows] * self.features.rarities
        lengths = np.sqrt(weighted.power(2).sum(1)).clip(min=1e-9)
        return self._joined(columns, [csr_array(weighted * (3 / lengths[:, None]))], rows)

    def trees(self, rows: Ints) -> Matrix:
        """The `categories` come first, as positions among their values, and then the numbers."""
        values, symbols = self.examples.values, self.rules.symbols
        words = [] if self.words is None else [self.words[rows][:, :TREE_NGRAMS]]
        if self.features.categories is None:
            table = features(self.rules, self.examples, [], rows, phrases=False)
            return self._joined(table.T, words, rows)
        columns = [values[rows, n].astype(np.float32) for n in self.features.categories]
        for column, symbol in zip(values.T, symbols, strict=True):
            if symbol.values is None:
                columns.append(column[rows].astype(np.float32))
            elif symbol.numeric and not symbol.is_phrase:
                columns.append(sizes(symbol, column[rows]))
        return self._joined([*columns, np.zeros(len(rows), np.float32)], words, rows)

    def _joined(
        self, columns: Sequence[Floats] | Floats, more: list[csr_array], rows: Ints
    ) -> Matrix:
        """With the firings last. It is dense, unless those and the words are most of it."""
        more = more if self.fired is None else [*more, self.fired[rows]]
        if sum(block.shape[1] for block in more) > len(columns):
            return csr_array(hstack([csr_array(np.transpose(columns)), *more], "csr", np.float32))
        return np.vstack([*columns, *(own.astype(np.float32).toarray("F").T for own in more)]).T


def _is_category(symbol: Symbol) -> bool:
    """Whether its values have no order, or are few."""
    size = 0 if symbol.is_phrase else len(symbol.values or ())
    return size > 0 and (size <= FEW_VALUES or not symbol.numeric)


def _ngrams(texts: Sequence[str]) -> csr_array:
    """[text, hash]: 1 for each word and each pair of neighbours. The text's start is a word."""
    if not texts:
        return csr_array((0, BUCKETS))
    from sklearn.feature_extraction import FeatureHasher  # Slow to import.

    each = (
        {*words, *map(" ".join, zip(("", *words), words, strict=False))}
        for words in map(tokens, texts)
    )
    hasher = FeatureHasher(BUCKETS, input_type="string", alternate_sign=False, dtype=np.float32)
    return csr_array(hasher.transform(each))
