"""What `abl train` ends with. It builds up to the answer, which is then on the last screen."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from abl.cli.console import out, say, show_command
from abl.cli.edits import show_edits
from abl.cli.rule_table import show_rules
from abl.kb.findings import Finding
from abl.runs.folder import REPORT, RESULT

if TYPE_CHECKING:
    from abl.data.examples import Examples
    from abl.model import Model

SHOWN_ROWS = 5
FEW_EXAMPLES = 5
"""A label with fewer may be a slip of the pen, and says nothing about the rules."""
SHOWN_CONFLICTS = 1
SHORT_NAMES = {"average precision": "avg. prec."}


def show_result(result: dict[str, Any], model: "Model", examples: "Examples", run: Path) -> None:
    from abl.report.notes import notes

    findings, trust = model.findings, model.rules.trust
    _show_details(result)
    if result["scores"]:
        say()
        _show_scores(result)
    if findings:
        say()
        show_rules(findings, _recurrence(result, findings))
    if result["repair"]:
        say()
        show_edits(result["repair"])
    say()
    counts = Counter(finding.verdict for finding in findings)
    tally = (
        f"{counts['keep']} kept, {counts['drop']} dropped, {counts['undetermined']} undetermined"
    )
    say(f"Rules: {tally}. " * bool(findings) + result["summary"], "bold")
    _show_orphans(examples, set(result["unexplained"]))
    for sentence in [*model.rules.strays[:SHOWN_ROWS], *notes(result)]:
        say(sentence, "yellow")
    say(f"Saved {run / RESULT} and {REPORT}. To export the surviving rules:")
    show_command(f"abl refine-kb {shlex.quote(str(run))} -o pruned.pl{' --trust' * trust}")


def _show_details(result: dict[str, Any]) -> None:
    from abl.report.notes import conflicts, method

    for sentence in filter(None, [method(result), result.get("outcome")]):
        say(sentence)
    for sentence in conflicts(result)[:SHOWN_CONFLICTS]:
        say(sentence)
    total = result["examples"]["training"] + result["examples"]["validation"]
    for key, fault in (
        ("unexplained", "No surviving rule explains"),
        ("impossible", "The trusted rules rule out"),
    ):
        if rows := result[key]:
            listed = ", ".join(map(str, rows[:SHOWN_ROWS])) + ", ..." * (len(rows) > SHOWN_ROWS)
            say(f"{fault} {len(rows):,} of {total:,} examples (rows {listed}).")


def _show_scores(result: dict[str, Any]) -> None:
    """A line for each source. Only the accuracy has its interval here."""
    from abl.evaluation import MEASURES, SOURCES, shown

    folds = result.get("folds")
    title = f"{result['examples']['test']:,} test examples"
    title = f"{folds['examples']:,} rows in {folds['count']} folds" if folds else title
    others = [measure for measure in result["scores"]["rules"] if measure != "accuracy"]
    names = [SHORT_NAMES.get(MEASURES[measure], MEASURES[measure]) for measure in others]
    rows = [[title, "accuracy", "95% interval", *names]]
    for source, name in SOURCES.items():
        if own := result["scores"].get(source):
            value, low, high = own["accuracy"]
            interval = f"{100 * low:.1f}-{high:.1%}"
            rows.append([name, f"{value:.2%}", interval, *(shown(m, own[m][0]) for m in others)])
    for key, name in (("plain_accuracy", "plain export"), ("symbol_accuracy", "symbols read")):
        if result[key] is not None:
            rows.append([name, f"{result[key]:.2%}", *[""] * (len(others) + 1)])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        figures = (cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
        text = "  ".join([name.ljust(first), *figures]).rstrip()
        out.print(text, style="dim" if name == title else None, soft_wrap=True)


def _recurrence(result: dict[str, Any], findings: list[Finding]) -> list[str]:
    if not (folds := result.get("folds")):
        return []
    each = zip(findings, folds["verdicts"], strict=True)
    return [f"{counts.get(finding.verdict, 0)}/{folds['count']}" for finding, counts in each]


def _show_orphans(examples: "Examples", unexplained: set[int]) -> None:
    """Labels that the rules spell otherwise, or have left out."""
    from abl.kb.values import listed

    labelled = zip(examples.rows.tolist(), examples.targets, strict=True)
    explained = {label for row, label in labelled if row not in unexplained}
    counts = Counter(label for label in examples.targets if label and label not in explained)
    if orphans := [label for label, count in counts.most_common() if count >= FEW_EXAMPLES]:
        say(f"The surviving rules explain no example labelled: {listed(orphans)}.", "yellow")
