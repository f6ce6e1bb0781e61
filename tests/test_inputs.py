"""Symbols from arrays and texts, and many symbols from one input."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from PIL import Image
from synthetic import SUMS, glyphs, pairs

import abl
from abl import Examples, Settings, fit, read_table
from abl.inference.choice import engine_for
from abl.training.data_alone import train_data_alone
from abl.training.run import TrainingRun
from abl.training.with_rules import WithRules

QUICK = Settings(epochs=8, batch_size=16, starts=4, device="cpu", baseline=False)
JOINT = """\
symbol(S, [0, 1, 2]) :- member(S, [left, right]).
symbol_input(_, scene).
0.5 :: target(Y) :- left(A), right(B), Y is 2 * A + B.
"""
WORDS = ["nought", "one", "couple"]
DIGITS = np.random.default_rng(0).integers(3, size=(300, 2))
FEW_LABELS = np.where(np.arange(300)[:, None] >= 270, DIGITS, np.nan)
"""Without them, one network could read 1 and 0 wherever it sees 0 and 2."""


def vectors(digits):
    """One-hot codes with noise, on scales that only standardising makes usable."""
    codes = np.eye(3)[digits].reshape(len(digits), -1)
    noisy = codes + np.random.default_rng(0).normal(0, 0.1, codes.shape)
    return 500 + noisy * np.resize([0.01, 100], codes.shape[1])


def cells(kind, digits, folder, name="item"):
    if kind == "list":
        return [json.dumps(row) for row in vectors(digits).tolist()]
    if kind == "text":
        return [" ".join(WORDS[d] + "xy"[n] for n, d in enumerate(row)) for row in digits]
    names = [f"{name}{n}.{kind}" for n in range(len(digits))]
    if kind == "npy":
        for file, row in zip(names, vectors(digits), strict=True):
            np.save(folder / file, row)
    else:
        for file, row in zip(
            names, glyphs(digits.ravel()).reshape(len(digits), -1, 28, 28), strict=True
        ):
            Image.fromarray(np.hstack(row)).save(folder / file)
    return names


def table(folder, rules, suffix="csv", **columns):
    frame, path = pl.DataFrame(columns), folder / f"data.{suffix}"
    {"csv": frame.write_csv, "parquet": frame.write_parquet, "jsonl": frame.write_ndjson}[suffix](
        path
    )
    return read_table(path, rules, need_target=False)


def read_right(encoder, examples, digits):
    return (encoder.read(examples).argmax(-1).numpy() == digits).mean()


def run_of(rules, examples, settings):
    return TrainingRun(rules, examples, settings, np.arange(50, len(examples)), np.arange(50))


def trained(run):
    return WithRules(run, engine_for(run.rules, [0, 1], np.zeros((300, 0)), [])).train().encoder


def reopened(network, rules, trust=False):
    description = json.loads(json.dumps(network.describe()))
    return type(network).restored(rules, description, network.state_dict(), "cpu", trust)


@pytest.mark.parametrize("kind", ["png", "npy", "list", "text"])
def test_two_symbols_are_learned_from_one_cell(load, tmp_path, kind):
    rules = load(JOINT)
    examples = table(tmp_path, rules, scene=cells(kind, DIGITS, tmp_path), target=DIGITS @ [2, 1])
    examples = replace(examples, values=FEW_LABELS, groups=np.arange(len(examples)))
    model = fit(rules, examples, replace(QUICK, model="ngrams" if kind == "text" else "auto"))
    assert read_right(model.encoder, examples, DIGITS) > 0.98
    model.save(tmp_path / "run", examples)
    assert abl.load(tmp_path / "run").predict(examples).top(2) == model.predict(examples).top(2)
    if kind == "png":
        assert model.encoder.specs[0].format.shape == (1, 28, 56)


@pytest.mark.parametrize(
    ("method", "model"),
    [("abl", "auto"), ("ablsim", "auto"), ("em", "auto"), ("em", "sklearn:GaussianNB")],
)
def test_every_method_reads_many_symbols_from_an_array(load, method, model):
    rules, slots = load(JOINT), np.arange(300).repeat(2).reshape(-1, 2)
    targets = [str(label) for label in DIGITS @ [2, 1]]
    examples = Examples(FEW_LABELS, slots, targets, arrays=vectors(DIGITS))
    encoder = trained(run_of(rules, examples, replace(QUICK, method=method, model=model)))
    assert read_right(reopened(encoder, rules), examples, DIGITS) > 0.98


def test_kinds_mix_in_one_file(load, tmp_path):
    rules = load(
        "symbol(S, [0, 1, 2]) :- member(S, [a, b, c]).\nsymbol(d, [0, 1]).\n"
        "symbol_input(b, note).\nsymbol_network(c, vectors).\n"
        "target(Y) :- a(A), b(B), c(C), d(D), Y is A + B + C + D."
    )
    digits = np.random.default_rng(0).integers(3, size=(300, 3))
    kinds = {"a": "png", "note": "text", "c": "list"}
    columns = {n: cells(kinds[n], digits[:, [at]], tmp_path) for at, n in enumerate(kinds)}
    examples = table(tmp_path, rules, **columns, d=[1] * 300, target=digits.sum(1) + 1)
    model = fit(rules, examples, replace(QUICK, model="image=lenet5; text=ngrams", baseline=True))
    assert read_right(model.encoder, examples, digits) > 0.98
    assert [spec.model for spec in model.encoder.specs] == ["lenet5", "ngrams", "mlp"]
    blank = replace(examples, slots=np.full_like(examples.slots, -1))
    assert torch.allclose(model.encoder.read(blank).exp(), torch.tensor(1 / 3).double())


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_lists_of_numbers_come_from_typed_files(load, tmp_path, suffix):
    flat, nested = [[0.5, -2e-9], None, [3.0, 4.0]], [[[1, 2]], [[3, 4]], [[5, 6]]]
    rules = load(SUMS + "symbol_network(right, own).")
    examples = table(tmp_path, rules, suffix, left=flat, right=nested)
    found = [
        [examples.arrays[n].tolist() if n >= 0 else None for n in own] for own in examples.slots.T
    ]
    assert found == [flat, nested]


def test_symbol_labels_settle_which_head_is_which(load, tmp_path):
    rules = load(JOINT.replace("2 * A", "A"))
    columns = {"scene": cells("list", DIGITS, tmp_path), "target": DIGITS.sum(1)}
    blind = fit(rules, table(tmp_path, rules, **columns), replace(QUICK, epochs=1))
    assert blind.facts["shortcuts"][0].startswith("left and right can trade places")
    for naming in (DIGITS, DIGITS[:, ::-1]):
        examples = table(
            tmp_path, rules, **columns, left_label=[*naming[:12, 0].tolist(), *[None] * 288]
        )
        model = fit(rules, examples, QUICK)
        assert read_right(model.encoder, examples, naming) > 0.98
        assert not model.facts["shortcuts"]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("[1, 2, 3]", r"has the shape \[3\], but its network reads \[2\]"),
        ("[1, NaN]", "holds NaN"),
        ("[1, null]", "holds NaN"),
        ("[1, 1e39]", "beyond 3e38"),
        ("[[1, 2], [3]]", "is not a list of finite numbers"),
        ("[1 2]", "is not a list of finite numbers"),
        ("[]", "is not a list of finite numbers"),
        ("gone.npy", "is missing"),
        ("pickled.npy", "is not a .npy file of numbers"),
        ("words.npy", "is not a .npy file of numbers"),
        ("empty.npy", "is not a .npy file of numbers"),
        ("a.png", "is no array"),
    ],
)
def test_a_bad_array_is_named_by_row_and_column(load, tmp_path, cell, message):
    np.save(tmp_path / "pickled.npy", np.array([{}, {}]), allow_pickle=True)
    np.save(tmp_path / "words.npy", np.array(["a", "b"]))
    (tmp_path / "empty.npy").touch()
    with pytest.raises(abl.AblError, match=f"row 2, column scene: .*{message}"):
        table(tmp_path, load(JOINT), scene=[cell, "[1, 2]", "[3, 4]"])


def test_a_later_table_must_have_the_inputs_of_training(load, tmp_path):
    rules = load(JOINT)
    examples = table(tmp_path, rules, scene=cells("list", DIGITS, tmp_path), target=DIGITS @ [2, 1])
    encoder = fit(rules, examples, replace(QUICK, epochs=0.1)).encoder
    with pytest.raises(abl.AblError, match=r"row 2, column scene: .* reads \[6\]"):
        encoder.read(table(tmp_path, rules, scene=["[1, 2]"]))
    with pytest.raises(abl.AblError, match="left was read from arrays in training, not from texts"):
        encoder.read(table(tmp_path, rules, scene=["a few words"]))
    with pytest.raises(abl.AblError, match="'lenet5' cannot read arrays"):
        fit(rules, examples, replace(QUICK, model="lenet5"))


def test_one_file_in_the_columns_of_a_shared_network_is_refused(load):
    examples = pairs(20)
    slots = examples.slots[:, [0, 0]]
    slots[3, 1] = -1
    with pytest.raises(abl.AblError, match=r"left, right have the same image.*symbol_input"):
        fit(load(SUMS), replace(examples, slots=slots), QUICK)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("symbol(age, number).", "age takes any number"),
        ("symbol_input(left, other).", "must give left one column"),
        ("symbol_input(right, _).", "must give right one column"),
        ("0.5 :: symbol_input(left, scene).", "cannot carry a weight"),
    ],
)
def test_faulty_declarations_are_named(load, declaration, message):
    with pytest.raises(abl.AblError, match=message):
        load(JOINT + declaration)


def test_arrays_take_the_users_own_network(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("array_nets.py").write_text(
        "from torch import nn\ndef linear(outputs, shape): return nn.Linear(shape[0], outputs)"
    )
    rules, columns = load(SUMS), {"target": DIGITS.sum(1)}
    columns |= {
        n: cells("list", DIGITS[:, [at]], tmp_path) for at, n in enumerate(["left", "right"])
    }
    examples = table(tmp_path, rules, **columns)
    encoder = fit(rules, examples, replace(QUICK, model="array_nets:linear", epochs=20)).encoder
    assert read_right(reopened(encoder, rules, trust=True), examples, DIGITS) > 0.98
    with pytest.raises(abl.AblError, match="pass --trust"):
        reopened(encoder, rules)


def test_a_text_whose_labels_fix_its_symbols_needs_no_restarts(load, tmp_path):
    rules, stages = load(JOINT.replace("2 * A", "3 * A")), set()
    examples = table(tmp_path, rules, scene=cells("text", DIGITS, tmp_path), target=DIGITS @ [3, 1])
    run = run_of(rules, examples, replace(QUICK, model="ngrams"))
    run.progress = lambda stage, *_: stages.add(stage)
    assert read_right(trained(run), examples, DIGITS) == 1
    assert stages == {"Training with the rules"}


@pytest.mark.parametrize("kind", ["text", "list"])
def test_the_data_alone_learns_classes_and_sets(load, tmp_path, kind):
    rules, members = load(JOINT), DIGITS > 0
    examples = table(tmp_path, rules, scene=cells(kind, DIGITS, tmp_path), target=DIGITS @ [2, 1])
    settings = replace(QUICK, model="ngrams" if kind == "text" else "mlp")
    with_sets = load(JOINT + "target_parts(set).", "sets.pl")
    answers = np.where(np.arange(300)[:, None] < 250, members, -1)
    sets = train_data_alone(run_of(with_sets, examples, settings), answers, 2)
    assert ((reopened(sets, with_sets).probabilities(examples) > 0.5) == members).all()
    classes = train_data_alone(run_of(rules, examples, settings), DIGITS[:, :1], 3)
    assert (reopened(classes, rules).probabilities(examples).argmax(1) == DIGITS[:, 0]).all()
