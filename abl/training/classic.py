"""Classic abductive learning (Zhou, 2019): read, revise, retrain, and repeat.

The methods differ only in how they revise. `abl` takes the fewest changes, `ablsim` lets similar
images agree, and `em` draws from the posterior under rule weights that it learns as it goes.
"""

import math
import time
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from abl.inference.matrix import MatrixEngine
from abl.kb.arrays import Ints
from abl.kb.errors import AblError, DataError
from abl.loss import AbductionLoss, Targets
from abl.perception.estimators import Estimator
from abl.reasoning import Beliefs
from abl.rules.refit import refit
from abl.training import similarity
from abl.training.abduction import Abduction
from abl.training.course import Course
from abl.training.pupils import UNKNOWN, EstimatorPupil, NetworkPupil, Pupil
from abl.training.revision import Reviser
from abl.training.stage import MEASUREMENTS

ESTIMATOR_EPOCHS = 6
ESTIMATOR_IMAGES = 6000
"""An estimator is fitted on about this many at a time, but for the last."""
WEIGHED_EXAMPLES = 1000
TITLE = "Revising and retraining"


@dataclass
class Classic(Course):
    """Examples are revised a segment at a time, so each is read by a classifier that was last
    trained on others. One that had just been fitted to them would only repeat their labels."""

    def with_rules(self) -> Abduction:
        learner = self._enter(0)
        self._check(learner.loss)
        given = torch.where(self.cells.seen, self.cells.given, UNKNOWN)
        taught = self.training[(given >= 0).any(1).cpu().numpy()[self.training]]
        pupil = self._pupil(learner, given.clone(), len(taught))
        if len(taught):
            pupil.begin(taught)
        random = np.random.default_rng(self._seed(0))
        self.history["rules"] = []
        started, done, total = time.perf_counter(), 0, self.epochs * self.segments
        every = math.ceil(total / MEASUREMENTS)
        for _ in range(self.epochs):
            revised = hopeless = 0
            for chosen in np.array_split(random.permutation(self.training), self.segments):
                if self.settings.method == "em" and done % every == 0:
                    order = np.concatenate([chosen, random.permutation(self.training)])
                    self._weigh(learner, order)
                log_p = self._readings(learner, chosen)
                labels = self._revised(learner.loss, pupil, log_p, chosen)
                usable, seen = labels[:, 0] != UNKNOWN, self.cells.seen[chosen]
                changed = log_p.gather(-1, labels.clamp(min=0)[..., None])[..., 0] < log_p.amax(-1)
                unsure = (log_p == log_p.amax(-1, keepdim=True)).sum(-1) > 1
                revised += int((((changed | unsure) & seen).any(1) & usable).sum())
                hopeless += int((~usable).sum())
                pupil.labels[chosen] = torch.where(seen & usable[:, None], labels, given[chosen])
                reminders = random.permutation(np.setdiff1d(taught, chosen))
                pupil.teach(np.concatenate([chosen, reminders[: self._reminders(len(taught))]]))
                if (done := done + 1) % every == 0:
                    self._record(learner, done, started)
                    self.progress(TITLE, done, total, "")
            if hopeless == len(self.training):
                raise DataError(f"no revision exists: {self.rules.path} accepts no example at all")
            if not revised:
                break
        pupil.finish(self.training)
        if done % every:
            self._record(learner, done, started)
        self.progress(TITLE, total, total, "")
        self.outcome = _outcome(done // self.segments, revised, hopeless, len(self.training))
        return learner

    @cached_property
    def by_estimator(self) -> bool:
        return self.architecture.stand_in is not None

    @cached_property
    def epochs(self) -> int:
        if self.by_estimator or self.settings.epochs:
            return math.ceil(self.settings.epochs or ESTIMATOR_EPOCHS)
        return max(1, round(self.plan.steps * self.plan.batch_size / len(self.training)))

    @cached_property
    def segments(self) -> int:
        count = len(self.training)
        if self.by_estimator:
            return min(count, max(2, count * len(self.eyes.perceived) // ESTIMATOR_IMAGES))
        return max(1, count // max(similarity.GROUP, self.plan.batch_size))

    @cached_property
    def reviser(self) -> Reviser:
        return Reviser(self.new_loss().engine, self.examples.targets, len(self.rules.weighted))

    def _reminders(self, taught: int) -> int:
        """How many examples with true readings join each segment."""
        return min(taught, ESTIMATOR_IMAGES if self.by_estimator else self.plan.batch_size // 4)

    def _check(self, loss: AbductionLoss) -> None:
        if not len(self.examples.labelled) and not self.rules.defining("inconsistent/0"):
            raise DataError(
                f"no example has a target and {self.rules.path} has no inconsistent/0, so there "
                "is nothing to revise by"
            )
        if self.settings.method == "ablsim" and not isinstance(loss.engine, MatrixEngine):
            raise AblError(
                f"ABLSim compares each example's revisions, and those of {self.rules.path} cannot "
                "be listed; use the method 'abl'"
            )

    def _pupil(self, learner: Abduction, labels: Tensor, taught: int) -> Pupil:
        perception = learner.perception
        if self.by_estimator:
            for network, group in zip(perception.networks, perception.groups, strict=True):
                assert isinstance(network, Estimator)
                network.adopt(self.rules.symbols[self.eyes.perceived[group[0]]].values or ())
            return EstimatorPupil(perception, self.feed, labels)
        size = len(self.training) // self.segments + self._reminders(taught)
        steps = self.epochs * self.segments * max(1, size // self.plan.batch_size)
        plan = replace(self.plan, steps=steps, round=1)
        return NetworkPupil(perception, self.feed, labels, plan, self._jitter(), self._seed(0))

    def _readings(self, learner: Abduction, chosen: Ints) -> Tensor:
        log_p = self.cells.read(learner.perception, self.feed, chosen)
        return self.cells.fill(log_p, torch.tensor(chosen, device=log_p.device), taught=True)

    def _revised(self, loss: AbductionLoss, pupil: Pupil, log_p: Tensor, chosen: Ints) -> Tensor:
        """[example, symbol], and UNKNOWN throughout for an example that has no revision."""
        if self.settings.method == "em":
            return _expected(loss, log_p, self._targets(chosen))
        most = similarity.CANDIDATES if self.settings.method == "ablsim" else 1
        candidates = self.reviser.candidates(log_p, chosen, most)
        usable = np.flatnonzero([len(own) for own in candidates])
        labels = np.full(log_p.shape[:2], UNKNOWN)
        if most == 1:
            labels[usable] = np.concatenate(candidates)
        elif len(usable):
            for group in np.array_split(usable, max(1, len(usable) // similarity.GROUP)):
                features = pupil.features(chosen[group]) * self.cells.seen[chosen[group], :, None]
                labels[group] = similarity.most_similar(
                    [candidates[n] for n in group], log_p[group].cpu(), features.cpu()
                )
        return torch.from_numpy(labels).to(log_p.device)

    def _weigh(self, learner: Abduction, order: Ints) -> None:
        """EM's step for the weights: those that make the labels likeliest, as now read."""
        chosen, loss = order[np.isin(order, self.examples.labelled)], learner.loss
        if not len(chosen) or not self.rules.weighted:
            return
        chunks = loss.engine.chunks(np.unique(chosen[:WEIGHED_EXAMPLES]))
        batches = [(self._readings(learner, chunk), self._targets(chunk)) for chunk in chunks]
        weights, _ = refit(loss, batches, self.rules.starting_weights, lambda *_: None)
        loss.weights.data.copy_(weights)

    @torch.no_grad()
    def _record(self, learner: Abduction, segments: int, started: float) -> None:
        loss, log_p, targets = learner.loss, self._read(learner), self._targets(self.watched)
        weights = loss.weights if self.settings.method == "em" else torch.ones_like(loss.weights)
        beliefs = Beliefs(weights.tolist(), 0.0, loss.counts, self.rules.default)
        epoch, seconds = segments / self.segments, time.perf_counter() - started
        step = math.ceil(epoch * len(self.training) / self.plan.batch_size)
        point = {
            "step": step,
            "epoch": epoch,
            "seconds": seconds,
            "step_seconds": seconds / step,
            "loss": loss.equation_4(log_p, weights, loss.leak, targets).mean().item(),
            "accuracy": self._accuracy(beliefs.predict(loss.engine, log_p, self.watched)),
            "weights": [round(weight, 4) for weight in beliefs.weights],
            "explanations": loss.explanation_counts(log_p, targets).mean().item(),
        }
        self.history["rules"].append(point)


def _expected(loss: AbductionLoss, log_p: Tensor, targets: Targets) -> Tensor:
    """EM's E step. The gradient of the log likelihood is each symbol's posterior."""
    log_p, weights = log_p.clone().requires_grad_(), loss.weights.detach()
    mass = loss.strictly(loss.engine.likelihood(log_p, weights, targets.keys, 0), targets)
    if targets.labelled is not None:
        mass = mass.where(targets.labelled, loss.engine.allowed(log_p, weights, targets.keys))
    (posterior,) = torch.autograd.grad(mass.sum(), log_p)
    drawn = (posterior / torch.empty_like(posterior).exponential_()).argmax(-1)
    return torch.where(mass[:, None] > loss.floor, drawn, UNKNOWN)


def _outcome(epochs: int, revised: int, hopeless: int, total: int) -> str:
    rest = " that has a revision" * bool(hopeless)
    said = (
        f"In epoch {epochs}, the last, {revised:,} of {total:,} readings were still revised."
        if revised
        else f"Stopped after epoch {epochs}: every example{rest} is consistent with the rules."
    )
    return said + f" No revision exists for {hopeless:,} examples." * bool(hopeless)
