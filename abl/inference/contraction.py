"""Sums of p(z) times a value that depends on z, for tables of z that are fixed in advance.

p(z) factorises, so it is the outer product of two short vectors, one for each half of the
symbols. A *factor slice* lists some z and, for each, the position of its value in a vector that
changes from step to step. On a GPU, every operation has static shapes and none waits for the
device.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from abl import logspace
from abl.kb.arrays import Ints, ragged
from abl.tensors import constant

MATMUL_ADVANTAGE, GATHER_COST = 20, 6
"""Against an elementwise product: about how much faster a term of a matrix product is, and how
much slower a gathered one."""
LONG_SLICE = 4096
"""Past this many terms, it pays to skip what is padding or never allowed."""

Gradient = Callable[[Tensor], Tensor]
"""Of one batch's sums over slices, by the two halves side by side, [n, example, left + right]."""


class KroneckerFactors(nn.Module):
    """p(z) for each joint value of the first symbols, and for each of the rest."""

    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__()
        cut = min(
            range(len(sizes), -1, -1), key=lambda i: math.prod(sizes[:i]) + math.prod(sizes[i:])
        )
        self.shape = [math.prod(sizes[:cut]), math.prod(sizes[cut:])]
        members = np.zeros((len(sizes), max(sizes, default=0), sum(self.shape)))
        for first, part, offset in ((0, sizes[:cut], 0), (cut, sizes[cut:], self.shape[0])):
            for symbol, values in enumerate(np.indices(part), first):
                members[symbol, values.ravel(), offset + np.arange(values.size)] = 1
        self.members = constant(members.reshape(-1, sum(self.shape)), torch.float64)

    def forward(self, log_p: Tensor) -> list[Tensor]:
        """[..., symbol, value] to [..., left] and [..., right]."""
        return list(self.side_by_side(logspace.finite(log_p)).split_with_sizes(self.shape, -1))

    def side_by_side(self, log_p: Tensor) -> Tensor:
        return (log_p.flatten(-2) @ self.members).exp()


class DenseSlices(nn.Module):
    """Few or full slices: sum them all in one matrix product, then pick."""

    def __init__(
        self, shape: Sequence[int], count: int, slice_of: Ints, z: Ints, value: Ints
    ) -> None:
        super().__init__()
        self.shape, self.count, filled = shape, count, int(slice_of.max(initial=0)) + 1
        table = np.zeros((shape[0], filled, shape[1]), np.int64)
        table[z // shape[1], slice_of, z % shape[1]] = value
        rows, columns = np.flatnonzero(table.any((1, 2))), np.flatnonzero(table.any((0, 1)))
        self.skipping = len(z) > LONG_SLICE and 2 * len(rows) * len(columns) < math.prod(shape)
        if self.skipping:
            self.rows, self.columns = constant(rows), constant(columns)
            table = table[rows][:, :, columns]
        self.table, self.cost = constant(table.ravel()), count * shape[1] + shape[0]

    def forward(self, left: Tensor, right: Tensor, values: Tensor, slices: Tensor) -> Tensor:
        """`slices` is [example, k] and the result [..., example, k]. `values[0]` must be zero."""
        if self.skipping:
            left, right = left.index_select(-1, self.rows), right.index_select(-1, self.columns)
        table = values.gather(0, self.table).view(left.shape[-1], -1)
        halfway = torch.unflatten(left @ table, -1, (-1, right.shape[-1]))
        sums = (halfway * right.unsqueeze(-2)).sum(-1)
        sums = nn.functional.pad(sums, (0, self.count - sums.shape[-1]))
        return sums.gather(-1, slices.expand(*sums.shape[:-1], -1))

    def gradients(self, values: Tensor, slices: Tensor, shares: Tensor) -> list[Gradient]:
        """For each step of `slices`, [step, example, k], which are added up in these shares."""
        table = values.gather(0, self.table).view(self.shape[0], -1)
        chosen = shares.new_zeros(*slices.shape[:2], self.count).scatter_add_(-1, slices, shares)
        transposed = table.T

        def gradient(chosen: Tensor, halves: Tensor) -> Tensor:
            left, right = halves.split_with_sizes(self.shape, -1)
            by_left = (right.unsqueeze(-2) * chosen).flatten(-2) @ transposed
            by_right = (left @ table).view(*right.shape[:-1], -1, right.shape[-1]) * chosen
            return torch.cat([by_left, by_right.sum(-2)], -1)

        filled = table.shape[1] // self.shape[1]
        return [partial(gradient, step) for step in chosen[..., :filled, None]]


class SparseSlices(nn.Module):
    """Many thin slices: gather each example's own terms, padded to the longest slice."""

    def __init__(
        self, shape: Sequence[int], count: int, slice_of: Ints, z: Ints, value: Ints
    ) -> None:
        super().__init__()
        order = np.argsort(slice_of, kind="stable")
        terms = np.stack([z // shape[1], z % shape[1], value], 1)[order]
        lengths = np.bincount(slice_of, minlength=count)
        self.terms = constant(np.pad(terms, ((1, 0), (0, 0))))
        self.bounds = constant(np.stack([np.cumsum(lengths) - lengths + 1, lengths], 1))
        self.steps = constant(np.arange(max(1, lengths.max())))
        self.shape = shape
        self.skipping = lengths.max() > max(LONG_SLICE, 16 * lengths.mean())
        self.cost = (1 if self.skipping else 4) * len(self.steps) + sum(shape)

    def forward(self, left: Tensor, right: Tensor, values: Tensor, slices: Tensor) -> Tensor:
        if self.skipping and slices.is_cpu:
            return self._unpadded(left, right, values, slices)
        at_left, at_right, value = self._padded_terms(slices)
        lead = (*left.shape[:-1], -1)
        p = left.gather(-1, at_left.expand(lead)) * right.gather(-1, at_right.expand(lead))
        terms = p * values.gather(0, value.flatten()).view_as(value)
        return terms.view(*lead[:-1], slices.shape[1], -1).sum(-1)

    def gradients(self, values: Tensor, slices: Tensor, shares: Tensor) -> list[Gradient]:
        steps, examples, width = slices.shape
        owner, at_left, at_right, value = self._listed(slices)
        places = torch.arange(slices.numel(), device=slices.device)
        offset = (places // width % examples * sum(self.shape)).take(owner)
        ends = torch.stack([offset + at_left, offset + self.shape[0] + at_right])
        factor = values.take(value) * shares.take(owner)

        def gradient(ends: Tensor, factor: Tensor, halves: Tensor) -> Tensor:
            flat = halves.flatten(1)
            result, (one, other) = torch.zeros_like(flat), ends[:, None].expand(2, len(flat), -1)
            result.scatter_add_(1, one, flat.gather(1, other) * factor)
            return result.scatter_add_(1, other, flat.gather(1, one) * factor).view_as(halves)

        sizes = [len(owner) // steps] * steps
        if slices.is_cpu:
            sizes = self.bounds[:, 1].take(slices).sum((1, 2)).tolist()
        parts = zip(ends.split_with_sizes(sizes, 1), factor.split_with_sizes(sizes), strict=True)
        return [partial(gradient, *step) for step in parts]

    def _padded_terms(self, slices: Tensor) -> tuple[Tensor, ...]:
        start, length = nn.functional.embedding(slices, self.bounds).split(1, -1)
        chosen = ((start + self.steps) * (self.steps < length)).flatten(1)
        return nn.functional.embedding(chosen, self.terms).unbind(-1)

    def _listed(self, slices: Tensor) -> list[Tensor]:
        """The terms of these slices end to end, after the position in `slices` of each one's own.
        A CPU needs no static shapes, and so no padding."""
        if not slices.is_cpu:
            owner = torch.arange(slices.numel() * len(self.steps), device=slices.device)
            return [owner // len(self.steps), *map(torch.flatten, self._padded_terms(slices))]
        start, length = self.bounds[slices.flatten()].numpy().T
        owners, place = ragged(length)
        terms = self.terms.numpy().take(start[owners] + place, 0)
        return [torch.from_numpy(owners), *torch.from_numpy(terms).unbind(1)]

    def _unpadded(self, left: Tensor, right: Tensor, values: Tensor, slices: Tensor) -> Tensor:
        owner, at_left, at_right, value = self._listed(slices)
        example, lead = owner // slices.shape[1], (*left.shape[:-2], -1)
        p = values.gather(0, value)
        for half, at in ((left, at_left), (right, at_right)):
            p = p * half.flatten(-2).gather(-1, (example * half.shape[-1] + at).expand(lead))
        sums = p.new_zeros(*lead[:-1], slices.numel()).scatter_add(-1, owner.expand(lead), p)
        return torch.unflatten(sums, -1, slices.shape)


def slices(
    shape: Sequence[int], count: int, slice_of: Ints, z: Ints, value: Ints
) -> DenseSlices | SparseSlices:
    """Whichever form is cheaper for these terms."""
    longest = np.bincount(slice_of, minlength=1).max()
    dense = count * shape[1] * (1 + shape[0] / MATMUL_ADVANTAGE) <= GATHER_COST * (longest + 10)
    return (DenseSlices if dense else SparseSlices)(shape, count, slice_of, z, value)


class Incidence(nn.Module):
    """A constant matrix of zeros and ones that multiplies a vector."""

    DENSE_LIMIT = 1 << 20

    def __init__(self, matrix: csr_array) -> None:
        super().__init__()
        self.sparse = math.prod(matrix.shape) > self.DENSE_LIMIT
        if self.sparse:
            self.matrix, self.transposed = _csr(matrix), _csr(matrix.T.tocsr())
        else:
            self.matrix = constant(matrix.toarray(), torch.float64)

    def forward(self, vector: Tensor) -> Tensor:
        if self.sparse:
            product: Tensor = _SparseProduct.apply(self.matrix, self.transposed, vector)  # type: ignore[no-untyped-call]
            return product
        return self.matrix @ vector


def _csr(matrix: csr_array) -> Tensor:
    parts = (matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data * 1.0)
    starts, columns, ones = map(torch.from_numpy, parts)
    with warnings.catch_warnings(action="ignore"):  # Torch calls the format "beta".
        sparse = torch.sparse_csr_tensor(starts, columns, ones, matrix.shape)
    return nn.Buffer(sparse, persistent=False)


class _SparseProduct(torch.autograd.Function):
    """Torch would transpose the matrix anew in every backward pass."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, transposed: Tensor, vector: Tensor) -> Tensor:
        ctx.transposed = transposed
        return matrix @ vector

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, None, Tensor]:
        return None, None, ctx.transposed @ gradients[0].contiguous()
