"""The verdicts, a line for each rule. Long lists are left to the report."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby

from rich.cells import cell_len, set_cell_size

from abl.cli.console import VERDICT_STYLES, out
from abl.kb.findings import Finding, ranked

LINES, LINES_A_RULE = 15, 4
FEW = 3
"""Of a long list, no more dropped or undetermined rules are shown."""
HEADINGS = {
    "reliable": "Kept as reliable",
    "tendency": "Kept as tendencies, which raise the odds",
    "covered": "Kept, though other kept rules cover them",
    "too few": "Undetermined, with too few clear examples",
    "unseen": "Undetermined, since they never made a difference",
    "wrong": "Dropped as wrong",
    "redundant": "Dropped as redundant",
    "unreachable": "Dropped, since only dropped rules call them",
}
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[][()]|, |:- """)
_COMPARISON = re.compile(r"[A-Z]\w* ?[<>=\\]")


def show_rules(findings: Sequence[Finding], recurrence: Sequence[str] = ()) -> None:
    """`recurrence` says for each rule how many folds gave it the same verdict."""
    header = ["line", "weight", "fired", "held", "base", *["folds"] * bool(recurrence)]
    rows = {id(f): [*_figures(f), *recurrence[n : n + 1]] for n, f in enumerate(findings)}
    widths = [max(map(len, column)) for column in zip(header, *rows.values(), strict=True)]
    indent = sum(widths) + len(widths) + 1

    def lines(finding: Finding) -> list[str]:
        cause = f" (by line {finding.implied_by})" * bool(finding.implied_by)
        width, blocker = max(30, out.width - indent), finding.blocked_by
        blocked = textwrap.wrap(f"({blocker})", width - 2, max_lines=2) if blocker else []
        return _wrapped(finding.clause + cause, width) + blocked

    def show(cells: list[str], text: list[str], style: str | None = None) -> None:
        figures = " ".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
        out.print(
            f"{figures}  " + f"\n{' ' * (indent + 2)}".join(text), style=style, soft_wrap=True
        )

    show(header, ["rule"], "dim")
    shown, order = _chosen(ranked(findings), lambda finding: len(lines(finding))), [*HEADINGS, None]
    by_reason = sorted(ranked(findings), key=lambda finding: order.index(finding.reason))
    for reason, group in groupby(by_reason, lambda finding: finding.reason):
        members = list(group)
        own = [finding for finding in members if id(finding) in shown]
        count = f"{len(members):,}" + f", of which {len(own)} shown" * (0 < len(own) < len(members))
        heading = HEADINGS.get(reason or "", members[0].verdict)
        out.print(f"{heading}: {count}", style=VERDICT_STYLES[members[0].verdict], soft_wrap=True)
        for finding in own:
            show(rows[id(finding)], lines(finding))


def _chosen(findings: list[Finding], height: Callable[[Finding], int]) -> set[int]:
    """The ids of the rules that fit: the first of each verdict, then the kept ones, and then a
    few of the others, unless all fit."""
    place, order = Counter[str](), []
    for finding in findings:
        place[finding.verdict] += 1
        first, kept = place[finding.verdict] == 1, finding.verdict == "keep"
        if kept or place[finding.verdict] <= FEW or len(findings) <= LINES:
            order.append((0 if first else 1 if kept else 2, finding))
    chosen, room = set[int](), LINES
    for rank, finding in sorted(order, key=lambda pair: pair[0]):
        if (room := room - height(finding)) < 0 and rank:
            break
        chosen.add(id(finding))
    return chosen


def _figures(finding: Finding) -> list[str]:
    fired = round(finding.support) > 0
    return [
        str(finding.line),
        f"{finding.weight:.2f}",
        f"{finding.support:,.0f}",
        _percent(finding.held / finding.support) if fired else "",
        _percent(finding.base_rate) if fired and finding.base_rate is not None else "",
    ]


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.02 or 0.995 <= share < 0.9995 else f"{share:.0%}"


def _wrapped(clause: str, width: int) -> list[str]:
    """Broken between goals, though not between a reading and the comparison that follows it. What
    is too long for a line, or for a few, is cut short."""
    goals, depth, start = [], 0, 0
    for token in _TOKEN.finditer(clause):
        depth += (token[0] in "([") - (token[0] in ")]")
        if token[0] in (", ", ":- ") and not depth and not _COMPARISON.match(clause, token.end()):
            goals.append(clause[start : (start := token.end())])
    lines = [""]
    for goal in [*goals, clause[start:]]:
        room = width - 2 * (len(lines) > 1)
        for piece in [goal] if cell_len(goal) < width - 1 else re.findall(r"\S+ ?", goal):
            if lines[-1] and cell_len((lines[-1] + piece).rstrip()) > room:
                lines, room = [*lines, ""], width - 2
            lines[-1] += piece
    if len(lines) > LINES_A_RULE:
        lines[LINES_A_RULE - 1 :] = ["".join(lines[LINES_A_RULE - 1 :])]
    return [_cut(line.rstrip(), width - 2 * (n > 0)) for n, line in enumerate(lines)]


def _cut(line: str, width: int) -> str:
    return line if cell_len(line) <= width else f"{set_cell_size(line, width - 3)}..."
