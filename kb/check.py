"""What can be said of a rule file before there is any data."""

import itertools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from abl.kb.errors import RuleError, TooLarge
from abl.kb.implication import RUNS, leaves
from abl.kb.matrices import indicator_matrices, is_flat
from abl.kb.rules import Clause, Rules, name_of
from abl.kb.shortcuts import shortcuts

ENUMERATED = 100_000
"""With more combinations of values than this, each rule is searched by itself instead."""
ALL_RUNS = 200_000
"""The most runs of Prolog for all such searches."""


class Caution(NamedTuple):
    file: str
    line: int
    text: str


@dataclass
class Checkup:
    combinations: int | None
    """Of the symbols' values; None if some symbol takes any number."""
    explanations: int | None = None
    """The combinations that the trusted rules allow, if they are few enough to count."""
    labels: int | None = None
    firings: dict[int, int] = field(default_factory=dict)
    """By clause number, the explanations in which a weighted rule fires."""
    warnings: list[Caution] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def check(rules: Rules) -> Checkup:
    sizes = [len(symbol.values or ()) for symbol in rules.symbols]
    checkup = Checkup(math.prod(sizes) or None)
    behaviours: dict[int, object] = {}
    if checkup.combinations and checkup.combinations <= ENUMERATED and is_flat(rules, sets=True):
        behaviours = _enumerate(rules, checkup)
        checkup.notes += [found.sentence for found in shortcuts(rules, range(len(sizes)))]
    elif is_flat(rules):
        cases = {c.number: _cases(rules, c) for c in rules.weighted}
        behaviours = {  # A number stands for the band between the rule's own thresholds.
            clause.number: (found, frozenset(itertools.chain(*clause.thresholds.values())))
            for clause in rules.weighted
            if (found := cases[clause.number])
        }
        checkup.firings = {number: 0 for number, found in cases.items() if found == frozenset()}
    if not rules.targets:
        checkup.notes.append("No clause defines target/1, so the rules derive no label.")

    first: dict[object, Clause] = {}
    used = rules.reached(rules.entries) | {name_of(entry.predicate) for entry in rules.entries}
    for clause in rules.clauses:
        faults = [f"{stray} matches no declared symbol and value" for stray in clause.strays]
        behaviour = behaviours.get(clause.number, id(clause))
        if clause.weight is not None and name_of(clause.predicate) not in used:
            faults.append(f"nothing calls {clause.predicate}, so this rule has no effect")
        elif checkup.firings.get(clause.number) == 0:
            faults.append("this rule can never fire")
        elif (twin := first.setdefault(clause.digest, clause)) is not clause:
            faults.append(f"this rule is a duplicate of line {twin.line}")
        elif (twin := first.setdefault(behaviour, clause)) is not clause:
            faults.append(f"this rule is a duplicate of line {twin.line}: they derive the same")
        checkup.warnings += [Caution(clause.file, clause.line, fault) for fault in faults]
    checkup.warnings += [
        Caution(
            file,
            line,
            f"{name} is unbound under \\+ and used afterwards, so the negation says that no {name} "
            "will do; bind it first",
        )
        for file, line, name in rules.floundering
    ]
    return checkup


def _enumerate(rules: Rules, checkup: Checkup) -> dict[int, object]:
    """Count, and return what each weighted rule derives where."""
    matrices = indicator_matrices(rules)
    checkup.explanations, checkup.labels = int(matrices.allowed.sum()), len(matrices.labels)
    rows = matrices.unpacked(slice(None))
    worlds = np.bincount(matrices.any_row[matrices.allowed[0]], minlength=len(rows))
    used = np.unique(matrices.row)
    checkup.firings = {c.number: int(worlds @ rows[:, n]) for n, c in enumerate(rules.weighted)}
    return {c.number: rows[used, n].tobytes() for n, c in enumerate(rules.weighted)}


def _cases(rules: Rules, clause: Clause) -> frozenset[object] | None:
    """The values under which the rule fires, with its labels, if its decision tree is small."""
    try:
        tree = leaves(rules, clause, [clause], min(RUNS, ALL_RUNS // len(rules.weighted)))
        return frozenset(
            (frozenset(path.split(",")), label) for path, leaf in tree for label in leaf.labels
        )
    except TooLarge:
        return None
    except RuleError:
        if rules.defining("inconsistent/0"):  # Those values may be ruled out.
            return None
        raise
