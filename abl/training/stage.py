"""One learner's main run: in stretches, each measured and saved, and then without augmentation
if that proves to change what the images show."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from abl.kb.arrays import Floats, Ints
from abl.training.distributed import ProcessGroup
from abl.training.learners import Learner
from abl.training.run import History, Point, TrainingRun
from abl.training.trainer import Plan

MEASUREMENTS = 20
"""How often a run is measured on validation examples, unless that would slow a short one."""
UNHARMED = 0.97
"""With this validation accuracy, augmentation is above suspicion."""
TRIAL_STEPS, TRIAL_GAIN = 200, 0.2
"""Otherwise it is dropped if so many steps without it leave this much less loss than with it."""

TITLES = {"rules": "Training with the rules", "baseline": "Training on the data alone"}

Saved = tuple[dict[str, Tensor], History] | None


@dataclass(frozen=True)
class Stage:
    run: TrainingRun
    name: str
    """In the history: `rules` or `baseline`, and then `_unaugmented` for a second attempt."""
    learner: Learner
    chosen: Ints
    """The examples that it learns from."""
    plan: Plan
    measure: Callable[[], Point]
    losses: Callable[[], Floats]
    """Of each of the run's watched examples."""

    def saved(self) -> Saved:
        return ProcessGroup.current().once(lambda: self.run.checkpoints.load(self.name))

    def train(self, saved: Saved) -> bool:
        """Tells whether the learner ended without the augmentation that it was given."""
        images = any(spec.kind == "image" for spec in self.run.specs)
        augment = self.run.settings.augment and images and self.learner.takes_gradients
        self._train(saved, augment)
        processes = ProcessGroup.current()
        if not (augment and processes.once(self._augmentation_harms)):
            return False
        state, before = copy.deepcopy(self.learner.state_dict()), self.losses().mean()
        still = replace(self, name=f"{self.name}_unaugmented")
        still._train(still.saved(), augment=False)
        if not (better := processes.once(lambda: bool(self.losses().mean() < before))):
            self.learner.load_state_dict(state)
        return better

    def _train(self, saved: Saved, augment: bool) -> None:
        run, plan, (name, *attempt) = self.run, self.plan, self.name.split("_")
        trainer = run.trainer(self.learner, self.chosen, plan, augment=augment, together=True)
        if saved:
            trainer.restore(saved[0])
            run.history.update(saved[1])
        title, points = ", ".join([TITLES[name], *attempt]), run.history.setdefault(self.name, [])
        stretch = max(plan.steps / MEASUREMENTS, 8 * len(run.watched) / plan.batch_size)
        run.progress(title, trainer.done, plan.steps, "")
        while (before := trainer.done) < plan.steps:
            started = time.perf_counter()
            loss = trainer.run(plan.round * math.ceil(stretch / plan.round))
            seconds = time.perf_counter() - started
            points.append(
                {
                    "step": trainer.done,
                    "epoch": trainer.done * plan.batch_size / len(self.chosen),
                    "seconds": seconds + (points[-1]["seconds"] if points else 0),
                    "step_seconds": seconds / (trainer.done - before),
                    "loss": loss,
                    **self.measure(),
                }
            )
            last = trainer.done == plan.steps
            run.checkpoints.save(self.name, trainer.state(), run.history, last=last)
            note = f"validation accuracy {points[-1]['accuracy']:.1%}"
            run.progress(title, trainer.done, plan.steps, note)

    def _augmentation_harms(self) -> bool:
        if self.run.history[self.name][-1]["accuracy"] >= UNHARMED:
            return False
        state, losses = copy.deepcopy(self.learner.state_dict()), []
        plan = replace(self.plan, steps=min(TRIAL_STEPS, self.plan.steps))
        for augment in (True, False):
            self.run.trainer(self.learner, self.chosen, plan, augment=augment).run(plan.steps)
            losses.append(self.losses())
            self.learner.load_state_dict(state)
        gains = (1 - TRIAL_GAIN) * losses[0] - losses[1]
        return bool(gains.sum() > 2 * np.linalg.norm(gains))  # By two standard errors.
