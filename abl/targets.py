"""The three kinds of label: one of several, a sequence of parts, and a set."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from abl import metrics
from abl.data.examples import Examples
from abl.kb.arrays import Bools, Floats, Ints
from abl.kb.parts import NO, NONE, NOT_GIVEN, YES, default_part, in_order, members_of, split
from abl.kb.rules import Rules
from abl.predictions import LabelSets, Predictions

Labels = Sequence[str | None]
"""As a table spells them, with None for an example that has none."""
CLASS_LIMIT = 500
"""A model of the data alone knows this many of the commonest labels."""
THRESHOLDS = (0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.07)
"""A set's members are often rare, so that a half may be too much to ask of one."""


class Coded(NamedTuple):
    """Labels as the rules' model sees them: a value for each part."""

    codes: Ints
    """[example, part]: a position in `values`, or -1 where none is given."""
    values: dict[str, int]
    default: int | None
    members: Sequence[str]
    """What each part of a set stands for."""
    groups: Ints
    """[part]: the parts of one group share a fallback distribution."""


@dataclass(frozen=True)
class Target:
    """One label for each example. Models give a *raw* distribution over labels, which can be
    mixed, and `decode` makes predictions of it."""

    rules: Rules

    @staticmethod
    def of(rules: Rules) -> "Target":
        if not rules.parts:
            return Target(rules)
        return SetTarget(rules) if rules.is_set else PartsTarget(rules)

    def taught(self, examples: Examples) -> Examples:
        """With the true readings that their labels state outright."""
        return examples

    def pieces(self, label: str) -> list[str]:
        return [label]

    def code(self, labels: Labels, derivable: Sequence[str] = ()) -> Coded:
        """The values are the default, those that rules' heads name and those of the labels, with
        the commonest first."""
        rules, given = self.rules, Counter(label for label in labels if label is not None)
        pieces, counts = {label: self.pieces(label) for label in given}, Counter[str]()
        for label, count in given.items():
            for piece in pieces[label]:
                counts[piece] += count
        counts.update(dict.fromkeys(rules.labels, 0))
        if (default := default_part(rules.parts, rules.default)) is not None:
            counts[default] += 0
        if rules.parts:
            del counts[NOT_GIVEN]
        values = {value: code for code, (value, _) in enumerate(counts.most_common())}
        size = rules.parts.size if rules.parts else 1
        coded: dict[str | None, list[int]] = {None: [-1] * size}
        coded |= {label: [values.get(p, -1) for p in own] for label, own in pieces.items()}
        codes, groups = np.array([coded[label] for label in labels], int), np.zeros(size, int)
        return Coded(codes, values, None if default is None else values[default], (), groups)

    def classes(self, labels: Labels, coded: Coded) -> tuple[list[str], Ints]:
        """What a model of the data alone predicts: the vocabulary of its raw distribution, and
        [example, question] answers, with -1 for none."""
        answers = np.where(coded.codes < CLASS_LIMIT, coded.codes, -1)
        return list(coded.values)[:CLASS_LIMIT], answers

    def raw(self, vocabulary: Sequence[str], answers: Sequence[Floats]) -> Predictions:
        """From such a model's probabilities [example, answer], for each question."""
        return Predictions.of(vocabulary, answers[0])

    def likelihoods(self, raw: Predictions, labels: Labels) -> Floats:
        """[example, question]: the probability of the right answer."""
        return raw.probability(labels)[:, None]

    def threshold(self, raw: Predictions, labels: Labels) -> float:
        """The best one for `decode`."""
        return THRESHOLDS[0]

    def decode(self, raw: Predictions, threshold: float) -> Predictions:
        return raw

    def measures(self, predictions: Predictions, labels: Labels) -> dict[str, metrics.Measure]:
        """How predictions are scored, by name."""
        found = {
            "accuracy": metrics.mean(predictions.right(labels)),
            "log_loss": metrics.mean(metrics.log_loss(predictions.probability(labels))),
        }
        if len(set(labels)) == 2:
            forecasts = self.forecasts(predictions, labels)
            found["auc"] = metrics.auc(*forecasts)
            found["average_precision"] = metrics.average_precision(*forecasts)
        return found

    def forecasts(self, predictions: Predictions, labels: Labels) -> tuple[Floats, Bools]:
        """Probabilities, and whether each came true. Of two labels, they are those of the one that
        is not the default, or else of the rarer. Of more, they are those of the predicted one."""
        claims: Labels = predictions.labels
        if len(counts := Counter(labels)) == 2:
            rarer = min(counts, key=lambda y: (y == self.rules.default, counts[y], y))
            claims = [rarer] * len(labels)
        true = np.array([claim == label for claim, label in zip(claims, labels, strict=True)])
        return predictions.probability(claims), true


class PartsTarget(Target):
    """The digits of a number, or the items of a list. Only the likeliest label is predicted."""

    def pieces(self, label: str) -> list[str]:
        assert self.rules.parts
        return split(self.rules.parts, label)

    def classes(self, labels: Labels, coded: Coded) -> tuple[list[str], Ints]:
        common = Counter(label for label in labels if label is not None).most_common(CLASS_LIMIT)
        index: dict[str | None, int] = {label: code for code, (label, _) in enumerate(common)}
        return [label for label, _ in common], np.array([[index.get(each, -1)] for each in labels])

    def measures(self, predictions: Predictions, labels: Labels) -> dict[str, metrics.Measure]:
        return {"accuracy": metrics.mean(predictions.right(labels))}


class SetTarget(Target):
    """Any number of members. A raw distribution gives each member its own probability."""

    def pieces(self, label: str) -> list[str]:
        return members_of(label)

    def taught(self, examples: Examples) -> Examples:
        if not self.rules.implicit:
            return examples
        symbols = np.flatnonzero([symbol.input == "text" for symbol in self.rules.symbols])
        values, at = examples.values.copy(), np.ix_(examples.labelled, symbols)
        values[at] = self.matrix(examples.targets, self.rules.labels)[examples.labelled]
        return replace(examples, values=values)

    def ordered(self, members: Sequence[str]) -> list[str]:
        return in_order(members, self.rules.labels)

    def matrix(self, labels: Labels, members: Sequence[str]) -> Bools:
        """[example, member]."""
        sets = {label: set(members_of(label or NONE)) for label in set(labels)}
        rows = {label: [member in own for member in members] for label, own in sets.items()}
        return np.array([rows[label] for label in labels], bool).reshape(len(labels), len(members))

    def code(self, labels: Labels, derivable: Sequence[str] = ()) -> Coded:
        given = [member for label in set(labels) for member in members_of(label or NONE)]
        members = self.ordered([*self.rules.labels, *given, *derivable])
        labelled = np.array([label is not None for label in labels])
        codes = np.where(labelled[:, None], self.matrix(labels, members), -1)
        return Coded(codes, {NO: 0, YES: 1}, 0, members, np.arange(len(members)))

    def classes(self, labels: Labels, coded: Coded) -> tuple[list[str], Ints]:
        return list(coded.members), coded.codes

    def raw(self, vocabulary: Sequence[str], answers: Sequence[Floats]) -> Predictions:
        return Predictions.of(vocabulary, np.column_stack([p[:, 1] for p in answers]))

    def likelihoods(self, raw: Predictions, labels: Labels) -> Floats:
        members = self.code(labels, raw.vocabulary).members
        p = raw.dense(members)
        return np.where(self.matrix(labels, members), p, 1 - p)

    def threshold(self, raw: Predictions, labels: Labels) -> float:
        p, truth = raw.dense(raw.vocabulary), self.matrix(labels, raw.vocabulary)
        once = np.ones((1, len(labels)))

        def merit(threshold: float) -> float:
            both = (metrics.micro_f1, metrics.macro_f1)
            return sum(f1(p > threshold, truth)(once).item() for f1 in both)

        return max(THRESHOLDS, key=merit)

    def decode(self, raw: Predictions, threshold: float) -> LabelSets:
        """A set's probability is that of its members, taken as independent."""
        members = self.ordered(raw.vocabulary)
        p = raw.dense(members).clip(0, 1)
        chosen = p > threshold
        spelled = [";".join(members[n] for n in np.flatnonzero(row)) or NONE for row in chosen]
        sets, column = np.unique(spelled, return_inverse=True)
        chance = np.where(chosen, p, 1 - p).prod(1).clip(min=np.finfo(float).tiny)
        matrix = csr_array((chance, (np.arange(len(p)), column)))
        return LabelSets(sets.tolist(), matrix, members, p, approximation=raw.approximation)

    def measures(self, predictions: Predictions, labels: Labels) -> dict[str, metrics.Measure]:
        assert isinstance(predictions, LabelSets)
        raw = Predictions.of(predictions.names, predictions.probabilities)
        members = self.code(labels, predictions.names).members
        chosen, truth = (self.matrix(each, members) for each in (predictions.labels, labels))
        return {
            "accuracy": metrics.mean((chosen == truth).all(1)),
            "log_loss": metrics.mean(metrics.log_loss(self.likelihoods(raw, labels)).sum(1)),
            "micro_f1": metrics.micro_f1(chosen, truth),
            "macro_f1": metrics.macro_f1(chosen, truth),
        }

    def forecasts(self, predictions: Predictions, labels: Labels) -> tuple[Floats, Bools]:
        assert isinstance(predictions, LabelSets)
        return predictions.probabilities.ravel(), self.matrix(labels, predictions.names).ravel()
