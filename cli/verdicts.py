"""What `abl train` ends with."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.text import Text

from abl.cli.console import VERDICT_STYLES, out, say, table
from abl.kb.findings import Finding
from abl.runs.folder import REPORT, RESULT

if TYPE_CHECKING:
    from abl.data.examples import Examples

SHOWN_RULES = 100
SHOWN_ROWS = 10
FEW_EXAMPLES = 5
"""A label with fewer may be a slip of the pen, and says nothing about the rules."""
SHOWN_CONFLICTS = 3


def show_result(
    result: dict[str, Any], findings: list[Finding], examples: "Examples", run: Path, trust: bool
) -> None:
    from abl.report.notes import conflicts, method, notes

    if findings:
        _show_rules(findings)
    for sentence in conflicts(result)[:SHOWN_CONFLICTS]:
        say(f"Conflict: {sentence}")
    if result["scores"]:
        _show_scores(result)
    for sentence in filter(None, [method(result), result.get("outcome")]):
        say(sentence)
    say(result["summary"], "bold")
    total = result["examples"]["training"] + result["examples"]["validation"]
    for key, fault in (
        ("unexplained", "No surviving rule explains"),
        ("impossible", "The trusted rules rule out"),
    ):
        if rows := result[key]:
            listed = ", ".join(map(str, rows[:SHOWN_ROWS])) + ", ..." * (len(rows) > SHOWN_ROWS)
            say(f"{fault} {len(rows):,} of {total:,} examples (rows {listed}).")
    _show_orphans(examples, set(result["unexplained"]))
    for sentence in notes(result):
        say(sentence, "yellow")
    say(f"\nSaved {run / RESULT} and {run / REPORT}. To export the rules that survive:\n")
    command = f"abl refine-kb {shlex.quote(str(run))} -o pruned.pl{' --trust' * trust}"
    out.print(f"    {command}", style="bold", soft_wrap=True)


def _show_scores(result: dict[str, Any]) -> None:
    from abl.evaluation import MEASURES, SOURCES, shown

    measures = list(result["scores"]["rules"])
    rows = table(
        f"{result['examples']['test']:,} test examples", *(f">{MEASURES[m]}" for m in measures)
    )
    for source, title in SOURCES.items():
        if own := result["scores"].get(source):
            cells = [(shown(m, score) for score in own[m]) for m in measures]
            rows.add_row(
                title, *(Text.assemble(v, (f"\n{low}-{high}", "dim")) for v, low, high in cells)
            )
    say(rows)
    others = {
        "plain_accuracy": "The plain export gets {:.2%}.",
        "symbol_accuracy": "Symbols read right: {:.2%}.",
    }
    said = [text.format(result[key]) for key, text in others.items() if result[key] is not None]
    say(" ".join(["Under each score is its 95% interval.", *said]))


def _show_orphans(examples: "Examples", unexplained: set[int]) -> None:
    """Labels that the rules spell otherwise, or have left out."""
    from abl.kb.values import listed

    labelled = zip(examples.rows.tolist(), examples.targets, strict=True)
    explained = {label for row, label in labelled if row not in unexplained}
    counts = Counter(label for label in examples.targets if label and label not in explained)
    if orphans := [label for label, count in counts.most_common() if count >= FEW_EXAMPLES]:
        say(f"The surviving rules explain no example labelled: {listed(orphans)}.", "yellow")


def _show_rules(findings: list[Finding]) -> None:
    """The worst counter-examples are given by their rows."""
    rows = table(">line", "rule", ">weight", ">verdict", ">held", ">rate", "fails at")
    order = ["keep", "undetermined", "drop"]
    ranked = sorted(findings, key=lambda f: (order.index(f.verdict), -round(f.weight, 2)))
    for finding in ranked[:SHOWN_RULES]:
        reason = f"by line {finding.implied_by}" if finding.implied_by else ""
        base = "" if finding.base_rate is None else f"\nbase {100 * finding.base_rate:.3g}%"
        rows.add_row(
            str(finding.line),
            finding.clause,
            f"{finding.weight:.2f}",
            Text(
                f"{finding.verdict}\n{finding.reason}\n{reason}".strip(),
                VERDICT_STYLES[finding.verdict],
            ),
            f"{finding.held:.0f}/{finding.support:.0f}",
            f"{finding.held / finding.support:.0%}{base}" if finding.support else "",
            " ".join(str(example.row) for example in finding.counter_examples[:2]),
        )
    say(rows)
    counts = Counter(finding.verdict for finding in findings)
    more = f" The last {len(ranked) - SHOWN_RULES:,} are in {RESULT}." * (len(ranked) > SHOWN_RULES)
    say(
        f"Rules: {counts['keep']} kept, {counts['drop']} dropped, "
        f"{counts['undetermined']} undetermined.{more}"
    )
