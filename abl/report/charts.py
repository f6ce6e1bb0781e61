"""Line charts, laid out for the template to draw as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np


@dataclass(frozen=True)
class Line:
    style: str
    """A class in the style sheet."""
    name: str
    xs: Sequence[float]
    ys: Sequence[float]


@dataclass(frozen=True)
class Axis:
    ticks: list[float]
    labels: list[str]
    start: float
    end: float
    """Where the first and the last tick are drawn."""

    def place(self, values: Sequence[float]) -> list[float]:
        placed = np.interp(values, [self.ticks[0], self.ticks[-1]], [self.start, self.end])
        return [round(position, 1) for position in placed.tolist()]

    @property
    def marks(self) -> list[tuple[float, str]]:
        return list(zip(self.place(self.ticks), self.labels, strict=True))


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    lines: list[Line]
    """Later lines lie on top."""
    legend: dict[str, str]
    """What each style stands for."""
    x: Axis
    y: Axis

    WIDTH: ClassVar = 480
    HEIGHT: ClassVar = 220

    def points(self, line: Line) -> str:
        pairs = zip(self.x.place(line.xs), self.y.place(line.ys), strict=True)
        points = [f"{x:g},{y:g}" for x, y in pairs]
        return " ".join(points * 2 if len(points) == 1 else points)  # A lone point is a dot.


def chart(
    title: str,
    caption: str,
    lines: list[Line],
    span: tuple[float, float],
    *,
    unit: str = "",
    x_unit: str = "",
    legend: dict[str, str] | None = None,
) -> Chart:
    """The vertical axis covers `span`, and the horizontal one starts at 0."""
    across, up = ticks(0, max(8, *(line.xs[-1] for line in lines)), 8), ticks(*span, 5)
    x = Axis(across, [f"{tick:,.0f}{x_unit}" for tick in across], 52, Chart.WIDTH - 20)
    y = Axis(up, [f"{tick:,.6g}{unit}" for tick in up], Chart.HEIGHT - 24, 10)
    return Chart(title, caption, lines, legend or {}, x, y)


def ticks(low: float, high: float, most: int) -> list[float]:
    """Round numbers that cover the range in about `most` intervals or fewer."""
    high = high if high > low else low + 1
    least = (high - low) / most
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [float(f"{step * number:.12g}") for number in range(first, last + 1)]
