"""A distribution over labels for each of some examples."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array, vstack

from abl.kb.arrays import Bools, Floats, Ints, ragged


@dataclass(frozen=True)
class Predictions:
    vocabulary: Sequence[str]
    matrix: csr_array
    """[example, label in the vocabulary]. Labels of negligible probability may be left out."""
    approximation: str | None = field(default=None, kw_only=True)
    """If the probabilities are not exact, a sentence that says why."""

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
        example, rank = ragged(np.diff(self.matrix.indptr))
        best = np.lexsort([-self.matrix.data, example])[rank < count]
        columns = (example[best], self.matrix.indices[best], self.matrix.data[best])
        tops: list[list[tuple[str, float]]] = [[] for _ in range(len(self))]
        for index, label, probability in zip(*(c.tolist() for c in columns), strict=True):
            tops[index].append((self.vocabulary[label], min(1.0, probability)))
        return tops

    def probability(self, labels: Sequence[str | None]) -> Floats:
        """Of one given label for each example."""
        index: dict[str | None, int] = {label: n for n, label in enumerate(self.vocabulary)}
        wanted = np.array([index.get(label, -1) for label in labels])
        example, _ = ragged(np.diff(self.matrix.indptr))
        found = self.matrix.data * (self.matrix.indices == wanted[example])
        return np.bincount(example, found, minlength=len(self)).astype(float)

    def log_likelihood(self, labels: Sequence[str | None]) -> Floats:
        """Bounded, so that no one example outweighs the rest."""
        bounded: Floats = np.log(self.probability(labels) + 1e-4)
        return bounded

    def right(self, labels: Sequence[str | None]) -> Bools:
        return np.array([ours == given for ours, given in zip(self.labels, labels, strict=True)])

    def to_csv(self, rows: Ints, count: int = 1) -> str:
        """Each example's row number and its `count` likeliest labels with their probabilities."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        ranks = ["", *(f"_{rank}" for rank in range(2, count + 1))]
        writer.writerow(["row", *(n + rank for rank in ranks for n in ("label", "probability"))])
        for row, top in zip(rows.tolist(), self.top(count), strict=True):
            cells = [cell for label, p in top for cell in (inert(label), f"{p:.6g}")]
            writer.writerow([row, *cells, *[""] * (2 * count - len(cells))])
        return text.getvalue()

    def take(self, chosen: Ints) -> "Predictions":
        return Predictions(self.vocabulary, self.matrix[chosen])

    def __mul__(self, share: float) -> "Predictions":
        return Predictions(self.vocabulary, self.matrix * share)

    def __add__(self, other: "Predictions") -> "Predictions":
        vocabulary, (ours, theirs) = _aligned([self, other])
        return Predictions(vocabulary, ours + theirs)

    @staticmethod
    def stacked(parts: Sequence["Predictions"]) -> "Predictions":
        vocabulary, matrices = _aligned(parts)
        return Predictions(vocabulary, vstack(matrices, "csr"))


def inert(label: str) -> str:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text."""
    formula = re.match(r"\s*[=+\-@].|[\t\r]", label, re.S)
    return f"'{label}" if formula and not re.fullmatch(r"-[\d.]+(e[+-]\d+)?", label) else label


def _aligned(parts: Sequence[Predictions]) -> tuple[list[str], list[csr_array]]:
    """The same matrices over one vocabulary, which holds just the labels in use."""
    index: dict[str, int] = {}
    columns = []
    for part in parts:
        used, position = np.unique(part.matrix.indices, return_inverse=True)
        moved = [index.setdefault(part.vocabulary[label], len(index)) for label in used.tolist()]
        columns.append(np.array(moved, int)[position])
    return list(index), [
        csr_array((part.matrix.data, moved, part.matrix.indptr), (len(part), len(index)))
        for part, moved in zip(parts, columns, strict=True)
    ]
