"""`abl predict`"""

import tempfile
from pathlib import Path

import click

from abl.cli import options
from abl.cli.console import errors
from abl.kb.errors import DataError

NOT_CSV = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".gz", ".zip")


@click.command()
@click.argument("run", metavar="RUN|RULES.pl", type=click.Path(exists=True, path_type=Path))
@click.argument("data", type=options.FILE)
@options.output
@click.option("--top", type=click.IntRange(min=1), default=1, help="Labels for each row.")
@click.option(
    "--keep", metavar="COLUMN", multiple=True, help="Copy this into the output. May be repeated."
)
@options.target
@options.sheet
@options.encoding
@options.grid
@options.device
@options.trust
def predict(
    run: Path,
    data: Path,
    output: Path | None,
    top: int,
    keep: tuple[str, ...],
    target: str | None,
    sheet: str | None,
    encoding: str | None,
    grid: tuple[int, int] | None,
    device: str,
    trust: bool,
) -> None:
    """Write a label and its probability for each row of DATA, as CSV.

    A rule file is applied as it stands, with no training, so DATA must give every symbol's value.
    """
    if output and output.suffix.lower() in NOT_CSV:
        raise click.BadParameter(
            f"the output is CSV, so call it {output.stem}.csv", param_hint="-o"
        )
    from abl import Model, Rules, load
    from abl.batches import Labelling
    from abl.data.sheets import Source
    from abl.data.tables import Layout

    options.refuse_to_replace(output, data, *(run.iterdir() if run.is_dir() else [run]))
    if run.is_dir():
        model = load(run, device=device, trust=trust)
    else:
        model = Model.of_rules(Rules(run, trust=trust))
    target = target or model.columns.get("target")
    layout = Layout(model.rules, target, grid=grid, need_target=False, keep=keep)
    with tempfile.TemporaryDirectory(prefix="abl-") as folder:
        done = Labelling(Path(folder))
        done.run(model, layout, Source(data, sheet, encoding), top)
        if done.refused == done.rows:
            raise DataError(f"no row of {data} can be labelled. In {done.first_fault}")
        options.deliver(done.csv(), output)
    if done.approximation:
        errors.print(f"The result is approximate. {done.approximation}", soft_wrap=True)
    if done.labelled:
        errors.print(
            f"{done.right:,} of {done.labelled:,} predictions ({done.right / done.labelled:.1%}) "
            f"agree with the column {target or 'target'}.",
            soft_wrap=True,
        )
    if done.refused:
        errors.print(
            f"{done.refused:,} of {done.rows:,} rows got no label, and the column reason says why. "
            f"The first is {done.first_fault}",
            style="yellow",
            soft_wrap=True,
        )
