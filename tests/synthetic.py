"""Small tasks that a network learns in a second."""

import subprocess

import numpy as np

from abl import Examples
from abl.data.images import ImageArray

SUMS = """\
symbol(left, [0, 1, 2]).
symbol(right, [0, 1, 2]).
0.5 :: target(Y) :- left(A), right(B), Y is A + B.
0.5 :: target(Y) :- left(A), right(B), Y is A * B.
"""


def glyphs(classes, seed=0):
    """A bar whose height in the picture is the class, on noise."""
    images = np.random.default_rng(seed).integers(0, 60, (len(classes), 1, 28, 28), np.uint8)
    for image, number in zip(images, classes, strict=True):
        image[0, 3 + 9 * number : 7 + 9 * number, 4:24] = 255
    return images


def pairs(count, seed=0, *, reveal=False, label=lambda a, b: a + b):
    digits = np.random.default_rng(seed).integers(3, size=(count, 2))
    return Examples(
        digits.astype(float) if reveal else np.full(digits.shape, np.nan),
        np.arange(digits.size).reshape(digits.shape),
        [str(label(a, b)) for a, b in digits.tolist()],
        ImageArray(glyphs(digits.ravel(), seed)),
    )


def observed(values, targets):
    values = np.asarray(values, float)
    return Examples(values, np.full(values.shape, -1), list(targets))


def swipl(path, goal, *options):
    """What a goal prints in bare SWI-Prolog, after the file has loaded without a complaint."""
    command = ["swipl", "--on-error=status", "--on-warning=status", *options, "-g", goal]
    done = subprocess.run(
        [*command, "-t", "halt", str(path)], capture_output=True, encoding="utf-8", check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout
