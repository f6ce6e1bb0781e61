"""One cell: each method's recipe, and what is recorded of it."""

import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from abl.bench.cells import Cell, Result
from abl.bench.problems import Problem, problem
from abl.fitting import fit
from abl.guard.mixture import Mixture
from abl.kb.arrays import Bools
from abl.kb.parameters import Parameters
from abl.model import Model
from abl.rules.model import RuleModel
from abl.settings import Settings

RECIPES = {
    "safe": Settings(),
    "paper": Settings(objective="paper", baseline=False),
    "abl": Settings(method="abl", epochs=3, baseline=False),
    "ablsim": Settings(method="ablsim", epochs=2, baseline=False),
    "lenet5": Settings(epochs=40, learning_rate=5e-3, baseline=False),
    "convnet": Settings(model="convnet", epochs=20, learning_rate=5e-3, baseline=False),
}
PRIMED = ("abl", "ablsim", "paper")
"""These start from a few labelled images, as in the paper. The others get none."""
BOARD_EPOCHS = 6
QUICK_EPOCHS = 3
CURVES = ("step", "step_seconds", "explanations")


def settings_for(cell: Cell, device: str) -> Settings:
    settings = replace(RECIPES[cell.method], seed=cell.seed, device=device)
    if cell.problem.startswith("tictactoe"):
        settings = replace(settings, epochs=BOARD_EPOCHS)
    return replace(settings, epochs=QUICK_EPOCHS, starts=2) if cell.quick else settings


def run(cell: Cell, device: str, folder: Path) -> None:
    """Measure the cell on one thread, and save it."""
    torch.set_num_threads(1)
    started = time.perf_counter()
    with threadpool_limits(1):
        result = _text(cell) if cell.method == "text" else measure(cell, device, folder)
    cell.save(folder, {"seconds": round(time.perf_counter() - started, 1), **result})


def _text(cell: Cell) -> Result:
    from abl.bench.text import table_2

    return {"scores": table_2(cell.seed, cell.quick)}


def measure(cell: Cell, device: str, folder: Path) -> Result:
    """A cell of a task with images."""
    given = problem(cell.problem, cell.seed, cell.quick, folder)
    settings = settings_for(cell, device)
    try:
        model = fit(given.rules, given.primed() if cell.method in PRIMED else given.train, settings)
        return _scored(model, given)
    finally:
        given.rules.close()


def _scored(model: Model, given: Problem) -> Result:
    def accuracy_with(on: Bools) -> float:
        certain = RuleModel(model.rules, (on * 1.0).tolist(), Parameters())
        alone = replace(model, rule_model=certain, mixture=Mixture(), members=None)
        return float(alone.predict(given.test).right(given.test.targets).mean())

    points, true, device = model.history["rules"], given.true, model.facts["device"]
    kept = np.array([finding.verdict == "keep" for finding in model.findings])
    result = {
        **asdict(model.evaluate(given.test)),
        "validation_accuracy": points[-1]["accuracy"],
        "right_verdicts": bool((kept == true).all()),
        "device": torch.cuda.get_device_name(device) if device != "cpu" else "cpu",
        "settings": asdict(model.settings),
        **{name: [round(point[name], 6) for point in points] for name in CURVES},
    }
    if model.settings.method != "safe" or model.settings.objective != "safe":
        result["true_rules_accuracy"] = accuracy_with(true)
    if model.settings.method != "safe":
        result["all_rules_accuracy"] = accuracy_with(np.ones_like(true))
    elif not true.all():
        result["auroc"] = [round(roc_auc_score(true, point["weights"]), 4) for point in points]
        if len(true) <= 4:
            result["weights"] = [point["weights"] for point in points]
    return result
