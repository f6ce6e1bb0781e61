"""Ask Prolog what a goal derives in many worlds at once.

Worlds that agree on all that the goal reads share one run. So the cost is the size of the
goal's decision tree over these worlds, not their number and not the joint space of the symbols.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from abl.kb.arrays import Floats, Ints, distinct
from abl.kb.comparisons import compared_symbols, representatives
from abl.kb.rules import Clause, Leaf, Rules

NO_FACT = np.inf
"""As a symbol's value: reading it fails, as it does in bare Prolog if nothing is asserted."""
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
        """From [world, variable] values: positions in the domain, or numbers for `number`.
        Numbers that all the rules treat alike become one."""
        codes, numbers = np.zeros(values.shape[::-1], np.int32), {}
        symbols = len(rules.symbols)
        for variable, column in enumerate(values.T):
            if variable < symbols and rules.symbols[variable].values is None:
                thresholds = rules.thresholds(rules.symbols[variable], rules.entries)
                if thresholds is None:
                    numbers[variable], codes[variable] = np.unique(column, return_inverse=True)
                else:
                    numbers[variable], codes[variable] = by_band(column, [*thresholds, NO_FACT])
            else:
                empty = len(rules.symbols[variable].values or ()) if variable < symbols else 0
                codes[variable] = np.where(column == NO_FACT, empty, column)
        return cls(codes, numbers)

    def spelled(self, variable: int, codes: Ints) -> list[str]:
        """As `prolog/abduce.pl` reads them."""
        if variable in self.numbers:
            return [f"({number_text(number)})" for number in self.numbers[variable][codes]]
        return [str(code) for code in codes.tolist()]

    def take(self, chosen: Ints) -> "Worlds":
        return Worlds(self.codes.take(chosen, axis=1), self.numbers)


def number_text(number: float) -> str:
    """A number as Prolog reads it. Whole numbers are integers."""
    if number == NO_FACT:
        return "empty"
    return str(int(number)) if number.is_integer() else f"{number:.17e}"


def answers(
    rules: Rules, goal: Clause | str, worlds: Worlds, *, at_once: bool = False
) -> tuple[Ints, list[Leaf]]:
    """Run `goal` in every world. Returns each world's position in a list of distinct leaves.

    A goal that reads so much that few worlds could share a run is better run `at_once` in each.
    """
    count = worlds.codes.shape[1]
    result = np.zeros(count, np.int32)
    leaves: dict[Leaf, int] = {}
    columns = _by_representatives(rules, goal, worlds)
    active: Ints = np.arange(count)
    node: Ints = np.zeros(count, np.int64)
    paths, forks = [""], ["root"]
    if at_once:
        steps = [
            [f"{n + 1}-{c}" for c in worlds.spelled(n, own)] for n, own in enumerate(worlds.codes)
        ]
        node, forks = active, [f"world([{','.join(world)}])" for world in zip(*steps, strict=True)]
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
            reading = np.flatnonzero(fate == variable) if len(needed) > 1 else slice(None)
            own = columns.get(variable, worlds.codes[variable])
            own = own[reading] if len(active) == count else own[active[reading]]
            if (
                variable not in columns
                and (coarse := _coarsest(rules, goal, worlds, variable)) is not None
            ):
                own = coarse[own]
            code[reading] = own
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
        below, own = forks_at(path, variable, worlds.spelled(variable, codes[start:end]))
        children += below
        forks += own
    return children, forks


def forks_at(path: str, variable: int, codes: list[str]) -> tuple[list[str], list[str]]:
    """The paths of a node's children, and the forks that make `prolog/abduce.pl` run them."""
    forks = [
        f"fork([{path[1:]}],{variable + 1},[{','.join(codes[first : first + FORK_WIDTH])}])"
        for first in range(0, len(codes), FORK_WIDTH)
    ]
    return [f"{path},{variable + 1}-{code}" for code in codes], forks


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


def _coarsest(rules: Rules, goal: Clause | str, worlds: Worlds, variable: int) -> Ints | None:
    """For each of a variable's codes, the first that the goal's thresholds treat alike."""
    if not isinstance(goal, Clause) or variable >= len(rules.symbols):
        return None
    symbol = rules.symbols[variable]
    if not symbol.numeric or symbol.predicate not in goal.thresholds:
        return None
    numbers = worlds.numbers.get(variable, np.array([*(symbol.values or ()), NO_FACT], float))
    if symbol.values and not all(text.lstrip("-").isdigit() for text in symbol.values):
        return None  # The text of a float is rounded, so it may fall on the wrong side.
    band = bands(numbers, [*goal.thresholds[symbol.predicate], NO_FACT])
    _, first, position = np.unique(band, return_index=True, return_inverse=True)
    return first.take(position)


def bands(numbers: Floats, thresholds: Iterable[float]) -> Ints:
    """Equal for numbers that compare alike with every threshold."""
    bounds = np.unique(list(thresholds))
    below = np.searchsorted(bounds, numbers)
    band: Ints = 2 * below + (np.append(bounds, np.nan)[below] == numbers)
    return band


def by_band(numbers: Floats, thresholds: Iterable[float]) -> tuple[Floats, Ints]:
    """The first number of each of the `bands`, in ascending order, and each number's band."""
    used, band = distinct(bands(numbers, thresholds))
    np.minimum.at(first := np.full(len(used), len(numbers)), band, np.arange(len(numbers)))
    return numbers[first], band


def between(thresholds: Iterable[float]) -> Floats:
    """A number from each stretch into which the thresholds cut the line."""
    bounds = np.unique(list(thresholds) or [0.0])
    return np.concatenate([bounds[:1] - 1, (bounds[1:] + bounds[:-1]) / 2, bounds[-1:] + 1])
