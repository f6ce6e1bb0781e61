"""How long work tells its caller where it is."""

import sys
import time
from collections.abc import Callable

Progress = Callable[[str, int, int, str], None]
"""Called with the stage's name, the work done, the work in all, and a note."""


def silent(stage: str, done: int, total: int, note: str) -> None:
    """Show nothing."""


def on_stderr(patience: float = 2.0) -> Progress:
    """A line for each step of some work, but none in its first seconds."""
    started, said = time.monotonic(), set[tuple[str, str]]()

    def show(stage: str, done: int, total: int, note: str) -> None:
        if done < total and time.monotonic() - started >= patience and (stage, note) not in said:
            said.add((stage, note))
            print(f"{stage}: {note}" if note else stage, file=sys.stderr, flush=True)

    return show
