"""From a factor graph to the layers of its circuit, exactly or by mini-buckets.

A symbol that several tables read ties them together, and too many such ties make exact elimination
too wide. *Splitting* the symbol gives each table a copy of its own, drawn independently from the
same distribution. That is mini-bucket elimination (Dechter and Rish, 2003) as a change of the graph
(Choi, Chavira and Darwiche, 2007). The result is still a distribution over the labels, and it is
exact wherever the network is sure of the split symbols.
"""

import contextlib
from collections import Counter
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from abl.kb.compilation import budget
from abl.kb.compilation.elimination import Elimination, Factor
from abl.kb.compilation.factor_graph import FactorGraph
from abl.kb.compilation.tape import Layers, Tape
from abl.kb.errors import TooLarge

SHALLOW = 12
"""With more layers than this, a second order is tried that spends products to save layers."""
LAYER_COST = 500
"""About how many products take as long as the calls of one layer, in a batch of usual size."""


class Plan(NamedTuple):
    graph: FactorGraph
    layers: Layers
    errors: list[str]
    """The errors in the rules that some term of the circuit stands for."""
    split: int
    """How many symbols are split."""

    @property
    def cost(self) -> int:
        return len(self.layers.target) + LAYER_COST * len(self.layers.shapes)


def contract(
    graph: FactorGraph, limit: int, tick: Callable[[], None], split: Collection[int] = ()
) -> Plan:
    """With more than `limit` products it raises `TooLarge`. `split` are variables of the graph."""
    lengths = [len(graph.affine), graph.perceived_inputs, len(graph.chosen), len(graph.heads)]
    *starts, inputs = np.cumsum([0, *lengths]).tolist()
    first = dict(zip(("affine", "perceived", "chosen", "head"), starts, strict=True))
    sizes, copies = list(graph.sizes), {variable: list[int]() for variable in split}

    def own(variable: int) -> int:
        if variable not in copies:
            return variable
        copies[variable].append(len(sizes))
        sizes.append(sizes[variable])
        return len(sizes) - 1

    factors = [Factor(tuple(map(own, variables)), rows) for variables, rows in graph.tables]
    factors += [
        Factor((copy,), np.arange(len(places))[:, None], first[block] + places, unscaled=1)
        for variable, block, places in graph.inputs
        for copy in copies.get(variable, [variable])
    ]

    def plan(small: int) -> Plan:
        tape = Tape(inputs)
        layers, reached = tape.layers(Elimination(sizes, factors, tape, small, limit).run(tick))
        errors = [text for (block, at), text in graph.errors.items() if reached[first[block] + at]]
        return Plan(graph, layers, errors, len(split))

    plans = [plan(32)]
    if len(plans[0].layers.shapes) > SHALLOW:
        with contextlib.suppress(TooLarge):
            plans.append(plan(512))
    return min(plans, key=lambda each: each.cost)


def approximate(graph: FactorGraph, limit: int, tick: Callable[[], None]) -> Plan:
    """Split as few symbols as `limit` products allow, and all of them if it allows none. Those
    that the rules read first stay whole."""
    readers = Counter(variable for table in graph.tables for variable in table.variables)
    shared = [v for v, block, _ in graph.inputs if block == "perceived" and readers[v] > 1]
    best = contract(graph, budget.TERMS, tick, shared)
    fitting, too_many = 0, len(shared) if len(best.layers.target) < limit else 0
    while fitting + 1 < too_many:
        whole = min(2 * fitting + 1, (fitting + too_many) // 2)
        try:
            best, fitting = contract(graph, limit, tick, shared[whole:]), whole
        except TooLarge:
            too_many = whole
    return best
