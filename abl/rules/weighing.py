"""Weigh a rule file against some examples: choose how its rules combine, fit them and judge them.

Each fold goes through all of it without its own examples, so that what the rules predict for those
is a fair test. The guard builds on that.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from abl import metrics
from abl.kb.arrays import Floats, Ints
from abl.kb.implication import implies
from abl.kb.parameters import Combine
from abl.kb.rules import Rules
from abl.predictions import Predictions
from abl.progress import Progress, silent
from abl.rules.grounding import Grounding
from abl.rules.likelihood import Estimate
from abl.rules.model import distribution
from abl.rules.paths import likelihood_for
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
    predictions: Predictions
    """Raw, for the held-out examples."""
    votes: Callable[[], csr_array] | None
    """`Grounding.votes` for all examples, under this fold's rules. Only a table has them."""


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
    revised: Sequence[Grounding] = (),
    start: Floats | None = None,
    judge_folds: bool = True,
    watch: Watch = lambda weights, loss: None,
    progress: Progress = silent,
) -> Weighing:
    """`splits` holds the labelled examples to fit and to hold out in each fold. Those are
    predicted from `reading`. If the rules were repaired, `revised` has each fold's own, which its
    held-out examples had no part in. `start` are the weights that a network was trained with."""
    examples, target, values = grounding.examples, Target.of(grounding.rules), list(coded.values)
    counts, ways, steps = examples.counts, _ways(grounding), itertools.count(1)
    total = 2 + len(splits) * (len(ways) + 1)
    progress(TITLE, 0, total, "")
    whole = likelihood_for(grounding, coded, examples.labelled, counts)
    start, records = None if grounding.static else start, Records.of(whole)
    readings = revised or [reading] * len(splits)

    def predict(fit: WeightFit, fold: int) -> Predictions:
        progress(TITLE, next(steps), total, "")
        return distribution(readings[fold], fit.estimate, values, coded.members, splits[fold][1])

    fits: dict[Combine, list[WeightFit]] = {way: [] for way in ways}
    losses: dict[Combine, list[Floats]] = {way: [] for way in ways}
    for fold, (taught, held_out) in enumerate(splits if judge_folds or len(ways) > 1 else []):
        some = np.sort(np.random.default_rng(0).permutation(taught)[:MOST_EXAMPLES])
        likelihood = likelihood_for(revised[fold] if revised else grounding, coded, some, counts)
        own = (Records.of(likelihood), None) if revised else (records, start)
        for way in ways:
            fits[way].append(fit := WeightFit(likelihood, own[0], way, own[1]))
            fit.settle()
            labels = [examples.targets[index] for index in held_out.tolist()]
            chances = target.likelihoods(predict(fit, fold), labels)
            losses[way].append(counts[held_out] * metrics.log_loss(chances).sum(1))
    combine = ways[0]
    if splits and ways[1:] and _clearly_lower(*(np.concatenate(losses[w]) for w in ways[::-1])):
        combine = ways[1]

    folds, proves = [], cache(_implies)
    for fold, fit in enumerate(fits[combine] * judge_folds):
        judge(fit, partial(proves, readings[fold].rules))
        weights, gaps = fit.estimate.weights, fit.estimate.gaps
        votes = partial(readings[fold].votes, weights, values, coded.members, gaps)
        folds.append(Fold(*splits[fold], predict(fit, fold), None if reading.perceived else votes))
    fit = WeightFit(whole, records, combine, start)
    fit.settle(watch=watch)
    if len({clause.predicate for clause in grounding.rules.weighted}) > 1:
        records = Records.of(whole, fit.estimate.weights)
        fit = WeightFit(whole, records, combine, fit.estimate.weights)
        fit.settle(watch=watch)
    judgements = judge(fit, partial(proves, grounding.rules))
    progress(TITLE, total, total, "")
    return Weighing(fit.estimate, judgements, records, folds)


def _implies(rules: Rules, general: int, special: int) -> bool:
    by_number = {clause.number: clause for clause in rules.clauses}
    return implies(rules, by_number[general], by_number[special])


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
