"""The paper's rivals on text. Each learns from some labelled rows and all the unlabelled ones,
in a few variants for validation to choose from. Arrays are [example, label]."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from scipy.special import expit

from abl.data.examples import Examples
from abl.kb.arrays import Bools, Floats, Ints
from abl.kb.rules import Rules
from abl.rules.model import RuleModel
from abl.settings import Settings
from abl.targets import Target
from abl.training.data_alone import train_data_alone
from abl.training.run import TrainingRun

CUTS = (0.5, 0.25)
"""A label is guessed above this probability. Labels are rare, so a half may be too strict."""
SURE = 0.9
ROUNDS = 2

Predictor = Callable[[Examples], Floats]


class Texts:
    """Training texts, of which only the `taught` ones show their labels."""

    def __init__(self, rules: Rules, examples: Examples, settings: Settings, taught: Ints) -> None:
        self.rules, self.taught, self.seed = rules, taught, settings.seed
        self.others = np.setdiff1d(np.arange(len(examples)), examples.labelled)
        self.unlabelled = examples.take(self.others)
        self.codes = Target.of(rules).code(examples.targets).codes
        self.run = TrainingRun(rules, examples, settings, np.union1d(taught, self.others), taught)
        self.supervised = cache(lambda: self.train(taught))

    def train(self, taught: Ints, guesses: Bools | int = 0, trust: Floats | float = 0) -> Predictor:
        """A new network. It also learns `guesses` at the unlabelled texts, as far as it trusts
        them. A text that `taught` repeats counts as often."""
        answers, counts = self.codes.copy(), np.zeros(self.codes.shape)
        np.add.at(counts, taught, 1)
        answers[self.others], counts[self.others] = guesses, trust
        self.run.history.clear()
        return train_data_alone(self.run, answers, answers.shape[1], counts).probabilities


def supervised(texts: Texts) -> list[Predictor]:
    return [texts.supervised()]


def pseudo_label(texts: Texts) -> list[Predictor]:
    """Lee (2013): learn one's own guesses. All of them, in full or in part, or the sure ones."""
    p = texts.supervised()(texts.unlabelled)
    variants = [texts.train(texts.taught, p > cut, trust) for cut in CUTS for trust in (1, 0.3)]
    return [*variants, texts.train(texts.taught, p > 0.5, (np.maximum(p, 1 - p) > SURE) * 1.0)]


def tri_training(texts: Texts) -> list[Predictor]:
    """Zhou and Li (2005): three networks start from bootstrap samples, and each then learns the
    labels on which the other two agree, for a fixed number of rounds."""
    samples = np.random.default_rng(texts.seed).choice(texts.taught, (3, len(texts.taught)))
    first = [texts.train(sample) for sample in samples]

    def ensemble(cut: float) -> Predictor:
        three = first
        for _ in range(ROUNDS):
            votes = [predict(texts.unlabelled) > cut for predict in three]
            others = [(votes[n - 1], votes[n - 2]) for n in range(3)]
            three = [texts.train(texts.taught, a, (a == b) * 1.0) for a, b in others]
        return lambda examples: np.mean([predict(examples) for predict in three], axis=0)

    return [ensemble(cut) for cut in CUTS]


def ss_abl(texts: Texts) -> list[Predictor]:
    """Huang et al. (2020): trust every rule, revise the guesses by the fewest flips, drop what
    cannot be revised, and retrain. Predictions may be revised in the same way."""

    def variants(cut: float, most: int) -> list[Predictor]:
        predict = texts.supervised()
        for _ in range(ROUNDS):
            labels, fit = _revised(texts.rules, predict, texts.unlabelled, cut, most)
            predict = texts.train(texts.taught, labels, fit[:, None] * 1.0)
        return [predict, lambda asked: _revised(texts.rules, predict, asked, cut, most)[0] * 1.0]

    return [each for cut in CUTS for most in (1, 4) for each in variants(cut, most)]


def _revised(
    rules: Rules, predict: Predictor, examples: Examples, cut: float, most: int
) -> tuple[Bools, Bools]:
    """The labels, and which texts the rules accept after at most `most` flips. Every flip is made
    so costly that the posterior lies on the fewest, and among those on the least sure labels."""
    p = predict(examples)
    guess = p > cut
    costly = expit(np.where(guess, 1, -1) * (11 + 2 * np.abs(p - cut)))
    model = RuleModel(rules, [1.0] * len(rules.weighted), rules.parameters)
    grounding = model.ground(examples, examples.perceived, _log_p(costly))
    revised, engine = model.predict(grounding).dense(rules.labels) > 0.5, grounding.engine
    arguments = grounding.reading(_log_p(revised * 1.0)).arguments(
        np.array(model.weights), np.arange(len(examples))
    )
    allowed = engine.allowed(*arguments[:2], engine.encode(arguments[2], [None] * len(p)))
    fit = (allowed.exp().numpy() > 0.5) & ((revised != guess).sum(1) <= most)
    return np.where(fit[:, None], revised, guess), fit


def _log_p(p: Floats) -> torch.Tensor:
    return torch.tensor(np.stack([1 - p, p], -1)).log()
