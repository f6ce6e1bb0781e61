"""The engine that enumerates: weighted model counting over the rows of the indicator matrices."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor

from abl import logspace
from abl.inference.base import Engine, Marginals, Sums
from abl.inference.completions import Completions
from abl.inference.contraction import Gradient, KroneckerFactors, slices
from abl.inference.firings import NEGLIGIBLE, Firings
from abl.inference.indicator import IndicatorRows
from abl.kb.arrays import Bools, Floats, Ints, distinct, distinct_rows, first_equal, ragged
from abl.kb.matrices import Matrices
from abl.tensors import constant

CHUNK_TERMS = 1 << 22


class MatrixEngine(Engine):
    """Worlds in which the same rows derive labels share a *pattern*, and so a total.

    A *case* is a row within a pattern. Each step computes a value per case and per pattern, and
    the slices sum these over the worlds. Position 0 of both stands for padding.
    """

    def __init__(
        self, matrices: Matrices, sizes: Sequence[int], table: Completions, default: str | None
    ) -> None:
        super().__init__()
        self.matrices, self.sizes, self.table, self.default = matrices, sizes, table, default
        self.labels, self.static = matrices.labels, True
        self.label_index = {label: index for index, label in enumerate(matrices.labels)}
        self.approximation = table.approximation
        self.halves = KroneckerFactors(sizes)
        self.rows = IndicatorRows(matrices)
        self.log_prior = constant(np.append(np.log(table.probability), -np.inf), torch.float64)

        allowed = np.flatnonzero(matrices.allowed)
        patterns, pattern = _patterns(matrices, allowed)
        cases, case = distinct(pattern[matrices.world] * len(matrices.rows) + matrices.row)
        self.pattern_any = constant(patterns[:, 0])
        self.pattern_rows = constant(patterns[:, 1:].T)
        self.case_row = constant(cases % len(matrices.rows) + 1)
        self.case_pattern = constant(cases // len(matrices.rows))

        # A slice for each context and label that can be explained, and a last one that is empty.
        context, z = np.divmod(matrices.world.astype(np.int64), math.prod(sizes))
        self.slice_keys, slice_of = distinct(context * len(matrices.labels) + matrices.label)
        shape = self.halves.shape
        self.explaining = slices(shape, len(self.slice_keys) + 1, slice_of, z, case + 1)
        context, z = np.divmod(allowed, math.prod(sizes))
        self.allowing = slices(shape, len(matrices.allowed), context, z, pattern[allowed] + 1)

    def encode(self, rows: Ints, labels: Sequence[str | None]) -> Tensor:
        """[example, (slice_of, context, completion), completions of the row]."""
        counts = self.table.counts[rows, None]
        steps = np.arange(counts.max(initial=1))
        completion = self.table.starts[rows, None] + np.minimum(steps, counts - 1)
        context = self.table.context[completion]
        label = self._indices(labels)[:, None]
        key = np.where(label < 0, -1, context * len(self.label_index) + label)
        slice_of = np.searchsorted(self.slice_keys, key)
        slice_of[np.append(self.slice_keys, -2)[slice_of] != key] = len(self.slice_keys)
        completion = np.where(steps < counts, completion, len(self.log_prior) - 1)
        return torch.from_numpy(np.stack([slice_of, context, completion], 1))

    def sums(
        self, log_p: Tensor, weights: Tensor, keys: Tensor, slack: float, *, divided: bool
    ) -> Sums:
        s, none = self._per_row(weights, slack)
        per_case = s.gather(0, self.case_row)
        if divided:
            total = (
                s.gather(0, self.pattern_rows.flatten()).view_as(self.pattern_rows).sum(0) + none
            )
            per_case, none = per_case / total.gather(0, self.case_pattern), none / total
        return self._sums(log_p, keys, per_case, none)

    def row_kinds(self) -> Ints | None:
        if (self.table.counts > 1).any():
            return None
        matrices = self.matrices
        labelled_rows = matrices.label.astype(np.int64) * len(matrices.rows) + matrices.row
        table = _by_world(matrices, distinct(labelled_rows)[1])
        table[~matrices.allowed.ravel(), 0] = -1
        return first_equal(table)[self.table.context]

    def is_light(self, keys: Tensor) -> bool:
        both = self.explaining, self.allowing
        return all(
            keys[:, 0].numel() * own.cost <= CHUNK_TERMS and not own.skipping for own in both
        )

    def prepared(
        self, weights: Tensor, keys: Tensor, slack: float, shares: Tensor
    ) -> list[Marginals]:
        if not self.is_light(keys.flatten(0, 1)):
            return super().prepared(weights, keys, slack, shares)
        s, none = self._per_row(weights, slack)
        slice_of, context, completion = keys.unbind(2)
        prior = self.log_prior.take(completion).exp()
        members = self.halves.members.T

        def step(
            derived: Gradient, nothing: Gradient, strict: Tensor, lenient: Tensor, log_p: Tensor
        ) -> tuple[Tensor, Tensor]:
            halves = self.halves.side_by_side(log_p)
            own, other = derived(halves), nothing(halves)
            # Either half accounts for the whole mass.
            twice = (torch.addcmul(own[0], other[0], strict) * halves[0]).sum(-1)
            marginals = own.addcmul_(other, lenient).mul_(halves) @ members
            return twice / 2, marginals.view_as(log_p)

        steps = zip(
            self.explaining.gradients(_padded(s.gather(0, self.case_row)), slice_of, prior),
            self.allowing.gradients(_padded(none), context, prior),
            *shares[..., None].unbind(1),
            strict=True,
        )
        return [partial(step, *each) for each in steps]

    def allowed(self, log_p: Tensor, weights: Tensor, keys: Tensor) -> Tensor:
        ones = weights.new_ones(len(self.pattern_any))
        return self._sums(log_p, keys, weights.new_zeros(len(self.case_row)), ones).nothing

    def _per_row(self, weights: Tensor, slack: float) -> tuple[Tensor, Tensor]:
        """s(z, y) for each row after a zero, and none(z) for each pattern."""
        s, all_off = self.rows.equation_1(weights)
        return _padded(s), all_off.gather(0, self.pattern_any) + slack

    def _sums(self, log_p: Tensor, keys: Tensor, per_case: Tensor, per_pattern: Tensor) -> Sums:
        left, right = self.halves(log_p)
        slice_of, context, completion = keys.unbind(1)
        derived = self.explaining(left, right, _padded(per_case), slice_of)
        nothing = self.allowing(left, right, _padded(per_pattern), context)
        sums = torch.stack([derived, nothing])
        if keys.shape[2] > 1:
            return Sums(*logspace.log((sums * self.log_prior[completion].exp()).sum(-1)))
        return Sums(*logspace.log(sums.squeeze(-1)))

    def firings(
        self, log_p: Tensor, weights: Tensor, rows: Ints, least: float = NEGLIGIBLE
    ) -> list[Firings]:
        cost = max(self.allowing.cost, math.prod(self.sizes) // 16) * self.table.counts.max()
        size = max(1, CHUNK_TERMS // int(cost))
        chunks = [slice(first, first + size) for first in range(0, len(rows), size)]
        chances, log_allowed = zip(
            *(self._readings(log_p[c], rows[c], least) for c in chunks), strict=True
        )
        return [Firings.of(vstack(chances, "csr"), np.concatenate(log_allowed), self.rows)]

    def likeliest(self, log_p: Tensor, on: Bools, row: int, label: str | None) -> Ints | None:
        fits = self.accepted(on, label)[self.contexts(row)].any(0)
        score = np.where(fits, self._joint(log_p[None])[0], 0)
        if not score.any():
            return None
        return np.array(np.unravel_index(score.argmax(), self.sizes), int)

    def explanations(self, on: Bools, row: int, label: str | None) -> Ints:
        fits = self.accepted(on, label)[self.contexts(row)].any(0)
        return np.column_stack(np.unravel_index(np.flatnonzero(fits), self.sizes))

    def accepted(self, on: Bools, label: str | None) -> Bools:
        """[context, z]: whether the trusted rules allow z and the rules in `on` reach `label`."""
        matrices = self.matrices
        if label is None:
            return matrices.allowed
        derived = self.rows.equation_1(self.log_prior.new_tensor(on))[0].cpu().numpy() > 0.5
        fits: Bools = matrices.allowed.ravel() & ~derived[matrices.any_row]
        fits &= label == self.default
        own = (matrices.label == self._indices([label])) & derived[matrices.row]
        fits[matrices.world[own]] = True
        return fits.reshape(matrices.allowed.shape)

    def contexts(self, row: int) -> Ints:
        """One for each way to fill in the row's empty cells."""
        start = self.table.starts[row]
        return self.table.context[start : start + self.table.counts[row]]

    def _joint(self, log_p: Tensor) -> Floats:
        left, right = self.halves(log_p)
        joint: Tensor = left[:, :, None] * right[:, None, :]
        return joint.flatten(1).cpu().numpy()

    def _readings(self, log_p: Tensor, rows: Ints, least: float) -> tuple[csr_array, Floats]:
        """[example, world]: P(z | x), given that the trusted rules allow z. And the logarithm of
        the chance that they do."""
        example, completion = self.table.of(rows)
        context = self.table.context[completion]
        keys = self.encode(rows, [None] * len(rows)).to(log_p.device)
        log_allowed = self.allowed(log_p, log_p.new_zeros(0), keys).cpu().numpy()
        share = self.table.probability[completion] / np.exp(log_allowed)[example]
        left, right = (half.cpu().numpy()[example] for half in self.halves(log_p))
        # A reading is no likelier than either of its halves, which rules out most at once.
        (owner, first), (_, second) = likely = [
            np.nonzero(half * share[:, None] > least) for half in (left, right)
        ]
        counts = np.bincount(likely[1][0], minlength=len(example))
        pair, place = ragged(counts[owner])
        owner, first = owner[pair], first[pair]
        second = second[(np.cumsum(counts) - counts)[owner] + place]
        world = (context[owner] * left.shape[1] + first) * right.shape[1] + second
        p = left[owner, first] * right[owner, second] * share[owner]
        kept = (p > least) & self.matrices.allowed.ravel()[world]
        at = (example[owner[kept]], world[kept])
        return csr_array((p[kept], at), (len(rows), self.matrices.allowed.size)), log_allowed

    def _indices(self, labels: Sequence[str | None]) -> Ints:
        return np.array([self.label_index.get(label or "", -1) for label in labels], int)


def _padded(values: Tensor) -> Tensor:
    return torch.nn.functional.pad(values, (1, 0))


def _patterns(matrices: Matrices, allowed: Ints) -> tuple[Ints, Ints]:
    """Each pattern's row for any label and then its labels' rows plus one; each world's pattern."""
    table = _by_world(matrices, matrices.row)
    patterns, position = distinct_rows(table[allowed])
    pattern = np.zeros(len(table), np.int64)
    pattern[allowed] = position
    return patterns, pattern


def _by_world(matrices: Matrices, keys: Ints) -> Ints:
    """For each world: its row for any label, and then its explanations' keys plus one, in order."""
    order = np.argsort(matrices.world.astype(np.int64) * (keys.max(initial=0) + 1) + keys)
    world, place = ragged(np.bincount(matrices.world, minlength=matrices.allowed.size))
    table = np.zeros((matrices.allowed.size, place.max(initial=0) + 2), np.int32)
    table[:, 0] = matrices.any_row
    table[world, place + 1] = keys[order] + 1
    return table
