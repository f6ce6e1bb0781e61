"""The user's own rule file, with the dropped clauses cut out and the weights brought up to date."""

import codecs
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from abl.kb.edits import REMARK
from abl.kb.facts import best_target, decimal, parameter_facts
from abl.kb.parameters import Parameters
from abl.kb.rules import Rules, Span

Verdict = Literal["keep", "drop", "undetermined"]
Reason = Literal[
    "reliable", "tendency", "covered", "wrong", "redundant", "unreachable", "unseen", "too few"
]
VERDICTS: dict[Reason, Verdict] = {
    "reliable": "keep",
    "tendency": "keep",
    "covered": "keep",
    "wrong": "drop",
    "redundant": "drop",
    "unreachable": "drop",
    "unseen": "undetermined",
    "too few": "undetermined",
}
UNDETERMINED = "/* undetermined */ "
LEFT_OUT = "% Left out, since it is too doubtful to be a certainty:"
HEADING = "% Learned with the weights."


@dataclass(frozen=True)
class Ruling:
    """What training concluded about one weighted clause."""

    weight: float
    verdict: Verdict
    plain: bool = True
    """Whether it is fit to be a certainty, in the plain export."""

    def stays(self, plain: bool) -> bool:
        return self.verdict != "drop" and (self.plain or not plain)

    def at(self, threshold: float | None) -> "Ruling":
        """The verdict by weight alone, if there is a threshold. Too little data stays so."""
        if threshold is None or self.verdict == "undetermined":
            return self
        return Ruling(self.weight, "keep" if self.weight >= threshold else "drop")


def rounded(probability: float) -> float:
    """To three decimals, or as many as leave it and its complement two digits each."""
    least = max(min(probability, 1 - probability), 1e-11)
    return round(probability, max(3, 1 - math.floor(math.log10(least))))


def export(
    rules: Rules,
    rulings: Sequence[Ruling],
    parameters: Parameters | None = None,
    votes: Mapping[int, int] | None = None,
    *,
    plain: bool = False,
) -> bytes:
    """Comments, order, encoding and line ends stay as they are. The `parameters` come last, in
    place of those that the file had.

    With `plain`, the result has no weights, loads in bare `swipl` and ends in best_target/1, in
    which the target clauses have these `votes`.
    """
    text, newline = rules.text, "\r\n" if "\r\n" in rules.text else "\n"
    edits = [
        _edit(text, clause.span, ruling, plain, newline)
        for clause, ruling in zip(rules.weighted, rulings, strict=True)
        if clause.span
    ]
    replaced = rules.declared if parameters else ()
    edits += [
        _removal(text, start, end) for kind, start, end in rules.landmarks if kind in replaced
    ]
    edits += [
        (start, end, "") for kind, start, end in rules.landmarks if plain and kind == "header"
    ]
    gone = {c.number for c, r in zip(rules.weighted, rulings, strict=True) if not r.stays(plain)}
    if block := _declarations(rules, gone, plain):
        edits.append(_at_the_top(rules, block, newline))

    pieces, done = [], 0
    for start, end, replacement in sorted(edits):
        pieces += [text[done : max(start, done)], replacement]
        done = max(end, done)
    body = "".join([*pieces, text[done:]])
    if parameters:
        ending = [HEADING, *parameter_facts(rules, parameters)]
        if plain:
            staying = [clause for clause in rules.targets if clause.number not in gone]
            ending = best_target(rules, staying, votes or {}, parameters)
        body = re.sub(f"(\r?\n)?{re.escape(HEADING)}\r?\n", "", body)
        if ending:
            body += newline * (body[-1:] != "\n") + newline.join(["", *ending, ""])
    if plain and not body.isascii():
        shebang = body.index("\n") + 1 if body.startswith("#!") else 0
        body = f"{body[:shebang]}:- encoding(utf8).{newline}{body[shebang:]}"
    return codecs.BOM_UTF8 * rules.has_bom + body.encode()


def _edit(text: str, span: Span, ruling: Ruling, plain: bool, newline: str) -> tuple[int, int, str]:
    """The stretch of `text` to replace for one clause, and what replaces it."""
    start = span.start
    if text.endswith(UNDETERMINED, 0, start):
        start -= len(UNDETERMINED)
    if ruling.verdict == "drop":
        remark = re.compile(f"({re.escape(REMARK)}[^\r\n]*)?").match(text, span.end)
        return _removal(text, start, remark.end() if remark else span.end)
    mark = UNDETERMINED * (ruling.verdict == "undetermined")
    if not plain:
        return start, span.weight_end, mark + decimal(rounded(ruling.weight))
    if not ruling.plain:
        lines = [LEFT_OUT, *(f"% {line}" for line in text[span.head : span.end].splitlines())]
        more = not re.compile(r"[ \t]*(%|\r?\n|\Z)").match(text, span.end)
        return start, span.end, newline.join(lines) + newline * more
    comments = re.findall(r"%[^\n]*\n|/\*.*?\*/\s*", text[span.weight_end : span.head], re.S)
    return start, span.head, mark + "".join(comments)


def _removal(text: str, start: int, end: int) -> tuple[int, int, str]:
    """With its whole line, if nothing else stands there."""
    line = text.rfind("\n", 0, start) + 1
    rest = re.compile(r"[ \t]*(\r?\n|\Z)?").match(text, end)
    assert rest
    if rest[1] is not None and not text[line:start].strip():
        return line, rest.end(), ""
    return start, rest.start(1) if rest[1] is not None else rest.end(), ""


def _declarations(rules: Rules, gone: set[int], plain: bool) -> list[str]:
    """For the predicates that would raise an existence error, having no clause left."""
    names = [name for name, numbers in rules.predicates.items() if gone.issuperset(numbers)]
    if plain:
        tests = [s.predicate.replace("/2", "/1") for s in rules.symbols if s.is_phrase]
        names = [*(symbol.predicate for symbol in rules.symbols), *names, *tests]
        names += [name for name in ("target/1", "inconsistent/0") if name not in rules.predicates]
        names += ["target/1"] * rules.implicit
    return [f":- dynamic {n if n[0].isalpha() else f'({n})'}." for n in dict.fromkeys(names)]


def _at_the_top(rules: Rules, lines: list[str], newline: str) -> tuple[int, int, str]:
    """At the very top, unless a line there must stay first."""
    at = len(rules.text.splitlines()[0]) if rules.text.startswith("#!") else 0
    at = next((end for kind, _, end in rules.landmarks if kind == "module"), at)
    block = newline.join(lines)
    return at, at, newline + block if at else block + newline
