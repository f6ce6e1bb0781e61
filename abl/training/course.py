"""The training of the networks for one set of examples: the race, the run, and the baseline."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import entr
from torch import Tensor

from abl.data.examples import Examples
from abl.guard.baseline import end_to_end
from abl.guard.features import class_numbers, features
from abl.guard.network import EndToEnd
from abl.kb.arrays import Bools, Floats, Ints
from abl.kb.rules import Rules
from abl.loss import AbductionLoss, Targets
from abl.networks import Architecture
from abl.perception.encoder import Perception
from abl.perception.eyes import Eyes
from abl.perception.feed import Feed
from abl.perception.jitter import Jitter
from abl.predictions import Predictions
from abl.progress import Progress
from abl.reasoning import Beliefs
from abl.settings import Settings
from abl.training.abduction import Abduction, Cells
from abl.training.checkpoint import Checkpoints
from abl.training.race import Race
from abl.training.stage import History, Point, Stage
from abl.training.team import Team
from abl.training.trainer import Learner, Plan, Trainer

BATCH_IMAGES = 128
EPOCHS = 12
LEAST_STEPS, MOST_STEPS, RACE_STEPS = 1000, 20_000, 200
WATCHED_IMAGES = 3000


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
    history: History = field(default_factory=dict)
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
        learner, targets = self._enter(0), self._targets(self.watched)
        loss = learner.loss

        def measure() -> Point:
            loss.equation_3()
            log_p = self._read(learner)
            beliefs = Beliefs(loss.weights.tolist(), 0.0, loss.counts, self.rules.default)
            return {
                "accuracy": self._accuracy(beliefs.predict(loss.engine, log_p, self.watched)),
                "weights": [round(weight, 4) for weight in beliefs.weights],
                "explanations": loss.explanation_counts(log_p, targets).mean().item(),
            }

        @torch.no_grad()
        def losses() -> Floats:
            loss.equation_3()
            return (
                loss.equation_4(self._read(learner), loss.weights, loss.leak, targets).cpu().numpy()
            )

        useful = self.training
        if not self.rules.defining("inconsistent/0"):  # Then no label means nothing to learn.
            useful = useful[self._taught[useful] | np.isin(useful, self.examples.labelled)]
        stage = self._stage("rules", "Training with the rules", learner, useful, measure, losses)
        started = time.perf_counter()
        if not (saved := stage.saved()):
            learner.load_state_dict(Team.current().once(lambda: _on_cpu(self._race().state_dict())))
        self.history["race"] = [{"seconds": time.perf_counter() - started}]
        if stage.run(saved):
            self.outcome = (
                "Small turns and shifts of the images did harm, so training dropped them."
            )
        return learner

    def data_alone(self, classes: list[str]) -> EndToEnd:
        """The same networks, batches and augmentation, for as many steps as the rules get."""
        table = features(self.rules, self.examples, self.eyes.perceived)
        numbers = class_numbers(self.examples, classes)
        torch.manual_seed(self._seed(0))
        learner = end_to_end(self.rules, self.eyes, self.architecture, table.shape[1], len(classes))
        learner.standardise(table[self.training])
        learner.attend(table, self.examples.slots[:, self.eyes.perceived], numbers)

        def predictions() -> Predictions:
            return Predictions(classes, csr_array(learner.probabilities(self.feed, self.watched)))

        stage = self._stage(
            "baseline",
            "Training on the data alone",
            learner,
            self.training[numbers[self.training] >= 0],
            lambda: {"accuracy": self._accuracy(predictions())},
            lambda: -predictions().log_likelihood(self._watched_labels),
        )
        plan = replace(self.plan, steps=self.plan.steps + self._race_steps)
        replace(stage, plan=plan).run(stage.saved())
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
            Trainer(learner, self.feed, chosen, plan, None, self._seed(number + 1)).run(plan.steps)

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
        return float(predictions.right(self._watched_labels).mean())

    @property
    def _watched_labels(self) -> list[str | None]:
        return [self.examples.targets[index] for index in self.watched]

    def _seed(self, number: int) -> int:
        return self.settings.seed * 1000 + number

    def _stage(
        self,
        name: str,
        title: str,
        learner: Learner,
        chosen: Ints,
        measure: Callable[[], Point],
        losses: Callable[[], Floats],
    ) -> Stage:
        return Stage(
            name=name,
            title=title,
            learner=learner,
            feed=self.feed,
            examples=chosen,
            plan=self.plan,
            jitter=self._jitter(),
            seed=self._seed(0),
            measure=measure,
            losses=losses,
            watched=len(self.watched),
            history=self.history,
            checkpoints=self.checkpoints,
            progress=self.progress,
        )


def _on_cpu(state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.cpu() for name, tensor in state.items()}
