"""`abl train` on a long table, against reading the file and fitting boosted trees once.

    python benchmarks/large.py [--rows 1000000 --rows 10000000] [--kind mixed] [--seed 0]

Each side is a process of its own, with an empty cache. Times are CPU seconds, children included.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import polars as pl

COLUMNS, RULES, TRUE_RULES, BLOCK = 30, 20, 12, 250_000
KINDS = {"numbers": (0, 2, 0), "mixed": (10, 2, 0), "classes": (10, 5, 0), "gaps": (10, 2, 0.01)}
"""How many columns are categories, how many labels there are, and the share of empty cells."""
COLOURS = ["red", "green", "blue", "black", "white"]
TREES = """
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
table = pl.read_csv("data.csv")
inputs = table.drop("target").with_columns(pl.col(pl.String).cast(pl.Categorical))
HistGradientBoostingClassifier().fit(inputs, table["target"].to_numpy())
"""


def write(folder: Path, kind: str, rows: int, seed: int) -> None:
    """The true rules raise the odds of their labels, as does a smooth term that no rule has."""
    (categories, labels, empty), random = KINDS[kind], np.random.default_rng(seed)
    tests = [
        [(c, random.integers(5) if c < categories else random.integers(40, 65)) for c in columns]
        for columns in (random.choice(COLUMNS, 2 + n % 2, False) for n in range(RULES))
    ]
    domains = [f"[{', '.join(COLOURS)}]" if c < categories else "number" for c in range(COLUMNS)]
    lines = [f"symbol(x{c}, {domain})." for c, domain in enumerate(domains)]
    for number, own in enumerate(tests):
        body = (
            f"x{c}({COLOURS[v]})" if c < categories else f"x{c}(X{c}), X{c} > {v}" for c, v in own
        )
        lines.append(f"0.5 :: target(c{1 + number % (labels - 1)}) :- {', '.join(body)}.")
    (folder / "rules.pl").write_text("\n".join([*lines, "default_target(c0).\n"]))

    with (folder / "data.csv").open("wb") as file:
        for first in range(0, rows, BLOCK):
            count = min(BLOCK, rows - first)
            x = random.normal(50, 15, (COLUMNS, count)).round(2)
            x[:categories] = random.integers(5, size=(categories, count))
            odds = random.gumbel(size=(labels, count))
            odds[0] += 3 + (x[-1] - 50) / 20 + (x[-2] - 50) * (x[-3] - 50) / 400
            for number, own in enumerate(tests[:TRUE_RULES]):
                met = [x[c] == v if c < categories else x[c] > v for c, v in own]
                odds[1 + number % (labels - 1)] += 3 * np.all(met, 0)
            frame = pl.DataFrame(
                pl.Series(
                    f"x{c}", np.take(COLOURS, own.astype(int)) if c < categories else own
                ).scatter(np.flatnonzero(random.random(count) < empty), None)
                for c, own in enumerate(x)
            )
            target = "c" + pl.Series(odds.argmax(0)).cast(pl.String)
            frame.with_columns(target=target).write_csv(file, include_header=not first)


def cost(folder: Path, *arguments: str) -> tuple[float, float]:
    """The CPU seconds and the peak GiB of a Python command, on Linux."""
    with tempfile.TemporaryDirectory() as cache:
        one_thread = {"OMP_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1", "ABL_CACHE_DIR": cache}
        # A child's peak starts at its parent's size, so a small process stands between.
        report = (
            "import resource, subprocess, sys;"
            "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
            "print(*resource.getrusage(resource.RUSAGE_CHILDREN)[:3])"
        )
        line = [sys.executable, "-c", report, sys.executable, *arguments]
        said = subprocess.check_output(line, cwd=folder, env=os.environ | one_thread)
    user, system, peak = map(float, said.split())
    return user + system, peak / 2**20


@click.command(help=__doc__)
@click.option("--rows", "lengths", multiple=True, default=[1_000_000])
@click.option("--kind", "kinds", multiple=True, type=click.Choice(list(KINDS)), default=list(KINDS))
@click.option("--seed", default=0)
def main(lengths: tuple[int, ...], kinds: tuple[str, ...], seed: int) -> None:
    train = "-m abl train --kb rules.pl --data data.csv --out run --overwrite"
    print("| table | rows | trees | `--no-baseline` | default | `abl predict` | right verdicts |")
    print("|---" * 7 + "|")
    for kind in kinds:
        for rows in lengths:
            with tempfile.TemporaryDirectory() as name:
                write(folder := Path(name), kind, rows, seed)
                trees, *ours = (
                    cost(folder, "-c", TREES),
                    cost(folder, *f"{train} --no-baseline".split()),
                    cost(folder, *train.split()),
                    cost(folder, *["-m", "abl", "predict", "run", "data.csv", "-o", "labels.csv"]),
                )
                rules = json.loads((folder / "run/result.json").read_text())["rules"]
            right = sum((r["verdict"] == "keep") == (n < TRUE_RULES) for n, r in enumerate(rules))
            cells = [f"{trees[0]:.1f} s, {trees[1]:.2f} GiB"]
            cells += [f"{time / trees[0]:.2f}, {peak:.2f} GiB" for time, peak in ours]
            print(f"| {kind} | {rows:,} | {' | '.join(cells)} | {right} of {RULES} |", flush=True)


if __name__ == "__main__":
    main()
