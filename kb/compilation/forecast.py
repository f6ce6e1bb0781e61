"""What the engine of a rule file will be, before there is any data."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from abl.kb.compilation.choice import declared_top_k, no_circuit, prefers_matrices
from abl.kb.compilation.compiler import Circuit, compile_circuit
from abl.kb.compilation.strategy import Watch
from abl.kb.errors import RuleError, TooLarge
from abl.kb.matrices import domain_sizes
from abl.kb.rules import Rules


class Forecast(NamedTuple):
    engine: str
    exact: bool
    cost: str
    caveat: str | None = None
    """If it is not exact, the clause to blame and the reason."""


def forecast(rules: Rules, watch: Watch = lambda done, total, step: None) -> Forecast:
    """For the hardest case, in which a network reads every symbol that one could read. Numbers
    and phrases are always observed, so the file is compiled for one row with each of those at 1."""
    perceived = [n for n, s in enumerate(rules.symbols) if s.values and not s.is_phrase]
    row = np.ones((1, len(rules.symbols) - len(perceived)))
    by_rows = Forecast("grounding on a table's rows", True, "linear in its distinct rows")
    if not perceived:
        return by_rows
    worlds = math.prod(domain_sizes(rules, perceived))
    compiled = cache(lambda: compile_circuit(rules, perceived, row, watch=watch))
    try:
        if prefers_matrices(rules, worlds, compiled):
            return Forecast("indicator matrices", True, f"{worlds:,} worlds")
        return _of_circuit(compiled())
    except TooLarge as excess:
        if worlds := declared_top_k(rules) or 0:
            cost = f"up to {worlds:,} runs of Prolog for each example in each step"
            return Forecast("top-k search", False, cost, f"{excess}.")
        return Forecast("none", False, "training is refused", f"{no_circuit(str(excess))}.")
    except RuleError:
        if row.size:  # No table need have that row.
            return by_rows
        raise


def _of_circuit(circuit: Circuit) -> Forecast:
    cost = f"{circuit.terms:,} products in {len(circuit.layers.shapes):,} layers for each example"
    return Forecast("circuit", not circuit.split, cost, circuit.approximation)
