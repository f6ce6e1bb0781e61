"""`abl init` writes a file that loads, and that reads the table it was made for."""

import csv
import json
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

from abl.data.starter import RESERVED
from abl.data.tables import read_table
from abl.kb.rules import Rules

ROWS = np.arange(60)
HOSTILE = "it's').\n:- halt. % \\"


def write(columns, name="data.csv"):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])


def cycled(*values):
    return [values[n % len(values)] for n in ROWS]


def test_usable_columns_become_symbols_and_the_others_are_named(cli):
    left_out = {
        "PassengerId": ("is an identifier", 1000 + ROWS * 7),
        "Unnamed: 0": ("is an identifier", ROWS),
        "n": ("counts the rows", ROWS + 1),
        "Name": ("is an identifier", [f"p{n}" for n in ROWS]),
        "clinic_id": ("is an identifier, of groups", ROWS // 3),
        "Seen": ("holds dates", cycled("2024-01-05", "2024-02-11")),
        "Notes": ("is free text", [f"was seen on the ward by {n}" for n in ROWS]),
        "scan": ("holds images", [f"{n}.png" for n in ROWS]),
        "kg": ("has numbers, but in row 61: 'about 9'", [*ROWS[1:] * 1.5, "about 9"]),
        "site": ("has only one value", cycled("A")),
        "void": ("is empty", cycled("", "NA")),
        "code": ("is Result in other words", cycled(2, 2, 4)),
    }
    used = {
        "Age (years)": ROWS * 37 % 61,
        "Fare": [f"${n * 13 % 50}.50" for n in ROWS],
        "Sex": cycled("Male", "female", "MALE", "Male", "?"),
        "gene": cycled("AA", "Aa", "aa", "AA"),
        "smokes": cycled(0, 1),
        "tick": cycled("x", ""),
    }
    write({**{n: cells for n, (_, cells) in left_out.items()}, **used, "Result": cycled(*"NNY")})
    shown = cli("init", "data.csv", "--target", "result").stdout
    assert "Left out PassengerId: it is an identifier" in shown
    assert "abl train --kb rules.pl --data data.csv --target result" in shown
    text = Path("rules.pl").read_text()
    for name, (reason, _) in left_out.items():
        assert f"% {name}: it {reason}" in text
    rules = Rules("rules.pl")
    assert {symbol.name: symbol.values for symbol in rules.symbols} == {
        "age_years": None,
        "fare": None,
        "sex": ("Male", "female"),
        "gene": ("AA", "Aa", "aa"),
        "smokes": ("0", "1"),
        "tick": ("blank", "x"),
    }
    assert (rules.default, rules.weighted) == ("N", ())
    table = read_table("data.csv", rules, target="result")
    assert (table.values[2].tolist()[:4], table.unread) == ([13, 26.5, 0, 2], [])

    examples = Rules.from_text(re.sub(r"^% (?=0\.5 ::)", "", text, flags=re.M))
    assert len(examples.weighted) == 3
    assert not any(clause.strays for clause in examples.weighted)


def test_repair_then_learns_the_rules_from_nothing(cli):
    ages, towns = ROWS * 37 % 61, cycled("O'Hare", "Bern", "Bern")
    late = ["Yes" if town != "Bern" else "No" for town in towns]
    towns[2] = "Rome"
    write({"Age": ages, "Town": towns, "Late?": late})
    _, *command = shlex.split(cli("init", "data.csv", "--target", "Late?").stdout.splitlines()[-1])
    cli(*command, "--no-baseline")
    result = json.loads(Path("runs/rules/result.json").read_text())
    assert (result["plain_accuracy"], len(result["repair"]["edits"])) == (1, 1)


def test_any_name_and_any_value_stay_text(cli):
    names = [
        "close",
        "Table",
        "2019",
        "Größe",
        "a-b",
        "a+b",
        "年龄",
        "%",
        "target",
        HOSTILE,
        "f(x)",
    ]
    columns = {name: cycled("is", HOSTILE, "1.0", "[a]", "-") for name in names}
    write({**columns, "y": cycled(HOSTILE, "dynamic")})
    cli("init", "data.csv", "--target", "y")
    text = re.sub(r"^% (?=0\.5 ::)", "", Path("rules.pl").read_text(), flags=re.M)
    examples = read_table("data.csv", rules := Rules.from_text(text), target="y")
    assert (examples.unread, examples.targets[:2]) == ([], [HOSTILE, "dynamic"])
    assert {rules.symbols[n].values[int(v)] for n, v in enumerate(examples.values[1])} == {HOSTILE}


def test_every_name_that_prolog_keeps_to_itself_is_known():
    goal = "forall((predicate_property(system:H, iso), functor(H, N, 1)), writeln(N))"
    names = subprocess.check_output(["swipl", "-g", goal, "-t", "halt"], text=True).split()
    assert {name for name in names if name.isalpha()} <= RESERVED


def test_a_text_column_gets_a_rule_that_reads_it(cli):
    write({"text": [f"so a great film, part {n}" for n in ROWS], "target": cycled("up", "down")})
    cli("init", "data.csv")
    assert read_table("data.csv", Rules("rules.pl")).documents[1] == "so a great film, part 1"


def test_no_file_is_overwritten_unasked(cli):
    write({"a": cycled(1, 5, 9), "target": cycled("p", "q")})
    Path("rules.pl").write_text("mine.")
    assert "rules.pl exists" in cli("init", "data.csv", status=1).stderr
    assert (
        "is an input" in cli("init", "data.csv", "-o", "data.csv", "--overwrite", status=2).stderr
    )
    assert Path("rules.pl").read_text() == "mine."
    cli("init", "data.csv", "--overwrite")
    assert "symbol(a, number)." in Path("rules.pl").read_text()


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("target", "Name the column of labels with --target"),
        ("price", "60 different values in 60 rows"),
        ("same", "has only the label a"),
    ],
)
def test_a_table_without_classes_gets_a_message(cli, target, message):
    write({"price": ROWS * 1.5, "same": cycled("a")})
    assert message in cli("init", "data.csv", "--target", target, status=1).stderr
    assert not Path("rules.pl").exists()
