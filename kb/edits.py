"""Edits to a rule file, in its own layout, and what is recorded of them."""

import difflib
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from abl.kb.conditions import ends_in_cut, goal_text
from abl.kb.rules import Clause, Rules
from abl.kb.terms import Source

REMARK = "  % Repaired: "
_REST_OF_LINE = re.compile(r"[ \t]*(%[^\r\n]*)?(?=\r?\n|\Z)")


class Tally(NamedTuple):
    """The examples that an edit brings nearer to their labels, and those it takes further away."""

    mends: int
    breaks: int
    mended_rows: list[int]
    broken_rows: list[int]
    """The first few of each."""


@dataclass(frozen=True)
class Edit:
    rule: int
    """The position of the new clause among the repaired file's weighted ones."""
    line: int | None
    """Of the old clause in the user's file. An added rule has neither."""
    old: str | None
    new: str
    change: str
    tallies: dict[str, Tally] = field(default_factory=dict)
    """On the `training` examples, which chose it, and on the `test` examples, which did not."""

    @property
    def effect(self) -> str:
        each = (f"{t.mends:,} and breaks {t.breaks:,} {name}" for name, t in self.tallies.items())
        return "; ".join(f"mends {text} rows" for text in each) or self.change

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"tallies": {k: own._asdict() for k, own in self.tallies.items()}}

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> "Edit":
        tallies = {name: Tally(**own) for name, own in entry["tallies"].items()}
        return cls(**{**entry, "tallies": tallies})


def with_body(source: Source, goals: Mapping[int, str], added: Sequence[str] = ()) -> str:
    """The clause with just these of its goals, by position, and some more before any last cut.
    What stood between its goals, comments included, stays."""
    own, cut = source.goals, ends_in_cut(source)
    if not own:
        return f"{source.text} :- {', '.join(added)}" if added else source.text
    gaps = [source.text[a.end : b.start] for a, b in itertools.pairwise(own)]
    neck = source.text[source.head.end : own[0].start]
    indent = re.search(r"\r?\n[ \t]*\Z", (gaps or [neck])[-1])
    usual = f",{indent[0]}" if indent else ", "
    pieces = [(text, [*gaps, usual][n]) for n, text in sorted(goals.items())]
    pieces += [(text, usual) for text in [*added, *["!"] * cut]] or [("true", "")] * (not pieces)
    body = "".join(itertools.chain(*pieces[:-1], pieces[-1][:1]))
    return source.text[: own[0].start] + body + source.text[own[-1].end :]


def with_goal(source: Source, position: int, text: str) -> str:
    """The clause with one goal in place of another."""
    kept = {n: goal_text(source, n) for n in range(len(source.goals) - ends_in_cut(source))}
    return with_body(source, kept | {position: text})


class Change(NamedTuple):
    """A clause that takes the place of a weighted one, or follows it, or else ends the file."""

    beside: Clause | None
    text: str
    """Without a weight and a full stop."""
    replaces: bool = False
    remark: str = ""


def changed(rules: Rules, changes: Sequence[Change], more: str = "") -> tuple[Rules, list[int]]:
    """The file with these changes and `more` at its end, and the position of each changed clause
    among its weighted ones. An added clause weighs a half."""
    text, newline = rules.text, "\r\n" if "\r\n" in rules.text else "\n"
    edits: list[tuple[int, int, int, str]] = []
    for number, (beside, clause, replaces, remark) in enumerate(changes):
        stop = "." if re.search(r"[\w)\]'\"}!]\Z", clause) else " ."
        remark = remark and f"{REMARK}{' '.join(remark.split())}."
        span = beside and beside.span
        rest = _REST_OF_LINE.match(text, span.end) if span else None
        after = rest.end() if rest else span.end if span else len(text.rstrip("\r\n"))
        closing = newline * bool(span and not rest)
        if span and replaces:
            edits += [(span.head, 0, span.end, clause + stop), (after, 0, after, remark + closing)]
        else:
            edits.append(
                (after, 1 + number, after, f"{newline}0.5 :: {clause}{stop}{remark}{closing}")
            )
    if rules.targets and any(change.beside is None for change in changes):
        end = len(text.rstrip("\r\n"))
        edits.append((end, 0, end, f"{newline}:- discontiguous target/1."))
    pieces, done = [], 0
    for start, _, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[done:start], replacement]
        done = end
    order = [(clause.number, -1) for clause in rules.weighted]
    keys = [
        (c.beside.number if c.beside else 1 << 30, -1 if c.replaces else n)
        for n, c in enumerate(changes)
    ]
    position = {key: n for n, key in enumerate(sorted({*order, *keys}))}
    whole = "".join([*pieces, text[done:]]) + (more and newline + more)
    return rules.edited(whole), [position[key] for key in keys]


def unified_diff(old: bytes, new: bytes, names: Iterable[str]) -> bytes:
    """As `patch` reads it."""
    old_name, new_name = (name.encode(errors="surrogateescape") for name in names)
    each = (old.splitlines(True), new.splitlines(True))
    lines = difflib.diff_bytes(difflib.unified_diff, *each, old_name, new_name)
    ending = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + ending for line in lines)
