"""`abl check`"""

from decimal import Decimal
from functools import partial
from pathlib import Path

import click

from abl.cli import options
from abl.cli.console import progress_bars, say, table
from abl.kb.rules import Rules

SHOWN_RULES = 100


@click.command()
@click.argument("file", type=options.FILE)
@click.option("--strict", is_flag=True, help="Exit with status 1 if there is a warning.")
@options.trust
def check(file: Path, strict: bool, trust: bool) -> None:
    """Vet and compile a rule file, without data and without torch."""
    from abl.kb import check as checking
    from abl.kb.compilation.forecast import forecast

    rules = Rules(file, trust=trust)
    checkup = checking.check(rules)
    with progress_bars() as bars:
        engine = forecast(rules, partial(bars, "Compiling the rules"))
    _show_symbols(rules)
    if rules.weighted:
        listed = table(">line", "weighted rule", ">weight", ">fires in")
        for clause in rules.weighted[:SHOWN_RULES]:
            count = checkup.firings.get(clause.number)
            fires = "" if count is None else f"{count:,}"
            listed.add_row(str(clause.line), clause.text, f"{clause.weight:g}", fires)
        say(listed)
    clauses = sum(map(len, rules.predicates.values()))
    say(
        f"{len(rules.symbols):,} symbols, {len(rules.weighted):,} weighted rules and "
        f"{clauses - len(rules.weighted):,} trusted clauses."
        + (f" The default label is {rules.default}." if rules.default else "")
    )
    if checkup.explanations is not None:
        say(
            f"{checkup.explanations:,} explanations among {checkup.combinations:,} combinations "
            f"of values, with {checkup.labels:,} labels."
        )
    elif combinations := checkup.combinations:
        count_text = (
            f"{combinations:,}" if combinations < 10**15 else f"{Decimal(combinations):.1e}"
        )
        say(f"At most {count_text} explanations; they were not enumerated.")
    say(f"Engine: {engine.engine}, {'exact' if engine.exact else 'not exact'}; {engine.cost}.")
    if engine.caveat:
        say(f"{engine.caveat} This concerns only symbols that a network reads.", "yellow")
    for note in checkup.notes:
        say(note, "yellow")
    for source, line, warning in checkup.warnings:
        say(f"{rules.place(source, line)}: {warning}", "yellow")
    if checkup.warnings and strict:
        raise SystemExit(1)
    if not checkup.warnings and not checkup.notes and engine.exact:
        say("No warnings.", "green")


def _show_symbols(rules: Rules) -> None:
    families: dict[tuple[str, tuple[str, ...] | None], list[str]] = {}
    for symbol in rules.symbols:
        families.setdefault((symbol.predicate, symbol.values), []).append(symbol.name)
    symbols = table("symbol", "values")
    for (_, values), names in families.items():
        symbols.add_row(
            _brief(names, 3), "any number" if values is None else _brief(list(values), 12)
        )
    say(symbols)


def _brief(words: list[str], most: int) -> str:
    return ", ".join(words if len(words) <= most else [*words[: most - 1], "...", words[-1]])
