"""The engine of last resort: sums over just the worlds that the network finds likeliest.

This is the idea of Equation 5. What the network is sure of stays fixed, and Prolog tries the
likeliest ways to read the rest. So it runs Prolog in every step, an example at a time.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor

from abl import logspace
from abl.inference.base import Derivations, Effects, Engine, Sums
from abl.inference.circuit import CircuitEngine
from abl.inference.constraints import Constraints
from abl.kb.arrays import Bools, Floats, Ints, Prior
from abl.kb.compilation.listing import Listing, likeliest_choices
from abl.kb.matrices import domain_sizes
from abl.kb.parts import split
from abl.kb.rules import Rules
from abl.predictions import Predictions

WORLDS = 256
"""For each example."""
CHUNK = 256
DOUBT = 0.01
"""The search gives each state of a switch at least this probability, so both can be found."""

_ONLY = np.zeros(1, int)
"""The one row of an example's own engine."""


class TopKEngine(Engine):
    """`observed` is [row, symbol that is not perceived]. `reason` says why nothing exact would do.

    Without compiled `constraints`, the normaliser of soft ones is taken from a sample.
    """

    def __init__(
        self,
        rules: Rules,
        perceived: Sequence[int],
        observed: Floats,
        priors: Sequence[Prior],
        reason: str,
        constraints: Constraints | None = None,
    ) -> None:
        super().__init__()
        self.rules, self.sizes = rules, domain_sizes(rules, perceived)
        self.observed, self.priors, self.constraints = observed, priors, constraints
        self.listing = Listing(rules, perceived)
        self.approximation = (
            f"The rules are too large to compile: {reason}. So results are approximate, and rest "
            f"on the {WORLDS} likeliest readings of each example."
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

    def chunks(self, rows: Ints) -> list[Ints]:
        count = math.ceil(len(rows) / CHUNK)
        return [rows[first::count] for first in range(count)]

    def abduction(self, log_p: Tensor, weights: Tensor, keys: Tensor, slack: float) -> Sums:
        return self._sums(log_p, weights, keys, slack, divided=False)

    def likelihood(self, log_p: Tensor, weights: Tensor, keys: Tensor, slack: float) -> Sums:
        derived, nothing = self._sums(log_p, weights, keys, slack, divided=True)
        constraints = self._constraints(log_p, weights)
        total = constraints.normaliser(log_p, weights, slack) if constraints else 0
        return Sums(derived - total, nothing - total)

    def allowed(self, log_p: Tensor, weights: Tensor, keys: Tensor) -> Tensor:
        masses = [
            self._around(own, weights, row).allowed(own, weights, keys.new_zeros(1, 1))
            for own, row in zip(log_p.split(1, -3), keys[:, 0].tolist(), strict=True)
        ]
        return torch.cat(masses, -1)

    def derive(self, log_p: Tensor, weights: Tensor, rows: Ints) -> Derivations:
        each = [
            self._around(own, weights, row).derive(own, weights, _ONLY)
            for own, row in zip(log_p.split(1), rows.tolist(), strict=True)
        ]
        stacked = Predictions.stacked([Predictions(one.labels, one.derived) for one in each])
        nothing = np.concatenate([one.nothing for one in each])
        return Derivations(stacked.vocabulary, stacked.matrix, nothing)

    @torch.no_grad()
    def effects(self, log_p: Tensor, on: Bools, rows: Ints, labels: Sequence[str]) -> Effects:
        """Judged in the likeliest readings, each with every helper's switch turned in turn."""
        helpers, constraints = self.listing.helpers, self._constraints(log_p, log_p.new_tensor(on))
        settings = on[helpers] ^ np.eye(len(helpers) + 1, len(helpers), dtype=bool)
        examples = []
        for own, row, label in zip(log_p.split(1), rows.tolist(), labels, strict=True):
            readings, mass = self._likeliest(own, np.zeros(0), row, -(-WORLDS // len(settings)))
            worlds = np.hstack(
                [readings.repeat(len(settings), 0), np.tile(settings, (len(readings), 1))]
            )
            engine = self._engine(worlds, mass.repeat(len(settings)), log_p.device)
            examples.append((engine, own, [label]))

        def gradient(switches: Bools) -> Floats:
            return np.vstack([e.weight_gradient(p, switches, _ONLY, y) for e, p, y in examples])

        each = [engine.effects(own, on, _ONLY, label) for engine, own, label in examples]
        effects = Effects(*(csr_array(vstack(part)) for part in zip(*each, strict=True)))
        return constraints.effects(log_p, on, gradient, effects) if constraints else effects

    def likeliest(self, log_p: Tensor, on: Bools, row: int, label: str | None) -> Ints | None:
        readings, mass = self._likeliest(log_p[None], np.zeros(0), row, WORLDS)
        worlds = np.hstack([readings, np.tile(on[self.listing.helpers], (len(readings), 1))])
        return self._engine(worlds, mass, log_p.device).likeliest(log_p, on, 0, label)

    def _sums(
        self, log_p: Tensor, weights: Tensor, keys: Tensor, slack: float, *, divided: bool
    ) -> Sums:
        labels, each = list(self._codes), []
        for own, (row, code) in zip(log_p.split(1, -3), keys.tolist(), strict=True):
            engine = self._around(own, weights, row)
            own_keys = engine.encode(_ONLY, [labels[code]]).to(keys.device)
            each.append(engine.sums(own, weights, own_keys, slack, divided=divided))
        return Sums(*(torch.cat(part, -1) for part in zip(*each, strict=True)))

    def _around(self, log_p: Tensor, weights: Tensor, row: int) -> CircuitEngine:
        """An exact engine for one example, were its likeliest worlds the only ones."""
        helpers = weights.detach().cpu().numpy()[self.listing.helpers]
        return self._engine(*self._likeliest(log_p, helpers, row, WORLDS), log_p.device)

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

    def _constraints(self, log_p: Tensor, weights: Tensor) -> Constraints | None:
        if self.constraints or not self.listing.soft:
            return self.constraints
        random, count = np.random.default_rng(0), 4 * WORLDS
        mean = log_p.detach().exp().mean(tuple(range(log_p.dim() - 2))).cpu().numpy()
        sources = [*((np.arange(len(p)), p / p.sum()) for p in mean), *self.priors]
        symbols = np.array([random.choice(values, count, p=p) for values, p in sources], float)
        switches = weights.detach().cpu().numpy()[self.listing.helpers].round()
        worlds = np.hstack([symbols[self._order].T, np.tile(switches, (count, 1))])
        circuit = self.listing.circuit(worlds, np.full(count, 1 / count), sampled=True)
        return Constraints(circuit, mean.size).to(log_p.device)
