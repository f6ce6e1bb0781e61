"""How much work compiling may take. It counts steps, so that every machine decides alike."""

from abl.kb.errors import TooLarge

NODE_RUNS = 300_000
"""Runs of Prolog for one clause or tabled call."""
RUNS = 3_000_000
"""Runs of Prolog in all."""
NODES = 20_000
"""Clauses and tabled calls."""
ROWS = 3_000_000
"""Rows in all the tables."""
JOINT_ROWS = 300_000
"""Rows in the tables that tell what all the target clauses derive together."""
CHAIN_ROWS = 300_000
"""Rows in the tables that gather their labels one clause at a time instead."""
CASES = 20_000_000
"""Labels times the patterns in which the target clauses can derive them."""
TERMS = 2_000_000
"""Products in the circuit, and rows in any one join on the way there."""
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
