"""One learner's main run: in stretches, each measured and saved, and then without augmentation
if that proves to change what the images show."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from abl.guard.choice import clearly_above
from abl.kb.arrays import Floats, Ints
from abl.perception.feed import Feed
from abl.perception.jitter import Jitter
from abl.progress import Progress
from abl.training.checkpoint import Checkpoints
from abl.training.team import Team
from abl.training.trainer import Learner, Plan, Trainer

MEASUREMENTS = 20
"""How often a run is measured on validation examples, unless that would slow a short one."""
UNHARMED = 0.97
"""With this validation accuracy, augmentation is above suspicion."""
TRIAL_STEPS, TRIAL_GAIN = 200, 0.2
"""Otherwise it is dropped if so many steps without it leave this much less loss than with it."""

Point = dict[str, Any]
History = dict[str, list[Point]]
Saved = tuple[dict[str, Tensor], History] | None


@dataclass(frozen=True)
class Stage:
    name: str
    title: str
    learner: Learner
    feed: Feed
    examples: Ints
    plan: Plan
    jitter: Jitter | None
    seed: int
    measure: Callable[[], Point]
    losses: Callable[[], Floats]
    """Of each validation example."""
    watched: int
    """How many of those there are."""
    history: History
    checkpoints: Checkpoints
    progress: Progress

    def saved(self) -> Saved:
        return Team.current().once(lambda: self.checkpoints.load(self.name))

    def run(self, saved: Saved) -> bool:
        """Tells whether the learner ended without the augmentation that it was given."""
        self._train(saved)
        team = Team.current()
        if not (self.jitter and team.once(self._jitter_harms)):
            return False
        state, before = copy.deepcopy(self.learner.state_dict()), self.losses().mean()
        title = f"{self.title}, unaugmented"
        still = replace(self, name=f"{self.name}_unaugmented", title=title, jitter=None)
        still._train(still.saved())
        if not (better := team.once(lambda: bool(self.losses().mean() < before))):
            self.learner.load_state_dict(state)
        return better

    def _train(self, saved: Saved) -> None:
        plan, team = self.plan, Team.current()
        trainer = Trainer(
            self.learner, self.feed, self.examples, plan, self.jitter, self.seed, team
        )
        if saved:
            trainer.restore(saved[0])
            self.history.update(saved[1])
        points = self.history.setdefault(self.name, [])
        stretch = max(plan.steps / MEASUREMENTS, 8 * self.watched / plan.batch_size)
        self.progress(self.title, trainer.done, plan.steps, "")
        while (before := trainer.done) < plan.steps:
            started = time.perf_counter()
            loss = trainer.run(plan.round * math.ceil(stretch / plan.round))
            seconds = time.perf_counter() - started
            points.append(
                {
                    "step": trainer.done,
                    "epoch": trainer.done * plan.batch_size / len(self.examples),
                    "seconds": seconds + (points[-1]["seconds"] if points else 0),
                    "step_seconds": seconds / (trainer.done - before),
                    "loss": loss,
                    **self.measure(),
                }
            )
            last = trainer.done == plan.steps
            self.checkpoints.save(self.name, trainer.state(), self.history, last=last)
            note = f"validation accuracy {points[-1]['accuracy']:.1%}"
            self.progress(self.title, trainer.done, plan.steps, note)

    def _jitter_harms(self) -> bool:
        if self.history[self.name][-1]["accuracy"] >= UNHARMED:
            return False
        state, losses = copy.deepcopy(self.learner.state_dict()), []
        plan = replace(self.plan, steps=min(TRIAL_STEPS, self.plan.steps))
        for jitter in (self.jitter, None):
            Trainer(self.learner, self.feed, self.examples, plan, jitter, self.seed).run(plan.steps)
            losses.append(self.losses())
            self.learner.load_state_dict(state)
        moved, still = losses
        return clearly_above((1 - TRIAL_GAIN) * moved, still)
