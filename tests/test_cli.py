"""The commands as a user types them."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from synthetic import SUMS, glyphs, swipl

from abl import batches, cross_validation
from abl.cli import console
from abl.data import delimited
from abl.kb import files
from abl.kb.bridge import LIBRARY
from abl.model import Model
from abl.runs.drafts import MARKER
from abl.tasks.tictactoe import endgames

ABL = [sys.executable, "-P", "-m", "abl"]
AUDIT = ["train", "--kb", "rules.pl", "--data", "data.csv", "--no-baseline"]
RULES = """\
symbol(age, number).
symbol(tag, ['[red]x[/]', plain]).
default_target(no).
0.5 :: target('=HYPERLINK(1)') :- age(A), A > 60.  % true
0.5 :: target('=HYPERLINK(1)') :- tag('[red]x[/]').
"""


@pytest.fixture
def project(cli):
    Path("rules.pl").write_text(RULES)
    rows = [
        f"{age},{'[red]x[/]' if age % 3 else 'plain'},{'=HYPERLINK(1)' if age > 60 else 'no'}\n"
        for age in range(100)
    ]
    Path("data.csv").write_text("age,tag,target\n" + "".join(rows))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_table_is_audited_and_the_surviving_rule_exported(cli, project):
    shown = cli(*AUDIT).stdout
    assert "tag('[red]x[/]')" in shown
    assert "abl refine-kb runs/rules -o pruned.pl" in shown
    result = json.loads(Path("runs/rules/result.json").read_text())
    assert (result["format"], result["accuracy"], result["baseline_accuracy"]) == (2, 1, None)
    assert [(r["line"], r["verdict"]) for r in result["rules"]] == [(4, "keep"), (5, "drop")]
    kept = RULES.splitlines(keepends=True)[:4]
    weight = result["rules"][0]["weight"]
    own, learned = cli("refine-kb").stdout.split("\n% Learned with the weights.\n")
    assert own == "".join(kept).replace("0.5", str(weight))
    assert learned.startswith("combine(")
    assert "::" not in cli("refine-kb", "--threshold", 1).stdout


def test_resuming_claims_neither_another_rule_files_draft_nor_a_finished_run(cli, project):
    cli(*AUDIT)
    finished = contents("runs/rules")
    for draft in map(Path, ("runs/rules2.partial", "runs/rules.partial")):
        draft.mkdir()
        (draft / MARKER).touch()
        (draft / "rules-0.checkpoint").touch()
    assert "runs/rules-2/result.json" in cli(*AUDIT, "--resume").stdout
    assert contents("runs/rules") == finished
    assert Path("runs/rules2.partial/rules-0.checkpoint").exists()


def test_predictions_are_inert_in_a_spreadsheet(cli, project):
    cli(*AUDIT)
    Path("new.csv").write_text("tag,age\nplain,75.5\n\nplain,12\n")
    rows = list(csv.DictReader(io.StringIO(cli("predict", "runs/rules", "new.csv").stdout)))
    assert [(row["row"], row["label"]) for row in rows] == [("2", "'=HYPERLINK(1)"), ("4", "no")]
    assert all(float(row["probability"]) > 0.9 for row in rows)
    assert (
        "is an input" in cli("predict", "runs/rules", "new.csv", "-o", "new.csv", status=2).stderr
    )


def test_the_run_remembers_its_target(cli, project):
    Path("data.csv").write_text(Path("data.csv").read_text().replace("target", "Is old?"))
    assert "--target" in cli(*AUDIT, status=1).stderr
    cli(*AUDIT, "--target", "Is old?")
    assert ", target no" in cli("explain", "runs/rules", "data.csv").stdout
    said = cli("predict", "runs/rules", "data.csv").stderr
    assert "100 of 100 predictions (100.0%) agree with the column Is old?" in said


def test_a_row_that_cannot_be_read_gets_a_reason_and_the_others_their_labels(
    cli, project, monkeypatch
):
    cli(*AUDIT)
    rows = [f"{n:04},plain,{n % 100},=x" for n in range(600)]
    rows[450], rows[599] = "0450,pink,1,", "0599,plain,old,"
    Path("new.csv").write_text("\n".join(["id,tag,age,label", *rows]))
    arguments = ["predict", "runs/rules", "new.csv", "--keep", "ID", "--keep", "label"]
    whole = cli(*arguments)
    assert "2 of 600 rows got no label" in whole.stderr
    header, *lines = csv.reader(io.StringIO(whole.stdout))
    assert header == ["row", "id", "input_label", "label", "probability", "reason"]
    assert [line[1] for line in lines] == [f"{n:04}" for n in range(600)]
    assert lines[449][:4] + lines[449][5:] == ["451", "0449", "'=x", "no", ""]
    assert lines[450][3:5] == ["", ""] and "column tag: 'pink' is not one of" in lines[450][5]
    assert lines[599][5] == "column age: 'old' is not a finite number"

    sizes, predict = [], Model.predict
    monkeypatch.setattr(Model, "predict", lambda m, e: sizes.append(len(e)) or predict(m, e))
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 500)
    monkeypatch.setattr(batches, "BATCH_ROWS", 100)
    assert cli(*arguments).stdout == whole.stdout
    assert len(sizes) > 2 and max(sizes) < 250

    Path("new.csv").write_text("\n".join(["id,tag,age,label", *rows, "1,2"]))
    assert "row 602" in cli(*arguments, "-o", "out.csv", status=1).stderr
    Path("new.csv").write_text("tag,age\npink,1\n")
    assert "no row of new.csv can be labelled" in cli(*arguments[:3], status=1).stderr
    assert not Path("out.csv").exists()


def test_folds_score_every_row_by_a_model_that_never_saw_it(cli, project, monkeypatch):
    taught, fit = [], cross_validation.fit
    monkeypatch.setattr(
        cross_validation,
        "fit",
        lambda r, e, *a, **k: taught.append({*e.rows}) or fit(r, e, *a, **k),
    )
    shown = cli(*AUDIT, "--folds", 3).stdout
    every, *parts = taught
    assert sorted(row for part in parts for row in every - part) == list(range(2, 102))
    assert "100 rows in 3 folds" in shown and " 3/3  target(" in shown
    result = json.loads(Path("runs/rules/result.json").read_text())
    assert (result["accuracy"], result["examples"]["training"]) == (1, 100)
    assert result["folds"]["verdicts"] == [{"keep": 3}, {"drop": 3}]
    assert "100 examples in 3 folds" in Path("runs/rules/report.html").read_text()
    said = cli(*AUDIT, "--folds", 3, "--group", "tag", status=1).stderr
    assert "3 folds need as many groups of labelled rows, and there are 2" in said


def test_the_answer_fits_the_last_screen(cli, project, monkeypatch):
    monkeypatch.setattr(console.out, "width", 80)
    wrong = "".join(
        f"0.5 :: target(no) :- age(A), A > {n}, {'true, ' * 40}true.\n" for n in range(60, 90)
    )
    Path("rules.pl").write_text(RULES + wrong)
    screen = cli(*AUDIT).stdout.splitlines()[-24:]
    table = screen[next(n for n, line in enumerate(screen) if line.startswith("line")) : -4]
    assert max(map(len, table)) <= 80
    assert any(line.endswith("target('=HYPERLINK(1)') :- age(A), A > 60") for line in table)
    assert "Rules: 1 kept" in screen[-3]


def test_explain_names_the_empty_cells(cli, project):
    cli(*AUDIT)
    Path("new.csv").write_text("tag,age\nplain,\n")
    assert "Empty, and summed over: age\n" in cli("explain", "runs/rules", "new.csv").stdout


def test_rules_load_from_any_folder_in_an_ascii_locale(tmp_path):
    folder = tmp_path / "[é] 'x'"
    folder.mkdir()
    (folder / "rules.pl").write_text(":- include('大').\n0.5 :: target(y) :- a(1).\n")
    (folder / "大.pl").write_text("symbol(a, [0, 1]).\n")
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0"}
    shown = subprocess.check_output([*ABL, "check", folder / "rules.pl"], env=ascii_only)
    assert b"2 explanations" in shown


def test_a_label_that_the_rules_spell_otherwise_is_named(cli, project):
    Path("data.csv").write_text(Path("data.csv").read_text().replace("=HYPERLINK(1)", "old", 20))
    assert "explain no example labelled: old.\n" in cli(*AUDIT).stdout


def test_a_value_that_a_rule_misspells_is_named(cli, project):
    Path("rules.pl").write_text(RULES + "0.5 :: target(no) :- tag('Plain').\n")
    assert "rules.pl:6: tag('Plain') matches no declared" in cli(*AUDIT).stdout


def test_a_numeric_column_may_be_empty_throughout(cli):
    Path("rules.pl").write_text("symbol(a, [1, 2]).\nsymbol(b, [p, q]).\n0.5 :: target(B) :- b(B).")
    Path("data.csv").write_text("a,b,target\n" + ",p,p\n,q,q\n" * 20)
    cli(*AUDIT[:-1])
    assert json.loads(Path("runs/rules/result.json").read_text())["baseline_accuracy"] == 1


def test_an_export_says_which_included_file_it_lacks(cli, project):
    Path("rules.pl").write_text(RULES + ":- include(more).\n")
    Path("more.pl").write_text("more.\n")
    cli(*AUDIT)
    assert "includes" not in cli("refine-kb", "-o", "pruned.pl").stderr
    assert "includes more.pl; copy it" in cli("refine-kb", "-o", "runs/pruned.pl").stderr
    assert "included file more is missing" in cli("check", "runs/pruned.pl", status=1).stderr


def test_an_earlier_run_is_never_overwritten_unasked(cli, project):
    cli(*AUDIT)
    Path("runs/rules/notes.txt").write_text("mine")
    before = contents("runs/rules")
    assert "holds an earlier run" in cli(*AUDIT, "--out", "runs/rules", status=1).stderr
    assert "is not a run" in cli(*AUDIT, "--out", "runs", "--overwrite", status=1).stderr
    cli(*AUDIT, "--seed", 1)
    assert contents("runs/rules") == before
    assert "runs/rules-2:" in cli("refine-kb").stderr
    cli(*AUDIT, "--seed", 2, "--out", "runs/rules", "--overwrite")
    after = contents("runs/rules")
    assert (after.keys(), after["notes.txt"]) == (before.keys(), b"mine")
    assert json.loads(after["result.json"])["settings"]["seed"] == 2
    assert sorted(path.name for path in Path("runs").iterdir()) == ["rules", "rules-2"]


def test_a_full_disk_costs_neither_a_run_nor_the_rule_file(cli, project, monkeypatch):
    cli(*AUDIT, "--out", "run")
    before = contents("run")

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(files.os, "fsync", full)
    assert "No space left" in cli(*AUDIT, "--out", "run", "--overwrite", status=1).stderr
    assert "rules.pl: No space left" in cli("refine-kb", "-o", "rules.pl", status=1).stderr
    assert (contents("run"), Path("rules.pl").read_text()) == (before, RULES)
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "rules.pl", "run"]


def test_exporting_onto_the_source_loses_no_later_edit(cli, project):
    cli(*AUDIT)
    cli("refine-kb", "-o", "rules.pl")
    assert (Path("runs/rules/rules.pl").read_text(), [*Path().glob("*.bak")]) == (RULES, [])
    Path("rules.pl").write_text(RULES + "% later")
    assert "rules.pl.1.bak" in cli("refine-kb", "-o", "rules.pl").stderr
    assert Path("rules.pl.1.bak").read_text() == RULES + "% later"
    assert "is an input" in cli("refine-kb", "-o", "runs/rules/rules.pl", status=2).stderr


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("result.json", lambda old: old[:100], "result.json is damaged"),
        (
            "result.json",
            lambda old: old.replace(b'"format": 2', b'"format": 9'),
            "upgrade Safe-ABL",
        ),
        ("model.safetensors", lambda old: old[:-1] + bytes([old[-1] ^ 1]), "is damaged"),
        ("rules.pl", lambda old: old.replace(b"60", b"70"), "rules.pl was edited"),
        ("rules.pl", lambda old: old + b"inconsistent :- shell('touch ran').", "not allowed"),
    ],
)
def test_a_run_that_was_tampered_with_is_refused(cli, project, name, edit, message):
    cli(*AUDIT, "--out", "run")
    Path("run", name).write_bytes(edit(Path("run", name).read_bytes()))
    assert message in cli("predict", "run", "data.csv", status=1).stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["train"], 2, "give either --task, or --kb and --data"),
        (["train", "--data", "data.csv"], 2, "needs a rule file"),
        ([*AUDIT, "--sigma", "2"], 1, "sigma must be"),
        ([*AUDIT, "--device", "cuda:99"], 1, "no device 'cuda:99'"),
        ([*AUDIT, "--objective", "paper"], 1, "needs images"),
        (["predict", "rules.pl", "data.csv", "-o", "a.xlsx"], 2, "the output is CSV"),
        ([*AUDIT, "--sheet", "a"], 1, "is not an Excel workbook"),
        ([*AUDIT, "--folds", "3", "--test", "data.csv"], 2, "takes no test table"),
        (["refine-kb"], 1, "there is no run here"),
        (["predict", ".", "data.csv"], 1, "is not a finished run"),
        (["check", "data.csv"], 1, "data.csv:1: Syntax error"),
    ],
)
def test_bad_input_gets_one_message(cli, project, arguments, status, message):
    assert message in cli(*arguments, status=status).stderr
    assert not [*Path().glob("runs/*")]


def test_help_init_check_and_refine_do_not_import_torch(cli, project):
    cli(*AUDIT)
    for arguments in (
        ["--help"],
        ["init", "data.csv", "-o", "new.pl"],
        ["check", "rules.pl"],
        ["refine-kb"],
    ):
        command = [sys.executable, "-X", "importtime", *ABL[1:], *arguments]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert "abl.kb.rules" in imports
        assert " torch" not in imports


def test_tictactoe_ends_in_a_plain_export_that_labels_every_board(cli):
    cli(
        "train",
        "--kb",
        LIBRARY / "tictactoe.pl",
        "--task",
        "tictactoe",
        "--epochs",
        2,
        "--no-baseline",
    )
    result = json.loads(Path("runs/tictactoe/result.json").read_text())
    assert min(result["accuracy"], result["symbol_accuracy"]) > 0.97
    assert sorted(rule["verdict"] for rule in result["rules"]) == ["drop"] * 60 + ["keep"] * 8
    history = json.loads(Path("runs/tictactoe/history.json").read_text())["rules"]
    assert history[-1]["explanations"] < 100
    cli("refine-kb", "--plain", "-o", "plain.pl")
    goal = (
        f"forall(member(B, [{','.join(endgames())}]), (retractall(cell(_, _)), atom_chars(B, Ms), "
        "forall(nth1(I, Ms, M), assertz(cell(I, M))), \\+ inconsistent, "
        "(target(Y) -> true ; default_target(Y)), writeln(Y)))"
    )
    assert swipl("plain.pl", goal).split() == list(endgames().values())


@pytest.fixture
def pictures(cli):
    Path("sums.pl").write_text(SUMS)
    digits = np.random.default_rng(0).integers(3, size=(150, 2))
    for number, image in enumerate(glyphs(digits.ravel())):
        Image.fromarray(image[0]).save(f"{number}.png")
    rows = [f"{2 * n}.png,{2 * n + 1}.png,{total}\n" for n, total in enumerate(digits.sum(1))]
    Path("sums.csv").write_text("left,right,target\n" + "".join(rows))
    return digits


IMAGES = ["train", "--kb", "sums.pl", "--data", "sums.csv", "--batch-size", "8", "--device", "cpu"]


def test_a_killed_run_resumes_to_the_same_result(cli, pictures):
    arguments = [*IMAGES, "--epochs", "12", "--starts", "1"]
    with subprocess.Popen([*ABL, *arguments], env=os.environ | {"OMP_NUM_THREADS": "1"}) as child:
        while not [*Path().glob("runs/*/*.checkpoint")] and child.poll() is None:
            time.sleep(0.01)
        child.kill()
    assert [path.name for path in Path("runs").iterdir()] == ["sums.partial"]
    assert "unfinished run" in cli(*arguments, "--out", "runs/sums", status=1).stderr
    assert "Racing" not in cli(*arguments, "--resume").stderr
    cli(*arguments, "--out", "whole")
    assert contents("runs/sums")["model.safetensors"] == contents("whole")["model.safetensors"]


def test_ctrl_c_stops_a_query_that_never_ends(cli):
    Path("loop.pl").write_text(
        "symbol(a, [0]).\ntarget(y) :- open(started, write, S), close(S), repeat, sleep(1), fail."
    )
    with subprocess.Popen([*ABL, "check", "--trust", "loop.pl"], stderr=subprocess.PIPE) as child:
        while not Path("started").exists() and child.poll() is None:
            time.sleep(0.01)
        child.send_signal(signal.SIGINT)
        assert (child.communicate()[1], child.returncode) == (b"Interrupted.\n", 130)


def test_explain_corrects_the_symbols_and_a_users_network_needs_trust(cli, pictures):
    Path("own_network.py").write_text(
        "from torch import nn\n\ndef linear(outputs):\n"
        "    return nn.Sequential(nn.Flatten(), nn.Linear(784, outputs))\n"
    )
    cli(*IMAGES, "--epochs", 8, "--model", "own_network:linear", "--no-baseline")
    assert "pass --trust" in cli("explain", "runs/sums", "sums.csv", status=1).stderr
    zero, two = (np.flatnonzero(pictures.ravel() == digit)[0] for digit in (0, 2))
    Path("odd.csv").write_text(f"left,right,target\n{zero}.png,{two}.png,4\n1,1,9\n1,1,2\n")
    shown = cli("explain", "runs/sums", "odd.csv", "--trust", "--mistakes").stdout
    first, second = shown.split("Row ")[1:]
    assert first.startswith("2: predicted 2")
    assert "Symbols: left = 0 (" in first
    assert "The target would follow from: left = 2 (" in first
    assert "Y is A + B" in first
    assert "No reading of the symbols" in second
