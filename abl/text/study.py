"""Some texts, ready for any way of learning from them, and the validation that all ways share."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from abl.data.examples import Examples
from abl.data.texts import Labels
from abl.kb.arrays import Bools, Floats, Ints, Prior
from abl.kb.errors import DataError
from abl.kb.rules import Rules
from abl.perception.eyes import choose_device
from abl.progress import Progress, silent
from abl.reasoning import column_priors
from abl.settings import Settings
from abl.text.readers import Reader, Texts
from abl.text.reasoner import Reasoner
from abl.text.scores import best_threshold

FOLDS = 3
ENOUGH = 1000
"""No further fold is held out once this many examples have been."""

Predictor = Callable[["Study", Ints], Floats]
"""[example, label] probabilities for some rows of a study."""
Recipe = Callable[[Ints], Sequence[Predictor]]
"""Learns from these labelled rows and the unlabelled ones, in each of its variants."""


class Choice(NamedTuple):
    variant: int
    threshold: float
    predicted: Bools
    """For the validation examples."""


class Study:
    """Given the `priors` of a trained model, these examples are for it to predict."""

    def __init__(
        self,
        rules: Rules,
        examples: Examples,
        settings: Settings,
        priors: list[Prior] | None = None,
        progress: Progress = silent,
    ) -> None:
        self.rules, self.settings, self.labels = rules, settings, Labels.of(rules)
        self.examples = examples = examples.with_absences(rules)
        if not len(examples):
            raise DataError("there are no examples")
        if not examples.texts or examples.perceived != self.labels.symbols:
            raise DataError(f"{rules.path} reads labels from text, so give texts and no images")
        self.texts = Texts(examples, settings, choose_device(settings.device), progress)
        self.priors = priors or column_priors(rules, examples, self.labels.symbols)
        self.truth = self.labels.matrix(examples.targets)
        self.rows = np.arange(len(examples))
        self.unlabelled = np.setdiff1d(self.rows, examples.labelled)
        self._supervised: dict[bytes, Reader] = {}

    @cached_property
    def reasoner(self) -> Reasoner:
        return Reasoner(self.rules, self.examples, self.priors)

    @cached_property
    def folds(self) -> list[Ints]:
        """The labelled rows that are held out in turn. Fine-tuning can afford just one."""
        labelled = self.examples.labelled
        groups, group = np.unique(self.examples.groups[labelled], return_inverse=True)
        if len(groups) < FOLDS:
            raise DataError(f"at least {FOLDS} texts, of different groups, must have a target")
        fold = np.random.default_rng(self.settings.seed).permutation(len(groups))[group] % FOLDS
        folds = [labelled[fold == number] for number in range(FOLDS)]
        needed = 1 + int((np.cumsum([len(held) for held in folds]) < ENOUGH).sum())
        return folds[: 1 if self.settings.fine_tune else needed]

    @property
    def validation(self) -> Ints:
        return np.concatenate(self.folds)

    def supervised(self, taught: Ints) -> Reader:
        if (key := taught.tobytes()) not in self._supervised:
            title = "Training on the data alone"
            self._supervised[key] = self.texts.train(taught, self.truth * 1.0, title=title)
        return self._supervised[key]

    def retrained(self, taught: Ints, guesses: Floats, trust: Floats | float = 1.0) -> Reader:
        """A new reader, which also learns `guesses` at the unlabelled rows' labels."""
        labels, weights = self.truth * 1.0, np.ones(self.truth.shape)
        labels[self.unlabelled], weights[self.unlabelled] = guesses, trust
        chosen = np.concatenate([taught, self.unlabelled])
        return self.texts.train(chosen, labels, weights, "Training with the rules")

    def choose(self, recipe: Recipe) -> Choice:
        """The variant and the threshold that do best on examples that they did not learn from."""
        parts = [
            [predict(self, held) for predict in recipe(np.setdiff1d(self.examples.labelled, held))]
            for held in self.folds
        ]
        variants = np.concatenate(parts, axis=1)
        thresholds, merits = zip(
            *(best_threshold(p, self.truth[self.validation]) for p in variants), strict=True
        )
        best = int(np.argmax(merits))
        return Choice(best, thresholds[best], variants[best] > thresholds[best])


def reading(reader: Reader, weights: Floats | None = None) -> Predictor:
    """A reader's probabilities, as rules with these `weights` revise them."""

    def predict(study: Study, rows: Ints) -> Floats:
        p = study.texts.read(reader, rows)
        return p if weights is None else study.reasoner.abduce(p, weights, rows)

    return predict
