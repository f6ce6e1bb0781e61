"""The user's own rule file, with the dropped clauses cut out and the weights brought up to date."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from abl.kb.rules import Rules, Span

Verdict = Literal["keep", "drop", "undetermined"]

UNDETERMINED = "/* undetermined */ "


@dataclass(frozen=True)
class Ruling:
    """What training concluded about one weighted clause."""

    weight: float
    verdict: Verdict

    def at(self, threshold: float) -> "Ruling":
        """The verdict under another threshold. Too little data stays too little."""
        if self.verdict == "undetermined":
            return self
        return Ruling(self.weight, "keep" if self.weight >= threshold else "drop")


def export(rules: Rules, rulings: Sequence[Ruling], *, plain: bool = False) -> bytes:
    """Comments, order, encoding and line ends stay as they are.

    With `plain`, the result has no weights and loads in bare `swipl`.
    """
    text = rules.text
    pieces, done = [], 0
    for clause, ruling in zip(rules.weighted, rulings, strict=True):
        assert clause.span
        start, end, replacement = _edit(text, clause.span, ruling, plain)
        pieces += [text[done : max(start, done)], replacement]
        done = end
    body = "".join([*pieces, text[done:]])
    if plain and "header" in rules.landmarks:
        body = body.replace(rules.landmarks["header"], "", 1)
    declarations = [f":- dynamic {name}." for name in _undefined(rules, rulings, plain)]
    if plain and not text.isascii():
        declarations.insert(0, ":- encoding(utf8).")
    newline = "\r\n" if "\r\n" in text else "\n"
    at = _top(body, rules)
    block = "".join(line + newline for line in declarations)
    if at and block:
        block = newline + block.removesuffix(newline)
    return codecs.BOM_UTF8 * rules.has_bom + (body[:at] + block + body[at:]).encode()


def _edit(text: str, span: Span, ruling: Ruling, plain: bool) -> tuple[int, int, str]:
    """The stretch of `text` to replace for one clause, and what replaces it."""
    start = span.start
    if text.endswith(UNDETERMINED, 0, start):
        start -= len(UNDETERMINED)
    if ruling.verdict == "drop":
        line = text.rfind("\n", 0, start) + 1
        rest = re.compile(r"[ \t]*(\r?\n|\Z)?").match(text, span.end)
        assert rest
        if rest[1] is not None and not text[line:start].strip():
            return line, rest.end(), ""
        return start, rest.start(1) if rest[1] is not None else rest.end(), ""
    mark = UNDETERMINED * (ruling.verdict == "undetermined")
    if plain:
        between = text[span.weight_end : span.head]
        comments = re.findall(r"%[^\n]*\n|/\*.*?\*/\s*", between, re.S)
        return start, span.head, mark + "".join(comments)
    if ruling.verdict == "undetermined":
        return start, span.start, mark
    return start, span.weight_end, _weight_text(ruling.weight)


def _weight_text(weight: float) -> str:
    return str(float(f"{weight:.3f}"))


def _undefined(rules: Rules, rulings: Sequence[Ruling], plain: bool) -> list[str]:
    """The predicates that would raise an existence error, having no clause left."""
    dropped = {
        c.number for c, r in zip(rules.weighted, rulings, strict=True) if r.verdict == "drop"
    }
    names = [name for name, numbers in rules.predicates.items() if dropped.issuperset(numbers)]
    if plain:
        names = [symbol.predicate for symbol in rules.symbols] + names
        names += ["mentions/1"] * any(symbol.is_phrase for symbol in rules.symbols)
        names += [name for name in ("target/1", "inconsistent/0") if name not in rules.predicates]
    return [name if name[0].isalpha() else f"({name})" for name in dict.fromkeys(names)]


def _top(body: str, rules: Rules) -> int:
    """Where declarations can go: at the very top, unless a line there must stay first."""
    if declaration := rules.landmarks.get("module"):
        return body.index(declaration) + len(declaration)
    return len(body.splitlines()[0]) if body.startswith("#!") else 0
