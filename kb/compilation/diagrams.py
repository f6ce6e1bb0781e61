"""Decision diagrams, and their unrolling into layers.

A diagram is an integer. A leaf with value `code` is `~code`, and so negative. A diagram's number
is higher than those of its children. A path may read a variable more than once.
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
        self.variable: list[int] = []
        self.children: list[State] = []
        self._below: list[int] = []
        """A bit for each variable that its children read."""
        self._support: list[int] = []
        self._height: list[int] = []
        self._unique: dict[tuple[int, State], int] = {}
        self._masks: dict[int, int] = {}
        self._splits: dict[tuple[int, int], State] = {}

    def make(self, variable: int, children: State) -> int:
        """The diagram that reads `variable` and goes on with the child for its value."""
        if children.count(children[0]) == len(children):
            return children[0]
        diagram = self._unique.setdefault((variable, children), len(self.variable))
        if diagram == len(self.variable):
            below = height = 0
            for child in {child for child in children if child >= 0}:
                below, height = below | self._support[child], max(height, self._height[child])
            self.variable.append(variable)
            self.children.append(children)
            self._height.append(height + 1)
            self._below.append(self._masks.setdefault(below, below))
            self._support.append(self._masks.setdefault(every := below | 1 << variable, every))
        return diagram

    def parts(self, diagram: int) -> list[int]:
        """It and all the diagrams inside it that are not leaves, children first."""
        found, level = set[int](), {diagram}
        while level := {each for each in level if each >= 0} - found:
            found |= level
            level = set[int]().union(*(self.children[each] for each in level))
        return sorted(found)

    def support(self, diagram: int) -> list[int]:
        """The variables that it reads."""
        bits = bin(self._support[diagram] if diagram >= 0 else 0)[::-1]
        return [variable for variable, bit in enumerate(bits) if bit == "1"]

    def unroll(
        self, states: Sequence[State], *limits: Allowance, once: bool = True
    ) -> tuple[list[Layer], list[State]]:
        """An automaton that evaluates the diagrams, and the leaves in each of its last states.

        If it reads each variable just `once`, its states must remember all that later tests need.
        Otherwise it forgets, and reads a variable again when the diagrams do.
        """
        layers = []
        while unfinished := dict.fromkeys(d for state in states for d in state if d >= 0):
            variable, size = self._next_variable(list(unfinished), once=once)
            for limit in limits:
                limit.spend(len(states) * size * (1 + len(states[0]) // 16))
            after = {d: (d,) * size for state in states for d in state}
            for diagram in unfinished:
                if once:
                    after[diagram] = self._split(diagram, variable, size, limits)
                elif self.variable[diagram] == variable:
                    after[diagram] = self.children[diagram]
            index: dict[State, int] = {}
            following = [
                index.setdefault(each, len(index))
                for state in states
                for each in zip(*[after[d] for d in state], strict=True)
            ]
            layers.append(Layer(variable, np.array(following).reshape(-1, size)))
            states = list(index)
        return layers, list(states)

    def _next_variable(self, diagrams: list[int], *, once: bool) -> tuple[int, int]:
        """Follow the order in which the rules read: at best, none reads this variable later."""
        later = 0
        for mask in {self._below[d] for d in diagrams}:
            later |= mask
        if not once:
            diagrams = sorted(diagrams, key=self._height.__getitem__, reverse=True)
        tops = Counter((self.variable[d], len(self.children[d])) for d in diagrams)
        unneeded = (top for top in tops if not later >> top[0] & 1)
        return next(unneeded, None) or (tops.most_common(1)[0][0] if once else next(iter(tops)))

    def _split(self, diagram: int, variable: int, size: int, limits: Sequence[Allowance]) -> State:
        """What is left of `diagram` for each value of `variable`."""
        if diagram < 0 or not self._support[diagram] >> variable & 1:
            return (diagram,) * size
        top, children = self.variable[diagram], self.children[diagram]
        if not self._below[diagram] >> variable & 1:
            return children
        if (diagram, variable) not in self._splits:
            for limit in limits:
                limit.spend(size * len(children) // 4)
            parts = [self._split(child, variable, size, limits) for child in children]
            if top == variable:
                made = tuple(part[value] for value, part in enumerate(parts))
            else:
                made = tuple(self.make(top, own) for own in zip(*parts, strict=True))
            self._splits[diagram, variable] = made
        return self._splits[diagram, variable]
