"""The training step of `abl train`, and the bare supervised step to hold it against."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from abl import AbductionLoss, Examples, Rules, Settings
from abl.perception.encoder import Encoder, load
from abl.perception.given import GivenValues
from abl.perception.loader import Inputs
from abl.perception.specs import ParameterGroup, choose_specs
from abl.progress import silent
from abl.tasks.sources import built_in, rule_file
from abl.training.cuda_graph import WARM_UP_STEPS
from abl.training.learners import Abduction, Learner
from abl.training.objectives import WEIGHT_RATE, Safe
from abl.training.trainer import Plan, Trainer

Stepper = Callable[[int], object]
"""Takes that many training steps, and returns when the device has finished them."""


class Bare(Learner):
    """Cross-entropy on made-up symbol labels: the least that training this network can cost."""

    def __init__(self, encoder: Encoder, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.encoder = encoder
        self.labels = torch.nn.Buffer(torch.randint(encoder.sizes[0], shape))

    def forward(self, inputs: Inputs, examples: Tensor) -> Tensor:
        logits, labels = self.encoder(inputs), self.labels.index_select(0, examples)
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())

    def parameter_groups(self, rate: float | None) -> list[ParameterGroup]:
        return self.encoder.parameter_groups(rate)


class Rig:
    """One task's rules, wrong ones included, and examples. Neither side augments its images."""

    def __init__(self, task: str, digits: int, batch_size: int, device: str) -> None:
        self.rules = Rules(rule_file(task, digits))
        self.task = built_in(task, self.rules, digits, 0, silent)
        self.examples: Examples = self.task.train
        self.perceived, self.device = self.examples.perceived, torch.device(device)
        self.specs = choose_specs(self.rules, self.examples, Settings("lenet5"))
        self.loader = load(self.rules, self.specs, self.examples, self.device)
        self.plan = Plan(200_000, batch_size, 1e-3)

    def network(self, seed: int = 0) -> Encoder:
        torch.manual_seed(seed)
        return Encoder(self.rules, self.specs, self.loader).to(self.device)

    def ours(self, *, restarting: bool = False) -> Stepper:
        """The main run, or else a restart that has the dearer of the two styles."""
        loss = AbductionLoss(self.rules, labels=self.examples.targets).to(self.device)
        given = GivenValues(self.rules, self.examples, self.perceived)
        learner = Abduction(self.network(), Safe(loss, loss.encode(self.examples.targets)), given)
        if not restarting:
            return self._stepper(learner, self.plan)
        learner.balanced, self._restart = True, learner.objective.restarting(self.plan.batch_size)
        return self._stepper(learner, replace(self.plan, round=self._restart.__enter__()))

    def bare(self) -> Stepper:
        return self._stepper(Bare(self.network(), self.examples.slots.shape), self.plan)

    def own_loop(self, *, abducing: bool) -> Stepper:
        """A loop as docs/api.md has it, with `AbductionLoss` on plain labels or cross-entropy."""
        network, random = self.network(), np.random.default_rng(0)
        groups, labels = network.parameter_groups(1e-3), self.examples.targets
        bare = Bare(network, self.examples.slots.shape).to(self.device)
        if abducing:
            loss = AbductionLoss(self.rules, labels=labels).to(self.device)
            groups.append({"params": [loss.weights], "lr": WEIGHT_RATE, "weight_decay": 0})
        optimiser = torch.optim.AdamW(groups, fused=True)

        def run(steps: int) -> float:
            for rows in random.integers(len(labels), size=(steps, self.plan.batch_size)):
                inputs = self.loader.batch(batch := torch.from_numpy(rows).to(self.device))
                optimiser.zero_grad()
                if abducing:
                    value = loss(network(inputs), [labels[row] for row in rows.tolist()])
                else:
                    value = bare(inputs, batch)
                value.backward()
                optimiser.step()
            return value.item()

        return run

    def _stepper(self, learner: Learner, plan: Plan) -> Stepper:
        everything = np.arange(len(self.examples))
        return Trainer(learner.to(self.device), self.loader, everything, plan, 0).run


def compare(
    steppers: Mapping[str, Stepper], seconds: float, clock: Callable[[], float] = time.perf_counter
) -> dict[str, float]:
    """The median seconds a step. The sides take turns, so that a change in load hits them all."""

    def timed(name: str, steps: int) -> float:
        started = clock()
        steppers[name](steps)
        return (clock() - started) / steps

    turns, lengths = 11, {}
    for name in steppers:
        timed(
            name,
            (WARM_UP_STEPS + 2) * Plan.round if timed(name, 1) < 5 and timed(name, 1) < 0.1 else 1,
        )
        affordable = seconds / turns / timed(name, 2)
        unit = Plan.round if affordable > 1 else 1
        lengths[name] = unit * max(1, round(affordable / unit))
    times = [[timed(name, lengths[name]) for name in steppers] for _ in range(turns)]
    return dict(zip(steppers, np.median(times, 0).tolist(), strict=True))
