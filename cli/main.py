"""The `abl` command. Subcommands import torch only when they need it."""

import atexit
import gc
import signal
import sys
import warnings
from typing import Any

import click

from abl.cli.bench import bench
from abl.cli.check import check
from abl.cli.console import errors
from abl.cli.doctor import doctor
from abl.cli.explain import explain
from abl.cli.init import init
from abl.cli.predict import predict
from abl.cli.refine import refine_kb
from abl.cli.train import train
from abl.kb.errors import AblError, DataWarning


def _show_warning(message: Warning | str, category: type[Warning], *place: Any, **_: Any) -> None:
    """Without the line of our source that gave it."""
    kind = "Note" if category is DataWarning else category.__name__
    errors.print(f"{kind}: {message}", style="yellow", soft_wrap=True)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """What a user can mend gets one line and no traceback."""
        try:
            with warnings.catch_warnings(action="default", category=DataWarning):
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (AblError, OSError) as error:
            message = str(error)
            if isinstance(error, OSError) and error.filename:
                message = f"{error.filename}: {error.strerror}"
            errors.print(f"Error: {message}", style="red", soft_wrap=True)
            ctx.exit(1)
        except KeyboardInterrupt:
            errors.print("Interrupted.")
            ctx.exit(130)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="safe-abl", prog_name="abl")
def abl() -> None:
    """Learn from examples and Prolog rules, and find out which of the rules are wrong."""


for command in (init, train, refine_kb, predict, explain, check, doctor, bench):
    abl.add_command(command)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    atexit.register(gc.freeze)  # Collecting torch's objects would delay the exit by a second.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    abl()
