"""The training loop's step for scikit-learn estimators, which take no gradients."""

import math
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor

from abl.perception.encoder import Readout
from abl.perception.estimators import Estimator
from abl.training.learners import Abduction
from abl.training.objectives import UNKNOWN, WEIGHT_RATE, Revising
from abl.training.trainer import Plan, Trainer

SEGMENT_ITEMS = 6000
"""An estimator is fitted on about this many items at a time, but for the last."""
EPOCHS, START_STEPS = 6, 12
WEIGHING_STEPS, WEIGHED_EXAMPLES = 10, 256


def plan(examples: int, items_each: int, epochs: float | None) -> Plan:
    """Each step takes one segment of the examples."""
    segments = min(examples, max(2, examples * items_each // SEGMENT_ITEMS))
    steps = math.ceil((epochs or EPOCHS) * segments)
    return Plan(steps, math.ceil(examples / segments), None, round=1)


class EstimatorTrainer(Trainer):
    """A step revises a batch and fits the estimators afresh on it, and on the symbol labels. So
    each batch is read by estimators that were fitted on others, and do not just repeat its last
    labels. The last step fits on all the examples."""

    learner: Abduction

    def _round(self, steps: int | None = None) -> None:
        learner, batch = self.learner.eval(), self._batches[0]
        objective = cast(Revising, learner.objective)
        taught = np.unique(self.examples[learner.given.taught[self.examples]])[:SEGMENT_ITEMS]
        if self.done == 0 and len(taught) and not any(e.fitted for e in self._estimators):
            examples = batch.new_tensor(taught)
            self._fit(examples, learner.given.given[examples])
        chosen = self.examples if self.done + 1 == self.plan.steps else batch.cpu().numpy()
        examples = batch.new_tensor(np.union1d(chosen, taught))
        log_p = torch.cat([self._read(part) for part in examples.split(len(batch))])
        self._weigh(log_p, examples)
        values = []
        for own, part in zip(log_p.split(len(batch)), examples.split(len(batch)), strict=True):
            looks = partial(learner.features, self.loader.batch(part), part)
            values.append(objective.revise(own, part, looks))
        revised = torch.cat(values)
        self._fit(examples, revised.where(revised != UNKNOWN, learner.given.given[examples]))

    @property
    def _estimators(self) -> list[Estimator]:
        return cast(list[Estimator], list(self.learner.encoder.networks))

    def _read(self, examples: Tensor) -> Tensor:
        log_p = self.learner.encoder(self.loader.batch(examples)).log_softmax(-1, torch.float64)
        return self.learner.given.fill(log_p, examples, taught=True)

    def _weigh(self, log_p: Tensor, examples: Tensor) -> None:
        """A few gradient steps for the rules' weights, if the objective trains them."""
        objective = cast(Revising, self.learner.objective)
        self._now.fill_(WEIGHT_RATE)
        for _ in range(WEIGHING_STEPS):
            some = torch.randperm(len(examples))[:WEIGHED_EXAMPLES]
            if (weighing := objective.weighing(log_p[some], examples[some])) is not None:
                self.optimiser.zero_grad()
                weighing.backward()
                self.optimiser.step()
                objective.loss.equation_3()
        targets = objective.targets.take(examples[some])
        self._total += objective.loss.surprisal(log_p[some], objective.weights, targets).mean()

    def _fit(self, examples: Tensor, values: Tensor) -> None:
        """`values` is [example, symbol]."""
        encoder, values = self.learner.encoder, values.where(self.learner.given.seen[examples], -1)
        for number, inputs in enumerate(self.loader.batch(examples)):
            own = [values[:, h.positions].flatten() for h in encoder.heads if h.network == number]
            self._estimators[number].fit(encoder.items(number, inputs), torch.stack(own, 1))
            encoder.readouts[number] = Readout(encoder.places[number].shape[1]).to(values.device)
