"""The rules by themselves as a model of the labels. A weighted export holds it whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.special import softmax
from torch import Tensor

from abl.data.examples import Examples
from abl.inference.firings import Firings, units_of
from abl.kb.arrays import Floats, Ints
from abl.kb.export import rounded
from abl.kb.parameters import Parameters
from abl.kb.parts import NO, YES, default_part, join
from abl.kb.rules import Rules
from abl.predictions import Predictions
from abl.rules import gaps
from abl.rules.grounding import Grounding, observed_values
from abl.rules.likelihood import TINY, Estimate
from abl.rules.paths import ground
from abl.targets import CLASS_LIMIT, Coded


@dataclass(frozen=True)
class RuleModel:
    rules: Rules
    weights: Sequence[float]
    """A dropped rule has 0."""
    parameters: Parameters

    @classmethod
    def as_written(cls, rules: Rules) -> "RuleModel":
        return cls(rules, rules.starting_weights, rules.parameters)

    @classmethod
    def fitted(cls, grounding: Grounding, coded: Coded, estimate: Estimate) -> "RuleModel":
        """With its numbers rounded as an export writes them."""
        rules, weights = grounding.rules, [rounded(w) for w in estimate.weights.tolist()]
        rates = dict(zip(coded.members, estimate.rates[:, -1].tolist(), strict=False))
        if not rules.is_set:
            rates = dict(zip(coded.values, estimate.rates[0, :CLASS_LIMIT].tolist(), strict=False))
        read, empty, first = rules.reached(rules.entries, _dropped(rules, weights)), {}, 0
        observed = gaps.observed(rules, grounding.perceived)
        for index, (values, guess) in zip(observed, grounding.gaps, strict=True):
            learned = softmax(np.log(guess) + estimate.gaps[first : (first := first + len(guess))])
            if gaps.can_be_empty(symbol := rules.symbols[index], read):
                empty[symbol.name] = _rounded(gaps.spelled(symbol, (values, learned)))
        noise = rounded(float(estimate.noise))
        return cls(rules, weights, Parameters(estimate.combine, _rounded(rates), noise, empty))

    def ground(
        self,
        examples: Examples,
        perceived: Sequence[int] = (),
        log_p: Tensor | None = None,
        like: Grounding | None = None,
    ) -> Grounding:
        """A grounding of the same examples is used again, if no cell is empty."""
        if not np.isnan(observed_values(self.rules, examples, perceived)).any() and like:
            return like
        declared, dropped = self.parameters.empty_cell, _dropped(self.rules, self.weights)
        priors = gaps.gap_priors(self.rules, examples, perceived, declared, dropped)
        return ground(self.rules, examples, perceived, log_p, priors)

    def space(self) -> tuple[list[str], list[str]]:
        """The values and the members that it was fitted to."""
        named = list(self.parameters.fallback_rates)
        return ([NO, YES], named) if self.rules.is_set else (named, [])

    def predict(self, grounding: Grounding) -> Predictions:
        """A raw distribution. Without `fallback_rates`, what the rules leave open goes to the
        default label or, without one or as evidence, evenly to all that they name or derive."""
        rules, given, combine = (
            self.rules,
            self.parameters,
            self.parameters.combine or "alternatives",
        )
        rates, default = given.fallback_rates, default_part(rules.parts, rules.default)
        members = [*dict.fromkeys([*rates, *rules.labels, *grounding.members])]
        if rules.is_set:
            present = np.array([rates.get(name, 0.5 * (combine == "evidence")) for name in members])
            values, table = [NO, YES], np.column_stack([1 - present, present])
        else:
            known = [*[default or ""] * (default is not None), *rules.labels]
            if not rates and (default is None or combine == "evidence"):
                rates = dict.fromkeys([*known, *grounding.labels][:CLASS_LIMIT], 1.0)
            rates = rates or {default or "": 1.0}
            values, table = list(rates), np.array([list(rates.values())]) / sum(rates.values())
        unmoved = np.zeros(grounding.completions.choices.shape[1])
        estimate = Estimate(
            np.array(self.weights, float), combine, table, given.label_noise, unmoved
        )
        grounding = grounding.surviving(estimate.weights)
        chunks = grounding.chunks(np.arange(len(grounding.examples)))
        return Predictions.stacked(
            [distribution(grounding, estimate, values, members, c) for c in chunks]
        )


def distribution(
    grounding: Grounding,
    estimate: Estimate,
    values: Sequence[str],
    members: Sequence[str],
    chosen: Ints,
) -> Predictions:
    """The raw distribution of some examples. `values` and `members` name the estimate's rates."""
    rules, table = grounding.rules, grounding.completions
    place, completions = table.of(chosen)
    prior = table.probability[completions] * np.exp(table.choices[completions] @ estimate.gaps)
    if rules.parts and not rules.is_set:
        found = _likeliest_parts(grounding, estimate, values, completions)
        pooled = Predictions(found.vocabulary, _pooling(place, prior, 1) @ found.matrix)
        return replace(pooled, approximation=grounding.approximation)

    labels = {value: code for code, value in enumerate(values)}
    derived, none, log_allowed = grounding.derive(
        estimate.weights, estimate.combine, completions, labels, members
    )
    pooling = _pooling(place, prior * np.exp(log_allowed), len(none) // len(place))
    p = _normalised(pooling @ derived, pooling @ none, estimate)
    if rules.is_set:
        p, names = csr_array(p[:, [1]].toarray().reshape(len(chosen), -1)), list(members)
    else:  # Of equal labels the first is predicted: a derived one, unless all have the default.
        order = np.argsort(
            [(name == rules.default) != (estimate.combine == "evidence") for name in labels],
            stable=True,
        )
        p, names = p[:, order].sorted_indices(), [[*labels][code] for code in order]
    return Predictions(names, p, approximation=grounding.approximation)


def _normalised(derived: csr_array, none: Floats, estimate: Estimate) -> csr_array:
    """[unit, label]: probabilities. As evidence, a label without a rate has the lowest."""
    rates = estimate.rates[np.arange(len(none)) % len(estimate.rates)]
    if estimate.combine == "evidence":
        known = np.pad(rates, ((0, 0), (0, 1)), "minimum")
        unit, label = derived.tocoo().coords
        unlisted = label >= rates.shape[1]  # Such a label gets no share of `none` below.
        mass = (derived.data + none[unit] * unlisted) * known[unit, np.where(unlisted, -1, label)]
        derived = csr_array((mass, (unit, label)), derived.shape)
    scale = (1 - estimate.noise) / (derived.sum(1) + none + TINY)
    rest = csr_array(rates * (none * scale)[:, None] + estimate.noise / rates.shape[1])
    rest.resize(derived.shape)
    return csr_array(diags_array(scale) @ derived + rest)


def _pooling(place: Ints, shares: Floats, parts: int) -> csr_array:
    """[unit of an example, unit of a completion]: the mean over each example's completions."""
    shares = np.repeat(shares / np.bincount(place, shares)[place], parts)
    return csr_array((shares, (units_of(place, parts), np.arange(len(shares)))))


def _likeliest_parts(
    grounding: Grounding, estimate: Estimate, values: Sequence[str], completions: Ints
) -> Predictions:
    def outcomes(patterns: Firings) -> tuple[Floats, list[str]]:
        labels = {value: code for code, value in enumerate(values)}
        derived, none = patterns.table(estimate.weights, estimate.combine, labels)
        return _normalised(derived, none, estimate).toarray(), list(labels)

    arguments, shape = grounding.arguments(estimate.weights, completions), grounding.rules.parts
    assert shape
    found = grounding.engine.likeliest_parts(*arguments, outcomes)
    labels, column = np.unique([join(shape, p) if p else "" for p, _ in found], return_inverse=True)
    chances = csr_array(([chance for _, chance in found], (np.arange(len(found)), column)))
    return Predictions(labels.tolist(), chances)


def _dropped(rules: Rules, weights: Sequence[float]) -> set[int]:
    return {
        clause.number for clause, weight in zip(rules.weighted, weights, strict=True) if not weight
    }


def _rounded(shares: dict[str, float]) -> dict[str, float]:
    return {name: rounded(share) for name, share in shares.items()}
