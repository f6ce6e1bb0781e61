"""The chance that a layered theory derives each label, by cutset conditioning.

An atom holds with a noisy-OR of its clauses, and a clause with the product of its literals. That is
exact as long as no doubtful atom is used twice. So a row is split into *cases*, one for each truth
assignment to the atoms that it does use twice, and the cases are mixed by their probabilities.
A row that would need too many cases takes its shared atoms as independent at each use.
"""

from functools import reduce
from heapq import heappop, heappush
from operator import or_

import numpy as np
from scipy.sparse import csr_array

from abl.inference.firings import DOUBT
from abl.kb.arrays import Bools, Floats, Ints, ragged
from abl.kb.theory import Proposition, Theory

MOST_SHARED = 10
"""The most atoms that a row is conditioned on."""
CASES_A_ROW, SPARE_WORK = 2, 2_000_000
"""The budget: so many cases a row, and so many more cases times clauses."""
NEGLIGIBLE = 1e-4
"""A move does not bring clauses with less weight up to date."""


class Cutset:
    """Some rows of a theory under weights that can change one at a time. Only the `allowed` rows
    derive anything."""

    def __init__(self, theory: Theory, rows: Ints, allowed: Bools) -> None:
        self.theory, self.rows = theory, len(rows)
        live, self._sure, shared = _structure(theory, rows, allowed)
        counts, limit = shared.sum(0), MOST_SHARED
        budget = CASES_A_ROW * len(rows) + SPARE_WORK / max(1, len(theory.clauses))
        while (2 ** np.where(counts > limit, 0, counts)).sum() > budget:
            limit -= 1
        self.inexact = int((counts > limit).sum())
        """How many rows have shared atoms that they are not conditioned on."""
        shared &= counts <= limit
        counts = shared.sum(0)
        self.row, assignment = ragged(2**counts)
        """[case]."""

        # The atom past the last never holds, and pads the rows with fewer shared atoms.
        self._atom = np.full((counts.max(initial=0), len(self.row)), theory.atoms)
        self._truth = (assignment >> np.arange(len(self._atom))[:, None] & 1).astype(bool)
        self._split = counts[self.row] > 0
        self._given: dict[int, Ints] = {}
        """By atom, [case]: its truth, or -1."""
        taken = np.zeros(len(self.row), int)
        for atom in np.flatnonzero(shared.any(1)).tolist():
            cases = np.flatnonzero(shared[atom][self.row])
            self._atom[taken[cases], cases] = atom
            self._given[atom] = np.full(len(self.row), -1, np.int8)
            self._given[atom][cases] = self._truth[taken[cases], cases]
            taken[cases] += 1

        self.cases = [np.flatnonzero(own[self.row]) for own in live]
        """By clause: those in which it may matter."""
        self.clause_of = {c.rule: n for n, c in enumerate(theory.clauses) if c.rule is not None}
        self._callers: list[list[int]] = [[] for _ in range(theory.atoms)]
        for n, clause in enumerate(theory.clauses):
            for atom in (*clause.positive, *clause.negative) if len(self.cases[n]) else ():
                self._callers[atom].append(n)
        self.weights: Floats = np.zeros(0)
        self._journal: list[tuple[int, Ints, Ints, Floats]] = []

    def weigh(self, weights: Floats) -> None:
        if len(self.weights):
            changed = np.flatnonzero(weights != self.weights).tolist()
            if len(changed) <= len(weights) // 32:
                for rule in changed:
                    self.move(rule, weights[rule])
                return
        self.weights = weights.copy()
        self.log_off = np.zeros((self.theory.atoms + 1, len(self.row)))
        """[atom, case]: the log of the chance that none of its clauses holds."""
        for atom in np.flatnonzero(self._sure.any(1)):
            self.log_off[atom] = np.log(DOUBT) * self._sure[atom][self.row]
        self.clause_off: list[Floats] = [np.zeros(len(cases)) for cases in self.cases]
        for n, (clause, cases) in enumerate(zip(self.theory.clauses, self.cases, strict=True)):
            if self._weight(clause):
                self.clause_off[n] = self._log_fails(clause, cases)
                self.log_off[clause.head][cases] += self.clause_off[n]

    def move(self, rule: int, weight: float) -> Ints:
        """Change one weight, and whatever follows. Returns the cases that this may change."""
        self._before, self._journal = (rule, self.weights[rule]), []
        self.weights[rule] = weight
        if (first := self.clause_of.get(rule)) is None:
            return np.zeros(0, int)
        queue, stale = [first], {first: [np.ones(len(self.row), bool)]}
        changed: dict[int, Bools] = {}
        while queue:
            clause, own = self.theory.clauses[n := heappop(queue)], self.cases[n]
            chosen = np.flatnonzero(reduce(or_, (mask.take(own) for mask in stale[n])))
            cases = own[chosen]
            log_fails, log_off = self._log_fails(clause, cases), self.log_off[clause.head]
            step = log_fails - self.clause_off[n][chosen]
            self._add(n, chosen, cases, step)
            self._journal.append((n, chosen, cases, step))
            if not (callers := self._callers[clause.head]):
                continue
            # Where other clauses leave the atom no doubt, those above it need not hear.
            cases = cases[np.exp(log_off[cases]) * abs(np.expm1(-step)) > 1e-8]
            if len(cases) and clause.head not in changed:
                changed[clause.head] = np.zeros(len(self.row), bool)
                for caller in callers:
                    if self._weight(self.theory.clauses[caller]) >= NEGLIGIBLE:
                        if caller not in stale:
                            heappush(queue, caller)
                        stale.setdefault(caller, []).append(changed[clause.head])
            if len(cases):
                changed[clause.head][cases] = True
        return self.cases[first]

    def undo(self) -> None:
        """Take back the last move."""
        rule, self.weights[rule] = self._before
        for n, chosen, cases, step in self._journal:
            self._add(n, chosen, cases, -step)

    def chances(self, cases: Ints) -> Floats:
        """The probability of each of these cases, within its row."""
        chances, split = np.ones(len(cases)), self._split.take(cases)
        cases = cases[split]
        off = np.exp(self.log_off[self._atom[:, cases], cases].clip(max=0))
        chances[split] = np.where(self._truth[:, cases], 1 - off, off).prod(0)
        return chances

    def pooling(self) -> csr_array:
        """[row, case]: `chances`."""
        every = np.arange(len(self.row))
        return csr_array((self.chances(every), (self.row, every)), (self.rows, len(every)))

    def _add(self, number: int, chosen: Ints, cases: Ints, step: Floats) -> None:
        self.clause_off[number][chosen] += step
        self.log_off[self.theory.clauses[number].head][cases] += step

    def _weight(self, clause: Proposition) -> float:
        return 1.0 if clause.rule is None else self.weights[clause.rule]

    def _log_fails(self, clause: Proposition, cases: Ints) -> Floats:
        p = np.full(len(cases), self._weight(clause))
        for atoms, truth in ((clause.positive, 1), (clause.negative, 0)):
            for atom in atoms:
                log_off = self.log_off[atom].take(cases)
                literal = -np.expm1(log_off) if truth else np.exp(log_off)
                if atom in self._given:
                    given = self._given[atom].take(cases)
                    literal = np.where(given < 0, literal, given == truth)
                p *= literal
        log_fails: Floats = np.log1p(-np.minimum(p, 1 - DOUBT))
        return log_fails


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
