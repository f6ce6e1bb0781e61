"""What classic abductive learning retrains on its revised labels: networks, or estimators."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from abl.kb.arrays import Ints
from abl.perception.encoder import Perception
from abl.perception.estimators import Estimator
from abl.perception.feed import Feed, as_floats
from abl.perception.jitter import Jitter
from abl.training.trainer import Learner, Plan, Trainer

UNKNOWN = -1
SMOOTHING = 0.2
"""Revised labels are often wrong, so a network is kept from growing sure of them."""
SHARPENING = 2
FIRST_STEPS = 100


class Pupil(ABC):
    """`labels` is [example, symbol] for all examples, and UNKNOWN where there is none to teach."""

    def __init__(self, perception: Perception, feed: Feed, labels: Tensor) -> None:
        self.perception, self.feed, self.labels = perception, feed, labels

    def begin(self, chosen: Ints) -> None:
        """Learn from the images whose true reading is given."""
        self.teach(chosen)

    @abstractmethod
    def teach(self, chosen: Ints) -> None:
        """Learn from the labels that these examples now have."""

    @abstractmethod
    def finish(self, chosen: Ints) -> None:
        """Called once, with all the training examples."""

    @abstractmethod
    def describe(self, network: nn.Module, images: Tensor) -> Tensor:
        """[image, feature]."""

    @torch.no_grad()
    def features(self, chosen: Ints) -> Tensor:
        """[example, symbol, feature]. Each network's lie in a block of their own."""
        images = as_floats(self.feed.bytes(torch.tensor(chosen, device=self.feed.device)))
        perception, blocks = self.perception.eval(), []
        for network, group in zip(perception.networks, perception.groups, strict=True):
            own = images[:, group].transpose(0, 1).flatten(0, 1)
            if own.shape[-1] != perception.size:
                own = nn.functional.interpolate(own, (perception.size,) * 2, mode="bilinear")
            blocks.append(self.describe(network, own))
        joined = torch.unflatten(torch.block_diag(*blocks), 0, (-1, len(chosen)))
        return joined[perception.in_order].transpose(0, 1)


class Supervised(Learner):
    def __init__(self, perception: Perception, labels: Tensor) -> None:
        super().__init__()
        self.perception, self.labels = perception, labels

    def forward(self, images: Tensor, examples: Tensor) -> Tensor:
        log_p, labels = self.perception(images).log_softmax(-1), self.labels[examples]
        possible = log_p.isfinite()
        log_p = log_p.masked_fill(~possible, 0)
        own = log_p.gather(-1, labels.clamp(min=0)[..., None])[..., 0]
        smoothed: Tensor = own.lerp(log_p.sum(-1) / possible.sum(-1), SMOOTHING)
        return -(smoothed * (labels != UNKNOWN)).mean()


class NetworkPupil(Pupil):
    """Goes on from where it was, with one pass over each new set of labels."""

    def __init__(
        self,
        perception: Perception,
        feed: Feed,
        labels: Tensor,
        plan: Plan,
        jitter: Jitter | None,
        seed: int,
    ) -> None:
        super().__init__(perception, feed, labels)
        learner = Supervised(perception, labels).to(feed.device)
        self.trainer = Trainer(learner, feed, np.zeros(0, int), plan, jitter, seed)

    def begin(self, chosen: Ints) -> None:
        main = self.trainer
        plan = replace(main.plan, steps=FIRST_STEPS)
        Trainer(main.learner, self.feed, chosen, plan, main.jitter, main.seed).run(plan.steps)

    def teach(self, chosen: Ints) -> None:
        self.trainer.examples = chosen
        self.trainer.run(max(1, len(chosen) // self.trainer.plan.batch_size))

    def finish(self, chosen: Ints) -> None:
        """Smoothing leaves it far less sure than it is right, which would mislead the audit."""
        for tensor in self.perception.readouts.buffers():
            tensor.mul_(SHARPENING)

    def describe(self, network: nn.Module, images: Tensor) -> Tensor:
        """What the last linear layer reads or, without one, the outputs."""
        read: list[Tensor] = []
        layers = [module for module in network.modules() if isinstance(module, nn.Linear)]
        hooks = [m.register_forward_pre_hook(lambda _, x: read.append(x[0])) for m in layers[-1:]]
        outputs = network(images)
        for hook in hooks:
            hook.remove()
        return (read[-1] if read else outputs).flatten(1)


class EstimatorPupil(Pupil):
    """Is fitted afresh on each new set of labels, and at last on all."""

    def teach(self, chosen: Ints) -> None:
        positions = torch.tensor(chosen, device=self.feed.device)
        images, labels = self.feed.bytes(positions), self.labels[positions]
        for network, group in zip(self.perception.networks, self.perception.groups, strict=True):
            known = labels[:, group] != UNKNOWN
            if not known.any():
                continue
            own, size = images[:, group][known], self.perception.size
            if own.shape[-1] != size:
                own = nn.functional.interpolate(own.float(), (size, size), mode="bilinear").byte()
            cast(Estimator, network).fit(own.flatten(1), labels[:, group][known])

    def finish(self, chosen: Ints) -> None:
        self.teach(chosen)

    def describe(self, network: nn.Module, images: Tensor) -> Tensor:
        return images.flatten(1)
