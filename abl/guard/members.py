"""The members that a table's rules are mixed with: a linear and a boosted model of the data, and
the same two with the rules' firings as further inputs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abl.data.examples import Examples
from abl.data.features import features as columns
from abl.guard.features import Features, Inputs
from abl.guard.folds import Table, Trial
from abl.guard.linear import Linear
from abl.guard.trees import Trees
from abl.kb.arrays import Floats, Ints
from abl.kb.rules import Rules
from abl.progress import Progress
from abl.rules.grounding import Grounding
from abl.rules.weighing import Weighing
from abl.targets import Coded

WITH_RULES = "+rules"
LEARNERS: dict[str, Any] = {"linear": Linear, "trees": Trees}
AMPLE_ROWS = 15_000
"""A model that has seen this many gains too little from the held-out rows to be fitted again."""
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
            data = Inputs(table := columns(rules, examples, []), table)
        else:
            data = self.features(rules, examples)
        both = data
        if self.features and any(name.endswith(WITH_RULES) for name in names):
            both = data.beside(fired()[:, self.features.firings])
        return {
            name: [model.probabilities(_own(name, data, both)) for model in self.models[name]]
            for name in names
        }

    def stored(self) -> dict[str, NDArray[Any]]:
        arrays = (
            {f"features.{k}": v for k, v in vars(self.features).items()} if self.features else {}
        )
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
        self._fired = grounding.votes(weighing.estimate.weights, list(coded.values), coded.members)
        self._tuned: dict[str, list[tuple[float, Any]]] = {}

    @cached_property
    def features(self) -> Features:
        features = Features.of(self.grounding.rules, self.grounding.examples)
        return replace(features, firings=np.unique(self._fired.indices))

    @cached_property
    def _data(self) -> Inputs:
        return self.features(self.grounding.rules, self.grounding.examples)

    def held_out(self, progress: Progress) -> dict[str, Answers]:
        """What each member says of the held-out examples, fold after fold."""
        folds, found = self.weighing.folds, dict[str, Answers]()
        # A fold's firings are those of the rules that it would keep.
        fired = [f.votes() for f in folds if f.votes] if self.refitting else [self._fired]
        both = [self._data.beside(own) for own in self._in_use(fired)]
        names = [
            name + rest
            for rest in ("", WITH_RULES)[: 1 + any(f.nnz for f in fired)]
            for name in LEARNERS
        ]
        for done, name in enumerate(names):
            progress(TITLE, done, len(names), "")
            found[name], self._tuned[name] = [], []
            inputs = [_own(name, self._data, own) for own in both]
            for answers in self.answers.T:
                tables = [Table(own, answers) for own in inputs]
                trials = [
                    Trial(t.take(f.taught), t.take(f.held_out))
                    for t, f in zip(tables, folds, strict=True)
                ]
                setting, models = LEARNERS[name.removesuffix(WITH_RULES)].tuned(
                    trials, self.classes
                )
                each = zip(models, inputs, folds, strict=True)
                found[name].append(np.vstack([m.probabilities(x[f.held_out]) for m, x, f in each]))
                self._tuned[name].append((setting, models[0]))
        progress(TITLE, 1, 1, "")
        return found

    def fitted(self, names: Iterable[str]) -> TableMembers:
        """These members, on all the labelled examples."""
        both = self._data.beside(self._fired[:, self.features.firings])
        labelled, models = self.grounding.examples.labelled, {}
        for name in names:
            learner, inputs = LEARNERS[name.removesuffix(WITH_RULES)], _own(name, self._data, both)
            models[name] = [
                learner.fit(Table(inputs, answers).take(labelled), self.classes, setting)
                if self.refitting
                else model
                for answers, (setting, model) in zip(self.answers.T, self._tuned[name], strict=True)
            ]
        return TableMembers(self.features, models)

    def _in_use(self, fired: Sequence[Any]) -> list[Any]:
        return [own[:, np.unique(own.indices)] for own in fired]


def _own(name: str, data: Inputs, both: Inputs) -> Any:
    """The inputs of one member."""
    return getattr(both if name.endswith(WITH_RULES) else data, name.removesuffix(WITH_RULES))
