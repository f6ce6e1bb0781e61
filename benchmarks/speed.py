"""The figures of docs/performance.md. Compare them only within one run.

    python benchmarks/speed.py steps whole peers accuracy grounding endurance [--device cuda]

`peers` and `accuracy` need the packages that the page names.
"""

import os
import resource
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import torch
from large import cost
from steps import Rig, compare

import abl
from abl.kb import cache
from abl.kb.bridge import LIBRARY
from abl.kb.matrices import indicator_matrices

SECONDS = 2
"""Of stepping, for each side of a comparison."""
HURRIED = abl.Settings(batch_size=40, learning_rate=7e-3, augment=False, baseline=False)
"""Tuned on validation examples, for a run of about one epoch."""


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: object) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def steps(device: str) -> None:
    """At the batch size that `abl train` chooses."""
    header("task", "examples a step", "bare, ms", "`abl train`", "its restarts", "your own loop")
    for task, digits, batch in [("tictactoe", 0, 16)] + [
        ("addition", *size) for size in ((1, 64), (2, 32), (4, 16), (15, 4), (100, 2))
    ]:
        rig = Rig(task, digits or 1, batch, device)
        sides = {"bare": rig.bare(), "ours": rig.ours(), "restart": rig.ours(restarting=True)}
        sides |= {"plain": rig.own_loop(abducing=False), "own": rig.own_loop(abducing=True)}
        bare, ours, restart, plain, own = compare(sides, SECONDS).values()
        figures = (f"{x:.2f}" for x in (1000 * bare, ours / bare, restart / bare, own / plain))
        row(f"{digits} digit{'s' * (digits > 1)}" if digits else "tic-tac-toe", batch, *figures)


def whole(device: str) -> None:
    """The command against a script that is told the digits, each a process of its own."""
    header("plain torch, s", "`abl train --no-baseline`, s", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        plain = [str(Path(__file__).with_name("plain_loop.py").resolve()), device]
        ours = f"-m abl train --task addition --no-baseline --overwrite --out run --device {device}"
        times = [cost(Path(folder), *line)[0] for line in (plain, ours.split())]
    row(*(f"{seconds:.1f}" for seconds in times), f"{times[1] / times[0]:.2f}")


def peers(device: str) -> None:
    """Examples a second, at 64 a step."""
    from rivals import AblKit, circuit_stepper, deepproblog_stepper, ltn_stepper

    for digits in (1, 2):
        rig = Rig("addition", digits, 64, device)
        sides = {"bare": rig.bare(), "ours": rig.ours(), "KLay": circuit_stepper(rig)}
        sides |= {"ABLkit": AblKit(rig).run, "as shipped": AblKit(rig, shipped=True).run}
        if device == "cpu":
            sides["LTN"] = ltn_stepper(rig)
        if device == "cpu" and digits == 1:  # At two, its circuits take too long to compile.
            sides["DeepProbLog"] = deepproblog_stepper(rig)
        header("digits", *sides)
        row(digits, *(f"{64 / seconds:,.0f}" for seconds in compare(sides, SECONDS).values()))


def accuracy(device: str) -> None:
    """Seconds of training until one-digit sums are 97% right on a CPU, or 99% on a GPU."""
    rig = Rig("addition", 1, 64, device)
    goal, recipe, lengths = 0.97, HURRIED, (0.6, 0.8, 1, 1.25, 1.5, 2)
    if device != "cpu":
        goal, recipe, lengths = 0.99, abl.Settings("convnet", baseline=False), (3, 4, 6, 8)
    recipe = replace(recipe, device=device)
    abl.fit(rig.rules, rig.examples.take(np.arange(500)), replace(recipe, epochs=1))  # Warms up.
    header("seed", "ours, s", "epochs", "accuracy", "ABLkit, s")
    for seed in range(100, 105):
        for epochs in lengths:  # Our rate falls towards a planned end, so each is a fresh run.
            model = abl.fit(rig.rules, rig.examples, replace(recipe, epochs=epochs, seed=seed))
            if (score := model.evaluate(rig.task.test).accuracy or 0) >= goal:
                break
        training = model.history["race"][0]["seconds"] + model.history["rules"][-1]["seconds"]
        theirs = _ablkit_to_97(rig, seed) if device == "cpu" else ""
        row(seed, f"{training:.1f}", epochs, f"{score:.2%}", theirs)


def _ablkit_to_97(rig: Rig, seed: int) -> str:
    """It is scored after every fifth of its 200 segments, and stopped at its first 97%."""
    from rivals import AblKit

    peer, spent, test = AblKit(rig, seed, own_recipe=True, shipped=True), 0.0, rig.task.test
    for _ in range(40):
        spent += _timed(lambda: peer.learn(5 * peer.segment))
        read = peer.encoder.read(test).argmax(-1).numpy()
        if (score := (read.sum(1) == test.values.sum(1)).mean()) >= 0.97:
            return f"{spent:.1f}"
    return f"never ({score:.0%} at its end)"


def endurance(device: str) -> None:
    """A step's time and the process's resident memory on Linux, along one run of 10,000 steps."""
    rig, memory = Rig("addition", 4, 16, device), {}

    def progress(title: str, done: int, *_: object) -> None:
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        memory[title, done] = pages * resource.getpagesize() >> 20

    settings = abl.Settings(epochs=24, baseline=False, device=device)
    points = abl.fit(rig.rules, rig.examples, settings, progress=progress).history["rules"]
    header("step", "ms a step", "MiB")
    for point in [*points[::5], points[-1]]:
        used = memory["Training with the rules", point["step"]]
        row(point["step"], f"{1000 * point['step_seconds']:.2f}", used)


def grounding(device: str) -> None:
    trusted = (LIBRARY / "tictactoe.pl").read_text().partition("0.5 ::")[0]
    triples = [(a, b, c) for c in range(1, 10) for b in range(1, c) for a in range(1, b)]
    clause = "0.5 :: target(win) :- cell({}, x), cell({}, x), cell({}, x).\n"
    header("rules", "load, s", "ground, s", "from the disk cache, s")
    for name, text in (
        ("tic-tac-toe, 84 rules", trusted + "".join(clause.format(*t) for t in triples)),
        ("2 digits", (LIBRARY / "addition2.pl").read_text()),
    ):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["ABL_CACHE_DIR"] = folder
            with open(f"{folder}/rules.pl", "w") as file:
                file.write(text)
            started = time.perf_counter()
            rules = abl.Rules(file.name)
            times = [time.perf_counter() - started]
            for _ in range(2):
                cache._memory.clear()
                times.append(_timed(lambda rules=rules: indicator_matrices(rules)))
            del os.environ["ABL_CACHE_DIR"]
        row(name, *(f"{seconds:.3f}" for seconds in times))


def _timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


SECTIONS = {
    section.__name__: section for section in (steps, whole, peers, accuracy, grounding, endurance)
}


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--device", default="cpu")
def main(sections: tuple[str, ...], device: str) -> None:
    torch.set_num_threads(1)
    for name in sections or SECTIONS:
        print(f"\n## {name} on {device}", flush=True)
        SECTIONS[name](device)


if __name__ == "__main__":
    main()
