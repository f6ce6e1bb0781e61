"""Every form of the sum over factor slices, against writing it out."""

import numpy as np
import pytest
import torch

from abl.inference import contraction
from abl.inference.contraction import DenseSlices, SparseSlices


@pytest.mark.parametrize("form", [DenseSlices, SparseSlices])
@pytest.mark.parametrize("long", [False, True], ids=["padded", "trimmed or unpadded"])
def test_sums_and_gradients(monkeypatch, form, long):
    if long:
        monkeypatch.setattr(contraction, "LONG_SLICE", 0)
    random, shape, count = np.random.default_rng(0), (12, 10), 80
    used = (10 * np.arange(0, 12, 2)[:, None] + np.arange(5)).ravel()
    factor_slice = np.concatenate([np.full(len(used), 7), np.arange(8, 40)])
    z = np.concatenate([used, random.choice(used, 32)])
    value = random.integers(1, 6, len(z))
    summer = form(shape, count, factor_slice, z, value)
    assert summer.skipping == long

    left, right, values = inputs = [
        torch.tensor(random.random(size), requires_grad=True)
        for size in ((2, 3, 12), (2, 3, 10), 5)
    ]
    padded, chosen = torch.nn.functional.pad(values, (1, 0)), [[7, 8], [79, 7], [20, 20]]
    terms = left[..., z // 10] * right[..., z % 10] * padded[value]
    expected = (terms[:, :, None] * torch.tensor(np.array(chosen)[..., None] == factor_slice)).sum(
        -1
    )
    found = summer(left, right, padded, torch.tensor(chosen))
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(
            torch.autograd.grad(x.square().sum(), inputs, retain_graph=True)
            for x in (found, expected)
        )
    )


@pytest.mark.parametrize("form", [DenseSlices, SparseSlices])
@pytest.mark.parametrize("static", [False, True], ids=["as on a CPU", "as on a GPU"])
def test_gradients_by_hand(monkeypatch, form, static):
    random, shape = np.random.default_rng(0), (6, 5)
    factor_slice, z = np.divmod(random.permutation(4 * 30)[:50], 30)
    summer = form(shape, 6, factor_slice, z, random.integers(1, 6, 50))
    values, shares = torch.tensor([0, *random.random(5)]), torch.tensor(random.random((4, 3, 2)))
    chosen = torch.tensor(random.integers(6, size=(4, 3, 2)))
    monkeypatch.setattr(torch.Tensor, "is_cpu", not static)
    for step, gradient in enumerate(summer.gradients(values, chosen, shares)):
        halves = torch.tensor(random.random((2, 3, 11)), requires_grad=True)
        total = (summer(*halves.split(shape, -1), values, chosen[step]) * shares[step]).sum()
        torch.testing.assert_close(gradient(halves.detach()), *torch.autograd.grad(total, halves))
