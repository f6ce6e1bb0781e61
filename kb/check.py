"""What can be said of a rule file before there is any data."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np

from abl.kb.errors import RuleError
from abl.kb.grounding import number_text
from abl.kb.matrices import indicator_matrices, is_flat
from abl.kb.rules import Clause, Rules
from abl.kb.shortcuts import shortcuts

ENUMERATED = 100_000
"""With more combinations of values than this, each rule is searched by itself instead."""
SEARCHED_RUNS, ALL_RUNS = 3000, 200_000
"""The most runs for one such rule, and for all."""


@dataclass
class Checkup:
    combinations: int | None
    """Of the symbols' values; None if some symbol takes any number."""
    explanations: int | None = None
    """The combinations that the trusted rules allow, if they are few enough to count."""
    labels: int | None = None
    firings: dict[int, int] = field(default_factory=dict)
    """By clause number, the explanations in which a weighted rule fires."""
    warnings: list[tuple[Clause, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def check(rules: Rules) -> Checkup:
    sizes = [len(symbol.values or ()) for symbol in rules.symbols]
    checkup = Checkup(math.prod(sizes) or None)
    behaviours: dict[int, object] = {}
    if checkup.combinations and checkup.combinations <= ENUMERATED and is_flat(rules):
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
    from_text = any(symbol.network == "text" for symbol in rules.symbols)
    if not from_text and rules.predicates.keys().isdisjoint({"target/1", "target/2"}):
        checkup.notes.append("No clause defines target/1, so the rules derive no label.")

    first: dict[object, Clause] = {}
    for clause in rules.clauses:
        faults = [f"{stray} matches no declared symbol and value" for stray in clause.strays]
        behaviour = behaviours.get(clause.number, id(clause))
        if clause.weight is not None and not _is_used(rules, clause):
            faults.append(f"nothing calls {clause.predicate}, so this rule has no effect")
        elif checkup.firings.get(clause.number) == 0:
            faults.append("this rule can never fire")
        elif (twin := first.setdefault(clause.digest, clause)) is not clause:
            faults.append(f"this rule is a duplicate of line {twin.line}")
        elif (twin := first.setdefault(behaviour, clause)) is not clause:
            faults.append(f"this rule is a duplicate of line {twin.line}: they derive the same")
        checkup.warnings += [(clause, fault) for fault in faults]
    return checkup


def _is_used(rules: Rules, clause: Clause) -> bool:
    entries = ("target/2" if rules.parts else "target/1", "inconsistent/0")
    return clause.predicate in entries or clause.predicate.rpartition("/")[0] in rules.called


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
    paths: list[tuple[str, ...]] = [()]
    forks, runs, cases = ["root"], 0, set[object]()
    while paths:
        if (runs := runs + len(paths)) > min(SEARCHED_RUNS, ALL_RUNS // len(rules.weighted)):
            return None
        try:
            children = rules.branch(clause, forks)
        except RuleError:
            if rules.defining("inconsistent/0"):  # Those values may be ruled out.
                return None
            raise
        parents, paths, forks = paths, [], []
        for path, child in zip(parents, children, strict=True):
            if not isinstance(child, int):
                cases |= {(frozenset(path), label) for label in child.labels}
            elif (codes := _telling_values(rules, clause, child)) is None:
                return None
            else:
                paths += [(*path, f"{child + 1}-{code}") for code in codes]
                forks.append(f"fork([{','.join(path)}],{child + 1},[{','.join(codes)}])")
    return frozenset(cases)


def _telling_values(rules: Rules, clause: Clause, variable: int) -> list[str] | None:
    """Codes that between them show all that the rule does with a symbol."""
    symbol = rules.symbols[variable]
    if symbol.values is not None:
        return [str(code) for code in range(len(symbol.values))]
    if symbol.predicate not in clause.thresholds:
        return None
    bounds = np.unique([0.0, *clause.thresholds[symbol.predicate]])
    between = [bounds[0] - 1, *(bounds[1:] + bounds[:-1]) / 2, bounds[-1] + 1]
    return [f"({number_text(number)})" for number in [*bounds, *between]]
