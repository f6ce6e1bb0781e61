"""Labels in parts: the digits of an integer, the items of a list, or the members of a set."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from abl.kb.errors import DataError

END = ""
"""The value of an item past the end of its list."""
NOT_GIVEN = "_"
"""How a label spells an item that is not known."""
NO, YES = "no", "yes"
"""The values of a set's part, of which there is one for each possible member."""
NONE = "none"
"""How a label spells the empty set. An empty cell means that nobody has given a label."""


class Parts(NamedTuple):
    """The shape of a label that the rules derive one part at a time."""

    kind: Literal["digits", "items", "set"]
    size: int = 0
    """A set has as many parts as there turn out to be members."""


def default_part(parts: Parts | None, default: str | None) -> str | None:
    """The value of a label, or of one of its parts, where no rule derives one."""
    if parts and parts.kind == "set":
        return NO
    return END if default is None and parts and parts.kind == "items" else default


def split(parts: Parts, label: str, members: Sequence[str] = ()) -> list[str]:
    """Digits come from the units upwards, items in their order, and a set in that of `members`."""
    if parts.kind == "set":
        given = members_of(label)
        return [YES if member in given else NO for member in members]
    if parts.kind == "digits":
        pieces = list(reversed(label)) if re.fullmatch("[0-9]+", label) else None
        padding, shape = "0", f"a whole number of at most {parts.size} digits, without a sign"
    else:
        pieces = items(label[1:-1]) if re.fullmatch(r"\[.*\]", label, re.S) else None
        padding, shape = END, f"a list such as [a,b] of at most {parts.size} items"
    if pieces is None or len(pieces) > parts.size:
        shown = label if len(label) < 60 else f"{label[:57]}..."
        raise DataError(f"the label {shown} does not fit target_parts/1, which asks for {shape}")
    return pieces + [padding] * (parts.size - len(pieces))


def join(parts: Parts, pieces: Sequence[str]) -> str:
    """The label with these digits or items."""
    if parts.kind == "digits":
        return "".join(reversed(pieces)).lstrip("0") or "0"
    given = [NOT_GIVEN if piece == END else piece for piece in pieces]
    while given and pieces[len(given) - 1] == END:
        given.pop()
    return f"[{','.join(given)}]"


def members_of(label: str) -> list[str]:
    return [] if label == NONE else [member.strip() for member in label.split(";")]


def in_order(members: Sequence[str], named: Sequence[str]) -> list[str]:
    """Those that the rules' heads have `named` in the file's order, and then the others."""
    return [name for name in named if name in members] + sorted({*members} - {*named})


def items(text: str, separators: str = ",") -> list[str]:
    """Split at the separators that no bracket encloses."""
    found, depth, start = [], 0, 0
    for mark in re.finditer(rf"[][(){{}}{separators}]", text):
        depth += (mark[0] in "[({") - (mark[0] in "])}")
        if mark[0] in separators and depth == 0:
            found.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*found, text[start:].strip()] if text.strip() else []
