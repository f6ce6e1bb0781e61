"""One split of the examples, loaded once for all that is trained on it."""

import hashlib
import json
import math
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from abl.data.examples import Examples
from abl.kb.arrays import Ints
from abl.kb.rules import Rules
from abl.perception.encoder import load
from abl.perception.specs import Defaults, choose_specs
from abl.progress import Progress, silent
from abl.settings import Settings
from abl.tensors import choose_device
from abl.training import similarity
from abl.training.checkpoint import Checkpoints
from abl.training.distributed import ProcessGroup
from abl.training.estimator_trainer import EstimatorTrainer
from abl.training.learners import Learner
from abl.training.trainer import Plan, Trainer

MOST_STEPS = 20_000
WATCHED_SYMBOLS = 3000

Point = dict[str, Any]
History = dict[str, list[Point]]


class TrainingRun:
    """What `with_rules.py` and `data_alone.py` share, so that they differ only in their loss.

    `training` and `validation` are positions among the examples. With a folder for
    `checkpoints`, a run that was interrupted goes on from where it was.
    """

    def __init__(
        self,
        rules: Rules,
        examples: Examples,
        settings: Settings,
        training: Ints,
        validation: Ints,
        checkpoints: Path | None = None,
        progress: Progress = silent,
    ) -> None:
        self.rules, self.examples, self.settings = rules, examples, settings
        self.training, self.progress = training, progress
        self.device = choose_device(settings.device)
        self.specs = choose_specs(rules, examples, settings)
        self.loader = load(rules, self.specs, examples, self.device, progress)
        self.watched = self.sample(validation if len(validation) else training)
        """The examples on which starts are judged and curves are drawn."""
        self.checkpoints = Checkpoints(checkpoints, self._fingerprint() if checkpoints else "")
        self.history: History = {}
        self.start_steps = 0
        """Those that the best restart took before the main run. The data alone gets them too."""

    def sample(self, chosen: Ints) -> Ints:
        """Few enough of these examples to read often."""
        most = max(30, WATCHED_SYMBOLS // len(self.examples.perceived))
        return np.random.default_rng(0).permutation(chosen)[:most]

    def seed(self, start: int = 0) -> int:
        return self.settings.seed * 1000 + start

    def plan(self) -> Plan:
        """The settings, completed by the defaults for this kind of input."""
        settings, count = self.settings, len(self.training)
        own = {spec.defaults for spec in self.specs}
        usual = own.pop() if len(own) == 1 else Defaults()
        size = 2 ** round(math.log2(usual.items / self.loader.items))
        size = int(np.clip(size, 2, usual.most_examples))
        size = similarity.GROUP if settings.method == "ablsim" else size
        processes = ProcessGroup.current().size
        size = settings.batch_size or math.ceil(size / processes) * processes
        steps = math.ceil((settings.epochs or usual.epochs) * count / size)
        if settings.epochs is None:
            steps = int(np.clip(steps, usual.least_steps, max(MOST_STEPS, count // size)))
        return Plan(steps, size, settings.learning_rate)

    def trainer(
        self,
        learner: Learner,
        chosen: Ints,
        plan: Plan,
        *,
        augment: bool = False,
        together: bool = False,
        start: int = 0,
    ) -> Trainer:
        """If `together`, the processes under torchrun share each batch."""
        if not learner.takes_gradients:
            return EstimatorTrainer(learner, self.loader, chosen, plan, self.seed(start))
        pairs = zip(self.specs, self.loader.sources, strict=True) if augment else ()
        moves = [spec.augmentation(source.shape) for spec, source in pairs]
        group = ProcessGroup.current() if together else ProcessGroup()
        return Trainer(learner, self.loader, chosen, plan, self.seed(start), moves, group)

    def _fingerprint(self) -> str:
        """Changes with the version, the rules, the settings, the split and any of the data."""
        rules, examples = self.rules, self.examples
        described = [version("safe-abl"), rules.digest, rules.starting_weights, examples.targets]
        digest = hashlib.sha256(json.dumps([*described, asdict(self.settings)]).encode())
        for array in (examples.values, examples.slots, self.training, self.watched):
            digest.update(np.ascontiguousarray(array).data)
        for source in self.loader.sources:
            for items in source.stored():
                digest.update(np.ascontiguousarray(items).data)
        return digest.hexdigest()
