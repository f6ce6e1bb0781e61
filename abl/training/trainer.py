"""The training loop. It goes in rounds of a few steps. On a GPU, a round is one CUDA graph."""

import math
import warnings
import weakref
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from abl.kb.arrays import Ints
from abl.perception.augmentation import RandomAffine
from abl.perception.loader import Inputs, Loader
from abl.tensorfile import within
from abl.training.cuda_graph import CudaGraphStep
from abl.training.distributed import ProcessGroup
from abl.training.learners import Learner

SPARE_BYTES = 31 << 20
"""Once a block this large has been freed, glibc keeps a step's memory for the next one. Fetching
it from the system again can take a quarter of the step."""


@dataclass(frozen=True)
class Plan:
    steps: int
    batch_size: int
    learning_rate: float | None
    """None stands for the rate that suits each network."""
    decay: float = 0.7
    """The last share of the steps, over which the learning rate falls to nothing."""
    round: int = 16
    """Rule weights settle long before a network does, so they move once in this many steps."""

    def schedule(self) -> np.ndarray:
        """The share of the full learning rate at each step."""
        step = np.arange(self.steps)
        rising = np.minimum(1, (step + 1) / min(50, math.ceil(self.steps / 10)))
        return np.asarray(rising * np.minimum(1, (1 - step / self.steps) / self.decay))


class Trainer:
    """AdamW on shuffled epochs of `examples`, with one augmentation, or none, for each network.

    Batches, noise and learning rates depend on the seed and the step alone.
    """

    def __init__(
        self,
        learner: Learner,
        loader: Loader,
        examples: Ints,
        plan: Plan,
        seed: int,
        augmentations: Sequence[RandomAffine | None] = (),
        processes: ProcessGroup | None = None,
    ) -> None:
        self.learner, self.loader, self.examples, self.plan = learner, loader, examples, plan
        self.seed, self.done = seed, 0
        device, processes = loader.device, processes or ProcessGroup()
        self._augmentations = [(n, own.to(device)) for n, own in enumerate(augmentations) if own]
        torch.empty(SPARE_BYTES, dtype=torch.uint8)
        groups = learner.parameter_groups(plan.learning_rate)
        rates = np.outer(plan.schedule(), [group["lr"] for group in groups])
        self._schedule = torch.tensor(rates, dtype=torch.float32, device=device)
        self._now = self._schedule[0].clone()
        for number, group in enumerate(groups):
            group["lr"] = self._now[number]
        cuda = device.type == "cuda"
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True, capturable=cuda)
        self._part = processes.part(plan.batch_size)
        self._batches = torch.zeros(plan.round, plan.batch_size, dtype=torch.int64, device=device)
        self._rates = self._schedule.new_zeros(plan.round, len(groups))
        self._streamed = None if loader.resident else self._load(self._batches)
        self._total = torch.zeros((), dtype=torch.float64, device=device)
        self._replica: nn.Module = learner
        if processes.size > 1:
            # Every process has the buffers already. Newer torch renames the option.
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                self._replica = DistributedDataParallel(
                    learner, broadcast_buffers=False, find_unused_parameters=True
                )
        # Through a weak reference, so that a graph and its memory go as soon as its trainer does.
        # Under torchrun nothing is captured, also not by the process that runs the restarts.
        trainer, alone = weakref.proxy(self), ProcessGroup.current().size == 1
        self._step = CudaGraphStep(
            lambda: trainer._round(), lambda: trainer._changing(), capture=cuda and alone
        )

    def run(self, steps: int) -> float:
        """Take up to `steps` more steps, and return the mean loss at the ends of their rounds."""
        rounds = self._order(min(steps, self.plan.steps - self.done)).split(self.plan.round)
        torch.manual_seed(int(np.random.SeedSequence([self.seed, self.done]).generate_state(1)[0]))
        self.learner.train()
        self._total.zero_()
        for batches in filter(len, rounds):
            count = len(batches)
            self._batches[:count] = batches
            self._rates[:count] = self._schedule[self.done : self.done + count]
            if self._streamed:
                for buffer, items in zip(self._streamed, self._load(batches), strict=True):
                    buffer[:count] = items
            if count == self.plan.round:
                self._step()
            else:
                self._round(count)
            self.done += count
        return self._total.item() / len(rounds)

    def state(self) -> dict[str, Tensor]:
        """All that `restore` needs to go on exactly from here."""
        moments = {
            f"optimiser.{number}.{name}": value
            for number, state in self.optimiser.state_dict()["state"].items()
            for name, value in state.items()
        }
        weights = {f"learner.{name}": value for name, value in self.learner.state_dict().items()}
        return {"done": torch.tensor(self.done), **weights, **moments}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.done = int(state["done"])
        self.learner.load_state_dict(within(state, "learner."))
        parameters = [p for group in self.optimiser.param_groups for p in group["params"]]
        for number, parameter in enumerate(parameters):
            for name, value in within(state, f"optimiser.{number}.").items():
                like = self._now[0] if name == "step" else parameter  # Float32, on the device.
                self.optimiser.state[parameter][name] = torch.empty_like(like).copy_(value)

    def _changing(self) -> list[list[Tensor]]:
        """All that a round writes and the next one reads."""
        moments = [value for state in self.optimiser.state.values() for value in state.values()]
        weights = [group["params"] for group in self.optimiser.param_groups]
        saved = self.learner.state_dict(keep_vars=True).values()
        buffers = [t for t in saved if isinstance(t, Tensor) and not isinstance(t, nn.Parameter)]
        return [*weights, buffers, moments, [self._total]]

    def _order(self, steps: int) -> Tensor:
        """The next stretch of an endless sequence of shuffled epochs."""
        count, size = len(self.examples), self.plan.batch_size
        first, offset = divmod(self.done * size, count)
        epochs = range(first, first + (offset + steps * size) // count + 1)
        order = [np.random.default_rng([self.seed, e]).permutation(self.examples) for e in epochs]
        stretch = np.concatenate(order)[offset : offset + steps * size]
        return torch.from_numpy(stretch.reshape(steps, size)).to(self.loader.device)

    def _load(self, batches: Tensor) -> Inputs:
        """For each network, [step, example, item, ...]."""
        steps = [self.loader.batch(batch) for batch in batches[:, self._part]]
        return [torch.stack(items) for items in zip(*steps, strict=True)]

    def _round(self, steps: int | None = None) -> None:
        batches, streamed = self._batches[:steps, self._part], self._streamed
        for step, batch in enumerate(self.learner.prepare(batches)):
            inputs = [s[step] for s in streamed] if streamed else self.loader.batch(batches[step])
            for number, augmentation in self._augmentations:
                # It is drawn for the whole batch, so that the number of processes changes nothing.
                noise = inputs[number].new_empty(self.plan.batch_size, inputs[number].shape[1], 6)
                inputs[number] = augmentation(inputs[number], noise.uniform_(-1, 1)[self._part])
            self._now.copy_(self._rates[step])
            self.optimiser.zero_grad()
            loss = self._replica(inputs, batch)
            loss.backward()
            for group in (group for group in self.optimiser.param_groups if "l2" in group):
                weight = group["params"][0]  # The penalty spares the bias.
                weight.grad.add_(weight.detach(), alpha=2 * group["l2"] / len(self.examples))
            self.optimiser.step()
        self._total += loss.detach()
