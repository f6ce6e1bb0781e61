"""`abl refine-kb`"""

import os
from pathlib import Path

import click

from abl.cli import options
from abl.cli.console import errors
from abl.runs.folder import Run, latest_run, refine


@click.command("refine-kb")
@click.argument("run", type=options.FOLDER, required=False)
@options.output
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    default=0.5,
    show_default=True,
    help="Drop the rules with less weight, unless they are undetermined.",
)
@click.option("--plain", is_flag=True, help="Leave out the weights, for bare swipl.")
@options.trust
def refine_kb(
    run: Path | None, output: Path | None, threshold: float, plain: bool, trust: bool
) -> None:
    """Export the rules that survive RUN, by default the latest run here."""
    opened = Run(run or latest_run(), trust=trust)
    options.refuse_to_replace(output, *opened.folder.iterdir())
    content = refine(opened.rules, opened.findings, threshold, plain=plain)
    if output and (backup := opened.back_up(output, content)):
        errors.print(f"{output} had other rules than the run; they are now in {backup}.")
    options.deliver(content, output)
    for included in opened.rules.included:
        name = included.relative_to(os.path.abspath(opened.folder))
        if output and not (output.parent / name).exists():
            errors.print(f"{output} includes {name}; copy it from {opened.folder}.", soft_wrap=True)
    dropped = sum(f.ruling.at(threshold).verdict == "drop" for f in opened.findings)
    errors.print(
        f"{opened.folder}: {len(opened.findings) - dropped} of {len(opened.findings)} weighted "
        f"rules stay{f', in {output}' if output else ''}.",
        soft_wrap=True,
    )
    if plain and (unsure := sum(f.verdict == "undetermined" for f in opened.findings)):
        errors.print(
            f"{unsure} of them are marked as undetermined: read those before you use them."
        )
