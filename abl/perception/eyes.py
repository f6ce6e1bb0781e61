"""How the images of any examples reach a network."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from abl.data.examples import Examples, ImageFormat
from abl.kb.errors import AblError
from abl.perception.encoder import Perception
from abl.perception.feed import Feed
from abl.training.abduction import Cells


@dataclass(frozen=True)
class Eyes:
    """Which symbols come as images, in what format, and where they are computed on."""

    perceived: list[int]
    sizes: list[int]
    format: ImageFormat | None
    device: torch.device

    def feed(self, examples: Examples) -> Feed:
        assert self.format
        blank = np.zeros((1, self.format.channels, self.format.size, self.format.size), np.uint8)
        pixels = examples.images.pixels(self.format, examples.slots) if examples.images else blank
        return Feed(pixels, examples.slots[:, self.perceived], self.device)

    def cells(self, examples: Examples) -> Cells:
        return Cells(examples, self.perceived, self.sizes).to(self.device)

    def read(self, perception: Perception | None, examples: Examples) -> Tensor:
        """[example, perceived symbol, value]: log probabilities."""
        if perception is None:
            return torch.zeros(len(examples), 0, 0, dtype=torch.float64, device=self.device)
        return self.cells(examples).read(perception, self.feed(examples), np.arange(len(examples)))


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if kind not in ("cpu", "cuda") or not (number or "0").isdigit():
        raise AblError(f"the device must be auto, cpu, cuda or cuda:N, not '{name}'")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise AblError(f"torch finds no device '{name}'; `abl doctor` says why")
    return torch.device(name)
