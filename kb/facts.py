"""The Prolog that an export adds to the user's own. Text from their data is always quoted."""

import re
from collections.abc import Iterable, Mapping

from abl.kb.parameters import Parameters
from abl.kb.rules import Clause, Rules

_NUMBER = re.compile(r"0|-?[1-9]\d*|(?=.{,12}$)-?(0(?=\.0{,3}[1-9])|[1-9]\d*)\.\d*[1-9]", re.A)
"""Those that Prolog writes back as they were read."""
_ONLY_LABEL = """\
% Exactly one label.
best_target(Label) :-
    ( \\+ inconsistent, target(Derived) -> Label = Derived ; {default} )."""
_VOTE = """\
% Exactly one label: the derived one with the most votes, and among equals the first by name.
best_target(Label) :-
{ballots}
    findall(Rank-Name-Derived,
            ( \\+ inconsistent,
              aggregate(sum(Vote), Clause^member(Derived-Clause-Vote, Ballots), Sum),
              Rank is -Sum, format(atom(Name), "~w", [Derived]) ),
            Ranked),
    ( msort(Ranked, [_-Best|_]) -> Label = Best ; {default} )."""
_BY_CLAUSE = """\
    % A vote for each clause of target/1, in order: the more often it held, the larger.
{votes}
    findall(Derived-Clause-Vote,
            ( nth1(Clause, Votes, Vote), nth_clause(target(_), Clause, Reference),
              clause(target(Derived), Body, Reference), call(Body) ),
            Proofs),
    sort(Proofs, Ballots),"""
_BY_LABEL = """\
    findall(Derived-1-1, target(Derived), Proofs),
    sort(Proofs, Ballots),"""


def term(text: str) -> str:
    """The number or the atom that a table spells so."""
    if _NUMBER.fullmatch(text):
        return text
    safe = (c if c.isprintable() and c not in "'\\" else f"\\x{ord(c):x}\\" for c in text)
    return f"'{''.join(safe)}'"


def argument(text: str) -> str:
    """`term`, without quotes where it needs none as an argument."""
    return text if re.fullmatch(r"[a-z]\w*", text, re.A) else term(text)


def decimal(number: float) -> str:
    return re.sub(r"(\.\d+?)0*$", r"\1", f"{number:.12f}")


def parameter_facts(rules: Rules, parameters: Parameters) -> list[str]:
    """Lines that declare them, but for any whose name the file uses for something of its own."""

    def pairs(shares: dict[str, float]) -> str:
        return _list(f"{term(name)}-{decimal(share)}" for name, share in shares.items())

    facts = [
        ("combine", [str(parameters.combine)]),
        ("fallback_rates", [pairs(parameters.fallback_rates)]),
        ("label_noise", [decimal(parameters.label_noise)]),
        *(("empty_cell", [term(name), pairs(own)]) for name, own in parameters.empty_cell.items()),
    ]
    taken = {*rules.predicates, *(symbol.predicate for symbol in rules.symbols)}
    return [
        line
        for name, arguments in facts
        if name in rules.declared or f"{name}/{len(arguments)}" not in taken
        for line in _wrapped(f"{name}({_SPACE.join(arguments)}).", "")
    ]


def default_label(rules: Rules, parameters: Parameters) -> str:
    """What best_target/1 gives where nothing is derived."""
    rates = parameters.fallback_rates
    return max(rates, key=rates.__getitem__) if rules.default is None else rules.default


def can_vote(rules: Rules) -> bool:
    """Whether each target clause can be run by itself."""
    return not (rules.reads_target or any(clause.cuts for clause in rules.targets))


def best_target(
    rules: Rules, clauses: list[Clause], votes: Mapping[int, int], parameters: Parameters
) -> list[str]:
    """Lines that define it, unless the label is in parts or the file has its own. `clauses` are
    the target clauses that stay, and `votes` goes by their numbers."""
    if rules.parts or "best_target/1" in rules.predicates:
        return []
    default = "default_target(Label)"
    if rules.default is None:
        default = f"Label = {term(default_label(rules, parameters))}"
    if len(labels := {clause.label for clause in clauses}) < 2 and None not in labels:
        return _ONLY_LABEL.format(default=default).split("\n")
    listed = _list(str(votes.get(clause.number, 1)) for clause in clauses)
    ballots = _BY_CLAUSE.format(votes="\n".join(_wrapped(f"Votes = {listed},", "    ")))
    ballots = ballots if can_vote(rules) else _BY_LABEL
    return _VOTE.format(ballots=ballots, default=default).split("\n")


_SPACE = ",\t"
"""Where a line may break. No quoted text holds a tab."""


def _list(items: Iterable[str]) -> str:
    return f"[{_SPACE.join(items)}]"


def _wrapped(code: str, indent: str) -> list[str]:
    first, *rest = code.split("\t")
    lines = [indent + first]
    for piece in rest:
        if len(lines[-1]) + len(piece) < 100:
            lines[-1] += f" {piece}"
        else:
            lines.append(f"{indent}    {piece}")
    return lines
