"""Equations 1 and 4 for each pattern of the target clauses: the top of a circuit.

A *code* is a label's position in `Circuit.labels`, or one of the two positions after them: a
label that no rule derives, and a part that is not given.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from abl import logspace
from abl.inference.contraction import constant
from abl.kb.arrays import Bools, Floats, Ints
from abl.kb.compilation.compiler import Circuit
from abl.kb.compilation.nodes import TRUSTED
from abl.kb.compilation.patterns import NO_RULE
from abl.kb.parts import NOT_GIVEN, default_part, split
from abl.kb.rules import Rules

GUESS = 0.05
"""The most that a part's value gets of the mass for which no rule derives one."""


class Heads(nn.Module):
    def __init__(self, rules: Rules, circuit: Circuit) -> None:
        super().__init__()
        self.parts, self.cases, self.labels = rules.parts, circuit.cases, circuit.labels
        self.has_default = default_part(rules) is not None
        self.unknown, self.not_given = len(self.labels), len(self.labels) + 1
        self._codes = {label: code for code, label in enumerate(self.labels)}
        if rules.parts:
            self._codes[NOT_GIVEN] = self.not_given
        cases = circuit.cases
        self.rule, self.gives = constant(cases.rule - NO_RULE), constant(cases.gives, torch.float64)
        self.sure = constant([0, 1], torch.float64)
        self.of_label = constant(np.pad(cases.of_label, ((0, 0), (0, 2))).ravel(), torch.int32)
        self.of_any = constant(cases.of_any)
        self.listed: tuple[Ints, ...] = np.nonzero(cases.of_label)
        """The pattern and the label of each case that may derive something."""
        self.listed_pattern = constant(self.listed[0])
        self.listed_case = constant(cases.of_label[self.listed])
        self.part, self.pattern = map(constant, circuit.heads.T)

    def encode(self, labels: Sequence[str | None]) -> Ints:
        """[example, part] codes."""
        if not (parts := self.parts):
            codes = [
                self.unknown if t is None else self._codes.get(t, self.unknown) for t in labels
            ]
            return np.array(codes, int).reshape(-1, 1)
        pieces = [[NOT_GIVEN] * parts.size if t is None else split(parts, t) for t in labels]
        codes = [self._codes.get(piece, self.unknown) for each in pieces for piece in each]
        return np.array(codes, int).reshape(-1, parts.size)

    def equation_1(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """s for each case, and none for each pattern, to full precision."""
        own = torch.cat([self.sure, weights]).index_select(0, self.rule.flatten())
        own = own.view_as(self.rule)
        log_passed = nn.functional.pad(logspace.log_complement(own), (1, 0)).cumsum(1)
        passed = log_passed.exp()
        first = passed[:, :-1] * own
        failed = (first * (1 - self.gives)).sum(1) + passed[:, -1]
        return (first * self.gives).sum(1), failed.index_select(0, self.of_any)

    def totals(self, s: Tensor, none: Tensor) -> Tensor:
        """[pattern]: the divisor of Equation 4."""
        return none.index_add(0, self.listed_pattern, s.index_select(0, self.listed_case))

    def forward(self, weights: Tensor, codes: Tensor, slack: float, *, divided: bool) -> Tensor:
        """[2, example, head] for `derived` and `nothing`. A label in parts has only the first:
        each part takes its own share of the mass for which no rule derives a value."""
        s, none = self.equation_1(weights)
        none = none + slack
        code = codes.index_select(1, self.part)
        case = self.of_label.index_select(0, (self.pattern * (self.not_given + 1) + code).flatten())
        derived, nothing = s.index_select(0, case).view_as(code), none.index_select(0, self.pattern)
        if self.parts:
            derived = derived + nothing * self._share(codes, slack).index_select(1, self.part)
        if divided:
            total = self.totals(s, none).index_select(0, self.pattern)
            derived, nothing = derived / total, nothing / total
        if self.parts:
            return torch.where(code == self.not_given, 1, derived)[None]
        return torch.stack([derived, nothing.expand_as(derived)])

    def _share(self, codes: Tensor, slack: float) -> Tensor:
        if self.has_default:
            other = slack / max(1, len(self.labels) - 1)
            return (codes == 0).double() * (1 - slack - other) + other
        guess = min(GUESS, 0.5 / max(1, len(self.labels))) if slack else 0
        return torch.full_like(codes, guess, dtype=torch.float64)

    def table(self, weights: Tensor, *, divided: bool) -> tuple[csr_array, Floats]:
        """[pattern, label]: s, or P(y | z) if `divided`. And [pattern], likewise for no label."""
        s, none = self.equation_1(weights)
        total = (self.totals(s, none) if divided else torch.ones_like(none)).cpu().numpy()
        values = s[self.listed_case].cpu().numpy() / total[self.listed[0]]
        matrix = csr_array((values, self.listed), self.cases.of_label.shape)
        return matrix, none.cpu().numpy() / total

    def outcomes(self, weights: Tensor, *, divided: bool) -> csr_array:
        """[pattern, code]: that table, with no label counted as the default or as unknown."""
        matrix, none = self.table(weights, divided=divided)
        matrix.resize(len(none), self.not_given + 1)
        column = np.full(len(none), 0 if self.has_default else self.unknown)
        return matrix + csr_array((none, (np.arange(len(none)), column)), matrix.shape)

    def decisive(self, on: Bools) -> csr_array:
        """[case, rule]: the rule derives the label, and of the others in `on` none does."""
        rule, gives, cuts = self.cases[:3]
        active = np.append(on, [False, True])[rule]
        stops = cuts & active
        gives = gives & (np.cumsum(stops, 1) == stops)
        rivals = gives & active & (on.any() | (rule != TRUSTED))  # Alone, it is judged on all.
        case, place = np.nonzero(gives & (rule >= 0) & (rivals.sum(1, keepdims=True) == rivals))
        return csr_array((np.ones(len(case)), (case, rule[case, place])), (len(rule), len(on)))
