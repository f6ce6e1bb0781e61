"""How long work tells its caller where it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int, str], None]
"""Called with the stage's name, the work done, the work in all, and a note."""


def silent(stage: str, done: int, total: int, note: str) -> None:
    """Show nothing."""
