"""`abl bench`: what it runs, what it skips, and what it reports."""

import numpy as np
from click.testing import CliRunner

from abl.bench import measure, problems
from abl.bench.cells import BOARDS, EXPERIMENTS, METHODS, SUMS, Cell, cells_of
from abl.cli.main import abl


def bench(folder, *arguments):
    return CliRunner().invoke(abl, ["bench", "--out", str(folder), *arguments])


def test_experiments_share_cells_and_go_seed_by_seed():
    cells = cells_of(list(EXPERIMENTS), METHODS, [0, 1], quick=False)
    assert len(set(cells)) == len(cells)
    assert [cell.seed for cell in cells] == sorted(cell.seed for cell in cells)


def test_finished_cells_are_reported_and_not_run_again(tmp_path):
    curves = {"step": [1, 2], "step_seconds": [0.1, 0.1], "explanations": [9, 1], "auroc": [0, 1]}
    for seed, accuracy in enumerate([0.9, 0.8]):
        for problem in (*SUMS, *BOARDS):
            result = {"accuracy": accuracy, "baseline_accuracy": 0.5, "weights": [[0.5] * 4] * 2}
            Cell(problem, "safe", seed).save(tmp_path, {**result, **curves})
    Cell(SUMS[0], "safe", 0, quick=True).save(tmp_path, {"accuracy": 0.1})
    Cell(SUMS[0], "abl", 0).path(tmp_path).write_text("{")
    result = bench(tmp_path, "table1", "figure6", "--method", "safe", "--seeds", "2")
    assert result.exit_code == 0
    assert "0 cells to run, 12 already done" in result.output
    assert "| 85.00 ± 7.07 (2) | 99.04 ± 0.11 |" in (tmp_path / "tables.md").read_text()
    assert len(list(tmp_path.glob("figure*.png"))) == 4


def test_a_failed_cell_is_named(tmp_path):
    (tmp_path / "rules").touch()  # A file, where the cells need a folder.
    result = bench(tmp_path, "figure7", "--quick", "--method", "safe")
    assert result.exit_code == 1
    assert "tictactoe-0.safe.0.quick failed" in result.output


def test_a_cell_learns_from_labelled_images_but_no_true_symbols(tmp_path, monkeypatch):
    monkeypatch.setattr(problems, "QUICK_EXAMPLES", 100)
    monkeypatch.setattr("abl.tasks.tictactoe.DRAWINGS", 1)
    given = problems.problem("tictactoe-16", 0, True, tmp_path)
    primed = given.primed()
    assert (given.true.sum(), len(given.true)) == (8, 24)
    assert len(np.unique(primed.slots[~np.isnan(primed.values)])) == 9
    result = measure.measure(Cell("tictactoe-16", "abl", 0, quick=True), "cpu", tmp_path)
    assert result["symbol_accuracy"] > 0.7
