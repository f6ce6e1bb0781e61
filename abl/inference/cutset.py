"""The chance that a layered theory derives each label, by cutset conditioning.

An atom holds with a noisy-OR of its clauses, and a clause with the product of its literals. That is
exact as long as no doubtful atom is used twice. So a row is split into *cases*, one for each truth
assignment to the atoms that it does use twice, and the cases are mixed by their probabilities.
Past a budget, the remaining shared atoms are taken as independent at each use.
"""

from functools import cache

import numpy as np
from scipy.sparse import csr_array

from abl.inference.firings import DOUBT
from abl.kb.arrays import Bools, Floats, Ints, ragged
from abl.kb.theory import Theory

MOST_SHARED = 10
"""The most atoms that a row is conditioned on."""
CASES_A_ROW, SPARE_CASES = 2, 30_000


class Cutset:
    """Some rows of a theory under weights that can change one at a time. Only the `allowed` rows
    derive anything."""

    def __init__(self, theory: Theory, rows: Ints, allowed: Bools) -> None:
        self.theory, self.rows = theory, len(rows)
        live, self._sure, shared = _structure(theory, rows, allowed)
        counts, limit = shared.sum(0), MOST_SHARED
        while (2 ** counts.clip(max=limit)).sum() > CASES_A_ROW * len(rows) + SPARE_CASES:
            limit -= 1
        self.inexact = int((counts > limit).sum())
        """How many rows have shared atoms that they are not conditioned on."""
        self.row, assignment = ragged(2 ** counts.clip(max=limit))
        """[case]."""

        # The atom past the last never holds, and pads the rows with fewer shared atoms.
        self._atom = np.full((min(limit, counts.max(initial=0)), len(self.row)), theory.atoms)
        self._truth = (assignment >> np.arange(len(self._atom))[:, None] & 1).astype(bool)
        self._given: dict[int, Ints] = {}
        """By atom, [case]: its truth, or -1."""
        taken = np.zeros(len(self.row), int)
        for atom in np.argsort(-shared.sum(1), stable=True)[: shared.any(1).sum()].tolist():
            if len(cases := np.flatnonzero(shared[atom][self.row] & (taken < limit))):
                self._atom[taken[cases], cases] = atom
                self._given[atom] = np.full(len(self.row), -1, np.int8)
                self._given[atom][cases] = self._truth[taken[cases], cases]
                taken[cases] += 1

        self.cases = [np.flatnonzero(own[self.row]).astype(np.int32) for own in live]
        """By clause: those in which it may matter."""
        self.clause_of = {c.rule: n for n, c in enumerate(theory.clauses) if c.rule is not None}
        self._callers: list[list[int]] = [[] for _ in range(theory.atoms)]
        for n, clause in enumerate(theory.clauses):
            for atom in (*clause.positive, *clause.negative) if len(self.cases[n]) else ():
                self._callers[atom].append(n)
        self._above = cache(self._clauses_above)
        self.weights: Floats | None = None

    def weigh(self, weights: Floats) -> None:
        if self.weights is not None:
            changed = np.flatnonzero(weights != self.weights).tolist()
            if len(changed) <= len(weights) // 16:
                for rule in changed:
                    self.move(rule, weights[rule])
                return
        self.weights = weights.copy()
        self.log_off = np.zeros((self.theory.atoms + 1, len(self.row)))
        """[atom, case]: the log of the chance that none of its clauses holds."""
        for atom in np.flatnonzero(self._sure.any(1)):
            self.log_off[atom] = np.log(DOUBT) * self._sure[atom][self.row]
        self.clause_off = [np.zeros(len(cases)) for cases in self.cases]
        for n in range(len(self.cases)):
            self._evaluate(n, slice(None))

    def move(self, rule: int, weight: float) -> Ints:
        """Change one weight. Returns the cases that this may change."""
        assert self.weights is not None
        self.weights[rule] = weight
        if (own := self.clause_of.get(rule)) is None:
            return np.zeros(0, int)
        self._evaluate(own, slice(None))
        touched = np.zeros(len(self.row), bool)
        touched[self.cases[own]] = True
        for n in self._above(self.theory.clauses[own].head):
            if len(chosen := np.flatnonzero(touched.take(self.cases[n]))):
                self._evaluate(n, chosen)
        return self.cases[own]

    def chances(self, cases: Ints) -> Floats:
        """The probability of each of these cases, within its row."""
        log_off = self.log_off[self._atom[:, cases], cases].clip(max=0)
        chances: Floats = np.where(self._truth[:, cases], -np.expm1(log_off), np.exp(log_off))
        return chances.prod(0)

    def pooling(self) -> csr_array:
        """[row, case]: `chances`."""
        every = np.arange(len(self.row))
        return csr_array((self.chances(every), (self.row, every)), (self.rows, len(every)))

    def _evaluate(self, number: int, chosen: Ints | slice) -> None:
        assert self.weights is not None
        clause, cases = self.theory.clauses[number], self.cases[number][chosen]
        p = np.full(len(cases), 1.0 if clause.rule is None else self.weights[clause.rule])
        for atoms, truth in ((clause.positive, 1), (clause.negative, 0)):
            for atom in atoms:
                log_off = self.log_off[atom].take(cases)
                literal = -np.expm1(log_off) if truth else np.exp(log_off)
                if atom in self._given:
                    given = self._given[atom].take(cases)
                    literal = np.where(given < 0, literal, given == truth)
                p *= literal
        log_off = np.log1p(-p.clip(0, 1 - DOUBT))
        self.log_off[clause.head][cases] += log_off - self.clause_off[number][chosen]
        self.clause_off[number][chosen] = log_off

    def _clauses_above(self, atom: int) -> list[int]:
        callers = self._callers[atom]
        heads = {self.theory.clauses[n].head for n in callers}
        return sorted({*callers, *(n for head in heads for n in self._above(head))})


def _structure(theory: Theory, rows: Ints, allowed: Bools) -> tuple[list[Bools], Bools, Bools]:
    """Whatever the weights: where each clause may matter, where each helper's atom surely holds,
    and where it is in doubt and used twice."""
    may, sure = np.zeros((2, theory.atoms, len(rows)), bool)
    live = []
    for clause in theory.clauses:
        passes, positive, negative = theory.passes(clause.test)[rows], *map(list, clause[3:5])
        live.append(passes & may[positive].all(0) & ~sure[negative].any(0))
        may[clause.head] |= live[-1]
        if clause.rule is None and clause.target is None:
            sure[clause.head] |= passes & sure[positive].all(0) & ~may[negative].any(0)
    used, twice = np.zeros_like(may), np.zeros_like(may)
    used[: len(theory.labels)] = allowed
    for clause, own in zip(theory.clauses[::-1], live[::-1], strict=True):
        own &= used[clause.head] & ~sure[clause.head]
        for atom in (*clause.positive, *clause.negative):
            twice[atom] |= used[atom] & own
            used[atom] |= own
    return live, sure, twice & may & ~sure
