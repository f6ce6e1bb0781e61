"""`abl explain`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click
from rich.text import Text

from abl.cli import options
from abl.cli.console import VERDICT_STYLES, say, table

if TYPE_CHECKING:
    from abl.explanation import Explanation, Reading

SHOWN_RULES = 12


@click.command()
@click.argument("run", type=options.FOLDER)
@click.argument("data", type=options.FILE)
@click.option("--row", "rows", type=int, multiple=True, help="A row of DATA. May be repeated.")
@click.option("--mistakes", is_flag=True, help="Only rows whose target is not the prediction.")
@click.option("--limit", type=click.IntRange(min=1), default=10, show_default=True)
@options.target
@options.sheet
@options.encoding
@options.grid
@options.device
@options.trust
def explain(
    run: Path,
    data: Path,
    rows: tuple[int, ...],
    mistakes: bool,
    limit: int,
    target: str | None,
    sheet: str | None,
    encoding: str | None,
    grid: tuple[int, int] | None,
    device: str,
    trust: bool,
) -> None:
    """Show the symbols and rules behind the labels of DATA."""
    from abl import load, read_table

    model = load(run, device=device, trust=trust)
    examples = read_table(
        data,
        model.rules,
        target=target or model.columns.get("target"),
        sheet=sheet,
        encoding=encoding,
        grid=grid,
        need_target=bool(target or mistakes),
    )
    if rows:
        examples = examples.at_rows(rows)
    if mistakes:
        examples = model.mistakes(examples)
    shown = examples.at_rows(examples.rows[: max(limit, len(rows))].tolist())
    for explanation in model.explain(shown) if len(shown) else []:
        _show(explanation)
    if model.rules_share < 1:
        say(f"The rules make {model.rules_share:.0%} of each prediction, and the guard the rest.")
    if len(shown) < len(examples) or not len(shown):
        say(f"{len(shown)} of {len(examples):,} rows are shown; see --row and --limit.")


def _show(explanation: "Explanation") -> None:
    from abl.kb.values import listed

    target = "" if explanation.target is None else f", target {explanation.target}"
    say(
        f"Row {explanation.row}: predicted {explanation.prediction} "
        f"({explanation.probability:.1%}){target}",
        "bold",
    )
    say(f"  Symbols: {_listed(explanation.symbols)}")
    if explanation.empty:
        say(f"  Empty, and summed over: {listed(explanation.empty)}")
    if not explanation.allowed:
        say("  The trusted rules rule these symbols out.", "yellow")
    elif explanation.correction:
        say(f"  The target would follow from: {_listed(explanation.correction)}", "yellow")
    elif explanation.correction is None:
        say("  No reading of the symbols lets the kept rules give the target.", "yellow")
    if not explanation.fired:
        say("  No weighted rule fired.\n")
        return
    fired = table(">line", "rule that fired", ">weight", ">verdict", "label")
    ranked = sorted(explanation.fired, key=lambda firing: -firing.rule.weight)
    for firing in ranked[:SHOWN_RULES]:
        rule = firing.rule
        verdict = Text(rule.verdict, VERDICT_STYLES[rule.verdict])
        agrees = "agrees" if firing.agrees else "differs"
        fired.add_row(str(rule.line), rule.clause, f"{rule.weight:.2f}", verdict, agrees)
    if len(ranked) > SHOWN_RULES:
        fired.add_row("", f"and {len(ranked) - SHOWN_RULES} with less weight")
    say(fired)


def _listed(readings: list["Reading"]) -> str:
    return ", ".join(
        f"{r.symbol} = {r.value}" + ("" if r.probability is None else f" ({r.probability:.1%})")
        for r in readings
    )
