"""The packing example at a small size, and a street scene whose concepts are one vector."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import abl
from abl.kb.shortcuts import shortcuts

PACKING = Path(__file__).parents[1] / "examples/packing"
WRONG = [12, 14, 16, 19, 21]
"""Lines of packing.pl."""


@pytest.fixture(scope="module")
def forecasts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packing")
    runpy.run_path(str(PACKING / "build.py"))["build"](folder, rows=1000, seed=0)
    return folder


@pytest.mark.parametrize(("suffix", "epochs"), [("", 3), ("-vectors", 12)])
def test_sets_and_verdicts_are_learned_from_one_input(cli, forecasts, suffix, epochs):
    train, test = (forecasts / f"{part}{suffix}.csv" for part in ("train", "test"))
    quick = ("--epochs", epochs, "--batch-size", 16, "--starts", 1, "--no-baseline")
    cli("train", "--kb", PACKING / "packing.pl", "--data", train, "--test", test, *quick)
    result = json.loads(Path("runs/packing/result.json").read_text())
    for rule in result["rules"]:
        assert rule["verdict"] == ("drop" if rule["line"] in WRONG else "keep"), rule
    assert result["accuracy"] > 0.75
    header = cli("predict", "runs/packing", test).stdout.splitlines()[0]
    assert header == "row,labels,umbrella,boots,hat,coat,map,skis,book"
    assert "day(3) = " in cli("explain", "runs/packing", test, "--limit", 1).stdout


CROSSING = """
symbol(sees(Thing), [0, 1]) :- member(Thing, [green, empty_road, walker, arrow]).
may(halt) :- sees(walker, 1).
may(go) :- ( sees(green, 1) ; sees(empty_road, 1) ), \\+ may(halt).
may(turn) :- sees(arrow, 1).
target(Moves) :- findall(Move, ( member(Move, [go, halt, turn]), once(may(Move)) ), Moves).
"""


def test_concepts_that_can_trade_places_are_named_before_and_after_training(load):
    (warning,) = shortcuts(load(CROSSING), range(4))
    assert warning.confusable == [["sees(green)", "sees(empty_road)"]]
    rules = load(CROSSING + "symbol_input(sees(_), camera).")
    seen = np.random.default_rng(0).integers(2, size=(300, 4))
    moves = [
        ["go"] * ((green or empty) and not walker) + ["halt"] * walker + ["turn"] * arrow
        for green, empty, walker, arrow in seen.tolist()
    ]
    examples = abl.Examples(
        np.full(seen.shape, np.nan),
        np.arange(300).repeat(4).reshape(-1, 4),
        [f"[{','.join(own)}]" for own in moves],
        arrays=seen,
    )
    model = abl.fit(rules, examples, abl.Settings(epochs=10, starts=2, baseline=False))
    assert model.evaluate(examples).accuracy == 1
    assert "sees(green) and sees(empty_road) can trade places" in model.facts["shortcuts"][0]


@pytest.mark.parametrize(
    "source",
    [
        "target_parts(set).\n0.5 :: target(go) :- sees(green, 1).\n0.5 :: target(go) :- clear.",
        "target(go) :- free.\n0.5 :: free :- sees(green, 1).\n0.5 :: free :- clear.",
    ],
    ids=["a set", "layers"],
)
def test_shortcuts_are_searched_for_in_rules_of_any_shape(load, source):
    rules = load(
        "symbol(sees(Thing), [0, 1]) :- member(Thing, [green, empty_road]).\n"
        f"symbol_input(sees(_), camera).\nclear :- sees(empty_road, 1).\n{source}"
    )
    (both,), (one,) = (shortcuts(rules, [0, 1], [True, kept]) for kept in (True, False))
    assert both.confusable == [["sees(green)", "sees(empty_road)"]]
    assert one.sentence.startswith("In sees(empty_road), the rules cannot tell these values apart")
