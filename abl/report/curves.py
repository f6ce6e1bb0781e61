"""The charts of a model's history."""

import math
from collections.abc import Sequence
from typing import Any

from abl.evaluation import SOURCES
from abl.kb.findings import Finding
from abl.report.charts import Chart, Line, chart

VERDICTS = {"keep": "kept", "undetermined": "undetermined", "drop": "dropped"}
MOST_LINES = 80
"""For each verdict."""
MOST_POINTS = 40


History = dict[str, list[dict[str, Any]]]


def learning(
    history: History, findings: list[Finding], starting: list[float], result: dict[str, Any]
) -> list[Chart]:
    training = _accuracy(history, bool(result["examples"]["validation"]))
    charts = (_calibration(result["calibration"]), _weights(history, findings, starting), training)
    return [found for found in charts if found]


def cost(history: History) -> list[Chart]:
    """As in the paper's Figures 5 and 7."""
    points = history.get("rules", [])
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


def _weights(history: History, findings: list[Finding], starting: list[float]) -> Chart | None:
    trained = history.get("rules")
    points = _spread(trained or history.get("audit", []), MOST_POINTS)
    if not points or not findings:
        return None
    caption = "By sweep of the fit."
    if trained:
        points = [{"step": 0, "weights": starting}, *points]
        caption = "By training step, from the weights in the rule file."
    steps, lines, legend = [point["step"] for point in points], [], {}
    for verdict, word in VERDICTS.items():
        alike = [(n, rule) for n, rule in enumerate(findings) if rule.verdict == verdict]
        for n, rule in _spread(alike, MOST_LINES):
            weights = [point["weights"][n] for point in points]
            lines.append(Line(verdict, f"Line {rule.line}: {rule.clause}", steps, weights))
            legend[verdict] = f"{len(alike):,} {word}"
    if len(lines) < len(findings):
        caption += f" {len(lines)} of the {len(findings):,} rules are drawn."
    return chart("Rule weights", caption, lines[::-1], (0, 1), legend=legend)


def _accuracy(history: History, validated: bool) -> Chart | None:
    names = {"baseline": "data alone", "rules": "with the rules"}
    lines = [_line(s, name, history.get(s, []), "accuracy", 100) for s, name in names.items()]
    if not (lines := [line for line in lines if line.ys]):
        return None
    caption = "By training step."
    if "race" in history:
        caption += " The rules go on from the best of a few short starts."
    return chart(
        "Validation accuracy" if validated else "Training accuracy",
        caption,
        lines,
        (min(95, *(min(line.ys) for line in lines)), 100),
        unit="%",
        legend={line.style: line.name for line in reversed(lines)},
    )


def _calibration(bins: dict[str, list[tuple[float, float, int]]]) -> Chart | None:
    styles = {"data": "baseline", "rules": "keep", "mixture": "rules"}
    lines = [
        Line(style, SOURCES[source], *([100 * each[n] for each in bins[source]] for n in (0, 1)))
        for source, style in styles.items()
        if source in bins
    ]
    if not lines:
        return None
    caption = (
        "How often test predictions came true, by the probability that they were given. On the "
        "diagonal, the probabilities are right."
    )
    legend = {line.style: line.name for line in reversed(lines)}
    lines.insert(0, Line("diagonal", "perfect calibration", [0, 100], [0, 100]))
    return chart("Calibration", caption, lines, (0, 100), unit="%", x_unit="%", legend=legend)


def _line(style: str, name: str, points: list[dict[str, Any]], key: str, scale: int = 1) -> Line:
    """A count of explanations can pass the largest float, and is then left out."""
    known = [point for point in points if math.isfinite(point.get(key, math.nan))]
    return Line(style, name, [p["step"] for p in known], [scale * p[key] for p in known])


def _spread(items: Sequence[Any], most: int) -> list[Any]:
    """At most so many, evenly spaced, with the first and the last."""
    if len(items) <= most:
        return list(items)
    return [items[n * (len(items) - 1) // (most - 1)] for n in range(most)]
