"""Why an example got its label."""

from dataclasses import dataclass, field

import numpy as np
import torch

from abl.kb.arrays import Bools, Ints
from abl.kb.findings import Finding
from abl.kb.values import spelled
from abl.predictions import Predictions
from abl.rules.grounding import Grounding
from abl.rules.paths import likelihood_for
from abl.rules.records import Records, switched
from abl.targets import Labels, Target


@dataclass(frozen=True)
class Reading:
    symbol: str
    value: str
    probability: float | None
    """The network's, or None for a value that the table gave."""


@dataclass(frozen=True)
class Firing:
    rule: Finding
    agrees: bool
    """With the target or, without one, with the prediction."""


@dataclass(frozen=True)
class Explanation:
    row: int
    target: str | None
    prediction: str
    probability: float
    symbols: list[Reading]
    """The likeliest reading that the kept rules allow."""
    allowed: bool
    """False if they allow none."""
    fired: list[Firing]
    correction: list[Reading] | None
    """The likeliest changes after which the kept rules give the target: none if they do as it
    is or there is no target, and None if no reading would."""
    empty: list[str] = field(default_factory=list)
    """The symbols that have neither a value nor an input."""


@torch.no_grad()
def explain(
    grounding: Grounding, findings: list[Finding], predictions: Predictions
) -> list[Explanation]:
    rules, examples, every = grounding.rules, grounding.examples, range(len(grounding.examples))
    kept = np.array([finding.verdict == "keep" for finding in findings], bool)
    soft = np.array([clause.predicate == "inconsistent/0" for clause in rules.weighted], bool)
    tops = [top[0] for top in predictions.top(1)]
    labels = [y or label or None for y, (label, _) in zip(examples.targets, tops, strict=True)]

    def most_probable(index: int, label: str | None) -> Ints | None:
        """Soft constraints give way where they leave no reading."""
        found = grounding.most_probable(index, kept, label)
        if found is None and soft.any():
            return grounding.most_probable(index, kept & ~soft, label)
        return found

    own = grounding.log_p.cpu().numpy()
    own = own.argmax(-1) if own.size else np.zeros(own.shape[:2], int)
    allowed = [most_probable(index, None) for index in every]
    read = np.array([own[n] if found is None else found for n, found in enumerate(allowed)])
    fired, failed = _firings(grounding, read, labels, soft)
    if soft.any() and (own != read).any():  # A constraint also acts by changing the reading.
        fired |= _firings(grounding, own, labels, soft)[0] & soft

    explanations, blank = [], np.isnan(examples.values) & (examples.slots < 0)
    for index, target in enumerate(examples.targets):
        symbols, correction = _readings(grounding, index, read[index]), None
        fitting = read[index] if target is None else most_probable(index, target)
        if fitting is not None:
            correction = [r for r in _readings(grounding, index, fitting) if r not in symbols]
        explanations.append(
            Explanation(
                row=int(examples.rows[index]),
                target=target,
                prediction=tops[index][0],
                probability=tops[index][1],
                symbols=symbols,
                allowed=allowed[index] is not None,
                fired=[
                    Firing(findings[n], not failed[index, n]) for n in np.flatnonzero(fired[index])
                ],
                correction=correction,
                empty=[rules.symbols[symbol].name for symbol in np.flatnonzero(blank[index])],
            )
        )
    return explanations


def _firings(
    grounding: Grounding, values: Ints, labels: Labels, soft: Bools
) -> tuple[Bools, Bools]:
    """[example, weighted rule]: whether it fires if the perceived symbols have these values, and
    whether it then goes against the label. A `soft` constraint fires where it is broken."""
    log_p, count = grounding.log_p, len(values)
    certain = log_p.new_tensor(values[..., None] == np.arange(log_p.shape[-1])).log()
    coded = Target.of(grounding.rules).code(labels, grounding.members)
    likelihood = likelihood_for(grounding.reading(certain), coded, np.arange(count), np.ones(count))
    records = Records.of(likelihood)
    fired = records.fired.toarray() > 0.5
    failed, fired[:, soft] = records.held.toarray() <= 0.5, False
    likelihood.reset(switched(likelihood, ~soft))
    for rule in np.flatnonzero(soft).tolist():
        effect = likelihood.effect(rule)
        if effect.allowed is not None and effect.examples is not None:
            broken = effect.examples[effect.allowed[1] < effect.allowed[0] / 2]
            fired[:, rule] = np.isin(likelihood.pool, broken)
    return fired, fired & (failed | soft)


def _readings(grounding: Grounding, index: int, values: Ints) -> list[Reading]:
    """Of one example, whose perceived symbols have these values."""
    rules, examples = grounding.rules, grounding.examples
    row, sure = examples.values[index].copy(), {}
    for symbol, value, log_p in zip(
        grounding.perceived, values, grounding.log_p[index], strict=True
    ):
        if examples.slots[index, symbol] >= 0 or np.isnan(row[symbol]):
            sure[rules.symbols[symbol].name] = log_p[value].exp().item()
        row[symbol] = value
    return [Reading(name, value, sure.get(name)) for name, value in spelled(rules, row).items()]
