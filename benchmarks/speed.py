"""The figures of docs/performance.md. Compare them only within one run.

    python benchmarks/speed.py steps peers accuracy grounding [--device cuda]

`peers` and `accuracy` need `pip install --no-deps ablkit klaycircuits termcolor zoopt`.
"""

import os
import tempfile
import time
from collections.abc import Callable

import click
import numpy as np
import torch
from steps import Rig, race

import abl
from abl.kb import cache
from abl.kb.bridge import LIBRARY
from abl.kb.matrices import indicator_matrices

SECONDS = 1.5
"""Of stepping, for each side of a comparison."""


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def steps(device: str) -> None:
    """At the batch sizes that `abl train` chooses."""
    row(
        "task",
        "examples a step",
        "bare, ms",
        "ours, ms",
        "ratio",
        "ratio if weights move each step",
    )
    for task, digits, batch in [("tictactoe", 0, 16)] + [
        ("addition", *size) for size in ((1, 64), (2, 32), (4, 16), (15, 4), (100, 2))
    ]:
        rig = Rig(task, digits or 1, batch, device)
        sides = {"bare": rig.bare(), "ours": rig.ours(), "each": rig.ours(round=1)}
        bare, ours, each = race(sides, SECONDS).values()
        figures = (1000 * bare, 1000 * ours, ours / bare, each / bare)
        row(f"{task} {digits or ''}", batch, *(f"{figure:.2f}" for figure in figures))


def peers(device: str) -> None:
    """Examples a second, at 64 a step."""
    from rivals import AblKit, circuit_stepper

    for digits in (1, 2):
        rig = Rig("addition", digits, 64, device)
        sides = {"bare": rig.bare(), "ours": rig.ours(), "ABLkit": AblKit(rig).run}
        sides["KLay"] = circuit_stepper(rig)
        row("digits", *sides)
        row(digits, *(f"{64 / seconds:,.0f}" for seconds in race(sides, SECONDS).values()))


def accuracy(device: str) -> None:
    """One digit. Ours has the wrong rules, and is scored once, at its end."""
    rig = Rig("addition", 1, 64, device)
    recipe = abl.Settings(epochs=1, augment=False, baseline=False, device=device)
    abl.fit(rig.rules, rig.examples.take(np.arange(500)), recipe)  # Imports and warms up.
    row("seed", "ours: training, s", "all of fit, s", "accuracy", "ABLkit to 97%, s")
    for seed in range(100, 105):
        options = (
            {"epochs": 1, "augment": False}
            if device == "cpu"
            else {"model": "convnet", "epochs": 6}
        )
        settings = abl.Settings(baseline=False, device=device, seed=seed, **options)
        model = abl.fit(rig.rules, rig.examples, settings)
        training = model.history["race"][0]["seconds"] + model.history["rules"][-1]["seconds"]
        theirs = _ablkit_to_97(rig, seed) if device == "cpu" else ""
        score = model.evaluate(rig.task.test).accuracy
        row(seed, f"{training:.1f}", f"{model.facts['seconds']:.1f}", f"{score:.2%}", theirs)


def _ablkit_to_97(rig: Rig, seed: int) -> str:
    """It is scored after every fifth of its 200 segments, and stopped at its first 97%."""
    from rivals import AblKit

    peer, spent, test = AblKit(rig, seed, own_recipe=True), 0.0, rig.task.test
    for _ in range(40):
        spent += _timed(lambda: peer.learn(5 * peer.segment))
        read = rig.eyes.read(peer.perception, test).argmax(-1).numpy()
        if (score := (read.sum(1) == test.values.sum(1)).mean()) >= 0.97:
            return f"{spent:.1f}"
    return f"never ({score:.0%} at its end)"


def grounding(device: str) -> None:
    trusted = (LIBRARY / "tictactoe.pl").read_text().partition("0.5 ::")[0]
    triples = [(a, b, c) for c in range(1, 10) for b in range(1, c) for a in range(1, b)]
    clause = "0.5 :: target(win) :- cell({}, x), cell({}, x), cell({}, x).\n"
    row("rules", "load, s", "ground, s", "from the disk cache, s")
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


SECTIONS = {section.__name__: section for section in (steps, peers, accuracy, grounding)}


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--device", default="cpu")
def main(sections: tuple[str, ...], device: str) -> None:
    torch.set_num_threads(1)
    for name in sections or SECTIONS:
        print(f"\n## {name} on {device}\n")
        SECTIONS[name](device)


if __name__ == "__main__":
    main()
