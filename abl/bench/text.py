"""The paper's Table 2, on the stand-in for its legal data."""

import tempfile
from functools import partial
from pathlib import Path

from abl.bench import semi_supervised
from abl.data.examples import Examples
from abl.kb.bridge import LIBRARY
from abl.kb.export import Ruling, export
from abl.kb.rules import Rules
from abl.perception.text import CHINESE, NGRAMS
from abl.settings import Settings
from abl.tasks.legal import legal
from abl.text.fitting import fit_text
from abl.text.scores import f1
from abl.text.study import Study

RIVALS = {
    "Supervised": semi_supervised.supervised,
    "Pseudo-Label": semi_supervised.pseudo_label,
    "Tri-training": semi_supervised.tri_training,
    "SS-ABL": semi_supervised.ss_abl,
}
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
    study = Study(rules, train, settings)
    exam, table = Study(rules, test, settings, study.priors), {}
    for name, method in RIVALS.items():
        choice = study.choose(partial(method, study))
        p = method(study, train.labelled)[choice.variant](exam, exam.rows)
        table[name] = _row(*f1(p > choice.threshold, exam.truth).tolist())
    return table


def _ours(rules: Rules, train: Examples, test: Examples, settings: Settings) -> Row:
    scores = fit_text(rules, train, settings).evaluate(test)
    return _row(scores.micro_f1 or 0.0, scores.macro_f1 or 0.0)


def _row(micro: float, macro: float) -> Row:
    return {"micro_f1": micro, "macro_f1": macro}
