"""Objectives: from a batch's readings and labels to a training signal.

`safe` and `paper` sum over all explanations (Yang et al., AAAI 2024). The others are classic
abductive learning (Zhou, 2019): they revise each reading to one explanation, and train on that.
`log_p` is [example, perceived symbol, value], in float64.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from abl import logspace
from abl.inference.base import Marginals
from abl.loss import AbductionLoss, Targets
from abl.training import similarity
from abl.training.revision import Reviser

UNKNOWN = -1
SMOOTHING, TEMPERATURE = 0.2, 2
"""Revised labels are often wrong, so they are smoothed. A network that fits them at this
temperature is still about as sure as it is right."""

WEIGHT_RATE = 0.02
"""The learning rate of the rules' weights."""
POOLED_STEPS, POOLED_RATE = 8, 0.08
"""In a restart the weights must keep up with the network. Moving them once in so many steps, by
the readings of all those and at this rate, does as well as moving them in every step."""

Features = Callable[[], Tensor]
"""Gives [example, symbol, feature]: how the batch's items look to the encoder."""


class Batch(NamedTuple):
    examples: Tensor
    marginals: Marginals | None = None
    weighing: bool = True
    """Whether the rules' weights move in this step."""
    pool: list[tuple[Tensor, Tensor]] | None = None
    """If they move by the whole round: the readings and the examples of its steps so far."""


class Objective(nn.Module):
    """`targets` are those of all the examples."""

    def __init__(self, loss: AbductionLoss, targets: Targets) -> None:
        super().__init__()
        self.loss, self.targets, self.weight_rate = loss, targets, WEIGHT_RATE

    @contextmanager
    def restarting(self, batch_size: int) -> Iterator[int]:
        """Train a restart inside this, in rounds of as many steps as it gives."""
        yield 1

    @property
    def weights(self) -> Tensor:
        """How far each doubtful rule is believed."""
        return self.loss.weights.detach()

    def prepare(self, batches: Tensor) -> Sequence[Batch]:
        """The work of a round, [step, example], that needs no network. Weights move at its end."""
        self.loss.equation_3()
        return [Batch(own, None, step == len(batches)) for step, own in enumerate(batches, 1)]

    def forward(self, log_p: Tensor, batch: Batch, features: Features) -> Tensor:
        """The mean loss."""
        raise NotImplementedError


class Paper(Objective):
    """Equation 6 trains both the network and the weights, in every step."""

    def forward(self, log_p: Tensor, batch: Batch, features: Features) -> Tensor:
        return self.loss.per_example(log_p, self.targets.take(batch.examples)).mean()


class Safe(Objective):
    """Cross-entropy against the marginals of Equation 6 trains the network, and Equation 4 the
    weights. The gradients are those of the mean of `AbductionLoss.per_example`."""

    _pooling = False

    @contextmanager
    def restarting(self, batch_size: int) -> Iterator[int]:
        keys = self.targets.keys
        if not self.loss.engine.is_light(
            keys[:1].expand(POOLED_STEPS * batch_size, *keys[0].shape)
        ):
            yield 1
            return
        self._pooling, self.weight_rate = True, POOLED_RATE
        yield POOLED_STEPS
        self._pooling, self.weight_rate = False, WEIGHT_RATE

    def prepare(self, batches: Tensor) -> Sequence[Batch]:
        prepared = self.loss.prepared(self.targets.take(batches.flatten()), len(batches))
        pool: list[tuple[Tensor, Tensor]] | None = [] if self._pooling else None
        steps = zip(batches, prepared, strict=True)
        return [Batch(examples, own, own is prepared[-1], pool) for examples, own in steps]

    def forward(self, log_p: Tensor, batch: Batch, features: Features) -> Tensor:
        loss, (examples, marginals, weighing, pool) = self.loss, batch
        assert marginals
        log_p = logspace.finite(log_p)
        weighted = loss.abduced(log_p, marginals) * log_p
        if self.targets.labelled is None:
            mean = weighted.sum() * (-1 / len(examples))
        else:
            each = loss.where_labelled(-weighted.sum((1, 2)), log_p, self.targets.take(examples))
            mean = each.mean()
        pool = [] if pool is None else pool
        pool.append((log_p.detach(), examples))
        if not weighing:
            return mean
        readings, examples = map(torch.cat, zip(*pool, strict=True))
        each = loss.equation_4(readings, loss.weights, targets := self.targets.take(examples))
        return mean + (each if targets.labelled is None else each.where(targets.labelled, 0)).mean()


class Revising(Objective):
    """Smoothed cross-entropy against one revised reading of each example."""

    def revise(self, log_p: Tensor, examples: Tensor, features: Features) -> Tensor:
        """Values [example, symbol], and UNKNOWN throughout for an example with no revision."""
        raise NotImplementedError

    def weighing(self, log_p: Tensor, examples: Tensor) -> Tensor | None:
        """The loss that trains the rules' weights, if they are trained."""
        return None

    def forward(self, log_p: Tensor, batch: Batch, features: Features) -> Tensor:
        values = self.revise(log_p.detach(), batch.examples, features)
        possible = log_p.isfinite()
        tempered = (log_p / TEMPERATURE).log_softmax(-1).masked_fill(~possible, 0)
        own = tempered.gather(-1, values.clamp(min=0)[..., None])[..., 0]
        smoothed = own.lerp(tempered.sum(-1) / possible.sum(-1), SMOOTHING)
        loss: Tensor = -(smoothed * (values != UNKNOWN)).sum(1).mean()
        weighing = self.weighing(log_p.detach(), batch.examples) if batch.weighing else None
        return loss if weighing is None else loss + weighing


class FewestChanges(Revising):
    """ABL: the likeliest of the explanations that change the fewest symbols. Every rule is
    believed."""

    def __init__(self, loss: AbductionLoss, targets: Targets, reviser: Reviser) -> None:
        super().__init__(loss, targets)
        self.reviser = reviser

    @property
    def weights(self) -> Tensor:
        return torch.ones_like(self.loss.weights)

    def revise(self, log_p: Tensor, examples: Tensor, features: Features) -> Tensor:
        candidates = self.reviser.candidates(log_p, examples.cpu().numpy())
        values = np.full(log_p.shape[:2], UNKNOWN)
        values[[len(own) > 0 for own in candidates]] = np.concatenate(candidates)
        return torch.from_numpy(values).to(log_p.device)


class MostSimilar(FewestChanges):
    """ABLSim: of the explanations with nearly the fewest changes, those under which items with
    the same value look most alike."""

    def revise(self, log_p: Tensor, examples: Tensor, features: Features) -> Tensor:
        candidates = self.reviser.candidates(log_p, examples.cpu().numpy(), similarity.CANDIDATES)
        values = np.full(log_p.shape[:2], UNKNOWN)
        if len(usable := np.flatnonzero([len(own) for own in candidates])):
            looks = features().cpu()
            for group in np.array_split(usable, max(1, len(usable) // similarity.GROUP)):
                own = [candidates[example] for example in group]
                values[group] = similarity.most_similar(own, log_p[group].cpu(), looks[group])
        return torch.from_numpy(values).to(log_p.device)


class StochasticEM(Revising):
    """A draw from each symbol's posterior, under weights that Equation 4 trains."""

    def revise(self, log_p: Tensor, examples: Tensor, features: Features) -> Tensor:
        posterior = self.loss.explaining(log_p, self.targets.take(examples)).marginals
        drawn = (posterior / torch.empty_like(posterior).exponential_()).argmax(-1)
        return drawn.where(posterior.any(-1), UNKNOWN)

    def weighing(self, log_p: Tensor, examples: Tensor) -> Tensor:
        return self.loss.surprisal(log_p, self.loss.weights, self.targets.take(examples)).mean()
