"""The paper's figures from finished cells: means over seeds, with a band of one deviation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from abl.bench.cells import BOARDS, SUMS, WRONG_RULES, Results
from abl.bench.tables import BASELINE, RIVALS, SAFE, UNAIDED, Series

OPERATIONS = (("+", "-", "*", "/"), ("+", "*"))
"""The rules of the two addition files, in order."""
STYLES = {"safe": "-", "paper": "--"}
TRUE_LINES = 8


def plot(results: Results, folder: Path) -> list[Path]:
    """Write the figures that have any results."""
    written = []
    for number, draw in ((2, _figure_2), (5, _figure_5), (6, _figure_6), (7, _figure_7)):
        figure = draw(results)
        if drawn := [axes for axes in figure.axes if axes.lines]:
            for axes in drawn:
                axes.legend(fontsize=7, frameon=False)
                axes.spines[["top", "right"]].set_visible(False)
            written.append(folder / f"figure{number}.png")
            figure.savefig(written[-1], dpi=80)
    return written


def _figure_2(results: Results) -> Figure:
    figure, (axes,) = _panels(1, 1)
    _by_wrong_rules(axes, results, (BASELINE, *UNAIDED), 1 / TRUE_LINES)
    axes.set(xlabel="wrong rules for each true one", ylabel="accuracy, %")
    return figure


def _figure_5(results: Results) -> Figure:
    figure, panels = _panels(2, 3)
    for row, problem in enumerate(SUMS):
        weights, counts, times = panels[3 * row : 3 * row + 3]
        for method, style in STYLES.items():
            if not (steps := results.values(problem, method, "step")):
                continue
            learned = np.array(results.values(problem, method, "weights"))
            for n, name in enumerate(OPERATIONS[row]):
                _band(weights, steps[0], learned[..., n].T, f"{name} {method}", f"C{n}{style}")
            _by_step(counts, results, problem, method, "explanations", method, f"C0{style}")
            _by_step(times, results, problem, method, "step_seconds", method, f"C0{style}", 1000)
        titles = ("rule weight", "explanations left by Eq. 5", "milliseconds a step")
        for axes, title in zip((weights, counts, times), titles, strict=True):
            axes.set(xlabel="step", ylabel=title, title=("1 digit", "2 digits")[row], ylim=0)
    return figure


def _figure_6(results: Results) -> Figure:
    figure, panels = _panels(1, 2)
    tested = {"the rules as given": UNAIDED, "the true rules alone": RIVALS}
    for axes, (title, rivals) in zip(panels, tested.items(), strict=True):
        _by_wrong_rules(axes, results, (BASELINE, *rivals, *SAFE), 1)
        axes.set(xlabel="wrong rules", ylabel="accuracy, %", title=f"rivals tested with {title}")
    return figure


def _figure_7(results: Results) -> Figure:
    figure, (times, auroc) = _panels(1, 2)
    for method, style in STYLES.items():
        for n, (problem, wrong) in enumerate(zip(BOARDS, WRONG_RULES, strict=True)):
            name, line = f"{wrong} wrong, {method}", f"C{n}{style}"
            _by_step(times, results, problem, method, "step_seconds", name, line, 1000)
            _by_step(auroc, results, problem, method, "auroc", name, line)
    times.set(xlabel="step", ylabel="milliseconds a step", ylim=0)
    auroc.set(xlabel="step", ylabel="AUROC of the rule weights", ylim=(0.5, 1.02))
    return figure


def _panels(rows: int, columns: int) -> tuple[Figure, list[Axes]]:
    figure = Figure((4.2 * columns, 3.1 * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def _by_wrong_rules(axes: Axes, results: Results, series: Sequence[Series], unit: float) -> None:
    for n, one in enumerate(series):
        found = {
            wrong * unit: 100 * np.array(values)
            for wrong, problem in zip(WRONG_RULES, BOARDS, strict=True)
            if (values := results.values(problem, one.method, one.key))
        }
        _band(axes, list(found), list(found.values()), one.name, f"C{n}.-")
    axes.set_ylim(top=101)


def _by_step(
    axes: Axes,
    results: Results,
    problem: str,
    method: str,
    key: str,
    name: str,
    line: str,
    scale: float = 1,
) -> None:
    if curves := results.values(problem, method, key):
        steps = results.values(problem, method, "step")[0]
        _band(axes, steps, scale * np.array(list(zip(*curves, strict=False))), name, line)


def _band(axes: Axes, x: Sequence[float], seeds: Any, name: str, line: str) -> None:
    """`seeds` holds the values of all the seeds at each x."""
    if not len(seeds):
        return
    x, mean = x[: len(seeds)], np.array([np.mean(values) for values in seeds])
    deviation = np.array([np.std(values, ddof=len(values) > 1) for values in seeds])
    (drawn,) = axes.plot(x, mean, line, label=name)
    axes.fill_between(x, mean - deviation, mean + deviation, color=drawn.get_color(), alpha=0.12)
