"""Examples as the guard's linear and boosted models learn from them."""

from typing import Any, NamedTuple

import numpy as np

from abl.kb.arrays import Floats, Ints


class Table(NamedTuple):
    inputs: Any
    """[example, feature], dense or sparse."""
    answers: Ints
    """[example]: a class, or -1 for one that no model knows."""
    counts: Floats | None = None
    """For a linear model's sample: how many examples each stands for."""
    categories: int = 0
    """For trees: so many of the first inputs are positions among values that have no order."""

    def answered(self) -> "Table":
        if len(chosen := np.flatnonzero(self.answers >= 0)) == len(self.answers):
            return self
        counts = None if self.counts is None else self.counts[chosen]
        return Table(self.inputs[chosen], self.answers[chosen], counts, self.categories)

    def of_answers(self, probabilities: Floats) -> Floats:
        return probabilities[np.arange(len(self.answers)), self.answers]


class Trial(NamedTuple):
    """One fold of a cross-validation."""

    taught: Table
    held_out: Table
