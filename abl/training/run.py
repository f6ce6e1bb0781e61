"""All the training on one set of examples: the restarts, the main run, and the data alone."""

import hashlib
import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import entr, logit
from torch import Tensor

from abl.data.examples import Examples
from abl.kb.arrays import Bools, Floats, Ints, distinct_rows
from abl.kb.errors import AblError, DataError
from abl.kb.matrices import domain_sizes
from abl.kb.rules import Rules
from abl.loss import AbductionLoss, Targets
from abl.perception.data_only import DataOnlyNetwork
from abl.perception.encoder import Encoder, load
from abl.perception.estimators import named
from abl.perception.given import GivenValues
from abl.perception.specs import Defaults, choose_specs
from abl.progress import Progress, silent
from abl.settings import Settings
from abl.tensors import choose_device
from abl.training import objectives, similarity
from abl.training.checkpoint import Checkpoints
from abl.training.distributed import ProcessGroup
from abl.training.estimator_trainer import SEGMENT_ITEMS, EstimatorTrainer
from abl.training.learners import Abduction, DataOnly, Learner, Supervised
from abl.training.objectives import Objective, surprisal
from abl.training.restarts import Restarts
from abl.training.revision import Reviser
from abl.training.stage import History, Point, Stage
from abl.training.trainer import Plan, Trainer

MOST_STEPS, START_STEPS = 20_000, 200
ESTIMATOR_EPOCHS, ESTIMATOR_START_STEPS = 6, 12
WATCHED_SYMBOLS = 3000
FIXED = 0.95
"""The labels fix the symbols if they alone leave each symbol's value this likely, on average."""


class TrainingRun:
    """`training` and `validation` are positions among the examples. `new_loss` makes a loss whose
    engine is grounded for them all. With a folder for `checkpoints`, a run that was interrupted
    goes on from where it was. A scikit-learn `estimator` takes the place of the networks."""

    def __init__(
        self,
        rules: Rules,
        examples: Examples,
        settings: Settings,
        new_loss: Callable[[], AbductionLoss],
        training: Ints,
        validation: Ints,
        checkpoints: Path | None = None,
        progress: Progress = silent,
        estimator: Any = None,
    ) -> None:
        self.rules, self.examples, self.settings = rules, examples, settings
        self.training, self.progress = training, progress
        self.device = device = choose_device(settings.device)
        self._new_loss: Callable[[], AbductionLoss] = lambda: new_loss().to(device)
        by_name = estimator is None and settings.estimator is not None
        self.estimator = named(settings.estimator or "") if by_name else estimator
        self.specs, perceived = choose_specs(rules, examples, settings), examples.perceived
        self.loader = load(rules, self.specs, examples, device, progress)
        self.given = GivenValues(examples, perceived, domain_sizes(rules, perceived)).to(device)
        self.watched = self._sample(validation if len(validation) else training)
        """The examples on which starts are judged and curves are drawn."""
        self.checkpoints = Checkpoints(checkpoints, self._fingerprint() if checkpoints else "")
        self.history: History = {}
        self.outcome: str | None = None
        """How training ended, if that needs saying."""
        self.examples_per_second = 0.0
        """Of the main run with the rules."""
        self._start_steps = 0

    def with_rules(self) -> tuple[Encoder, AbductionLoss]:
        """The trained encoder, and the loss that holds the rule weights learned beside it."""
        useful, group = self._useful(), ProcessGroup.current()
        learner, targets = self._untrained(0), self._targets(self.watched)
        loss, plan = learner.objective.loss, self._plan(len(self.training), self.estimator)

        @torch.no_grad()
        def losses() -> Floats:
            loss.equation_3()
            return surprisal(loss, self._read(learner), loss.weights, targets).cpu().numpy()

        measure = partial(self._measure, learner)
        stage = self._stage(
            "rules", "Training with the rules", learner, useful, plan, measure, losses
        )
        started = time.perf_counter()
        if self._marginals.amax(-1).mean() < FIXED:
            self._start_steps = min(START_STEPS, plan.steps)
        if not (saved := stage.saved()) and self._start_steps:
            learner.load_state_dict(group.once(lambda: self._best_start(plan).cpu_state()))
        self.history["race"] = [{"seconds": time.perf_counter() - started}]
        said = ["Small turns and shifts of the images did harm, so training dropped them."]
        said = said * stage.run(saved)
        if self.settings.method != "safe":
            said.append(self._revisions(learner, useful))
        self.outcome, last = " ".join(said) or None, self.history["rules"][-1]
        self.examples_per_second = last["step"] * plan.batch_size / last["seconds"]
        return learner.encoder, loss

    def data_alone(
        self, labels: Ints | Bools, *, classes: int | None = None, labelled: Bools | None = None
    ) -> DataOnlyNetwork:
        """The same backbones, batches and augmentation, for as many steps as the rules got.

        `labels` is [example], of so many `classes` and -1 for none. Or it is [example, member],
        for sets, and counts only where `labelled`.
        """
        members = labelled is not None
        truth = labels if members else labels[:, None] == np.arange(classes or labels.max() + 1)
        chosen = self.training[(labels >= 0 if labelled is None else labelled)[self.training]]
        torch.manual_seed(self._seed(0))
        taught = self.examples.take(self.training)
        network = DataOnlyNetwork.untrained(
            self.rules, self.specs, self.loader, taught, truth.shape[1], members
        )
        if not network.columns:
            shares = truth[chosen].mean(0).clip(1e-3, 1 - 1e-3)
            network.encoder.start_at(torch.tensor(logit(shares) if members else np.log(shares)))
        network.to(self.device).attend(self.examples)
        watched = truth[self.watched]

        def measure() -> Point:
            p = network.probabilities_from(self.loader, self.watched)
            guess = p > 0.5 if members else p == p.max(1, keepdims=True)
            return {"accuracy": float((guess == watched).all(1).mean())}

        def losses() -> Floats:
            p = network.probabilities_from(self.loader, self.watched)
            right = np.where(watched, p, 1 - p) if members else (p * watched).sum(1, keepdims=True)
            return np.asarray(-np.log(right + 1e-4).sum(1))

        learner, plan = DataOnly(network, labels).to(self.device), self._plan(len(self.training))
        plan = replace(plan, steps=plan.steps + self._start_steps)
        stage = self._stage(
            "baseline", "Training on the data alone", learner, chosen, plan, measure, losses
        )
        stage.run(stage.saved())
        return network

    def on_readings(self, readings: Tensor, chosen: Ints) -> Encoder:
        """A new encoder, trained on the `chosen` examples' soft readings. Those are [example,
        perceived symbol, value] for all the examples, and a symbol's total is its weight."""
        torch.manual_seed(self._seed(0))
        encoder = Encoder(self.rules, self.specs, self.loader)
        encoder.start_at(readings[chosen].mean(0).clamp(min=1e-3).log())
        learner, plan = Supervised(encoder, readings).to(self.device), self._plan(len(chosen))
        trainer = self._trainer(learner, chosen, plan, self.settings.augment)
        while trainer.done < plan.steps:
            trainer.run(plan.round * math.ceil(plan.steps / 20 / plan.round))
            self.progress("Training", trainer.done, plan.steps, "")
        return encoder

    @cached_property
    def _loss(self) -> AbductionLoss:
        """One that is never trained."""
        return self._new_loss()

    @cached_property
    def _all_targets(self) -> Targets:
        return self._loss.encode(self.examples.targets, np.arange(len(self.examples)))

    @cached_property
    def _reviser(self) -> Reviser:
        observed = np.delete(self.examples.values, self.examples.perceived, axis=1)
        contexts = distinct_rows(np.nan_to_num(observed, nan=np.inf))[1]
        return Reviser(self._loss.engine, self.examples.targets, len(self.rules.weighted), contexts)

    @cached_property
    def _marginals(self) -> Tensor:
        """[example, symbol, value]: what their labels alone say of some training examples."""
        labelled = np.intersect1d(self.training, self.examples.labelled)
        chosen = self._sample(labelled if len(labelled) else self.training)
        uniform = self.given.uniform.expand(len(chosen), -1, -1)
        known = self.given.fill(uniform, torch.tensor(chosen, device=self.device), taught=True)
        found = self._loss.explaining(known, self._targets(chosen)).marginals
        return found[explained] if (explained := found.any((1, 2))).any() else uniform.exp()

    def _useful(self) -> Ints:
        """The training examples that can teach something."""
        if self.rules.defining("inconsistent/0"):
            return self.training
        if not len(self.examples.labelled):
            raise DataError(
                f"no example has a target and {self.rules.path} has no inconsistent/0, so there "
                "is nothing to revise by"
            )
        labelled = np.isin(self.training, self.examples.labelled)
        return self.training[labelled | self.given.taught[self.training]]

    def _plan(self, count: int, estimator: Any = None) -> Plan:
        """For so many examples."""
        settings, items = self.settings, self.loader.items
        if estimator is not None:
            segments = min(count, max(2, count * items // SEGMENT_ITEMS))
            steps = math.ceil((settings.epochs or ESTIMATOR_EPOCHS) * segments)
            return Plan(steps, math.ceil(count / segments), None, round=1)
        own = {spec.defaults for spec in self.specs}
        usual = own.pop() if len(own) == 1 else Defaults()
        size = int(np.clip(2 ** round(math.log2(usual.items / items)), 2, usual.most_examples))
        size = similarity.GROUP if settings.method == "ablsim" else size
        processes = ProcessGroup.current().size
        size = settings.batch_size or math.ceil(size / processes) * processes
        steps = math.ceil((settings.epochs or usual.epochs) * count / size)
        if settings.epochs is None:
            steps = int(np.clip(steps, usual.least_steps, max(MOST_STEPS, count // size)))
        return Plan(steps, size, settings.learning_rate, round=usual.round)

    def _best_start(self, plan: Plan) -> Abduction:
        chosen, targets, most = self.training, self._targets(self.watched), self.settings.starts
        plan = replace(plan, steps=self._start_steps, decay=0.1, round=1)
        taught = chosen[self.given.taught[chosen]]
        if self.estimator is not None:
            chosen = self._sample(chosen)
            plan = replace(plan, steps=ESTIMATOR_START_STEPS, batch_size=math.ceil(len(chosen) / 2))
        if len(taught):  # Symbol labels must be seen often, before the names settle.
            chosen = np.append(chosen, np.resize(taught, len(chosen) // 4))

        def train(learner: Abduction, number: int) -> None:
            self.progress("Racing starts", number, max(number + 1, most), "")
            self._trainer(learner, chosen, plan, False, number=number + 1).run(plan.steps)

        @torch.no_grad()
        def judge(log_p: Tensor, weights: Tensor) -> float:
            return surprisal(self._loss, log_p, weights, targets).mean().item()

        counts = np.array([*self._loss.counts.values()])
        entropy = entr(counts / counts.sum()).sum()
        best = Restarts(self._untrained, train, self._read, judge, entropy).best(most)
        self.progress("Racing starts", 1, 1, "")
        return best

    def _untrained(self, number: int) -> Abduction:
        torch.manual_seed(self._seed(number))
        encoder = Encoder(self.rules, self.specs, self.loader, estimator=self.estimator)
        encoder.start_at(self._marginals.mean(0).clamp(min=1e-3).log())
        loss, first = self._new_loss(), self.watched[:32]
        loss.desaturate(self.given.uniform.expand(len(first), -1, -1), self._targets(first))
        return Abduction(encoder, self._objective(loss), self.given).to(self.device)

    def _objective(self, loss: AbductionLoss) -> Objective:
        method, targets = self.settings.method, self._all_targets
        if method == "safe":
            return (objectives.Safe if loss.objective == "safe" else objectives.Paper)(
                loss, targets
            )
        if method == "em":
            return objectives.StochasticEM(loss, targets)
        if method == "abl":
            return objectives.FewestChanges(loss, targets, self._reviser)
        if self._reviser.explanations(0) is None:
            raise AblError(
                f"ABLSim compares each example's revisions, and those of {self.rules.path} cannot "
                "be listed; use the method 'abl'"
            )
        return objectives.MostSimilar(loss, targets, self._reviser)

    def _revisions(self, learner: Abduction, useful: Ints) -> str:
        """Says how many of a sample of the training examples the rules would still revise."""
        chosen = self._sample(useful)
        log_p = learner.encoder.read_from(self.loader, self.given, chosen)
        log_p = self.given.fill(log_p, torch.tensor(chosen, device=self.device), taught=True)
        found = self._reviser.candidates(log_p, chosen)
        readings = log_p.argmax(-1).cpu().numpy()
        rows = zip(found, readings, self.given.seen[chosen].cpu().numpy(), strict=True)
        revised = sum(bool(((own != read) & seen).any()) for own, read, seen in rows)
        if (hopeless := sum(not len(own) for own in found)) == len(chosen):
            raise DataError(f"no revision exists: {self.rules.path} accepts no example at all")
        said = f"Of {len(chosen):,} training examples checked, {revised:,} still need a revision."
        return said + f" No revision exists for {hopeless:,} others." * bool(hopeless)

    def _measure(self, learner: Abduction) -> Point:
        loss = learner.objective.loss
        loss.equation_3()
        log_p, weights = self._read(learner), learner.objective.weights.tolist()
        predictions = loss.predictions(log_p, self.watched, weights)
        right = predictions.right([self.examples.targets[index] for index in self.watched])
        counts = loss.explanation_counts(log_p, self._targets(self.watched))
        return {
            "accuracy": float(right.mean()),
            "weights": [round(weight, 4) for weight in weights],
            "explanations": counts.mean().item(),
        }

    def _read(self, learner: Abduction) -> Tensor:
        return learner.encoder.read_from(self.loader, self.given, self.watched)

    def _targets(self, chosen: Ints) -> Targets:
        return self._all_targets.take(torch.tensor(chosen, device=self.device))

    def _sample(self, chosen: Ints) -> Ints:
        most = max(30, WATCHED_SYMBOLS // len(self.given.uniform))
        return np.random.default_rng(0).permutation(chosen)[:most]

    def _seed(self, number: int) -> int:
        return self.settings.seed * 1000 + number

    def _trainer(
        self,
        learner: Learner,
        chosen: Ints,
        plan: Plan,
        augment: bool,
        together: bool = False,
        number: int = 0,
    ) -> Trainer:
        """If `together`, the processes under torchrun share each batch."""
        if self._refits(learner):
            return EstimatorTrainer(learner, self.loader, chosen, plan, self._seed(number))
        pairs = zip(self.specs, self.loader.sources, strict=True) if augment else ()
        moves = [spec.augmentation(source.shape) for spec, source in pairs]
        group = ProcessGroup.current() if together else ProcessGroup()
        return Trainer(learner, self.loader, chosen, plan, self._seed(number), moves, group)

    def _refits(self, learner: Learner) -> bool:
        return self.estimator is not None and isinstance(learner, Abduction)

    def _stage(
        self,
        name: str,
        title: str,
        learner: Learner,
        chosen: Ints,
        plan: Plan,
        measure: Callable[[], Point],
        losses: Callable[[], Floats],
    ) -> Stage:
        images = any(spec.kind == "image" for spec in self.specs)
        return Stage(
            name=name,
            title=title,
            learner=learner,
            trainer=partial(self._trainer, learner, chosen),
            plan=plan,
            augment=self.settings.augment and images and not self._refits(learner),
            measure=measure,
            losses=losses,
            watched=len(self.watched),
            history=self.history,
            checkpoints=self.checkpoints,
            progress=self.progress,
        )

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
