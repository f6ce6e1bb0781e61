"""Equation 1, a noisy-OR: s(z, y) = 1 - prod_r (1 - I_y[z, r] w_r)."""

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor, nn

from abl import logspace
from abl.inference.contraction import Incidence
from abl.kb.arrays import Bools
from abl.kb.matrices import Indicators
from abl.tensors import constant


class IndicatorRows(nn.Module):
    """The distinct rows of all the matrices. Explanations with equal rows share the work."""

    def __init__(self, indicators: Indicators) -> None:
        super().__init__()
        self.indicators, count, step = indicators, indicators.rules, 1 << 15
        blocks = (slice(first, first + step) for first in range(0, len(indicators.rows), step))
        bits = vstack([csr_array(indicators.unpacked(block)) for block in blocks], "csr")
        self.derives: csr_array = bits[:, :count]
        """[row, weighted rule]."""
        self.certain: Bools = bits[:, [count]].toarray()[:, 0]
        """[row]: a trusted clause derives the label."""
        self.indicator = Incidence(self.derives)
        self.in_doubt = constant(~self.certain, torch.float64)
        self.has_cuts = indicators.has_cuts
        if self.has_cuts:
            stops = bits[:, indicators.first_cut : indicators.first_cut + count].toarray()
            self.ends = constant(stops | self.derives.toarray(), torch.float64)
            self.gives = constant(self.derives.toarray(), torch.float64)
        self.explanations = csr_array(
            (np.arange(1, len(indicators.world) + 1), (indicators.world, indicators.label)),
            (len(indicators.any_row), len(indicators.labels)),
        )
        """[world, label]: the position of that explanation, counted from 1."""

    def equation_1(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """s for each row, and 1 - s to full precision."""
        if self.has_cuts:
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
