"""The charts of a model's history."""

import math
from collections.abc import Sequence
from typing import Any

from abl.model import Model
from abl.report.charts import Chart, Line, chart

VERDICTS = {"keep": "kept", "undetermined": "undetermined", "drop": "dropped"}
MOST_LINES = 80
"""For each verdict."""
MOST_POINTS = 40


def learning(model: Model) -> list[Chart]:
    return [found for found in (_weights(model), _accuracy(model) or _loss(model)) if found]


def cost(model: Model) -> list[Chart]:
    """As in the paper's Figures 5 and 7."""
    points = model.history.get("rules", [])
    explanations = (
        "Explanations per example",
        "By training step: how many explanations Equation 5 leaves, on average.",
        _line("rules", "explanations", points, "explanations"),
        "",
    )
    time = (
        "Time per step",
        "By training step: the mean since the point before.",
        _line("rules", "time", points, "step_seconds", 1000),
        " ms",
    )
    return [
        chart(title, caption, [line], (0, max(line.ys)), unit=unit)
        for title, caption, line, unit in (explanations, time)
        if line.ys
    ]


def _weights(model: Model) -> Chart | None:
    trained = model.history.get("rules")
    points = _spread(trained or model.history.get("audit", []), MOST_POINTS)
    if not points or not model.findings:
        return None
    caption = "By step of the fit."
    if trained:
        points = [{"step": 0, "weights": model.rules.starting_weights}, *points]
        caption = "By training step, from the weights in the rule file."
    steps, lines, legend = [point["step"] for point in points], [], {}
    for verdict, word in VERDICTS.items():
        alike = [(n, rule) for n, rule in enumerate(model.findings) if rule.verdict == verdict]
        for n, rule in _spread(alike, MOST_LINES):
            weights = [point["weights"][n] for point in points]
            lines.append(Line(verdict, f"Line {rule.line}: {rule.clause}", steps, weights))
            legend[verdict] = f"{len(alike):,} {word}"
    if len(lines) < len(model.findings):
        caption += f" {len(lines)} of the {len(model.findings):,} rules are drawn."
    return chart("Rule weights", caption, lines[::-1], (0, 1), legend=legend)


def _accuracy(model: Model) -> Chart | None:
    names = {"baseline": "data alone", "rules": "with the rules"}
    lines = [_line(s, name, model.history.get(s, []), "accuracy", 100) for s, name in names.items()]
    if not (lines := [line for line in lines if line.ys]):
        return None
    caption = "By training step."
    if "race" in model.history:
        caption += " The rules go on from the best of a few short starts."
    return chart(
        "Validation accuracy" if model.facts["examples"]["validation"] else "Training accuracy",
        caption,
        lines,
        (min(95, *(min(line.ys) for line in lines)), 100),
        unit="%",
        legend={line.style: line.name for line in reversed(lines)},
    )


def _loss(model: Model) -> Chart | None:
    line = _line("rules", "loss", model.history.get("audit", []), "loss")
    if not line.ys or not model.findings:
        return None
    return chart("Loss", "By step of the fit: the mean of Equation 4.", [line], (0, max(line.ys)))


def _line(style: str, name: str, points: list[dict[str, Any]], key: str, scale: int = 1) -> Line:
    """A count of explanations can pass the largest float, and is then left out."""
    known = [point for point in points if math.isfinite(point.get(key, math.nan))]
    return Line(style, name, [p["step"] for p in known], [scale * p[key] for p in known])


def _spread(items: Sequence[Any], most: int) -> list[Any]:
    """At most so many, evenly spaced, with the first and the last."""
    if len(items) <= most:
        return list(items)
    return [items[n * (len(items) - 1) // (most - 1)] for n in range(most)]
