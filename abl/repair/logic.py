"""A rule file as a function of its doubtful clauses' bodies, on bitsets with a bit for each row.

Prolog evaluates a copy of the file in which those bodies are blank and each of their conditions is
a goal by itself. A blank clause holds where its switch does, so a body can then be tried by setting
that switch, row by row, to the conjunction of some conditions.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np
from torch import Tensor

from abl.data.examples import Examples
from abl.data.texts import with_phrases
from abl.kb.arrays import Bools, Floats
from abl.kb.edits import Change, changed
from abl.kb.rules import Rules
from abl.kb.theory import Proposition, Theory, theory_of
from abl.rules.plain import asserted

Rows = int
"""A set of rows, as the bits of an integer."""
Facts = Callable[[Rules], Floats]
"""[row, symbol] for a version of the file, whose phrases may be others."""
GOAL = "abl_condition"


def facts_of(rules: Rules, examples: Examples, log_p: Tensor | None) -> Floats:
    return asserted(with_phrases(examples, rules), examples.perceived, log_p)


def as_rows(chosen: Bools) -> Rows:
    return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")


def as_bools(rows: Rows, count: int) -> Bools:
    packed = np.frombuffer(rows.to_bytes((count + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").view(bool)


class Logic:
    """A rule is a position among the copy's weighted ones. `goals` are the conditions' texts."""

    def __init__(self, theory: Theory, goals: Sequence[str]) -> None:
        self.labels, self.count, self.every = theory.labels, theory.rows, (1 << theory.rows) - 1
        self.atom = dict(zip(goals, theory.roots, strict=True))
        self.clauses: list[list[Proposition]] = [[] for _ in range(theory.atoms)]
        for clause in theory.clauses:
            self.clauses[clause.head].append(clause)
        self.tests = [as_rows(theory.passes(test)) for test in range(len(theory.tests))]
        self.rules_under = cache(self._rules_under)

    @classmethod
    def of(
        cls, rules: Rules, changes: Sequence[Change], goals: Iterable[str], facts: Facts
    ) -> "tuple[Logic, list[int]] | None":
        """With the position of each change among the copy's weighted rules. None if the file is no
        propositional program, or if a goal raises an error."""
        texts = list(dict.fromkeys(goals))
        more = "".join(f"{GOAL}({number}) :- {text}\n.\n" for number, text in enumerate(texts))
        copy, positions = changed(rules, changes, more) if changes or more else (rules, [])
        theory = theory_of(copy, facts(copy), [f"{GOAL}({number})" for number in range(len(texts))])
        return (cls(theory, texts), positions) if theory else None

    def evaluator(self, switch: Callable[[int], Rows]) -> Callable[[int], Rows]:
        """From where each rule is on, to where each atom holds. `switch` may call the result."""

        @cache
        def holds(atom: int) -> Rows:
            found = 0
            for clause in self.clauses[atom]:
                rows = self.tests[clause.test]
                if clause.rule is not None:
                    rows &= switch(clause.rule)
                for other in clause.positive if rows else ():
                    rows &= holds(other)
                for other in clause.negative if rows else ():
                    rows &= ~holds(other)
                found |= rows
            return found

        return holds

    def _rules_under(self, atom: int) -> frozenset[int]:
        """Those whose switches it reads."""
        own = {clause.rule for clause in self.clauses[atom] if clause.rule is not None}
        below = (other for c in self.clauses[atom] for other in (*c.positive, *c.negative))
        return frozenset(own.union(*map(self.rules_under, below)))
