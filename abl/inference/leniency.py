"""Leniency towards a label that one misread symbol takes away.

A Sudoku board is solved only if all 81 cells are read rightly, so even a good network finds most
solved boards unsolved. What it overlooks is that the data is full of solved boards, while random
symbols all but never make one. The rules' score log P(label | x) still tells a slip from a real
fault. So a threshold on it is fitted to held-out examples, by logistic regression (Platt scaling).
An example that passes is read anew, by its marginals given the label.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from abl import logspace
from abl.inference.base import Engine
from abl.inference.posterior import Posterior
from abl.kb.arrays import Bools, Floats, Ints

RARITY = 1000
"""The label must be this much commoner in the data than under random symbols."""
LEAST_SHARE, LEAST_EXAMPLES = 0.1, 10
"""Of the held-out examples, both with the label and without."""
CHUNK = 64


class Leniency(NamedTuple):
    label: str
    threshold: float
    weights: list[float]
    """Of the rules, when it was fitted."""

    @classmethod
    def fitted(
        cls,
        engine: Engine,
        log_p: Tensor,
        weights: Floats,
        rows: Ints,
        labels: Sequence[str | None],
    ) -> "Leniency | None":
        """From held-out examples. None unless some label is that rare, and gains by it."""
        given = np.array([label is not None for label in labels], bool)
        least = max(LEAST_EXAMPLES, LEAST_SHARE * given.sum())
        rates = engine.base_rates()
        for label in sorted(rates.keys() & set(labels), key=rates.__getitem__):
            truth = np.array([own == label for own in labels])[given]
            if min(truth.sum(), (~truth).sum()) < least or RARITY * rates[label] > truth.mean():
                continue
            found = cls(label, 0.0, weights.tolist())
            scores = found.scores(engine, log_p, rows)[given]
            threshold = _even_odds(scores, truth)
            before, after = (((scores > t) == truth).sum() for t in (math.log(0.5), threshold))
            if logspace.FLOOR < threshold < math.log(0.5) and after >= before:
                return found._replace(threshold=threshold)
        return None

    @torch.no_grad()
    def scores(self, engine: Engine, log_p: Tensor, rows: Ints) -> Floats:
        chunks = [slice(first, first + CHUNK) for first in range(0, len(rows), CHUNK)]
        found = [self._posterior(engine, log_p[c], rows[c]).log_partition for c in chunks]
        return torch.cat(found).cpu().numpy().clip(min=logspace.FLOOR)

    def applied(self, engine: Engine, log_p: Tensor, rows: Ints) -> Tensor:
        """The readings of these rows, corrected where their score passes the threshold."""
        passing = np.flatnonzero(self.scores(engine, log_p, rows) > self.threshold)
        log_p = log_p.clone()
        for first in range(0, len(passing), CHUNK):
            own = passing[first : first + CHUNK]
            for _ in range(2):  # The second round settles what mini-buckets leave in doubt.
                marginals = self._posterior(engine, log_p[own], rows[own]).marginals
                log_p[own] = logspace.log(marginals).where(log_p[own].isfinite(), -math.inf)
        return log_p

    def _posterior(self, engine: Engine, log_p: Tensor, rows: Ints) -> Posterior:
        keys = engine.encode(rows, [self.label] * len(rows)).to(log_p.device)
        weights, shares = log_p.new_tensor(self.weights), log_p.new_zeros(len(rows))
        return engine.posterior(log_p, weights, keys, 0, shares)


def _even_odds(scores: Floats, truth: Bools) -> float:
    """The score at which logistic regression gives a half. Platt's soft targets keep the fit
    finite where the scores part the examples cleanly. Low scores vary far more than high ones, so
    the fit is to their square roots."""
    roots = -np.sqrt(-scores.clip(max=0))
    targets = np.where(truth, 1 - 1 / (truth.sum() + 2), 1 / ((~truth).sum() + 2))
    mean, spread = roots.mean(), roots.std() + 1e-9

    def loss(line: Floats) -> float:
        logits = line[0] * (roots - mean) / spread + line[1]
        return float((np.logaddexp(0, logits) - targets * logits).sum())

    slope, shift = minimize(loss, np.zeros(2)).x
    return -(min(0.0, float(mean - shift * spread / slope)) ** 2) if slope > 0 else 0.0
