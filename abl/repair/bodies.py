"""The best body for one clause, with the rest of the file held still: a beam search over edits.

An edit costs the nats that it takes to name it. The beam is led by how well a body parts the rows
that the clause would help from those that it would harm, and the code length picks the winner.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from abl.kb.arrays import Bools, Floats, Ints
from abl.kb.conditions import Condition
from abl.repair.library import Library
from abl.repair.logic import Rows, as_bools, as_rows
from abl.repair.score import Score
from abl.repair.workshop import Slot

BEAM = 5
SCREENED_ROWS = 4000
"""New conditions are ranked on a sample of so many rows, and then scored on all."""
KIND = math.log(3)
"""Of saying whether a condition is dropped, added or changed."""
MORE = math.log(2)
"""Of saying whether a new clause goes on."""


class Count(NamedTuple):
    """At least `least` of some conditions."""

    least: int
    conditions: tuple[Condition, ...]


@dataclass(frozen=True)
class Part:
    """One condition of a body: the user's or a variant of it, a candidate of the library, one of
    the user's helpers, or a count."""

    what: Condition | int | str | Count
    origin: tuple[int, ...] = ()
    """The user's conditions that it stands for."""
    negated: bool = False
    cost: float = field(default=0.0, compare=False)
    rows: Rows | None = field(default=None, compare=False, repr=False)
    """Where it holds, unless the logic must tell."""

    @property
    def goal(self) -> str:
        assert isinstance(self.what, Condition | str)
        return self.what if isinstance(self.what, str) else self.what.text


Body = tuple[Part, ...]


def as_written(slot: Slot) -> Body:
    return tuple(Part(c, (n,)) for n, c in enumerate(slot.conditions or ()))


def edit_cost(slot: Slot, body: Body, opening: float) -> float:
    """`opening` is that of naming the slot."""
    if slot.variant:
        return opening + KIND + slot.cost
    if slot.is_open:  # The order of its conditions is not worth coding.
        return opening + sum(part.cost + MORE for part in body) - math.lgamma(len(body) + 1)
    count = len(slot.conditions or ())
    dropped = count - sum(len(part.origin) for part in body)
    own = sum(part.cost for part in body) + dropped * (KIND + math.log(max(1, count)))
    return own and own + opening


@dataclass
class BodySearch:
    slot: Slot
    score: Score
    library: Library
    rows_of: Callable[[Part], Rows]
    helpers: Sequence[str]
    """Those that this clause may call."""
    leaves: Callable[[Condition], Sequence[Condition]]
    """The tests that a condition comes down to, or none if it cannot be counted."""
    opening: float

    def best(self, present: Body | None, depth: int) -> tuple[float, Body | None]:
        """The least code length, edits included, and its body. None leaves the clause off. The
        body is at most `depth` edits from the `present` one, or from the user's."""
        score, written = self.score, as_written(self.slot)
        self.count, self.stake = len(score.at_stake), as_rows(score.at_stake)
        self.helped = as_rows(score.helped)
        self.totals = self.helped.bit_count(), self.stake.bit_count()
        starts = list(dict.fromkeys([written, written if present is None else present]))
        tried = {body: self.length(body) for body in starts if body or not self.slot.is_open}
        least = min([off := score.length(np.zeros(0, int)) + 1e-6, *tried.values()])

        if depth and self.slot.conditions is not None and self._ceiling() + self.opening < least:
            self.quantities = np.column_stack([score.helped, score.at_stake, score.gains])
            self.called = np.array([self._bools(Part(goal)) for goal in self.helpers], np.float32)
            beam, seen, promise = starts, {*map(frozenset, starts)}, -math.inf
            for _ in range(depth):
                found = {frozenset(new): new for body in beam for new in self._steps(body)}
                fresh = [body for key, body in found.items() if key not in seen and body]
                seen |= found.keys()
                tried |= {body: self.length(body) for body in fresh}
                beam = sorted(fresh, key=self._promise, reverse=True)[:BEAM]
                shortest = min(fresh, key=tried.__getitem__, default=None)
                if shortest is None or (
                    self._promise(beam[0]) <= promise and tried[shortest] >= least
                ):
                    break
                promise, least = max(promise, self._promise(beam[0])), min(least, tried[shortest])
                beam = list(dict.fromkeys([*beam, shortest]))
        winner = min(tried, key=tried.__getitem__, default=None)
        return (off, None) if winner is None or off < tried[winner] else (tried[winner], winner)

    def length(self, body: Body) -> float:
        return self.score.length(self._covered(body)) + edit_cost(self.slot, body, self.opening)

    def _ceiling(self) -> float:
        """The length if the clause fired just where it helps."""
        return self.score.length(np.flatnonzero(self.score.helped))

    def _rows(self, body: Body) -> Rows:
        return reduce(and_, map(self.rows_of, body), self.stake)

    def _covered(self, body: Body) -> Ints:
        return np.flatnonzero(as_bools(self._rows(body), self.count))

    def _bools(self, part: Part) -> Bools:
        return as_bools(self.rows_of(part), self.count)

    def _promise(self, body: Body) -> float:
        rows = self._rows(body)
        parting = self._parting(
            np.array((rows & self.helped).bit_count()), np.array(rows.bit_count())
        )
        return float(parting) - edit_cost(self.slot, body, self.opening)

    def _parting(self, helped: Floats, covered: Floats) -> Floats:
        """The information, in nats, that covering so many rows gives on which ones are helped."""

        def length(some: Floats | int, among: Floats | int) -> Floats:
            some, rest = np.maximum(some, 0), np.maximum(among - some, 0)
            nats: Floats = xlogy(some + rest, some + rest) - xlogy(some, some) - xlogy(rest, rest)
            return nats

        every, stake = self.totals
        gain = (
            length(every, stake) - length(helped, covered) - length(every - helped, stake - covered)
        )
        return np.where(helped * stake > every * covered, gain, -gain)

    def _steps(self, body: Body) -> Iterator[Body]:
        yield from self._extended(body, None)
        for n, part in enumerate(body):
            yield (rest := body[:n] + body[n + 1 :])
            if not isinstance(part.what, Count):
                yield from self._extended(rest, part)
            variants = (
                self.slot.variants[part.origin[0]] if part.origin and self.slot.variants else ()
            )
            cost = self._pointing + math.log(max(1, len(variants)))
            changed = [(*rest, Part(variant, part.origin[:1], cost=cost)) for variant in variants]
            yield from sorted(changed, key=self._promise, reverse=True)[
                : BEAM * (len(part.origin) < 2)
            ]
        yield from self._counted(body)

    @property
    def _pointing(self) -> float:
        return KIND + math.log(max(1, len(self.slot.conditions or ())))

    def _extended(self, body: Body, instead: Part | None) -> Iterator[Body]:
        """With one more condition, which may be a variant of the one that it comes `instead` of."""
        rows, library = self._covered(body), self.library
        step = len(rows) // SCREENED_ROWS + 1
        rows, quantities = rows[::step], step * self.quantities[rows[::step]]
        called = self.called.reshape(-1, self.count)[:, rows] @ quantities
        totals = np.vstack([library.totals(rows, quantities), called, quantities.sum(0) - called])

        naming = math.log(2) * bool(len(called))
        costs = np.append(library.cost, [math.log(2 * max(1, len(called)))] * 2 * len(called))
        costs += naming + KIND * (not self.slot.is_open)
        as_variant = np.full(len(costs), np.inf)
        if (
            instead
            and instead.origin
            and (test := (self.slot.conditions or ())[instead.origin[0]].test)
        ):
            as_variant[: len(library.cost)] = library.change_costs(test) + self._pointing
        price = np.minimum(costs + self._pointing * bool(instead and instead.origin), as_variant)
        merits = self._parting(totals[:, 0], totals[:, 1]) - price, totals[:, 2] - price
        for n in dict.fromkeys(int(n) for merit in merits for n in _top(merit, 3)):
            if n >= len(library.cost):
                negated, helper = divmod(n - len(library.cost), len(called))
                yield (*body, Part(self.helpers[helper], (), bool(negated), costs[n]))
            elif instead and as_variant[n] < np.inf:
                yield (*body, Part(n, instead.origin, False, as_variant[n], library.rows(n)))
            else:
                yield (*body, Part(n, (), False, costs[n], library.rows(n)))

    def _counted(self, body: Body) -> Iterator[Body]:
        """With "at least M of N" in place of the user's tests, and of those under their helpers."""
        own = {p: self.leaves(p.what) for p in body if isinstance(p.what, Condition) and not p.cost}
        conditions = tuple(leaf for leaves in own.values() for leaf in leaves)
        if len(conditions) < 3:
            return
        rest = tuple(part for part in body if not own.get(part))
        met = sum((self._bools(Part(c)) for c in conditions), np.zeros(self.count, int))
        rows = self._covered(rest)
        lengths = [
            self.score.length(rows[met[rows] >= least]) for least in range(len(conditions) + 2)
        ]
        # Of counts that do equally well, the one whose neighbours do too is the safest.
        least = 1 + int(np.argmin(np.convolve(lengths, [1, 2, 1], "valid")))
        origin = tuple(n for part in own if own[part] for n in part.origin)
        cost = KIND + math.log(len(conditions))
        yield (*rest, Part(Count(least, conditions), origin, False, cost, as_rows(met >= least)))


def _top(values: Floats, count: int) -> Ints:
    return (
        np.argpartition(-values, count)[:count] if len(values) > count else np.arange(len(values))
    )
