"""What training found out about the rules, as result.json holds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from abl.kb.export import Reason, Ruling, Verdict, export
from abl.kb.parameters import Parameters
from abl.kb.rules import Rules


@dataclass(frozen=True)
class CounterExample:
    row: int
    target: str
    symbols: dict[str, str]
    """As given, or as the network reads them."""
    probability: float
    """That the rule fires here and does not derive the target."""


@dataclass(frozen=True)
class Blocker:
    """The condition that keeps a rule from ever firing."""

    condition: str
    holds: int
    """On how many examples it holds."""
    without: int
    """And on how many all the rule's other conditions do."""

    def __str__(self) -> str:
        counts = f"it holds on {self.holds:,} rows, and the rest on {self.without:,}"
        return f"blocked by {self.condition}: {counts}"


@dataclass(frozen=True)
class Finding:
    """The verdict on one weighted rule, and the evidence for it."""

    line: int
    clause: str
    weight: float
    verdict: Verdict
    support: float
    """The expected number of examples on which it fires."""
    held: float
    """And of those on which it derives their label."""
    interval: tuple[float, float]
    """95%, for how often it holds."""
    counter_examples: list[CounterExample] = field(default_factory=list, repr=False)
    sway: float = 0.0
    """The weight that it has in predictions, which is none if it is dropped."""
    reason: Reason | None = None
    """Runs of format 1 gave none."""
    base_rate: float | None = None
    """How often it would hold if it fired at random."""
    evidence: float | None = None
    """The logarithm of how much likelier the labels are with it than without."""
    implied_by: int | None = None
    """The line of the rule that makes it redundant."""
    plain: bool = True
    """Whether it is in the plain export, if it is not dropped."""
    blocked_by: Blocker | None = None

    @property
    def ruling(self) -> Ruling:
        return Ruling(self.weight, self.verdict, self.plain)

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> "Finding":
        against = [CounterExample(**example) for example in entry["counter_examples"]]
        blocker = entry.get("blocked_by") and Blocker(**entry["blocked_by"])
        own = {"interval": tuple(entry["interval"]), "counter_examples": against}
        fields: dict[str, Any] = {**entry, **own, "blocked_by": blocker}
        return cls(**fields)


@dataclass(frozen=True)
class Conflict:
    """Two kept rules that fire together and give different labels."""

    lines: tuple[int, int]
    right: tuple[int, int]
    """On how many of those examples each gave the right one."""


def refine(
    rules: Rules,
    findings: Sequence[Finding],
    parameters: Parameters,
    votes: Mapping[int, int],
    threshold: float | None = None,
    *,
    plain: bool = False,
) -> bytes:
    """The rule file without its dropped rules or, given a `threshold`, without the determined
    ones that weigh less."""
    rulings = [finding.ruling.at(threshold) for finding in findings]
    if parameters.declarable:
        return export(rules, rulings, parameters, votes, plain=plain)
    starting = zip(rulings, rules.starting_weights, strict=True)
    rulings = [  # As format 1 wrote them.
        replace(r, weight=w if r.verdict == "undetermined" else round(r.weight, 3))
        for r, w in starting
    ]
    return export(rules, rulings, plain=plain)


def ranked(findings: Sequence[Finding]) -> list[Finding]:
    """The kept rules, then the undetermined and then the dropped, each with the heaviest first."""
    order = ["keep", "undetermined", "drop"]
    return sorted(findings, key=lambda f: (order.index(f.verdict), -round(f.weight, 2), f.line))
