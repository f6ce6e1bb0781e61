"""The files of a run folder, written and read. `docs/runs.md` describes them."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from abl.kb.errors import AblError
from abl.kb.files import write_atomically
from abl.kb.rules import Rules
from abl.runs.drafts import write_json
from abl.runs.folder import FORMAT, HISTORY, MODEL, REPORT, RESULT, RULES, TENSORS, Run
from abl.runs.migration import from_format_1
from abl.tensorfile import read_tensors, write_tensors


class Saved(NamedTuple):
    result: dict[str, Any]
    description: dict[str, Any]
    """What else it takes to make a model of the tensors."""
    tensors: dict[str, Tensor]
    history: dict[str, list[dict[str, Any]]]


def write_run(folder: Path, rules: Rules, saved: Saved, report: bytes) -> None:
    write_atomically(folder / RULES, rules.source)
    for path, source in rules.included.items():
        copy = folder / path.relative_to(os.path.abspath(rules.path.parent))
        if copy == folder / RULES:
            raise AblError(f"a run keeps its main rules as {RULES}, so rename {path}")
        copy.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(copy, source)
    write_tensors(folder / TENSORS, saved.tensors)
    write_json(folder / MODEL, {"format": FORMAT, "symbols": _symbols(rules), **saved.description})
    write_json(folder / HISTORY, {"format": FORMAT, **saved.history})
    write_atomically(folder / REPORT, report)
    write_json(folder / RESULT, saved.result)


def read_run(run: Run) -> Saved:
    """In the present format, whichever it was written in."""
    description, tensors = run.read(MODEL), read_tensors(run.folder / TENSORS)
    if description["symbols"] != _symbols(run.rules):
        raise AblError(f"{run.rules.path} was edited, and no longer has this run's symbols")
    history = {name: points for name, points in run.read(HISTORY).items() if name != "format"}
    if description["format"] == 1:
        return Saved(*from_format_1(run.rules, run.result, description, tensors), history)
    return Saved(run.result, description, tensors, history)


def _symbols(rules: Rules) -> list[Any]:
    return [[symbol.name, symbol.values and list(symbol.values)] for symbol in rules.symbols]
