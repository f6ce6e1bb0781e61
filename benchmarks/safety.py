"""The table of docs/safety.md: default settings and no symbol labels, over many seeds.

    python benchmarks/safety.py --jobs 16 --out safety.jsonl

Each finished run is a line of --out, so the same command goes on after an interruption.
"""

import json
import multiprocessing
import tempfile
import time
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
from safety_cases import CASES
from sklearn.metrics import roc_auc_score

import abl

Outcome = dict[str, Any]
TALLIES = ("true_not_kept", "wrong_reliable", "wrong_kept", "wrong_undetermined")
ACCURACIES = ("symbol_accuracy", "accuracy", "baseline_accuracy")


def run(job: tuple[str, int, str]) -> Outcome:
    name, seed, device = job
    torch.set_num_threads(1)
    settings = abl.Settings(seed=seed, device=device, baseline=CASES[name].guarded)
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        case = CASES[name].make(Path(folder, "rules.pl"), seed)
        model = abl.fit(case.rules, case.task.train, settings)
        scores = model.evaluate(case.task.test)
    weights = np.array([finding.weight for finding in model.findings])
    verdicts = np.array([finding.verdict for finding in model.findings], str)
    true, wrong = case.reliability == 1, case.reliability < case.tolerated
    reliable = np.array([finding.reason == "reliable" for finding in model.findings], bool)
    outcome = {"case": name, "seed": seed, **{key: getattr(scores, key) for key in ACCURACIES}}
    return outcome | {
        "true_not_kept": int((verdicts[true] != "keep").sum()),
        "wrong_reliable": int(reliable[wrong].sum()),
        "wrong_kept": int((verdicts[wrong] == "keep").sum()),
        "wrong_undetermined": int((verdicts[wrong] == "undetermined").sum()),
        "auroc": roc_auc_score(true, weights) if true.any() and wrong.any() else None,
        "weight_error": float(np.abs(weights - case.reliability).max()) if case.graded else None,
        "seconds": round(time.perf_counter() - started, 1),
    }


def summary(name: str, outcomes: list[Outcome]) -> str:
    def spread(key: str, scale: float, digits: int) -> str:
        values = np.array([o[key] for o in outcomes if o[key] is not None]) * scale
        if not len(values):
            return ""
        worst = values.max() if key == "weight_error" else values.min()
        return f"{values.mean():.{digits}f} ({worst:.{digits}f})"

    totals = [sum(outcome[key] for outcome in outcomes) for key in TALLIES]
    cells = [CASES[name].title, str(len(outcomes)), " / ".join(map(str, totals))]
    cells += [spread(key, 100, 2) for key in ACCURACIES]
    return "| " + " | ".join([*cells, spread("auroc", 1, 3), spread("weight_error", 1, 3)]) + " |"


@click.command(help=__doc__)
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--out", type=click.Path(path_type=Path), default="safety.jsonl")
@click.option("--jobs", default=1)
@click.option("--first-seed", default=500, help="Seeds under 500 were used in development.")
@click.option("--seeds", type=int, help="[default: each case's own number]")
@click.option("--device", default="cpu")
def main(
    cases: tuple[str, ...], out: Path, jobs: int, first_seed: int, seeds: int | None, device: str
) -> None:
    wanted = [
        (name, first_seed + number)
        for name in cases or CASES
        for number in range(seeds or CASES[name].seeds)
    ]
    out.touch()
    done = {(o["case"], o["seed"]): o for o in map(json.loads, out.read_text().splitlines())}
    pending = [(*job, device) for job in wanted if job not in done]
    with multiprocessing.get_context("spawn").Pool(jobs) as pool, out.open("a") as file:
        for outcome in pool.imap_unordered(run, pending):
            print(json.dumps(outcome), file=file, flush=True)
            done[outcome["case"], outcome["seed"]] = outcome
    print(
        "| case | seeds | true not kept / wrong: reliable / kept / undetermined | symbols, % | "
        "accuracy, % | data alone, % | rule AUROC | weight error |\n" + "|---" * 8 + "|"
    )
    for name in cases or CASES:
        print(summary(name, [done[job] for job in wanted if job[0] == name]))


if __name__ == "__main__":
    main()
