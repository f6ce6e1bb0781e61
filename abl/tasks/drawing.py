"""Tic-tac-toe boards as a hurried hand would draw them.

A stroke is a row of complex numbers, x + iy, in units of one cell.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from abl.data.examples import Pixels

Strokes = NDArray[np.complex128]

CELL = 28
SCALE = 2
"""Boards are drawn this much larger and then shrunk, which smooths the ink."""
ALONG = np.linspace(-1, 1, 11)
CENTRES = (np.arange(9) % 3 + 0.5) + 1j * (np.arange(9) // 3 + 0.5)


def draw_boards(boards: Sequence[str], random: Generator) -> Pixels:
    """[board, 1, 84, 84] from boards such as `xxxoobbbb`, light on dark."""
    count = len(boards)
    centres = CENTRES + _jitter(random, 0.07, (count, 9))
    crosses = _placed(_crosses(random, (count, 9)), centres[..., None], random)
    noughts = _placed(_noughts(random, (count, 9))[:, :, None], centres[..., None], random)
    grids = np.array([1 + 1.5j, 2 + 1.5j, 1.5 + 1j, 1.5 + 2j]) + _jitter(random, 0.05, (count, 4))
    turn = np.array([1j, 1j, 1, 1]) * np.exp(1j * random.normal(0, 0.03, (count, 4)))
    grids = grids[..., None] + 1.45 * turn[..., None] * _bowed(random, 0.03, (count, 4))
    slips = random.uniform(0, 3, (count, 4, 1)) + 1j * random.uniform(0, 3, (count, 4, 1))
    slips = slips + _jitter(random, 0.1, (count, 4, 1)) * _bowed(random, 0.4, (count, 4))
    tilt = np.exp(1j * random.normal(0, 0.03, count))

    pictures = np.empty((count, 1, 3 * CELL, 3 * CELL), np.uint8)
    for number, board in enumerate(boards):
        marks = {"x": crosses[number], "o": noughts[number]}
        strokes = [grids[number], slips[number, : random.integers(5)]]
        strokes += [marks[mark][cell] for cell, mark in enumerate(board) if mark in marks]
        tilted = (np.concatenate(strokes) - CENTRES[4]) * tilt[number] + CENTRES[4]
        pictures[number, 0] = _inked(tilted, random)
    return pictures


def _jitter(random: Generator, spread: float, shape: tuple[int, ...]) -> Strokes:
    return random.normal(0, spread, shape) + 1j * random.normal(0, spread, shape)


def _bowed(random: Generator, bow: float, shape: tuple[int, ...]) -> Strokes:
    """Strokes from -1 to 1 that bend and waver."""
    bend, waver = random.normal(0, bow, (2, *shape, 1))
    strokes: Strokes = ALONG + 1j * (bend * (1 - ALONG**2) + waver * np.sin(np.pi * ALONG) / 2)
    return strokes


def _crosses(random: Generator, shape: tuple[int, ...]) -> Strokes:
    both = (*shape, 2)
    angles = np.array([1, 3]) * np.pi / 4 + random.normal(0, 0.17, both)
    reach = random.uniform(0.9, 1.35, both) * np.exp(1j * angles)
    arms: Strokes = reach[..., None] * _bowed(random, 0.15, both)
    return arms + _jitter(random, 0.13, (*both, 1))


def _noughts(random: Generator, shape: tuple[int, ...]) -> Strokes:
    """Loops that stop short or overshoot, and drift outward or inward."""
    start, lump = random.uniform(0, 2 * np.pi, (2, *shape, 1))
    angles = start + np.pi * random.uniform(0.85, 1.15, (*shape, 1)) * ALONG
    radius = 1 + random.normal(0, 0.12, (*shape, 1)) * ALONG + 0.1 * np.sin(2 * angles + lump)
    loops: Strokes = radius * np.exp(1j * angles)
    return loops


def _placed(marks: Strokes, centres: Strokes, random: Generator) -> Strokes:
    """Give [board, cell, stroke, point] marks a size, a squeeze and a slant."""
    shape = (*marks.shape[:2], 1, 1)
    squeezed = marks + marks.conj() * _jitter(random, 0.1, shape)
    size = random.uniform(0.17, 0.34, shape) * np.exp(1j * random.normal(0, 0.15, shape))
    placed: Strokes = centres[..., None] + size * squeezed
    return placed


def _inked(strokes: Strokes, random: Generator) -> Pixels:
    """One pen on grainy paper, pressed harder for some strokes than for others."""
    paper = Image.new("L", (3 * CELL * SCALE,) * 2)
    pen, width = ImageDraw.Draw(paper), int(random.integers(2, 6))
    pressures = random.integers(110, 216, len(strokes)).tolist()
    for points, pressure in zip((strokes * CELL * SCALE).view(float), pressures, strict=True):
        pen.line(points.tolist(), fill=pressure, width=width)
    grain = random.integers(0, random.integers(10, 41), (3 * CELL,) * 2, np.uint8)
    inked: Pixels = np.asarray(paper.reduce(SCALE)) + grain
    return inked
