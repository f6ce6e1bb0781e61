"""What the loss, the audit and predictions need from an engine.

Shapes: `log_p` is [..., example, perceived symbol, value] in float64, with minus infinity for
values that a symbol does not have. `weights` is [weighted rule] in float64. `keys` is what
`encode` returned for the examples. Sums come back as [..., example], in log space.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from abl import logspace
from abl.kb.arrays import Bools, Floats, Ints


class Sums(NamedTuple):
    derived: Tensor
    """Over the explanations from which the rules derive the example's label."""
    nothing: Tensor
    """Over those from which they derive no label at all."""

    def mixed(self, share: Tensor) -> Tensor:
        """The label's mass, if it also gets `share` of that for which there is no label."""
        return torch.logaddexp(self.derived, self.nothing + logspace.log(share))


Guide = Callable[[Tensor], tuple[Tensor, Tensor]]
"""`Engine.abduction` for one batch, under weights that stand still, from finite log probabilities
[2, example, symbol, value]. It gives the mass of the first, mixed by the strict share, and how the
mass of each, mixed by the lenient share, spreads over a symbol's values. Neither is a logarithm,
and the spread has any scale."""


class Derivations(NamedTuple):
    """The labels that the rules derive for some examples."""

    labels: Sequence[str]
    derived: csr_array
    """[example, label]: the probability of each, without the share of `nothing`."""
    nothing: Floats
    """[example]: the probability that they derive none."""


class Effects(NamedTuple):
    """[example, weighted rule] each: the expected difference that switching a rule on makes."""

    fired: csr_array
    """It changes what is derived."""
    held: csr_array
    """It does so in favour of the example's label."""


class Engine(nn.Module, ABC):
    """A rule file grounded for one table of observed symbols, whose rows are the examples."""

    sizes: Sequence[int]
    """How many values each perceived symbol has."""
    approximation: str | None = None
    """If the sums are not exact, a sentence that says why."""

    @abstractmethod
    def encode(self, rows: Ints, labels: Sequence[str | None]) -> Tensor:
        """Integer keys [example, ...] for these rows of the table with these labels."""

    @abstractmethod
    def chunks(self, rows: Ints) -> list[Ints]:
        """`rows` in groups that are small enough to evaluate at once."""

    @abstractmethod
    def abduction(self, log_p: Tensor, weights: Tensor, keys: Tensor, slack: float) -> Sums:
        """The sums over z in A_t of p(z) s(z, y), and of p(z) (none(z) + slack)."""

    def guides(self, weights: Tensor, keys: Tensor, slack: float, shares: Tensor) -> list[Guide]:
        """One for each step of `keys`, [step, example, ...]. `shares` is [step, (strict, lenient),
        example]. An engine can beat this by doing all that needs no network for all steps at once,
        as long as that fits in memory.
        """

        def guide(keys: Tensor, shares: Tensor, log_p: Tensor) -> tuple[Tensor, Tensor]:
            with torch.enable_grad():
                log_p = log_p.detach().requires_grad_()
                strict, lenient = map(self.abduction(log_p, weights, keys, slack).mixed, shares)
                (spread,) = torch.autograd.grad(lenient.sum(), log_p)
            return strict[0].exp(), spread

        return [partial(guide, *step) for step in zip(keys, shares, strict=True)]

    @abstractmethod
    def likelihood(self, log_p: Tensor, weights: Tensor, keys: Tensor, slack: float) -> Sums:
        """The same two sums, each term divided by the total over all labels and none."""

    @abstractmethod
    def allowed(self, log_p: Tensor, weights: Tensor, keys: Tensor) -> Tensor:
        """The sum of p(z) over A_t."""

    @abstractmethod
    def derive(self, log_p: Tensor, weights: Tensor, rows: Ints) -> Derivations:
        """The distribution over labels, given that the trusted rules allow z."""

    @abstractmethod
    def effects(self, log_p: Tensor, on: Bools, rows: Ints, labels: Sequence[str]) -> Effects:
        """What each rule does when, of the others, just those in `on` are switched on."""

    @abstractmethod
    def likeliest(self, log_p: Tensor, on: Bools, row: int, label: str | None) -> Ints | None:
        """For one example, the likeliest values of the perceived symbols that the trusted rules
        allow and, if a label is given, from which the rules in `on` reach it."""
