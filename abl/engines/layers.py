"""Run a compiled circuit: a few array calls a layer, with static shapes and no waiting."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from abl import logspace
from abl.engines.contraction import constant
from abl.kb.arrays import Floats
from abl.kb.circuit.compiler import Circuit

SLICE_TERMS = {"cpu": 1 << 18, "other": 1 << 25}
"""Terms evaluated at once, over all examples. On a CPU they then stay in its cache."""
STEEPEST = 1e200
"""A gradient is cut off here, so that multiplying it by a probability of zero gives no NaN."""


class _Layer(NamedTuple):
    terms: slice
    slots: slice
    steps: int


class Evaluator(nn.Module):
    def __init__(self, circuit: Circuit, perceived_inputs: int) -> None:
        super().__init__()
        layers = circuit.layers
        base, slope, rule, constraint = circuit.affine.T
        self.base, self.slope = constant(base, torch.float64), constant(slope, torch.float64)
        self.rule, self.constraint = constant(rule + 1), constant(constraint, torch.float64)
        self.starts = constant(circuit.starts)
        self.automaton, self.state = map(constant, circuit.chosen.T)
        self.operands, self.target = constant(layers.operands), constant(layers.target)
        self.step, self.result = constant(layers.step), int(layers.result[0])
        self.blocks = [len(base), perceived_inputs, len(circuit.chosen), len(circuit.heads)]
        self.inputs = self.slots = sum(self.blocks)
        self.layers, done = [], 0
        for terms, slots, steps in layers.shapes.tolist():
            own = slice(self.slots, self.slots + slots)
            self.layers.append(_Layer(slice(done, done + terms), own, steps))
            done, self.slots = done + terms, own.stop
        self.cost = max(self.slots, done)

    def assemble(
        self, log_p: Tensor, weights: Tensor, contexts: Tensor, heads: Tensor | None, slack: float
    ) -> Tensor:
        """[..., example, input]. `heads` is [..., example, head], by default all ones. A broken
        constraint keeps at least `slack` of its world's mass."""
        own = nn.functional.pad(weights, (1, 0)).index_select(0, self.rule)
        affine = self.base + self.slope * (1 - slack * self.constraint) * own
        chosen = (self.starts[contexts][:, self.automaton] == self.state).double()
        heads = weights.new_ones(self.blocks[3]) if heads is None else heads
        blocks = [affine, log_p.exp().flatten(-2), chosen, heads]
        lead = np.broadcast_shapes(*(block.shape[:-1] for block in blocks))
        return torch.cat([block.expand(*lead, -1) for block in blocks], -1)

    def forward(self, inputs: Tensor) -> Tensor:
        """[..., input] to the logarithm of the circuit's value."""
        if torch.is_grad_enabled() and inputs.requires_grad:
            result: Tensor = _Differentiable.apply(self, inputs)  # type: ignore[no-untyped-call]
            return result
        results = [self._upward(part)[0] for part in self._slices(inputs)]
        return torch.cat(results).view(inputs.shape[:-1])

    @torch.no_grad()
    def with_gradient(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Also the gradient of that logarithm. Times an input, it is the input's posterior."""
        results, gradients = [], []
        for part in self._slices(inputs):
            result, slope, values, scales = self._upward(part)
            results.append(result)
            gradients.append(self._downward(slope, values, scales))
        return torch.cat(results).view(inputs.shape[:-1]), torch.cat(gradients).view_as(inputs)

    @torch.no_grad()
    def best(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """For [example, input]: whether any world has mass, and the inputs of the heaviest."""
        found, used = zip(*map(self._trace_best, self._slices(inputs)), strict=True)
        return torch.cat(found), torch.cat(used)

    def by_weight(self, gradient: Tensor, rules: int) -> Floats:
        """From a gradient [example, input] to [example, rule], by way of the affine inputs."""
        sloped = gradient[:, : self.blocks[0]] * self.slope
        summed = sloped.new_zeros(len(sloped), rules + 1).index_add_(1, self.rule, sloped)
        return summed[:, 1:].cpu().numpy()

    def _slices(self, inputs: Tensor) -> tuple[Tensor, ...]:
        terms = SLICE_TERMS.get(inputs.device.type, SLICE_TERMS["other"])
        size = max(1, terms * math.isqrt(len(self.layers) + 1) // self.cost)
        return torch.split(inputs.reshape(-1, self.inputs), size)

    def _operands(self, values: Tensor, layer: _Layer) -> list[Tensor]:
        return [
            values.gather(1, at.expand(len(values), -1)) for at in self.operands[:, layer.terms]
        ]

    def _upward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor, list[Tensor | None]]:
        """The result, its derivative by the last slot, every slot, and what divided each layer.

        Each step's slots are used by one later step, so its scale is a factor of the result.
        """
        count = len(inputs)
        values = nn.functional.pad(inputs, (0, self.slots - self.inputs))
        log_scale = inputs.new_zeros(count)
        scales: list[Tensor | None] = []
        for layer in self.layers:
            left, right = self._operands(values, layer)
            made = values[:, layer.slots]
            made.scatter_add_(1, self.target[layer.terms].expand(count, -1), left.mul_(right))
            scales.append(None)
            if layer.steps:
                own = slice(layer.slots.start - self.inputs, layer.slots.stop - self.inputs)
                step = self.step[own].expand(count, -1)
                totals = made.new_zeros(count, layer.steps).scatter_add_(1, step, made)
                totals.masked_fill_(totals < 1 / STEEPEST, 1)
                log_scale += totals.log().sum(1)
                made /= (scale := totals.gather(1, step))
                scales[-1] = scale
        value = values[:, self.result]
        positive = value > 1 / STEEPEST
        result = torch.where(positive, value.log() + log_scale, logspace.LOG_TINY)
        slope = torch.where(positive, 1 / value, (log_scale - logspace.LOG_TINY).exp())
        return result, slope.clamp_(max=STEEPEST), values, scales

    def _downward(self, slope: Tensor, values: Tensor, scales: list[Tensor | None]) -> Tensor:
        count, gradient = len(values), torch.zeros_like(values)
        gradient[:, self.result] = slope
        for layer, scale in zip(reversed(self.layers), reversed(scales), strict=True):
            above = gradient[:, layer.slots]
            if scale is not None:
                above = (above / scale).clamp_(max=STEEPEST)
            above = above.gather(1, self.target[layer.terms].expand(count, -1))
            others = reversed(self._operands(values, layer))
            for at, other in zip(self.operands[:, layer.terms], others, strict=True):
                gradient.scatter_add_(1, at.expand(count, -1), other.mul_(above))
        return gradient[:, : self.inputs]

    def _trace_best(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        count = len(inputs)
        values = nn.functional.pad(inputs.log(), (0, self.slots - self.inputs), value=-math.inf)
        winners = []
        for layer in self.layers:
            terms, made = torch.add(*self._operands(values, layer)), values[:, layer.slots]
            target = self.target[layer.terms].expand(count, -1)
            made.scatter_reduce_(1, target, terms, "amax")
            numbers = torch.arange(layer.terms.start, layer.terms.stop, device=terms.device)
            numbers = numbers * (terms == made.gather(1, target))
            first = torch.zeros_like(made, dtype=torch.int64)
            winners.append(first.scatter_reduce_(1, target, numbers, "amax"))
        used = torch.zeros_like(values)
        used[:, self.result] = 1
        for layer, winner in zip(reversed(self.layers), reversed(winners), strict=True):
            for operands in self.operands:
                used.scatter_add_(1, operands[winner], used[:, layer.slots].clone())
        return values[:, self.result] > -math.inf, used[:, : self.inputs] > 0


class _Differentiable(torch.autograd.Function):
    """The gradient is found at once, slice by slice, so that no layer has to be kept."""

    @staticmethod
    def forward(ctx: Any, evaluator: Evaluator, inputs: Tensor) -> Tensor:
        result, ctx.gradient = evaluator.with_gradient(inputs)
        return result

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, gradients[0].unsqueeze(-1) * ctx.gradient
