"""The rules as a factor graph of small tables, whose sum of products is the probability sought.

A *table* lists the combinations that some variables can have. An *input* gives each value of
one variable a number, which is known only when the circuit runs. Inputs come in four blocks:

- `affine`: linear in one weight. These are switches, soft constraints and priors.
- `perceived`: p(z) from the network.
- `chosen`: 1 for the state from which the example's context starts an automaton, else 0.
- `head`: what a pattern of the target clauses is worth for the example's label.
"""

import itertools
from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from abl.kb.arrays import Ints, distinct_rows
from abl.kb.compilation import budget
from abl.kb.compilation.budget import Allowance
from abl.kb.compilation.diagrams import Layer, State
from abl.kb.compilation.nodes import SILENT, TRUSTED, Nodes, Outcome, Root
from abl.kb.compilation.patterns import Pattern, membership, pattern
from abl.kb.errors import TooLarge
from abl.kb.rules import Leaf

Block = Literal["affine", "perceived", "chosen", "head"]
Value = TypeVar("Value", bound=Hashable)

ONE, ZERO = 0, 1
"""The first two affine inputs."""
SMALL_JOINT = 2_000
"""With one label, a chain of the target clauses is exact too, so a joint must be small to pay."""


class Table(NamedTuple):
    variables: tuple[int, ...]
    rows: Ints


class Input(NamedTuple):
    variable: int
    block: Block
    positions: Ints
    """[value]: its place in the block."""


class Affine(NamedTuple):
    """base + slope * weights[rule]"""

    base: float
    slope: float = 0.0
    rule: int = TRUSTED
    constraint: bool = False


class FactorGraph:
    """Variables are numbered as the rules first reach them, so names and declarations leave no
    trace in the order."""

    def __init__(self, nodes: Nodes, perceived: Sequence[int], rows: int) -> None:
        self.nodes = nodes
        self.sizes: list[int] = []
        self.tables: list[Table] = []
        self.inputs: list[Input] = []
        self.affine = [Affine(1.0), Affine(0.0)]
        self.starts: list[Ints] = []
        """[automaton][context]: the state in which it starts."""
        self.chosen: list[tuple[int, int]] = []
        """An automaton and a state for each input of that block."""
        self.heads: list[tuple[int, int]] = []
        """A part of the label and a pattern for each input of that block."""
        self.patterns: dict[Pattern, int] = {}
        self.errors: dict[tuple[Block, int], str] = {}
        """The inputs that stand for an error in the rules."""
        self.soft = False
        """Whether the weights decide what is allowed."""
        self.members: list[str] = []
        """If the label is a set, the member that each part stands for."""
        self._perceived = {symbol: position for position, symbol in enumerate(perceived)}
        self._width = max((nodes.sizes[symbol] for symbol in perceived), default=0)
        self.perceived_inputs = len(perceived) * self._width
        self._numbers: dict[int, int] = {}
        self._undefined: list[int] = []
        self._rows = Allowance(rows, "its tables have over {} rows")

    def build(self, constraints: Sequence[Root], parts: Sequence[Sequence[Root]]) -> None:
        """`parts` holds the target clauses for each part of the label."""
        for root in constraints:
            self._constrain(root)
        self.soft = any(affine.slope for affine in self.affine)
        if parts and self.nodes.rules.is_set:
            self.members = self._labels(parts[0])
            parts = [parts[0]] * len(self.members)
        for part, clauses in enumerate(parts):
            self._derive(part, clauses, self.members[part] if self.members else None)
        for symbol in self._perceived:  # One that no rule reads is summed over all the same.
            self._number(symbol)

    def _constrain(self, root: Root) -> None:
        """Rule out the worlds in which an `inconsistent` clause holds, or make them pay."""
        outcomes = self.nodes.ground(root.node).outcomes
        start, layers, ends = self._unroll([root.node])
        broken = [o if isinstance(o, str) else bool(o.labels) for o in outcomes]
        variable, values = self._automaton(start, layers, [broken[~leaf] for (leaf,) in ends])
        positions = np.full(len(values), ONE)
        for code, value in enumerate(values):
            if isinstance(value, str):
                self.errors["affine", len(self.affine)] = value
                positions[code] = self._affine(Affine(0.0))[0]
            elif value and root.rule != TRUSTED:
                positions[code] = self._affine(Affine(1.0, -1.0, root.rule, constraint=True))[0]
            elif value:
                variables, rows = self.tables.pop()
                self.tables.append(Table(variables, rows[rows[:, -1] != code]))
        if (positions != ONE).any():
            self.inputs.append(Input(variable, "affine", positions))
        self._define_nodes()

    def _labels(self, roots: Sequence[Root]) -> list[str]:
        """All the labels that these target clauses derive."""
        outcomes = [each for root in roots for each in self.nodes.ground(root.node).outcomes]
        return sorted({label for o in outcomes if not isinstance(o, str) for label in o.labels})

    def _derive(self, part: int, roots: Sequence[Root], member: str | None = None) -> None:
        """Add the target clauses for one part of the label, which may be a set's `member`."""
        own = {
            r: [membership(o, member) for o in self.nodes.ground(r.node).outcomes] for r in roots
        }
        roots = [root for root in roots if member is None or set(own[root]) != {SILENT}]
        outcomes = [own[root] for root in roots]
        leaves = [leaf for each in outcomes for leaf in each if not isinstance(leaf, str)]
        several = len({label for leaf in leaves for label in leaf.labels}) > 1
        joint = Allowance(budget.JOINT_ROWS if several else SMALL_JOINT, "")
        try:
            start, layers, ends = self._unroll([root.node for root in roots], joint)
        except TooLarge:
            if joint.spent <= joint.limit:
                raise
            variable, patterns = self._chain(roots, outcomes)
        else:
            found = [
                pattern((r.rule, o[~leaf]) for r, o, leaf in zip(roots, outcomes, end, strict=True))
                for end in ends
            ]
            variable, patterns = self._automaton(start, layers, found)
        self.inputs.append(Input(variable, "head", np.arange(len(patterns)) + len(self.heads)))
        for each in patterns:
            if isinstance(each, str):
                self.errors["head", len(self.heads)] = each
            self.heads.append((part, self.patterns.setdefault(each, len(self.patterns))))
        self._define_nodes()

    def _chain(self, roots: Sequence[Root], each: list[list[Outcome]]) -> tuple[int, list[Pattern]]:
        """Gather the labels clause by clause, with the clauses' switches as variables."""
        states: list[Outcome] = [SILENT]
        variable = self._new(1)
        rows = Allowance(budget.CHAIN_ROWS, "the target clauses combine in over {} ways")
        for root, outcomes in zip(roots, each, strict=True):
            switches = [True] if root.rule == TRUSTED else [False, True]
            for allowance in (rows, self._rows):
                allowance.spend(len(states) * len(outcomes) * len(switches))
            after = [_gather(*step) for step in itertools.product(states, outcomes, switches)]
            switch = self._new(1) if root.rule == TRUSTED else self._switch(root.rule)
            parents = (variable, self._number(root.node), switch)
            grid = np.indices([self.sizes[parent] for parent in parents]).reshape(3, -1)
            codes, states = _coded(after)
            variable = self._new(len(states))
            self.tables.append(Table((*parents, variable), np.vstack([grid, codes]).T))
        return variable, [pattern([(TRUSTED, state)]) for state in states]

    def _unroll(
        self, nodes: Sequence[int], *limits: Allowance
    ) -> tuple[Ints, list[Layer], list[State]]:
        """Each context's first state, and the automaton that evaluates `nodes` together."""
        diagrams = [self.nodes.nodes[node].diagram for node in nodes]
        if all(isinstance(diagram, int) for diagram in diagrams):
            first, start = np.array([diagrams], int), np.zeros(1, int)
        else:
            self._rows.spend(len(nodes) * self.nodes.contexts // 64)
            first, start = distinct_rows(np.stack(np.broadcast_arrays(*diagrams), 1))
        states = list(map(tuple, first.tolist()))
        return start, *self.nodes.diagrams.unroll(
            states, *limits, self._rows, once=self.nodes.reads_once
        )

    def _automaton(
        self, start: Ints, layers: list[Layer], ends: list[Value], output: int | None = None
    ) -> tuple[int, list[Value]]:
        """Add its tables. Returns the variable for its result, and what that one's values mean.

        With `output`, the result is that variable, and `ends` are its values.
        """
        variables: list[int] = []
        state = np.arange(start.max() + 1)
        rows = state[:, None][:, :0]
        if len(state) > 1:
            variables, rows = [self._new(len(state))], state[:, None]
            self.inputs.append(Input(variables[0], "chosen", state + len(self.chosen)))
            self.chosen += [(len(self.starts), code) for code in range(len(state))]
            self.starts.append(start)
        apart = len(rows)
        for variable, following in layers:
            states, size = following.shape
            apart += following.size
            number = self._number(variable)
            # Layers share a table until it outgrows them.
            if len(rows) * size > 2 * apart or number in variables:
                self.tables.append(
                    Table((*variables, link := self._new(states)), np.column_stack([rows, state]))
                )
                variables, state, apart = [link], np.arange(states), following.size
                rows = state[:, None]
            variables.append(number)
            rows = np.column_stack([rows.repeat(size, 0), np.tile(np.arange(size), len(rows))])
            state = following[state].ravel()
        codes, values = _coded(ends) if output is None else (np.array(ends), ends)
        output = self._new(len(values)) if output is None else output
        self.tables.append(Table((*variables, output), np.column_stack([rows, codes[state]])))
        return output, values

    def _define_nodes(self) -> None:
        while self._undefined:
            node = self._undefined.pop()
            start, layers, ends = self._unroll([node])
            self._automaton(start, layers, [~leaf for (leaf,) in ends], self._numbers[node])

    def _number(self, variable: int) -> int:
        """Our number for a variable of `Nodes`."""
        if variable in self._numbers:
            return self._numbers[variable]
        size, symbols = self.nodes.sizes[variable], len(self.nodes.rules.symbols)
        if variable >= symbols and variable not in self.nodes.nodes:
            return self._numbers.setdefault(variable, self._switch(variable - symbols))
        number = self._numbers[variable] = self._new(size)
        if variable in self._perceived:
            first = self._perceived[variable] * self._width
            self.inputs.append(Input(number, "perceived", first + np.arange(size)))
        elif variable < symbols:
            prior = map(Affine, self.nodes.priors[variable].tolist())
            self.inputs.append(Input(number, "affine", self._affine(*prior)))
        else:
            self._undefined.append(variable)
        return number

    def _switch(self, rule: int) -> int:
        positions = self._affine(Affine(1.0, -1.0, rule), Affine(0.0, 1.0, rule))
        self.inputs.append(Input(variable := self._new(2), "affine", positions))
        return variable

    def _affine(self, *inputs: Affine) -> Ints:
        self.affine += inputs
        return np.arange(len(self.affine) - len(inputs), len(self.affine))

    def _new(self, size: int) -> int:
        self.sizes.append(size)
        return len(self.sizes) - 1


def _coded(values: list[Value]) -> tuple[Ints, list[Value]]:
    index: dict[Value, int] = {}
    return np.array([index.setdefault(value, len(index)) for value in values]), list(index)


def _gather(before: Outcome, clause: Outcome, on: bool) -> Outcome:
    if isinstance(before, str) or before.cut or not on:
        return before
    if isinstance(clause, str):
        return clause
    return Leaf(tuple(sorted({*before.labels, *clause.labels})), clause.cut)
