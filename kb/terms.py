"""A weighted clause as a tree of terms that know their places in its text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from abl.kb.bridge import quoted
from abl.kb.errors import RuleError
from abl.kb.rules import Clause, Rules


@dataclass(frozen=True)
class Term:
    kind: Literal["variable", "number", "atom", "compound", "list", "brackets", "other"]
    name: str
    spelling: str
    """A constant's, as a table has it. For a compound, the symbol that it would read."""
    variables: frozenset[str]
    start: int
    end: int
    name_start: int
    name_end: int
    arguments: tuple["Term", ...]

    @classmethod
    def of(cls, node: list[Any]) -> "Term":
        kind, name, spelling, variables, start, end, name_start, name_end, arguments = node
        places, below = (start, end, name_start, name_end), tuple(map(cls.of, arguments))
        return cls(kind, name, spelling, frozenset(variables), *places, below)

    def is_a(self, *names: str, arity: int) -> bool:
        return self.kind == "compound" and self.name in names and len(self.arguments) == arity

    def subterms(self) -> Iterator["Term"]:
        yield self
        for argument in self.arguments:
            yield from argument.subterms()


class Source(NamedTuple):
    """A clause without its weight and its full stop."""

    text: str
    head: Term
    goals: list[Term]
    """Those that the commas of its body part."""

    def of(self, term: Term) -> str:
        return self.text[term.start : term.end]


def source_of(rules: Rules, clause: Clause) -> Source | None:
    """None for a grammar rule, a clause in brackets, or one whose operators change later."""
    assert clause.span
    text = rules.text[clause.span.head : clause.span.end - 1]
    try:
        head, goals = Term.of(rules.ask(f"outline({quoted(text + chr(10))})")["tree"]), []
    except RuleError:
        return None
    if head.is_a("-->", arity=2) or head.kind == "brackets":
        return None
    if head.is_a(":-", arity=2):
        head, *goals = head.arguments
        while goals[-1].is_a(",", arity=2):
            goals[-1:] = goals[-1].arguments
    return Source(text, head, goals)


class Spelling(NamedTuple):
    """How a rule reads one symbol."""

    opening: str
    """Such as `cell(1, `."""
    values: list[str]

    def reading(self, value: str) -> str:
        return f"{self.opening}{value})"


def spellings(rules: Rules) -> list[Spelling]:
    found = {name: Spelling(*rest) for name, *rest in rules.ask("spellings")["spellings"]}
    return [found.get(symbol.name, Spelling("", [])) for symbol in rules.symbols]


def variable_for(name: str, taken: frozenset[str]) -> str:
    """`A` for `age`, or else `Age`, `A2`, `A3` and so on."""
    word = (re.findall(r"[A-Za-z]+", name) or ["X"])[0].title()
    names = (word[0], word, *(f"{word[0]}{number}" for number in range(2, len(taken) + 3)))
    return next(name for name in names if name not in taken)
