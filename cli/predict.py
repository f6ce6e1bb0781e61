"""`abl predict`"""

from pathlib import Path

import click

from abl.cli import options
from abl.cli.console import errors


@click.command()
@click.argument("run", metavar="RUN|RULES.pl", type=click.Path(exists=True, path_type=Path))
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
    """Write a label and its probability for each row of DATA, as CSV.

    A rule file is applied as it stands, with no training, so DATA must give every symbol's value.
    """
    from abl import Model, Rules, load, read_table

    options.refuse_to_replace(output, data, *(run.iterdir() if run.is_dir() else [run]))
    if run.is_dir():
        model = load(run, device=device, trust=trust)
    else:
        model = Model.of_rules(Rules(run, trust=trust))
    examples = read_table(data, model.rules, grid=grid, need_target=False)
    predictions = model.predict(examples)
    options.deliver(predictions.to_csv(examples.rows, top).encode(), output)
    if predictions.approximation:
        errors.print(f"The result is approximate. {predictions.approximation}", soft_wrap=True)
