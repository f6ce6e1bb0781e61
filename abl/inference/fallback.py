"""The fallback distribution f while a network is in training, before there is one to learn."""

import math

import torch
from torch import Tensor

from abl import logspace

GUESS = 0.05
"""Without a default, the most that one label gets."""


def explanation_floor(slack: float) -> float:
    """Explanations that weigh hardly more than the slack count as none. This is the logarithm."""
    return math.log(5 * slack) if slack else logspace.FLOOR


def fallback(is_default: Tensor | None, frequency: Tensor, slack: float) -> Tensor:
    """The chance of some labels where no rule derives one.

    The default label has it all but for the `slack`, which the others share by their `frequency`.
    Without a default the shares are kept small, so that a weight stays near how often its rule
    holds.
    """
    if is_default is None:
        return (frequency / 2).clamp(max=GUESS) * (slack > 0)
    return torch.lerp(
        slack * frequency.clamp(max=1), torch.full_like(frequency, 1 - slack), is_default
    )
