"""Which way to ground a rule file: by listing its worlds, or by compiling it."""

from collections.abc import Callable

from abl.kb.compilation import budget
from abl.kb.compilation.compiler import Circuit
from abl.kb.errors import TooLarge
from abl.kb.matrices import WORLD_LIMIT, is_flat
from abl.kb.rules import Rules

FEW_WORLDS, FEW_TABLED_WORLDS = 200_000, 20_000
"""So many values of the perceived symbols are listed in a moment. Tables make each run slow."""
SMALL_CIRCUIT = 50_000
"""With more products than this, a circuit trains more slowly than the indicator matrices."""
TOP_K = 256
"""The worlds that a search sums over for each example, unless the file declares `top_k/1`."""


def can_list(rules: Rules, worlds: int) -> bool:
    """Whether the indicator matrices can hold so many values of the perceived symbols."""
    return is_flat(rules) and worlds <= WORLD_LIMIT


def prefers_matrices(rules: Rules, worlds: int, compiled: Callable[[], Circuit]) -> bool:
    """`compiled` is called only if listing the worlds would take a while."""
    if not can_list(rules, worlds):
        return False
    if worlds <= (FEW_TABLED_WORLDS if rules.tabled else FEW_WORLDS):
        return True
    affordable = not rules.tabled or worlds <= budget.NODE_RUNS
    try:
        circuit = compiled()
    except TooLarge:
        return affordable
    good = not circuit.split and (rules.tabled or circuit.terms <= SMALL_CIRCUIT)
    return affordable and not good


def declared_top_k(rules: Rules) -> int | None:
    declared: int | None = rules.ask("size(top_k)")["size"]
    return declared


def no_circuit(obstacle: str) -> str:
    """Why training is refused, and what to do about it."""
    return (
        f"{obstacle}, so there is no circuit, not even an approximate one. Add the fact "
        f"top_k({TOP_K}) to train on just that many of each example's likeliest readings. That is "
        "slow, and learns only if the network is nearly right from the start"
    )
