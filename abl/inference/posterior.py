"""The distribution over explanations z of some examples, given their labels if they have any:

P(z | x, y) = p(z | x) s(z, y) / Z
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from abl import logspace
from abl.kb.arrays import Ints


@dataclass(frozen=True)
class Posterior:
    """An engine only has to count, as `count` does. The rest follows by differentiation."""

    log_p: Tensor
    """[..., example, symbol, value]."""
    weights: Tensor
    count: Callable[[Tensor, Tensor], Tensor]
    """log Z [..., example], from those two."""
    decode: Callable[[int], Ints | None]
    """The most probable explanation of one example."""
    exact: bool

    @cached_property
    def log_partition(self) -> Tensor:
        """[..., example]: log Z. Gradients flow through it."""
        return self.count(self.log_p, self.weights)

    @cached_property
    def marginals(self) -> Tensor:
        """[..., example, symbol, value]: P(z_i = v | x, y), which is d log Z / d log p(z_i = v).
        It is zero throughout for an example that nothing explains."""
        with torch.enable_grad():
            log_p = self.log_p.detach().requires_grad_()
            log_partition = self.count(log_p, self.weights.detach())
            (marginals,) = torch.autograd.grad(log_partition.sum(), log_p)
        if not self.exact:  # A symbol that is split is counted once for each of its copies.
            marginals = marginals / marginals.sum(-1, keepdim=True).clamp(min=logspace.TINY)
        return marginals.where(log_partition[..., None, None] > logspace.FLOOR, 0)

    @cached_property
    def most_probable(self) -> Tensor:
        """[example, symbol]: the values that maximise P(z | x, y) under the rules that weigh a
        half or more, and -1 throughout where those leave none."""
        values = self.log_p.new_full(self.log_p.shape[:2], -1, dtype=torch.int64)
        for example, row in enumerate(values):
            if (found := self.decode(example)) is not None:
                row.copy_(torch.from_numpy(found))
        return values

    @cached_property
    @torch.no_grad()
    def rule_effects(self) -> Tensor:
        """[..., example, rule]: log Z with the rule on, less log Z with it off."""
        effects = self.log_p.new_zeros(*self.log_p.shape[:-2], len(self.weights))
        for rule, own in enumerate(torch.eye(len(self.weights), device=effects.device) > 0):
            on, off = (self.count(self.log_p, self.weights.masked_fill(own, w)) for w in (1, 0))
            effects[..., rule] = on - off
        return effects
