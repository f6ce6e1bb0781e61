"""The paper's Table 2, on the stand-in for its legal data."""

import tempfile
from pathlib import Path

import numpy as np

from abl.bench import semi_supervised
from abl.data.examples import Examples
from abl.fitting import fit
from abl.kb.bridge import LIBRARY
from abl.kb.export import Ruling, export
from abl.kb.rules import Rules
from abl.perception.text import CHINESE, NGRAMS
from abl.predictions import Predictions
from abl.settings import Settings
from abl.targets import Target
from abl.tasks.legal import legal

RIVALS = {
    "Supervised": semi_supervised.supervised,
    "Pseudo-Label": semi_supervised.pseudo_label,
    "Tri-training": semi_supervised.tri_training,
    "SS-ABL": semi_supervised.ss_abl,
}
MEASURES = ("micro_f1", "macro_f1")
Row = dict[str, float]


def table_2(seed: int, quick: bool = False) -> dict[str, Row]:
    """`micro_f1` and `macro_f1` for each method, as fractions. The seed deals out the training
    documents. `quick` reads character n-grams, not BERT's features, and trains briefly."""
    settings = Settings(model=f"hf:{CHINESE}", seed=seed)
    if quick:
        settings = Settings(model=NGRAMS, epochs=3, seed=seed)
    rules = Rules(LIBRARY / "legal.pl")
    task = legal(rules, seed)
    table = rivals(rules, task.train, task.test, settings)
    table["Safe-ABL"] = _ours(rules, task.train, task.test, settings)
    rulings = [Ruling(0.5, "drop" if "mentions(" in c.text else "keep") for c in rules.weighted]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "labels.pl")).write_bytes(export(rules, rulings))
        task = legal(fewer := Rules(path), seed)
        table["Safe-ABL, label rules alone"] = _ours(fewer, task.train, task.test, settings)
    rules.close()
    fewer.close()
    return table


def rivals(rules: Rules, train: Examples, test: Examples, settings: Settings) -> dict[str, Row]:
    """All have the same features, network, folds and choice of threshold as Safe-ABL."""
    target, table = Target.of(rules), {}
    taught, held = zip(*train.folds(settings.seed), strict=True)
    whole, *folds = (
        semi_supervised.Texts(rules, train, settings, np.intersect1d(own, train.labelled))
        for own in (train.labelled, *taught)
    )
    labels = train.take(np.concatenate(held)).targets

    def scored(raw: Predictions, threshold: float, labels: list[str | None]) -> Row:
        measures = target.measures(target.decode(raw, threshold), labels)
        return {name: measures[name](np.ones((1, len(labels)))).item() for name in MEASURES}

    for name, method in RIVALS.items():
        each = [[p(train.take(h)) for p in method(f)] for f, h in zip(folds, held, strict=True)]
        variants = [Predictions.of(rules.labels, p) for p in np.concatenate(each, axis=1)]
        cuts = [target.threshold(raw, labels) for raw in variants]
        merits = [sum(scored(*pair, labels).values()) for pair in zip(variants, cuts, strict=True)]
        best = int(np.argmax(merits))
        raw = Predictions.of(rules.labels, method(whole)[best](test))
        table[name] = scored(raw, cuts[best], test.targets)
    return table


def _ours(rules: Rules, train: Examples, test: Examples, settings: Settings) -> Row:
    scores = fit(rules, train, settings).evaluate(test)
    return {name: getattr(scores, name) for name in MEASURES}
