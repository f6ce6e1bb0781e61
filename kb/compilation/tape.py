"""The sums and products of a circuit, laid out in layers that each run as a few array calls.

Every number has a *slot*. The inputs come first. A *step* fills some new slots, each with a
sum of products of two earlier ones.
"""

import itertools
from typing import NamedTuple

import numpy as np

from abl.kb.arrays import Bools, Ints


class Layers(NamedTuple):
    operands: Ints
    """[2, term]: the slots to multiply."""
    target: Ints
    """[term]: the slot that it adds to, counted from the first of its layer."""
    step: Ints
    """[slot past the inputs]: its step, counted from the first of its layer."""
    shapes: Ints
    """[layer, (terms, slots, steps)]. With 0 steps, a layer needs no rescaling."""
    result: Ints
    """[1]: its slot."""


class _Step(NamedTuple):
    operands: Ints
    target: Ints
    slots: slice
    depth: int
    rescale: bool


class Tape:
    def __init__(self, inputs: int) -> None:
        self.inputs = self._slots = inputs
        self._steps: list[_Step] = []

    def record(self, left: Ints, right: Ints, group: Ints, depth: int, *, rescale: bool) -> int:
        """Add each product to the new slot `group`, counted from the one that is returned."""
        first, self._slots = self._slots, self._slots + int(group.max()) + 1
        slots = slice(first, self._slots)
        self._steps.append(_Step(np.stack([left, right]), first + group, slots, depth, rescale))
        return first

    def layers(self, result: int) -> tuple[Layers, Bools]:
        """All that `result` depends on, and which inputs those are."""
        live = np.zeros(self._slots, bool)
        live[result] = True
        steps = []
        for step in reversed(self._steps):
            if (needed := live[step.target]).any():
                steps.append(
                    step._replace(operands=step.operands[:, needed], target=step.target[needed])
                )
                live[steps[-1].operands] = True
        steps.sort(key=lambda step: step.depth)

        number, first = np.arange(self._slots), self.inputs
        operands, targets, owners, shapes = [np.zeros((2, 0), int)], [number[:0]], [number[:0]], []
        for _, group in itertools.groupby(steps, lambda step: step.depth):
            layer, count = list(group), 0
            for position, step in enumerate(layer):
                own = step.slots.start + np.flatnonzero(live[step.slots])
                number[own] = first + count + np.arange(len(own))
                count += len(own)
                operands.append(number[step.operands])
                targets.append(number[step.target] - first)
                owners.append(np.full(len(own), position))
            terms = sum(len(step.target) for step in layer)
            shapes.append((terms, count, len(layer) * any(step.rescale for step in layer)))
            first += count
        layers = Layers(
            np.concatenate(operands, 1),
            np.concatenate(targets),
            np.concatenate(owners),
            np.array(shapes, int).reshape(-1, 3),
            number[[result]],
        )
        return layers, live[: self.inputs]
