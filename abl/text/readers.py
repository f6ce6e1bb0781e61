"""Networks that give a text a logit for each label, and their training on given labels."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from abl.data.examples import Examples
from abl.inference.contraction import constant
from abl.kb.arrays import Floats, Ints
from abl.perception.feed import Feed
from abl.perception.text import Encoder, Pooled
from abl.progress import Progress, silent
from abl.settings import Settings
from abl.training.trainer import WEIGHT_DECAY, Learner, Plan, Trainer

FROZEN = Plan(steps=300, batch_size=128, learning_rate=0.5)
FINE_TUNING = Plan(steps=1000, batch_size=16, learning_rate=3e-5)
"""The least steps, and the defaults."""
EPOCHS = 5
HEAD_RATE = 0.02
"""Of the last layer while the encoder is fine-tuned."""
PENALTY = 0.005
"""Times the last layer's squared weights, against the summed loss of all the examples."""


class Reader(nn.Module):
    """A linear head for each label, on centred features or on an encoder that it owns."""

    def __init__(self, width: int, labels: int, encoder: Pooled | None = None) -> None:
        super().__init__()
        self.encoder = encoder
        self.centre = nn.Buffer(torch.zeros(width))
        self.scale = nn.Buffer(torch.tensor(width**0.5))
        self.head = nn.Linear(width, labels)

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.encoder(inputs) if self.encoder else inputs
        logits: Tensor = self.head((features - self.centre) / self.scale)
        return logits


class Texts:
    """The texts of some examples, encoded once for any number of readers."""

    def __init__(
        self,
        examples: Examples,
        settings: Settings,
        device: torch.device,
        progress: Progress = silent,
    ) -> None:
        self.settings, self.progress = settings, progress
        self.encoder = Encoder(settings.model, settings.fine_tune)
        used, slots = np.unique(examples.slots.max(1), return_inverse=True)
        inputs = self.encoder.inputs([examples.texts[slot] for slot in used], device, progress)
        self.feed = Feed(inputs, slots[:, None], device)

    @torch.no_grad()
    def read(self, reader: Reader, chosen: Ints) -> Floats:
        """[example, label]: probabilities."""
        batches = torch.tensor(chosen, device=self.feed.device).split(64)
        logits = torch.cat([reader.eval()(self.feed.bytes(batch)[:, 0]) for batch in batches])
        return logits.double().sigmoid().cpu().numpy()

    def train(
        self, chosen: Ints, labels: Floats, weights: Floats | None = None, title: str = "Training"
    ) -> Reader:
        """A new reader. `labels` is [example, label] for all the examples, and may be soft.
        `weights` is how much each example, or each of its labels, counts."""
        torch.manual_seed(self.settings.seed)
        reader = self._untrained(labels[chosen].mean(0).clip(1e-3, 1 - 1e-3))
        weights = np.ones((len(labels), 1)) if weights is None else weights
        learner = Lesson(reader, labels, weights, len(chosen)).to(self.feed.device)
        plan = self._plan(len(chosen))
        trainer = Trainer(learner, self.feed, chosen, plan, None, self.settings.seed)
        while trainer.done < plan.steps:
            trainer.run(math.ceil(plan.steps / 20))
            self.progress(title, trainer.done, plan.steps, "")
        return reader

    def _untrained(self, frequencies: Floats) -> Reader:
        if self.encoder.fine_tune:
            network = self.encoder.network()
            reader = Reader(network.width, len(frequencies), network)
        else:
            features = torch.from_numpy(self.feed.pixels)
            reader = Reader(features.shape[1], len(frequencies))
            reader.centre.copy_(features.mean(0))
            reader.scale.copy_(features.var(0, correction=0).sum().sqrt().clamp(min=1e-6))
        reader.head.bias.data.copy_(torch.tensor(frequencies).logit())
        return reader

    def _plan(self, count: int) -> Plan:
        settings, usual = self.settings, FINE_TUNING if self.encoder.fine_tune else FROZEN
        size = settings.batch_size or usual.batch_size
        steps = math.ceil((settings.epochs or EPOCHS) * count / size)
        steps = steps if settings.epochs else max(steps, usual.steps)
        return Plan(steps, size, settings.learning_rate or usual.learning_rate, round=1)


class Lesson(Learner):
    def __init__(self, reader: Reader, labels: Floats, weights: Floats, count: int) -> None:
        super().__init__()
        self.reader, self.penalty = reader, PENALTY / count
        self.labels, self.weights = (constant(a, torch.float32) for a in (labels, weights))

    def forward(self, images: Tensor, examples: Tensor) -> Tensor:
        losses = nn.functional.binary_cross_entropy_with_logits(
            self.reader(images[:, 0]), self.labels[examples], reduction="none"
        )
        penalty = self.penalty * self.reader.head.weight.square().sum()
        return (losses * self.weights[examples]).sum(1).mean() + penalty

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        head = {"params": list(self.reader.head.parameters()), "lr": rate, "weight_decay": 0}
        if not (encoder := self.reader.encoder):
            return [head]
        body = {"params": list(encoder.parameters()), "lr": rate, "weight_decay": WEIGHT_DECAY}
        return [{**head, "lr": HEAD_RATE}, body]
