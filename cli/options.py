"""Arguments and options that several commands share."""

import re
from collections.abc import Iterable
from pathlib import Path

import click

from abl.kb.files import write_atomically

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def _grid(context: click.Context, option: click.Parameter, text: str | None) -> object:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9]\d*)[xX]([1-9]\d*)", text)):
        raise click.BadParameter("write rows and columns, such as 3x3")
    return int(match[1]), int(match[2])


grid = click.option(
    "--grid", metavar="RxC", callback=_grid, help="Cut one picture into a grid of symbols."
)
target = click.option(
    "--target", metavar="COLUMN", help="The column of labels.  [default: the run's, or target]"
)
group = click.option(
    "--group", metavar="COLUMN", help="Rows that agree in this column are held out together."
)
sheet = click.option("--sheet", metavar="NAME", help="Of a workbook.  [default: the one that fits]")
encoding = click.option("--encoding", metavar="NAME", help="Of a text file.  [default: detected]")
trust = click.option(
    "--trust", is_flag=True, help="Run the rules outside the sandbox, and code that a run names."
)
device = click.option("--device", default="auto", show_default=True, help="cpu, cuda or cuda:N.")
output = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write here instead of to standard output.",
)


def deliver(content: bytes | Iterable[bytes], output: Path | None) -> None:
    if output:
        write_atomically(output, content)
    else:
        for piece in [content] if isinstance(content, bytes) else content:
            click.echo(piece, nl=False)


def refuse_to_replace(output: Path | None, *inputs: Path) -> None:
    if output and output.exists() and any(p.exists() and output.samefile(p) for p in inputs):
        raise click.BadParameter(f"{output} is an input; write somewhere else", param_hint="-o")
