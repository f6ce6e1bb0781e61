"""The members that a table's rules are mixed with: a linear and a boosted model of the data, and
the same two with the rules' firings as further inputs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from abl.data.examples import Examples
from abl.data.features import features as columns
from abl.guard.features import Features, Inputs, Matrix
from abl.guard.folds import Table, Trial
from abl.guard.linear import Linear
from abl.guard.trees import Trees
from abl.kb.arrays import Floats, Ints, distinct
from abl.kb.rules import Rules
from abl.progress import Progress
from abl.rules.grounding import Grounding
from abl.rules.weighing import Weighing
from abl.targets import Coded

WITH_RULES = "+rules"
LEARNERS: dict[str, Any] = {"linear": Linear, "trees": Trees}
AMPLE_ROWS = 15_000
"""A model that has seen this many gains too little from the held-out rows to be fitted again."""
EVENTS = 200
"""Examples of each label, for each input of a linear model. More would take at
most some thousandths off its log-loss."""
BLOCK_ROWS = 50_000
TITLE = "Training on the data alone"

Answers = list[Floats]
"""For each question of `Target.classes`, probabilities [example, answer]."""


@dataclass(frozen=True)
class TableMembers:
    features: Features | None
    """Without them, the trees read the columns as they are, as those of format 1 do."""
    models: dict[str, list[Linear | Trees]]
    """By member, one for each question."""

    def answers(
        self, rules: Rules, examples: Examples, names: Iterable[str], fired: Callable[[], Any]
    ) -> dict[str, Answers]:
        """`fired` gives the rules' firings."""
        names = list(names)
        if self.features is None:
            table = columns(rules, examples, [])
            return {name: [m.probabilities(table) for m in self.models[name]] for name in names}
        data = self.features(rules, examples)
        if any(name.endswith(WITH_RULES) for name in names):
            data = replace(data, fired=fired()[:, self.features.firings])
        blocks = np.array_split(np.arange(len(examples)), len(examples) // BLOCK_ROWS + 1)

        def predict(name: str) -> Answers:
            matrices = (_matrix(name, data, rows) for rows in blocks)
            each = ([model.probabilities(x) for model in self.models[name]] for x in matrices)
            return [np.vstack(question) for question in zip(*each, strict=True)]

        return {name: predict(name) for name in names}

    def stored(self) -> dict[str, NDArray[Any]]:
        fields = vars(self.features) if self.features else {}
        arrays = {f"features.{name}": own for name, own in fields.items() if own is not None}
        for name, models in self.models.items():
            arrays |= {f"{name}.{n}": model.stored() for n, model in enumerate(models)}
        return arrays

    @classmethod
    def restored(cls, arrays: dict[str, NDArray[Any]]) -> "TableMembers":
        found: dict[str, dict[str, Any]] = {}
        for key, array in arrays.items():
            name, _, part = key.rpartition(".")
            found.setdefault(name, {})[part] = array
        features = Features(**found.pop("features")) if "features" in found else None
        return cls(
            features,
            {
                name: [
                    (Trees.restored if name.startswith("trees") else Linear)(own[str(n)])
                    for n in range(len(own))
                ]
                for name, own in found.items()
            },
        )


class CrossValidation:
    """Tunes each member on the folds of a weighing. `answers` is [example, question]."""

    def __init__(
        self, grounding: Grounding, coded: Coded, weighing: Weighing, answers: Ints, classes: int
    ) -> None:
        self.grounding, self.weighing = grounding, weighing
        self.answers, self.classes = answers, max(2, classes)
        self.refitting = len(weighing.folds) > 1 or len(weighing.folds[0].taught) < AMPLE_ROWS
        weights, gaps = weighing.estimate.weights, weighing.estimate.gaps
        self._fired = grounding.votes(weights, list(coded.values), coded.members, gaps)
        self._tuned: dict[str, list[tuple[float, Any]]] = {}

    @cached_property
    def features(self) -> Features:
        features = Features.of(self.grounding.rules, self.grounding.examples)
        return replace(features, firings=_used(self._fired))

    @cached_property
    def _data(self) -> Inputs:
        return self.features(self.grounding.rules, self.grounding.examples)

    def held_out(self, progress: Progress) -> dict[str, Answers]:
        """What each member says of the held-out examples, fold after fold."""
        folds, found = self.weighing.folds, dict[str, Answers]()
        # A fold's firings are those of the rules that it would keep.
        fired = [f.votes() for f in folds if f.votes] if self.refitting else [self._fired]
        inputs = [replace(self._data, fired=own[:, _used(own)]) for own in fired]
        names = [
            name + rest
            for rest in ("", WITH_RULES)[: 1 + any(f.nnz for f in fired)]
            for name in LEARNERS
        ]
        for done, name in enumerate(names):
            progress(TITLE, done, len(names), "")
            found[name] = self._tune(name, inputs)
        progress(TITLE, 1, 1, "")
        return found

    def fitted(self, names: Iterable[str]) -> TableMembers:
        """These members, on all the labelled examples."""
        inputs = replace(self._data, fired=self._fired[:, self.features.firings])
        models = {name: [model for _, model in self._tuned[name]] for name in names}
        for name in models if self.refitting else ():
            tables = self._tables(
                name, inputs, *self._enough(name, self.grounding.examples.labelled)
            )
            each = zip(tables, self._tuned[name], strict=True)
            fit = _learner(name).fit
            models[name] = [fit(t.answered(), self.classes, setting) for t, (setting, _) in each]
        return TableMembers(self.features, models)

    def _tune(self, name: str, inputs: Sequence[Inputs]) -> Answers:
        """`inputs` are each fold's."""
        folds = list(zip(inputs, self.weighing.folds, strict=True))
        taught = [self._tables(name, own, *self._enough(name, fold.taught)) for own, fold in folds]
        held_out = [self._tables(name, own, fold.held_out) for own, fold in folds]
        answers, self._tuned[name] = [], []
        for question in range(self.answers.shape[1]):
            pairs = [(t[question], h[question]) for t, h in zip(taught, held_out, strict=True)]
            trials = [Trial(t.answered(), h.answered()) for t, h in pairs]
            setting, models = _learner(name).tuned(trials, self.classes)
            each = zip(models, pairs, strict=True)
            answers.append(np.vstack([model.probabilities(h.inputs) for model, (_, h) in each]))
            self._tuned[name].append((setting, models[0]))
        return answers

    def _tables(
        self, name: str, inputs: Inputs, rows: Ints, counts: Floats | None = None
    ) -> list[Table]:
        """One for each question."""
        assert self.features.categories is not None
        matrix, categories = _matrix(name, inputs, rows), len(self.features.categories)
        return [Table(matrix, answers, counts, categories) for answers in self.answers[rows].T]

    def _enough(self, name: str, rows: Ints) -> tuple[Ints, Floats | None]:
        """The rows to learn from, and for how many each stands. A linear model gets a case-control
        sample, which thins out only the answers that have more than their `EVENTS`."""
        if _learner(name) is not Linear:
            return rows, None
        enough = EVENTS * (self._data.linear(rows[:1]).shape[1] + len(self.features.firings))
        if len(rows) <= enough:
            return rows, None
        rarest = reduce(np.minimum, (np.bincount(own)[own] for own in self.answers[rows].T + 1))
        counts = (rarest / enough).clip(min=1)
        kept = np.random.default_rng(0).random(len(rows)) * counts < 1
        return rows[kept], counts[kept]


def _learner(name: str) -> Any:
    return LEARNERS[name.removesuffix(WITH_RULES)]


def _matrix(name: str, inputs: Inputs, rows: Ints) -> Matrix:
    """What one member reads of these rows."""
    own = inputs if name.endswith(WITH_RULES) else replace(inputs, fired=None)
    return own.linear(rows) if _learner(name) is Linear else own.trees(rows)


def _used(fired: csr_array) -> Ints:
    return distinct(fired.indices)[0]
