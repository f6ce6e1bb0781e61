"""The numbers besides the weights: the fallback distribution, the noise, and what gaps say.

They maximise the posterior under weak Dirichlet priors, by L-BFGS on their logits.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from abl.inference.firings import units_of
from abl.kb.arrays import Floats
from abl.rules.likelihood import TINY, Estimate, Likelihood, Terms

LABEL_COUNT, DEFAULT_COUNT = 0.5, 0.5
"""Each label has fallen back this many times before the data, and the default so many more."""
NOISE_COUNTS = (0.5, 15.0)
"""Labels that were noise before the data, and labels that were not."""
GAP_COUNT = 2.0
"""Empty cells of each column that were as the first guess has it."""


def first_estimate(likelihood: Likelihood) -> Estimate:
    """No rule is on, and the labels have their frequencies."""
    grounding, counts = likelihood.grounding, _prior_counts(likelihood) + likelihood.label_counts()
    return Estimate(
        weights=np.zeros(len(grounding.rules.weighted)),
        combine="alternatives",
        rates=counts / counts.sum(1, keepdims=True),
        noise=NOISE_COUNTS[0] / sum(NOISE_COUNTS),
        gaps=np.zeros(likelihood.choices.shape[1]),
    )


def fit_background(likelihood: Likelihood) -> float:
    """Improve the likelihood's estimate in all but the weights. Returns the mean log-loss."""
    now, found, parts = likelihood.estimate, likelihood.derivations(), likelihood.parts
    units, counts, (groups, labels) = (
        units_of(likelihood.place, parts),
        likelihood.counts,
        now.rates.shape,
    )
    terms = Terms(found, likelihood.codes[units], likelihood.groups[units], now)

    # All the numbers are distributions, so one softmax by blocks serves for them.
    guesses = [shares for _, shares in likelihood.grounding.gaps]
    guess = np.concatenate([np.zeros(0), *guesses])
    block = np.repeat(
        np.arange(1 + groups + len(guesses)), [2, *[labels] * groups, *map(len, guesses)]
    )
    prior = np.concatenate([NOISE_COUNTS, _prior_counts(likelihood).ravel(), GAP_COUNT * guess])
    rates, gaps = slice(2, 2 + groups * labels), slice(2 + groups * labels, None)

    def normalised(logits: Floats) -> Floats:
        log_p: Floats = logits - np.log(np.bincount(block, np.exp(logits)))[block]
        return log_p

    def cost(logits: Floats) -> tuple[float, Floats]:
        p = np.exp(log_p := normalised(logits))
        shares = likelihood.shares(log_p[gaps] - np.log(guess), found.log_allowed, slice(None))
        shares = np.repeat(shares / np.bincount(likelihood.place, shares)[likelihood.place], parts)
        each = [shares * mass for mass in terms.masses(p[rates].reshape(groups, -1))]
        own, total = (np.bincount(units, mass) + TINY for mass in each)
        chance = p[1] * own / total + p[0] / labels
        by_own = counts * p[1] / (total * chance)
        by_own, by_total = by_own[units], -(by_own * own / total)[units]
        by_share = (by_own * each[0] + by_total * each[1]).reshape(-1, parts).sum(1)
        noisy = counts @ (p[0] / labels / chance)
        by_rates = p[rates] * terms.gradient(by_own * shares, by_total * shares).ravel()
        slope = prior + np.concatenate(
            [[noisy, counts.sum() - noisy], by_rates, by_share @ likelihood.choices]
        )
        return -counts @ np.log(chance) - prior @ log_p, p * np.bincount(block, slope)[
            block
        ] - slope

    start = np.log(np.concatenate([[now.noise, 1 - now.noise], now.rates.ravel(), guess]))
    start[gaps] += now.gaps
    bounds, options = [(-30, 30)] * len(start), {"maxiter": 20, "ftol": 1e-6}
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    p = np.exp(log_p := normalised(best.x))
    moved = log_p[gaps] - np.log(guess)
    likelihood.reset(replace(now, rates=p[rates].reshape(groups, -1), noise=p[0], gaps=moved))
    return float((best.fun + prior @ log_p) / max(counts.sum(), 1))


def _prior_counts(likelihood: Likelihood) -> Floats:
    coded = likelihood.coded
    counts = np.full((coded.groups.max(initial=0) + 1, len(coded.values)), LABEL_COUNT)
    counts *= min(1, 10 / len(coded.values))  # Hundreds of labels must not outweigh the data.
    if coded.default is not None:
        counts[:, coded.default] += DEFAULT_COUNT
    return counts
