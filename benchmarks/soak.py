"""Soak the Prolog bridge, and fail if memory, processes, threads or file descriptors grow.

    python benchmarks/soak.py

Four threads put 100,000 queries to one rule file, and then load and ground 1,000 others, a tenth
of them faulty. Every answer is checked. It reads /proc, so it needs Linux.
"""

import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from abl.kb.errors import RuleError
from abl.kb.matrices import indicator_matrices
from abl.kb.rules import Leaf, Rules

ROUNDS = 5
"""The first one warms up, and the last is held against it."""
SPARE_MEBIBYTES = 4


class Usage(NamedTuple):
    """Of this process and its children together."""

    mebibytes: float
    processes: int
    threads: int
    descriptors: int

    @classmethod
    def now(cls) -> "Usage":
        lists = Path("/proc/self/task").glob("*/children")
        family = ["self", *(child for each in lists for child in each.read_text().split())]
        folders = [Path("/proc", member) for member in family]
        pages = sum(int((folder / "statm").read_text().split()[1]) for folder in folders)
        return cls(
            round(pages * os.sysconf("SC_PAGESIZE") / 2**20, 1),
            len(folders),
            sum(len(list((folder / "task").iterdir())) for folder in folders),
            sum(len(list((folder / "fd").iterdir())) for folder in folders),
        )

    def exceeds(self, other: "Usage") -> bool:
        allowed = other._replace(mebibytes=other.mebibytes + SPARE_MEBIBYTES)
        return any(used > most for used, most in zip(self, allowed, strict=True))


def query(rules: Rules, number: int) -> None:
    """Each query makes a new atom, which the engine must collect."""
    children = rules.branch(rules.weighted[0], [f"fork([],1,[{number}])"])
    assert children == [Leaf((f"n{number}",), False)], children


def ground(folder: Path, number: int) -> None:
    """The rules are never closed: dropping them must be enough to end their engine."""
    path, faulty = folder / f"{number}.pl", number % 10 == 0
    body = f"a(A), Y is A + {number}" + " / A" * faulty
    path.write_text(f"symbol(a, [0, 1]).\n0.5 :: target(Y) :- {body}.\n")
    try:
        labels = indicator_matrices(Rules(path)).labels
    except RuleError as error:
        assert faulty and "zero_divisor" in str(error), error
    else:
        assert not faulty and labels == (str(number), str(number + 1)), labels


def soak(name: str, job: Callable[[int], None], count: int, threads: int) -> None:
    def work(numbers: range) -> None:
        for number in numbers:
            job(number)

    started, usages = time.perf_counter(), []
    with ThreadPoolExecutor(threads) as pool:
        for done in range(1, ROUNDS + 1):
            numbers = range(count * (done - 1) // ROUNDS, count * done // ROUNDS)
            list(pool.map(work, [numbers[first::threads] for first in range(threads)]))
            usages.append(Usage.now())
            click.echo(
                f"{numbers.stop:,} {name}, {time.perf_counter() - started:.0f} s: ", nl=False
            )
            click.echo(usages[-1])
    if usages[-1].exceeds(usages[0]):
        raise click.ClickException(f"the {name} leak")


@click.command(help=__doc__)
@click.option("--queries", default=100_000, show_default=True)
@click.option("--files", default=1000, show_default=True)
@click.option("--threads", default=4, show_default=True)
def main(queries: int, files: int, threads: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ABL_CACHE_DIR"] = scratch
        path = Path(scratch, "rules.pl")
        path.write_text("symbol(a, number).\n0.5 :: target(Y) :- a(A), atom_concat(n, A, Y).\n")
        soak("queries", partial(query, Rules(path)), queries, threads)
        soak("rule files", partial(ground, Path(scratch)), files, threads)


if __name__ == "__main__":
    main()
