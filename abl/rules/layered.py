"""The fast path for a table whose weights sit on helpers: see `kb/theory.py` and
`inference/cutset.py`. Moving one weight evaluates just the clauses above it, where it fires."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.sparse import csr_array

from abl import logspace
from abl.inference.cutset import NEGLIGIBLE, Cutset
from abl.inference.firings import Derivations, added_mass
from abl.kb.arrays import Bools, Floats, Ints, distinct, first_equal, totals
from abl.kb.parameters import Combine
from abl.kb.theory import Theory
from abl.rules.grounding import Grounding
from abl.rules.likelihood import Effect, Estimate, Likelihood, ends
from abl.targets import Coded


@dataclass(frozen=True)
class LayeredGrounding(Grounding):
    """It compiles an engine only for the runs of format 1, which normalise world by world."""

    theory: Theory
    """Its root is inconsistent/0, which no weight may bear on."""

    soft = static = False
    members = ()

    @property
    def labels(self) -> Sequence[str]:
        return self.theory.labels

    @cached_property
    def allowed(self) -> Bools:
        """[context]."""
        if not self.rules.defining("inconsistent/0"):
            return np.ones(self.theory.rows, bool)
        _, atoms = self.theory.holds([False] * len(self.rules.weighted))
        inconsistent: Bools = atoms[self.theory.roots[0]]
        return ~inconsistent

    @property
    def approximation(self) -> str | None:
        if inexact := self._whole.inexact:
            return (
                f"In {inexact:,} distinct rows, too many doubtful helpers are each used by several "
                "rules, so some of them count as independent at each use."
            )
        return self.completions.approximation

    def surviving(self, weights: Floats) -> Grounding:
        """Fewer clauses share fewer helpers, so more rows are exact."""
        clauses = [c for c in self.theory.clauses if c.rule is None or weights[c.rule]]
        if len(clauses) == len(self.theory.clauses):
            return self
        return replace(self, theory=replace(self.theory, clauses=clauses))

    def cutset(self, contexts: Ints) -> Cutset:
        return Cutset(self.theory, contexts, self.allowed[contexts])

    def derive(
        self,
        weights: Floats,
        combine: Combine,
        completions: Ints,
        labels: dict[str, int],
        members: Sequence[str],
    ) -> Derivations:
        if combine == "equation_4":
            return super().derive(weights, combine, completions, labels, members)
        contexts, position = distinct(self.completions.context[completions])
        cutset = (
            self._whole if len(contexts) == self.theory.rows else self._latest(contexts.tobytes())
        )
        cutset.weigh(weights)
        return self.derivations(cutset, contexts, combine, labels).take(position)

    def derivations(
        self, cutset: Cutset, contexts: Ints, combine: Combine, labels: dict[str, int]
    ) -> Derivations:
        log_off, pooling = cutset.log_off[: len(self.labels)], cutset.pooling()
        added = pooling @ added_mass(log_off, log_off.sum(0), combine).T
        row, label = np.nonzero(added > 1e-12)
        codes = np.array([labels.setdefault(name, len(labels)) for name in self.labels], int)
        derived = csr_array((added[row, label], (row, codes[label])), (len(added), len(labels)))
        log_allowed = np.where(self.allowed[contexts], 0, logspace.LOG_TINY)
        return Derivations(derived, pooling @ np.exp(log_off.sum(0)), log_allowed)

    def by_clause(
        self, weights: Floats, values: Sequence[str], members: Sequence[str]
    ) -> csr_array:
        cutset, rule = self._whole, {c.number: n for n, c in enumerate(self.rules.weighted)}
        cutset.weigh(weights)
        cases, columns = [np.zeros(0, int)], [np.zeros(0, int)]
        log_off: list[Floats] = [np.zeros(0)]
        for n, clause in enumerate(self.theory.clauses):
            if clause.target and (label := self.labels[clause.head]) in values:
                column = rule.get(clause.target, len(weights)) * len(values) + values.index(label)
                cases.append(cutset.cases[n])
                columns.append(np.full(len(cases[-1]), column))
                log_off.append(cutset.clause_off[n])
        at = np.concatenate(cases), np.concatenate(columns)
        shape = len(cutset.row), (len(weights) + 1) * len(values)
        found = csr_array((np.concatenate(log_off), at), shape)
        own_weight = np.append(weights, 1)[found.indices // len(values)]
        found.data = -np.expm1(found.data) / own_weight.clip(min=1e-9)
        found.data *= found.data > 1e-6
        found.eliminate_zeros()
        return csr_array(cutset.pooling() @ found)[self.completions.context]

    def most_probable(self, example: int, on: Bools, label: str | None) -> Ints | None:
        contexts = self.completions.context[self.completions.of(np.array([example]))[1]]
        derived = self._certain(tuple(on))[: len(self.labels), contexts]
        fits = ~derived.any(0) & (label == self.rules.default) | (label is None)
        if label in self.labels:
            fits |= derived[self.labels.index(label)]
        return np.zeros(0, int) if (fits & self.allowed[contexts]).any() else None

    @cached_property
    def _certain(self) -> Callable[[tuple[bool, ...]], Bools]:
        """[atom, context], with each rule certainly on or off."""
        return lru_cache(2)(lambda on: self.theory.holds(on)[1])

    @cached_property
    def _kinds(self) -> Ints:
        passed = np.unpackbits(self.theory.tests, axis=1, count=self.theory.rows)
        return first_equal(np.packbits(passed, axis=0).T)

    @cached_property
    def _latest(self) -> Callable[[bytes], Cutset]:
        return lru_cache(1)(lambda contexts: self.cutset(np.frombuffer(contexts, int)))

    @cached_property
    def _whole(self) -> Cutset:
        return self.cutset(np.arange(self.theory.rows))


class LayeredLikelihood(Likelihood):
    grounding: LayeredGrounding

    def __init__(self, grounding: Grounding, coded: Coded, heard: Ints, counts: Floats) -> None:
        super().__init__(grounding, coded, heard, counts)
        self.contexts = grounding.completions.context[self.completions]
        self.cutset = self.grounding.cutset(self.contexts)
        self.unit = self.place[self.cutset.row]
        """[case]."""
        last = len(coded.values) - 1
        self.label_codes = np.array([coded.values.get(y, -2) for y in self.grounding.labels], int)
        self.rate_codes = np.where(self.label_codes < 0, last, self.label_codes)

    def derivations(self, completions: Ints | None = None) -> Derivations:
        combine, labels = self.estimate.combine, dict(self.coded.values)
        return self.grounding.derivations(self.cutset, self.contexts, combine, labels)

    def reset(self, estimate: Estimate) -> None:
        self.estimate = replace(estimate, weights=estimate.weights.copy())
        self.cutset.weigh(estimate.weights)
        allowed = np.where(self.grounding.allowed[self.contexts], 0, logspace.LOG_TINY)
        shares = self.shares(estimate.gaps, allowed, slice(None))
        self.share = (shares / np.bincount(self.place, shares)[self.place])[self.cutset.row]
        self.by_case = self._case_masses(np.arange(len(self.unit)))
        self._own, self._total = (totals(self.unit, mass) for mass in self.by_case)

    def may_matter(self, rule: int) -> bool:
        own = self.cutset.clause_of.get(rule)
        return own is not None and len(self.cutset.cases[own]) > 0

    def effect(self, rule: int) -> Effect:
        weight = self.cutset.weights[rule]
        cases = self.cutset.move(rule, far := float(weight < 0.5))
        units, (own, total) = self._by_unit(cases, self._case_masses(cases))
        step = far - weight
        self.cutset.undo()
        return Effect(
            units,
            ends(self._own[units], own / step, weight),
            ends(self._total[units], total / step, weight),
        )

    def move(self, rule: int, effect: Effect, weight: float) -> None:
        self.estimate.weights[rule], known = weight, self.cutset.weights[rule]
        if abs(weight - known) <= 0.01 * min(known, 1 - known) + NEGLIGIBLE * (0 < weight < 1):
            return  # It can wait for the next reset.
        masses = self._case_masses(cases := self.cutset.move(rule, weight))
        units, (own, total) = self._by_unit(cases, masses)
        self._own[units] += own
        self._total[units] += total
        self.by_case[:, cases] = masses

    def _case_masses(self, cases: Ints) -> Floats:
        """[(own, total), case]."""
        rates, codes = self.estimate.rates[0], self.codes[self.unit[cases]]
        log_off = self.cutset.log_off[: len(self.label_codes)].take(cases, 1)
        log_none = log_off.sum(0)
        added, none = added_mass(log_off, log_none, self.estimate.combine), np.exp(log_none)
        if self.estimate.combine == "evidence":
            added *= rates[self.rate_codes, None]
        own = (added * (self.label_codes[:, None] == codes)).sum(0) + none * rates[codes]
        masses: Floats = np.array([own, added.sum(0) + none * rates.sum()])
        masses *= self.cutset.chances(cases) * self.share[cases]
        return masses

    def _by_unit(self, cases: Ints, masses: Floats) -> tuple[Ints, Floats]:
        """The units of these cases, and how far these masses are from their present ones."""
        units = self.unit[cases]
        first = np.flatnonzero(np.diff(units, prepend=-1))
        change = masses - self.by_case.take(cases, 1)
        return units[first], np.add.reduceat(change, first, 1) if len(first) else change
