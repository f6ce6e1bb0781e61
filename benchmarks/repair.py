"""The tables of docs/repair.md.

    python benchmarks/repair.py damaged|layered|three-labels|unharmed|large [--first-seed 0]
    python benchmarks/repair.py real FOLDER [NAME:ROWS]...

The rivals need `pip install wittgenstein imodels six`, and `--no-rivals` leaves them out.
"""

import time
import warnings
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
from damage import Problem, damaged
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer

import abl
from abl.data.features import features
from abl.kb.arrays import Floats, Ints

REPAIR = abl.Settings(repair=True, baseline=False)
Result = tuple[float, float]
"""Accuracy, and the number of conditions."""


def ripper(x: Floats, y: Ints, new: Floats) -> tuple[Ints, int]:
    """As Cohen has it for several labels: a rule set for each but the commonest, rarest first."""
    import pandas as pd
    import wittgenstein

    *rarer, commonest = np.argsort(np.bincount(y), stable=True)
    found, left, conditions = np.full(len(new), -1), np.ones(len(y), bool), 0
    frames = [pd.DataFrame(each).add_prefix("x") for each in (x, new)]
    for label in (label for label in rarer if (y == label).sum() > 1):
        model = wittgenstein.RIPPER(random_state=0)
        model.fit(frames[0][left].reset_index(drop=True), (y == label)[left] * 1, pos_class=1)
        found[(found < 0) & np.array(model.predict(frames[1]), bool)] = label
        left, conditions = left & (y != label), conditions + model.ruleset_.count_conds()
    return np.where(found < 0, commonest, found), conditions


def figs(x: Floats, y: Ints, new: Floats) -> tuple[Ints, int]:
    from imodels import FIGSClassifier

    model = FIGSClassifier().fit(x, y)
    return np.unique(y)[model.predict_proba(new).argmax(1)], model.complexity_


def trees(x: Floats, y: Ints, new: Floats) -> tuple[Ints, int]:
    return HistGradientBoostingClassifier(random_state=0).fit(x, y).predict(new), 0


RIVALS: dict[str, Callable[[Floats, Ints, Floats], tuple[Ints, int]]] = {
    "RIPPER": ripper,
    "FIGS": figs,
    "boosted trees": trees,
}


def trial(problem: Problem, *, plain: bool) -> dict[str, Result]:
    rules, train, test = problem
    found = {}
    for name, settings in (("pruned", abl.Settings(baseline=False)), ("repaired", REPAIR)):
        scores = (model := abl.fit(rules, train, settings)).evaluate(test)
        added = sum(e.change.count("added ") if e.old else conditions(e.new) for e in model.edits)
        found[name] = ((scores.plain_accuracy if plain else scores.rules_accuracy) or 0, added)
    _, codes = np.unique(np.array(train.targets + test.targets), return_inverse=True)
    if train.documents:
        words = CountVectorizer(
            ngram_range=(1, 2), token_pattern=r"\S+", binary=True, max_features=300
        )
        x, new = (
            words.fit_transform(train.documents).toarray(),
            words.transform(test.documents).toarray(),
        )
    else:
        x, new = (features(rules, part, [])[:, 1:] for part in (train, test))
        x, new = (
            np.where(np.isnan(each), np.nan_to_num(np.nanmedian(x, 0)), each) for each in (x, new)
        )
    for name, rival in RIVALS.items():
        labels, size = rival(x, codes[: len(train)], new)
        found[name] = ((labels == codes[len(train) :]).mean(), size)
    return found


def conditions(clause: str) -> int:
    """Of a new rule, in which a comparison goes with the reading before it."""
    return clause.partition(":-")[2].count("(")


def row(title: str, trials: list[dict[str, Result]], *, sizes: bool = False) -> None:
    means = {name: np.mean([each[name] for each in trials], 0) for name in trials[0]}
    cells = (
        f"{name}: {100 * right:.1f}" + f" ({size:.1f})" * bool(size)
        if sizes
        else f"{name}: {100 - 100 * right:.1f}"
        for name, (right, size) in means.items()
    )
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def real(folder: Path, size: str, seeds: range) -> None:
    """ROWS may be `folds`, for one ten-fold cross-validation with the first seed."""
    name, rows = size.split(":")
    rules = abl.Rules(folder / name / "rules.pl")
    examples = abl.read_table(folder / name / "data.csv", rules)
    orders = [np.random.default_rng(seed).permutation(len(examples)) for seed in seeds]
    tests = np.array_split(orders[0], 10) if rows == "folds" else [o[int(rows) :] for o in orders]
    splits = ((examples.take(np.setdiff1d(orders[0], t)), examples.take(t)) for t in tests)
    found = [trial((rules, *split), plain=False) for split in splits]
    row(f"{name} | {rows}", found, sizes=True)
    if rows == "folds":
        errors = sum(
            round((1 - f["repaired"][0]) * len(t)) for f, t in zip(found, tests, strict=True)
        )
        print(f"{errors} errors in {len(examples)}")


def large(seed: int) -> None:
    rules, train, test = damaged(seed, 100_000, columns=50, junk=195)
    started = time.perf_counter()
    model = abl.fit(rules, train, REPAIR)
    middle, right = time.perf_counter(), model.evaluate(test).plain_accuracy
    print(f"Repaired in {middle - started:.0f} s, with {right:.2%} right.", flush=True)
    if RIVALS:
        started, codes = time.perf_counter(), (np.array(train.targets) == "yes") * 1
        right = np.mean(
            ripper(train.values, codes, test.values)[0] == (np.array(test.targets) == "yes")
        )
        print(f"RIPPER took {time.perf_counter() - started:.0f} s, with {right:.2%} right.")


@click.command(help=__doc__)
@click.argument("table")
@click.argument("more", nargs=-1)
@click.option("--first-seed", default=0, help="Seeds from 100 were used in development.")
@click.option("--no-rivals", is_flag=True)
def main(table: str, more: tuple[str, ...], first_seed: int, no_rivals: bool) -> None:
    warnings.simplefilter("ignore")
    seeds = range(first_seed, first_seed + 5)
    if no_rivals:
        RIVALS.clear()
    if table == "real":
        for size in more[1:]:
            real(Path(more[0]), size, seeds)
    elif table == "large":
        large(first_seed)
    elif table == "unharmed":
        for name, options in (("right", {"intact": True}), ("random labels", {"noise": 1.0})):
            problems = (damaged(first_seed + n, 300, **options) for n in range(20))
            edited = sum(bool(abl.fit(*problem[:2], REPAIR).edits) for problem in problems)
            print(f"{name}: edited in {edited} of 20 seeds", flush=True)
    else:
        shape = {"layered": table == "layered", "labels": 3 if table == "three-labels" else 2}
        for rows in map(int, more or (100, 300, 1000)):
            found = [trial(damaged(seed, rows, **shape), plain=True) for seed in seeds]
            row(f"{table} | {rows:,}", found)


if __name__ == "__main__":
    main()
