"""The values of perceived symbols that a table gives outright."""

import numpy as np
import torch
from torch import Tensor, nn

from abl.data.examples import Examples
from abl.kb.matrices import domain_sizes
from abl.kb.rules import Rules
from abl.tensors import constant


class GivenValues(nn.Module):
    """A value beside an item is its symbol label, and one in place of an item is an observation.

    `log_p` is [example, perceived symbol, value], and `examples` holds those examples' positions.
    """

    def __init__(self, rules: Rules, examples: Examples, perceived: list[int]) -> None:
        super().__init__()
        sizes = domain_sizes(rules, perceived)
        seen, values = examples.slots[:, perceived] >= 0, examples.values[:, perceived]
        self.plain = bool(seen.all() and np.isnan(values).all())
        """Whether there are none, and every symbol has its item."""
        self.taught = np.asarray((seen & ~np.isnan(values)).any(1))
        """[example]: whether it has a symbol label."""
        self.seen, self.given = constant(seen, torch.bool), constant(np.nan_to_num(values, nan=-1))
        self.values = constant(np.arange(max(sizes)))
        counts = torch.tensor(sizes, dtype=torch.float64)[:, None]
        self.uniform = constant(((self.values < counts) / counts).log(), torch.float64)

    def fill(self, log_p: Tensor, examples: Tensor, *, taught: bool) -> Tensor:
        """A symbol without an item has its given value, or any. If `taught`, so has a symbol
        whose item comes with a symbol label."""
        if self.plain:
            return log_p
        seen, given = self.seen[examples, :, None], self.given[examples, :, None]
        stated = torch.where(given >= 0, (given == self.values).double().log(), self.uniform)
        return torch.where(seen & (given < 0) if taught else seen, log_p, stated)

    def supervision(self, log_p: Tensor, examples: Tensor) -> Tensor:
        """[example]: cross-entropy against the symbol labels."""
        given = self.given[examples]
        right = log_p.gather(-1, given.clamp(min=0)[..., None])[..., 0]
        return -torch.where(self.seen[examples] & (given >= 0), right, 0).sum(1)
