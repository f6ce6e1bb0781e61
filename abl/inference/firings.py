"""Which target clauses fire on some examples, and what follows for each way to combine them.

A *pattern* says which clauses derive which labels. With f the fallback distribution, its labels
have these masses, where `none` is the chance that every clause in it is off and `off(y)` that
those which derive y are:

    alternatives    1 - off(y) + none f(y)
    evidence        f(y) none / off(y)

An example's masses are averaged over its patterns and then normalised. They are therefore linear
in each weight, on whatever clause it sits, and a rule means the same written flat or as a helper.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array, vstack

from abl import logspace
from abl.inference.indicator import IndicatorRows
from abl.kb.arrays import Floats, Ints, distinct, ragged, totals
from abl.kb.parameters import Combine

NEGLIGIBLE = 1e-10
"""By default, the patterns of an example that are less likely are left out."""
DOUBT = 1e-9
"""As evidence, even a certain rule is off this often, so that a conflict has an answer."""


class Derivations(NamedTuple):
    """A *unit* is one part of one example's label. Units lie example by example."""

    derived: csr_array
    """[unit, label]: what the rules add to a label. As evidence, f(y) multiplies it."""
    none: Floats
    """[unit]: the mass that f shares out."""
    log_allowed: Floats
    """[example]: the log of the chance that no constraint rules the example out."""

    def of_label(self, codes: Ints) -> Floats:
        """[unit]: `derived` for one given label of each."""
        unit, _ = ragged(np.diff(self.derived.indptr))
        own = self.derived.data * (self.derived.indices == codes[unit])
        return totals(unit, own, len(codes))

    def take(self, examples: Ints) -> "Derivations":
        units = units_of(examples, len(self.none) // len(self.log_allowed))
        return Derivations(self.derived[units], self.none[units], self.log_allowed[examples])


@dataclass(frozen=True)
class Firings:
    chances: csr_array
    """[unit, pattern], given that the constraints allow the example."""
    log_allowed: Floats
    rows: IndicatorRows
    worlds: Ints
    """[pattern]: its position in the indicator matrices."""
    members: Sequence[str] | None = None
    """If the label is a set, the member that each part stands for."""

    @classmethod
    def of(
        cls,
        chances: csr_array,
        log_allowed: Floats,
        rows: IndicatorRows,
        members: Sequence[str] | None = None,
    ) -> "Firings":
        """From chances [unit, world], with just the worlds that occur."""
        worlds, pattern = distinct(chances.indices)
        shape = (chances.shape[0], len(worlds))
        chances = csr_array((chances.data, pattern, chances.indptr), shape)
        return cls(chances, log_allowed, rows, worlds, members)

    def take(self, examples: Ints) -> "Firings":
        own = self.chances[units_of(examples, self.chances.shape[0] // len(self.log_allowed))]
        taken = Firings.of(own, self.log_allowed[examples], self.rows, self.members)
        return replace(taken, worlds=self.worlds[taken.worlds])

    def over(self, members: Sequence[str]) -> "Firings":
        """With a part for each of these members. No clause fires for one that it did not have."""
        if self.members is None or tuple(self.members) == tuple(members):
            return self
        count, known = len(self.log_allowed), {name: n for n, name in enumerate(self.members)}
        part = np.array([known.get(member, -1) for member in members], int)
        units = np.where(part < 0, -1, np.arange(count)[:, None] * len(known) + part)
        padded = vstack([self.chances, csr_array((1, len(self.worlds)))], "csr")
        return replace(self, chances=padded[units.ravel()], members=members)

    @cached_property
    def entries(self) -> tuple[Ints, Ints, Ints]:
        """The pattern, the label and the indicator row of each label that a pattern may derive."""
        found = self.rows.explanations[self.worlds]
        pattern, _ = ragged(np.diff(found.indptr))
        return pattern, found.indices, self.rows.indicators.row[found.data - 1]

    def log_off(self, weights: Floats, combine: Combine) -> tuple[Floats, Floats]:
        """The logarithms of off(y) for each entry, and of none for each pattern."""
        rows, (pattern, _, row), (used, derives) = self.rows, self.entries, self._rows_in_use
        if combine == "evidence":
            log_off, certain = derives @ np.log1p(-weights.clip(max=1 - DOUBT)), rows.certain[row]
            claims = np.bincount(pattern, certain, len(self.worlds)).clip(max=2)  # Two contradict.
            log_off += math.log(DOUBT) * np.append(certain, claims)
        elif rows.has_cuts:
            log_off = (
                rows.equation_1(rows.in_doubt.new_tensor(weights))[1].log().cpu().numpy()[used]
            )
        else:
            each = logspace.log_complement(torch.tensor(weights)).numpy()
            log_off = np.where(rows.certain[used], -np.inf, derives @ each)
        return log_off[: len(row)], log_off[len(row) :]

    @cached_property
    def _rows_in_use(self) -> tuple[Ints, csr_array]:
        """That of each entry and then of each pattern. A few examples need few of a table's."""
        used = np.append(self.entries[2], self.rows.indicators.any_row[self.worlds])
        return used, self.rows.derives[used].astype(float)

    def table(
        self, weights: Floats, combine: Combine, labels: dict[str, int]
    ) -> tuple[csr_array, Floats]:
        """`derived` and `none` for each pattern. New labels are added to `labels`."""
        (pattern, label, _), (log_off, log_none) = self.entries, self.log_off(weights, combine)
        added, none = added_mass(log_off, log_none[pattern], combine), np.exp(log_none)
        if combine == "equation_4":
            total = none + np.bincount(pattern, added, len(none))
            added, none = added / total[pattern], none / total
        column = self.numbered(label, labels)
        return csr_array((added, (pattern, column)), (len(none), len(labels))), none

    def numbered(self, label: Ints, labels: dict[str, int]) -> Ints:
        """Labels of the matrices as positions in `labels`, to which new ones are added."""
        used, position = distinct(label)
        names = (self.rows.indicators.labels[each] for each in used.tolist())
        return np.array([labels.setdefault(name, len(labels)) for name in names], int)[position]

    @property
    def silent(self) -> Floats:
        """[unit]: 1 where it has no pattern, because nothing is allowed or no clause is for it."""
        return np.asarray((np.diff(self.chances.indptr) == 0) * 1.0, float)


def added_mass(log_off: Floats, log_none: Floats, combine: Combine) -> Floats:
    """What the rules add to a label, from the logarithms of off(y) and of none."""
    if combine == "evidence":
        return np.asarray(np.exp(log_none - log_off) - np.exp(log_none))
    return -np.expm1(log_off)


def derive(
    blocks: Sequence[Firings], weights: Floats, combine: Combine, labels: dict[str, int]
) -> Derivations:
    """What some firings come to under these weights. New labels are added to `labels`."""
    derived, none = [], []
    for block in blocks:
        table, own = block.table(weights, combine, labels)
        derived.append(block.chances @ table)
        none.append(block.chances @ own + block.silent)
    for part in derived:
        part.resize(part.shape[0], len(labels))
    return Derivations(
        derived[0] if len(blocks) == 1 else vstack(derived, "csr"),
        np.concatenate(none),
        np.concatenate([block.log_allowed for block in blocks]),
    )


def units_of(examples: Ints, parts: int) -> Ints:
    return (examples[:, None] * parts + np.arange(parts)).ravel()
