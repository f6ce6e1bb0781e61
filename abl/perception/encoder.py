"""From the images of an example to a distribution over each of its perceived symbols."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from abl.inference.contraction import constant
from abl.kb.errors import AblError
from abl.kb.rules import Rules
from abl.loss import pad_values
from abl.networks import Architecture


class Perception(nn.Module):
    """One network for each group of symbols that share their values.

    With `outputs`, each network gives that many features instead of a logit for each value.
    """

    def __init__(
        self,
        rules: Rules,
        perceived: Sequence[int],
        architecture: Architecture,
        channels: int,
        outputs: int | None = None,
    ) -> None:
        super().__init__()
        self.groups = rules.sharing(perceived)
        self.size = architecture.size
        self.widths = [
            outputs or len(rules.symbols[perceived[group[0]]].values or ()) for group in self.groups
        ]
        self.networks = nn.ModuleList(architecture.build(channels, w) for w in self.widths)
        self.readouts = nn.ModuleList(Readout(width) for width in self.widths)
        self.absent = [
            None if outputs else rules.symbols[perceived[g[0]]].absent for g in self.groups
        ]
        self.by_group = constant([position for group in self.groups for position in group])
        self.in_order = constant(self.by_group.argsort())
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        """[example, symbol, channel, row, column] to logits [example, symbol, value]."""
        if len(self.groups) == 1:
            return self._read(0, images)
        parts = images.index_select(1, self.by_group).split([len(g) for g in self.groups], 1)
        logits = [pad_values(self._read(n, part), max(self.widths)) for n, part in enumerate(parts)]
        return torch.cat(logits, 1).index_select(1, self.in_order)

    def _read(self, group: int, images: Tensor) -> Tensor:
        flat = images.flatten(0, 1)
        if flat.shape[-1] != self.size:
            flat = nn.functional.interpolate(flat, (self.size, self.size), mode="bilinear")
        logits: Tensor = self.networks[group](flat.contiguous(memory_format=torch.channels_last))
        if getattr(logits, "shape", None) != (len(flat), self.widths[group]):
            raise AblError(
                f"the network must return a tensor [{len(flat)} images, {self.widths[group]} "
                f"outputs], not {list(getattr(logits, 'shape', [])) or type(logits).__name__}"
            )
        logits = self.readouts[group](logits)
        if (absent := self.absent[group]) is not None:  # An image always shows something.
            logits[:, absent] = -math.inf
        return torch.unflatten(logits, 0, images.shape[:2])


class Readout(nn.Module):
    """A fixed affine map of a network's outputs, which the race sets and gradients do not."""

    SPREAD = 2.0

    def __init__(self, width: int) -> None:
        super().__init__()
        self.matrix, self.shift = nn.Buffer(torch.eye(width)), nn.Buffer(torch.zeros(width))
        self.standardising = False
        """If set, each training batch is centred and given a fixed spread. The network then has
        to tell images apart before the labels give it a reason to."""

    def forward(self, logits: Tensor) -> Tensor:
        if not (self.standardising and self.training):
            return torch.addmm(self.shift, logits, self.matrix)
        mean = logits.mean(0)
        scale = self.SPREAD * ((logits - mean).square().mean() + 1e-8).rsqrt()
        with torch.no_grad():
            self.matrix.diagonal().lerp_(scale.expand_as(mean), 0.2)
            self.shift.lerp_(-mean * scale, 0.2)
        return (logits - mean) * scale

    def rename(self, order: list[int]) -> None:
        """What was read as value `order[v]` is read as `v` from now on."""
        self.matrix.copy_(self.matrix[:, order])
        self.shift.copy_(self.shift[order])
