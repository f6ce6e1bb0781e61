"""Why an example got its label."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from abl.data.examples import Examples
from abl.inference.base import Engine
from abl.kb.arrays import Ints
from abl.kb.matrices import is_flat
from abl.kb.rules import Rules
from abl.kb.values import spelled
from abl.predictions import Predictions
from abl.runs.folder import Finding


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
    """The likeliest reading that the trusted rules allow."""
    allowed: bool
    """False if they allow none."""
    fired: list[Firing]
    correction: list[Reading] | None
    """The likeliest changes after which the kept rules give the target: none if they do as it
    is or there is no target, and None if no reading would."""
    empty: list[str] = field(default_factory=list)
    """The symbols that have neither a value nor an image."""


@torch.no_grad()
def explain(
    rules: Rules,
    findings: list[Finding],
    engine: Engine,
    examples: Examples,
    perceived: list[int],
    log_p: Tensor,
    predictions: Predictions,
) -> list[Explanation]:
    kept = np.array([finding.verdict == "keep" for finding in findings], bool)
    context = np.zeros_like(kept) if is_flat(rules) else kept

    def readings(index: int, values: Ints) -> list[Reading]:
        row, sure = examples.values[index].copy(), {}
        row[perceived] = values
        for position, symbol in enumerate(perceived):
            if examples.slots[index, symbol] >= 0 or np.isnan(examples.values[index, symbol]):
                chance = log_p[index, position, values[position]].exp().item()
                sure[rules.symbols[symbol].name] = chance
        return [Reading(name, value, sure.get(name)) for name, value in spelled(rules, row).items()]

    blank = np.isnan(examples.values) & (examples.slots < 0)
    explanations = []
    for index, (target, top) in enumerate(zip(examples.targets, predictions.top(1), strict=True)):
        likeliest = engine.likeliest(log_p[index], kept, index, None)
        read = likeliest
        if read is None:
            read = np.array([values.argmax().item() for values in log_p[index]], int)
        certain = torch.full_like(log_p[index : index + 1], -torch.inf)
        certain[0, np.arange(len(read)), read] = 0
        label, probability = top[0]
        fired, held = (
            effect.toarray()[0]
            for effect in engine.effects(certain, context, np.array([index]), [target or label])
        )
        symbols = readings(index, read)
        fitting = read if target is None else engine.likeliest(log_p[index], kept, index, target)
        correction = None
        if fitting is not None:
            correction = [each for each in readings(index, fitting) if each not in symbols]
        explanations.append(
            Explanation(
                row=int(examples.rows[index]),
                target=target,
                prediction=label,
                probability=probability,
                symbols=symbols,
                allowed=likeliest is not None,
                fired=[
                    Firing(findings[n], bool(held[n] > 0.5)) for n in np.flatnonzero(fired > 0.5)
                ],
                correction=correction,
                empty=[rules.symbols[symbol].name for symbol in np.flatnonzero(blank[index])],
            )
        )
    return explanations
