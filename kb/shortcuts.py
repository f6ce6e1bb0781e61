"""Reasoning shortcuts: values, and symbols, that the rules cannot tell apart.

If renaming some values, or exchanging symbols that are read from one input, changes nothing that
the rules derive, a network may learn any of the namings and still get every label right. Only a
few symbol labels settle which. The renamings form a group, whose orbits a backtracking search
finds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from abl.kb.arrays import Floats, Ints, distinct_rows
from abl.kb.errors import TooLarge
from abl.kb.grounding import answers
from abl.kb.matrices import Matrices, all_worlds, domain_sizes, indicator_matrices, is_flat
from abl.kb.rules import Rules, Symbol

WORLDS = 700_000
SEARCH_STEPS = 20_000
"""Past either limit, the search is given up."""
PROLOG_COST = 10
"""A world counts so many times where no matrices hold the rules."""

Value = tuple[int, int]
"""A head, and one of the values that it reads. A head reads the symbols that share a network, or
one symbol of `symbol_input/2`."""


@dataclass(frozen=True)
class Shortcut:
    """A warning. One that says that the search was skipped has only its sentence."""

    sentence: str
    confusable: list[list[str]] = field(default_factory=list)
    """Sets of values of one head, or one set of symbols that can trade places."""
    settled_by: list[str] = field(default_factory=list)
    """One symbol label for each of these values settles it."""


def shortcuts(
    rules: Rules,
    perceived: Sequence[int],
    kept: Sequence[bool] | None = None,
    taught: Floats | None = None,
    values: Floats | None = None,
    *,
    most: int = WORLDS,
) -> list[Shortcut]:
    """By default, a renaming must leave each rule as it is; with `kept`, only what those derive.

    `values` is the examples' [example, symbol] and `taught` the symbol labels among them. At
    `most` so many combinations of values are searched.
    """
    symbols, sizes = [rules.symbols[index] for index in perceived], domain_sizes(rules, perceived)
    heads = [
        head
        for group in rules.sharing(perceived)
        for head in ([[position] for position in group] if symbols[group[0]].input else [group])
    ]
    known = np.zeros((0, len(symbols))) if taught is None else taught[:, list(perceived)]
    every = [(number, value) for number, own in enumerate(heads) for value in range(sizes[own[0]])]
    fixed = {(head, v): (head, v) for head, v in every if (known[:, heads[head]] == v).any()}
    if len(fixed) == len(every):
        return []
    contexts = np.zeros((1, 0))
    if values is not None:
        observed = np.delete(values, list(perceived), axis=1)
        contexts = distinct_rows(observed[~np.isnan(observed).any(1)])[0]
    if rules.parts and not rules.is_set:
        return _skipped("the label has parts")
    flat = is_flat(rules, sets=True)
    if not flat and kept is None:
        return _skipped("the weights are not all on target clauses, and no rule is kept yet")
    if not len(contexts):
        return _skipped("every row has an empty cell")
    too_large = _skipped("there are too many combinations of values")
    if math.prod(sizes) * len(contexts) > (most if flat else most // PROLOG_COST):
        return too_large
    try:
        if flat:
            behaviour = _behaviour(indicator_matrices(rules, perceived, contexts), kept)
        else:
            behaviour = _behaviour_by_running(rules, perceived, contexts, kept or ())
    except TooLarge:
        return too_large
    behaviour, read = behaviour.reshape(-1, *sizes), [[symbols[p] for p in own] for own in heads]
    search = _Search(behaviour, heads, [own[0].input or n for n, own in enumerate(read)])
    orbits, base = search.orbits(fixed), []
    while moving := search.orbits(fixed):
        base.append(moving[0][0])
        fixed[base[-1]] = base[-1]
    if search.steps >= SEARCH_STEPS:
        return _skipped("there are too many renamings to try")
    found = [_confusion(head, own, orbits, base) for head, own in enumerate(read)]
    traded = {tuple(sorted({head for head, _ in orbit})) for orbit in orbits}
    found += [_trade([read[n][0] for n in own]) for own in sorted(traded) if len(own) > 1]
    if values is None:
        found += [_trade(own) for own in _alike_flags(behaviour, symbols)]
    return [shortcut for shortcut in found if shortcut.confusable]


def _skipped(reason: str) -> list[Shortcut]:
    return [
        Shortcut(
            f"Shortcuts were not searched for, since {reason}. A few symbol labels for each "
            "value would rule them out."
        )
    ]


def _confusion(
    head: int, symbols: list[Symbol], orbits: list[list[Value]], base: list[Value]
) -> Shortcut:
    """The values of one head that can stand for each other, if any."""
    words = symbols[0].values or ()
    parts = ([words[value] for owner, value in orbit if owner == head] for orbit in orbits)
    confusable = [part for part in parts if len(part) > 1]
    labels = [words[value] for owner, value in base if owner == head]
    names = ", ".join(symbol.name for symbol in symbols[:3]) + ", ..." * (len(symbols) > 3)
    cure = f"{len(labels)} symbol label{'s' * (len(labels) != 1)} would settle it: "
    cure += "an example of " + "each of " * (len(labels) > 1) + _joined(labels)
    sentence = (
        f"In {names}, the rules cannot tell these values apart: "
        f"{'; '.join(map(_joined, confusable))}. "
        f"{cure if labels else 'The symbol labels named for the other symbols settle it'}."
    )
    return Shortcut(sentence, confusable, labels)


def _trade(symbols: list[Symbol]) -> Shortcut:
    names = [symbol.name for symbol in symbols]
    where = "" if symbols[0].input else "If one input shows them together, "
    sentence = (
        f"{where}{_joined(names)} can trade places: the rules cannot tell which is which. Symbol "
        "labels for them would settle it, in a few rows where they differ."
    )
    return Shortcut(sentence, [names])


def _alike_flags(behaviour: Ints, symbols: list[Symbol]) -> list[list[Symbol]]:
    """Sets of two-valued symbols, outside `symbol_input/2`, that the rules treat alike. Such are
    often the concepts of one scene."""
    sets: list[list[int]] = []
    for axis in (n for n, s in enumerate(symbols, 1) if not s.input and len(s.values or ()) == 2):
        alike = (own for own in sets if (behaviour == behaviour.swapaxes(own[0], axis)).all())
        if (found := next(alike, None)) is None:
            sets.append(found := [])
        found.append(axis)
    return [[symbols[axis - 1] for axis in own] for own in sets if len(own) > 1]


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


def _behaviour_by_running(
    rules: Rules, perceived: Sequence[int], contexts: Floats, kept: Sequence[bool]
) -> Ints:
    """The same for rules of any shape, of which just the kept ones are on."""
    worlds = all_worlds(rules, list(perceived), contexts)
    switches = np.broadcast_to(
        np.array(kept, np.int32)[:, None], (len(kept), worlds.codes.shape[1])
    )
    worlds = replace(worlds, codes=np.vstack([worlds.codes, switches]))
    outcome, leaves = answers(rules, "inconsistent", worlds)
    allowed = np.flatnonzero(np.array([not leaf.labels for leaf in leaves])[outcome])
    behaviour = np.zeros(len(outcome), np.int64)
    outcome, leaves = answers(rules, "target", worlds.take(allowed))
    hashes = np.random.default_rng(0).integers(1, 2**63, len(leaves))
    by_labels = {frozenset(leaf.labels): own for leaf, own in zip(leaves, hashes, strict=True)}
    behaviour[allowed] = np.array([by_labels[frozenset(leaf.labels)] for leaf in leaves], int)[
        outcome
    ]
    return behaviour


class _Search:
    """For renamings that leave `behaviour` [context, symbol, ...] as it is. `heads` holds the
    positions of each head's symbols. Heads with the same entry in `inputs` may trade places."""

    def __init__(self, behaviour: Ints, heads: list[list[int]], inputs: Sequence[object]) -> None:
        self.behaviour, self.heads, self.steps = behaviour, heads, 0
        self.invariants: dict[Value, tuple[object, ...]] = {
            (head, value): (inputs[head], size, *(behaviour.take(value, p + 1).sum() for p in own))
            for head, own in enumerate(heads)
            for size in [behaviour.shape[own[0] + 1]]
            for value in range(size)
        }
        """What no renaming changes about a value, which rules out most of them at once."""
        self.values = sorted(self.invariants, key=lambda value: value[::-1])

    def orbits(self, fixed: dict[Value, Value]) -> list[list[Value]]:
        """The sets of values that can stand for each other while `fixed` keep their names."""
        orbits: list[list[Value]] = []
        for value in (value for value in self.values if value not in fixed):
            for orbit in orbits:
                if self._fits(fixed, orbit[0], value) and self._completes(
                    {**fixed, orbit[0]: value}
                ):
                    orbit.append(value)
                    break
            else:
                orbits.append([value])
        return [orbit for orbit in orbits if len(orbit) > 1]

    def _fits(self, renaming: dict[Value, Value], old: Value, new: Value) -> bool:
        """Whether one more value may be renamed so. A head's values all go to one head."""
        return self.invariants[old] == self.invariants[new] and all(
            after != new and (before[0] == old[0]) == (after[0] == new[0])
            for before, after in renaming.items()
        )

    def _completes(self, renaming: dict[Value, Value]) -> bool:
        self.steps += 1 + self.behaviour.size // 20_000
        if self.steps >= SEARCH_STEPS or len(renaming) > 500 or not self._agrees(renaming):
            return False
        value = next((value for value in self.values if value not in renaming), None)
        if value is None:
            return True
        options = (
            o for o in dict.fromkeys([value, *self.values]) if self._fits(renaming, value, o)
        )
        return any(self._completes({**renaming, value: option}) for option in options)

    def _agrees(self, renaming: dict[Value, Value]) -> bool:
        return bool((self._part([*renaming]) == self._part([*renaming.values()])).all())

    def _part(self, values: list[Value]) -> Ints:
        """The behaviour at just these values, in their order, summed over the other heads."""
        part, axes = self.behaviour, []
        for head in dict.fromkeys(head for head, _ in values):
            for position in self.heads[head]:
                part = part.take([value for own, value in values if own == head], position + 1)
                axes.append(position + 1)
        part = np.moveaxis(part, axes, range(1, len(axes) + 1))
        return np.asarray(part.sum(tuple(range(len(axes) + 1, part.ndim))))


def _joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
