"""Train an encoder through the rules: some restarts, and then the main run from the best."""

import math
import time
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import entr
from torch import Tensor

from abl.inference.base import Engine
from abl.kb.arrays import Bools, Floats, Ints, distinct_rows
from abl.kb.errors import AblError, DataError
from abl.loss import AbductionLoss, Targets
from abl.perception.encoder import Encoder
from abl.perception.estimators import named
from abl.perception.given import GivenValues
from abl.training import estimator_trainer, objectives
from abl.training.distributed import ProcessGroup
from abl.training.learners import Abduction
from abl.training.objectives import Objective
from abl.training.restarts import Restarts
from abl.training.revision import Reviser
from abl.training.run import Point, TrainingRun
from abl.training.stage import Stage
from abl.training.trainer import Plan

START_STEPS, PRIMING_STEPS = 200, 50
FIXED = 0.95
"""The labels fix the symbols if they alone leave each value this likely, on average. No restart
is needed then."""


class Trained(NamedTuple):
    encoder: Encoder
    weights: Floats
    """Of the rules, as they were learned beside it."""
    outcome: str | None
    """How training ended, if that needs saying."""
    examples_per_second: float


class WithRules:
    """`engine` is grounded for all the run's examples. A scikit-learn `estimator`, given here or
    named in the settings, takes the place of the networks."""

    def __init__(self, run: TrainingRun, engine: Engine, estimator: Any = None) -> None:
        self.run, self.engine, examples, name = run, engine, run.examples, run.settings.estimator
        self.estimator = named(name) if estimator is None and name is not None else estimator
        self.given = GivenValues(run.rules, examples, examples.perceived).to(run.device)
        self.loss = self._new_loss()
        """One that is never trained."""
        self.targets = self.loss.encode(examples.targets, np.arange(len(examples)))

    def train(self) -> Trained:
        run, useful = self.run, self._useful
        learner, plan = self._untrained(0), run.plan()
        loss, watched = learner.objective.loss, self._targets(run.watched)

        @torch.no_grad()
        def losses() -> Floats:
            loss.equation_3()
            return loss.surprisal(self._read(learner), loss.weights, watched).cpu().numpy()

        if self.estimator is not None:
            plan = estimator_trainer.plan(len(run.training), run.loader.items, run.settings.epochs)
        stage = Stage(run, "rules", learner, useful, plan, partial(self._measure, learner), losses)
        started = time.perf_counter()
        if not self._fixed:
            run.start_steps = min(START_STEPS, plan.steps)
        if not (saved := stage.saved()) and run.start_steps:
            learner.load_state_dict(ProcessGroup.current().once(lambda: self._best_start(plan)))
        run.history["race"] = [{"seconds": time.perf_counter() - started}]
        said = []
        if stage.train(saved):
            said.append("Small turns and shifts of the images did harm, so training dropped them.")
        if run.settings.method != "safe":
            said.append(self._revisions(learner, useful))
        weights, last = loss.weights.detach().clamp(0, 1).cpu().numpy(), run.history["rules"][-1]
        speed = last["step"] * plan.batch_size / last["seconds"]
        return Trained(learner.encoder, weights, " ".join(said) or None, speed)

    def _new_loss(self) -> AbductionLoss:
        run, settings = self.run, self.run.settings
        return AbductionLoss(
            run.rules,
            objective=settings.objective,
            sigma=settings.sigma,
            labels=run.examples.take(run.training).targets,
            engine=self.engine,
        ).to(run.device)

    @cached_property
    def _reviser(self) -> Reviser:
        """One that believes every rule."""
        return self._new_reviser(np.ones(len(self.loss.weights), bool))

    def _new_reviser(self, on: Bools) -> Reviser:
        examples = self.run.examples
        observed = np.delete(examples.values, examples.perceived, axis=1)
        contexts = distinct_rows(np.nan_to_num(observed, nan=np.inf))[1]
        return Reviser(self.engine, examples.targets, on, contexts)

    @cached_property
    def _marginals(self) -> Tensor:
        """[example, symbol, value]: what their labels alone say of some training examples."""
        run = self.run
        labelled = np.intersect1d(run.training, run.examples.labelled)
        chosen = run.sample(labelled if len(labelled) else run.training)
        uniform = self.given.uniform.expand(len(chosen), -1, -1)
        known = self.given.fill(uniform, torch.tensor(chosen, device=run.device), taught=True)
        found = self.loss.explaining(known, self._targets(chosen)).marginals
        return found[explained] if (explained := found.any((1, 2))).any() else uniform.exp()

    @property
    def _fixed(self) -> bool:
        return bool(self._marginals.amax(-1).mean() >= FIXED)

    @cached_property
    def _useful(self) -> Ints:
        """The training examples that can teach something. One without a label teaches the network
        never to break a constraint. That overshoots a soft one, so it is done only if the labels
        leave something to abduce."""
        rules, training, labelled = self.run.rules, self.run.training, self.run.examples.labelled
        overshoots = self.engine.soft and self.run.settings.method == "safe" and self._fixed
        if rules.defining("inconsistent/0") and not overshoots:
            return training
        if not len(labelled):
            raise DataError(
                f"no example has a target and {rules.path} has no inconsistent/0, so there is "
                "nothing to revise by"
            )
        return training[np.isin(training, labelled) | self.given.taught[training]]

    def _best_start(self, plan: Plan) -> dict[str, Tensor]:
        """Its state, on the CPU."""
        run, most = self.run, self.run.settings.starts
        chosen, watched = self._useful, self._targets(run.watched)
        plan = replace(plan, steps=run.start_steps, decay=0.1, round=1)
        taught = chosen[self.given.taught[chosen]]
        if self.estimator is not None:
            chosen, steps = run.sample(chosen), estimator_trainer.START_STEPS
            plan = replace(plan, steps=steps, batch_size=math.ceil(len(chosen) / 2))
        if len(taught):  # Symbol labels must be seen often, before the names settle.
            chosen = np.append(chosen, np.resize(taught, len(chosen) // 4))

        def train(learner: Abduction, number: int) -> None:
            run.progress("Racing starts", number, max(number + 1, most), "")
            if len(taught) and run.settings.method != "safe" and learner.takes_gradients:
                # Revisions only repeat a network's errors, so it first learns what is certain.
                run.trainer(learner, taught, replace(plan, steps=PRIMING_STEPS)).run(PRIMING_STEPS)
            with learner.objective.restarting(plan.batch_size) as steps:
                own = replace(plan, round=steps)
                run.trainer(learner, chosen, own, start=number + 1).run(plan.steps)

        @torch.no_grad()
        def judge(log_p: Tensor, weights: Tensor) -> float:
            return self.loss.surprisal(log_p, weights, watched).mean().item()

        counts = np.array([*self.loss.counts.values()])
        entropy = entr(counts / counts.sum()).sum()
        best = Restarts(self._untrained, train, self._read, judge, entropy).best(most)
        run.progress("Racing starts", 1, 1, "")
        return {name: tensor.cpu() for name, tensor in best.state_dict().items()}

    def _untrained(self, start: int) -> Abduction:
        run = self.run
        torch.manual_seed(run.seed(start))
        encoder = Encoder(run.rules, run.specs, run.loader, estimator=self.estimator)
        encoder.start_at(self._marginals.mean(0).clamp(min=1e-3).log())
        loss, first = self._new_loss(), run.watched[:32]
        loss.desaturate(self.given.uniform.expand(len(first), -1, -1), self._targets(first))
        return Abduction(encoder, self._objective(loss), self.given).to(run.device)

    def _objective(self, loss: AbductionLoss) -> Objective:
        method, targets = self.run.settings.method, self.targets
        if np.isin(self._useful, self.run.examples.labelled).all():
            targets = targets._replace(labelled=None)  # A step then has less to do.
        if method == "safe":
            kind = objectives.Safe if loss.objective == "safe" else objectives.Paper
            return kind(loss, targets)
        if method == "em":
            return objectives.StochasticEM(loss, targets)
        if method == "abl":
            return objectives.FewestChanges(loss, targets, self._reviser)
        if self._reviser.explanations(0) is None:
            raise AblError(
                f"ABLSim compares each example's revisions, and those of {loss.rules.path} cannot "
                "be listed; use the method 'abl'"
            )
        return objectives.MostSimilar(loss, targets, self._reviser)

    def _revisions(self, learner: Abduction, useful: Ints) -> str:
        """Says how many of a sample of the training examples the rules would still revise."""
        run, chosen = self.run, self.run.sample(useful)
        log_p = learner.encoder.read_from(run.loader, self.given, chosen)
        log_p = self.given.fill(log_p, torch.tensor(chosen, device=run.device), taught=True)
        believed = learner.objective.weights.cpu().numpy() >= 0.5
        found = self._new_reviser(believed).candidates(log_p, chosen)
        readings = log_p.argmax(-1).cpu().numpy()
        rows = zip(found, readings, self.given.seen[chosen].cpu().numpy(), strict=True)
        revised = sum(bool(((own != read) & seen).any()) for own, read, seen in rows)
        hopeless = sum(not len(own) for own in found)
        if hopeless == len(chosen) and believed.all():
            raise DataError(f"no revision exists: {run.rules.path} accepts no example at all")
        said = f"Of {len(chosen):,} training examples checked, {revised:,} still need a revision."
        return said + f" No revision exists for {hopeless:,} others." * bool(hopeless)

    def _measure(self, learner: Abduction) -> Point:
        loss, watched = learner.objective.loss, self.run.watched
        loss.equation_3()
        log_p, weights = self._read(learner), learner.objective.weights.tolist()
        labels = self.run.examples.take(watched).targets
        return {
            "accuracy": float(loss.predictions(log_p, watched, weights).right(labels).mean()),
            "weights": [round(weight, 4) for weight in weights],
            "explanations": loss.explanation_counts(log_p, self._targets(watched)).mean().item(),
        }

    def _read(self, learner: Abduction) -> Tensor:
        return learner.encoder.read_from(self.run.loader, self.given, self.run.watched)

    def _targets(self, chosen: Ints) -> Targets:
        return self.targets.take(torch.tensor(chosen, device=self.run.device))
