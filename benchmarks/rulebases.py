"""The table of docs/rulebases.md: real tables with imperfect rules, against models of the data.

    python benchmarks/rulebases.py FOLDER [NAME:ROWS]... [--first-seed 0] [--splits 5]

FOLDER has a subfolder for each name, with rules.pl and data.csv. Each split trains on so many
rows, drawn at random, and tests on the rest. Safe-ABL has its default settings.
"""

import warnings
from pathlib import Path

import click
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import abl
from abl.data.features import features
from abl.kb.arrays import Floats, Ints

SIZES = "pima:30 zoo:20 thyroid:150 trec:68 pima:500 zoo:70 thyroid:2000 trec:1000"
COLUMNS = ("ours", "rules", "data", "logistic", "trees")
Result = tuple[float, float]
"""Accuracy and log-loss."""


def rivals(rules: abl.Rules, train: abl.Examples, test: abl.Examples) -> dict[str, Result]:
    """Both know every label, and keep half an example's worth of probability for those unseen."""
    labels, truth = np.unique(np.array(train.targets + test.targets), return_inverse=True)
    y, expected = truth[: len(train)], truth[len(train) :]
    if train.documents:
        words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\S+", sublinear_tf=True)
        linear = words.fit_transform(train.documents), words.transform(test.documents)
        common = np.argsort(-np.asarray((linear[0] > 0).sum(0)).ravel())[:2000]
        tables = [(part[:, common] > 0).toarray() for part in linear]
    else:
        tables = [features(rules, part, [])[:, 1:] for part in (train, test)]
        scaler = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
        linear = scaler.fit_transform(tables[0]), scaler.transform(tables[1])

    def chances(model, x, answers: Ints, new) -> Floats:  # type: ignore[no-untyped-def]
        p, spare = np.zeros((new.shape[0], len(labels))), 0.5 / (len(answers) + 1)
        if len(seen := np.unique(answers)) == 1:
            p[:, seen] = 1
        else:
            p[:, seen] = model.fit(x, answers).predict_proba(new)
        return (1 - spare) * p + spare / len(labels)

    def scored(p: Floats, answers: Ints) -> Result:
        return (p.argmax(1) == answers).mean(), -np.log(p[np.arange(len(p)), answers]).mean()

    def held_out_loss(c: float) -> float:
        model, x = LogisticRegression(C=c, max_iter=500), linear[0]
        folds = KFold(5, shuffle=True, random_state=0).split(y)
        return sum(scored(chances(model, x[a], y[a], x[b]), y[b])[1] for a, b in folds)

    best = LogisticRegression(C=min(np.logspace(-3, 3, 10), key=held_out_loss), max_iter=500)
    trees = HistGradientBoostingClassifier(random_state=0)
    return {
        "logistic": scored(chances(best, linear[0], y, linear[1]), expected),
        "trees": scored(chances(trees, tables[0], y, tables[1]), expected),
    }


def trial(rules: abl.Rules, examples: abl.Examples, rows: int, seed: int) -> dict[str, Result]:
    order = np.random.default_rng(seed).permutation(len(examples))
    train, test = examples.take(order[:rows]), examples.take(order[rows:])
    scores = abl.fit(rules, train, abl.Settings(seed=seed)).evaluate(test).scores
    ours = {
        name: (scores[source]["accuracy"].value, scores[source]["log_loss"].value)
        for name, source in (("ours", "mixture"), ("rules", "rules"), ("data", "data"))
    }
    with warnings.catch_warnings(action="ignore"):
        return ours | rivals(rules, train, test)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("sizes", nargs=-1)
@click.option("--first-seed", default=0, help="Seeds from 100 were used in development.")
@click.option("--splits", default=5)
def main(folder: Path, sizes: tuple[str, ...], first_seed: int, splits: int) -> None:
    print("| table | rows | Safe-ABL | rules alone | data alone | logistic | trees | ratio |")
    print("|---" * 8 + "|")
    for name, rows in (size.split(":") for size in sizes or SIZES.split()):
        rules = abl.Rules(folder / name / "rules.pl")
        examples = abl.read_table(folder / name / "data.csv", rules)
        with threadpool_limits(1):
            found = [trial(rules, examples, int(rows), first_seed + n) for n in range(splits)]
        means = {column: np.mean([each[column] for each in found], 0) for column in COLUMNS}
        ratio = means["ours"][1] / min(means["logistic"][1], means["trees"][1])
        cells = (f"{100 * accuracy:.1f}, {loss:.3f}" for accuracy, loss in means.values())
        print(f"| {name} | {int(rows):,} | {' | '.join(cells)} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
