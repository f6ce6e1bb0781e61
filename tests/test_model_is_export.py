"""What is scored is what is exported, on seeded random rule bases."""

import csv
import io
import random
from pathlib import Path

import numpy as np
import pytest
from synthetic import observed, swipl

from abl import Model, Rules, Settings, fit

HEADER = "symbol(s(I), [0, 1, 2]) :- between(0, 3, I).\nsymbol(n, number).\n"
LABELS = ["a", "'B c'", "7"]


def rule_base(seed, *, helpers=False, gaps=0.0):
    """Random rules, of which about half make the labels, each with a strength of its own."""
    chance, draws = random.Random(seed), np.random.default_rng(seed)
    count, labels = chance.choice([40, 150, 600]), LABELS[: chance.choice([2, 3])]
    values = np.column_stack([draws.integers(3, size=(count, 4)), draws.integers(20, size=count)])
    targets = np.where(draws.random(count) < 0.85, labels[0], draws.choice(labels, count))
    rules = []
    for _ in range(chance.randint(2, 7)):
        (i, j), v, t = chance.sample(range(4), 2), chance.randrange(3), chance.randrange(20)
        body, fires = chance.choice(
            [
                (f"s({i}, {v})", values[:, i] == v),
                (f"s({i}, {v}), \\+ s({j}, 0)", (values[:, i] == v) & (values[:, j] != 0)),
                (f"s({i}, {v}), n(N), N > {t}", (values[:, i] == v) & (values[:, 4] > t)),
            ]
        )
        rules.append((label := chance.choice(labels[1:] * 2 + labels[:1]), body))
        targets[fires & (draws.random(count) < chance.choice([0, 0, 0.7, 1]))] = label
    text = HEADER + f"default_target({labels[0]}).\n" * chance.randint(0, 1)
    for label, body in sorted(rules, key=lambda rule: rule[0]):
        text += f"0.5 :: {f'gives{labels.index(label)}' if helpers else f'target({label})'}"
        text += f" :- {body}.\n"
    for label in sorted({label for label, _ in rules}) if helpers else []:
        text += f"target({label}) :- gives{labels.index(label)}.\n"
    values = np.where(draws.random(values.shape) < gaps, np.nan, values)
    return text, observed(values, [label.strip("'") for label in targets])


def by_label(model, examples):
    predictions = model.predict(examples)
    return [predictions.probability([y.strip("'")] * len(examples)) for y in LABELS]


@pytest.mark.parametrize("seed", range(6))
def test_the_exports_are_the_runs_rules(load, tmp_path, seed):
    text, examples = rule_base(seed, helpers=seed % 3 == 0, gaps=0.1 * (seed % 2))
    train, test = (examples.take(np.arange(first, len(examples), 2)) for first in (0, 1))
    model = fit(load(text), train, Settings(baseline=False))
    model.export(tmp_path / "pruned.pl")
    exported = Model.of_rules(Rules(tmp_path / "pruned.pl"))
    np.testing.assert_allclose(by_label(exported, test), by_label(model, test), atol=1e-9)

    model.export(tmp_path / "plain.pl", plain=True)
    names = [*(f"s({n}, {{:.0f}})" for n in range(4)), "n({:.0f})"]
    rows = [
        ", ".join(name.format(v) for name, v in zip(names, row, strict=True) if not np.isnan(v))
        for row in test.values
    ]
    goal = (
        f"forall(member(Row, [[{'], ['.join(rows)}]]), (retractall(s(_, _)), retractall(n(_)), "
        "maplist(assertz, Row), forall(best_target(Y), writeln(Y))))"
    )
    said = swipl(tmp_path / "plain.pl", goal).splitlines()
    right = [label == target for label, target in zip(said, test.targets, strict=True)]
    assert model.evaluate(test).plain_accuracy == pytest.approx(np.mean(right))


@pytest.mark.parametrize("seed", range(6))
def test_a_rule_gets_the_same_verdict_flat_and_through_a_helper(load, seed):
    flat, layered = (
        fit(load(text), examples, Settings(baseline=False)).findings
        for text, examples in (rule_base(seed, helpers=helpers) for helpers in (False, True))
    )
    assert [(f.verdict, f.reason) for f in layered] == [(f.verdict, f.reason) for f in flat]
    assert [f.weight for f in layered] == pytest.approx([f.weight for f in flat], abs=0.02)


def test_the_baseline_changes_no_verdict_and_no_weight(load):
    text, examples = rule_base(3)
    guarded, alone = (fit(load(text), examples, Settings(baseline=b)) for b in (True, False))
    assert guarded.findings == alone.findings


def test_a_rule_file_predicts_without_training(cli):
    Path("rules.pl").write_text(
        "symbol(a, [0, 1]).\nsymbol(b, [0, 1]).\ndefault_target(no).\n"
        "0.6 :: target(yes) :- a(1).\n0.5 :: target(yes) :- b(1).\n"
    )
    Path("new.csv").write_text("a,b\n1,0\n1,1\n0,0\n")
    rows = csv.DictReader(io.StringIO(cli("predict", "rules.pl", "new.csv").stdout))
    assert [(row["label"], float(row["probability"])) for row in rows] == [
        ("yes", 0.6),
        ("yes", 0.8),
        ("no", 1),
    ]
