"""Why an example got its label."""

from dataclasses import dataclass, field

import numpy as np
import torch

from abl.kb.arrays import Ints
from abl.kb.findings import Finding
from abl.kb.values import spelled
from abl.predictions import Predictions
from abl.rules.grounding import Grounding
from abl.rules.paths import likelihood_for
from abl.rules.records import Records
from abl.targets import Target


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
    rules, examples, perceived = grounding.rules, grounding.examples, list(grounding.perceived)
    log_p, kept = grounding.log_p, np.array([f.verdict == "keep" for f in findings], bool)

    def readings(index: int, values: Ints) -> list[Reading]:
        row, sure = examples.values[index].copy(), {}
        row[perceived] = values
        for position, symbol in enumerate(perceived):
            if examples.slots[index, symbol] >= 0 or np.isnan(examples.values[index, symbol]):
                chance = log_p[index, position, values[position]].exp().item()
                sure[rules.symbols[symbol].name] = chance
        return [Reading(name, value, sure.get(name)) for name, value in spelled(rules, row).items()]

    every = np.arange(len(examples))
    likeliest = [grounding.most_probable(index, kept, None) for index in every.tolist()]
    certain = torch.full_like(log_p, -torch.inf)
    read = [
        np.array([values.argmax().item() for values in own], int) if found is None else found
        for own, found in zip(log_p, likeliest, strict=True)
    ]
    for own, values in zip(certain, read, strict=True):
        own[np.arange(len(values)), values] = 0
    tops = [top[0] for top in predictions.top(1)]
    labels = [
        target or label or None for target, (label, _) in zip(examples.targets, tops, strict=True)
    ]
    coded = Target.of(rules).code(labels, grounding.members)
    likelihood = likelihood_for(grounding.reading(certain), coded, every, np.ones(len(every)))
    records = Records.of(likelihood)
    fired, held = records.fired.toarray(), records.held.toarray()

    explanations, blank = [], np.isnan(examples.values) & (examples.slots < 0)
    for index, (target, (label, probability)) in enumerate(
        zip(examples.targets, tops, strict=True)
    ):
        symbols, correction = readings(index, read[index]), None
        fitting = read[index] if target is None else grounding.most_probable(index, kept, target)
        if fitting is not None:
            correction = [each for each in readings(index, fitting) if each not in symbols]
        explanations.append(
            Explanation(
                row=int(examples.rows[index]),
                target=target,
                prediction=label,
                probability=probability,
                symbols=symbols,
                allowed=likeliest[index] is not None,
                fired=[
                    Firing(findings[n], bool(held[index, n] > 0.5))
                    for n in np.flatnonzero(fired[index] > 0.5)
                ],
                correction=correction,
                empty=[rules.symbols[symbol].name for symbol in np.flatnonzero(blank[index])],
            )
        )
    return explanations
