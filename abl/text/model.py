"""A trained model of the labels of texts."""

import csv
import io
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from torch import Tensor

from abl.data.examples import Examples
from abl.data.texts import Labels
from abl.explanation import Explanation, Firing, Reading
from abl.kb.arrays import Bools, Floats, Ints
from abl.kb.values import spelled
from abl.model import Model, Scores
from abl.perception.eyes import choose_device
from abl.perception.text import Encoder
from abl.predictions import Predictions, inert
from abl.tensorfile import within
from abl.text.readers import Reader
from abl.text.scores import f1
from abl.text.study import Study, reading


@dataclass(frozen=True)
class LabelScores(Scores):
    """An example counts towards an accuracy if all of its labels are right."""

    micro_f1: float | None = None
    macro_f1: float | None = None
    baseline_micro_f1: float | None = None
    baseline_macro_f1: float | None = None


@dataclass(frozen=True)
class LabelSets(Predictions):
    """One set of labels for each example, spelled as a target is."""

    names: list[str]
    probabilities: Floats
    chosen: Bools
    """[example, label] each."""

    @classmethod
    def of(cls, labels: Labels, p: Floats, threshold: float) -> "LabelSets":
        """A set's probability is that of its labels, taken as independent."""
        chosen = p > threshold
        sets, column = np.unique(labels.spell(chosen), return_inverse=True)
        chance = np.where(chosen, p, 1 - p).prod(1).clip(min=np.finfo(float).tiny)
        matrix = csr_array((chance, (np.arange(len(p)), column)))
        return cls(sets.tolist(), matrix, labels.names, p, chosen)

    def to_csv(self, rows: Ints, count: int = 1) -> str:
        """Each example's row number and labels, and the probability of every label."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["row", "labels", *map(inert, self.names)])
        for row, labels, p in zip(rows.tolist(), self.labels, self.probabilities, strict=True):
            writer.writerow([row, inert(labels), *(f"{each:.4f}" for each in p)])
        return text.getvalue()


@dataclass(frozen=True, repr=False)
class TextModel(Model):
    """`rules_share` is 1 or 0: one of the readers makes all the predictions."""

    readers: dict[str, Reader]
    """The one that learned with the `rules`, and the supervised `baseline` if there is one."""

    @classmethod
    def restored(cls, model: Model, tensors: dict[str, Tensor], device: str) -> "TextModel":
        encoder, readers = Encoder(model.settings.model, model.settings.fine_tune), {}
        where = choose_device(device)
        for name in ("rules", "baseline")[: 1 + model.settings.baseline]:
            state = within(tensors, f"readers.{name}.")
            labels, width = state["head.weight"].shape
            reader = Reader(width, labels, encoder.network() if encoder.fine_tune else None)
            reader.load_state_dict(state)
            readers[name] = reader.to(where)
        return cls(**{**vars(model), "eyes": replace(model.eyes, device=where)}, readers=readers)

    def predict(self, examples: Examples) -> LabelSets:
        predictions = self._predict(study := self._study(examples), self._chosen)
        inexact = study.reasoner.engine.approximation if self.rules_share else None
        return replace(predictions, approximation=inexact)

    def evaluate(self, examples: Examples) -> LabelScores:
        if not len(examples.labelled):
            return LabelScores()
        study = self._study(examples.take(examples.labelled))
        chosen = {name: self._predict(study, name).chosen for name in self.readers}
        right = {name: each == study.truth for name, each in chosen.items()}
        exact = {name: float(each.all(1).mean()) for name, each in right.items()}
        scores = {name: f1(each, study.truth).tolist() for name, each in chosen.items()}
        micro, macro = scores[self._chosen]
        baseline_micro, baseline_macro = scores.get("baseline", (None, None))
        return LabelScores(
            accuracy=exact[self._chosen],
            symbol_accuracy=float(right[self._chosen].mean()),
            rules_accuracy=exact["rules"],
            baseline_accuracy=exact.get("baseline"),
            micro_f1=micro,
            macro_f1=macro,
            baseline_micro_f1=baseline_micro,
            baseline_macro_f1=baseline_macro,
        )

    def explain(self, examples: Examples) -> list[Explanation]:
        """A rule fired if it counts against having no labels, against the network's own labels
        or against the target (or else the prediction). In the last case it differs."""
        study = self._study(examples)
        predictions, explanations = self._predict(study, self._chosen), []
        own = reading(self.readers[self._chosen])(study, study.rows) > 0.5
        for index, ((labels, probability),) in enumerate(predictions.top(1)):
            target, chosen = examples.targets[index], predictions.chosen[index]
            final = study.truth[index] if target else chosen
            broken = [study.reasoner.broken(z, index) for z in (final & False, own[index], final)]
            p = predictions.probabilities[index]
            read = []
            for n in np.flatnonzero(chosen | final):
                symbol = self.rules.symbols[study.labels.symbols[n]]
                value = (symbol.values or ())[int(chosen[n])]
                read.append(Reading(symbol.name, value, float(p[n] if chosen[n] else 1 - p[n])))
            given = spelled(self.rules, study.examples.values[index])
            explanations.append(
                Explanation(
                    row=int(examples.rows[index]),
                    target=target,
                    prediction=labels,
                    probability=probability,
                    symbols=read + [Reading(name, value, None) for name, value in given.items()],
                    allowed=bool(study.reasoner.allows(chosen[None], np.array([index]), 0).all()),
                    fired=[
                        Firing(self.findings[n], not broken[-1][n])
                        for n in np.flatnonzero(np.any(broken, axis=0))
                    ],
                    correction=[],
                )
            )
        return explanations

    @property
    def _chosen(self) -> str:
        return "rules" if self.rules_share else "baseline"

    def _study(self, examples: Examples) -> Study:
        settings = replace(self.settings, device=str(self.eyes.device))
        return Study(self.rules, examples, settings, self.priors)

    def _predict(self, study: Study, name: str) -> LabelSets:
        weights = np.array(self.beliefs.weights, float) if name == "rules" else None
        p = reading(self.readers[name], weights)(study, study.rows)
        return LabelSets.of(study.labels, p, self.facts["thresholds"][name])
