"""Run a compiled circuit: a few array calls a layer, with static shapes and no waiting."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from abl import logspace
from abl.kb.compilation.compiler import Circuit
from abl.tensors import constant

SLICE_TERMS = {"cpu": 1 << 21, "other": 1 << 25}
"""Terms evaluated at once, over all examples. On a CPU more would leave its cache, and fewer
would spend their time on looking up indices."""
STEEPEST = 1e200
"""A gradient is cut off here, so that multiplying it by a probability of zero gives no NaN."""


class _Layer(NamedTuple):
    left: Tensor
    right: Tensor
    target: Tensor
    """[term] each: the two slots to multiply, and the one to add to."""
    slots: slice
    step: Tensor
    """[slot of this layer]: slots of one step share a scale."""
    steps: int


class _Trace(NamedTuple):
    """What the way down needs of a layer: its operands' values, and what it was divided by."""

    left: Tensor
    right: Tensor
    scale: Tensor | None


class Evaluator(nn.Module):
    def __init__(self, circuit: Circuit, perceived_inputs: int) -> None:
        super().__init__()
        layers = circuit.layers
        base, slope, rule, constraint = circuit.affine.T
        self.base, self.slope = constant(base, torch.float64), constant(slope, torch.float64)
        self.rule, self.constraint = constant(rule + 1), constant(constraint, torch.float64)
        self.starts = constant(circuit.starts)
        self.automaton, self.state = map(constant, circuit.chosen.T)
        self.blocks = [len(base), perceived_inputs, len(circuit.chosen), len(circuit.heads)]
        self.inputs, self.result = sum(self.blocks), int(layers.result[0])
        self.shapes, (terms, slots, _) = layers.shapes, layers.shapes.T
        target = layers.target + np.repeat(self.inputs + np.cumsum(slots) - slots, terms)
        self.terms, self.step = constant([*layers.operands, target]), constant(layers.step)
        self.slots = self.inputs + int(slots.sum())
        self.cost = max(self.slots, len(target))
        self._layers: dict[torch.device, list[_Layer]] = {}

    def fixed(self, weights: Tensor, contexts: Tensor, slack: float) -> tuple[Tensor, Tensor]:
        """The inputs that the weights set, and those that each example's context does. A broken
        constraint keeps at least `slack` of its world's mass."""
        own = nn.functional.pad(weights, (1, 0)).index_select(0, self.rule)
        affine = self.base + self.slope * (1 - slack * self.constraint) * own
        return affine, (self.starts[contexts][:, self.automaton] == self.state).double()

    def assemble(
        self, log_p: Tensor, weights: Tensor, contexts: Tensor, heads: Tensor | None, slack: float
    ) -> Tensor:
        """[..., example, input]. `heads` is [..., example, head], by default all ones."""
        affine, starts = self.fixed(weights, contexts, slack)
        heads = weights.new_ones(self.blocks[3]) if heads is None else heads
        blocks = [affine, log_p.exp().flatten(-2), starts, heads]
        lead = np.broadcast_shapes(*(block.shape[:-1] for block in blocks))
        return torch.cat([block.expand(*lead, -1) for block in blocks], -1)

    def forward(self, inputs: Tensor) -> Tensor:
        """[..., input] to the logarithm of the circuit's value."""
        if torch.is_grad_enabled() and inputs.requires_grad:
            result: Tensor = _Differentiable.apply(self, inputs)  # type: ignore[no-untyped-call]
            return result
        results = [self._upward(part)[0] for part in self._slices(inputs)]
        return _joined(results).view(inputs.shape[:-1])

    @torch.no_grad()
    def with_gradient(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Also the gradient of that logarithm. Times an input, it is the input's posterior."""
        results, gradients = [], []
        for part in self._slices(inputs):
            result, slope, traces = self._upward(part)
            results.append(result)
            gradients.append(self._downward(slope, traces))
        return _joined(results).view(inputs.shape[:-1]), _joined(gradients).view_as(inputs)

    @torch.no_grad()
    def best(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """For [example, input]: whether any world has mass, and the inputs of the heaviest."""
        found, used = zip(*map(self._trace_best, self._slices(inputs)), strict=True)
        return torch.cat(found), torch.cat(used)

    @property
    def layers(self) -> list[_Layer]:
        """Views of the buffers, cut once for each device."""
        terms, step = self.terms, self.step
        if terms.device not in self._layers:
            self._layers = {terms.device: (layers := [])}
            first = self.inputs
            for count, slots, steps in self.shapes.tolist():
                own = slice(first, first + slots)
                left, right, target = terms[:, :count]
                layers.append(_Layer(left, right, target, own, step[:slots], steps))
                terms, step, first = terms[:, count:], step[slots:], own.stop
        return self._layers[terms.device]

    def _slices(self, inputs: Tensor) -> Sequence[Tensor]:
        terms = SLICE_TERMS["cpu" if inputs.is_cpu else "other"]
        size = max(1, terms * math.isqrt(len(self.shapes) + 1) // self.cost)
        inputs = inputs.reshape(-1, self.inputs)
        return [inputs] if len(inputs) <= size else torch.split(inputs, size)

    def _upward(self, inputs: Tensor) -> tuple[Tensor, Tensor, list[_Trace]]:
        """The result, and its derivative by the last slot. Values are [slot, example].

        Each step's slots are used by one later step, so its scale is a factor of the result.
        """
        count, traces, totals = len(inputs), [], []
        values = inputs.new_zeros(self.slots, count)
        values[: self.inputs] = inputs.T
        for layer in self.layers:
            left, right = values.index_select(0, layer.left), values.index_select(0, layer.right)
            values.index_add_(0, layer.target, left * right)
            scale = None
            if layer.steps:
                made = values[layer.slots]
                total = made.new_zeros(layer.steps, count).index_add_(0, layer.step, made)
                totals.append(torch.threshold_(total, 1 / STEEPEST, 1))
                made /= (scale := total.index_select(0, layer.step))
            traces.append(_Trace(left, right, scale))
        log_scale = _joined(totals or [inputs.new_ones(1, count)]).log().sum(0)
        value = values[self.result]
        positive = value > 1 / STEEPEST
        result = torch.where(positive, value.log() + log_scale, logspace.LOG_TINY)
        return result, (log_scale - result).exp().clamp_(max=STEEPEST), traces

    def _downward(self, slope: Tensor, traces: list[_Trace]) -> Tensor:
        gradient = slope.new_zeros(self.slots, len(slope))
        gradient[self.result] = slope
        for layer, trace in zip(reversed(self.layers), reversed(traces), strict=True):
            if trace.scale is not None:
                gradient[layer.slots].div_(trace.scale).clamp_(max=STEEPEST)
            above = gradient.index_select(0, layer.target)
            gradient.index_add_(0, layer.left, trace.right.mul_(above))
            gradient.index_add_(0, layer.right, trace.left.mul_(above))
        return gradient[: self.inputs].T

    def _trace_best(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        values = nn.functional.pad(inputs.T.log(), (0, 0, 0, len(self.step)), value=-math.inf)
        winners = []
        for layer in self.layers:
            terms, made = values[layer.left] + values[layer.right], values[layer.slots]
            target = (layer.target - layer.slots.start)[:, None].expand_as(terms)
            made.scatter_reduce_(0, target, terms, "amax")
            numbers = torch.arange(len(terms), device=terms.device)[:, None]
            numbers = numbers * (terms == values[layer.target])
            first = torch.zeros_like(made, dtype=torch.int64)
            winners.append(first.scatter_reduce_(0, target, numbers, "amax"))
        used = torch.zeros_like(values)
        used[self.result] = 1
        for layer, winner in zip(reversed(self.layers), reversed(winners), strict=True):
            for operands in (layer.left, layer.right):
                used.scatter_add_(0, operands[winner], used[layer.slots].clone())
        return values[self.result] > -math.inf, used[: self.inputs].T > 0


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


class _Differentiable(torch.autograd.Function):
    """The gradient is found at once, slice by slice, so that no layer has to be kept."""

    @staticmethod
    def forward(ctx: Any, evaluator: Evaluator, inputs: Tensor) -> Tensor:
        result, ctx.gradient = evaluator.with_gradient(inputs)
        return result

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, gradients[0].unsqueeze(-1) * ctx.gradient
