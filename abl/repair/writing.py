"""What a search found, as changes to the user's file."""

import itertools
from collections.abc import Iterator, Sequence

from abl.kb.conditions import Condition
from abl.kb.edits import Change, with_body, with_goal
from abl.kb.terms import variable_for
from abl.repair.bodies import Body, Count, as_written
from abl.repair.library import Library
from abl.repair.search import Bodies
from abl.repair.workshop import Slot

WIDTH = 88


def changes_of(slots: Sequence[Slot], bodies: Bodies, library: Library) -> Iterator[Change]:
    """A clause that is merely off stays as it is, for its verdict."""
    taken = {
        slot.clause.number
        for n, slot in enumerate(slots)
        if slot.clause and bodies[n] and not slot.is_open and not slot.variant
    }
    for n, slot in enumerate(slots):
        for body in bodies[n]:
            if slot.variant and slot.source and slot.clause:
                position, text = slot.variant
                remark = f"{slot.source.of(slot.source.goals[position])} is now {text}"
                if replaces := slot.clause.number not in taken:
                    taken.add(slot.clause.number)
                clause = with_goal(slot.source, position, text)
                yield Change(slot.clause, clause, replaces, remark if replaces else "a new rule")
            elif slot.is_open or set(body) != set(as_written(slot)):
                yield _rewritten(slot, body, library)


def _rewritten(slot: Slot, body: Body, library: Library) -> Change:
    written, source = slot.conditions or (), slot.source
    taken = frozenset(name for goal in (source.goals if source else ()) for name in goal.variables)
    kept, added, remarks = dict[int, str](), list[str](), list[str]()
    for part in sorted(body, key=lambda part: (not part.origin, part.origin)):
        old = written[part.origin[0]] if part.origin else None
        if isinstance(part.what, Count):
            added.append(_counting(part.what, variable_for("n", taken)))
            remarks.append(f"{part.what.least} of {len(part.what.conditions)} conditions suffice")
            taken |= {variable_for("n", taken)}
            continue
        if isinstance(part.what, Condition):
            texts = [text for _, text in part.what.goals]
        elif isinstance(part.what, str):
            texts = ["\\+ " * part.negated + part.what]
        else:
            texts = library.goals(part.what, taken, old.test if old else None)
            taken |= {text.split()[0] for text in texts[1:]}
        if not old:
            added.append(", ".join(texts))
            remarks.append(f"added {added[-1]}")
            continue
        if old.test and old.test.variable:  # The reading stays as it was written.
            texts[0] = old.goals[0][1]
        for (position, before), text in zip(old.goals, texts, strict=True):
            kept[position] = text
            remarks += [f"{before} is now {text}"] * (text != before)
    if not source:
        return Change(slot.clause, f"{slot.head} :- {', '.join(added)}", False, "a new rule")
    standing = {n for part in body for n in part.origin}
    dropped = [f"dropped {c.text}" for n, c in enumerate(written) if n not in standing]
    return Change(slot.clause, with_body(source, kept, added), True, "; ".join(dropped + remarks))


def _counting(count: Count, variable: str) -> str:
    """Each condition is an alternative that succeeds at most once, and binds nothing."""

    def alternative(c: Condition) -> str:
        return c.text if c.test and not c.test.variable else f"\\+ \\+ ({c.text})"

    texts = [alternative(condition) for condition in count.conditions]
    line = (end // WIDTH for end in itertools.accumulate(len(text) + 3 for text in texts))
    lines = itertools.groupby(zip(line, texts, strict=True), lambda pair: pair[0])
    listed = "\n        ; ".join(" ; ".join(text for _, text in own) for _, own in lines)
    return f"aggregate_all(count, ( {listed} ), {variable}), {variable} >= {count.least}"
