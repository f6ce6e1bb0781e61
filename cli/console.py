"""The terminal. Users' text is never read as markup or as control codes."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console, ConsoleRenderable
from rich.progress import BarColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bars
from rich.table import Column, Table
from rich.text import Text

from abl.kb.errors import ApproximationWarning
from abl.progress import Progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
VERDICT_STYLES = {"keep": "green", "drop": "red", "undetermined": "yellow"}


class PlainConsole(Console):
    def render_str(self, text: str, **options: object) -> Text:
        shown = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
        return super().render_str(shown, **options)  # type: ignore[arg-type]


out = PlainConsole(markup=False, emoji=False, highlight=False)
errors = PlainConsole(markup=False, emoji=False, highlight=False, stderr=True)


def say(text: str | ConsoleRenderable = "", style: str | None = None) -> None:
    """A terminal gets sentences wrapped between words. A pipe gets each on one line."""
    out.print(text, style=style, soft_wrap=isinstance(text, str) and not out.is_terminal)


def show_command(command: str) -> None:
    """On one line, however long, so that it can be copied."""
    out.print(f"    {command}", style="bold", soft_wrap=True)


def table(*headers: str) -> Table:
    """A header that starts with `>` belongs to a column of numbers."""
    columns = [
        Column(h[1:], justify="right", no_wrap=True) if h[:1] == ">" else Column(h, overflow="fold")
        for h in headers
    ]
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """An approximation is announced as a sentence, not with Python's file and line."""
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category is ApproximationWarning:
            errors.print(f"Training is approximate. {message}", style="yellow", soft_wrap=True)
        else:
            usual(message, category, *where, **more)

    with warnings.catch_warnings(action="always", category=ApproximationWarning):
        warnings.showwarning = show
        yield


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage, on standard error."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    bars = Bars(*columns, console=errors, refresh_per_second=4, disable=not errors.is_terminal)
    stages: dict[str, TaskID] = {}

    def update(stage: str, done: int, total: int, note: str) -> None:
        if stage not in stages:
            stages[stage] = bars.add_task(stage, note="")
            if bars.disable:
                errors.print(stage)
        bars.update(stages[stage], completed=done, total=total, note=note)

    if bars.disable:
        yield update
    else:
        with bars:
            yield update
