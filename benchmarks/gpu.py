"""Run the GPU's tests and benchmarks in under ten minutes, and write their tables to a file.

    python benchmarks/gpu.py [--out gpu.md]

Each part is a process with its own share of the time. One that fails or runs over is reported as
such, with the rows that it finished, and the status is then 1.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import torch

ROOT = Path(__file__).resolve().parents[1]
PARTS = {
    "tests": (120, "All must pass."),
    "steps": (200, "The target for `abl train` is 1.25."),
    "peers": (100, "Examples a second. The target is ten times KLay."),
    "accuracy": (150, "The target is 99% in 5 s."),
}
"""The seconds that each may take, with those that the earlier ones left over."""


def run(arguments: list[str], seconds: float) -> tuple[str, str | None]:
    """What a Python command printed, and what went wrong."""
    with tempfile.TemporaryFile("w+") as output:
        line, fault = [sys.executable, "-u", *arguments], None
        try:
            subprocess.run(
                line, cwd=ROOT, stdout=output, stderr=subprocess.PIPE, timeout=seconds, check=True
            )
        except subprocess.TimeoutExpired:
            fault = f"It was stopped after {seconds:.0f} s."
        except subprocess.CalledProcessError as error:
            fault = f"It ended with status {error.returncode}: {error.stderr.decode()[-600:]}"
        output.seek(0)
        return output.read().strip(), fault


@click.command(help=__doc__)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default="gpu.md")
@click.option("--device", default="cuda", help="With cpu, this only tries the command out.")
@click.option("--minutes", default=9.5, help="For all the parts together.")
def main(out: Path, device: str, minutes: float) -> None:
    if device != "cpu" and not torch.cuda.is_available():
        raise click.ClickException("torch finds no GPU; `abl doctor` says why")
    card = torch.cuda.get_device_name(device) if device != "cpu" else "No GPU"
    report, failed, due = [f"# {card}, torch {torch.__version__}"], False, time.monotonic()
    for name, (seconds, target) in PARTS.items():
        due += 60 * minutes * seconds / sum(share for share, _ in PARTS.values())
        arguments = ["benchmarks/speed.py", name, "--device", device]
        if name == "tests":
            arguments = ["-m", "pytest", "-q", "-m", "gpu", "--tb=short", "--no-header"]
        said, fault = run(arguments, due - time.monotonic())
        said = f"## tests\n\n```text\n{said}\n```" if name == "tests" else said
        click.echo(part := "\n\n".join(filter(None, [said or f"## {name}", target, fault])))
        report, failed = [*report, part], failed or fault is not None
        out.write_text("\n\n".join(report) + "\n")
    sys.exit(failed)


if __name__ == "__main__":
    main()
