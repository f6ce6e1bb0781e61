"""Ask Prolog what a goal derives in many worlds at once.

Worlds that agree on all that the goal reads share one run. So the cost is the size of the
goal's decision tree over these worlds, not their number and not the joint space of the symbols.
"""

import itertools
from dataclasses import dataclass, field

import numpy as np

from abl.kb.arrays import Floats, Ints, distinct
from abl.kb.comparisons import compared_symbols, representatives
from abl.kb.rules import Clause, Leaf, Rules

FORK_WIDTH = 64
"""Children in one fork. Prolog can report back only between forks."""


@dataclass(frozen=True)
class Worlds:
    """Complete assignments of the variables."""

    codes: Ints
    """[variable, world]: the position of each value in its domain. Rows are contiguous."""
    numbers: dict[int, Floats] = field(default_factory=dict)
    """The sorted domain of each `number` symbol."""

    @classmethod
    def of(cls, rules: Rules, values: Floats) -> "Worlds":
        """From [world, variable] values: positions in the domain, or numbers for `number`."""
        codes, numbers = np.zeros(values.shape[::-1], np.int32), {}
        for variable, column in enumerate(values.T):
            if variable < len(rules.symbols) and rules.symbols[variable].values is None:
                numbers[variable], codes[variable] = np.unique(column, return_inverse=True)
            else:
                codes[variable] = column
        return cls(codes, numbers)

    def take(self, chosen: Ints) -> "Worlds":
        return Worlds(self.codes.take(chosen, axis=1), self.numbers)


def number_text(number: float) -> str:
    """A number as Prolog reads it. Whole numbers are integers."""
    return str(int(number)) if number.is_integer() else f"{number:.17e}"


def answers(rules: Rules, goal: Clause | str, worlds: Worlds) -> tuple[Ints, list[Leaf]]:
    """Run `goal` in every world. Returns each world's position in a list of distinct leaves."""
    count = worlds.codes.shape[1]
    result = np.zeros(count, np.int32)
    leaves: dict[Leaf, int] = {}
    columns = _by_representatives(rules, goal, worlds)
    active: Ints = np.arange(count)
    node: Ints = np.zeros(count, np.int64)
    paths, forks = [""], ["root"]
    while len(active):
        children = rules.branch(goal, forks)
        fates = np.array(
            [c if isinstance(c, int) else ~leaves.setdefault(c, len(leaves)) for c in children]
        )
        fate = fates[node]
        if (fates < 0).any():
            result[active] = ~fate
            going = np.flatnonzero(fate >= 0)
            active, node, fate = active[going], node[going], fate[going]

        code = np.zeros(len(active), np.int64)
        needed = np.unique(fates[fates >= 0]).tolist()
        for variable in needed:
            if variable not in columns:
                columns[variable] = _coarsest(rules, goal, worlds, variable)
            reading = np.flatnonzero(fate == variable) if len(needed) > 1 else slice(None)
            code[reading] = columns[variable][active[reading]]
        width = int(code.max(initial=0)) + 1
        edges, node = distinct(node * width + code)
        paths, forks = _forks(paths, fates, edges // width, edges % width, worlds)
    return result, list(leaves)


def _forks(
    paths: list[str], needs: Ints, parents: Ints, codes: Ints, worlds: Worlds
) -> tuple[list[str], list[str]]:
    """The paths of the next level of the tree, and the forks that lead to them."""
    children, forks = [], []
    bounds = np.flatnonzero(np.diff(parents, prepend=-1, append=-1)).tolist()
    for start, end in itertools.pairwise(bounds):
        path, variable = paths[parents[start]], int(needs[parents[start]])
        if variable in worlds.numbers:
            texts = [f"({number_text(n)})" for n in worlds.numbers[variable][codes[start:end]]]
        else:
            texts = [str(code) for code in codes[start:end].tolist()]
        children += [f"{path},{variable + 1}-{text}" for text in texts]
        for first in range(0, len(texts), FORK_WIDTH):
            values = ",".join(texts[first : first + FORK_WIDTH])
            forks.append(f"fork([{path[1:]}],{variable + 1},[{values}])")
    return children, forks


def _by_representatives(rules: Rules, goal: Clause | str, worlds: Worlds) -> dict[int, Ints]:
    """The codes of the numbers that the goal only compares, if thresholds do not cover them."""
    if not isinstance(goal, Clause):
        return {}
    variables = compared_symbols(goal.comparisons)
    if all(rules.symbols[variable].predicate in goal.thresholds for variable in variables):
        return {}
    representative = representatives(
        goal.comparisons, {v: worlds.numbers[v][worlds.codes[v]] for v in variables}
    )
    return {variable: worlds.codes[variable][representative] for variable in variables}


def _coarsest(rules: Rules, goal: Clause | str, worlds: Worlds, variable: int) -> Ints:
    """A variable's codes, with one standing for all that the goal's thresholds treat alike."""
    codes: Ints = worlds.codes[variable]
    if not isinstance(goal, Clause) or variable >= len(rules.symbols):
        return codes
    symbol = rules.symbols[variable]
    if not symbol.numeric or symbol.predicate not in goal.thresholds:
        return codes
    numbers = worlds.numbers.get(variable, np.array(symbol.values or (), float))
    if symbol.values and not all(text.lstrip("-").isdigit() for text in symbol.values):
        return codes  # The text of a float is rounded, so it may fall on the wrong side.
    bounds = np.sort(goal.thresholds[symbol.predicate])
    band = np.searchsorted(bounds, numbers, "left") + np.searchsorted(bounds, numbers, "right")
    _, first, position = np.unique(band, return_index=True, return_inverse=True)
    return first[position][codes]
