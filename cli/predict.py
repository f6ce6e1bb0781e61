"""`abl predict`"""

from pathlib import Path

import click

from abl.cli import options
from abl.cli.console import errors


@click.command()
@click.argument("run", type=options.FOLDER)
@click.argument("data", type=options.FILE)
@options.output
@click.option("--top", type=click.IntRange(min=1), default=1, help="Labels for each row.")
@options.grid
@options.device
@options.trust
def predict(
    run: Path,
    data: Path,
    output: Path | None,
    top: int,
    grid: tuple[int, int] | None,
    device: str,
    trust: bool,
) -> None:
    """Write a label and its probability for each row of DATA, as CSV."""
    from abl import load, read_table

    options.refuse_to_replace(output, data, *run.iterdir())
    model = load(run, device=device, trust=trust)
    examples = read_table(data, model.rules, grid=grid, need_target=False)
    predictions = model.predict(examples)
    options.deliver(predictions.to_csv(examples.rows, top).encode(), output)
    if predictions.approximation:
        errors.print(f"The result is approximate. {predictions.approximation}", soft_wrap=True)
