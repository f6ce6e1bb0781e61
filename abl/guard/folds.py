"""Examples as the guard's linear and boosted models learn from them."""

from typing import Any, NamedTuple

import numpy as np

from abl.kb.arrays import Floats, Ints


class Table(NamedTuple):
    inputs: Any
    """[example, feature], dense or sparse."""
    answers: Ints
    """[example]: a class, or -1 for one that no model knows."""

    def take(self, chosen: Ints) -> "Table":
        """Those of these examples that have an answer."""
        chosen = chosen[self.answers[chosen] >= 0]
        return Table(self.inputs[chosen], self.answers[chosen])

    def of_answers(self, probabilities: Floats) -> Floats:
        return probabilities[np.arange(len(self.answers)), self.answers]


class Trial(NamedTuple):
    """One fold of a cross-validation."""

    taught: Table
    held_out: Table
