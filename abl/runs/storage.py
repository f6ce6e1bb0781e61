"""A model to a run folder and back. `docs/runs.md` describes the files."""

import os
from collections import Counter
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from abl.data.examples import Examples, ImageFormat
from abl.guard.baseline import Baseline, end_to_end
from abl.guard.network import EndToEnd
from abl.guard.trees import Trees
from abl.kb.errors import AblError
from abl.kb.files import write_atomically
from abl.kb.matrices import domain_sizes
from abl.model import Model, Scores
from abl.networks import architecture, runs_code
from abl.perception.encoder import Perception
from abl.perception.eyes import Eyes, choose_device
from abl.reasoning import Beliefs
from abl.report.page import page
from abl.rules.evidence import Audit
from abl.runs.drafts import write_json
from abl.runs.folder import FORMAT, HISTORY, MODEL, REPORT, RESULT, RULES, TENSORS, Run
from abl.runs.summary import summary
from abl.settings import Settings
from abl.tensorfile import read_tensors, within, write_tensors
from abl.text.model import TextModel


def write_run(model: Model, folder: Path, test: Examples | None) -> dict[str, Any]:
    """Returns what it wrote to result.json."""
    scores = model.evaluate(test) if test else Scores()
    readers = model.readers if isinstance(model, TextModel) else {}
    guarded = model.baseline is not None or "baseline" in readers
    result = {
        "format": FORMAT,
        "version": version("safe-abl"),
        **asdict(scores),
        "summary": summary(scores, model.rules_share, guarded),
        "rules_share": model.rules_share,
        **model.facts,
        "examples": {**model.facts["examples"], "test": len(test) if test else 0},
        "settings": asdict(model.settings),
        "leak": model.audit.leak,
        "rules": [asdict(finding) for finding in model.findings],
        "unexplained": model.audit.unexplained,
        "impossible": model.audit.impossible,
    }
    write_atomically(folder / RULES, model.rules.source)
    for path, source in model.rules.included.items():
        copy = folder / path.relative_to(os.path.abspath(model.rules.path.parent))
        if copy == folder / RULES:
            raise AblError(f"a run keeps its main rules as {RULES}, so rename {path}")
        copy.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(copy, source)
    parts = {
        "perception": model.perception.state_dict() if model.perception else {},
        "baseline": model.baseline.tensors() if model.baseline else {},
        **{f"readers.{name}": reader.state_dict() for name, reader in readers.items()},
    }
    tensors = {f"{part}.{name}": t for part, state in parts.items() for name, t in state.items()}
    write_tensors(folder / TENSORS, tensors)
    write_json(folder / MODEL, _description(model))
    write_json(folder / HISTORY, {"format": FORMAT, **model.history})
    write_atomically(folder / REPORT, page(model, result, test))
    write_json(folder / RESULT, result)
    return result


def _description(model: Model) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "symbols": [[symbol.name, symbol.values] for symbol in model.rules.symbols],
        "perceived": model.eyes.perceived,
        "images": model.eyes.format and asdict(model.eyes.format),
        "priors": [[values.tolist(), shares.tolist()] for values, shares in model.priors],
        "weights": model.beliefs.weights,
        "labels": model.beliefs.counts,
        "classes": model.baseline and model.baseline.classes,
        "facts": list(model.facts),
    }


def load(folder: str | os.PathLike[str], *, device: str = "auto", trust: bool = False) -> Model:
    """Open a run folder. Without `trust`, its rules stay in the sandbox and no code that it names
    is imported."""
    run = Run(folder, trust=trust)
    try:
        return _restored(run, run.read(MODEL), device, trust)
    except (LookupError, TypeError, RuntimeError) as error:
        raise AblError(
            f"{run.folder} is damaged: its files do not fit together ({error})"
        ) from None


def _restored(run: Run, saved: dict[str, Any], device: str, trust: bool) -> Model:
    rules, result, perceived = run.rules, run.result, saved["perceived"]
    if saved["symbols"] != [[s.name, s.values and list(s.values)] for s in rules.symbols]:
        raise AblError(f"{rules.path} was edited, and no longer has this run's symbols")
    settings = Settings(**result["settings"])
    format = saved["images"] and ImageFormat(**saved["images"])
    where = choose_device(device if format else "cpu")
    eyes = Eyes(perceived, domain_sizes(rules, perceived), format, where)
    tensors = read_tensors(run.folder / TENSORS)
    state, perception = within(tensors, "baseline."), None
    data_only: Trees | EndToEnd | None = None
    if format:
        if runs_code(settings.model) and not trust:
            raise AblError(
                f"{run.folder} imports its network from {settings.model}; if you trust that "
                "code, pass --trust"
            )
        network = architecture(settings.model, pretrained=False)
        perception = Perception(rules, perceived, network, format.channels).to(where)
        perception.load_state_dict(within(tensors, "perception."))
        if state:
            data_only = end_to_end(
                rules, eyes, network, len(state["centre"]), len(saved["classes"])
            )
            data_only.load_state_dict(state)
    elif state:
        data_only = Trees(**{name: tensor.numpy() for name, tensor in state.items()})
    model = Model(
        rules=rules,
        settings=settings,
        eyes=eyes,
        perception=perception,
        priors=[(np.array(values), np.array(shares)) for values, shares in saved["priors"]],
        beliefs=Beliefs(saved["weights"], result["leak"], Counter(saved["labels"]), rules.default),
        audit=Audit(run.findings, result["leak"], result["unexplained"], result["impossible"]),
        baseline=None if data_only is None else Baseline(rules, eyes, saved["classes"], data_only),
        rules_share=result["rules_share"],
        facts={name: result[name] for name in saved["facts"]},
        history={name: points for name, points in run.read(HISTORY).items() if name != "format"},
    )
    return TextModel.restored(model, tensors, device) if within(tensors, "readers.") else model
