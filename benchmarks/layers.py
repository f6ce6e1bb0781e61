"""The time of weighing layered theories on tables, beside flat files.

    python benchmarks/layers.py [ROWS:CLAUSES]...

First, a loan theory of 18 weighted helper clauses beside the same logic multiplied out. Then random
theories of three layers, in which each helper has four clauses and half of those are wrong, beside
flat files with as many clauses. 2% of the labels are flipped, and one cell in 500 is empty.
"""

import itertools
import os
import sys
import tempfile
import time

import numpy as np

import abl
from abl.kb.arrays import Bools, Floats

COLUMNS = 40
HEADER = f"symbol(x(I), number) :- between(1, {COLUMNS}, I).\ndefault_target(no).\n"
random = np.random.default_rng(0)


def test(values: Floats, share: float, name: str) -> tuple[str, Bools]:
    column, threshold = int(random.integers(COLUMNS)), round(100 * (1 - share))
    threshold += int(random.integers(-5, 6))
    return f"x({column + 1}, {name}), {name} >= {threshold}", values[:, column] >= threshold


def loans(values: Floats) -> tuple[str, str, Bools]:
    shares = {"able": 0.35, "willing": 0.35, "barred": 0.08}
    tests = {h: [test(values, s, h.title()) for _ in range(6)] for h, s in shares.items()}
    able, willing, barred = (np.any([bits for _, bits in own[:3]], 0) for own in tests.values())
    layered = "target(yes) :- able, willing, \\+ barred.\n"
    layered += "".join(f"0.5 :: {h} :- {text}.\n" for h, own in tests.items() for text, _ in own)
    pairs = itertools.product(tests["able"], tests["willing"])
    flat = "".join(f"0.5 :: target(yes) :- {a}, {b}.\n" for (a, _), (b, _) in pairs)
    flat += "".join(f"0.5 :: target(no) :- {text}.\n" for text, _ in tests["barred"])
    return layered, flat, able & willing & ~barred


def three_layers(values: Floats, clauses: int) -> tuple[str, str, Bools]:
    width, lines, below = clauses // 12, [], list[tuple[str, Bools]]()
    for layer in range(3):
        atoms = []
        for number in range(width):
            holds = np.zeros(len(values), bool)
            for true in (True, True, False, False):
                body = [test(values, 0.4, "A"), test(values, 0.4, "B")]
                if below:
                    (one, first), (other, second) = (below[n] for n in random.choice(width, 2))
                    body[1:] = [(one, first), (f"\\+ {other}", ~second)]
                holds |= true & np.all([bits for _, bits in body], 0)
                lines.append(f"0.5 :: h{layer}_{number} :- {', '.join(t for t, _ in body)}.\n")
            atoms.append((f"h{layer}_{number}", holds))
        below = atoms
    tops = [(name, holds, test(values, 5 / (width + 5), "A")) for name, holds in below]
    lines += [f"target(yes) :- {name}, {text}.\n" for name, _, (text, _) in tops]
    bodies = (", ".join(test(values, 0.4, name)[0] for name in "ABC") for _ in range(clauses))
    flat = "".join(f"0.5 :: target(yes) :- {body}.\n" for body in bodies)
    return "".join(lines), flat, np.any([holds & bits for _, holds, (_, bits) in tops], 0)


def compare(name: str, values: Floats, layered: str, flat: str, truth: Bools) -> None:
    labels = np.where(truth ^ (random.random(len(truth)) < 0.02), "yes", "no").tolist()
    values = np.where(random.random(values.shape) < 0.002, np.nan, values)
    examples, seconds = abl.Examples(values, np.full(values.shape, -1), labels), []
    for text in (flat, layered):
        with tempfile.TemporaryDirectory() as os.environ["ABL_CACHE_DIR"]:
            started = time.perf_counter()
            rules = abl.Rules("rules.pl", text=HEADER + text)
            model = abl.fit(rules, examples, abl.Settings(baseline=False))
            seconds.append(time.perf_counter() - started)
    right = np.mean((np.array(model.predict(examples).labels) == "yes") == truth)
    exact = "no" if model.facts["approximation"] else "yes"
    cells = f"{seconds[0]:.1f} s | {seconds[1]:.1f} s | {seconds[1] / seconds[0]:.1f}"
    print(f"| {name} | {len(values):,} | {cells} | {right:.1%} | {exact} |", flush=True)


if __name__ == "__main__":
    abl.fit  # noqa: B018  Imported before the clock starts.
    print(
        "| theory | rows | flat | layered | ratio | clean labels right | exact |\n"
        + "|---" * 7
        + "|"
    )
    for size in sys.argv[1:] or [
        "4000:0",
        "100000:0",
        "10000:60",
        "10000:504",
        "100000:60",
        "100000:504",
    ]:
        rows, count = map(int, size.split(":"))
        table = random.integers(100, size=(rows, COLUMNS)).astype(float)
        theory = three_layers(table, count) if count else loans(table)
        compare(f"{count} clauses" if count else "loans", table, *theory)
