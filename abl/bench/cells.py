"""The experiments, as cells: one method on one problem with one seed. This needs no torch."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from abl.runs.drafts import write_json

Result = dict[str, Any]

COMPARED = ("abl", "ablsim", "paper", "safe")
OURS = ("paper", "safe")
WRONG_RULES = (0, 16, 32, 60)
SUMS = ("addition-1", "addition-2")
BOARDS = tuple(f"tictactoe-{wrong}" for wrong in WRONG_RULES)
LONG_SUMS = ("addition-4", "addition-15", "addition-100")
EQUATIONS = ("equations", "equations-xor")

EXPERIMENTS: dict[str, tuple[Sequence[str], Sequence[str]]] = {
    "table1": (SUMS, COMPARED),
    "table2": (("legal",), ("text",)),
    "figure2": (BOARDS, ("abl", "ablsim", "safe")),
    "figure5": (SUMS, OURS),
    "figure6": (BOARDS, COMPARED),
    "figure7": (BOARDS, OURS),
    "accuracy": (SUMS, ("lenet5", "convnet")),
    "long": (LONG_SUMS, ("convnet",)),
    "equations": (EQUATIONS, ("safe",)),
}
"""The problems and methods of each. Experiments share the cells that they have in common."""
METHODS = tuple(dict.fromkeys(method for _, some in EXPERIMENTS.values() for method in some))


@dataclass(frozen=True)
class Cell:
    problem: str
    """A task, and its number of digits or of wrong rules."""
    method: str
    seed: int
    quick: bool = False

    def __str__(self) -> str:
        return f"{self.problem}.{self.method}.{self.seed}{'.quick' * self.quick}"

    def path(self, folder: Path) -> Path:
        return folder / "cells" / f"{self}.json"

    def load(self, folder: Path) -> Result | None:
        """A damaged file counts as none, so its cell runs again."""
        return _read(self.path(folder))

    def save(self, folder: Path, result: Result) -> None:
        self.path(folder).parent.mkdir(parents=True, exist_ok=True)
        write_json(self.path(folder), {**asdict(self), **result})


def cells_of(
    experiments: Sequence[str], methods: Sequence[str], seeds: Sequence[int], quick: bool
) -> list[Cell]:
    """Seed by seed, so that a run cut short leaves whole tables."""
    cells = (
        Cell(problem, method, seed, quick)
        for seed in seeds
        for problems, compared in (EXPERIMENTS[name] for name in experiments)
        for problem in problems
        for method in compared
        if method in methods
    )
    return list(dict.fromkeys(cells))


class Results:
    """All the finished cells in a folder, whichever command made them."""

    def __init__(self, folder: Path, quick: bool) -> None:
        found = (_read(path) for path in sorted(folder.glob("cells/*.json")))
        self.cells = [result for result in found if result and result["quick"] == quick]

    def of(self, problem: str, method: str) -> list[Result]:
        return [r for r in self.cells if (r["problem"], r["method"]) == (problem, method)]

    def values(self, problem: str, method: str, key: str) -> list[Any]:
        """One for each seed that has it."""
        return [r[key] for r in self.of(problem, method) if r.get(key) is not None]


def _read(path: Path) -> Result | None:
    try:
        result = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    whole = isinstance(result, dict) and {"problem", "method", "seed", "quick"} <= set(result)
    return result if whole else None
