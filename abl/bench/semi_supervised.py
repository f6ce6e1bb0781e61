"""The paper's rivals on text. Each learns from some labelled rows and all the unlabelled ones,
in a few variants for validation to choose from."""

import numpy as np
from scipy.special import expit

from abl.kb.arrays import Bools, Floats, Ints
from abl.text.readers import Reader
from abl.text.study import Predictor, Study, reading

CUTS = (0.5, 0.25)
"""A label is guessed above this probability. Labels are rare, so a half may be too strict."""
SURE = 0.9
ROUNDS = 2


def supervised(study: Study, taught: Ints) -> list[Predictor]:
    return [reading(study.supervised(taught))]


def pseudo_label(study: Study, taught: Ints) -> list[Predictor]:
    """Lee (2013): learn one's own guesses. All of them, in full or in part, or the sure ones."""
    p = study.texts.read(study.supervised(taught), study.unlabelled)
    readers = [study.retrained(taught, (p > c) * 1.0, trust) for c in CUTS for trust in (1, 0.3)]
    readers.append(study.retrained(taught, p.round(), (np.maximum(p, 1 - p) > SURE) * 1.0))
    return [reading(reader) for reader in readers]


def tri_training(study: Study, taught: Ints) -> list[Predictor]:
    """Zhou and Li (2005): three readers start from bootstrap samples, and each then learns the
    labels on which the other two agree, for a fixed number of rounds."""
    samples = np.random.default_rng(study.settings.seed).choice(taught, (3, len(taught)))

    def team(cut: float) -> Predictor:
        readers = [study.supervised(sample) for sample in samples]
        for _ in range(ROUNDS):
            votes = [study.texts.read(reader, study.unlabelled) > cut for reader in readers]
            others = [(votes[n - 1], votes[n - 2]) for n in range(3)]
            readers = [study.retrained(taught, a * 1.0, (a == b) * 1.0) for a, b in others]
        return lambda asked, rows: np.mean([asked.texts.read(r, rows) for r in readers], axis=0)

    return [team(cut) for cut in CUTS]


def ss_abl(study: Study, taught: Ints) -> list[Predictor]:
    """Huang et al. (2020): trust every rule, revise the guesses by the fewest flips, drop what
    cannot be revised, and retrain. Predictions may be revised in the same way."""

    def variants(cut: float, most: int) -> list[Predictor]:
        reader = study.supervised(taught)
        for _ in range(ROUNDS):
            labels, fit = _revised(study, reader, study.unlabelled, cut, most)
            reader = study.retrained(taught, labels * 1.0, fit[:, None] * 1.0)
        return [
            reading(reader),
            lambda asked, rows: _revised(asked, reader, rows, cut, most)[0] * 1.0,
        ]

    return [each for cut in CUTS for most in (1, 4) for each in variants(cut, most)]


def _revised(
    study: Study, reader: Reader, rows: Ints, cut: float, most: int
) -> tuple[Bools, Bools]:
    """The labels, and which rows the rules accept after at most `most` flips. Every flip is made
    so costly that the posterior lies on the fewest, and among those on the least sure labels."""
    p = study.texts.read(reader, rows)
    guess = p > cut
    costly: Floats = expit(np.where(guess, 1, -1) * (11 + 2 * np.abs(p - cut)))
    revised = study.reasoner.abduce(costly, np.ones(len(study.rules.weighted)), rows) > 0.5
    fit = study.reasoner.allows(revised, rows, 1) & ((revised != guess).sum(1) <= most)
    return np.where(fit[:, None], revised, guess), fit
