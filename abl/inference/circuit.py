"""The engine that compiles: weighted model counting on an arithmetic circuit, which variable
elimination made of the rules. It sums over explanations without listing them."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor

from abl import logspace
from abl.inference.base import Engine, Marginals, Outcomes, Sums
from abl.inference.constraints import REMAINDER, Constraints
from abl.inference.fallback import explanation_floor
from abl.inference.firings import NEGLIGIBLE, Firings, derive
from abl.inference.heads import Heads
from abl.inference.layers import Evaluator
from abl.kb.arrays import Bools, Floats, Ints
from abl.kb.compilation.compiler import Circuit
from abl.kb.errors import DataError
from abl.kb.rules import Rules

CHUNK_INPUTS = 1 << 21
TRIALS = 200
"""Steps of the search for one explanation, in a circuit with split symbols."""
RARE = 1e-30
"""With a smaller share of the noise, a label is soon put out of reach by confident mistakes."""
LARGE = 20_000
"""Past this many products, fewer evaluations in a step matter more than fewer calls."""


class CircuitEngine(Engine):
    """`context` gives each row's position in the contexts that `circuit` was compiled for.

    `constraints` is needed if they are soft.
    """

    def __init__(
        self,
        rules: Rules,
        circuit: Circuit,
        sizes: Sequence[int],
        context: Ints,
        constraints: Constraints | None = None,
    ) -> None:
        super().__init__()
        self.circuit, self.sizes, self.context = circuit, sizes, context
        self.evaluator = Evaluator(circuit, len(sizes) * max(sizes, default=0))
        self.heads = Heads(rules, circuit)
        self.constraints, self.soft = constraints, circuit.soft
        self.labels, self.members = circuit.patterns.labels, circuit.members
        self.approximation, self._rules = circuit.approximation, len(rules.weighted)
        self._base_rates: dict[str, float] | None = None
        self.static = not circuit.affine[:, 1].any()

    def encode(self, rows: Ints, labels: Sequence[str | None]) -> Tensor:
        """[example, (context, the code of each part of the label)]."""
        return torch.from_numpy(np.column_stack([self.context[rows], self.heads.encode(labels)]))

    def is_light(self, keys: Tensor) -> bool:
        return self.circuit.terms <= LARGE and len(keys) * self.evaluator.inputs <= CHUNK_INPUTS

    def prepared(
        self, weights: Tensor, keys: Tensor, slack: float, shares: Tensor
    ) -> list[Marginals]:
        if not self.is_light(keys.flatten(0, 1)):
            steps = zip(keys, shares, strict=True)
            return [partial(self._marginals, weights, slack, *each) for each in steps]
        contexts, codes = keys.flatten(0, 1).tensor_split([1], 1)
        heads = self.heads(weights, codes, slack, divided=False)
        heads = torch.unflatten(heads, 1, keys.shape[:2]).transpose(0, 1)
        if two_sums := not self.heads.parts:
            heads = torch.addcmul(heads[:, :1], heads[:, 1:], shares[..., None])
        affine, starts = self.evaluator.fixed(weights, contexts[:, 0], slack)
        own = slice(len(affine), len(affine) + self.evaluator.blocks[1])

        def step(starts: Tensor, heads: Tensor, log_p: Tensor) -> tuple[Tensor, Tensor]:
            p = log_p.exp().flatten(-2)
            blocks = [affine, p, starts, heads]
            if two_sums:  # The first is summed with the strict share too.
                blocks[1], blocks[3] = torch.cat([p[:1], p]), torch.cat([heads, heads[1:]])
            inputs = torch.cat([block.expand(*blocks[1].shape[:2], -1) for block in blocks], -1)
            result, gradient = self.evaluator.with_gradient(inputs)
            return result[0].exp(), (p * gradient[-2:, :, own]).view_as(log_p)

        return [partial(step, *own) for own in zip(starts.split(keys.shape[1]), heads, strict=True)]

    @torch.no_grad()
    def _marginals(
        self, weights: Tensor, slack: float, keys: Tensor, shares: Tensor, log_p: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One pass finds which examples keep a pruned explanation, and a second differentiates
        only what each of them needs.

        A network that makes a rare label even less likely than chance does would get no gradient
        from it, and never recover. Such an example is explained from blurred readings instead.
        """
        derived, *nothing = self.heads(weights, keys[:, 1:], slack, divided=False)
        strict, lenient = (
            derived + nothing[0] * s[:, None] if nothing else derived for s in shares
        )
        mass = self.evaluator(self.evaluator.assemble(log_p[0], weights, keys[:, 0], strict, slack))
        chosen = torch.where(mass[:, None, None] > explanation_floor(slack), log_p[0], log_p[1])

        def marginals(log_p: Tensor, heads: Tensor) -> tuple[Tensor, Tensor]:
            inputs = self.evaluator.assemble(log_p, weights, keys[:, 0], heads, slack)
            result, gradient = self.evaluator.with_gradient(inputs)
            return result, log_p.exp() * gradient.split(self.evaluator.blocks, -1)[1].view_as(log_p)

        result, found = marginals(chosen, lenient)
        lost = (shares[1] < RARE) & (result < shares[1].log())
        if not lost.is_cpu or lost.any():
            possible = (log_p[1] > logspace.LOG_ZERO).double()
            blurred = log_p[1].exp().lerp(possible / possible.sum(-1, keepdim=True), 0.5).log()
            found = torch.where(lost[:, None, None], marginals(blurred, strict)[1], found)
        return mass.exp(), found.expand_as(log_p)

    def base_rates(self) -> dict[str, float]:
        if self._base_rates is None:
            self._base_rates, sizes = {}, self.evaluator.base.new_tensor(self.sizes)[:, None]
            if self.sizes and not self.heads.parts:
                rows = np.arange(0, len(self.context), math.ceil(len(self.context) / 16))
                values = torch.arange(max(self.sizes), device=sizes.device)
                log_p = ((values < sizes) / sizes).log().expand(len(rows), -1, -1)
                halves, labels = np.full(self._rules, 0.5), dict[str, int]()
                firings = self.firings(log_p, log_p.new_tensor(halves), rows, least=0)
                found = derive(firings, halves, "alternatives", labels)
                rates = (np.exp(found.log_allowed) @ found.derived / len(rows)).tolist()
                self._base_rates = {y: p for y, p in zip(labels, rates, strict=True) if p}
        return self._base_rates

    def normaliser(self, log_p: Tensor, weights: Tensor, slack: float) -> Tensor | float:
        return self.constraints.normaliser(log_p, weights, slack) if self.constraints else 0.0

    def allowed(self, log_p: Tensor, weights: Tensor, keys: Tensor) -> Tensor:
        inputs = self.evaluator.assemble(log_p, weights, keys[:, 0], None, 0)
        result: Tensor = self.evaluator(inputs)
        return result

    def sums(
        self, log_p: Tensor, weights: Tensor, keys: Tensor, slack: float, *, divided: bool
    ) -> Sums:
        lead = log_p.shape[:-2]
        if not self.sizes:  # With nothing perceived, a stack holds the same over and over.
            log_p = log_p.new_zeros(len(keys), 0, 0)
        heads = self.heads(weights, keys[:, 1:], slack, divided=divided)
        heads = heads.view(len(heads), *[1] * (log_p.dim() - 3), *heads.shape[1:])
        inputs = self.evaluator.assemble(log_p, weights, keys[:, 0], heads, slack)
        derived, *nothing = (result.expand(lead) for result in self.evaluator(inputs))
        return Sums(derived, nothing[0] if nothing else torch.full_like(derived, -math.inf))

    @torch.no_grad()
    def firings(
        self, log_p: Tensor, weights: Tensor, rows: Ints, least: float = NEGLIGIBLE
    ) -> list[Firings]:
        (part, pattern), count = self.circuit.heads.T, self.heads.count
        chances, log_allowed = [], []
        for chunk in self._chunks(len(rows)):
            inputs = self._inputs(log_p[chunk], weights, rows[chunk], None)
            result, gradient = self.evaluator.with_gradient(inputs)
            posterior = gradient.split(self.evaluator.blocks, 1)[3].cpu().numpy()
            example, head = np.nonzero(posterior > least)
            at = (example * count + part[head], pattern[head])
            shape = (len(result) * count, len(self.circuit.patterns.any_row))
            chances.append(csr_array((posterior[example, head], at), shape))
            log_allowed.append(result.cpu().numpy())
        members = self.members if self.heads.parts and not self.heads.parts.size else None
        joined = chances[0] if len(chances) == 1 else vstack(chances, "csr")
        return [Firings.of(joined, np.concatenate(log_allowed), self.heads.rows, members)]

    @torch.no_grad()
    def likeliest(self, log_p: Tensor, on: Bools, row: int, label: str | None) -> Ints | None:
        heads = None
        if label is not None and len(self.circuit.heads):
            try:
                codes = torch.from_numpy(self.heads.encode([label])).to(log_p.device)
            except DataError:
                return None
            heads = self.heads.reach(on, codes)
        weights, rows = log_p.new_tensor(on), np.array([row])

        def best(log_p: Tensor) -> list[tuple[float, Tensor, Tensor]]:
            """The cost of the likeliest term, if there is one, and the values that it uses."""
            inputs = self._inputs(log_p[None], weights, rows, heads)
            found, used = self.evaluator.best(inputs)
            values = used[0].split(self.evaluator.blocks)[1].view(log_p.shape)
            return [(-log_p[values].sum().item(), log_p, values)] * int(found.item())

        # Where the copies of a split symbol disagree, a best-first search tries each of their
        # values, and the rest. The likeliest term of an exact circuit ends it at once.
        pending = best(log_p)
        for _ in range(TRIALS):
            if not pending:
                break
            _, log_p, values = pending.pop()
            if not len(torn := (values.sum(1) > 1).nonzero()):
                return np.nonzero(values.cpu().numpy())[1]
            symbol = int(torn[0])
            own = torch.eye(log_p.shape[1], dtype=torch.bool, device=log_p.device)[values[symbol]]
            for kept in [*own, ~values[symbol]]:
                narrowed = log_p.clone()
                narrowed[symbol, ~kept] = -math.inf
                pending += best(narrowed)
            pending.sort(key=lambda each: -each[0])
        return None

    @torch.no_grad()
    def likeliest_parts(
        self, log_p: Tensor, weights: Tensor, rows: Ints, outcomes: Outcomes
    ) -> list[tuple[list[str], float]]:
        every = np.arange(len(self.circuit.patterns.any_row))
        patterns = Firings(csr_array((0, len(every))), np.zeros(0), self.heads.rows, every)
        table, values = outcomes(patterns)
        found: list[tuple[list[str], float]] = [([], 0.0)] * len(rows)
        for chunk in self._chunks(len(rows)):
            allowed, codes, chance = self._decode(log_p[chunk], weights, rows[chunk], table)
            for example, own, p in zip(allowed + chunk.start, codes, chance.tolist(), strict=True):
                found[example] = [values[code] for code in own], p
        return found

    def _decode(
        self, log_p: Tensor, weights: Tensor, rows: Ints, table: Floats
    ) -> tuple[Ints, Ints, Floats]:
        """The examples that are allowed, their likeliest parts, and the probability of those."""
        part, pattern = self.circuit.heads.T
        top = log_p.new_tensor(table.max(1)[pattern])
        found, used = self.evaluator.best(self._inputs(log_p, weights, rows, top))
        chosen = used[found].split(self.evaluator.blocks, 1)[3].nonzero()[:, 1].cpu().numpy()
        codes = table.argmax(1)[pattern[chosen]].reshape(-1, self.heads.count)
        allowed = np.flatnonzero(found.cpu().numpy())
        own = log_p.new_tensor(table[pattern, codes[:, part]])
        both = torch.stack([own, torch.ones_like(own)])
        label, every = self.evaluator(self._inputs(log_p[found], weights, rows[allowed], both))
        return allowed, codes, (label - every).exp().cpu().numpy().clip(min=np.finfo(float).tiny)

    def _chunks(self, count: int) -> list[slice]:
        size = max(1, CHUNK_INPUTS // self.evaluator.inputs)
        return [slice(first, first + size) for first in range(0, count, size)]

    def _inputs(self, log_p: Tensor, weights: Tensor, rows: Ints, heads: Tensor | None) -> Tensor:
        contexts = torch.from_numpy(self.context[rows]).to(log_p.device)
        return self.evaluator.assemble(log_p, weights, contexts, heads, REMAINDER)
