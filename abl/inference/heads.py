"""Equations 1 and 4 for each pattern of the target clauses: the top of a circuit.

A *code* is a label's position among those of the patterns, or one of the two positions after
them: a label that no rule derives, and a part that is not given.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from abl.inference.fallback import fallback
from abl.inference.indicator import IndicatorRows
from abl.kb.arrays import Bools, Ints, ragged
from abl.kb.compilation.compiler import Circuit
from abl.kb.parts import NOT_GIVEN, default_part, split
from abl.kb.rules import Rules
from abl.tensors import constant


class Heads(nn.Module):
    def __init__(self, rules: Rules, circuit: Circuit) -> None:
        super().__init__()
        patterns = circuit.patterns
        self.parts, self.members, self.rows = rules.parts, circuit.members, IndicatorRows(patterns)
        self.count = (rules.parts.size or len(self.members)) if rules.parts else 1
        """Of the parts of a label."""
        self.has_default = default_part(rules.parts, rules.default) is not None
        self.unknown, self.not_given = len(patterns.labels), len(patterns.labels) + 1
        self._codes = {label: code for code, label in enumerate(patterns.labels)}
        if rules.parts:
            self._codes[NOT_GIVEN] = self.not_given
        self.any_row = constant(patterns.any_row)
        self.listed_pattern, self.listed_row = constant(patterns.world), constant(patterns.row)
        self.part, self.pattern = map(constant, circuit.heads.T)
        # An entry for each label that the pattern of each head may derive.
        found = self.rows.explanations[circuit.heads[:, 1]]
        head, _ = ragged(np.diff(found.indptr))
        self.entry_head, self.entry_part = constant(head), constant(circuit.heads[head, 0])
        self.entry_label = constant(found.indices)
        self.entry_row = constant(patterns.row[found.data - 1])

    def encode(self, labels: Sequence[str | None]) -> Ints:
        """[example, part] codes."""
        pieces: Sequence[str | None] = labels
        if parts := self.parts:
            unlabelled = [NOT_GIVEN] * self.count
            each = (unlabelled if t is None else split(parts, t, self.members) for t in labels)
            pieces = [piece for own in each for piece in own]
        codes = [self.unknown if p is None else self._codes.get(p, self.unknown) for p in pieces]
        return np.array(codes, int).reshape(len(labels), self.count)

    def forward(self, weights: Tensor, codes: Tensor, slack: float, *, divided: bool) -> Tensor:
        """[2, example, head] for `derived` and `nothing`. A label in parts has only the first:
        each part takes its own share of the mass for which no rule derives a value."""
        s, all_off = self.rows.equation_1(weights)
        none = all_off.index_select(0, self.any_row) + slack
        own = codes.index_select(1, self.entry_part) == self.entry_label
        entries = own * s.index_select(0, self.entry_row)
        derived = s.new_zeros(len(codes), len(self.part)).index_add(1, self.entry_head, entries)
        nothing = none.index_select(0, self.pattern)
        if self.parts:
            even = s.new_full(codes.shape, 1 / max(1, self.unknown - self.has_default))
            share = fallback((codes == 0).double() if self.has_default else None, even, slack)
            derived = derived + nothing * share.index_select(1, self.part)
        if divided:
            total = none.index_add(0, self.listed_pattern, s.index_select(0, self.listed_row))
            total = total.index_select(0, self.pattern)
            derived, nothing = derived / total, nothing / total
        if self.parts:
            return torch.where(codes.index_select(1, self.part) == self.not_given, 1, derived)[None]
        return torch.stack([derived, nothing.expand_as(derived)])

    def reach(self, on: Bools, codes: Tensor) -> Tensor:
        """[example, head]: 1 where the rules in `on`, or else the default, give these codes."""
        derived, *nothing = self(self.rows.in_doubt.new_tensor(on), codes, 0, divided=False)
        if nothing and self.has_default:
            derived = derived + nothing[0] * (codes == 0)
        reached: Tensor = (derived > 0.5).double()
        return reached
