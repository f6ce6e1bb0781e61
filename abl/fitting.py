"""From rules and examples to a model: ground, train, audit the rules, and guard the result."""

import hashlib
import json
import os
import time
from collections import Counter
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from abl.data.examples import Examples
from abl.data.texts import Labels
from abl.guard.baseline import Baseline
from abl.guard.choice import rules_share
from abl.guard.features import class_numbers, classes_of, features
from abl.guard.stand_ins import without_stand_ins
from abl.guard.trees import Trees
from abl.kb.arrays import Ints
from abl.kb.errors import AblError, DataError
from abl.kb.matrices import domain_sizes
from abl.kb.rules import Rules
from abl.kb.shortcuts import shortcuts
from abl.loss import AbductionLoss
from abl.model import Model
from abl.networks import Architecture, architecture
from abl.perception.estimators import from_estimator
from abl.perception.eyes import Eyes, choose_device
from abl.predictions import Predictions
from abl.progress import Progress, silent
from abl.reasoning import Beliefs, column_priors, ground
from abl.rules.evidence import Audit, Auditor
from abl.rules.refit import recording
from abl.runs.folder import Finding
from abl.settings import Settings
from abl.text.fitting import fit_text
from abl.training.checkpoint import Checkpoints
from abl.training.classic import Classic
from abl.training.course import Course
from abl.training.team import Team

AMPLE_ROWS = 20_000
"""Trees that have seen this many gain too little from the validation rows to be grown again."""


def fit(
    rules: Rules,
    examples: Examples,
    settings: Settings | None = None,
    *,
    progress: Progress = silent,
    checkpoints: str | os.PathLike[str] | None = None,
    estimator: Any = None,
) -> Model:
    """Learn a network for the symbols that have images, and a weight for each doubtful rule.

    With a folder for `checkpoints`, the same call goes on from where it was interrupted.
    A scikit-learn `estimator` takes the place of `settings.model`.
    """
    settings, examples = settings or Settings(), examples.with_absences(rules)
    network = None
    if estimator is not None:
        settings = replace(settings, model=f"sklearn:{estimator!r}")
        network = from_estimator(estimator)
    if settings.method == "safe" and not len(examples.labelled):
        raise DataError("no training example has a target; the method 'abl' needs none")
    if settings.method != "safe" and not examples.perceived:
        raise AblError(f"the method '{settings.method}' revises readings, so it needs images")
    if settings.objective == "paper" and not examples.perceived:
        raise AblError(
            "the paper's objective needs images: once every symbol is known, Eq. 5 leaves one "
            "explanation and the weights get no gradient"
        )
    device = choose_device(settings.device)
    folder = Path(checkpoints) if checkpoints else None
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        if device.type == "cuda" and device.index is not None:
            torch.cuda.set_device(device)
        if Labels.of(rules):
            return fit_text(rules, examples, settings, progress)
        return _Fit(rules, examples, settings, device, progress, folder, network).model()


class _Fit:
    def __init__(
        self,
        rules: Rules,
        examples: Examples,
        settings: Settings,
        device: torch.device,
        progress: Progress,
        folder: Path | None,
        network: Architecture | None,
    ) -> None:
        self.started = time.perf_counter()
        self.rules, self.examples = rules, examples
        self.settings, self.progress = settings, progress
        perceived = examples.perceived
        self.training: Ints = np.arange(len(examples))
        self.validation: Ints = np.zeros(0, int)
        if perceived or settings.baseline:
            self.training, self.validation = examples.split(
                _validation_share(examples), settings.seed
            )
        taught = examples.take(self.training)
        self.counts = Counter(target for target in taught.targets if target is not None)
        self.priors = column_priors(rules, taught, perceived)
        progress("Grounding the rules", 0, 1, "")
        paper = settings.objective == "paper"
        grounding = partial(ground, rules, examples, perceived, self.priors, progress)
        self.engine = Team.current().once(partial(grounding, as_printed=paper))
        self.predictor = Team.current().once(grounding) if paper else self.engine
        progress("Grounding the rules", 1, 1, "")

        self.course: Course | None = None
        self.history: dict[str, list[dict[str, Any]]] = {}
        self.eyes = Eyes(perceived, domain_sizes(rules, perceived), None, torch.device("cpu"))
        if perceived and examples.images:
            network = network or architecture(settings.model)
            format = examples.images.format(network.size)
            examples.images.pixels(format)  # A broken file among held-out rows must not wait.
            self.eyes = replace(self.eyes, format=format, device=device)
            self.course = (Course if settings.method == "safe" else Classic)(
                rules=rules,
                examples=examples,
                eyes=self.eyes,
                architecture=network,
                settings=settings,
                new_loss=self._new_loss,
                training=self.training,
                validation=self.validation,
                checkpoints=Checkpoints(folder, self._fingerprint() if folder else ""),
                progress=progress,
                history=self.history,
            )

    def model(self) -> Model:
        course = self.course
        learner = course.with_rules() if course else None
        perception = learner.perception if learner else None
        loss = learner.loss if learner else self._new_loss()
        log_p = self.eyes.read(perception, self.examples)

        auditor = partial(Auditor, self.rules, loss, self.examples, log_p)
        labelled, predicting = self.examples.labelled, partial(self._on_validation, log_p=log_p)
        baseline, share, validation = None, 1.0, {}
        if not len(labelled):
            audit = _unheard(self.rules)
        elif self.settings.baseline and len(self.validation):
            baseline = self._baseline(self.training)
            held_out = self.examples.take(self.validation)
            by_data = baseline.predict(held_out)
            by_rules = predicting(self._audit(auditor(np.intersect1d(self.training, labelled))))
            validation = {
                "rules_accuracy": float(by_rules.right(held_out.targets).mean()),
                "baseline_accuracy": float(by_data.right(held_out.targets).mean()),
            }
            # The final weights have seen the validation examples, so they can only lose trust.
            audit = self._audit(final := auditor(labelled))
            if loss.flat:
                audit = without_stand_ins(audit, predicting, by_data, held_out.targets)
            audit, judged = final.with_strays(audit), (by_rules, predicting(audit))
            share = min(rules_share(each, by_data, held_out.targets) for each in judged)
            if not course and len(self.training) < AMPLE_ROWS:  # The choice costs trees no data.
                baseline = self._baseline(np.arange(len(self.examples)))
        else:
            final = auditor(labelled)
            audit = final.with_strays(self._audit(final))
        return Model(
            rules=self.rules,
            settings=self.settings,
            eyes=self.eyes,
            perception=perception,
            priors=self.priors,
            beliefs=self._beliefs(audit),
            audit=audit,
            baseline=baseline,
            rules_share=share,
            facts=self._facts(audit, validation),
            history=self.history,
        )

    def _new_loss(self) -> AbductionLoss:
        return AbductionLoss(
            self.rules,
            objective=self.settings.objective,
            sigma=self.settings.sigma,
            labels=self.counts.elements(),
            engine=self.engine,
        ).to(self.eyes.device)

    def _audit(self, auditor: Auditor) -> Audit:
        audit = auditor.audit(recording(self.history.setdefault("audit", []), self.progress))
        self.progress("Weighing the rules", 1, 1, "")
        return audit

    def _beliefs(self, audit: Audit) -> Beliefs:
        weights = [finding.sway for finding in audit.findings]
        return Beliefs(weights, audit.leak, self.counts, self.rules.default)

    def _on_validation(self, audit: Audit, log_p: Tensor) -> Predictions:
        engine = self.predictor.to(self.eyes.device)
        return self._beliefs(audit).predict(engine, log_p[self.validation], self.validation)

    def _baseline(self, chosen: Ints) -> Baseline:
        classes = classes_of(self.counts)
        if self.course:
            return Baseline(self.rules, self.eyes, classes, self.course.data_alone(classes))
        self.progress("Training on the data alone", 0, 1, "")
        examples = self.examples.take(chosen)
        table, numbers = features(self.rules, examples, []), class_numbers(examples, classes)
        trees = Trees.fit(table[numbers >= 0], numbers[numbers >= 0], self.settings.seed)
        self.progress("Training on the data alone", 1, 1, "")
        return Baseline(self.rules, self.eyes, classes, trees)

    def _facts(self, audit: Audit, validation: dict[str, float]) -> dict[str, Any]:
        seconds = time.perf_counter() - self.started
        speed = len(self.examples) / seconds
        if self.course:
            last = self.history["rules"][-1]
            speed = last["step"] * self.course.plan.batch_size / last["seconds"]
        kept = [finding.verdict == "keep" for finding in audit.findings]
        taught = np.where(self.examples.slots >= 0, self.examples.values, np.nan)
        found = Team.current().once(
            partial(shortcuts, self.rules, self.eyes.perceived, kept, taught, self.examples.values)
        )
        return {
            "examples_per_second": round(speed),
            "seconds": round(seconds, 2),
            "device": str(self.eyes.device),
            "examples": {"training": len(self.training), "validation": len(self.validation)},
            "validation": validation,
            "approximation": self.engine.approximation,
            "outcome": self.course and self.course.outcome,
            "shortcuts": [shortcut.sentence for shortcut in found],
        }

    def _fingerprint(self) -> str:
        examples, settings = self.examples, asdict(self.settings)
        described = [
            version("safe-abl"),
            self.rules.digest,
            self.rules.starting_weights,
            settings,
            examples.targets,
        ]
        digest = hashlib.sha256(json.dumps(described).encode())
        assert examples.images and self.eyes.format
        pixels = examples.images.pixels(self.eyes.format)
        for array in (examples.values, examples.slots, examples.groups, pixels):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def _validation_share(examples: Examples) -> float:
    """A network never learns from its validation examples, so it gives up fewer than a table."""
    share, most = (0.1, 1000) if examples.perceived else (0.25, 20_000)
    return min(share, most / max(1, len(examples.labelled)))


def _unheard(rules: Rules) -> Audit:
    """Without targets, there is no evidence on any rule."""
    findings = [
        Finding(clause.line, clause.text, clause.weight or 0.0, "undetermined", 0, 0, (0, 1))
        for clause in rules.weighted
    ]
    return Audit(findings, 0.0)
