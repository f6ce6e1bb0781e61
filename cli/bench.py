"""`abl bench`"""

from importlib.util import find_spec
from pathlib import Path

import click

from abl.bench.cells import EXPERIMENTS, METHODS, Results, cells_of
from abl.bench.pool import run_cells
from abl.bench.tables import tables
from abl.cli import options
from abl.cli.console import errors, say, table
from abl.kb.errors import AblError
from abl.kb.files import write_atomically

SEEDS = 5
LEGEND = "Percent on the test examples: mean ± deviation (seeds)."


@click.command()
@click.argument("experiments", nargs=-1, type=click.Choice(list(EXPERIMENTS)))
@click.option("--quick", is_flag=True, help="Few examples, short runs and one seed.")
@click.option("--seeds", type=click.IntRange(min=1), help=f"Seeds from 0.  [default: {SEEDS}]")
@click.option(
    "--method",
    "methods",
    multiple=True,
    type=click.Choice(METHODS),
    help="Run only this method. It may be repeated.",
)
@click.option("--jobs", type=click.IntRange(min=1), default=1, help="Cells at once, a thread each.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="bench",
    show_default=True,
    help="Cells that are already here do not run again.",
)
@click.option("--report", is_flag=True, help="Run nothing; only report the finished cells.")
@options.device
def bench(
    experiments: tuple[str, ...],
    quick: bool,
    seeds: int | None,
    methods: tuple[str, ...],
    jobs: int,
    out: Path,
    report: bool,
    device: str,
) -> None:
    """Rerun the paper's tables and figures: by default, all of them."""
    names = experiments or [name for name in EXPERIMENTS if name.startswith(("table", "figure"))]
    cells = cells_of(names, methods or METHODS, range(seeds or (1 if quick else SEEDS)), quick)
    if not cells:
        raise click.UsageError("these experiments have none of these methods")
    due = [] if report else [cell for cell in cells if not cell.load(out)]
    failures = 0
    if not report:
        errors.print(f"{len(due)} cells to run, {len(cells) - len(due)} already done.")
    for done, (cell, error) in enumerate(run_cells(due, device, out, jobs), 1):
        fault = f" failed: {type(error).__name__}: {error}" if error else ""
        errors.print(f"[{done}/{len(due)}] {cell}{fault}", soft_wrap=True)
        failures += error is not None
    if failures < len(cells):
        _report(Results(out, quick), out / "quick" if quick else out)
    if failures:
        raise AblError(f"{failures} of {len(due)} cells failed; the same command tries them again")


def _report(results: Results, folder: Path) -> None:
    if not (made := tables(results)):
        raise AblError("there are no finished cells to report")
    for one in made:
        shown = table(*one.headers)
        for row in one.rows:
            shown.add_row(*row)
        say(one.title, "bold")
        say(shown)
    folder.mkdir(exist_ok=True)
    text = "\n".join([f"{LEGEND}\n", *(one.markdown() for one in made)])
    write_atomically(folder / "tables.md", text.encode())
    written = [folder / "tables.md"]
    if find_spec("matplotlib"):
        from abl.bench.plots import plot

        written += plot(results, folder)
    else:
        errors.print('The plots need matplotlib: pip install ".[bench]", then add --report.')
    say(f"{LEGEND} Saved {', '.join(map(str, written))}.")
