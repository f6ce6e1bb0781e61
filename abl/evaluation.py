"""Scores on test examples, each with its interval, and what they come to in a sentence."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from abl.data.examples import Examples
from abl.guard.mixture import DATA, MIXTURE, RULES, Mixture
from abl.metrics import Bootstrap, Score
from abl.predictions import Predictions
from abl.targets import Target

WRITTEN = "written"
SOURCES = {
    WRITTEN: "rules as written",
    RULES: "rules as exported",
    DATA: "data alone",
    MIXTURE: "mixture",
}
MEASURES = {
    "accuracy": "accuracy",
    "log_loss": "log-loss",
    "auc": "AUC",
    "average_precision": "average precision",
    "micro_f1": "micro-F1",
    "macro_f1": "macro-F1",
}
CALIBRATION_BINS, FEWEST_IN_A_BIN = 10, 10


@dataclass(frozen=True)
class Scores:
    """Each is None where it is unknown. Without a prefix, they are those of `Model.predict`."""

    accuracy: float | None = None
    log_loss: float | None = None
    symbol_accuracy: float | None = None
    rules_accuracy: float | None = None
    rules_log_loss: float | None = None
    plain_accuracy: float | None = None
    """Of the plain export, in bare Prolog."""
    baseline_accuracy: float | None = None
    baseline_log_loss: float | None = None
    micro_f1: float | None = None
    macro_f1: float | None = None
    baseline_micro_f1: float | None = None
    baseline_macro_f1: float | None = None
    scores: dict[str, dict[str, Score]] = field(default_factory=dict)
    """By source and by measure, with intervals."""
    gains: dict[str, Score] = field(default_factory=dict)
    """By measure, the mixture's score less that of the data alone."""
    calibration: dict[str, list[tuple[float, float, int]]] = field(default_factory=dict)
    """By source, for bins of predictions: their mean probability, how often they came true, and
    how many they are."""

    @classmethod
    def of(
        cls,
        target: Target,
        predictions: Mapping[str, Predictions],
        examples: Examples,
        **others: Any,
    ) -> "Scores":
        """All the examples must have a label."""
        bootstrap, labels = Bootstrap(examples.clusters), examples.targets
        measures = {source: target.measures(own, labels) for source, own in predictions.items()}
        scores = {
            source: {n: bootstrap.score(m, proportion=n == "accuracy") for n, m in own.items()}
            for source, own in measures.items()
        }
        flat = {
            prefix + name: score.value
            for source, prefix in ((MIXTURE, ""), (RULES, "rules_"), (DATA, "baseline_"))
            for name, score in scores.get(source, {}).items()
            if prefix + name in cls.__dataclass_fields__
        }
        gains = {
            name: bootstrap.difference(measures[MIXTURE][name], theirs)
            for name, theirs in measures.get(DATA, {}).items()
        }
        calibration = {s: _binned(*target.forecasts(p, labels)) for s, p in predictions.items()}
        return cls(**flat, **others, scores=scores, gains=gains, calibration=calibration)


def shown(measure: str, value: float) -> str:
    return f"{value:.3f}" if measure in ("log_loss", "auc", "average_precision") else f"{value:.2%}"


def summary(scores: Scores, mixture: Mixture) -> str:
    """What the rules were worth. Only a difference outside its interval is a gain or a loss."""
    if DATA not in mixture.shares:
        return "No baseline was trained, so nothing checked that the rules help."
    if scores.rules_accuracy is not None and not scores.gains:
        return "The test examples have inputs where the baseline saw none, so " + (
            "it was left out."
            if scores.accuracy is not None
            else "only the rules could read them, and those did worse than the data alone."
        )
    if not any(name.endswith(RULES) for name in mixture.members(MIXTURE)):
        return (
            "The rules were set aside: on held-out examples they added nothing to the data alone, "
            "so predictions come from the baseline."
        )
    if not scores.gains:
        return "The rules are mixed with the data alone, by their likelihood on held-out examples."

    def compared(name: str) -> str:
        ours, theirs = (shown(name, scores.scores[s][name].value) for s in (MIXTURE, DATA))
        return f"{MEASURES[name]} ({ours} against {theirs})"

    found: dict[str, list[str]] = {
        "gained in": [],
        "lost in": [],
        "made no clear difference to": [],
    }
    for name, gain in scores.gains.items():
        if name not in ("auc", "average_precision"):
            better = (gain.value > 0) != (name == "log_loss")
            clear = gain.low * gain.high > 0 and abs(gain.value) >= 5e-4
            found[[*found][0 if better else 1] if clear else [*found][2]].append(compared(name))
    said = [f"{verb} {' and '.join(names)}" for verb, names in found.items() if names]
    return f"Against the data alone, the rules {', and '.join(said)}."


def _binned(chances: Any, outcomes: Any) -> list[tuple[float, float, int]]:
    bins = np.minimum(chances * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    # A bin with too few predictions joins the next, or if it is the last, the one before.
    ends, total = list[int](), 0
    for number, count in enumerate(np.bincount(bins).tolist()):
        if (total := total + count) >= FEWEST_IN_A_BIN:
            ends, total = [*ends, number], 0
    bins = np.searchsorted(ends[:-1], bins)
    return [
        (float(chances[own].mean()), float(outcomes[own].mean()), int(own.sum()))
        for own in (bins == number for number in np.unique(bins))
    ]
