"""What `abl train` ends with."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.text import Text

from abl.cli.console import VERDICT_STYLES, out, say, table
from abl.runs.folder import REPORT, RESULT, Finding

if TYPE_CHECKING:
    from abl.data.examples import Examples

SHOWN_RULES = 100
SHOWN_ROWS = 10
FEW_EXAMPLES = 5
"""A label with fewer may be a slip of the pen, and says nothing about the rules."""
SCORES = {
    "accuracy": "Test accuracy",
    "symbol_accuracy": "symbols",
    "rules_accuracy": "rules alone",
    "baseline_accuracy": "data alone",
    "micro_f1": "micro-F1",
    "macro_f1": "macro-F1",
}


def show_result(
    result: dict[str, Any], findings: list[Finding], examples: "Examples", run: Path, trust: bool
) -> None:
    if findings:
        _show_rules(findings)
    if scores := [
        f"{name} {result[k]:.2%}" for k, name in SCORES.items() if result.get(k) is not None
    ]:
        say(", ".join(scores) + ".", "bold")
    if result.get("outcome"):
        say(result["outcome"])
    say(result["summary"])
    total = result["examples"]["training"] + result["examples"]["validation"]
    for key, fault in (
        ("unexplained", "No kept rule explains"),
        ("impossible", "The trusted rules rule out"),
    ):
        if rows := result[key]:
            listed = ", ".join(map(str, rows[:SHOWN_ROWS])) + ", ..." * (len(rows) > SHOWN_ROWS)
            say(f"{fault} {len(rows):,} of {total:,} examples (rows {listed}).")
    _show_orphans(examples, set(result["unexplained"]))
    if result["approximation"]:
        say(f"The result is approximate. {result['approximation']}", "yellow")
    for sentence in result["shortcuts"]:
        say(sentence, "yellow")
    say(f"\nSaved {run / RESULT} and {run / REPORT}. To export the rules that survive:\n")
    command = f"abl refine-kb {shlex.quote(str(run))} -o pruned.pl{' --trust' * trust}"
    out.print(f"    {command}", style="bold", soft_wrap=True)


def _show_orphans(examples: "Examples", unexplained: set[int]) -> None:
    """Labels that the rules spell otherwise, or have left out."""
    from abl.kb.values import listed

    labelled = zip(examples.rows.tolist(), examples.targets, strict=True)
    explained = {label for row, label in labelled if row not in unexplained}
    counts = Counter(label for label in examples.targets if label and label not in explained)
    if orphans := [label for label, count in counts.most_common() if count >= FEW_EXAMPLES]:
        say(f"The kept rules explain no example labelled: {listed(orphans)}.", "yellow")


def _show_rules(findings: list[Finding]) -> None:
    """The worst counter-examples are given by their rows."""
    rows = table(">line", "rule", ">weight", ">verdict", ">held", ">95%", "fails at")
    order = ["keep", "undetermined", "drop"]
    ranked = sorted(findings, key=lambda f: (order.index(f.verdict), -round(f.weight, 2)))
    for finding in ranked[:SHOWN_RULES]:
        low, high = finding.interval
        rows.add_row(
            str(finding.line),
            finding.clause,
            f"{finding.weight:.2f}",
            Text(finding.verdict, VERDICT_STYLES[finding.verdict]),
            f"{finding.held:.0f}/{finding.support:.0f}",
            f"{100 * low:.0f}-{high:.0%}",
            " ".join(str(example.row) for example in finding.counter_examples[:2]),
        )
    say(rows)
    counts = Counter(finding.verdict for finding in findings)
    more = f" The last {len(ranked) - SHOWN_RULES:,} are in {RESULT}." * (len(ranked) > SHOWN_RULES)
    say(
        f"Rules: {counts['keep']} kept, {counts['drop']} dropped, "
        f"{counts['undetermined']} undetermined.{more}"
    )
