"""Labels in parts: the digits of an integer, or the items of a list."""

import re
from collections.abc import Sequence

from abl.kb.errors import DataError
from abl.kb.rules import Parts, Rules

END = ""
"""The value of an item past the end of its list."""
NOT_GIVEN = "_"
"""How a label spells an item that is not known."""


def default_part(rules: Rules) -> str | None:
    """The value of a label, or of one of its parts, where no rule derives one."""
    if rules.default is None and rules.parts and rules.parts.kind == "items":
        return END
    return rules.default


def split(parts: Parts, label: str) -> list[str]:
    """Digits come from the units upwards, and items in their order."""
    if parts.kind == "digits":
        pieces = list(reversed(label)) if re.fullmatch("[0-9]+", label) else None
        padding, shape = "0", f"a whole number of at most {parts.size} digits, without a sign"
    else:
        pieces = _items(label[1:-1]) if re.fullmatch(r"\[.*\]", label, re.S) else None
        padding, shape = END, f"a list such as [a,b] of at most {parts.size} items"
    if pieces is None or len(pieces) > parts.size:
        shown = label if len(label) < 60 else f"{label[:57]}..."
        raise DataError(f"the label {shown} does not fit target_parts/1, which asks for {shape}")
    return pieces + [padding] * (parts.size - len(pieces))


def join(parts: Parts, pieces: Sequence[str]) -> str:
    if parts.kind == "digits":
        return "".join(reversed(pieces)).lstrip("0") or "0"
    items = [NOT_GIVEN if piece == END else piece for piece in pieces]
    while items and pieces[len(items) - 1] == END:
        items.pop()
    return f"[{','.join(items)}]"


def _items(text: str) -> list[str]:
    """Split at the commas that no bracket encloses."""
    items, depth, start = [], 0, 0
    for mark in re.finditer(r"[][(){},]", text):
        depth += (mark[0] in "[({") - (mark[0] in "])}")
        if mark[0] == "," and depth == 0:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*items, text[start:].strip()] if text.strip() else []
