"""The numbers that, with the weights, make a rule file a model of the labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from abl.kb.errors import RuleError

Combine = Literal["alternatives", "evidence", "equation_4"]
"""How target clauses combine. A file can declare the first two. The last is for runs of format 1:
alternatives, normalised in each world and not once an example."""


@dataclass(frozen=True)
class Parameters:
    """Each field is a fact of the same name: see `prolog/parameters.pl`."""

    combine: Combine | None = None
    fallback_rates: dict[str, float] = field(default_factory=dict)
    """The distribution over labels where no rule fires. For a set, each member's own rate."""
    label_noise: float = 0.0
    """The share of labels that are drawn evenly from all labels, whatever the rules say."""
    empty_cell: dict[str, dict[str, float]] = field(default_factory=dict)
    """By symbol, the distribution over the values that its empty cells stand for."""

    @property
    def declarable(self) -> bool:
        """Whether training gave them, and a rule file can state them."""
        return self.combine != "equation_4" and bool(self.combine and self.fallback_rates)

    @classmethod
    def from_json(cls, result: dict[str, Any]) -> "Parameters":
        return cls(**{name: result[name] for name in cls.__dataclass_fields__ if name in result})

    @classmethod
    def declared(cls, facts: Sequence[Any], place: Callable[..., str]) -> "Parameters":
        found: dict[str, Any] = {}
        gaps: dict[str, Any] = {}
        for name, line, *arguments, value in facts:
            owner, key = (gaps, arguments[0]) if arguments else (found, name)
            if key in owner:
                raise RuleError(f"{place(None, line)}: {' of '.join([name, *arguments])} repeats")
            owner[key] = dict(value) if isinstance(value, list) else value
        return cls(**found, empty_cell=gaps)
