"""The images of examples, a batch at a time."""

import numpy as np
import torch
from torch import Tensor

from abl.data.examples import Pixels
from abl.kb.arrays import Ints

DEVICE_BYTES = 2 << 30
"""Larger sets of images stay where they are, which may be on disk."""


class Feed:
    """`slots` is [example, perceived symbol]. Where it is -1, the symbol's other images stand
    in by turns, so that a batch's mean stays typical."""

    def __init__(self, pixels: Pixels, slots: Ints, device: torch.device) -> None:
        self.pixels, self.slots, self.device = pixels, slots.clip(min=0), device
        for column, missing in zip(self.slots.T, (slots < 0).T, strict=True):
            column[missing] = np.resize(column[~missing], missing.sum())
        self.resident = pixels.nbytes <= DEVICE_BYTES
        if self.resident:
            used, position = np.unique(self.slots, return_inverse=True)
            self._pixels = torch.from_numpy(np.asarray(pixels[used])).to(device)
            self._slots = torch.from_numpy(position.reshape(slots.shape)).to(device)

    def __len__(self) -> int:
        return len(self.slots)

    def bytes(self, examples: Tensor) -> Tensor:
        """[example, symbol, channel, row, column]. Waits for the device unless `resident`."""
        if self.resident:
            slots = self._slots.index_select(0, examples)
            return torch.unflatten(self._pixels.index_select(0, slots.flatten()), 0, slots.shape)
        batch = np.asarray(self.pixels[self.slots[examples.cpu().numpy()]])
        return torch.from_numpy(batch).to(self.device)

    def in_order(self, chosen: Ints) -> list[Tensor]:
        """Batches of positions, each of about half a million pixels."""
        size = max(1, 500_000 // (self.slots.shape[1] * self.pixels[0].size))
        return list(torch.from_numpy(chosen).to(self.device).split(size))


def as_floats(images: Tensor) -> Tensor:
    """Bytes are pixels. A text's features or tokens pass as they are."""
    return images * (1 / 255) if images.dtype == torch.uint8 else images
