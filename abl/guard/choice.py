"""How much of each prediction the rules may make, decided on validation examples."""

from collections.abc import Sequence

import numpy as np

from abl.predictions import Predictions

SHARES = (1.0, 0.9, 0.7, 0.5, 0.3)


def blend(rules: Predictions, baseline: Predictions, share: float) -> Predictions:
    return rules * share + baseline * (1 - share)


def rules_share(rules: Predictions, baseline: Predictions, labels: Sequence[str | None]) -> float:
    """The burden of proof is on the rules. A blend must never lose where the baseline wins, or
    else win more often than it loses by two standard errors, since several blends are tried.
    Of those that do, the one with the most rules is taken, unless another is clearly better."""
    theirs = baseline.right(labels)
    right = {share: blend(rules, baseline, share).right(labels) for share in SHARES}
    safe = [s for s in SHARES if not (theirs & ~right[s]).any() or _beats(right[s], theirs)]
    unbeaten = [s for s in safe if not any(_beats(right[other], right[s]) for other in safe)]
    share = unbeaten[0] if unbeaten else 0.0
    return 0.0 if share < 1 and (right.get(share, theirs) == theirs).all() else share


def _beats(ours: np.ndarray, theirs: np.ndarray) -> bool:
    wins, losses = (ours & ~theirs).sum(), (theirs & ~ours).sum()
    return bool(wins - losses > 2 * np.sqrt(wins + losses))
