"""`abl refine-kb`"""

import os
from pathlib import Path

import click

from abl.cli import options
from abl.cli.console import errors
from abl.kb.edits import unified_diff
from abl.runs.folder import RULES, Run, latest_run


@click.command("refine-kb")
@click.argument("run", type=options.FOLDER, required=False)
@options.output
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    help="Go by weight and not by verdict: drop the rules with less, unless they are undetermined.",
)
@click.option("--plain", is_flag=True, help="Leave out the weights, for bare swipl.")
@click.option("--diff", is_flag=True, help="Give a unified diff against your own file.")
@options.trust
def refine_kb(
    run: Path | None,
    output: Path | None,
    threshold: float | None,
    plain: bool,
    diff: bool,
    trust: bool,
) -> None:
    """Export the rules that survive RUN, by default the latest run here."""
    opened = Run(run or latest_run(), trust=trust)
    options.refuse_to_replace(output, *opened.folder.iterdir())
    content = opened.export(threshold, plain=plain)
    if diff:
        name = opened.result.get("rule_file", RULES)
        content = unified_diff(opened.original, content, [name, name])
    if output and (backup := opened.back_up(output, content)):
        errors.print(f"{output} had other rules than the run; they are now in {backup}.")
    options.deliver(content, output)
    for included in opened.rules.included:
        name = included.relative_to(os.path.abspath(opened.folder))
        if output and not (output.parent / name).exists():
            errors.print(f"{output} includes {name}; copy it from {opened.folder}.", soft_wrap=True)
    rulings = [finding.ruling.at(threshold) for finding in opened.findings]
    staying = [ruling for ruling in rulings if ruling.stays(plain)]
    errors.print(
        f"{opened.folder}: {len(staying)} of {len(rulings)} weighted rules "
        f"stay{f', in {output}' if output else ''}.",
        soft_wrap=True,
    )
    if plain and (unsure := sum(ruling.verdict == "undetermined" for ruling in staying)):
        errors.print(
            f"{unsure} of them are marked as undetermined: read those before you use them."
        )
    if doubtful := sum(ruling.stays(plain=False) for ruling in rulings) - len(staying):
        errors.print(
            f"{doubtful} more are too doubtful to be certainties, and are left as comments."
        )
