"""How much of each prediction the rules may make, decided on validation examples."""

from collections.abc import Sequence

import numpy as np

from abl.kb.arrays import Bools, Floats
from abl.predictions import Predictions

SHARES = (1.0, 0.9, 0.7, 0.5, 0.3)
HAIR = 0.01
"""The most accuracy that a blend may lose, with one standard error added to its loss."""


def blend(rules: Predictions, baseline: Predictions, share: float) -> Predictions:
    return rules * share + baseline * (1 - share)


def rules_share(rules: Predictions, baseline: Predictions, labels: Sequence[str | None]) -> float:
    """The burden of proof is on the rules.

    A blend qualifies if it is at worst a hair behind the baseline, or no less accurate and clearly
    likelier. Of those, the one with the most rules is taken, unless another, or the baseline, is
    clearly more accurate.
    """
    blends = {share: blend(rules, baseline, share) for share in (*SHARES, 0.0)}
    right = {share: blended.right(labels) for share, blended in blends.items()}
    fit = {share: blended.log_likelihood(labels) for share, blended in blends.items()}

    def qualifies(share: float) -> bool:
        wins, losses = (right[share] > right[0]).sum(), (right[share] < right[0]).sum()
        if wins >= losses and clearly_above(fit[share], fit[0]):
            return True
        return bool(losses - wins + np.sqrt(wins + losses) <= HAIR * len(labels))

    safe = [share for share in blends if qualifies(share)]
    share = next(s for s in safe if not any(clearly_above(right[o], right[s]) for o in safe))
    # Poor rules in a blend may be harmless only because they are always outvoted.
    idle = clearly_above(right[0], right[1]) and right[share].sum() <= right[0].sum()
    return 0.0 if idle else share


def clearly_above(ours: Bools | Floats, theirs: Bools | Floats, errors: float = 2) -> bool:
    """By standard errors of the paired differences: two, since several blends are tried."""
    gains = ours.astype(float) - theirs
    return bool(gains.sum() > errors * np.sqrt(np.square(gains).sum()))
