"""What the training loop trains: networks, each with its loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from abl.perception.encoder import Encoder
from abl.perception.given import GivenValues
from abl.perception.loader import Inputs
from abl.perception.specs import ParameterGroup
from abl.tensors import constant
from abl.training.objectives import Batch, Objective


class Learner(nn.Module):
    takes_gradients = True
    """A scikit-learn estimator does not, and is fitted afresh in each step."""

    def prepare(self, batches: Tensor) -> Sequence[Any]:
        """What each step of a round needs besides its inputs. By default, it is the positions of
        its examples, which `batches` gives as [step, example]."""
        return batches.unbind()

    def forward(self, inputs: Inputs, batch: Any) -> Tensor:
        """The mean loss."""
        raise NotImplementedError

    def parameter_groups(self, rate: float | None) -> list[ParameterGroup]:
        """For the optimiser. A `rate` of None is the one that suits each network."""
        raise NotImplementedError


class Abduction(Learner):
    """An encoder and rule weights, which learn from an objective and from any symbol labels."""

    def __init__(self, encoder: Encoder, objective: Objective, given: GivenValues) -> None:
        super().__init__()
        self.encoder, self.objective, self.given = encoder, objective, given
        self.takes_gradients, self.balanced = encoder.estimator is None, False
        """If `balanced`, a penalty keeps every value of each head in use."""
        pooling = torch.zeros(len(encoder.heads), len(given.uniform), dtype=torch.float64)
        for number, head in enumerate(encoder.heads):
            pooling[number, head.positions] = 1 / len(head.positions)
        self.pooling = constant(pooling, torch.float64)
        self.uniform = constant(pooling @ given.uniform.cpu().exp(), torch.float64)

    def prepare(self, batches: Tensor) -> Sequence[Batch]:
        return self.objective.prepare(batches)

    def forward(self, inputs: Inputs, batch: Batch) -> Tensor:
        log_p = self.encoder(inputs).log_softmax(-1, dtype=torch.float64)
        known = self.given.fill(log_p, batch.examples, taught=True)
        loss: Tensor = self.objective(known, batch, lambda: self.features(inputs, batch.examples))
        if not self.given.plain:
            loss = loss + self.given.supervision(log_p, batch.examples).mean()
        if not self.balanced:
            return loss
        usage: Tensor = self.pooling @ log_p.exp().mean(0)
        return loss - (self.uniform * (usage + 1e-6).log()).sum()

    @torch.no_grad()
    def features(self, inputs: Inputs, examples: Tensor) -> Tensor:
        """[example, symbol, feature], with a block of features for each network, and zeros where
        a symbol has no item. Symbols that share an item are told apart only by their heads, so
        their features are their probabilities."""
        encoder, blocks = self.encoder, []
        for number, (spec, network) in enumerate(zip(encoder.specs, encoder.networks, strict=True)):
            positions = np.searchsorted(encoder.perceived, spec.symbols)
            if spec.joint:
                own = encoder(inputs)[:, positions].softmax(-1)
            else:
                hidden = _hidden(network, encoder.items(number, inputs[number]))
                own = torch.unflatten(hidden, 0, (len(examples), -1))
            blocks.append(own.new_zeros(len(examples), len(encoder.sizes), own.shape[2]))
            blocks[-1][:, positions] = own
        return torch.cat(blocks, -1) * self.given.seen[examples, :, None]

    def parameter_groups(self, rate: float | None) -> list[ParameterGroup]:
        own = self.objective
        weights = {"params": [own.loss.weights], "lr": own.weight_rate, "weight_decay": 0}
        return [*self.encoder.parameter_groups(rate), weights]


def _hidden(network: nn.Module, items: Tensor) -> Tensor:
    """[item, feature]: what the last linear layer reads or, without one, the items themselves."""
    read = [items]
    for layer in [module for module in network.modules() if isinstance(module, nn.Linear)][-1:]:
        with layer.register_forward_pre_hook(lambda _, arguments: read.append(arguments[0])):
            network(items)
    return read[-1].flatten(1)
