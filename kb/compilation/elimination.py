"""Variable elimination on sparse tables: only combinations that can occur cost anything."""

import heapq
import itertools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from abl.kb.arrays import Bools, Ints, distinct, ragged
from abl.kb.compilation import budget
from abl.kb.compilation.budget import Allowance
from abl.kb.compilation.factor_graph import ONE, ZERO
from abl.kb.compilation.tape import Tape

RESCALE_AFTER = 8
"""Inputs that may be multiplied with no danger of underflow."""
SMALL_JOIN = 200_000
"""Rows that one join may have, however few products are allowed."""
GOLDEN, MIXING = 0x9E3779B97F4A7C15, [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]
"""The constants of the SplitMix64 hash."""
TOO_MANY = "its variables are so entangled that an exact circuit needs joins of over {} rows"
TOO_WIDE = "its variables are so entangled that an exact circuit needs over {} products"


@dataclass(frozen=True, eq=False)
class Factor:
    variables: tuple[int, ...]
    rows: Ints
    slots: Ints | None = None
    """[row]: where the circuit keeps its number. Without these, every number is 1."""
    depth: int = 0
    unscaled: int = 0


class Elimination:
    """Among joins of up to `small` rows the shallowest goes first, not the cheapest. That folds a
    chain of N links into about log N layers. `limit` is on the products."""

    def __init__(
        self, sizes: Sequence[int], factors: Sequence[Factor], tape: Tape, small: int, limit: int
    ) -> None:
        self.sizes, self.tape, self.small, self.limit = sizes, tape, small, limit
        self._log_sizes = [math.log2(max(1, size)) for size in sizes]
        self._buckets: list[dict[Factor, None]] = [{} for _ in sizes]
        self._scalars: list[Factor] = []
        self._terms = Allowance(limit, TOO_WIDE)
        self._rows = Allowance(budget.JOINED_ROWS, TOO_MANY)
        for factor in factors:
            self._add(factor)

    def run(self, tick: Callable[[], None]) -> int:
        """Sum out every variable, the cheapest first. Returns the slot of the result."""
        priority = {v: self._priority(v) for v, bucket in enumerate(self._buckets) if bucket}
        heap = list(priority.values())
        heapq.heapify(heap)
        while heap:
            entry = heapq.heappop(heap)
            if priority.get(variable := entry[-1]) != entry or not self._buckets[variable]:
                continue
            for other in self._eliminate(variable).variables:
                priority[other] = self._priority(other)
                heapq.heappush(heap, priority[other])
            tick()
        order = itertools.count()
        scalars = sorted((scalar.depth, next(order), scalar) for scalar in self._scalars)
        while len(scalars) > 1:
            product = self._join(heapq.heappop(scalars)[2], heapq.heappop(scalars)[2], ())
            heapq.heappush(scalars, (product.depth, next(order), product))
        result = scalars[0][2] if scalars else _UNIT
        if not len(result.rows):
            return ZERO
        return ONE if result.slots is None else int(result.slots[0])

    def _priority(self, variable: int) -> tuple[int, ...]:
        bucket = self._buckets[variable]
        cost, depth = round(4 * self._estimate(bucket)), max(factor.depth for factor in bucket)
        return max(cost, round(4 * math.log2(self.small))), depth, cost, len(bucket), variable

    def _estimate(self, factors: Collection[Factor]) -> float:
        """The logarithm of the size of their join, were the tables independent of each other."""
        mentions = [variable for factor in factors for variable in factor.variables]
        size = self._log_sizes.__getitem__
        rows = sum(math.log2(len(factor.rows) or 0.5) for factor in factors)
        return rows - sum(map(size, mentions)) + sum(map(size, set(mentions)))

    def _eliminate(self, variable: int) -> Factor:
        """Join the factors that mention it, those without numbers first, since that is free."""
        bucket = self._buckets[variable]
        while True:
            first = min(bucket, key=lambda f: (f.slots is not None, len(f.rows), f.depth))
            self._remove(first)
            second = self._partner(first, bucket)
            self._remove(second)
            mentioned = dict.fromkeys(first.variables + second.variables)
            result = self._join(first, second, [v for v in mentioned if self._buckets[v]])
            self._add(result)
            if not bucket:
                return result

    def _partner(self, first: Factor, bucket: Collection[Factor]) -> Factor:
        """An input comes last if it can, when its product is summed in the same step."""

        def cost(other: Factor) -> tuple[bool, int, int]:
            lone = len(other.variables) == 1 and first.slots is None
            return lone, round(4 * self._estimate([first, other])), other.depth

        return min(bucket, key=cost, default=_UNIT)

    def _add(self, factor: Factor) -> None:
        for variable in factor.variables:
            self._buckets[variable][factor] = None
        if not factor.variables:
            self._scalars.append(factor)

    def _remove(self, factor: Factor) -> None:
        for variable in factor.variables:
            del self._buckets[variable][factor]

    def _join(self, first: Factor, second: Factor, kept: Sequence[int]) -> Factor:
        """Their product, summed over all variables but `kept`."""
        left, right = self._matches(first, second)
        rows = np.empty((len(left), len(kept)), np.int32, order="F")
        for column, variable in enumerate(kept):
            source, chosen = (first, left) if variable in first.variables else (second, right)
            rows[:, column] = source.rows[:, source.variables.index(variable)][chosen]
        groups, group = distinct(self._keys(rows, kept))
        depth, unscaled = max(first.depth, second.depth), first.unscaled + second.unscaled
        slots = [f.slots[at] for f, at in ((first, left), (second, right)) if f.slots is not None]
        if not len(rows) or (len(groups) == len(rows) and len(slots) < 2):
            return Factor(tuple(kept), rows, slots[0] if slots else None, depth, unscaled)
        a, b = (slots + [np.full(len(rows), ONE)] * 2)[:2]
        example = np.empty(len(groups), np.int64)
        example[group] = np.arange(len(rows))
        needed, where = _distinct_sums(a, b, group, len(groups))
        rows, a, b, group = rows[example], a[needed], b[needed], where[group[needed]]
        self._terms.spend(len(a))
        rescale = unscaled >= RESCALE_AFTER
        made = self.tape.record(a, b, group, depth + 1, rescale=rescale)
        return Factor(tuple(kept), rows, made + where, depth + 1, 1 if rescale else unscaled)

    def _matches(self, first: Factor, second: Factor) -> tuple[Ints, Ints]:
        """The pairs of their rows that agree on the variables that they share."""
        shared = [variable for variable in first.variables if variable in second.variables]
        both = [f.rows[:, [f.variables.index(v) for v in shared]] for f in (first, second)]
        keys = self._keys(np.concatenate(both), shared)
        ours, theirs = keys[: len(first.rows)], keys[len(first.rows) :]
        order = np.argsort(theirs, kind="stable")
        start = np.searchsorted(theirs[order], ours, "left")
        counts = np.searchsorted(theirs[order], ours, "right") - start
        width = 1 + (len(first.variables) + len(second.variables)) // 48
        for allowance in (Allowance(max(self.limit, SMALL_JOIN), TOO_WIDE), self._rows):
            allowance.spend(int(counts.sum()) * width)
        left, place = ragged(counts)
        return left, order[start[left] + place]

    def _keys(self, rows: Ints, variables: Sequence[int]) -> Ints:
        """Equal for equal rows, and only for them."""
        keys: Ints = np.zeros(len(rows), np.int64)
        bound = 1
        for column, variable in enumerate(variables):
            if bound * self.sizes[variable] >= 1 << 62:
                keys, bound = distinct(keys)[1], len(rows)
            keys, bound = (
                keys * self.sizes[variable] + rows[:, column],
                bound * self.sizes[variable],
            )
        return keys


def _distinct_sums(a: Ints, b: Ints, group: Ints, groups: int) -> tuple[Bools, Ints]:
    """Groups of the same products are summed once. Returns the products that are still needed, and
    each group's position among the distinct sums. Sums are told apart by 64-bit hashes."""
    terms = (a.astype(np.uint64) << np.uint64(32)) + b.astype(np.uint64) + np.uint64(GOLDEN)
    for shift, factor in MIXING:
        terms = (terms ^ terms >> np.uint64(shift)) * np.uint64(factor)
    hashes = np.zeros(groups, np.uint64)
    np.add.at(hashes, group, terms)
    _, first, where = np.unique(hashes, return_index=True, return_inverse=True)
    order = np.argsort(np.argsort(first))  # As they came, so that neighbours stay near in memory.
    return first[where[group]] == group, order[where]


_UNIT = Factor((), np.zeros((1, 0), np.int32))
