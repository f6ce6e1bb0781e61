"""From the inputs of an example to a distribution over each of its perceived symbols."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from abl.data.examples import Examples
from abl.kb.arrays import Ints
from abl.kb.errors import AblError, DataError
from abl.kb.matrices import domain_sizes
from abl.kb.rules import Rules
from abl.perception.architectures import runs_code
from abl.perception.estimators import Estimator, named
from abl.perception.given import GivenValues
from abl.perception.loader import Inputs, Loader
from abl.perception.specs import InputSpec, ParameterGroup, restored_spec
from abl.perception.text import TextNetwork
from abl.progress import Progress, silent
from abl.tensors import choose_device, constant


class Head(NamedTuple):
    """The outputs of a network that stand for the values of some symbols."""

    network: int
    outputs: range
    positions: list[int]
    """Of those symbols, among the perceived ones."""


class Encoder(nn.Module):
    """The networks that read the perceived symbols, one for each input spec.

    A `loader` of training examples sets their input scales; without one, the weights are to come
    from a saved run. A scikit-learn `estimator` takes the place of every network. With `features`,
    each symbol gets that many numbers instead of a logit for each value.
    """

    def __init__(
        self,
        rules: Rules,
        specs: Sequence[InputSpec],
        loader: Loader | None = None,
        *,
        estimator: Any = None,
        features: int | None = None,
        networks: nn.ModuleList | None = None,
    ) -> None:
        super().__init__()
        self.rules, self.specs, self.estimator = rules, specs, estimator
        self.perceived = sorted(index for spec in specs for index in spec.symbols)
        self.sizes = [features or size for size in domain_sizes(rules, self.perceived)]
        self.heads: list[Head] = []
        self.places: list[Ints] = []
        """For each network, [item, output]: where it goes in the flattened [symbol, value]."""
        self.networks, self.readouts = networks or nn.ModuleList(), nn.ModuleList()
        for number, spec in enumerate(specs):
            heads = self._add_heads(number, spec)
            self.readouts.append(Readout(heads[-1].outputs.stop))
            widths = [len(head.outputs) for head in heads]
            if estimator is not None:
                values = [rules.symbols[index].values or () for index in spec.symbols[: len(heads)]]
                self.networks.append(Estimator(estimator, values, pixels=spec.kind == "image"))
            elif networks is None:
                widths = [1] * sum(widths) if features else widths
                source = loader.sources[number] if loader else None
                self.networks.append(spec.network(widths, source))

        # Padding, and the absence of an item that is there, take the last output: minus infinity.
        places = np.concatenate([place.ravel() for place in self.places])
        order = np.full((len(self.sizes), max(self.sizes)), len(places))
        order.flat[places] = np.arange(len(places))
        for position, symbol in enumerate(rules.symbols[index] for index in self.perceived):
            if symbol.absent is not None and symbol.input is None and not features:
                order[position, symbol.absent] = len(places)
        self.order = constant(order.ravel())
        self._in_order = len(specs) == 1 and bool((order.ravel() == np.arange(order.size)).all())

    @classmethod
    def restored(
        cls,
        rules: Rules,
        description: Mapping[str, Any],
        tensors: Mapping[str, Tensor],
        device: str,
        trust: bool,
    ) -> "Encoder":
        """From `describe()` and `state_dict()`. Without `trust`, no code is imported by name."""
        estimator = description["estimator"] and named(description["estimator"])
        encoder = cls(rules, trusted_specs(description, trust), estimator=estimator)
        encoder.load_state_dict(tensors)
        return encoder.to(choose_device(device))

    def describe(self) -> dict[str, Any]:
        estimator = None if self.estimator is None else repr(self.estimator)
        return {"networks": [spec.describe() for spec in self.specs], "estimator": estimator}

    @property
    def device(self) -> torch.device:
        return self.order.device

    def forward(self, inputs: Inputs) -> Tensor:
        """Logits [example, perceived symbol, value]."""
        count = len(inputs[0])
        parts = [self._logits(n, items).view(count, -1) for n, items in enumerate(inputs)]
        logits = parts[0]
        if not self._in_order:
            logits = torch.cat([*parts, logits.new_full((count, 1), -math.inf)], 1)
            logits = logits.index_select(1, self.order)
        return logits.view(count, len(self.sizes), -1)

    def read(self, examples: Examples) -> Tensor:
        """[example, perceived symbol, value]: log probabilities, as they are used to predict."""
        given = GivenValues(self.rules, examples, self.perceived).to(self.device)
        return self.read_from(self.loader(examples), given, np.arange(len(examples)))

    @torch.no_grad()
    def read_from(self, loader: Loader, given: GivenValues, chosen: Ints) -> Tensor:
        """`read`, for some of the examples that a loader already holds."""
        self.eval()
        parts = []
        for inputs, examples in loader.in_order(chosen):
            log_p = self(inputs).log_softmax(-1, dtype=torch.float64)
            parts.append(given.fill(log_p, examples, taught=False))
        return torch.cat(parts)

    def loader(self, examples: Examples) -> Loader:
        return load(self.rules, self.specs, examples, self.device)

    def widened(self, examples: Examples) -> "Encoder":
        """For training on short inputs and predicting on long ones: an encoder that also reads
        the symbols that had no items in training but share a network with some that did."""
        perceived = sorted({*self.perceived, *examples.perceived})
        if perceived == self.perceived or perceived[-1] >= len(self.rules.symbols):
            return self
        groups = [[perceived[n] for n in group] for group in self.rules.sharing(perceived)]
        if len(groups) > len(self.specs):
            return self
        specs = [replace(s, symbols=g) for s in self.specs for g in groups if s.symbols[0] in g]
        wide = Encoder(self.rules, specs, networks=self.networks)
        wide.readouts, wide.estimator = self.readouts, self.estimator
        return wide.to(self.device)

    def start_at(self, logits: Tensor) -> None:
        """Start the heads that read texts at these base rates, [symbol, value]."""
        for network, places in zip(self.networks, self.places, strict=True):
            if isinstance(network, TextNetwork):
                network.start_at(logits.cpu().flatten()[places[0]])

    def parameter_groups(self, rate: float | None) -> list[ParameterGroup]:
        pairs = zip(self.specs, self.networks, strict=True) if self.estimator is None else ()
        return [group for spec, network in pairs for group in spec.parameter_groups(network, rate)]

    def items(self, number: int, inputs: Tensor) -> Tensor:
        """One network's part of a batch, [example, item, ...], as it takes it: [item, ...]."""
        return self.specs[number].shaped(inputs.flatten(0, 1))

    def _logits(self, number: int, inputs: Tensor) -> Tensor:
        items, outputs = self.items(number, inputs), self.places[number].shape[1]
        logits: Tensor = self.networks[number](items)
        if getattr(logits, "shape", None) != (len(items), outputs):
            raise AblError(
                f"the network must return a tensor [{len(items)} {self.specs[number].kind}s, "
                f"{outputs} outputs], not "
                f"{list(getattr(logits, 'shape', [])) or type(logits).__name__}"
            )
        return cast(Tensor, self.readouts[number](logits))

    def _add_heads(self, number: int, spec: InputSpec) -> list[Head]:
        positions = np.searchsorted(self.perceived, spec.symbols).tolist()
        heads, places, start = [], [], 0
        for own in [[position] for position in positions] if spec.joint else [positions]:
            width = self.sizes[own[0]]
            heads.append(Head(number, range(start, start := start + width), own))
            places.append(np.array(own)[:, None] * max(self.sizes) + np.arange(width))
        self.heads += heads
        self.places.append(np.concatenate(places, 1))
        return heads


class Readout(nn.Module):
    """A fixed affine map of a network's outputs, which restarts set and gradients do not."""

    SPREAD = 2.0

    def __init__(self, width: int) -> None:
        super().__init__()
        self.matrix, self.shift = nn.Buffer(torch.eye(width)), nn.Buffer(torch.zeros(width))
        self.standardising = False
        """If set, each training batch is centred and given a fixed spread. The network then has
        to tell inputs apart before the labels give it a reason to."""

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
        """What was output `order[n]` is output `n` from now on."""
        self.matrix.copy_(self.matrix[:, order])
        self.shift.copy_(self.shift[order])


def load(
    rules: Rules,
    specs: Sequence[InputSpec],
    examples: Examples,
    device: torch.device,
    progress: Progress = silent,
) -> Loader:
    """The items that these specs read in the examples."""
    kinds = {index: spec.kind for spec in specs for index in spec.symbols}
    for index in examples.perceived:
        if kinds.get(index, kind := examples.kind(index)) != kind:
            name = rules.symbols[index].name
            raise DataError(f"{name} was read from {kinds[index]}s in training, not from {kind}s")
    return Loader([spec.source(examples, device, progress) for spec in specs])


def trusted_specs(description: Mapping[str, Any], trust: bool) -> list[InputSpec]:
    specs = [restored_spec(network) for network in description["networks"]]
    for spec in (spec for spec in specs if runs_code(spec.model) and not trust):
        raise AblError(
            f"this run imports its network from {spec.model}; if you trust that code, pass --trust"
        )
    return specs
