"""From rules and examples to a model: train an encoder, weigh the rules, and guard the result."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from abl.data.examples import Examples
from abl.data.frames import Frame
from abl.data.tables import as_examples
from abl.data.texts import with_phrases
from abl.guard.members import CrossValidation, TableMembers
from abl.guard.mixture import DATA, RULES, Mixture
from abl.inference.base import Engine
from abl.inference.choice import announced, engine_for
from abl.inference.leniency import Leniency
from abl.kb.arrays import Ints
from abl.kb.errors import AblError, DataError
from abl.kb.rules import Rules
from abl.kb.shortcuts import shortcuts
from abl.model import NETWORK, Model
from abl.perception.data_only import DataOnlyNetwork
from abl.perception.given import GivenValues
from abl.predictions import Predictions
from abl.progress import Progress, silent
from abl.repair.repairer import Repair, repair_table, repair_with_network
from abl.repair.review import diagnosed, tallied
from abl.rules.audit import Audit, audit
from abl.rules.gaps import column_priors
from abl.rules.grounding import observed_values
from abl.rules.spelling import refuse_other_spellings
from abl.settings import Settings
from abl.targets import Target
from abl.tensors import choose_device
from abl.training.data_alone import train_data_alone
from abl.training.distributed import ProcessGroup
from abl.training.run import TrainingRun
from abl.training.with_rules import Trained, WithRules

NETWORK_SHARE, NETWORK_MOST = 0.1, 1000
"""A network never learns from its held-out examples, so it gives up fewer than a table."""

Split = tuple[Ints, Ints]
"""The examples to learn from, and those to hold out."""


def fit(
    rules: Rules,
    examples: Examples | Frame,
    settings: Settings | None = None,
    *,
    target: str | None = None,
    group: str | None = None,
    progress: Progress = silent,
    checkpoints: str | os.PathLike[str] | None = None,
    estimator: Any = None,
) -> Model:
    """Learn a network for the symbols that are perceived, and a weight for each doubtful rule.

    The `examples` may be a frame, whose columns of labels and groups `target` and `group` name.
    With a folder for `checkpoints`, the same call goes on from where it was interrupted.
    A scikit-learn `estimator` takes the place of `settings.model`.
    """
    if not isinstance(settings, Settings | None):
        raise AblError(f"the settings must be an abl.Settings, not {type(settings).__name__}")
    examples = as_examples(examples, rules, target=target, group=group)
    settings, examples = settings or Settings(), examples.with_absences(rules)
    if estimator is not None:
        settings = replace(settings, model=f"sklearn:{estimator!r}")
    if settings.method == "safe" and not len(examples.labelled):
        raise DataError("no training example has a target; the method 'abl' needs none")
    if settings.method != "safe" and not examples.perceived:
        raise AblError(f"the method '{settings.method}' revises readings, so it needs images")
    if settings.objective == "paper" and not examples.perceived:
        raise AblError(
            "the paper's objective needs images: once every symbol is known, Eq. 5 leaves one "
            "explanation and the weights get no gradient"
        )
    if settings.repair and (rules.parts or not len(examples.labelled)):
        raise AblError("repair needs examples with one label each, not a set or parts")
    observed_values(rules, examples, examples.perceived)
    examples = Target.of(rules).taught(examples)
    device = choose_device(settings.device)
    folder = Path(checkpoints) if checkpoints else None
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        if device.type == "cuda" and device.index is not None:
            torch.cuda.set_device(device)
        splits = _splits(rules, examples, settings)
        job = _Fit(rules, examples, settings, progress, folder, estimator, splits)
        return (job.repaired() if settings.repair else job).model()


def _splits(rules: Rules, examples: Examples, settings: Settings) -> list[Split]:
    """Several folds where learning is cheap and examples are few, and otherwise one."""
    if examples.perceived and (settings.fine_tune or not rules.implicit):
        share = min(NETWORK_SHARE, NETWORK_MOST / max(1, len(examples.labelled)))
        taught, held = examples.split(share, settings.seed)
        return [(taught, held)] if len(held) else []
    return examples.folds(settings.seed)


@dataclass
class _Fit:
    rules: Rules
    examples: Examples
    settings: Settings
    progress: Progress
    checkpoints: Path | None
    estimator: Any
    splits: list[Split]
    repair: Repair | None = None
    revised: Sequence[Rules] = ()
    """Each fold's own repair of the rules."""
    started: float = field(default_factory=time.perf_counter)

    def repaired(self) -> "_Fit":
        rules, examples, revised = self.rules, self.examples, list[Rules]()
        if all(clause.label is not None for clause in rules.targets):
            refuse_other_spellings(rules, None, examples.targets)
        taught = [np.intersect1d(own, examples.labelled) for own, _ in self.splits]

        def read(teachers: Rules) -> Tensor:
            own = with_phrases(examples, teachers)
            job = replace(self, rules=teachers, examples=own, checkpoints=None)
            engine = ProcessGroup.current().once(job._engine)
            return self._with_symbol_labels(job._perceive(engine, job._runs(self.splits), [])[1])

        if examples.perceived:
            heard = taught[0] if taught else examples.labelled
            repair = repair_with_network(rules, examples, heard, read, self.progress)
        else:
            repair, revised = repair_table(rules, examples, taught, self.progress)
        examples = with_phrases(examples, repair.rules)
        return replace(self, rules=repair.rules, examples=examples, repair=repair, revised=revised)

    def model(self) -> Model:
        examples, group = self.examples, ProcessGroup.current()
        splits, trained, log_p, runs, leniency = self.splits, None, None, [], None
        if examples.perceived:
            engine, runs = group.once(self._engine), self._runs(splits)
            trained, log_p = self._perceive(engine, runs, splits)
            rows = np.concatenate([np.zeros(0, int), *(held for _, held in splits)])
            labels = [examples.targets[row] for row in rows.tolist()]
            if leniency := Leniency.fitted(engine, log_p[rows], trained.weights, rows, labels):
                log_p = leniency.applied(engine, log_p, np.arange(len(examples)))

        def weigh() -> Audit:
            return audit(
                self.rules,
                examples,
                [(own[np.isin(own, examples.labelled)], held) for own, held in splits],
                log_p,
                taught=None if log_p is None else self._with_symbol_labels(log_p),
                revised=self.revised,
                start=trained.weights if trained else None,
                judge_folds=self.settings.baseline or self.rules.is_set,
                progress=self.progress,
            )

        found = group.once(lambda: weigh().portable()) if trained else weigh()
        mixture, members, vocabulary, validation = self._guard(found, runs, splits)
        findings, repair = (
            diagnosed(self.rules, found.report.findings, examples, log_p),
            self.repair,
        )
        if repair:
            edits = tallied("training", repair.edits, self.rules, findings, examples, log_p)
            repair = replace(repair, edits=edits)
        seconds = time.perf_counter() - self.started
        held_out = sum(len(held) for _, held in splits) if len(splits) == 1 else 0
        facts = {
            "examples_per_second": round(
                trained.examples_per_second if trained else len(examples) / seconds
            ),
            "seconds": round(seconds, 2),
            "device": str(runs[0].device if runs else "cpu"),
            "examples": {"training": len(examples) - held_out, "validation": held_out},
            "validation": validation,
            "approximation": found.approximation,
            "leniency": leniency._asdict() if leniency else None,
            "outcome": trained.outcome if trained else None,
            "shortcuts": group.once(partial(self._shortcuts, found)),
            "unread": list(examples.unread),
            "columns": dict(examples.columns),
        }
        return Model(
            settings=self.settings,
            encoder=trained.encoder if trained else None,
            rule_model=replace(found.model, rules=self.rules),
            report=replace(found.report, findings=findings),
            votes=found.votes,
            mixture=mixture,
            members=members,
            vocabulary=vocabulary,
            facts=facts,
            history={**(runs[0].history if runs else {}), "audit": found.sweeps},
            repair=repair,
        )

    def _runs(self, splits: list[Split]) -> list[TrainingRun]:
        """The one whose encoder is kept comes first. With one split it is that split's, and
        otherwise it learns from every example, and each fold's follows."""
        every = np.arange(len(self.examples))
        return [
            TrainingRun(
                self.rules, self.examples, self.settings, *split, self.checkpoints, self.progress
            )
            for split in (splits if len(splits) == 1 else [(every, every[:0]), *splits])
        ]

    def _engine(self) -> Engine:
        rules, examples, perceived = self.rules, self.examples, self.examples.perceived
        self.progress("Grounding the rules", 0, 1, "")
        engine = engine_for(
            rules,
            perceived,
            observed_values(rules, examples, perceived),
            column_priors(rules, examples, perceived),
            as_printed=self.settings.objective == "paper",
            progress=self.progress,
        )
        self.progress("Grounding the rules", 1, 1, "")
        refuse_other_spellings(rules, engine, examples.targets)
        return announced(engine)

    def _perceive(
        self, engine: Engine, runs: list[TrainingRun], splits: list[Split]
    ) -> tuple[Trained, Tensor]:
        """What is kept, and the readings. A held-out example is read by an encoder that did not
        learn from it."""
        kept, *others = (WithRules(run, engine, self.estimator).train() for run in runs)
        log_p = kept.encoder.read(self.examples)
        for fold, (_, held) in zip(others, splits, strict=False):
            log_p[held] = fold.encoder.read(self.examples.take(held))
        return kept, log_p

    def _with_symbol_labels(self, log_p: Tensor) -> Tensor:
        given = GivenValues(self.rules, self.examples, self.examples.perceived).to(log_p.device)
        return given.fill(log_p, torch.arange(len(log_p), device=log_p.device), taught=True)

    def _guard(
        self, found: Audit, runs: list[TrainingRun], splits: list[Split]
    ) -> tuple[Mixture, TableMembers | DataOnlyNetwork | None, list[str], dict[str, float]]:
        """The mixture, its members besides the rules, their vocabulary, and held-out accuracies."""
        if not found.weighing or not found.weighing.folds:
            return Mixture(), None, [], {}
        examples, target, folds = self.examples, Target.of(self.rules), found.weighing.folds
        vocabulary, answers = target.classes(examples.targets, found.coded)
        classes, held_out = 2 if self.rules.is_set else len(vocabulary), {}
        members: TableMembers | DataOnlyNetwork | None = None
        tuning = None
        if self.settings.baseline and runs:
            members, *others = (train_data_alone(run, answers, len(vocabulary)) for run in runs)
            each = zip(others or [members], splits, strict=True)
            p = np.vstack(
                [network.probabilities(examples.take(held)) for network, (_, held) in each]
            )
            held_out[NETWORK] = Predictions.of(vocabulary, p)
        elif self.settings.baseline:
            assert found.grounding
            tuning = CrossValidation(found.grounding, found.coded, found.weighing, answers, classes)
            held_out = {
                n: target.raw(vocabulary, p) for n, p in tuning.held_out(self.progress).items()
            }
        held_out = {RULES: Predictions.stacked([fold.predictions for fold in folds]), **held_out}

        held = np.concatenate([fold.held_out for fold in folds])
        labels = [examples.targets[index] for index in held.tolist()]
        mixture = Mixture.fitted(target, held_out, labels, examples.counts[held])
        if tuning:
            members = tuning.fitted(name for name in mixture.members() if name != RULES)
        validation = {
            f"{name}_accuracy": float(
                mixture.predict(source, target, held_out).right(labels).mean()
            )
            for source, name in ((RULES, "rules"), (DATA, "baseline"))
            if source in mixture.shares
        }
        return mixture, members, vocabulary, validation

    def _shortcuts(self, found: Audit) -> list[str]:
        if not self.examples.perceived:
            return []
        examples, kept = self.examples, [f.verdict == "keep" for f in found.report.findings]
        taught = np.where(examples.slots >= 0, examples.values, np.nan)
        each = shortcuts(self.rules, examples.perceived, kept, taught, examples.values)
        return [shortcut.sentence for shortcut in each]
