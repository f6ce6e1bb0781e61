"""The training of the networks for one set of examples: the race, the run, and the baseline."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.special import entr
from torch import Tensor

from abl.data.examples import Examples
from abl.eyes import Eyes
from abl.guard.baseline import end_to_end
from abl.guard.features import class_numbers, features
from abl.guard.network import EndToEnd
from abl.kb.arrays import Bools, Ints
from abl.kb.rules import Rules
from abl.loss import AbductionLoss, Targets
from abl.networks import Architecture
from abl.perception import Jitter, Perception
from abl.predictions import Predictions
from abl.progress import Progress
from abl.reasoning import Beliefs
from abl.settings import Settings
from abl.training.abduction import Abduction, Cells
from abl.training.checkpoint import Checkpoints
from abl.training.feed import Feed
from abl.training.race import Race
from abl.training.team import SOLO, Team
from abl.training.trainer import Learner, Plan, Trainer

BATCH_IMAGES = 128
EPOCHS = 12
LEAST_STEPS, MOST_STEPS, RACE_STEPS = 1000, 20_000, 200
MEASUREMENTS = 20
"""How often a run is measured on validation examples, unless that would slow a short one."""
WATCHED_IMAGES = 3000

Point = dict[str, Any]


@dataclass
class Course:
    rules: Rules
    examples: Examples
    eyes: Eyes
    architecture: Architecture
    settings: Settings
    new_loss: Callable[[], AbductionLoss]
    training: Ints
    validation: Ints
    checkpoints: Checkpoints
    progress: Progress
    history: dict[str, list[Point]] = field(default_factory=dict)
    outcome: str | None = None
    """How training ended, if that needs saying."""

    @cached_property
    def feed(self) -> Feed:
        return self.eyes.feed(self.examples)

    @cached_property
    def cells(self) -> Cells:
        return self.eyes.cells(self.examples)

    @cached_property
    def targets(self) -> Targets:
        return self.new_loss().encode(self.examples.targets, np.arange(len(self.examples)))

    @cached_property
    def watched(self) -> Ints:
        """The validation examples on which starts are judged and curves are drawn."""
        chosen = self.validation if len(self.validation) else self.training
        shuffled = np.random.default_rng(0).permutation(chosen)
        return shuffled[: max(30, WATCHED_IMAGES // len(self.eyes.perceived))]

    @cached_property
    def plan(self) -> Plan:
        settings, count = self.settings, len(self.training)
        natural = 2 ** round(math.log2(BATCH_IMAGES / len(self.eyes.perceived)))
        team = Team.current().size
        size = settings.batch_size or math.ceil(np.clip(natural, 2, 64) / team) * team
        steps = math.ceil((settings.epochs or EPOCHS) * count / size)
        if settings.epochs is None:
            steps = int(np.clip(steps, LEAST_STEPS, max(MOST_STEPS, count // size)))
        return Plan(steps, size, settings.learning_rate or self.architecture.learning_rate)

    def with_rules(self) -> Abduction:
        team, started = Team.current(), time.perf_counter()
        saved, learner = team.once(lambda: self.checkpoints.load("rules")), self._enter(0)
        if not saved:
            learner.load_state_dict(team.once(lambda: _on_cpu(self._race().state_dict())))
        self.history["race"] = [{"seconds": time.perf_counter() - started}]
        targets = self._targets(self.watched)

        def measure() -> Point:
            loss, log_p = learner.loss, self._read(learner)
            loss.equation_3()
            beliefs = Beliefs(loss.weights.tolist(), 0.0, loss.counts, self.rules.default)
            return {
                "accuracy": self._accuracy(beliefs.predict(loss.engine, log_p, self.watched)),
                "weights": [round(weight, 4) for weight in beliefs.weights],
                "explanations": loss.explanation_counts(log_p, targets).mean().item(),
            }

        useful = self.training
        if not self.rules.defining("inconsistent/0"):  # Then no label means nothing to learn.
            useful = useful[self._taught[useful] | np.isin(useful, self.examples.labelled)]
        trainer = self._trainer(learner, useful, self.plan, 0, team, jitter=True)
        self._run("rules", "Training with the rules", trainer, measure, saved)
        return learner

    def data_alone(self, classes: list[str]) -> EndToEnd:
        """The same networks, batches and augmentation, for as many steps as the rules get."""
        table = features(self.rules, self.examples, self.eyes.perceived)
        numbers = class_numbers(self.examples, classes)
        torch.manual_seed(self._seed(0))
        learner = end_to_end(self.rules, self.eyes, self.architecture, table.shape[1], len(classes))
        learner.standardise(table[self.training])
        learner.attend(table, self.examples.slots[:, self.eyes.perceived], numbers)

        def measure() -> Point:
            likeliest = learner.probabilities(self.feed, self.watched).argmax(1)
            return {"accuracy": float((likeliest == numbers[self.watched]).mean())}

        plan = replace(self.plan, steps=self.plan.steps + self._race_steps)
        known = self.training[numbers[self.training] >= 0]
        trainer = self._trainer(learner, known, plan, 0, Team.current(), jitter=True)
        saved = Team.current().once(lambda: self.checkpoints.load("baseline"))
        self._run("baseline", "Training on the data alone", trainer, measure, saved)
        return learner

    @cached_property
    def _taught(self) -> Bools:
        """[example]: it gives the true reading of an image."""
        return (self.cells.seen & (self.cells.given >= 0)).any(1).cpu().numpy()

    @property
    def _race_steps(self) -> int:
        return min(RACE_STEPS, self.plan.steps)

    def _race(self) -> Abduction:
        judge, targets = self.new_loss(), self._targets(self.watched)
        plan = replace(self.plan, steps=self._race_steps, decay=0.1, round=1)

        chosen = self.training
        if len(taught := chosen[self._taught[chosen]]):  # They must be seen before names settle.
            chosen = np.append(chosen, np.resize(taught, len(chosen) // 4))

        def train(learner: Abduction, number: int) -> None:
            self.progress("Racing starts", number, max(number + 1, self.settings.starts), "")
            self._trainer(learner, chosen, plan, number + 1, jitter=False).run(plan.steps)

        @torch.no_grad()
        def held_out_loss(log_p: Tensor, weights: Tensor) -> float:
            return judge.equation_4(log_p, weights, judge.leak, targets).mean().item()

        entropy = entr(np.array([*judge.counts.values()]) / judge.counts.total()).sum()
        race = Race(self._enter, train, self._read, held_out_loss, entropy)
        winner = race.run(self.settings.starts)
        self.progress("Racing starts", 1, 1, "")
        return winner

    def _enter(self, number: int) -> Abduction:
        assert self.eyes.format
        torch.manual_seed(self._seed(number))
        channels = self.eyes.format.channels
        perception = Perception(self.rules, self.eyes.perceived, self.architecture, channels)
        loss, first = self.new_loss(), self.watched[:32]
        loss.desaturate(self.cells.uniform.expand(len(first), -1, -1), self._targets(first))
        return Abduction(perception, loss, self.cells, self.targets).to(self.eyes.device)

    def _read(self, learner: Abduction) -> Tensor:
        return self.cells.read(learner.perception, self.feed, self.watched)

    def _targets(self, chosen: Ints) -> Targets:
        return self.targets.take(torch.tensor(chosen, device=self.eyes.device))

    def _jitter(self) -> Jitter | None:
        assert self.eyes.format
        if not self.settings.augment:
            return None
        return Jitter(self.eyes.format.size, self.eyes.format.ink).to(self.eyes.device)

    def _accuracy(self, predictions: Predictions) -> float:
        return float(predictions.right([self.examples.targets[i] for i in self.watched]).mean())

    def _seed(self, number: int) -> int:
        return self.settings.seed * 1000 + number

    def _trainer(
        self,
        learner: Learner,
        chosen: Ints,
        plan: Plan,
        number: int,
        team: Team = SOLO,
        *,
        jitter: bool,
    ) -> Trainer:
        moves = self._jitter() if jitter else None
        return Trainer(learner, self.feed, chosen, plan, moves, self._seed(number), team)

    def _run(
        self,
        stage: str,
        title: str,
        trainer: Trainer,
        measure: Callable[[], Point],
        saved: tuple[dict[str, Tensor], Any] | None,
    ) -> None:
        if saved:
            trainer.restore(saved[0])
            self.history.update(saved[1])
        points, plan = self.history.setdefault(stage, []), trainer.plan
        stretch = max(plan.steps / MEASUREMENTS, 8 * len(self.watched) / plan.batch_size)
        self.progress(title, trainer.done, plan.steps, "")
        while (before := trainer.done) < plan.steps:
            started = time.perf_counter()
            loss = trainer.run(plan.round * math.ceil(stretch / plan.round))
            seconds = time.perf_counter() - started
            points.append(
                {
                    "step": trainer.done,
                    "epoch": trainer.done * plan.batch_size / len(trainer.examples),
                    "seconds": seconds + (points[-1]["seconds"] if points else 0),
                    "step_seconds": seconds / (trainer.done - before),
                    "loss": loss,
                    **measure(),
                }
            )
            last = trainer.done == plan.steps
            self.checkpoints.save(stage, trainer.state(), self.history, last=last)
            note = f"validation accuracy {points[-1]['accuracy']:.1%}"
            self.progress(title, trainer.done, plan.steps, note)


def _on_cpu(state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.cpu() for name, tensor in state.items()}
