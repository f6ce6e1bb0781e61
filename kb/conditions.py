"""A body as a set of conditions, such as `age(A), A > 60`, and their near neighbours."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from abl.kb.rules import Rules
from abl.kb.terms import Source, Spelling, Term

COMPARISONS = (">", ">=", "<", "=<", "=:=", "=\\=")
ARITHMETIC = ("+", "-", "*")
"""No edit brings in a division, which could raise an error."""
FACTORS = (0.5, 0.7, 0.8, 0.9, 1.1, 1.25, 1.5, 2)

Goals = tuple[tuple[int, str], ...]
"""Texts, each with the position of the goal that it stands for."""


class Test(NamedTuple):
    """The shape of a condition that looks at one symbol."""

    symbol: int
    value: int | None = None
    """The position of the value that it asks for, or against."""
    variable: str = ""
    operator: Literal["", ">", ">=", "<", "=<"] | str = ""
    """If it compares the symbol with a number."""


@dataclass(frozen=True)
class Condition:
    """Goals that share variables. Each bound of a range is a condition, with the reading."""

    goals: Goals
    test: Test | None = None
    helper: str | None = None
    """The name, if it is one call without arguments."""

    @property
    def text(self) -> str:
        return ", ".join(text for _, text in self.goals)


def conditions_of(rules: Rules, source: Source) -> list[Condition] | None:
    """None if they do not stand apart: the head has variables, or a cut is not the last goal."""
    goals = source.goals[: -1 if ends_in_cut(source) else None]
    if source.head.variables or any(t.name == "!" for goal in goals for t in goal.subterms()):
        return None
    groups: list[list[int]] = []
    for position, goal in enumerate(goals):
        tied = [g for g in groups if any(goal.variables & goals[n].variables - {"_"} for n in g)]
        groups = [*(g for g in groups if g not in tied), sorted(itertools.chain([position], *tied))]
    symbols, found = {symbol.name: n for n, symbol in enumerate(rules.symbols)}, list[Condition]()
    for first, *rest in sorted(groups):
        texts = {n: goal_text(source, n) for n in (first, *rest)}
        bounds = [_bound(symbols, goals[first], goals[n]) for n in rest]
        if bounds and all(bounds):
            pairs = (((first, texts[first]), (n, texts[n])) for n in rest)
            found += map(Condition, pairs, bounds)
        else:
            alone = goals[first].kind == "atom" and not rest
            test = None if rest else _value(rules, symbols, goals[first])
            found.append(
                Condition(tuple(texts.items()), test, goals[first].name if alone else None)
            )
    return found


def ends_in_cut(source: Source) -> bool:
    return bool(source.goals) and source.goals[-1].name == "!"


def goal_text(source: Source, position: int) -> str:
    """In brackets, if a comma after it would otherwise become part of it."""
    text = source.of(goal := source.goals[position])
    return f"( {text} )" if goal.is_a(";", "|", "->", "*->", arity=2) else text


def neighbours(
    rules: Rules, spellings: Sequence[Spelling], source: Source, positions: Sequence[int]
) -> Iterator[tuple[int, str]]:
    """These goals with one constant or operator changed: a position and its new text."""
    for position in positions:
        goal, whole = source.goals[position], goal_text(source, position)
        for start, end, text in dict.fromkeys(_changes(rules, spellings, source, goal)):
            if text != source.text[start:end]:
                changed = source.text[goal.start : start] + text + source.text[end : goal.end]
                yield position, whole.replace(source.of(goal), changed)


def _changes(
    rules: Rules, spellings: Sequence[Spelling], source: Source, term: Term
) -> Iterator[tuple[int, int, str]]:
    family = f"{term.name}/{len(term.arguments)}"
    if term.is_a("mentions", "matches", arity=1):
        return
    if own := [n for n, symbol in enumerate(rules.symbols) if symbol.predicate == family]:
        last = term.arguments[-1]
        for n in (n for n in own if term.spelling and not rules.symbols[n].is_phrase):
            if rules.symbols[n].name != term.spelling:
                yield term.start, last.start, spellings[n].opening
            elif not last.variables:
                yield from ((last.start, last.end, value) for value in spellings[n].values)
        return
    if term.kind == "number":
        yield from ((term.start, term.end, text) for text in _nearby(term.spelling))
    elif term.kind == "atom":
        for symbol, spelling in zip(rules.symbols, spellings, strict=True):
            if term.spelling in (symbol.values or ()):
                yield from ((term.start, term.end, value) for value in spelling.values)
    elif term.name_start > term.start and term.is_a(*COMPARISONS, *ARITHMETIC, "/", "//", arity=2):
        left, right = map(source.of, term.arguments)
        for operator in COMPARISONS if term.name in COMPARISONS else ARITHMETIC:
            if operator != term.name:
                yield term.start, term.end, f"{left} {operator} {right}"
    for argument in term.arguments:
        yield from _changes(rules, spellings, source, argument)


def _nearby(spelling: str) -> list[str]:
    number = float(spelling)
    scaled = [float(f"{number * factor:.2g}") for factor in FACTORS]
    if spelling.lstrip("-").isdigit():
        return [str(n) for n in (int(spelling) - 1, int(spelling) + 1, *map(round, scaled)) if n]
    return [text for n in scaled if n and "e" not in (text := repr(n))]


def _value(rules: Rules, symbols: dict[str, int], goal: Term) -> Test | None:
    if goal.is_a("\\+", arity=1):
        goal = goal.arguments[0]
    if goal.kind != "compound" or goal.variables or goal.spelling not in symbols:
        return None
    values, asked = rules.symbols[symbols[goal.spelling]].values or (), goal.arguments[-1].spelling
    return Test(symbols[goal.spelling], values.index(asked)) if asked in values else None


def _bound(symbols: dict[str, int], reading: Term, goal: Term) -> Test | None:
    if reading.kind != "compound" or reading.spelling not in symbols:
        return None
    if reading.arguments[-1].kind != "variable" or not goal.is_a(*COMPARISONS[:4], arity=2):
        return None
    if [argument.kind for argument in goal.arguments] != ["variable", "number"]:
        return None
    return Test(symbols[reading.spelling], None, min(goal.variables), goal.name)
