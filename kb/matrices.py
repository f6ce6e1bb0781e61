"""The indicator matrices I_y[z, r]: does weighted rule r derive label y from explanation z?

A *context* gives each observed symbol a value. A *world* is a context and a value for each
perceived symbol; worlds are numbered context by context, with the last symbol running fastest.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from abl.kb.arrays import Bits, Bools, Floats, Ints, distinct, distinct_rows, ragged
from abl.kb.cache import Arrays, cached
from abl.kb.errors import RuleError, TooLarge
from abl.kb.grounding import Worlds, answers
from abl.kb.rules import Clause, Rules

WORLD_LIMIT = 2_000_000
"""Worlds in one set of matrices. A table with no perceived symbol may have any number of rows."""
EXPLANATIONS, DERIVATIONS, CELLS = 4, 40, 2000
"""So many of each for every world of that limit. A cell is one weighted rule of one explanation."""


@dataclass(frozen=True)
class Indicators:
    """Every label's matrix. Rows repeat heavily, so each distinct row is stored once.

    A row has a bit for each weighted rule and a last one for "a trusted clause derives it". If
    cuts matter, as many bits follow for the rules whose cut keeps later clauses from running.
    """

    labels: tuple[str, ...]
    rules: int
    rows: Bits
    """[row, byte], packed."""
    world: Ints
    label: Ints
    row: Ints
    """[explanation] each: some clause derives `label` in `world`, as `row` tells."""
    any_row: Ints
    """[world]: the row of the rules that derive any label."""

    def indicator(self, label: str) -> tuple[Ints, Bools]:
        """The worlds that can explain `label`, and its matrix [world, weighted rule]."""
        own = self.label == (self.labels.index(label) if label in self.labels else -1)
        return self.world[own], self.unpacked(self.row[own])[:, : self.rules]

    def unpacked(self, chosen: Ints | slice) -> Bools:
        return np.unpackbits(self.rows[chosen], axis=1, bitorder="little").view(bool)

    @property
    def has_cuts(self) -> bool:
        return bool(self.rows.shape[1] > row_width(self.rules))

    @property
    def first_cut(self) -> int:
        """The bit of a row at which its cuts start."""
        return 8 * row_width(self.rules)

    @staticmethod
    def stored(arrays: Arrays) -> dict[str, Any]:
        """Its fields, from the arrays that the cache keeps."""
        return {
            "labels": tuple(json.loads(arrays["labels"].tobytes())),
            "rules": int(arrays["rules"]),
            **{field.name: arrays[field.name] for field in fields(Indicators)[2:]},
        }

    def arrays(self) -> Arrays:
        labels = np.frombuffer(json.dumps(self.labels).encode(), np.uint8)
        return {**vars(self), "labels": labels, "rules": np.array(self.rules)}


@dataclass(frozen=True)
class Matrices(Indicators):
    """The indicators of every world."""

    allowed: Bools
    """[context, z]: the set A_t that the trusted rules allow."""

    def as_printed(self, default: str | None) -> "Matrices":
        """For the paper's objective: a rule is consistent with the default label wherever it
        derives no other."""
        if default is None:
            return self
        own = self.label == self.labels.index(default)
        bits = self.unpacked(slice(None))
        other = np.zeros((self.allowed.size, self.rules + 1), bool)
        np.logical_or.at(other, self.world[~own], bits[self.row[~own], : self.rules + 1])
        worlds = np.flatnonzero(self.allowed.ravel() & ~other[:, -1])
        consistent = np.zeros((self.allowed.size, bits.shape[1]), bool)
        consistent[:, : self.rules] = ~other[:, :-1]
        consistent[self.world[own], self.rules] = bits[self.row[own], self.rules]
        consistent[:, self.rules] |= self.rules == 0
        rows, row = distinct_rows(np.packbits(consistent[worlds], axis=1, bitorder="little"))
        return replace(
            self,
            rows=np.concatenate([self.rows, rows]),
            world=np.concatenate([self.world[~own], worlds]),
            label=np.concatenate(
                [self.label[~own], np.full(len(worlds), self.labels.index(default))]
            ),
            row=np.concatenate([self.row[~own], row + len(self.rows)]),
        )


def is_flat(rules: Rules, *, sets: bool = False) -> bool:
    """Whether the weighted rules are a list of alternatives, which is what matrices can hold.
    With `sets`, they may also be those of a set's members."""
    whole = not rules.parts or (sets and rules.is_set)
    flat = whole and all(clause.predicate == "target/1" for clause in rules.weighted)
    return flat and not (rules.weighted and rules.reads_target)


def domain_sizes(rules: Rules, symbols: Sequence[int]) -> list[int]:
    for symbol in (rules.symbols[index] for index in symbols):
        if symbol.values is None:
            raise RuleError(f"{rules.path}: {symbol.name} takes any number, so it must be observed")
    return [len(rules.symbols[index].values or ()) for index in symbols]


def indicator_matrices(
    rules: Rules, perceived: Sequence[int] | None = None, contexts: Floats | None = None
) -> Matrices:
    """Ground `rules`, or fetch the result from the cache.

    `perceived` lists the symbols to enumerate, by default all. `contexts` is
    [context, other symbol], with values as `Worlds.of` takes them.
    """
    free = list(range(len(rules.symbols)) if perceived is None else perceived)
    known = np.zeros((1, 0)) if contexts is None else contexts
    count = len(known) * math.prod(domain_sizes(rules, free))
    if count > max(WORLD_LIMIT, len(known)):
        raise TooLarge(
            f"{rules.path}: the symbols have {count:,} combinations of values, and at most "
            f"{WORLD_LIMIT:,} can be enumerated"
        )
    inputs = json.dumps(["matrices", free, known.shape]).encode(), known.astype(float, copy=False)
    arrays = cached(rules, inputs, lambda: _ground(rules, all_worlds(rules, free, known)).arrays())
    if not known.size and not arrays["allowed"].any():
        raise nothing_allowed(rules, "whatever values the symbols have")
    return Matrices(**Matrices.stored(arrays), allowed=arrays["allowed"].reshape(len(known), -1))


def nothing_allowed(rules: Rules, where: str) -> RuleError:
    first = rules.defining("inconsistent/0")[0]
    place = rules.place(first.file, first.line)
    return RuleError(f"{place}: the trusted rules allow nothing: inconsistent/0 holds {where}")


def row_width(rules: int) -> int:
    """Bytes, without those for cuts."""
    return rules // 8 + 1


def all_worlds(rules: Rules, perceived: list[int], contexts: Floats) -> Worlds:
    sizes = domain_sizes(rules, perceived)
    if not perceived:
        return Worlds.of(rules, contexts)
    values = np.zeros((len(contexts), len(rules.symbols)))
    values[:, [s for s in range(len(rules.symbols)) if s not in perceived]] = contexts
    worlds = Worlds.of(rules, values).take(np.repeat(np.arange(len(values)), math.prod(sizes)))
    worlds.codes[perceived] = np.tile(np.indices(sizes).reshape(len(sizes), -1), len(values))
    return worlds


def _ground(rules: Rules, everything: Worlds) -> Matrices:
    outcome, leaves = answers(rules, "inconsistent", everything)
    allowed = np.array([not leaf.labels for leaf in leaves])[outcome]
    numbering = np.flatnonzero(allowed)
    count, width = len(rules.weighted), row_width(len(rules.weighted))
    labels = {} if rules.default is None else {rules.default: 0}
    worlds = everything if allowed.all() else everything.take(numbering)
    derivations = list(derive(rules, rules.targets, worlds, labels))

    # One explanation for each (label, world) that any clause derives.
    keys = [label * len(numbering) + world for _, world, label, _ in derivations]
    explanations, position = distinct(np.concatenate([np.zeros(0, np.int64), *keys]))
    if len(explanations) > min(EXPLANATIONS, CELLS / max(1, count)) * max(
        WORLD_LIMIT, len(allowed)
    ):
        raise TooLarge(f"{rules.path}: {len(explanations):,} explanations are too many to store")
    label, world = np.divmod(explanations, max(1, len(numbering)))

    # A row for each explanation, and then one for each world: "any label".
    owner = np.concatenate([world, np.arange(len(numbering))])
    cuts = any(len(stopped) for *_, stopped in derivations)
    bits = np.zeros((max(1, len(owner)), width * (1 + cuts)), np.uint8, order="F")
    ends = np.cumsum([len(key) for key in keys], dtype=int)
    for (column, derived, _, stopped), end in zip(derivations, ends, strict=True):
        if len(stopped):  # A cut no longer matters to what a trusted clause has derived.
            certain = bits[:, count // 8] >> count % 8 & 1
            stops = np.isin(owner, stopped) & (certain == 0)
            bits[stops, width + column // 8] |= 1 << column % 8
        bits[position[end - len(derived) : end], column // 8] |= 1 << column % 8
        bits[len(world) + derived, column // 8] |= 1 << column % 8
    rows, row = distinct_rows(bits)
    any_row = np.zeros(len(allowed), np.int32)
    any_row[numbering] = row[len(world) : len(owner)]
    return Matrices(
        labels=tuple(labels),
        rules=count,
        rows=rows,
        world=numbering[world].astype(np.int32),
        label=label.astype(np.int32),
        row=row[: len(world)].astype(np.int32),
        any_row=any_row,
        allowed=allowed,
    )


def derive(
    rules: Rules, clauses: Sequence[Clause], worlds: Worlds, labels: dict[str, int]
) -> Iterator[tuple[int, Ints, Ints, Ints]]:
    """For each of some target clauses: its column, the worlds and labels that it derives, and
    the worlds in which its cut stops later clauses. New labels are added to `labels`."""
    columns = {clause.number: column for column, clause in enumerate(rules.weighted)}
    reached: Ints = np.arange(worlds.codes.shape[1])
    total, most = 0, DERIVATIONS * max(WORLD_LIMIT, len(reached))
    for clause in clauses:
        outcome, leaves = answers(rules, clause, worlds)
        derived = [labels.setdefault(text, len(labels)) for leaf in leaves for text in leaf.labels]
        counts = np.array([len(leaf.labels) for leaf in leaves], int)
        firing = np.flatnonzero((counts > 0)[outcome])
        if (total := total + int(counts[outcome[firing]].sum())) > most:
            raise TooLarge(
                f"{rules.place(clause.file, clause.line)}: with this rule there are over "
                f"{most:,} derivations"
            )
        which, place = ragged(counts[outcome[firing]])
        first = (np.cumsum(counts) - counts)[outcome[firing[which]]]
        world, label = reached[firing[which]], np.array(derived, int)[first + place]
        stopped, cuts = reached[:0], np.array([leaf.cut for leaf in leaves], bool)
        if cuts.any() and clause is not clauses[-1]:
            if clause.weight is None:
                reached, worlds = (
                    reached[going := np.flatnonzero(~cuts[outcome])],
                    worlds.take(going),
                )
            else:
                stopped = reached[cuts[outcome]]
        yield columns.get(clause.number, len(columns)), world, label, stopped
