"""Minimum description length by local search: the labels' code length plus that of the edits.

An edit to the user's rule is cheap and a new rule is dear. That is how their knowledge saves
examples, and why a right theory is left alone. The move that saves most is taken first.
"""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from operator import and_, or_

import numpy as np

from abl.kb.conditions import Condition
from abl.repair.bodies import Body, BodySearch, Part, as_written, edit_cost
from abl.repair.library import Library
from abl.repair.logic import Rows
from abl.repair.score import Labels, Score
from abl.repair.workshop import Workshop

BUDGET = 3000
"""The most times that a search looks for one clause's best body."""
DEPTH, LONG_FILE = 6, 100
"""The most edits in one move. In a file with more doubtful clauses, each gets one at a time."""
REPAIRED, NEW = 3.0, 1.0
"""What it costs to say that the file needs repair at all, and that a clause is new."""
EXPECTED_EDITS = 10
"""In a file that does. So the longer it is, the more it costs to name the clause."""

Bodies = dict[int, tuple[Body, ...]]
"""By slot. A clause that is off has none, and a head for new clauses any number."""


class Search:
    def __init__(self, shop: Workshop, library: Library, labels: Labels) -> None:
        self.shop, self.library, self.labels, self.slots = shop, library, labels, shop.slots
        self.slot_of = {slot.rule: n for n, slot in enumerate(self.slots)}
        self.bodies: Bodies = {
            n: () if slot.is_open or slot.variant else (as_written(slot),)
            for n, slot in enumerate(self.slots)
        }
        heads, self.spent = sum(slot.is_open for slot in self.slots), 0
        written = sum(not slot.is_open and not slot.variant for slot in self.slots)
        self.openings = [
            NEW + math.log(heads) if slot.is_open else math.log1p(written / EXPECTED_EDITS)
            for slot in self.slots
        ]
        self.depths = [DEPTH if s.is_open or written <= LONG_FILE else 1 for s in self.slots]
        self.leaves = cache(self._leaves)

    def run(self, watch: Callable[[int], None] = lambda spent: None) -> Bodies:
        """The best found when no move helps, or when the budget is spent."""
        for _ in range(2):
            for head in dict.fromkeys(s.clause.predicate for s in self.slots[::-1] if s.clause):
                self._select(head)
        unedited, every = dict(self.bodies), range(len(self.slots))
        written = [n for n in every if not self.slots[n].is_open]
        found = [(self.length() - REPAIRED, unedited)]
        # A new clause that comes first can take the place of cheaper edits, so those get a turn.
        for stages in ([every], [written, every]):
            self.bodies = dict(unedited)
            for slots in stages:
                while self.spent < BUDGET and self._round(slots, watch):
                    pass
            found.append((self.length(), self.bodies))
            if not written or not any(self.bodies[n] for n in every if self.slots[n].is_open):
                break
        self.bodies = min(found, key=lambda pair: pair[0])[1]
        return self.bodies

    def length(self) -> float:
        derived = self._derived()
        edits = (
            edit_cost(self.slots[n], body, self.openings[n])
            for n, own in self.bodies.items()
            for body in own
        )
        return Score(self.labels, derived, derived).length(np.zeros(0, int)) + sum(edits)

    def _select(self, predicate: str) -> None:
        """Choose a predicate's clauses as written afresh. While wrong ones cover for one another,
        it does not help to switch any one of them off."""
        before, length = dict(self.bodies), self.length()
        own = [
            n
            for n, slot in enumerate(self.slots)
            if slot.clause and slot.clause.predicate == predicate and not slot.is_open
        ]
        self.bodies |= dict.fromkeys(own, ())
        self._climb([(n, None) for n in own], lambda *move: self._propose(*move, edits=False))
        if self.length() > length:
            self.bodies = before

    def _round(self, slots: Sequence[int], watch: Callable[[int], None]) -> bool:
        def propose(slot: int, present: Body | None) -> tuple[float, Body | None]:
            self.spent += 1
            watch(self.spent)
            return self._propose(slot, present, edits=self.spent < BUDGET)

        return self._climb(list(self._places(slots)), propose) > 1e-3

    def _places(self, slots: Sequence[int]) -> Iterator[tuple[int, Body | None]]:
        for n in slots:
            yield from ((n, body) for body in self.bodies[n])
            if self.slots[n].is_open or not self.bodies[n]:
                yield n, None

    def _climb(
        self,
        places: Sequence[tuple[int, Body | None]],
        propose: Callable[[int, Body | None], tuple[float, Body | None]],
    ) -> float:
        """Lazy greedy: a move is proposed again if others were taken since. Returns the saving."""
        queue: list[tuple[float, int, int, Body | None]] = [
            (-math.inf, n, -1, None) for n in range(len(places))
        ]
        moves, saved = 0, 0.0
        while queue:
            loss, n, asked, body = heapq.heappop(queue)
            slot, present = places[n]
            if asked < moves:
                saving, body = propose(slot, present)
                if saving > 1e-9:
                    heapq.heappush(queue, (-saving, n, moves, body))
                continue
            others = tuple(each for each in self.bodies[slot] if each != present)
            self.bodies[slot] = others if body is None else (*others, body)
            moves, saved = moves + 1, saved - loss
            if self.slots[slot].is_open and present is None:
                heapq.heappush(queue, (loss, n, -1, None))
        return saved

    def _propose(
        self, slot: int, present: Body | None, *, edits: bool
    ) -> tuple[float, Body | None]:
        """The best body in place of one, and what it saves."""
        others = {slot: tuple(body for body in self.bodies[slot] if body != present)}
        holds = self._evaluator(others)
        off, on = self._derived(holds), self._derived(self._evaluator({slot: ((),)}))
        usable = [goal for goal in self.shop.helpers if edits and not self._reaches(goal, slot)]
        search = BodySearch(
            self.slots[slot],
            score := Score(self.labels, off, on),
            self.library,
            lambda part: self._rows(part, holds),
            usable,
            self.leaves,
            self.openings[slot],
        )
        length, body = search.best(present, self.depths[slot] * edits)
        now = score.length(np.zeros(0, int)) + 1e-6 if present is None else search.length(present)
        return now - length, body

    def _evaluator(self, instead: Bodies) -> Callable[[int], Rows]:
        logic, bodies = self.shop.logic, self.bodies | instead

        def switch(rule: int) -> Rows:
            each = (
                reduce(and_, (self._rows(part, holds) for part in body), logic.every)
                for body in bodies[self.slot_of[rule]]
            )
            return reduce(or_, each, 0)

        holds = logic.evaluator(switch)
        return holds

    def _derived(self, holds: Callable[[int], Rows] | None = None) -> list[Rows]:
        return list(map(holds or self._evaluator({}), range(len(self.shop.logic.labels))))

    def _rows(self, part: Part, holds: Callable[[int], Rows]) -> Rows:
        if part.rows is not None:
            return part.rows
        rows = holds(self.shop.logic.atom[part.goal])
        return self.shop.logic.every & ~rows if part.negated else rows

    def _reaches(self, goal: str, slot: int) -> bool:
        """Whether a goal may call the slot, so that the slot must not call it. Clauses as written
        count too, since they stay in the file even if they are off here."""
        logic, goals, seen = self.shop.logic, [goal], set[int]()
        while goals and slot not in seen:
            reached = {self.slot_of[rule] for rule in logic.rules_under(logic.atom[goals.pop()])}
            for n in reached - seen:
                parts = (p for body in (as_written(self.slots[n]), *self.bodies[n]) for p in body)
                goals += [part.goal for part in parts if part.rows is None]
            seen |= reached
        return slot in seen

    def _leaves(self, condition: Condition) -> Sequence[Condition]:
        logic = self.shop.logic
        if not logic.rules_under(logic.atom[condition.text]):
            return [condition]
        own = [s for s in self.slots if s.head == condition.helper and not s.is_open]
        below = [self.leaves(c) for slot in own for c in slot.conditions or ()]
        return [leaf for leaves in below for leaf in leaves] if all(below) else []
