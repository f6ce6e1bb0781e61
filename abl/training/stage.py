"""One learner's main run: in stretches, each measured and saved, and then without augmentation
if that proves to change what the images show."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from abl.kb.arrays import Floats
from abl.progress import Progress
from abl.training.checkpoint import Checkpoints
from abl.training.distributed import ProcessGroup
from abl.training.learners import Learner
from abl.training.trainer import Plan, Trainer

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
    trainer: Callable[[Plan, bool, bool], Trainer]
    """From a plan, whether to augment, and whether all the processes take part."""
    plan: Plan
    augment: bool
    measure: Callable[[], Point]
    losses: Callable[[], Floats]
    """Of each validation example."""
    watched: int
    """How many of those there are."""
    history: History
    checkpoints: Checkpoints
    progress: Progress

    def saved(self) -> Saved:
        return ProcessGroup.current().once(lambda: self.checkpoints.load(self.name))

    def run(self, saved: Saved) -> bool:
        """Tells whether the learner ended without the augmentation that it was given."""
        self._train(saved)
        processes = ProcessGroup.current()
        if not (self.augment and processes.once(self._augmentation_harms)):
            return False
        state, before = copy.deepcopy(self.learner.state_dict()), self.losses().mean()
        title = f"{self.title}, unaugmented"
        still = replace(self, name=f"{self.name}_unaugmented", title=title, augment=False)
        still._train(still.saved())
        if not (better := processes.once(lambda: bool(self.losses().mean() < before))):
            self.learner.load_state_dict(state)
        return better

    def _train(self, saved: Saved) -> None:
        plan, trainer = self.plan, self.trainer(self.plan, self.augment, True)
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
                    "epoch": trainer.done * plan.batch_size / len(trainer.examples),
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

    def _augmentation_harms(self) -> bool:
        if self.history[self.name][-1]["accuracy"] >= UNHARMED:
            return False
        state, losses = copy.deepcopy(self.learner.state_dict()), []
        plan = replace(self.plan, steps=min(TRIAL_STEPS, self.plan.steps))
        for augment in (True, False):
            self.trainer(plan, augment, False).run(plan.steps)
            losses.append(self.losses())
            self.learner.load_state_dict(state)
        gains = (1 - TRIAL_GAIN) * losses[0] - losses[1]
        return bool(gains.sum() > 2 * np.linalg.norm(gains))  # By two standard errors.
