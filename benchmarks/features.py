"""Seconds for every feature, through the API and the CLI, at a usual size and at ten times that.

    python benchmarks/features.py [table] [gaps] [layers] [images] [phrases] [--seed 0]

Inputs are made up afresh from the seed, and each task starts with an empty cache.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
import torch
from workloads import WORKLOADS

import abl

STAGES = {
    "Grounding": "fit: grounding",
    "Compiling": "fit: grounding",
    "Racing": "fit: race and training",
    "Training with": "fit: race and training",
    "Training on": "fit: baseline",
    "Weighing": "fit: audit and guard",
}


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[name] += time.perf_counter() - started

    def stages(self) -> Callable[..., None]:
        """For `progress`. The time up to a report goes to the stage that it names, but for the
        time before a stage begins, which goes to the audit."""
        last = time.perf_counter()

        def progress(title: str, done: int, *_: object) -> None:
            nonlocal last
            name = next(name for start, name in STAGES.items() if title.startswith(start))
            waited, last = time.perf_counter() - last, time.perf_counter()
            self.seconds[name if done or "Racing" in title else STAGES["Weighing"]] += waited

        return progress


def through_api(folder: Path, watch: Stopwatch) -> None:
    with watch.timing("load the rules"):
        rules = abl.Rules(folder / "rules.pl")
    with watch.timing("read the table"):
        train = abl.read_table(folder / "train.csv", rules)
    if train.images:
        with watch.timing("decode the images"):
            train.images.pixels(train.images.format(28))
    model = abl.fit(rules, train, abl.Settings(device="cpu"), progress=watch.stages())
    test = abl.read_table(folder / "test.csv", rules)
    with watch.timing("predict"):
        model.predict(test).to_csv(test.rows)
    with watch.timing("explain 100 rows"):
        model.explain(test.take(np.arange(100)))
    with watch.timing("score, report and save"):
        model.save(folder / "saved", test)
    with watch.timing("open the run"):
        abl.load(folder / "saved")
    with watch.timing("export"):
        model.export(folder / "pruned.pl")
    if not train.images:
        frame = pd.read_csv(folder / "train.csv")
        with watch.timing("`RuleClassifier.fit`, on pandas, no baseline"):
            labels = frame.pop("target")
            classifier = abl.RuleClassifier(rules, baseline=False).fit(frame, labels)
        with watch.timing("`predict_proba`, on all those rows"):
            classifier.predict_proba(frame)


def through_cli(folder: Path, watch: Stopwatch, task: str) -> None:
    train = "train --kb rules.pl --data train.csv --device cpu"
    commands = {
        "init": "init train.csv --target target -o starter.pl",
        "check": "check rules.pl",
        "train": f"{train} --test test.csv --out run",
        "predict": "predict run test.csv",
        "explain": "explain run test.csv",
        "refine-kb": "refine-kb run",
        "train --repair --no-baseline": f"{train} --test test.csv --repair --no-baseline",
    }
    if task == "images":
        del commands["init"]
    if task in ("images", "phrases"):  # There it takes minutes: docs/repair.md has such figures.
        del commands["train --repair --no-baseline"]
    for name, command in commands.items():
        with watch.timing(f"`abl {name}`"):
            line = [sys.executable, "-m", "abl", *command.split()]
            subprocess.run(line, cwd=folder, check=True, capture_output=True)


@click.command(help=__doc__)
@click.argument("tasks", nargs=-1, type=click.Choice(list(WORKLOADS)))
@click.option("--seed", default=0)
def main(tasks: tuple[str, ...], seed: int) -> None:
    torch.set_num_threads(1)
    os.environ.update(OMP_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    columns: dict[str, dict[str, float]] = {}
    for task in tasks or WORKLOADS:
        for scale in (1, 10):
            watch = Stopwatch()
            with tempfile.TemporaryDirectory() as name:
                WORKLOADS[task](Path(name), scale, np.random.default_rng([seed, scale]))
                for number, route in enumerate([through_api, partial(through_cli, task=task)]):
                    os.environ["ABL_CACHE_DIR"] = f"{name}/cache{number}"
                    route(Path(name), watch)
            columns[f"{task} x{scale}"] = watch.seconds
            print(task, scale, {n: round(s, 2) for n, s in watch.seconds.items()}, file=sys.stderr)
    print(f"| seconds | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for row in dict.fromkeys(
        name for each in sorted(columns.values(), key=len)[::-1] for name in each
    ):
        cells = (f"{each[row]:.2f}" if row in each else "" for each in columns.values())
        print(f"| {row} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
