"""The rule weights that maximise Equation 4 on all examples at once."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from abl.loss import AbductionLoss, Targets
from abl.progress import Progress

STEPS = 80
TOLERANCE = 1e-3
SLACK = 1e-9
"""Next to none, so that a weight is the rate at which its rule holds."""
LEAK_COST = 0.005
"""Where a leak and the rules' weights would explain the labels equally well, the rules do."""

Batch = tuple[Tensor, Targets]
Watch = Callable[[Tensor, float], None]
"""Called at each step with the weights and the mean loss."""


def recording(points: list[dict[str, Any]], progress: Progress) -> Watch:
    """Add each step to `points`, for history.json, and show it."""

    def watch(weights: Tensor, loss: float) -> None:
        rounded = [round(weight, 4) for weight in weights.tolist()]
        points.append({"step": len(points), "loss": loss, "weights": rounded})
        progress("Weighing the rules", len(points), len(points) + 20, "")

    return watch


def refit(
    trained: AbductionLoss,
    batches: Sequence[Batch],
    starting: Sequence[float],
    watch: Watch,
) -> tuple[Tensor, float]:
    """The weights and the leak. Each starting weight counts as one more example of its rule.

    The leak lets a label other than the default occur where no rule derives one. Without it,
    wrong rules would be paid for covering mislabelled examples and the gaps of missing rules.
    """
    trained.desaturate(*batches[0])
    loss = copy.copy(trained)
    loss.slack = SLACK
    weights = trained.weights.detach().clamp(1e-3, 1 - 1e-3).requires_grad_()
    leak = trained.leak.clone().requires_grad_()
    prior = weights.new_tensor(starting)
    examples = sum(len(log_p) for log_p, _ in batches)

    def evaluate() -> float:
        cost = torch.nn.functional.binary_cross_entropy(weights, prior, reduction="sum")
        (cost + LEAK_COST * examples * leak).backward()
        total = 0.0
        for log_p, targets in batches:
            each = loss.equation_4(log_p, weights, leak, targets)
            each.sum().backward()
            total += each.sum().item()
        return total / examples

    # Rprop goes by the signs of the gradients, so rare rules settle as fast as common ones.
    optimiser = torch.optim.Rprop([weights, leak], 0.02, (0.5, 1.3), (1e-5, 0.1))
    # The weights settle first: while they are too low, any leak looks useful.
    calm, settling = 0, leak.item() == 0 and loss.default is not None
    for step in range(STEPS):
        before = torch.cat([weights, leak[None]]).detach()
        optimiser.zero_grad()
        watch(before[:-1], evaluate())
        if settling:
            leak.grad = None
        optimiser.step()
        weights.data.clamp_(1e-6, 1 - 1e-6)
        leak.data.clamp_(0, 1)
        moved = (torch.cat([weights, leak[None]]) - before).abs().max()
        settling &= bool(moved > 10 * TOLERANCE) and step < STEPS // 3
        if (calm := calm + 1 if moved < TOLERANCE else 0) == 3:
            break
    return weights.detach(), leak.item()
