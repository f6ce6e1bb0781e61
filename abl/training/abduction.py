"""Perception and rule weights, learned together."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from abl import logspace
from abl.data.examples import Examples
from abl.inference.base import Guide
from abl.inference.contraction import constant
from abl.kb.arrays import Ints
from abl.loss import AbductionLoss, Targets
from abl.perception.encoder import Perception
from abl.perception.feed import Feed, as_floats
from abl.training.trainer import WEIGHT_DECAY, Learner

WEIGHT_RATE = 0.02


class Cells(nn.Module):
    """What a table says of the perceived symbols besides their images."""

    def __init__(self, examples: Examples, perceived: list[int], sizes: list[int]) -> None:
        super().__init__()
        seen, values = examples.slots[:, perceived] >= 0, examples.values[:, perceived]
        self.plain = bool(seen.all() and np.isnan(values).all())
        self.seen, self.given = constant(seen, torch.bool), constant(np.nan_to_num(values, nan=-1))
        self.values = constant(np.arange(max(sizes)))
        counts = torch.tensor(sizes, dtype=torch.float64)[:, None]
        self.uniform = constant(((self.values < counts) / counts).log(), torch.float64)

    def fill(self, log_p: Tensor, examples: Tensor, *, taught: bool) -> Tensor:
        """A symbol without an image has its given value, or any. If `taught`, so has a symbol
        whose image comes with its true reading."""
        if self.plain:
            return log_p
        seen, given = self.seen[examples, :, None], self.given[examples, :, None]
        stated = torch.where(given >= 0, (given == self.values).double().log(), self.uniform)
        return torch.where(seen & (given < 0) if taught else seen, log_p, stated)

    def supervision(self, log_p: Tensor, examples: Tensor) -> Tensor:
        """[example]: cross-entropy on the images whose true reading is given."""
        given = self.given[examples]
        right = log_p.gather(-1, given.clamp(min=0)[..., None])[..., 0]
        return -torch.where(self.seen[examples] & (given >= 0), right, 0).sum(1)

    @torch.no_grad()
    def read(self, perception: Perception, feed: Feed, chosen: Ints) -> Tensor:
        """[example, symbol, value]: log probabilities, as they are used to predict."""
        perception.eval()
        parts = []
        for batch in feed.in_order(chosen):
            log_p = perception(as_floats(feed.bytes(batch))).log_softmax(-1, dtype=torch.float64)
            parts.append(self.fill(log_p, batch, taught=False))
        return torch.cat(parts)


class Lesson(NamedTuple):
    examples: Tensor
    guide: Guide | None
    """Without one, the loss is taken as it is written."""
    weighing: bool
    """Whether the rules' weights move too."""


class Abduction(Learner):
    """With `balanced`, a penalty keeps every value of a symbol in use."""

    def __init__(
        self, perception: Perception, loss: AbductionLoss, cells: Cells, targets: Targets
    ) -> None:
        super().__init__()
        self.perception, self.loss, self.cells, self.targets = perception, loss, cells, targets
        self.balanced = False
        pooling = torch.zeros(len(perception.groups), len(cells.uniform), dtype=torch.float64)
        for number, group in enumerate(perception.groups):
            pooling[number, group] = 1 / len(group)
        self.pooling = constant(pooling, torch.float64)
        self.uniform = constant(pooling @ cells.uniform.cpu().exp(), torch.float64)

    def lessons(self, batches: Tensor) -> list[Lesson]:
        if self.loss.objective == "paper":
            return [Lesson(examples, None, True) for examples in batches]
        guides = self.loss.guides(self.targets.take(batches.flatten()), len(batches))
        steps = zip(batches, guides, strict=True)
        return [Lesson(examples, guide, guide is guides[-1]) for examples, guide in steps]

    def forward(self, images: Tensor, lesson: Lesson) -> Tensor:
        log_p = self.perception(images).log_softmax(-1, dtype=torch.float64)
        known = self.cells.fill(log_p, lesson.examples, taught=True)
        loss = self._by_rules(known, lesson)
        if not self.cells.plain:
            loss = loss + self.cells.supervision(log_p, lesson.examples).mean()
        if not self.balanced:
            return loss
        usage: Tensor = self.pooling @ log_p.exp().mean(0)
        return loss - (self.uniform * (usage + 1e-6).log()).sum()

    def _by_rules(self, log_p: Tensor, lesson: Lesson) -> Tensor:
        """It has the gradients of the mean of `AbductionLoss.per_example`."""
        loss, (examples, guide, weighing) = self.loss, lesson
        if guide is None:
            return loss.per_example(log_p, self.targets.take(examples)).mean()
        log_p = logspace.finite(log_p)
        weighted = loss.abduced(log_p, guide) * log_p
        if not weighing and self.targets.labelled is None:
            return weighted.sum() * (-1 / len(examples))
        each, targets = -weighted.sum((1, 2)), self.targets.take(examples)
        if weighing:
            each = each + loss.equation_4(log_p.detach(), loss.weights, loss.leak, targets)
        if targets.labelled is not None:
            each = torch.where(targets.labelled, each, loss.unlabelled(log_p, targets))
        return each.mean()

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        network = [p for p in self.perception.parameters() if p.requires_grad]
        return [
            {"params": network, "lr": rate, "weight_decay": WEIGHT_DECAY},
            {"params": [self.loss.weights], "lr": WEIGHT_RATE, "weight_decay": 0},
        ]
