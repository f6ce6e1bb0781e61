"""K-fold cross-validation, for tables too small to hold a test set out of."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from abl.data.examples import Examples
from abl.data.frames import Frame
from abl.data.tables import as_examples
from abl.evaluation import Scores
from abl.fitting import fit
from abl.kb.errors import AblError, DataError
from abl.kb.rules import Rules
from abl.model import Model
from abl.predictions import LabelSets, Predictions
from abl.progress import Progress, silent
from abl.settings import Settings
from abl.targets import Target

STAGE = "Cross-validating"


def cross_validate(
    rules: Rules,
    examples: Examples | Frame,
    settings: Settings | None = None,
    *,
    folds: int = 5,
    target: str | None = None,
    group: str | None = None,
    progress: Progress = silent,
    checkpoints: str | os.PathLike[str] | None = None,
) -> Model:
    """`abl.fit` on all the examples, and again without each of so many `folds`.

    The model's `cross_validated` scores each labelled example by the fit that never saw it. Its
    `facts["folds"]` has each fold's accuracy, and how many folds gave each rule each verdict.
    """
    examples = as_examples(examples, rules, target=target, group=group)
    _check(examples, folds)
    model = fit(rules, examples, settings, progress=progress, checkpoints=checkpoints)
    fold = examples.dealt(examples.clusters, folds, model.settings.seed + 1)
    held = [examples.labelled[fold == number] for number in range(folds)]
    predictions, scores, verdicts = [], [], []
    for number, own in enumerate(held):
        progress(STAGE, number, folds, "")
        taught = examples.take(np.setdiff1d(np.arange(len(examples)), own))
        partial = fit(rules, taught, settings)
        predictions.append(partial.by_source(examples.take(own)))
        scores.append(partial.evaluate(examples.take(own)))
        verdicts.append(_verdicts(partial))
    progress(STAGE, folds, folds, "")

    def mean(name: str) -> float | None:
        known = [(getattr(s, name), len(own)) for s, own in zip(scores, held, strict=True)]
        known = [(score, count) for score, count in known if score is not None]
        return sum(s * n for s, n in known) / sum(n for _, n in known) if known else None

    sources = [source for source in predictions[0] if all(source in p for p in predictions)]
    pooled = Scores.of(
        Target.of(rules),
        {source: _stacked([own[source] for own in predictions]) for source in sources},
        examples.take(np.concatenate(held)),
        symbol_accuracy=mean("symbol_accuracy"),
        plain_accuracy=mean("plain_accuracy"),
    )
    facts: dict[str, Any] = {
        "count": folds,
        "examples": len(examples.labelled),
        "accuracies": [own.accuracy for own in scores],
        "verdicts": [
            dict(Counter(own[rule] for own in verdicts if rule in own)) for rule in _verdicts(model)
        ],
    }
    return replace(model, cross_validated=pooled, facts={**model.facts, "folds": facts})


def _check(examples: Examples, folds: int) -> None:
    if not isinstance(folds, int | np.integer) or folds < 2:
        raise AblError(f"the number of folds must be 2 or more, not {folds!r}")
    if (most := len(np.unique(examples.clusters[examples.labelled]))) < folds:
        units = "labelled rows" if most == len(examples.labelled) else "groups of labelled rows"
        raise DataError(f"{folds} folds need as many {units}, and there are {most}")


def _verdicts(model: Model) -> dict[tuple[str, int], str]:
    """For each rule in order, under a key by which other folds know it: the text that the user
    gave it or, if repair added it, its label and the predicates that it calls."""
    texts = [finding.clause for finding in model.findings]
    for edit in model.edits:
        clause = model.rules.weighted[edit.rule]
        calls = {name for name in model.rules.calls[clause.number - 1] if name[0].isalpha()}
        texts[edit.rule] = edit.old or " ".join([clause.label or "", *sorted(calls)])
    seen, verdicts = Counter[str](), dict[tuple[str, int], str]()
    for text, finding in zip(texts, model.findings, strict=True):
        verdicts[text, seen[text]] = finding.verdict
        seen[text] += 1
    return verdicts


def _stacked(parts: Sequence[Predictions]) -> Predictions:
    whole = Predictions.stacked(parts)
    if not (sets := [part for part in parts if isinstance(part, LabelSets)]):
        return whole
    names = list(dict.fromkeys(name for part in sets for name in part.names))
    p = np.vstack([Predictions.of(part.names, part.probabilities).dense(names) for part in sets])
    return LabelSets(whole.vocabulary, whole.matrix, names, p, approximation=whole.approximation)
