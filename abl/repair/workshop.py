"""A rule file taken apart for repair: its slots, their conditions, and its logic on some rows."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from abl.kb.conditions import Condition, conditions_of, ends_in_cut, neighbours
from abl.kb.edits import Change, with_body, with_goal
from abl.kb.facts import argument
from abl.kb.rules import Clause, Rules, name_of
from abl.kb.terms import Source, source_of, spellings
from abl.repair.logic import Facts, Logic

MOST_VARIANTS = 1000
"""Of conditions and clauses that Prolog must run because they have no simple shape."""


@dataclass(frozen=True)
class Slot:
    """A place for clauses: one that the user wrote, a variant of it, or a head for new ones."""

    head: str
    clause: Clause | None
    """The user's, or the one that a new clause follows."""
    source: Source | None = None
    conditions: Sequence[Condition] | None = None
    """None if the clause can only be switched on or off."""
    variants: Sequence[Sequence[Condition]] = ()
    """For each condition."""
    variant: tuple[int, str] | None = None
    """If it is the user's clause with one goal changed: its position and its text."""
    cost: float = 0.0
    """Of naming that change."""
    rule: int = -1
    """Its switch in the logic."""

    @property
    def is_open(self) -> bool:
        return self.source is None and self.conditions is not None

    @property
    def change(self) -> Change:
        """What it is in the copy that Prolog evaluates."""
        if self.source is None:
            own = self.clause.text if self.clause else ""
            return Change(self.clause, self.head if self.is_open else own, not self.is_open)
        if self.variant:
            return Change(self.clause, with_goal(self.source, *self.variant))
        blank = self.conditions is not None
        return Change(self.clause, with_body(self.source, {}) if blank else self.source.text, True)


@dataclass
class Workshop:
    rules: Rules
    slots: list[Slot]
    logic: Logic
    helpers: list[str] = field(default_factory=list)
    """The user's own goals without variables, which any clause may be given."""

    @classmethod
    def of(cls, rules: Rules, facts: Facts, labels: Iterable[str]) -> "Workshop | None":
        """With a slot for new clauses that derive each of `labels`, and for each doubtful helper.
        None if the file is no propositional program."""
        written, helpers = _written(rules), _helpers(rules)
        helpers += [
            c.text
            for slot in written
            for c in slot.conditions or ()
            if slot.source and not (c.test or slot.source.goals[c.goals[0][0]].variables)
            if not c.text.startswith(("mentions(", "matches(", "\\+", "("))
        ]
        helpers, opened = list(dict.fromkeys(helpers)), _opened(rules, written, labels)

        def attempt(slots: list[Slot], helpers: list[str]) -> "Workshop | None":
            goals = [
                c.text for s in slots for c in itertools.chain(s.conditions or (), *s.variants)
            ]
            found = Logic.of(rules, [slot.change for slot in slots], goals + helpers, facts)
            placed = (
                (replace(s, rule=n) for s, n in zip(slots, found[1], strict=True)) if found else ()
            )
            return found and cls(rules, list(placed), found[0], helpers)

        # A goal may raise an error where it is run without the others, or after a change.
        return (
            attempt([*_varied(rules, written), *opened], helpers)
            or attempt([*written, *opened], helpers)
            or attempt([*_unless_raising(rules, written, facts), *opened], [])
        )


def one_edit_away(rules: Rules, most: int = MOST_VARIANTS) -> list[Change]:
    """The doubtful clauses with one constant or operator changed, each once."""
    known, found = spellings(rules), dict[object, Change]()
    sources = [(c, source) for c in rules.weighted if (source := source_of(rules, c))]
    seen = {_goals(source) for _, source in sources}
    for clause, source in sources:
        for position, text in neighbours(rules, known, source, range(len(source.goals))):
            if (key := _goals(source, position, text)) not in seen:
                found.setdefault(key, Change(clause, with_goal(source, position, text)))
    return list(found.values())[:: len(found) // most + 1]


def _goals(source: Source, position: int = -1, text: str = "") -> tuple[str, frozenset[str]]:
    """A clause, whatever the order and the spacing of its goals."""
    texts = (text if n == position else source.of(goal) for n, goal in enumerate(source.goals))
    return source.of(source.head), frozenset("".join(each.split()) for each in texts)


def _written(rules: Rules) -> list[Slot]:
    slots = []
    for clause in rules.weighted:
        source = source_of(rules, clause) if clause.predicate != "inconsistent/0" else None
        head = source.of(source.head) if source else clause.predicate
        slots.append(Slot(head, clause, source, source and conditions_of(rules, source)))
    return slots


def _helpers(rules: Rules) -> list[str]:
    names = (name_of(predicate) for predicate in rules.predicates if predicate.endswith("/0"))
    return [name for name in names if name != "inconsistent" and name[0].isalpha()]


def _opened(rules: Rules, written: Sequence[Slot], labels: Iterable[str]) -> list[Slot]:
    """A new clause follows the last doubtful one of its predicate."""
    last = {clause.predicate: clause for clause in rules.weighted}
    heads = {
        (slot.clause.label or slot.head, slot.clause.predicate): slot.head
        for slot in written
        if slot.clause and slot.conditions is not None
    }
    for label in labels:
        heads.setdefault((label, "target/1"), f"target({argument(label)})")
    return [Slot(head, last.get(predicate), None, ()) for (_, predicate), head in heads.items()]


def _varied(rules: Rules, written: Sequence[Slot]) -> Iterator[Slot]:
    known, room = spellings(rules), MOST_VARIANTS

    def near(source: Source, positions: Sequence[int]) -> list[tuple[int, str]]:
        nonlocal room
        found = list(itertools.islice(neighbours(rules, known, source, positions), room))
        room -= len(found)
        return found

    seen = {_goals(slot.source) for slot in written if slot.source}
    for slot in written:
        if slot.source and slot.conditions is not None:
            variants = [
                [
                    Condition(tuple((dict(c.goals) | {position: text}).items()))
                    for position, text in near(slot.source, [] if c.test else [*dict(c.goals)])
                ]
                for c in slot.conditions
            ]
            yield replace(slot, variants=variants)
            continue
        yield slot
        if source := slot.source:
            found = near(source, range(len(source.goals) - ends_in_cut(source)))
            for variant in (each for each in found if _goals(source, *each) not in seen):
                seen.add(_goals(source, *variant))
                yield replace(slot, variant=variant, cost=math.log(len(found)))


def _unless_raising(rules: Rules, written: Sequence[Slot], facts: Facts) -> list[Slot]:
    """Clauses stay whole if one of their conditions raises an error by itself."""

    def raises(condition: Condition) -> str:
        return f"catch(({condition.text}, fail), error(_, _), true)"

    goals = [raises(c) for slot in written for c in slot.conditions or () if not c.helper]
    found = Logic.of(rules, [], goals, facts)
    if not found:
        return [replace(slot, conditions=None) for slot in written]
    logic, holds = found[0], found[0].evaluator(lambda _: 0)
    return [
        replace(slot, conditions=None)
        if any(not c.helper and holds(logic.atom[raises(c)]) for c in slot.conditions or ())
        else slot
        for slot in written
    ]
