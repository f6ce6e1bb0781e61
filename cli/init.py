"""`abl init`"""

import shlex
from pathlib import Path

import click

from abl.cli import options
from abl.cli.console import say, show_command
from abl.kb.errors import AblError
from abl.kb.files import write_atomically
from abl.kb.rules import Rules

SHOWN_COLUMNS = 10


@click.command()
@click.argument("data", type=options.FILE)
@click.option("--target", metavar="COLUMN", help="The column of labels.  [default: target]")
@options.group
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="rules.pl",
    show_default=True,
    help="The rule file to write.",
)
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@options.sheet
@options.encoding
def init(
    data: Path,
    target: str | None,
    group: str | None,
    output: Path,
    overwrite: bool,
    sheet: str | None,
    encoding: str | None,
) -> None:
    """Write a first rule file for the table DATA, with a symbol for each usable column."""
    from abl.data.sheets import Source
    from abl.data.starter import starter
    from abl.kb.values import listed

    options.refuse_to_replace(output, data)
    if output.is_file() and output.stat().st_size and not overwrite:
        raise AblError(f"{output} exists; choose another file with -o, or pass --overwrite")
    made = starter(Source(data, sheet, encoding), target, group)
    Rules(output, text=made.text).close()
    write_atomically(output, made.text.encode())

    counts = [f"{label} ({count:,})" for label, count in made.labels.most_common()]
    say(f"{data} has {made.rows:,} rows, labelled {listed(counts, 6)}.")
    say(f"{output} reads {listed([column.column for column in made.used], SHOWN_COLUMNS)}.")
    for column in made.left_out[:SHOWN_COLUMNS]:
        say(f"Left out {column.column}: {column.unfit}.", "yellow")
    if more := len(made.left_out[SHOWN_COLUMNS:]):
        say(f"Left out {more:,} more, which {output} names.", "yellow")
    given = {"--target": target, "--group": group, "--sheet": sheet, "--encoding": encoding}
    words = [word for option, value in given.items() if value for word in (option, value)]
    say(f"\nWrite your rules into {output}, or leave them all to be learned. Then:\n")
    show_command(
        shlex.join(["abl", "train", "--kb", str(output), "--data", str(data), *words, "--repair"])
    )
