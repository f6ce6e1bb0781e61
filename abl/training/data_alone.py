"""Supervised training on the labels, without the rules."""

from dataclasses import replace

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor, nn

from abl.kb.arrays import Floats, Ints
from abl.perception.data_only import DataOnlyNetwork
from abl.perception.loader import Inputs
from abl.perception.specs import ParameterGroup
from abl.tensors import constant
from abl.training.learners import Learner
from abl.training.run import Point, TrainingRun
from abl.training.stage import Stage


class Supervised(Learner):
    """Cross-entropy against `answers`, each of which counts by its `trust`."""

    def __init__(self, network: DataOnlyNetwork, answers: Ints, trust: Floats) -> None:
        super().__init__()
        self.network = network
        self.answers, self.trust = constant(answers.clip(min=0)), constant(trust, torch.float32)

    def forward(self, inputs: Inputs, examples: Tensor) -> Tensor:
        log_p = self.network(inputs, examples).transpose(1, 2)
        each = nn.functional.nll_loss(log_p, self.answers[examples], reduction="none")
        return (each * self.trust[examples]).sum(1).mean()

    def parameter_groups(self, rate: float | None) -> list[ParameterGroup]:
        return self.network.parameter_groups(rate)


def train_data_alone(
    run: TrainingRun, answers: Ints, outputs: int, trust: Floats | float = 1.0
) -> DataOnlyNetwork:
    """With the same backbones, batches and augmentation as the rules got, for as many steps.

    `answers` is [example, question], with -1 for none. One question has `outputs` classes, or
    each of a set's `outputs` members is a question with the answers 0 and 1.
    """
    is_set, trust = run.rules.is_set, trust * (answers >= 0) * 1.0
    chosen = run.training[trust[run.training].any(1)]
    torch.manual_seed(run.seed())
    taught = run.examples.take(run.training)
    network = DataOnlyNetwork.untrained(run.rules, run.specs, run.loader, taught, outputs)
    if not network.columns:
        truth = answers[chosen] == (1 if is_set else np.arange(outputs))
        shares = truth.mean(0).clip(1e-3, 1 - 1e-3)
        network.encoder.start_at(torch.tensor(logit(shares) if is_set else np.log(shares)))
    network.to(run.device).attend(run.examples)
    watched = answers[run.watched]

    def measure() -> Point:
        guesses = network.answers_from(run.loader, run.watched).argmax(-1)
        return {"accuracy": float((guesses == watched).all(1).mean())}

    def losses() -> Floats:
        p = network.answers_from(run.loader, run.watched)
        right = np.take_along_axis(p, watched[..., None], -1)[..., 0]
        return np.asarray(-np.log(right * (watched >= 0) + 1e-4).sum(1))

    learner, plan = Supervised(network, answers, trust).to(run.device), run.plan()
    plan = replace(plan, steps=plan.steps + run.start_steps)
    stage = Stage(run, "baseline", learner, chosen, plan, measure, losses)
    stage.train(stage.saved())
    return network
