"""The figures of docs/compilation.md that `abl train` does not print.

python benchmarks/compilation.py scaling
python benchmarks/compilation.py constraints [--seed N]
"""

import argparse
import itertools
import os
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import torch

from abl import AbductionLoss, Rules
from abl.kb.compilation.compiler import compile_circuit
from abl.tasks.addition import rule_file

SYMBOLS, CONSTRAINTS, PLANTED = 20, 166, 30
EXAMPLES, STEPS, BATCH = 2000, 150, 16


def scaling() -> None:
    """Compile N-digit addition with no cache, and time the loss on two examples."""
    print("digits  compile s  peak MB  products  layers  loss and gradient ms")
    for digits in (4, 15, 100, 400, 1000):
        rules = Rules(rule_file(digits), trust=True)  # A trusted file is never cached.
        started = time.perf_counter()
        circuit = compile_circuit(rules)
        seconds = time.perf_counter() - started
        tracemalloc.start()
        loss = AbductionLoss(rules)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        logits = torch.randn(2, 2 * digits, 10, requires_grad=True)
        targets, times = loss.encode(["7" * digits] * 2), []
        for _ in range(10):
            started = time.perf_counter()
            loss.per_example(loss.log_probabilities(logits), targets).mean().backward()
            times.append(1000 * (time.perf_counter() - started))
        print(
            f"{digits:6} {seconds:10.2f} {peak:8.1f} {circuit.terms:9,} "
            f"{len(circuit.layers.shapes):7} {min(times):21.1f}"
        )


def constraints(seed: int) -> None:
    """Random implications and exclusions, of which the first few are planted in the data.

    A linear network reads the symbols through noise. Half of the examples have no label.
    """
    rng = np.random.default_rng(seed)
    pairs = list(itertools.permutations(range(SYMBOLS), 2))
    candidates = [(a, b, value) for a, b in pairs for value in (0, 1) if value == 0 or a < b]
    a, b, value = rng.permutation(candidates)[:CONSTRAINTS].T
    z = rng.random((2_000_000, SYMBOLS), np.float32) < 0.4
    for n in range(PLANTED):
        z = z[~(z[:, a[n]] & (z[:, b[n]] == value[n]))]
    z = z[rng.integers(len(z), size=2 * EXAMPLES)]
    x = torch.tensor(2.0 * z - 1 + rng.normal(0, 1, z.shape), dtype=torch.float32)
    labels = [row.tolist() if n % 2 else None for n, row in enumerate(z[:EXAMPLES].astype(int))]

    lines = [f"symbol(s(I), [0, 1]) :- between(1, {SYMBOLS}, I)."]
    lines += [f"target_parts(items({SYMBOLS})).", "target(I, V) :- s(I, V)."]
    clause = "0.5 :: inconsistent :- s({}, 1), s({}, {}).".format
    lines += [clause(*each) for each in zip(a + 1, b + 1, value, strict=True)]
    path = Path(os.environ["ABL_CACHE_DIR"], "constraints.pl")
    path.write_text("\n".join(lines))
    started = time.process_time()
    loss = AbductionLoss(rules := Rules(path))
    print(f"{compile_circuit(rules).terms:,} products; approximate: {loss.engine.approximation}")

    torch.manual_seed(seed)
    scale, shift = (torch.zeros(SYMBOLS, 2, requires_grad=True) for _ in range(2))
    optimiser = torch.optim.Adam([scale, shift, loss.weights], 0.03)
    for batch in rng.integers(EXAMPLES, size=(STEPS, BATCH)):
        optimiser.zero_grad()
        loss(x[batch, :, None] * scale + shift, [labels[n] for n in batch]).backward()
        optimiser.step()
    loss.equation_3()
    print(f"{STEPS} steps of {BATCH} examples in {time.process_time() - started:.0f} CPU seconds")

    kept = loss.weights.detach().numpy() >= 0.5
    broken = (z[:, a] & (z[:, b] == value)).mean(0)
    for name, own in (("planted", slice(PLANTED)), ("broken by over 5%", broken > 0.05)):
        print(f"{name}: {kept[own].sum()} of {len(kept[own])} weigh 0.5 or more")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["scaling", "constraints"])
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["ABL_CACHE_DIR"]:
        scaling() if arguments.what == "scaling" else constraints(arguments.seed)
