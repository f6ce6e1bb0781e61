"""Equation 1: from indicator rows and weights to the chance that a label is derived."""

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor, nn

from abl import logspace
from abl.inference.contraction import Incidence, constant
from abl.kb.arrays import Bools
from abl.kb.matrices import Matrices


class IndicatorRows(nn.Module):
    """The distinct rows of all the matrices. Explanations with equal rows share the work."""

    def __init__(self, matrices: Matrices) -> None:
        super().__init__()
        count, step = matrices.rules, 1 << 15
        blocks = range(0, len(matrices.rows), step)
        bits = vstack([csr_array(matrices.unpacked(slice(b, b + step))) for b in blocks], "csr")
        self.derives: csr_array = bits[:, :count]
        self.certain: Bools = bits[:, [count]].toarray()[:, 0]
        self.indicator = Incidence(self.derives)
        self.in_doubt = constant(~self.certain, torch.float64)
        self.stops: Bools | None = None
        if matrices.has_cuts:
            self.stops = bits[:, matrices.first_cut : matrices.first_cut + count].toarray()
            self.ends = constant(self.stops | self.derives.toarray(), torch.float64)
            self.gives = constant(self.derives.toarray(), torch.float64)

    def equation_1(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """s = 1 - prod(1 - I w) for each row, and 1 - s to full precision."""
        if self.stops is not None:
            return self._with_cuts(weights)
        all_off = self.indicator(logspace.log_complement(weights)).exp() * self.in_doubt
        return 1 - all_off, all_off

    def _with_cuts(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The first clause that is on and derives the label or cuts decides the matter."""
        log_passed = self.ends * logspace.log_complement(weights)
        first = nn.functional.pad(log_passed[:, :-1], (1, 0)).cumsum(1).exp() * weights
        passed = log_passed.sum(1).exp()
        derived = (first * self.gives).sum(1) + passed * (1 - self.in_doubt)
        return derived, (first * (self.ends - self.gives)).sum(1) + passed * self.in_doubt

    def decisive(self, on: Bools) -> csr_array:
        """[row, rule]: the rule derives the label, and of the others in `on` none does."""
        derives = self.derives
        if self.stops is not None:
            stops = self.stops & on
            derives = csr_array(derives.toarray() & (np.cumsum(stops, 1) - stops == 0))
        others = np.repeat(derives @ (on * 1), np.diff(derives.indptr)) - on[derives.indices]
        if on.any():  # A rule by itself is judged on all that it derives.
            others += np.repeat(self.certain, np.diff(derives.indptr))
        decisive = csr_array(((others == 0) * 1.0, derives.indices, derives.indptr), derives.shape)
        decisive = decisive.copy()
        decisive.eliminate_zeros()
        return decisive
