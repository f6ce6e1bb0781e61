"""Weigh a rule file against some examples: choose how its rules combine, fit them and judge them.

Each fold goes through all of it without its own examples, so that what the rules predict for those
is a fair test. The guard builds on that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from abl import metrics
from abl.kb.arrays import Floats, Ints
from abl.kb.implication import implies
from abl.kb.parameters import Combine
from abl.predictions import Predictions
from abl.progress import Progress, silent
from abl.rules.flat import likelihood_for
from abl.rules.grounding import Grounding
from abl.rules.likelihood import Estimate
from abl.rules.model import distribution
from abl.rules.records import Records
from abl.rules.verdicts import Judgement, judge
from abl.rules.weights import Watch, WeightFit
from abl.targets import Coded, Target

TITLE = "Weighing the rules"
MOST_EXAMPLES = 20_000
"""A fold is fitted to no more than these. They are plenty to choose by."""


class Fold(NamedTuple):
    taught: Ints
    held_out: Ints
    estimate: Estimate
    predictions: Predictions
    """Raw, for the held-out examples."""


@dataclass(frozen=True)
class Weighing:
    estimate: Estimate
    judgements: list[Judgement]
    records: Records
    folds: list[Fold]


def weigh(
    grounding: Grounding,
    coded: Coded,
    splits: Sequence[tuple[Ints, Ints]],
    reading: Grounding,
    *,
    start: Floats | None = None,
    judge_folds: bool = True,
    watch: Watch = lambda weights, loss: None,
    progress: Progress = silent,
) -> Weighing:
    """`splits` holds the labelled examples to fit and to hold out in each fold. Those are
    predicted from `reading`. `start` are the weights that a network was trained with."""
    rules, examples = grounding.rules, grounding.examples
    counts, target = examples.counts, Target.of(rules)
    proves = cache(lambda general, special: implies(rules, by_number[general], by_number[special]))
    by_number = {clause.number: clause for clause in rules.clauses}
    judged = partial(judge, implies=lambda one, other: proves(one.number, other.number))
    whole = likelihood_for(grounding, coded, examples.labelled, counts)
    start = None if grounding.engine.static else start
    ways, steps = _ways(grounding), iter(range(1, 1 << 30))
    total = 2 + len(splits) * (len(ways) + 1)
    progress(TITLE, 0, total, "")
    records = Records.of(whole)

    def predict(fit: WeightFit, held_out: Ints) -> Predictions:
        progress(TITLE, next(steps), total, "")
        return distribution(reading, fit.estimate, list(coded.values), coded.members, held_out)

    fits: dict[Combine, list[WeightFit]] = {way: [] for way in ways}
    losses: dict[Combine, list[Floats]] = {way: [] for way in ways}
    for taught, held_out in splits if judge_folds or len(ways) > 1 else []:
        some = np.sort(np.random.default_rng(0).permutation(taught)[:MOST_EXAMPLES])
        likelihood = likelihood_for(grounding, coded, some, counts)
        for way in ways:
            fits[way].append(fit := WeightFit(likelihood, records, way, start))
            fit.settle()
            labels = [examples.targets[index] for index in held_out.tolist()]
            chances = target.likelihoods(predict(fit, held_out), labels)
            losses[way].append(counts[held_out] * metrics.log_loss(chances).sum(1))
    combine = ways[0]
    if (
        len(ways) > 1
        and splits
        and _clearly_lower(*(np.concatenate(losses[w]) for w in ways[::-1]))
    ):
        combine = ways[1]

    folds = []
    for fit, (taught, held_out) in zip(fits[combine] * judge_folds, splits, strict=False):
        judged(fit)
        folds.append(Fold(taught, held_out, fit.estimate, predict(fit, held_out)))
    fit = WeightFit(whole, records, combine, start)
    fit.settle(watch=watch)
    judgements = judged(fit)
    progress(TITLE, total, total, "")
    return Weighing(fit.estimate, judgements, records, folds)


def _ways(grounding: Grounding) -> list[Combine]:
    """The candidates, of which the first wins a tie."""
    rules = grounding.rules
    if rules.parameters.combine:
        return [rules.parameters.combine]
    doubtful = any(clause.predicate != "inconsistent/0" for clause in rules.weighted)
    return ["alternatives", "evidence"] if doubtful and not rules.cutting else ["alternatives"]


def _clearly_lower(ours: Floats, theirs: Floats) -> bool:
    """By one standard error of the paired differences."""
    gains = theirs - ours
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)) + 1e-3)
