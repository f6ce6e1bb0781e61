"""The network of the data alone: the same backbones, joined by two layers instead of by rules."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from abl.data.examples import Examples
from abl.data.features import features
from abl.kb.arrays import Floats, Ints
from abl.kb.rules import Rules
from abl.perception.architectures import Architecture
from abl.perception.encoder import Encoder, trusted_specs
from abl.perception.loader import Inputs, Loader
from abl.perception.specs import InputSpec, ParameterGroup, parameter_group
from abl.tensors import choose_device, constant

FEATURES = 32
"""What a backbone says of each symbol."""
WIDTH = 256


class DataOnlyNetwork(nn.Module):
    """From an example's items and observed symbols straight to `outputs` logits.

    These are for a softmax over labels or, if the label is a set, for a sigmoid for each member.
    If the number of table `columns` is None, the one backbone gives the logits itself.
    """

    def __init__(
        self,
        rules: Rules,
        specs: Sequence[InputSpec],
        loader: Loader | None,
        outputs: int,
        columns: int | None,
    ) -> None:
        super().__init__()
        self.outputs, self.columns = outputs, columns
        if columns is None:
            specs = [replace(specs[0], symbols=specs[0].symbols[:1])]
        self.encoder = Encoder(rules, specs, loader, features=FEATURES if columns else outputs)
        if columns:
            self.centre = nn.Buffer(torch.zeros(columns))
            self.scale = nn.Buffer(torch.ones(columns))
            self.head = nn.Sequential(
                nn.Linear(len(self.encoder.perceived) * FEATURES + columns, WIDTH),
                nn.ReLU(),
                nn.Linear(WIDTH, WIDTH),
                nn.ReLU(),
                nn.Linear(WIDTH, outputs),
            )

    @classmethod
    def untrained(
        cls,
        rules: Rules,
        specs: Sequence[InputSpec],
        loader: Loader,
        training: Examples,
        outputs: int,
    ) -> "DataOnlyNetwork":
        """Where one text is all the data, this is a linear model of the text's features."""
        symbols = enumerate(rules.symbols)
        if all(index in specs[0].symbols or symbol.is_phrase for index, symbol in symbols) and (
            specs[0].kind == "text" and specs[0].joint
        ):
            return cls(rules, specs, loader, outputs, None)
        perceived = [index for spec in specs for index in spec.symbols]
        known = np.ma.masked_invalid(features(rules, training, perceived))
        network = cls(rules, specs, loader, outputs, known.shape[1])
        network.centre.copy_(torch.tensor(known.mean(0).filled(0)))
        network.scale.copy_(torch.tensor(known.std(0).filled(1)).clamp(min=0.5))
        return network

    @classmethod
    def restored(
        cls,
        rules: Rules,
        description: Mapping[str, Any],
        tensors: Mapping[str, Tensor],
        device: str,
        trust: bool,
    ) -> "DataOnlyNetwork":
        """From `describe()` and `state_dict()`. Without `trust`, no code is imported by name."""
        specs = trusted_specs(description, trust)
        network = cls(rules, specs, None, description["outputs"], description["columns"])
        network.load_state_dict(tensors)
        return network.to(choose_device(device))

    def describe(self) -> dict[str, Any]:
        return {**self.encoder.describe(), "outputs": self.outputs, "columns": self.columns}

    def attend(self, examples: Examples) -> None:
        """Take the examples that positions refer to from now on."""
        if self.columns:
            encoder = self.encoder
            table = torch.tensor(features(encoder.rules, examples, encoder.perceived))
            scaled = (table - self.centre.cpu()) / self.scale.cpu()
            self.table = constant(scaled.nan_to_num(), torch.float32)
            self.seen = constant(examples.slots[:, encoder.perceived] >= 0, torch.float32)
            self.to(encoder.device)

    def forward(self, inputs: Inputs, examples: Tensor) -> Tensor:
        """Log probabilities [example, question, answer]. A label is one question, and a set has
        one for each member, with the answers no and yes."""
        logits: Tensor = self.encoder(inputs)
        if self.columns:
            # Centring each symbol's features keeps early steps from silencing all of them at once.
            read = nn.functional.layer_norm(logits, [FEATURES]) * self.seen[examples, :, None]
            logits = self.head(torch.cat([read.flatten(1), self.table[examples]], 1))[:, None]
        if self.encoder.rules.is_set:
            logits = nn.functional.pad(logits.transpose(1, 2), (1, 0))
        return logits.log_softmax(-1, dtype=torch.float64)

    def probabilities(self, examples: Examples) -> Floats:
        """[example, output]."""
        self.attend(examples)
        p = self.answers_from(self.encoder.loader(examples), np.arange(len(examples)))
        return p[..., 1] if self.encoder.rules.is_set else p[:, 0]

    @torch.no_grad()
    def answers_from(self, loader: Loader, chosen: Ints) -> Floats:
        """[example, question, answer]: probabilities, for some of the attended examples."""
        self.eval()
        return torch.cat([self(*batch) for batch in loader.in_order(chosen)]).exp().cpu().numpy()

    def parameter_groups(self, rate: float | None) -> list[ParameterGroup]:
        groups = self.encoder.parameter_groups(rate)
        if self.columns:
            groups.append(parameter_group(self.head, rate or Architecture.learning_rate))
        return groups
