"""The engine of last resort, top-k: it sums over just the worlds that the network favours.

This is the idea of Equation 5. What the network is sure of stays fixed, and Prolog tries the
likeliest ways to read the rest. So it runs Prolog in every step, an example at a time.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from abl import logspace
from abl.inference.base import Engine, Outcomes, Sums
from abl.inference.circuit import CircuitEngine
from abl.inference.constraints import Constraints
from abl.inference.firings import NEGLIGIBLE, Firings
from abl.kb.arrays import Bools, Floats, Ints, Prior
from abl.kb.compilation.choice import TOP_K, declared_top_k
from abl.kb.compilation.listing import Listing, likeliest_choices
from abl.kb.matrices import domain_sizes
from abl.kb.parts import split
from abl.kb.rules import Rules

DOUBT = 0.01
"""The search gives each state of a switch at least this probability, so both can be found."""

_ONLY = np.zeros(1, int)
"""The one row of an example's own engine."""


class TopKEngine(Engine):
    """`observed` is [row, symbol that is not perceived]. `obstacle` says why there is no circuit.

    Without compiled `constraints`, the normaliser of soft ones is taken from a sample.
    """

    def __init__(
        self,
        rules: Rules,
        perceived: Sequence[int],
        observed: Floats,
        priors: Sequence[Prior],
        obstacle: str,
        constraints: Constraints | None = None,
    ) -> None:
        super().__init__()
        self.rules, self.sizes = rules, domain_sizes(rules, perceived)
        self.observed, self.priors, self.constraints = observed, priors, constraints
        self.listing = Listing(rules, perceived)
        self.soft = bool(constraints or self.listing.soft)
        declared = declared_top_k(rules)
        self.worlds = declared or TOP_K
        if not declared and math.prod(self.sizes) > self.worlds:
            self.refusal = obstacle  # It would leave out readings, and the file did not ask for it.
        self.approximation = (
            f"{obstacle}. So results are approximate, and rest on the {self.worlds:,} likeliest "
            "readings of each example."
        )
        self._order = np.argsort([*perceived, *np.setdiff1d(range(len(rules.symbols)), perceived)])
        self._codes: dict[str | None, int] = {}

    def encode(self, rows: Ints, labels: Sequence[str | None]) -> Tensor:
        """[example, (row, the label's position among all that were ever encoded)]."""
        for label in labels:
            if self.rules.parts and label is not None:
                split(self.rules.parts, label)
        codes = [self._codes.setdefault(label, len(self._codes)) for label in labels]
        return torch.from_numpy(np.column_stack([rows, np.array(codes, int)]))

    def sums(
        self, log_p: Tensor, weights: Tensor, keys: Tensor, slack: float, *, divided: bool
    ) -> Sums:
        labels, each = list(self._codes), []
        for own, (row, code) in zip(log_p.split(1, -3), keys.tolist(), strict=True):
            engine = self._around(own, weights, row)
            own_keys = engine.encode(_ONLY, [labels[code]]).to(keys.device)
            each.append(engine.sums(own, weights, own_keys, slack, divided=divided))
        return Sums(*(torch.cat(part, -1) for part in zip(*each, strict=True)))

    def normaliser(self, log_p: Tensor, weights: Tensor, slack: float) -> Tensor | float:
        constraints = self.constraints or self._sampled_constraints(log_p, weights)
        return constraints.normaliser(log_p, weights, slack)

    def allowed(self, log_p: Tensor, weights: Tensor, keys: Tensor) -> Tensor:
        masses = [
            self._around(own, weights, row).allowed(own, weights, keys.new_zeros(1, 1))
            for own, row in zip(log_p.split(1, -3), keys[:, 0].tolist(), strict=True)
        ]
        return torch.cat(masses, -1)

    def firings(
        self, log_p: Tensor, weights: Tensor, rows: Ints, least: float = NEGLIGIBLE
    ) -> list[Firings]:
        return [
            self._around(own, weights, row).firings(own, weights, _ONLY, least)[0]
            for own, row in zip(log_p.split(1), rows.tolist(), strict=True)
        ]

    def likeliest_parts(
        self, log_p: Tensor, weights: Tensor, rows: Ints, outcomes: Outcomes
    ) -> list[tuple[list[str], float]]:
        return [
            self._around(own, weights, row).likeliest_parts(own, weights, _ONLY, outcomes)[0]
            for own, row in zip(log_p.split(1), rows.tolist(), strict=True)
        ]

    def likeliest(self, log_p: Tensor, on: Bools, row: int, label: str | None) -> Ints | None:
        readings, mass = self._likeliest(log_p[None], np.zeros(0), row, self.worlds)
        worlds = np.hstack([readings, np.tile(on[self.listing.helpers], (len(readings), 1))])
        return self._engine(worlds, mass, log_p.device).likeliest(log_p, on, 0, label)

    def _around(self, log_p: Tensor, weights: Tensor, row: int) -> CircuitEngine:
        """An exact engine for one example, were its likeliest worlds the only ones."""
        helpers = weights.detach().cpu().numpy()[self.listing.helpers]
        return self._engine(*self._likeliest(log_p, helpers, row, self.worlds), log_p.device)

    def _engine(self, worlds: Floats, mass: Floats, device: torch.device) -> CircuitEngine:
        circuit = self.listing.circuit(worlds, mass)
        return CircuitEngine(self.rules, circuit, self.sizes, _ONLY).to(device)

    def _likeliest(
        self, log_p: Tensor, switches: Floats, row: int, count: int
    ) -> tuple[Floats, Floats]:
        """[world, symbols and switches], and the prior of each world's empty cells.

        Of a stack of masks and probabilities, the least that is not zero guides the search.
        """
        stack = log_p.detach().cpu().numpy().reshape(math.prod(log_p.shape[:-2]), *log_p.shape[-2:])
        guide = np.where(stack > logspace.LOG_ZERO, stack, np.inf).min(0)
        cells: list[Prior] = [
            self.priors[column] if math.isnan(value) else (np.array([value]), np.ones(1))
            for column, value in enumerate(self.observed[row].tolist())
        ]
        scores = [*np.where(guide < np.inf, guide, -np.inf), *(np.log(p) for _, p in cells)]
        scores += [np.log([1 - w, w]) for w in switches.clip(DOUBT, 1 - DOUBT)]
        choices = likeliest_choices(scores, count)
        worlds, mass = choices.astype(float), np.ones(len(choices))
        for column, (values, prior) in enumerate(cells, len(self.sizes)):
            worlds[:, column], mass = values[choices[:, column]], mass * prior[choices[:, column]]
        worlds[:, : len(self._order)] = worlds[:, self._order]
        return worlds, mass

    def _sampled_constraints(self, log_p: Tensor, weights: Tensor) -> Constraints:
        random, count = np.random.default_rng(0), 4 * TOP_K
        mean = log_p.detach().exp().mean(tuple(range(log_p.dim() - 2))).cpu().numpy()
        sources = [*((np.arange(len(p)), p / p.sum()) for p in mean), *self.priors]
        symbols = np.array([random.choice(values, count, p=p) for values, p in sources], float)
        switches = weights.detach().cpu().numpy()[self.listing.helpers].round()
        worlds = np.hstack([symbols[self._order].T, np.tile(switches, (count, 1))])
        circuit = self.listing.circuit(worlds, np.full(count, 1 / count), sampled=True)
        return Constraints(circuit, mean.size).to(log_p.device)
