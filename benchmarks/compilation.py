"""The figures of docs/compilation.md that `abl train` does not print.

python benchmarks/compilation.py programs
python benchmarks/compilation.py error
python benchmarks/compilation.py step
python benchmarks/compilation.py scaling
python benchmarks/compilation.py constraints [--seed N]
"""

import argparse
import itertools
import os
import re
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import torch

from abl import AbductionLoss, Rules
from abl.kb.compilation.compiler import compile_circuit
from abl.kb.compilation.forecast import forecast
from abl.kb.errors import ApproximationWarning
from abl.perception.architectures import architecture
from abl.tasks.addition import rule_file

SYMBOLS, CONSTRAINTS, PLANTED = 20, 166, 30
EXAMPLES, STEPS, BATCH = 2000, 150, 16


def resized(name: str, size: int, extra: str = "") -> Rules:
    """One of benchmarks/programs/. It is trusted, and so never cached."""
    text = (Path(__file__).with_name("programs") / f"{name}.pl").read_text()
    path = Path(os.environ["ABL_CACHE_DIR"], f"{name}.pl")
    path.write_text(re.sub(r"^size\(\d+\)", f"size({size})", text, flags=re.M) + extra)
    return Rules(path, trust=True)


def programs() -> None:
    """The CPU seconds are Python's and Prolog's together, and include loading the file."""
    sizes = {"sum": [8, 16, 64], "formula": [7], "sudoku": [4, 9], "path": [4], "cheapest": [3]}
    for name, size in ((name, size) for name, own in sizes.items() for size in own):
        started = sum(os.times()[:4])
        found = forecast(rules := resized(name, size))
        rules.close()
        seconds = sum(os.times()[:4]) - started
        print(f"{name} {size}: {seconds:.1f} s, {found.engine}, exact: {found.exact}, {found.cost}")


def error(seed: int) -> None:
    """Mini-buckets against the exact circuit, on 200 noisy readings of a solution."""
    board = np.array([0, 1, 2, 3, 2, 3, 0, 1, 1, 0, 3, 2, 3, 2, 1, 0])
    cases = [
        ("sudoku", 4, board, "valid", [1]),
        ("colouring", 6, np.indices((6, 6)).sum(0).ravel() % 3, "proper", [1, 4000, 12000]),
    ]
    print("program, products, split; then for each margin: share of the symbols read rightly,")
    print("exact log P, its error, and the total variation distance of a symbol's marginal")
    for name, size, truth, label, limits in cases:
        one_hot = torch.eye(truth.max() + 1, dtype=torch.float64)[truth]
        noise = torch.randn(200, *one_hot.shape, generator=torch.Generator().manual_seed(seed))
        exact = AbductionLoss(resized(name, size))
        print(f"{name} {size}: {exact.engine.circuit.terms:,} products are exact")
        for limit in limits:
            loss = AbductionLoss(resized(name, size, f"circuit_limit({limit})."))
            cells = [f"{loss.engine.circuit.terms:,}", str(loss.engine.circuit.split)]
            for logits in (margin * one_hot + noise for margin in (2, 4, 8)):
                ours, theirs = (each.posterior(logits, [label] * 200) for each in (loss, exact))
                figures = [
                    (logits.argmax(-1) == one_hot.argmax(-1)).double(),
                    theirs.log_partition,
                    (ours.log_partition - theirs.log_partition).abs(),
                    (ours.marginals - theirs.marginals).abs().sum(-1) / 2,
                ]
                cells.append(" ".join(f"{each.mean().item():.3g}" for each in figures))
            print("  ", " | ".join(cells))


def step() -> None:
    """LeNet-5 on two boards of 81 images, under cross-entropy and under the rules, in turns."""
    loss = AbductionLoss(resized("sudoku", 9))
    network = architecture("lenet5").build((1, 28, 28), 9, True)
    network = network.to(memory_format=torch.channels_last)
    images = torch.rand(162, 1, 28, 28).contiguous(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    targets, times = loss.encode(["valid", "invalid"]), {False: [], True: []}
    for ruled in [False, True] * 100:
        started = time.process_time()
        log_p = network(images).view(2, 81, 9).log_softmax(-1, dtype=torch.float64)
        wanted = loss.abduced(log_p, *loss.prepared(targets, 1)) if ruled else torch.eye(9)[0]
        optimiser.zero_grad()
        (-wanted * log_p).sum().backward()
        optimiser.step()
        times[ruled].append(1000 * (time.process_time() - started))
    bare, ruled = map(np.median, times.values())
    print(f"bare {bare:.1f} ms, with the rules {ruled:.1f} ms: {ruled / bare:.2f} times")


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
    parser.add_argument("what", choices=["programs", "error", "step", "scaling", "constraints"])
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ApproximationWarning)
    with tempfile.TemporaryDirectory() as os.environ["ABL_CACHE_DIR"]:
        seeded = {"error": error, "constraints": constraints}
        if arguments.what in seeded:
            seeded[arguments.what](arguments.seed)
        else:
            {"programs": programs, "step": step, "scaling": scaling}[arguments.what]()
