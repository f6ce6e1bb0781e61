"""Logarithms whose gradients stay finite and right where a probability is exactly zero."""

import math

import torch
from torch import Tensor

TINY = 1e-150
"""Added before a logarithm. In float64 it changes no sum that matters, and it cancels out of
the gradient as soon as the result is added to anything that is not zero."""

LOG_TINY = math.log(TINY)
FLOOR = LOG_TINY / 3
"""Below this, the logarithm of a sum over explanations is that of zero."""
LOG_ZERO = 2 * math.log(torch.finfo(torch.float64).tiny)
"""Its exponential is exactly zero, as that of minus infinity is, but times zero it is no NaN."""


def log(probability: Tensor) -> Tensor:
    return (probability + TINY).log()


def log_complement(weights: Tensor) -> Tensor:
    """log(1 - w), also at w = 1."""
    return (1 - weights).add(TINY**0.5).log()


def finite(log_p: Tensor) -> Tensor:
    return log_p.clamp(min=LOG_ZERO)
