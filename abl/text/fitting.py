"""Semi-supervised Safe-ABL: weigh the rules on the labelled texts, abduce the labels of the
others, learn from both, and guard the result."""

import time
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from abl.data.examples import Examples
from abl.kb.arrays import Floats, Ints
from abl.kb.errors import AblError
from abl.kb.rules import Rules
from abl.perception.eyes import Eyes
from abl.perception.text import default_encoder
from abl.progress import Progress, silent
from abl.reasoning import Beliefs
from abl.rules.evidence import Audit
from abl.rules.refit import recording
from abl.settings import Settings
from abl.text.model import TextModel
from abl.text.readers import Reader
from abl.text.scores import beats, f1
from abl.text.study import Predictor, Study, reading

STRENGTHS = (2, 1)
"""How many times each rule may count in a prediction. A network that has seen few examples of a
label is too sure that it is absent, so once is often too little."""


def fit_text(
    rules: Rules, examples: Examples, settings: Settings, progress: Progress = silent
) -> TextModel:
    if settings.method != "safe" or settings.objective != "safe":
        raise AblError("labels are learned from text with the method and objective 'safe' only")
    if settings.model == Settings().model:
        settings = replace(settings, model=default_encoder(examples.texts))
    started = time.perf_counter()
    study = Study(rules, examples, settings, progress=progress)
    points: list[dict[str, Any]] = []

    def learn(taught: Ints) -> tuple[Reader, Audit]:
        points.clear()
        audit = study.reasoner.audit(taught, recording(points, progress))
        progress("Weighing the rules", 1, 1, "")
        reader = study.supervised(taught)
        if len(study.unlabelled):
            abduced = reading(reader, _believed(audit, 1))(study, study.unlabelled)
            reader = study.retrained(taught, abduced)
        return reader, audit

    def with_rules(taught: Ints) -> list[Predictor]:
        reader, audit = learn(taught)
        return [reading(reader, _believed(audit, strength)) for strength in STRENGTHS]

    ours = study.choose(with_rules)
    theirs = study.choose(lambda taught: [reading(study.supervised(taught))])
    truth, labelled = study.truth[study.validation], examples.labelled
    helped = not settings.baseline or beats(ours.predicted, theirs.predicted, truth)
    reader, audit = learn(labelled)
    seconds = time.perf_counter() - started
    facts = {
        "examples_per_second": round(len(examples) / seconds),
        "seconds": round(seconds, 2),
        "device": str(study.texts.feed.device),
        "examples": {"training": len(examples) - len(truth), "validation": len(truth)},
        "validation": {
            f"{source}_{kind}_f1": float(score)
            for source, choice in (("rules", ours), ("baseline", theirs))
            for kind, score in zip(("micro", "macro"), f1(choice.predicted, truth), strict=True)
        },
        "approximation": study.reasoner.engine.approximation,
        "shortcuts": [],
        "strength": STRENGTHS[ours.variant],
        "thresholds": {"rules": ours.threshold, "baseline": theirs.threshold},
    }
    readers = {"rules": reader}
    if settings.baseline:
        readers["baseline"] = study.supervised(labelled)
    eyes = Eyes(study.labels.symbols, [2] * len(study.labels), None, study.texts.feed.device)
    beliefs = Beliefs(_believed(audit, STRENGTHS[ours.variant]).tolist(), 0.0, Counter(), None)
    swaying = zip(audit.findings, beliefs.weights, strict=True)
    audit = replace(audit, findings=[replace(finding, sway=sway) for finding, sway in swaying])
    return TextModel(
        rules=rules,
        settings=settings,
        eyes=eyes,
        perception=None,
        priors=study.priors,
        beliefs=beliefs,
        audit=audit,
        baseline=None,
        rules_share=float(helped),
        facts=facts,
        history={"audit": points},
        readers=readers,
    )


def _believed(audit: Audit, strength: int) -> Floats:
    """A dropped rule has no say. An undetermined one does: a rare label has little else."""
    weights = np.array([f.weight * (f.verdict != "drop") for f in audit.findings], float)
    believed: Floats = 1 - (1 - weights.clip(max=0.9999)) ** strength
    return believed
