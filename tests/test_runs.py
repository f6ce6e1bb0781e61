"""Run folders of earlier releases. The fixtures are never regenerated."""

import csv
import io
import shutil
from pathlib import Path

import pytest

import abl

RUNS = sorted(Path(__file__).parent.glob("fixtures/format-*/*/"))


def assert_same_predictions(found, expected):
    found, expected = (list(csv.reader(io.StringIO(text))) for text in (found, expected))
    assert found[0] == expected[0]
    assert [row[:2] for row in found] == [row[:2] for row in expected]
    ours, theirs = ([float(c) for row in rows[1:] for c in row[2:]] for rows in (found, expected))
    assert ours == pytest.approx(theirs, abs=1e-3)


@pytest.mark.parametrize("old", RUNS, ids=lambda path: path.name)
def test_an_old_run_predicts_and_exports_as_it_did_even_if_it_is_saved_again(cli, old):
    shutil.copytree(old, "copy")
    model = abl.load("copy/run")
    model.save("again")
    model.export("pruned.pl")
    assert Path("pruned.pl").read_text() == (old / "pruned.pl").read_text()
    for run in ("copy/run", "again"):
        predicted = cli("predict", run, "copy/new.csv").stdout
        assert_same_predictions(predicted, (old / "labels.csv").read_text())
        assert cli("refine-kb", run).stdout == (old / "pruned.pl").read_text()
        assert "Symbols:" in cli("explain", run, "copy/new.csv").stdout
