"""Soft constraints: the normaliser in the likelihood of their weights.

A(z) is the chance that z breaks no constraint that is switched on. Left at that, the likelihood
could only gain from switching all of them off. So they reshape a prior: P(z) = q(z) A(z) / Z,
where q makes the symbols independent, with their overall frequencies, and Z is the sum of
q(z) A(z). A network gives p(z | x), which is p(x | z) q(z) up to a constant. The likelihood of
an example is therefore the sum of p(z | x) A(z) P(y | z), divided by Z.
"""

import math

import torch
from torch import Tensor, nn

from abl.inference.layers import Evaluator
from abl.kb.compilation.compiler import Circuit
from abl.tensors import constant

REMAINDER = 1e-9
"""What a broken soft constraint leaves of a world at least, so that every example can be judged."""


class Constraints(nn.Module):
    """`circuit` has no target clauses. In its one context, every observed symbol is empty."""

    def __init__(self, circuit: Circuit, perceived_inputs: int) -> None:
        super().__init__()
        self.evaluator = Evaluator(circuit, perceived_inputs)
        self.blank = constant([0])

    def normaliser(self, log_p: Tensor, weights: Tensor, slack: float) -> Tensor:
        """[..., 1]: log Z. For perceived symbols, q is the mean over these examples."""
        mean = torch.logsumexp(log_p.detach(), -3, keepdim=True) - math.log(log_p.shape[-3])
        inputs = self.evaluator.assemble(mean, weights, self.blank, None, slack)
        result: Tensor = self.evaluator(inputs)
        return result
