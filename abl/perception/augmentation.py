"""Augmentation of images by random affine maps."""

import math

import torch
from torch import Tensor, nn

from abl.tensors import constant


class RandomAffine(nn.Module):
    """A mild random turn, zoom, shear and shift of each image.

    No pixel of an oblong image moves further than it would in a square of the shorter side.
    """

    def __init__(self, shape: tuple[int, ...], ink: bool) -> None:
        super().__init__()
        self.padding = "zeros" if ink else "border"
        rows, columns = shape[-2:]
        sides = [(torch.arange(size) * 2 + 1) / size - 1 for size in (rows, columns)]
        y, x = torch.meshgrid(*sides, indexing="ij")
        points = torch.stack([x, y, torch.ones_like(x)], -1)
        axes = torch.diag(min(rows, columns) / torch.tensor([columns, rows]))
        # The grid is linear in the six numbers of an affine map, so one product gives it.
        basis = torch.einsum("hwk,ab->akhwb", points, axes).reshape(6, -1)
        reach = torch.tensor([0.1, math.radians(9), 0.12, math.radians(9), 0.1, 0.12])
        self.basis = constant(reach[:, None] * basis, torch.float32)
        self.identity = constant(points[..., :2].flatten(), torch.float32)

    def forward(self, images: Tensor, noise: Tensor) -> Tensor:
        """`images` is [example, image, channel, row, column], and `noise` is [example, image, 6],
        from -1 to 1."""
        flat = images.flatten(0, 1)
        grid = torch.addmm(self.identity, noise.flatten(0, 1), self.basis)
        grid = grid.view(len(flat), *flat.shape[2:], 2)
        moved = nn.functional.grid_sample(flat, grid, "bilinear", self.padding, False)
        return moved.view_as(images)
