"""A rule file grounded for one set of examples, and the labels that it gives them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from abl.data.examples import Examples
from abl.inference.base import Engine
from abl.inference.choice import engine_for
from abl.kb.arrays import Ints, Prior
from abl.kb.errors import DataError
from abl.kb.rules import Rules
from abl.loss import label_shares
from abl.predictions import Predictions
from abl.progress import Progress, silent

QUANTILES = 32
"""An empty `number` cell is summed over at most this many of its column's values."""
FALLBACK_LABELS = 32


def column_priors(rules: Rules, examples: Examples, perceived: Sequence[int]) -> list[Prior]:
    """How often each observed symbol has each value."""
    priors: list[Prior] = []
    for index, symbol in enumerate(rules.symbols):
        if index in perceived:
            continue
        column = examples.values[:, index]
        given = column[~np.isnan(column)]
        if symbol.values is not None:
            values = np.arange(len(symbol.values), dtype=float)
            counts = np.bincount(given.astype(int), minlength=len(values)) + 1 / len(values)
        elif len(given):
            middles = (np.arange(QUANTILES) + 0.5) / QUANTILES
            typical = np.quantile(given, middles, method="inverted_cdf")
            values, counts = np.unique(typical, return_counts=True)
        else:
            raise DataError(f"{symbol.name} takes any number, but no training example gives one")
        priors.append((values, counts / counts.sum()))
    return priors


def ground(
    rules: Rules,
    examples: Examples,
    perceived: Sequence[int],
    priors: Sequence[Prior],
    progress: Progress = silent,
    *,
    as_printed: bool = False,
) -> Engine:
    if examples.values.shape[1:] != (len(rules.symbols),):
        raise DataError(f"these examples were not made for the symbols of {rules.path}")
    for index in set(examples.perceived) - set(perceived):
        raise DataError(
            f"{rules.symbols[index].name} had no images in training, so no network can read one"
        )
    observed = np.delete(examples.values, list(perceived), axis=1)
    return engine_for(rules, perceived, observed, priors, as_printed=as_printed, progress=progress)


@dataclass(frozen=True)
class Beliefs:
    """All that predicting by the rules takes, besides the symbols."""

    weights: list[float]
    leak: float
    counts: Counter[str]
    """Of the training labels."""
    default: str | None

    @torch.no_grad()
    def predict(self, engine: Engine, log_p: Tensor, rows: Ints) -> Predictions:
        """`log_p` holds the examples in `rows`. What the rules leave open goes to the default
        label or, without one, to the commonest."""
        common = [label for label, _ in self.counts.most_common(FALLBACK_LABELS)]
        if self.default is None:
            fallback = {label: self.counts[label] / self.counts.total() for label in common}
            fallback = fallback or {"": 1.0}  # Training had no targets.
        else:
            shares = label_shares(common, self.counts, self.default)
            fallback = dict(zip(common, self.leak * np.array(shares), strict=True))
            fallback[self.default] = 1 - self.leak
        place = np.zeros(rows.max() + 1, int)
        place[rows] = np.arange(len(rows))
        weights, chunks, parts = log_p.new_tensor(self.weights), engine.chunks(rows), []
        for chunk in chunks:
            labels, derived, nothing = engine.derive(log_p[place[chunk]], weights, chunk)
            nothing = np.where(derived.sum(1) + nothing > 0, nothing, 1)  # Ruled out altogether.
            rest = csr_array(np.outer(nothing, list(fallback.values())))
            parts.append(Predictions(labels, derived) + Predictions(list(fallback), rest))
        return Predictions.stacked(parts).take(np.argsort(place[np.concatenate(chunks)]))
