"""A rule file grounded for some examples, with each empty cell filled in every way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array, hstack, vstack
from torch import Tensor

from abl.data.examples import Examples
from abl.inference.base import Engine
from abl.inference.completions import Completions
from abl.inference.firings import NEGLIGIBLE, Derivations, Firings, derive
from abl.kb.arrays import Bools, Floats, Ints, Prior, distinct, first_equal, totals
from abl.kb.errors import DataError
from abl.kb.export import rounded
from abl.kb.parameters import Combine
from abl.kb.rules import Rules
from abl.targets import CLASS_LIMIT

TRIED_COMPLETIONS = 64
LEAST_SURENESS = 0.25
"""From 0, where every value is as likely as any other, to 1."""


def observed_values(rules: Rules, examples: Examples, perceived: Sequence[int]) -> Floats:
    """[example, symbol that is not perceived]."""
    if not len(examples):
        raise DataError("there are no examples")
    if examples.values.shape[1:] != (len(rules.symbols),):
        raise DataError(f"these examples were not made for the symbols of {rules.path}")
    for index in set(examples.perceived) - set(perceived):
        raise DataError(
            f"{rules.symbols[index].name} had no images in training, so no network can read one. "
            "Give its values, or use a run that learned to read it"
        )
    return np.delete(examples.values, list(perceived), axis=1) if perceived else examples.values


@dataclass(frozen=True)
class Grounding:
    rules: Rules
    examples: Examples
    perceived: Sequence[int]
    log_p: Tensor
    """[example, perceived symbol, value]."""
    gaps: list[Prior]
    """For each observed symbol, what its empty cells stand for."""
    completions: Completions
    compiled: Callable[[], Engine]
    """Gives the engine, whose rows are the contexts of the completions."""
    _supports: list[Ints] = field(default_factory=lambda: [np.zeros(0, int)], init=False)
    """The examples that `supports` has looked at, and then what it found for each rule."""

    @classmethod
    def around(cls, rules: Rules, engine: Engine, log_p: Tensor, rows: Ints) -> "Grounding":
        """Some rows of an engine that sums over their empty cells by itself."""
        count, nothing = len(rows), np.zeros((len(rows), 0))
        table = Completions(
            nothing, np.ones(count, int), rows, np.ones(count), csr_array(nothing), 0
        )
        examples = Examples(nothing, nothing.astype(int), [None] * count)
        return cls(rules, examples, range(len(engine.sizes)), log_p, [], table, lambda: engine)

    @property
    def engine(self) -> Engine:
        return self.compiled()

    @property
    def soft(self) -> bool:
        return self.engine.soft

    @property
    def static(self) -> bool:
        return self.engine.static

    @property
    def labels(self) -> Sequence[str]:
        return self.engine.labels or ()

    @property
    def members(self) -> Sequence[str]:
        return self.engine.members

    @property
    def approximation(self) -> str | None:
        return self.engine.approximation or self.completions.approximation

    def reading(self, log_p: Tensor) -> "Grounding":
        """The same examples, read otherwise."""
        return replace(self, log_p=log_p)

    def most_probable(self, example: int, on: Bools, label: str | None) -> Ints | None:
        """`Engine.likeliest`, for the likeliest way to fill in the empty cells that leaves one."""
        _, own = self.completions.of(np.array([example]))
        order = own[np.argsort(-self.completions.probability[own], stable=True)[:TRIED_COMPLETIONS]]
        rows = self.completions.context[order].tolist()
        found = (self.engine.likeliest(self.log_p[example], on, row, label) for row in rows)
        return next((values for values in found if values is not None), None)

    def alike(self, codes: Ints, chosen: Ints) -> Ints:
        """For each of the `chosen`, the place among them of the first that has the same `codes`
        and that no weights could tell apart from it."""
        if self.perceived:
            return np.arange(len(chosen))
        kinds, starts = self._kinds[self.completions.context], self.completions.starts
        kind, last = (end.reduceat(kinds, starts) for end in (np.minimum, np.maximum))
        kind = np.where(kind == last, kind, ~np.arange(len(kind)))  # Its empty cells matter.
        return first_equal(np.column_stack([kind[chosen], codes[chosen]]))

    @cached_property
    def _kinds(self) -> Ints:
        """[context]: equal where the same clauses fire."""
        kinds = self.engine.row_kinds()
        return np.arange(len(self.completions.contexts)) if kinds is None else kinds

    def chunks(self, examples: Ints) -> list[Ints]:
        """Few enough at a time to list their readings, however unsure the network is."""
        return np.array_split(examples, len(examples) // (500 if self.perceived else 200_000) + 1)

    def firings(
        self, weights: Floats, completions: Ints, members: Sequence[str], least: float = NEGLIGIBLE
    ) -> list[Firings]:
        """With one example for each of these completions. A set gets these `members`."""
        if self.engine.static and not self.perceived:
            return [self._static.take(self.completions.context[completions]).over(members)]
        blocks = self.engine.firings(*self.arguments(weights, completions), least)
        return [block.over(members) for block in blocks]

    def derive(
        self,
        weights: Floats,
        combine: Combine,
        completions: Ints,
        labels: dict[str, int],
        members: Sequence[str],
    ) -> Derivations:
        """What the rules derive for each of these completions. Equal rows are evaluated once."""
        if self.perceived or self.engine.static:
            return derive(self.firings(weights, completions, members), weights, combine, labels)
        contexts, position = distinct(self.completions.context[completions])
        some = np.empty(len(contexts), int)
        some[position] = completions
        return derive(self.firings(weights, some, members), weights, combine, labels).take(position)

    def surviving(self, weights: Floats) -> "Grounding":
        """For just these weights. The rules that have none may be left out, if that helps."""
        return self

    def votes(
        self,
        weights: Floats,
        values: Sequence[str],
        members: Sequence[str],
        gaps: Floats | None = None,
    ) -> csr_array:
        """[example, (part, clause, value)]: the chance that a target clause derives a value, if it
        is on. Dropped rules derive nothing, and the trusted ones count as one last clause. `gaps`
        are an `Estimate`'s.

        The chances are in hundredths, under the weights as they are stored. Trees would otherwise
        split on differences that a saved model cannot repeat.
        """
        table, weights = self.completions, np.array([*map(rounded, weights.tolist())])
        shares = table.probability * (1 if gaps is None else np.exp(table.choices @ gaps))
        shares /= totals(self.owner, shares)[self.owner]
        by_clause = self.surviving(weights).by_clause(weights, values[:CLASS_LIMIT], members)
        votes = csr_array(csr_array((shares, (self.owner, np.arange(len(shares))))) @ by_clause)
        votes.data = votes.data.round(2)
        votes.eliminate_zeros()
        return votes

    def by_clause(
        self, weights: Floats, values: Sequence[str], members: Sequence[str]
    ) -> csr_array:
        """`votes` for each completion."""
        labels, found = {value: code for code, value in enumerate(values)}, []
        for block in self.firings(weights, np.arange(len(self.owner)), members):
            pattern, label, row = block.entries
            code, rows = block.numbered(label, labels), block.rows
            clauses = csr_array(
                hstack([rows.derives[row] * (weights > 0), rows.certain[row, None]])
            )
            entry, clause = clauses.multiply(code[:, None] < len(values)).nonzero()
            at = (pattern[entry], clause * len(values) + code[entry])
            shape = (len(block.worlds), (len(weights) + 1) * len(values))
            by_unit = block.chances @ csr_array((np.ones(len(entry)), at), shape)
            found.append(csr_array(by_unit.reshape(len(block.log_allowed), -1)))
        return csr_array(vstack(found))

    def supports(self, examples: Ints, members: Sequence[str]) -> list[Ints]:
        """For each rule, those of these examples on which it makes a difference under some setting
        of the others, and so while they all weigh a half. Other examples may be listed too."""
        if not np.isin(examples, self._supports[0]).all():
            (place, own), labels = self.completions.of(examples), dict[str, int]()
            halves, found = np.full(len(self.rules.weighted), 0.5), []
            before = self.derive(halves, "alternatives", own, labels, members)
            for rule in range(len(halves)):
                weights = np.where(np.arange(len(halves)) == rule, 1, halves)
                after = self.derive(weights, "alternatives", own, labels, members)
                before.derived.resize(after.derived.shape)
                change = abs(after.derived - before.derived).sum(1).reshape(len(own), -1).sum(1)
                change += abs(after.log_allowed - before.log_allowed)
                found.append(examples[np.unique(place[change > 1e-10])])
            self._supports[:] = examples, *found
        return self._supports[1:]

    def arguments(self, weights: Floats, completions: Ints) -> tuple[Tensor, Tensor, Ints]:
        """The readings, the weights and the rows, as the engine takes them."""
        log_p = self.log_p[self.owner[completions]]
        return log_p, log_p.new_tensor(weights), self.completions.context[completions]

    @cached_property
    def legible(self) -> bool:
        """Whether the network reads clearly better than a guess. If not, it is no witness for or
        against a rule."""
        if not self.perceived:
            return True
        chance = 1 / (self.log_p > -torch.inf).sum(-1).clamp(min=2)
        return bool(((self.log_p.amax(-1).exp() - chance) / (1 - chance)).mean() >= LEAST_SURENESS)

    @cached_property
    def owner(self) -> Ints:
        """[completion]: its example."""
        return np.repeat(np.arange(len(self.examples)), self.completions.counts)

    @cached_property
    def _static(self) -> Firings:
        """For each distinct row of a table."""
        kinds, kind = distinct(self._kinds)
        (rows := np.empty(len(kinds), int))[kind] = np.arange(len(kind))
        log_p, weights = self.log_p.new_zeros(len(rows), 0, 0), np.zeros(len(self.rules.weighted))
        return self.engine.firings(log_p, log_p.new_tensor(weights), rows)[0].take(kind)
