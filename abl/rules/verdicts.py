"""From the fit to a verdict and its reason for each rule. `docs/rulebases.md` has the table."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from abl.kb.export import VERDICTS, Reason
from abl.kb.rules import Clause, Rules, name_of
from abl.rules.prior import Belief
from abl.rules.records import changes, rate_bound, switched
from abl.rules.weights import WeightFit

SURE = 0.9
"""The posterior probability that settles whether a rule is useful."""
BAYES_FACTOR = math.log(3)
"""But the data itself must favour a kept rule this much, whatever its author's record."""


class Judgement(NamedTuple):
    reason: Reason
    weight: float
    evidence: float | None
    implied_by: int | None
    """The line of the rule that makes it redundant."""


Implies = Callable[[int, int], bool]
"""Whether the clause with the first number derives all that the other does."""


def judge(fit: WeightFit, implies: Implies) -> list[Judgement]:
    """Judge a settled fit, and leave it settled without the dropped rules."""
    rules = fit.likelihood.grounding.rules
    doubtful = _unneeded(fit, set(fit.beliefs) & set(np.flatnonzero(_reasons(fit) == "too few")))
    if covered := _covered(fit):
        covered &= _unneeded(fit, covered | doubtful)
    useful = [rule for rule in fit.order if _is_useful(fit.beliefs.get(rule))]
    reasons = [
        _reason(fit, n, covered=n in covered and _as_good(fit, n, useful))
        for n in range(len(rules.weighted))
    ]

    implied_by: dict[int, int] = {}
    kept = [rules.weighted[rule] for rule in useful]
    kept = [clause for clause in rules.clauses if clause.weight is None] + kept
    for rule in sorted(covered, key=fit.order.index):
        clause = rules.weighted[rule]
        if general := _implying(rules, kept, clause, implies):
            reasons[rule], implied_by[rule] = "redundant", general.line
        elif reasons[rule] == "covered":
            kept.append(clause)
    _drop_dead_branches(fit, reasons)
    for rule in _blurred(fit):
        reasons[rule] = "too few" if VERDICTS[reasons[rule]] == "keep" else reasons[rule]

    dropped = [n for n, why in enumerate(reasons) if why in ("wrong", "redundant", "unreachable")]
    weights = {
        n: fit.beliefs[n].weight * (reasons[n] == "wrong") for n in dropped if n in fit.beliefs
    }
    evidence = {n: round(belief.evidence, 2) for n, belief in fit.beliefs.items()}
    fit.settle(without=dropped)
    return [
        Judgement(
            reason,
            weights.get(n, float(fit.estimate.weights[n])),
            evidence.get(n),
            implied_by.get(n),
        )
        for n, reason in enumerate(reasons)
    ]


def _is_useful(belief: Belief | None) -> bool:
    return belief is not None and belief.useful >= SURE and belief.evidence >= BAYES_FACTOR


def _reason(fit: WeightFit, rule: int, *, covered: bool = False) -> Reason:
    belief, fired = fit.beliefs.get(rule), fit.fired[rule]
    if belief is None:
        return "unseen" if fired < 0.5 else "too few"
    if _is_useful(belief):
        holds = fit.held[rule] >= SURE * fired  # Noise is no excuse: it may be missing rules.
        return "reliable" if holds and belief.flawless and belief.weight >= SURE else "tendency"
    if covered:  # The data cannot tell it from its cover, so its author's record decides.
        return "covered" if belief.expected > 1 - SURE else "too few"
    refuted = belief.substantial < (1 - SURE) / 2 or belief.evidence < math.log(1 - SURE)
    return "wrong" if refuted and belief.useful < 0.5 else "too few"


def _reasons(fit: WeightFit) -> NDArray[np.str_]:
    return np.array([_reason(fit, rule) for rule in range(len(fit.fired))], str)


def _unneeded(fit: WeightFit, aside: set[int]) -> set[int]:
    """Refit without some rules, and bring back those that prove useful, best record first.

    Rules that explain the same examples share the credit. All of them may then look needless, or
    all needed. Judging them one after the other gives the credit to the best.
    """
    while aside:
        fit.settle(without=aside)
        if not (needed := {rule for rule in fit.order if rule in aside and _admit(fit, rule)}):
            break
        aside = aside - needed
    return aside


def _admit(fit: WeightFit, rule: int) -> bool:
    effect, weight = fit.score(rule)
    if useful := _is_useful(fit.beliefs.get(rule)):
        fit.likelihood.move(rule, effect, weight)
    return useful


def _covered(fit: WeightFit) -> set[int]:
    """The rules that fire only where useful or trusted ones of their predicate do."""
    likelihood, rules, reasons = fit.likelihood, fit.likelihood.grounding.rules, _reasons(fit)
    useful, standing = np.isin(reasons, ["reliable", "tendency"]), reasons != "wrong"
    trusted = {clause.predicate for clause in rules.clauses if clause.weight is None}
    predicates, covered = np.array([clause.predicate for clause in rules.weighted], str), set()
    for predicate in np.unique(predicates):
        on = useful & (own := predicates == predicate)
        likelihood.reset(switched(likelihood, np.where(own, on, standing)))
        for rule in (rule for rule in reversed(fit.order) if own[rule] and rule in fit.beliefs):
            others = on.sum() > on[rule] or predicate in trusted
            if others and changes(likelihood, rule).total < 0.5:
                covered.add(rule)
                likelihood.move(rule, likelihood.effect(rule), 0)
                on[rule] = False
    return covered


def _blurred(fit: WeightFit) -> list[int]:
    """The rules that hold mostly by readings which the network itself thinks unlikely.

    It was trained to make the rules hold. Where none is true, it spreads its chances over whatever
    values make one hold now and then, and is no witness for that one.
    """
    grounding, held = fit.likelihood.grounding, fit.records.held
    if not grounding.perceived or grounding.soft:
        return []
    return np.flatnonzero((held * held).sum(0) < held.sum(0) / 2).tolist()


def _as_good(fit: WeightFit, rule: int, useful: list[int]) -> bool:
    """Whether a rule may hold as often as the least of the useful ones that fire with it, and has
    held too often for chance."""
    base = fit.records.base_rates[rule]
    if base and bdtrc(round(fit.held[rule]) - 1, round(fit.fired[rule]), base) > 1 - SURE:
        return False
    fired = fit.records.fired
    together = np.array(useful, int)[(fired[:, useful].T @ fired[:, [rule]]).toarray()[:, 0] > 0.5]
    least = (fit.held[together] / fit.fired[together].clip(min=1)).min(initial=SURE)
    return bool(rate_bound(fit.fired[rule], fit.held[rule], 0.995) >= least)


def _implying(rules: Rules, kept: list[Clause], clause: Clause, implies: Implies) -> Clause | None:
    """Where a clause of the predicate cuts, their order matters, and none stands for another."""
    if any(other.cuts for other in rules.defining(clause.predicate)):
        return None
    siblings = (other for other in kept if other.predicate == clause.predicate)
    return next((other for other in siblings if implies(other.number, clause.number)), None)


def _drop_dead_branches(fit: WeightFit, reasons: list[Reason]) -> None:
    """A rule is wrong if it fired only through helpers that are all dropped. And the helpers that
    only dropped rules call are unreachable."""
    likelihood, rules = fit.likelihood, fit.likelihood.grounding.rules
    numbers = np.array([clause.number for clause in rules.weighted])

    def dropped() -> set[int]:
        return set(numbers[np.isin(reasons, ["wrong", "redundant"])].tolist())

    gone = dropped()
    lost = {name_of(name) for name, own in rules.predicates.items() if gone.issuperset(own)}
    for rule, clause in enumerate(rules.weighted):
        if reasons[rule] in ("too few", "covered") and lost & rules.reached([clause]):
            others = [
                c.predicate != clause.predicate and c.number not in gone for c in rules.weighted
            ]
            likelihood.reset(switched(likelihood, np.array(others)))
            if changes(likelihood, rule).total < 0.5 <= fit.fired[rule]:
                reasons[rule] = "wrong"

    entries = {entry.predicate for entry in rules.entries}
    reached = rules.reached(rules.entries, dropped())
    for rule, clause in enumerate(rules.weighted):
        if clause.predicate not in entries and name_of(clause.predicate) not in reached:
            reasons[rule] = "unreachable"
