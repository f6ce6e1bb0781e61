"""Networks that read one image, by name.

Each takes floats from 0 to 1, [image, channel, row, column], and returns [image, output].
"""

import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass

from torch import nn

from abl.kb.errors import AblError


@dataclass(frozen=True)
class Architecture:
    build: Callable[[int, int], nn.Module]
    """From the number of input channels and of outputs."""
    size: int
    """The side of the square images that it reads."""
    learning_rate: float = 3e-3


def lenet5(channels: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(channels, 6, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(6, 16, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(256, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, outputs)),
    )


def convnet(channels: int, outputs: int) -> nn.Module:
    """Slower than LeNet-5, and more accurate."""

    def block(inputs: int, width: int, *pool: nn.Module) -> list[nn.Module]:
        return [nn.Conv2d(inputs, width, 3, bias=False), *pool, nn.BatchNorm2d(width), nn.ReLU()]

    return nn.Sequential(
        *(block(channels, 24) + block(24, 32, nn.MaxPool2d(2))),
        *(block(32, 48) + block(48, 64, nn.MaxPool2d(2))),
        *(nn.Flatten(), nn.Linear(1024, 128), nn.ReLU(), nn.Linear(128, outputs)),
    )


BUILT_IN = {"lenet5": Architecture(lenet5, 28), "convnet": Architecture(convnet, 28)}


def architecture(name: str) -> Architecture:
    if name in BUILT_IN:
        return BUILT_IN[name]
    raise AblError(name)
