"""`abl train`"""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import click

from abl.cli import options
from abl.cli.console import errors, plain_warnings, progress_bars
from abl.cli.verdicts import show_result
from abl.kb.rules import Rules
from abl.progress import Progress, silent
from abl.runs.drafts import drafting
from abl.runs.folder import is_run
from abl.settings import METHODS, Settings
from abl.tasks.sources import TASKS, built_in, from_tables, rule_file

DEFAULTS = Settings()
POSITIVE = click.IntRange(min=1)


@click.command()
@click.option("--kb", type=options.FILE, help="The rule file. A built-in task has its own.")
@click.option("--task", type=click.Choice(TASKS), help="Train on a built-in task.")
@click.option("--digits", type=POSITIVE, help="For --task addition.  [default: 1]")
@click.option("--data", type=options.FILE, help="Train on this table.")
@click.option("--test", type=options.FILE, help="Score on this table, not on a held-out fifth.")
@click.option(
    "--folds", metavar="K", type=click.IntRange(min=2), help="Cross-validate, and learn from all."
)
@options.target
@options.group
@options.sheet
@click.option("--test-sheet", metavar="NAME", help="Score on this sheet of --test, or of --data.")
@options.encoding
@options.grid
@click.option(
    "--out", type=click.Path(path_type=Path), help="The run folder.  [default: runs/NAME]"
)
@click.option("--overwrite", is_flag=True, help="Replace an earlier run in --out.")
@click.option("--resume", is_flag=True, help="Go on from where the same command was stopped.")
@click.option(
    "--model",
    default=DEFAULTS.model,
    show_default=True,
    help="lenet5, convnet, scenenet, mlp, timm:NAME, hf:NAME, sklearn:NAME or "
    "package.module:function. For text, ngrams or hf:NAME. auto chooses by the input.",
)
@click.option(
    "--objective", type=click.Choice(["safe", "paper"]), default="safe", show_default=True
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default=DEFAULTS.method,
    show_default=True,
    help="Safe-ABL, or classic abductive learning: plain, by similarity, or with EM.",
)
@click.option("--sigma", default=DEFAULTS.sigma, show_default=True, help="The threshold of Eq. 5.")
@click.option("--epochs", type=float, help="[default: 12, but 1,000 to 20,000 steps]")
@click.option("--batch-size", type=POSITIVE, help="Examples a step.  [default: about 128 images]")
@click.option("--learning-rate", type=float, help="The network's.  [default: by --model]")
@click.option(
    "--starts", type=POSITIVE, default=DEFAULTS.starts, show_default=True, help="The most to race."
)
@click.option("--fine-tune", is_flag=True, help="Train a text's encoder too.")
@click.option("--augment/--no-augment", default=True, help="Turn and shift images a little.")
@click.option("--repair", is_flag=True, help="Edit the doubtful rules, and add missing ones.")
@click.option("--baseline/--no-baseline", default=True, help="Check the rules against data alone.")
@click.option("--seed", default=DEFAULTS.seed, show_default=True)
@options.device
@options.trust
def train(
    kb: Path | None,
    task: str | None,
    digits: int | None,
    data: Path | None,
    test: Path | None,
    folds: int | None,
    target: str | None,
    group: str | None,
    sheet: str | None,
    test_sheet: str | None,
    encoding: str | None,
    grid: tuple[int, int] | None,
    out: Path | None,
    overwrite: bool,
    resume: bool,
    trust: bool,
    **chosen: Any,
) -> None:
    """Learn a network and a weight for each doubtful rule."""
    if (task is None) == (data is None):
        raise click.UsageError("give either --task, or --kb and --data")
    if data and not kb:
        raise click.UsageError("--data needs a rule file: give --kb")
    if task and any([test, folds, target, group, sheet, test_sheet, encoding, grid]):
        raise click.UsageError("the options about tables, such as --test, go with --data")
    if folds and (test or test_sheet):
        raise click.UsageError("--folds scores on --data itself, so it takes no test table")
    if digits and task != "addition":
        raise click.UsageError("--digits goes with --task addition")
    if resume and out and is_run(out) and not overwrite:
        errors.print(f"{out} is finished; there is nothing to resume.")
        return
    settings = Settings(**chosen)
    rules = Rules(kb or rule_file(task or "", digits or 1), trust=trust)
    name = task or rules.path.stem
    from abl.training.distributed import joined

    with joined(settings.device) as team, ExitStack() as stack:
        draft = None
        bars: Progress = silent
        if team.rank == 0:  # Under torchrun, the other processes only train.
            draft = stack.enter_context(drafting(out, name, resume=resume, overwrite=overwrite))
            bars = stack.enter_context(progress_bars())
            stack.enter_context(plain_warnings())
        if data:
            from abl.data.sheets import Source
            from abl.data.tables import Layout

            scored = Source(test or data, test_sheet, encoding) if test or test_sheet else None
            layout = Layout(rules, target, group, grid)
            examples = from_tables(
                layout, Source(data, sheet, encoding), scored, settings.seed, not folds
            )
        else:
            examples = built_in(name, rules, digits or 1, settings.seed, bars)
        from abl.cross_validation import cross_validate
        from abl.fitting import fit

        folder = draft.folder if draft else None
        learn = partial(cross_validate, folds=folds) if folds else fit
        model = learn(rules, examples.train, settings, progress=bars, checkpoints=folder)
        if not draft:
            return
        result = model.write(draft.folder, examples.test)
    for note in examples.notes:
        errors.print(note, style="yellow", soft_wrap=True)
    show_result(result, model, examples.train, draft.final)
