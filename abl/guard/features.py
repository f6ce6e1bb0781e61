"""The inputs of the guard's linear and boosted models: a table's columns, its text, and firings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import ndtri

from abl.data.examples import Examples
from abl.data.features import features
from abl.data.phrases import tokens
from abl.kb.arrays import Floats, Ints
from abl.kb.rules import Rules

LEVELS = (np.arange(33) + 0.5) / 33
"""The quantiles by which a number's rank is told."""
BUCKETS, MOST_NGRAMS, TREE_NGRAMS = 1 << 20, 50_000, 2000


class Inputs(NamedTuple):
    """[example, feature] each."""

    linear: csr_array | Floats
    trees: csr_array | Floats

    def beside(self, more: csr_array) -> "Inputs":
        return Inputs(*(hstack([csr_array(own), more], "csr", np.float32) for own in self))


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

    @classmethod
    def of(cls, rules: Rules, examples: Examples) -> "Features":
        table = features(rules, examples, [], phrases=False)
        numeric = np.flatnonzero(((table != 0) & (table != 1)).any(0) & ~np.isnan(table).all(0))
        some = table[:: len(table) // 50_000 + 1, numeric]
        quantiles = np.nanquantile(np.vstack([some, np.nanmean(table[:, numeric], 0)]), LEVELS, 0)
        texts = np.bincount(_ngrams(examples.documents).indices)
        ngrams = np.argsort(-texts, stable=True)[: min(MOST_NGRAMS, (texts > 1).sum())]
        rarities = 1 + np.log(len(examples) / texts[ngrams])
        return cls(numeric, quantiles.T.reshape(len(numeric), len(LEVELS)), ngrams, rarities)

    def __call__(self, rules: Rules, examples: Examples) -> Inputs:
        """A linear model gets a number's size, its rank and whether it is missing."""
        table = features(rules, examples, [], phrases=False)
        numbers, knots = table[:, self.numeric], self.quantiles
        sizes = ((numbers - knots.mean(1)) / knots.std(1).clip(min=1e-9)).clip(-5, 5)
        ranks = np.empty_like(numbers)
        for rank, column, own in zip(ranks.T, numbers.T, knots, strict=True):
            distinct, place = np.unique(own, return_inverse=True)
            rank[:] = np.interp(
                column, distinct, np.bincount(place, ndtri(LEVELS)) / np.bincount(place)
            )
        blocks = [np.delete(table, self.numeric, 1), sizes / 2, ranks / 2, np.isnan(numbers)]
        inputs = Inputs(np.nan_to_num(np.hstack(blocks, dtype=np.float32)), table)
        if not len(self.ngrams):
            return inputs
        present = _ngrams(examples.documents or [""] * len(examples))[:, self.ngrams]
        weighted = present * self.rarities
        lengths = np.sqrt(weighted.power(2).sum(1)).clip(min=1e-9)
        return Inputs(
            inputs.beside(csr_array(weighted * (3 / lengths[:, None]))).linear,
            inputs.beside(present[:, :TREE_NGRAMS]).trees,
        )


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
