"""Micro- and macro-F1, and the choices that are made by them on validation examples."""

import numpy as np

from abl.kb.arrays import Bools, Floats

THRESHOLDS = (0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.07)
RESAMPLES = 500
CONFIDENCE = 0.9


def f1(predicted: Bools, truth: Bools, counts: Floats | None = None) -> Floats:
    """[..., (micro, macro)] from [example, label]. `counts` is [..., example]: how often each
    example is counted. Macro-F1 leaves out the labels that no example has."""
    counts = np.ones(len(truth)) if counts is None else counts
    hits, given, claimed = (counts @ (part * 1.0) for part in (predicted & truth, truth, predicted))
    micro = 2 * hits.sum(-1) / np.maximum((given + claimed).sum(-1), 1)
    each = 2 * hits / np.maximum(given + claimed, 1)
    return np.stack([micro, each.sum(-1) / np.maximum((given > 0).sum(-1), 1)], -1)


def best_threshold(p: Floats, truth: Bools) -> tuple[float, float]:
    """The threshold with the best mean of micro- and macro-F1, and that mean."""
    merits = {threshold: float(f1(p > threshold, truth).mean()) for threshold in THRESHOLDS}
    return max(merits.items(), key=lambda pair: pair[1])


def beats(ours: Bools, theirs: Bools, truth: Bools) -> bool:
    """The burden of proof is on `ours`: it must lose by neither F1, and win by their mean on
    nearly all resamples of the examples."""
    if (f1(ours, truth) < f1(theirs, truth)).any():
        return False
    counts = np.random.default_rng(0).poisson(1, (RESAMPLES, len(truth))) * 1.0
    gains = (f1(ours, truth, counts) - f1(theirs, truth, counts)).mean(-1)
    return bool((gains > 0).mean() >= CONFIDENCE)
