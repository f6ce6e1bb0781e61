"""Values that the rules cannot tell apart.

If renaming some values changes nothing that the rules derive, a network may learn any of the
namings and still get every label right. Only the true reading of a few images settles which.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abl.kb.arrays import Floats, Ints, distinct_rows
from abl.kb.errors import TooLarge
from abl.kb.matrices import Matrices, domain_sizes, indicator_matrices, is_flat
from abl.kb.rules import Rules

WORLDS = 700_000
SEARCH_STEPS = 20_000
"""Past either limit, no shortcut is reported."""

Value = tuple[int, int]
"""A network, and one of the values that it reads."""


@dataclass(frozen=True)
class Shortcut:
    symbols: list[str]
    """The symbols that one network reads."""
    confusable: list[list[str]]
    settled_by: list[str]
    """One labelled image of each of these values settles it."""

    @property
    def sentence(self) -> str:
        sets = "; ".join(_joined(values) for values in self.confusable)
        names = ", ".join(self.symbols[:3]) + ", ..." * (len(self.symbols) > 3)
        count = len(self.settled_by)
        cure = f"{count} symbol label{'s' * (count != 1)} would settle it: an image of "
        cure += "each of " * (count > 1) + _joined(self.settled_by)
        return (
            f"In {names}, the rules cannot tell these values apart: {sets}. "
            f"{cure if count else 'The symbol labels named for the other symbols settle it'}."
        )


def shortcuts(
    rules: Rules,
    perceived: Sequence[int],
    kept: Sequence[bool] | None = None,
    taught: Floats | None = None,
    values: Floats | None = None,
) -> list[Shortcut]:
    """By default, a renaming must leave each rule as it is; with `kept`, only what those derive.

    `values` is the examples' [example, symbol] and `taught` the true readings among them.
    """
    size = math.prod(domain_sizes(rules, perceived))
    contexts = np.zeros((1, 0))
    if values is not None:
        observed = np.delete(values, list(perceived), axis=1)
        contexts = distinct_rows(observed[~np.isnan(observed).any(1)])[0]
    if not perceived or not is_flat(rules) or not 0 < size * len(contexts) <= WORLDS:
        return []
    try:
        behaviour = _behaviour(indicator_matrices(rules, perceived, contexts), kept)
    except TooLarge:
        return []
    groups = rules.sharing(perceived)
    search = _Search(behaviour.reshape(-1, *domain_sizes(rules, perceived)), groups)
    fixed = {}
    for network, value in search.values if taught is not None else []:
        assert taught is not None
        if (taught[:, [perceived[position] for position in groups[network]]] == value).any():
            fixed[network, value] = value
    orbits, base = search.orbits(fixed), []
    while moving := search.orbits(fixed):
        base.append(moving[0][0])
        fixed[base[-1]] = base[-1][1]
    found = []
    for network, group in enumerate(groups):
        symbols = [rules.symbols[perceived[position]] for position in group]
        names = symbols[0].values or ()
        if own := [[names[v] for _, v in orbit] for orbit in orbits if orbit[0][0] == network]:
            labels = [names[value] for owner, value in base if owner == network]
            found.append(Shortcut([symbol.name for symbol in symbols], own, labels))
    return found if search.steps < SEARCH_STEPS else []


def _behaviour(matrices: Matrices, kept: Sequence[bool] | None) -> Ints:
    """For each world, a hash of whether it is allowed and of what is derived in it."""
    random = np.random.default_rng(0)
    per_row, per_label = (
        random.integers(1, 2**63, count) for count in (len(matrices.rows), len(matrices.labels))
    )
    if kept is not None:
        per_row = matrices.unpacked(slice(None))[:, : matrices.rules + 1] @ np.array([*kept, True])
    behaviour = matrices.allowed.ravel().astype(np.int64)
    np.add.at(behaviour, matrices.world, per_row[matrices.row] * per_label[matrices.label])
    return behaviour


class _Search:
    """For renamings of the values that leave `behaviour` [context, symbol, ...] as it is."""

    def __init__(self, behaviour: Ints, groups: list[list[int]]) -> None:
        self.behaviour, self.steps = behaviour, 0
        self.network = {position: n for n, group in enumerate(groups) for position in group}
        self.looks: dict[Value, tuple[int, ...]] = {
            (network, value): tuple(int(behaviour.take(value, p + 1).sum()) for p in group)
            for network, group in enumerate(groups)
            for value in range(behaviour.shape[group[0] + 1])
        }
        """What no renaming changes about a value, which rules out most of them at once."""
        self.values = sorted(self.looks, key=lambda value: value[::-1])

    def orbits(self, fixed: dict[Value, int]) -> list[list[Value]]:
        """The sets of values that can stand for each other while `fixed` keep their names."""
        orbits: list[list[Value]] = []
        for value in (value for value in self.values if value not in fixed):
            for orbit in orbits:
                if self._alike(orbit[0], value) and self._completes({**fixed, orbit[0]: value[1]}):
                    orbit.append(value)
                    break
            else:
                orbits.append([value])
        return [orbit for orbit in orbits if len(orbit) > 1]

    def _alike(self, one: Value, other: Value) -> bool:
        return one[0] == other[0] and self.looks[one] == self.looks[other]

    def _completes(self, renaming: dict[Value, int]) -> bool:
        self.steps += 1 + self.behaviour.size // 20_000
        if self.steps >= SEARCH_STEPS or len(renaming) > 500 or not self._agrees(renaming):
            return False
        value = next((value for value in self.values if value not in renaming), None)
        if value is None:
            return True
        taken = {(network, name) for (network, _), name in renaming.items()}
        options = [o for o in [value, *self.values] if o not in taken and self._alike(value, o)]
        return any(self._completes({**renaming, value: o[1]}) for o in dict.fromkeys(options))

    def _agrees(self, renaming: dict[Value, int]) -> bool:
        before = after = self.behaviour
        for position, network in self.network.items():
            pairs = [(old, new) for (owner, old), new in renaming.items() if owner == network]
            if not pairs:
                return True
            old, new = zip(*pairs, strict=True)
            before, after = before.take(old, position + 1), after.take(new, position + 1)
        return bool((before == after).all())


def _joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
