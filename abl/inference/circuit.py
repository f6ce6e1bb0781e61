"""The engine that compiles: sums over explanations without listing them."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from abl.inference.base import Derivations, Effects, Engine, Guide, Sums
from abl.inference.constraints import HAIR, Constraints
from abl.inference.effects import label_effects
from abl.inference.heads import Heads
from abl.inference.layers import Evaluator
from abl.kb.arrays import Bools, Floats, Ints
from abl.kb.compilation.compiler import Circuit
from abl.kb.errors import DataError
from abl.kb.parts import END, join
from abl.kb.rules import Rules

CHUNK_INPUTS = 1 << 21
NEGLIGIBLE = 1e-12
"""Predictions and evidence leave out the patterns of an example that are less likely."""
SLACK = 1e-3
"""For the posterior given a label, by which constraints are judged."""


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
        self.constraints = constraints

    def encode(self, rows: Ints, labels: Sequence[str | None]) -> Tensor:
        """[example, (context, the code of each part of the label)]."""
        return torch.from_numpy(np.column_stack([self.context[rows], self.heads.encode(labels)]))

    def chunks(self, rows: Ints) -> list[Ints]:
        """Dealt out in turn, so that each is typical of a sorted table too."""
        count = min(len(rows), math.ceil(len(rows) * self.evaluator.inputs / CHUNK_INPUTS))
        return [rows[first::count] for first in range(count)]

    def abduction(self, log_p: Tensor, weights: Tensor, keys: Tensor, slack: float) -> Sums:
        return self.sums(log_p, weights, keys, slack, divided=False)

    def guides(self, weights: Tensor, keys: Tensor, slack: float, shares: Tensor) -> list[Guide]:
        if keys[..., 0].numel() * self.evaluator.inputs > CHUNK_INPUTS:
            return super().guides(weights, keys, slack, shares)
        contexts, codes = keys.flatten(0, 1).tensor_split([1], 1)
        heads = self.heads(weights, codes, slack, divided=False)
        heads = torch.unflatten(heads, 1, keys.shape[:2]).transpose(0, 1)
        if two_sums := not self.heads.parts:
            heads = torch.addcmul(heads[:, :1], heads[:, 1:], shares[..., None])
        affine, starts = self.evaluator.fixed(weights, contexts[:, 0], slack)
        own = slice(len(affine), len(affine) + self.evaluator.blocks[1])

        def guide(starts: Tensor, heads: Tensor, log_p: Tensor) -> tuple[Tensor, Tensor]:
            p = log_p.exp().flatten(-2)
            blocks = [affine, p, starts, heads]
            if two_sums:  # The first is summed with the strict share too.
                blocks[1], blocks[3] = torch.cat([p[:1], p]), torch.cat([heads, heads[1:]])
            inputs = torch.cat([block.expand(*blocks[1].shape[:2], -1) for block in blocks], -1)
            result, gradient = self.evaluator.with_gradient(inputs)
            return result[0].exp(), (p * gradient[-2:, :, own]).view_as(log_p)

        steps = zip(starts.split(keys.shape[1]), heads, strict=True)
        return [partial(guide, *step) for step in steps]

    def likelihood(self, log_p: Tensor, weights: Tensor, keys: Tensor, slack: float) -> Sums:
        derived, nothing = self.sums(log_p, weights, keys, slack, divided=True)
        total = self.constraints.normaliser(log_p, weights, slack) if self.constraints else 0
        return Sums(derived - total, nothing - total)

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
    def derive(self, log_p: Tensor, weights: Tensor, rows: Ints) -> Derivations:
        if self.heads.parts:
            return self._likeliest_labels(log_p, weights, rows)
        posterior = self.posterior(log_p, weights, rows)
        table, none = self.heads.table(weights, divided=True)
        pattern = self.circuit.heads[:, 1]
        return Derivations(
            self.circuit.labels, posterior @ table[pattern], posterior @ none[pattern]
        )

    @torch.no_grad()
    def effects(self, log_p: Tensor, on: Bools, rows: Ints, labels: Sequence[str]) -> Effects:
        _, slope, rule, constraint = self.circuit.affine.T
        effects = label_effects(
            self.heads,
            lambda weights: self.posterior(log_p, weights, rows),
            on,
            np.unique(rule[(slope != 0) & (constraint == 0)]).astype(int),
            self.heads.encode(labels),
        )
        if not self.constraints:
            return effects
        return self.constraints.effects(
            log_p, on, lambda switches: self.weight_gradient(log_p, switches, rows, labels), effects
        )

    def weight_gradient(
        self, log_p: Tensor, on: Bools, rows: Ints, labels: Sequence[str]
    ) -> Floats:
        """[example, rule]: of the logarithm of the label's mass, by way of the affine inputs."""
        weights, keys = log_p.new_tensor(on), self.encode(rows, labels).to(log_p.device)
        derived, *nothing = self.heads(weights, keys[:, 1:], SLACK, divided=True)
        if nothing:
            is_default = (keys[:, 1:] == 0) & self.heads.has_default
            derived = derived + nothing[0] * (SLACK + is_default)
        inputs = self.evaluator.assemble(log_p, weights, keys[:, 0], derived, HAIR)
        return self.evaluator.by_weight(self.evaluator.with_gradient(inputs)[1], len(on))

    @torch.no_grad()
    def likeliest(self, log_p: Tensor, on: Bools, row: int, label: str | None) -> Ints | None:
        weights, heads = log_p.new_tensor(on), None
        if label is not None and len(self.circuit.heads):
            try:
                codes = self.heads.encode([label])[0, self.circuit.heads[:, 0]]
            except DataError:
                return None
            outcomes = self.heads.outcomes(weights, divided=False)
            reached = outcomes[self.circuit.heads[:, 1], codes] > 0.5
            reached &= codes < self.heads.unknown
            heads = log_p.new_tensor(reached | (codes == self.heads.not_given))
        inputs = self._inputs(log_p[None], weights, np.array([row]), heads)
        found, used = self.evaluator.best(inputs)
        values = used[0].split(self.evaluator.blocks)[1].view(log_p.shape).cpu().numpy()
        return np.nonzero(values)[1] if found.item() else None

    def posterior(self, log_p: Tensor, weights: Tensor, rows: Ints) -> csr_array:
        """[example, head]: the chance of each pattern, given that the constraints allow z."""
        gradient = self.evaluator.with_gradient(self._inputs(log_p, weights, rows, None))[1]
        chances = gradient.split(self.evaluator.blocks, 1)[3].cpu().numpy()
        return csr_array(chances * (chances > NEGLIGIBLE))

    def _likeliest_labels(self, log_p: Tensor, weights: Tensor, rows: Ints) -> Derivations:
        """Labels in parts are too many to list, so each example gets its likeliest world's."""
        heads, pattern = self.heads, self.circuit.heads[:, 1]
        assert heads.parts
        outcomes = heads.outcomes(weights, divided=True)[:, : max(1, heads.unknown)].toarray()
        top = log_p.new_tensor(outcomes.max(1)[pattern])
        found, used = self.evaluator.best(self._inputs(log_p, weights, rows, top))
        chosen = used[found].split(self.evaluator.blocks, 1)[3].nonzero()[:, 1].cpu().numpy()
        codes = outcomes.argmax(1)[pattern[chosen]].reshape(-1, heads.parts.size)
        values = [*heads.labels, END]
        texts = [join(heads.parts, [values[code] for code in each]) for each in codes.tolist()]
        vocabulary = {text: position for position, text in enumerate(dict.fromkeys(texts))}
        example = np.flatnonzero(found.cpu().numpy())
        own = log_p.new_tensor(outcomes[pattern, codes[:, self.circuit.heads[:, 0]]])
        both = torch.stack([own, torch.ones_like(own)])
        label, every = self.evaluator(self._inputs(log_p[found], weights, rows[example], both))
        chance = (label - every).exp().cpu().numpy().clip(min=np.finfo(float).tiny)
        at = (example, np.array([vocabulary[text] for text in texts], int))
        derived = csr_array((chance, at), (len(rows), len(vocabulary)))
        return Derivations(list(vocabulary), derived, np.zeros(len(rows)))

    def _inputs(self, log_p: Tensor, weights: Tensor, rows: Ints, heads: Tensor | None) -> Tensor:
        contexts = torch.from_numpy(self.context[rows]).to(log_p.device)
        return self.evaluator.assemble(log_p, weights, contexts, heads, HAIR)
