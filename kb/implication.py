"""What a clause does over all values of the symbols, not just those in a table."""

import itertools
from collections.abc import Iterator, Sequence

from abl.kb.errors import RuleError, TooLarge
from abl.kb.grounding import between, forks_at, number_text
from abl.kb.rules import Clause, Leaf, Rules

RUNS = 3000
"""The most runs of Prolog for one question."""


def leaves(
    rules: Rules, goal: Clause | str, clauses: Sequence[Clause], runs: int = RUNS
) -> Iterator[tuple[str, Leaf]]:
    """The paths and leaves of the goal's whole decision tree, shallowest first.

    A number stands for all that `clauses`, which the goal runs, cannot tell from it. `TooLarge`
    is raised past so many `runs`, or if they do more with a number than compare it to constants.
    """
    paths, forks = [""], ["root"]
    while paths:
        if (runs := runs - len(paths)) < 0:
            raise TooLarge("the decision tree is too large")
        level = zip(paths, rules.branch(goal, forks), strict=True)
        paths, forks = [], []
        for path, child in level:
            if isinstance(child, Leaf):
                yield path, child
            else:
                children, own = forks_at(path, child, _telling_values(rules, clauses, child))
                paths, forks = paths + children, forks + own


def implies(rules: Rules, general: Clause, special: Clause) -> bool:
    """Whether one clause is proved to derive all that another of its predicate does."""
    if general.digest == special.digest:
        return True
    goal, fired = f"beyond({special.number},{general.number})", False
    try:
        for _, leaf in leaves(rules, goal, [general, special]):
            if "beyond" in leaf.labels:
                return False
            fired |= bool(leaf.labels)
    except RuleError:  # Too large, or the clause needs arguments that only its caller has.
        return False
    return fired


def _telling_values(rules: Rules, clauses: Sequence[Clause], variable: int) -> list[str]:
    """Codes that between them show all that the clauses do with a symbol or a switch."""
    if variable >= len(rules.symbols):
        return ["0", "1"]
    symbol = rules.symbols[variable]
    if symbol.values is not None:
        return [str(code) for code in range(len(symbol.values))]
    if (thresholds := rules.thresholds(symbol, clauses)) is None:
        raise TooLarge("a number is used in more than comparisons")
    return [f"({number_text(n)})" for n in itertools.chain(thresholds, between(thresholds))]
