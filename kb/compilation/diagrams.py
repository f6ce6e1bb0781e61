"""Decision trees with their equal subtrees merged, and their unrolling into layers.

A diagram is an integer. A leaf with value `code` is `~code`, and so negative.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from abl.kb.arrays import Ints
from abl.kb.compilation.budget import Allowance

State = tuple[int, ...]
"""What is left of several diagrams once some variables are known."""


class Layer(NamedTuple):
    variable: int
    following: Ints
    """[state, value]: the next state."""


class Diagrams:
    def __init__(self) -> None:
        self._variable: list[int] = []
        self._children: list[State] = []
        self._below: list[frozenset[int]] = []
        """The variables that its children read."""
        self._support: list[frozenset[int]] = []
        self._unique: dict[tuple[int, State], int] = {}
        self._sets: dict[frozenset[int], frozenset[int]] = {}
        self._splits: dict[tuple[int, int], State] = {}

    def make(self, variable: int, children: State) -> int:
        """The diagram that reads `variable` and goes on with the child for its value."""
        if children.count(children[0]) == len(children):
            return children[0]
        diagram = self._unique.setdefault((variable, children), len(self._variable))
        if diagram == len(self._variable):
            below = frozenset[int]().union(*{self._support[c] for c in children if c >= 0})
            self._variable.append(variable)
            self._children.append(children)
            self._below.append(self._sets.setdefault(below, below))
            self._support.append(self._sets.setdefault(every := below | {variable}, every))
        return diagram

    def unroll(
        self, states: Sequence[State], *limits: Allowance
    ) -> tuple[list[Layer], list[State]]:
        """An automaton that reads each variable once, and the leaves in each of its last states."""
        layers = []
        while unfinished := dict.fromkeys(d for state in states for d in state if d >= 0):
            variable, size = self._next_variable(list(unfinished))
            for limit in limits:
                limit.spend(len(states) * size * (1 + len(states[0]) // 16))
            index: dict[State, int] = {}
            following = [
                index.setdefault(after, len(index))
                for state in states
                for after in zip(*[self._split(d, variable, size) for d in state], strict=True)
            ]
            layers.append(Layer(variable, np.array(following).reshape(-1, size)))
            states = list(index)
        return layers, list(states)

    def _next_variable(self, diagrams: list[int]) -> tuple[int, int]:
        """Follow the order in which the rules read: at best, none reads this variable later."""
        later = frozenset[int]().union(*{self._below[d] for d in diagrams})
        tops = Counter((self._variable[d], len(self._children[d])) for d in diagrams)
        return next((top for top in tops if top[0] not in later), None) or tops.most_common(1)[0][0]

    def _split(self, diagram: int, variable: int, size: int) -> State:
        """What is left of `diagram` for each value of `variable`."""
        if diagram < 0 or variable not in self._support[diagram]:
            return (diagram,) * size
        if (top := self._variable[diagram]) == variable:
            return self._children[diagram]
        if (diagram, variable) not in self._splits:
            parts = [self._split(child, variable, size) for child in self._children[diagram]]
            made = tuple(self.make(top, children) for children in zip(*parts, strict=True))
            self._splits[diagram, variable] = made
        return self._splits[diagram, variable]
