"""A trained model: a network, rules with weights and verdicts, and the guard's choice."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from abl.data.examples import Examples
from abl.explanation import Explanation, explain
from abl.guard.baseline import Baseline
from abl.guard.choice import blend
from abl.inference.base import Engine
from abl.kb.arrays import Prior
from abl.kb.errors import DataError
from abl.kb.files import write_atomically
from abl.kb.rules import Rules
from abl.perception.encoder import Perception
from abl.perception.eyes import Eyes
from abl.perception.widening import stands_alone, widened
from abl.predictions import Predictions
from abl.reasoning import Beliefs, ground
from abl.rules.evidence import Audit
from abl.runs.folder import Finding, refine
from abl.settings import Settings


@dataclass(frozen=True)
class Scores:
    """Fractions of the test examples, or None where unknown."""

    accuracy: float | None = None
    """Of `Model.predict`."""
    symbol_accuracy: float | None = None
    rules_accuracy: float | None = None
    baseline_accuracy: float | None = None


@dataclass(frozen=True, repr=False)
class Model:
    """`abl.fit` and `abl.load` make one."""

    rules: Rules
    settings: Settings
    eyes: Eyes
    perception: Perception | None
    priors: list[Prior]
    beliefs: Beliefs
    audit: Audit
    baseline: Baseline | None
    rules_share: float
    """How much of a prediction the rules make. The baseline makes the rest."""
    facts: dict[str, Any]
    """About the training, as result.json gives them."""
    history: dict[str, list[dict[str, Any]]]

    @property
    def findings(self) -> list[Finding]:
        """The weight, verdict and evidence of each weighted rule, in the file's order."""
        return self.audit.findings

    def predict(self, examples: Examples) -> Predictions:
        if (wide := widened(self, examples)) is not self:
            return wide.predict(examples)
        examples = examples.with_absences(self.rules)
        engine, log_p = self._reading(examples)
        predictions = self._guarded(self._by_rules(examples, engine, log_p), examples)
        return replace(
            predictions, approximation=engine.approximation if self.rules_share else None
        )

    def evaluate(self, examples: Examples) -> Scores:
        """Score the examples that have a target, and the images whose true reading is given."""
        if (wide := widened(self, examples, vetted=False)) is not self:
            scores = wide.evaluate(examples)
            return scores if stands_alone(self) else replace(scores, accuracy=None)
        examples = examples.with_absences(self.rules)
        engine, log_p = self._reading(examples)
        truth = examples.values[:, self.eyes.perceived]
        known = (examples.slots[:, self.eyes.perceived] >= 0) & ~np.isnan(truth)
        symbols = (log_p.argmax(-1).cpu().numpy() == truth)[known].mean() if known.any() else None
        by_rules = self._by_rules(examples, engine, log_p)
        by_data = self.baseline.predict(examples) if self.baseline else None

        def score(predictions: Predictions | None) -> float | None:
            if predictions is None or not len(labelled := examples.labelled):
                return None
            return float(predictions.right(examples.targets)[labelled].mean())

        return Scores(
            score(blend(by_rules, by_data, self.rules_share) if by_data else by_rules),
            None if symbols is None else float(symbols),
            score(by_rules),
            score(by_data),
        )

    def mistakes(self, examples: Examples) -> Examples:
        """The examples whose target is not the prediction."""
        wrong = np.flatnonzero(~self.predict(examples).right(examples.targets))
        return examples.take(np.intersect1d(wrong, examples.labelled))

    def explain(self, examples: Examples) -> list[Explanation]:
        """For each example: the symbols read, the rules that fired, and what would have to be
        read otherwise for its target to follow."""
        if (wide := widened(self, examples)) is not self:
            return wide.explain(examples)
        examples = examples.with_absences(self.rules)
        engine, log_p = self._reading(examples)
        predictions = self._guarded(self._by_rules(examples, engine, log_p), examples)
        return explain(
            self.rules, self.findings, engine, examples, self.eyes.perceived, log_p, predictions
        )

    def export(
        self, path: str | os.PathLike[str], threshold: float = 0.5, *, plain: bool = False
    ) -> None:
        """Write the rule file without its dropped rules. With `plain`, for bare `swipl`."""
        write_atomically(Path(path), refine(self.rules, self.findings, threshold, plain=plain))

    def save(
        self,
        folder: str | os.PathLike[str],
        test: Examples | None = None,
        *,
        overwrite: bool = False,
    ) -> None:
        """Write a run folder, with the scores on `test` if it is given."""
        from abl.runs.drafts import drafting
        from abl.runs.storage import write_run

        with drafting(Path(folder), overwrite=overwrite) as draft:
            write_run(self, draft.folder, test)

    def _reading(self, examples: Examples) -> tuple[Engine, Tensor]:
        if not len(examples):
            raise DataError("there are no examples")
        engine = ground(self.rules, examples, self.eyes.perceived, self.priors)
        return engine.to(self.eyes.device), self.eyes.read(self.perception, examples)

    def _by_rules(self, examples: Examples, engine: Engine, log_p: Tensor) -> Predictions:
        return self.beliefs.predict(engine, log_p, np.arange(len(examples)))

    def _guarded(self, by_rules: Predictions, examples: Examples) -> Predictions:
        if self.baseline is None or self.rules_share == 1:
            return by_rules
        return blend(by_rules, self.baseline.predict(examples), self.rules_share)
