"""How much work compiling may take. It counts steps, so that every machine decides alike."""

from abl.kb.errors import TooLarge

NODE_RUNS = 300_000
"""Runs of Prolog for one clause or tabled call."""
SMALL_TREE = 10_000
"""With more runs than this for one of them, symbolic execution is tried first."""
RUNS = 3_000_000
"""Runs of Prolog in all."""
NODES = 20_000
"""Clauses and tabled calls."""
INFERENCES = 200_000_000
"""In one symbolic execution of the file."""
NODES_PER_VARIABLE = 20
"""The calls that it may make variables of, for each symbol, switch and root."""
SYMBOLIC_VALUES = 1_000
"""Distinct values of an observed number that it branches on."""
FIXPOINT = 2_000_000
"""Operations on diagrams for one cycle of tabled calls."""
INLINING = 1_500_000
"""Branches in one diagram of everything, and rows in its tables."""
ROWS = 3_000_000
"""Rows in all the tables."""
JOINT_ROWS = 300_000
"""Rows in the tables that tell what all the target clauses derive together."""
CHAIN_ROWS = 300_000
"""Rows in the tables that gather their labels one clause at a time instead."""
TERMS = 2_000_000
"""Products in the circuit, and rows in any one join on the way there."""
APPROXIMATE_TERMS = 1_500
"""Products for each perceived symbol, up to which an approximate circuit is refined."""
JOINED_ROWS = 20_000_000
"""Rows in all the joins."""
SECONDS = 300
"""The one limit on time, for rules that are slow in every run."""


class Allowance:
    """`excess` says what went wrong, with {} for the limit."""

    def __init__(self, limit: int, excess: str) -> None:
        self.limit, self.excess, self.spent = limit, excess, 0

    def spend(self, amount: int) -> None:
        self.spent += amount
        if self.spent > self.limit:
            raise TooLarge(self.excess.format(f"{self.limit:,}"))
