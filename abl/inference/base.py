"""An engine does weighted model counting: it sums over the symbols and the rules' switches.

Shapes: `log_p` is [..., example, perceived symbol, value] in float64, with minus infinity for
values that a symbol does not have. `weights` is [weighted rule] in float64. `keys` is what
`encode` returned for the examples. Sums come back as [..., example], in log space.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from abl import logspace
from abl.inference.firings import NEGLIGIBLE, Firings
from abl.inference.posterior import Posterior
from abl.kb.arrays import Bools, Floats, Ints


class Sums(NamedTuple):
    derived: Tensor
    """Over the explanations from which the rules derive the example's label."""
    nothing: Tensor
    """Over those from which they derive no label at all."""

    def mixed(self, share: Tensor) -> Tensor:
        """The label's mass, if it also gets `share` of that for which there is no label."""
        return torch.logaddexp(self.derived, self.nothing + logspace.log(share))


Marginals = Callable[[Tensor], tuple[Tensor, Tensor]]
"""For one batch, under weights that stand still. It takes finite log probabilities
[(pruned, whole), example, symbol, value]. It gives the mass of the pruned explanations [example],
mixed by the strict share, and the marginals of both, mixed by the lenient share. Neither is a
logarithm, and the marginals are not normalised. Those of the pruned explanations need be right
only where their mass passes `explanation_floor`, and the others only where it does not."""

Outcomes = Callable[[Firings], tuple[Floats, list[str]]]
"""[pattern, value]: the probability of each value of a label's part. And those values."""


class Engine(nn.Module, ABC):
    """A rule file grounded for one table of observed symbols, whose rows are the examples."""

    sizes: Sequence[int]
    """How many values each perceived symbol has."""
    labels: Sequence[str] | None = None
    """All that the rules can derive for this table, or the values of its parts, if known."""
    members: Sequence[str] = ()
    """If the label is a set, those that the rules are known to derive."""
    approximation: str | None = None
    """If the sums are not exact, a sentence that says why."""
    refusal: str | None = None
    """If it can predict but is not fit to train with, the reason."""
    soft = False
    """Whether the weights decide what is allowed."""
    static = False
    """Whether `firings` is one block, and the same whatever the weights."""

    @abstractmethod
    def encode(self, rows: Ints, labels: Sequence[str | None]) -> Tensor:
        """Integer keys [example, ...] for these rows of the table with these labels."""

    @abstractmethod
    def sums(
        self, log_p: Tensor, weights: Tensor, keys: Tensor, slack: float, *, divided: bool
    ) -> Sums:
        """The sums over z in A_t of p(z) s(z, y), and of p(z) (none(z) + slack). If `divided`,
        each term is divided by the total over all labels and none."""

    @abstractmethod
    def allowed(self, log_p: Tensor, weights: Tensor, keys: Tensor) -> Tensor:
        """The sum of p(z) over A_t."""

    @abstractmethod
    def firings(
        self, log_p: Tensor, weights: Tensor, rows: Ints, least: float = NEGLIGIBLE
    ) -> list[Firings]:
        """Which target clauses fire on these rows, in blocks of consecutive examples. Patterns
        less likely than `least` are left out."""

    @abstractmethod
    def likeliest(self, log_p: Tensor, on: Bools, row: int, label: str | None) -> Ints | None:
        """The most probable explanation of one example: the values of its perceived symbols that
        the trusted rules allow and, if a label is given, from which the rules in `on` reach it."""

    def row_kinds(self) -> Ints | None:
        """[row], for a table with nothing perceived or empty: equal where the same clauses fire,
        if that is known."""
        return None

    def is_light(self, keys: Tensor) -> bool:
        """Whether the sums for all these examples at once are so small that the number of tensor
        calls matters more than their size."""
        return False

    def base_rates(self) -> dict[str, float]:
        """The chance that the rules derive each label from random symbols, if that may be tiny."""
        return {}

    def explanations(self, on: Bools, row: int, label: str | None) -> Ints | None:
        """[explanation, perceived symbol]: all that `likeliest` chooses among, or None if this
        engine does not list them."""
        return None

    def likeliest_parts(
        self, log_p: Tensor, weights: Tensor, rows: Ints, outcomes: Outcomes
    ) -> list[tuple[list[str], float]]:
        """Labels in parts are too many to list. For each example, this gives the parts of its
        most probable explanation and their probability, or no parts if nothing is allowed."""
        raise NotImplementedError

    def normaliser(self, log_p: Tensor, weights: Tensor, slack: float) -> Tensor | float:
        """log Z, for soft constraints: see `constraints.py`."""
        return 0.0

    def abduction(self, log_p: Tensor, weights: Tensor, keys: Tensor, slack: float) -> Sums:
        """The sums of Equation 6."""
        return self.sums(log_p, weights, keys, slack, divided=False)

    def likelihood(self, log_p: Tensor, weights: Tensor, keys: Tensor, slack: float) -> Sums:
        """The sums of Equation 4."""
        sums = self.sums(log_p, weights, keys, slack, divided=True)
        if not self.soft:
            return sums
        total = self.normaliser(log_p, weights, slack)
        return Sums(sums.derived - total, sums.nothing - total)

    def posterior(
        self,
        log_p: Tensor,
        weights: Tensor,
        keys: Tensor,
        slack: float,
        shares: Tensor,
        labelled: Tensor | None = None,
        examples: Sequence[tuple[int, str | None]] = (),
    ) -> Posterior:
        """`shares` is each label's part of the mass for which no label is derived. Where an
        example is not `labelled`, z need only be allowed. Decoding takes their rows and labels."""

        def count(log_p: Tensor, weights: Tensor) -> Tensor:
            mass = self.abduction(log_p, weights, keys, slack).mixed(shares)
            return (
                mass
                if labelled is None
                else mass.where(labelled, self.allowed(log_p, weights, keys))
            )

        def decode(example: int) -> Ints | None:
            on = weights.detach().cpu().numpy() >= 0.5
            return self.likeliest(log_p[example].detach(), on, *examples[example])

        return Posterior(log_p, weights, count, decode, self.approximation is None)

    def prepared(
        self, weights: Tensor, keys: Tensor, slack: float, shares: Tensor
    ) -> list[Marginals]:
        """One for each step of `keys`, [step, example, ...]. `shares` is [step, (strict, lenient),
        example]. An engine can beat this by doing all that needs no network for all steps at once,
        if that `is_light`.
        """

        def step(keys: Tensor, shares: Tensor, log_p: Tensor) -> tuple[Tensor, Tensor]:
            strict = self.abduction(log_p[0], weights, keys, slack).mixed(shares[0])
            return strict.exp(), self.posterior(log_p, weights, keys, slack, shares[1]).marginals

        return [partial(step, *each) for each in zip(keys, shares, strict=True)]
