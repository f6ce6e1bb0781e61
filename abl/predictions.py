"""A distribution over labels for each of some examples."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain

import numpy as np
from scipy.sparse import csr_array, vstack

from abl.kb.arrays import Bools, Floats, Ints, ragged, totals


@dataclass(frozen=True)
class Predictions:
    vocabulary: Sequence[str]
    matrix: csr_array
    """[example, label in the vocabulary]. Labels of negligible probability may be left out."""
    approximation: str | None = field(default=None, kw_only=True)
    """If the probabilities are not exact, a sentence that says why."""

    @staticmethod
    def of(vocabulary: Sequence[str], probabilities: Floats) -> "Predictions":
        """From [example, label]."""
        return Predictions(vocabulary, csr_array(probabilities[:, : len(vocabulary)]))

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def labels(self) -> list[str]:
        """The likeliest label of each example."""
        chances, (example, _) = self.matrix.data, ragged(np.diff(self.matrix.indptr))
        most, best = np.zeros(len(self)), np.full(len(self), len(chances))
        np.maximum.at(most, example, chances)
        np.minimum.at(best, example[top := chances == most[example]], np.flatnonzero(top))
        names = [*self.vocabulary, ""]
        return [names[label] for label in np.append(self.matrix.indices, -1)[best].tolist()]

    def top(self, count: int) -> list[list[tuple[str, float]]]:
        """For each example, its likeliest labels with their probabilities."""
        labels, chances = (table.tolist() for table in self._ranked(count))
        return [
            [(self.vocabulary[label], p) for label, p in zip(*own, strict=True) if label >= 0]
            for own in zip(labels, chances, strict=True)
        ]

    def _ranked(self, count: int) -> tuple[Ints, Floats]:
        """[example, rank]: positions in the vocabulary or -1, and their probabilities."""
        example, rank = ragged(np.diff(self.matrix.indptr))
        best, size = np.lexsort([-self.matrix.data, example])[rank < count], len(self)
        shape, at = (size, min(count, len(self.vocabulary))), (example[best], rank[rank < count])
        labels, chances = np.full(shape, -1), np.zeros(shape)
        labels[at], chances[at] = self.matrix.indices[best], self.matrix.data[best].clip(max=1)
        return labels, chances

    def probability(self, labels: Sequence[str | None]) -> Floats:
        """Of one given label for each example."""
        index: dict[str | None, int] = {label: n for n, label in enumerate(self.vocabulary)}
        wanted = np.array([index.get(label, -1) for label in labels])
        example, _ = ragged(np.diff(self.matrix.indptr))
        found = self.matrix.data * (self.matrix.indices == wanted[example])
        return totals(example, found, len(self))

    def dense(self, labels: Sequence[str]) -> Floats:
        """[example, one of these labels]."""
        index = {label: n for n, label in enumerate(self.vocabulary)}
        padded = np.pad(self.matrix.toarray(), ((0, 0), (0, 1)))
        return padded[:, [index.get(label, -1) for label in labels]]

    def right(self, labels: Sequence[str | None]) -> Bools:
        return np.array([ours == given for ours, given in zip(self.labels, labels, strict=True)])

    def to_csv(self, rows: Ints, count: int = 1) -> str:
        """Each example's row number and its `count` likeliest labels with their probabilities."""
        ranks = ["", *(f"_{rank}" for rank in range(2, count + 1))]
        names, columns = np.array([*map(inert, self.vocabulary), ""], object), [rows.tolist()]
        for labels, chances in zip(*map(np.transpose, self._ranked(count)), strict=True):
            spelled = np.array([f"{p:.6g}" for p in chances.tolist()], object)
            columns += [names[labels].tolist(), np.where(labels < 0, "", spelled).tolist()]
        columns += [[""] * len(self)] * (1 + 2 * count - len(columns))
        header = ["row", *(name + rank for rank in ranks for name in ("label", "probability"))]
        return _csv(header, zip(*columns, strict=True))

    def __mul__(self, share: float) -> "Predictions":
        return replace(self, matrix=self.matrix * share)

    def __add__(self, other: "Predictions") -> "Predictions":
        vocabulary, (ours, theirs) = _aligned([self, other])
        inexact = self.approximation or other.approximation
        return Predictions(vocabulary, ours + theirs, approximation=inexact)

    @staticmethod
    def stacked(parts: Sequence["Predictions"]) -> "Predictions":
        vocabulary, matrices = _aligned(parts)
        return replace(parts[0], vocabulary=vocabulary, matrix=vstack(matrices, "csr"))


@dataclass(frozen=True)
class LabelSets(Predictions):
    """One set of labels for each example, spelled as a target is."""

    names: list[str]
    probabilities: Floats
    """[example, name]: that it is a member."""

    def to_csv(self, rows: Ints, count: int = 1) -> str:
        """Each example's row number and labels, and the probability of every label."""
        each = zip(rows.tolist(), self.labels, self.probabilities, strict=True)
        lines = ([row, inert(labels), *(f"{own:.4f}" for own in p)] for row, labels, p in each)
        return _csv(["row", "labels", *map(inert, self.names)], lines)


def _csv(header: list[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(chain([header], rows))
    return text.getvalue()


@lru_cache(1024)
def inert(label: str) -> str:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text."""
    formula = re.match(r"\s*[=+\-@].|[\t\r]", label, re.S)
    return f"'{label}" if formula and not re.fullmatch(r"-[\d.]+(e[+-]\d+)?", label) else label


def _aligned(parts: Sequence[Predictions]) -> tuple[list[str], list[csr_array]]:
    """The same matrices over one vocabulary."""
    index: dict[str, int] = {}
    columns = [
        np.array([index.setdefault(label, len(index)) for label in part.vocabulary], int)
        for part in parts
    ]
    return list(index), [
        csr_array((m.data, moved[m.indices], m.indptr), (m.shape[0], len(index)))
        for m, moved in zip((part.matrix for part in parts), columns, strict=True)
    ]
