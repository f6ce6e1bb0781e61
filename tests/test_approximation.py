"""What happens when no exact circuit fits: mini-buckets, a search or a refusal, each announced."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from programs import random_inputs, written

import abl
from abl.inference import circuit
from abl.inference.choice import engine_for
from abl.kb.errors import ApproximationWarning, RuleError, TooLarge
from abl.progress import on_stderr

PROGRAMS = Path(__file__).parents[1] / "benchmarks" / "programs"
SUDOKU = (PROGRAMS / "sudoku.pl").read_text().replace("size(9)", "size(4)")
GRID = (PROGRAMS / "colouring.pl").read_text().replace("size(6)", "size(4)")
BOARD = np.array([0, 1, 2, 3, 2, 3, 0, 1, 1, 0, 3, 2, 3, 2, 1, 0])
NO_WEIGHTS = torch.zeros(0, dtype=torch.float64)


def posterior(engine, log_p, label, default=0.0):
    keys = engine.encode(np.zeros(len(log_p), int), [label] * len(log_p))
    shares = log_p.new_full((len(log_p),), default)
    return engine.posterior(log_p, NO_WEIGHTS, keys, 0, shares, None, [(0, label)] * len(log_p))


def test_split_symbols_give_the_product_of_the_tests(tmp_path):
    latin = SUDOKU.replace("[row, column, box]", "[row, column]") + "circuit_limit(100)."
    with pytest.warns(ApproximationWarning, match=r"rules.pl:20: .*over 100 products.*16 of"):
        engine = abl.AbductionLoss(written(tmp_path, latin)).engine
    log_p = random_inputs(0, [4] * 16, 3, 0)[0].detach()
    cells, orders = np.arange(16).reshape(4, 4), np.array([*itertools.permutations(range(4))])
    groups = [*cells, *cells.T]
    expected = sum(log_p[:, group, orders].sum(-1).logsumexp(-1) for group in groups)
    valid, invalid = (posterior(engine, log_p, label) for label in ("valid", "invalid"))
    np.testing.assert_allclose(valid.log_partition, expected)
    np.testing.assert_allclose(valid.log_partition.exp() + invalid.log_partition.exp(), 1)
    np.testing.assert_allclose(valid.marginals.sum(-1), 1)
    assert not valid.exact

    logits = 3.0 * torch.eye(4, dtype=torch.float64)[BOARD][None]
    logits[0, 5, 0] = 7  # One cell is misread, and its copies disagree on how to mend the board.
    assert posterior(engine, logits.log_softmax(-1), "valid").most_probable.tolist() == [[*BOARD]]


def test_a_network_that_reads_every_cell_alike_is_led_back(tmp_path, monkeypatch):
    monkeypatch.setattr(circuit, "LARGE", 0)
    monkeypatch.setattr(circuit, "RARE", 1e-3)
    with pytest.warns(ApproximationWarning):
        loss = abl.AbductionLoss(written(tmp_path, SUDOKU + "circuit_limit(100)."))
    log_p = loss.log_probabilities(torch.tensor([50.0, 0, 0, 0]).expand(2, 16, 4))
    wanted = loss.abduced(log_p, *loss.prepared(loss.encode(["valid", "invalid"]), 1))
    np.testing.assert_allclose(wanted[..., 0].mean(1), [0.25, 1], atol=0.01)


def test_the_error_falls_as_the_circuit_grows_and_as_the_network_gets_sure(tmp_path):
    exact = engine_for(written(tmp_path, GRID))
    truth = torch.eye(3, dtype=torch.float64)[np.indices((4, 4)).sum(0).ravel() % 3]
    noise = torch.randn(20, 16, 3, generator=torch.Generator().manual_seed(0))
    readings = [(margin * truth + noise).log_softmax(-1) for margin in (4, 8, 40)]
    truths, errors, distances = [posterior(exact, r, "proper", 1) for r in readings], [], []
    for limit in (100, exact.circuit.terms * 9 // 10):
        engine = engine_for(written(tmp_path, f"{GRID}circuit_limit({limit})."))
        assert engine.approximation and (limit == 100 or engine.circuit.terms <= limit)
        pairs = [*zip(truths, (posterior(engine, r, "proper", 1) for r in readings), strict=True)]
        errors.append([(a.log_partition - b.log_partition).abs().mean() for a, b in pairs])
        distances.append([(a.marginals - b.marginals).abs().sum(-1).mean() / 2 for a, b in pairs])
    assert exact.approximation is None
    assert np.less(errors, [0.4, 0.02, 1e-12]).all()
    assert distances[1][0] < distances[0][0] < 0.05 and distances[1][1] < distances[0][1] < 0.001


WHOLE = """symbol(d(I), [0, 1, 2, 3]) :- between(1, 20, I).
    0.9 :: target(Y) :- catch(aggregate_all(sum(I * D), d(I, D), Y), _, fail).
    0.5 :: inconsistent :- d(_, 3).
"""


def test_rules_with_no_structure_are_refused_unless_the_file_asks_for_a_search(tmp_path):
    with pytest.raises(TooLarge, match=r"rules.pl:2: catch/3 can only be run whole.*top_k\(256\)"):
        abl.AbductionLoss(written(tmp_path, WHOLE))
    with pytest.warns(ApproximationWarning, match="the 100 likeliest readings"):
        loss = abl.AbductionLoss(written(tmp_path, WHOLE + "top_k(100)."))
    logits = torch.tensor([0.0, 9, 0, 0]).repeat(1, 20, 1)
    logits[0, 16] = torch.tensor([0.0, 3, 1, 0])
    loss(logits.requires_grad_(), [210 + 17]).backward()
    assert logits.grad[0, 16].argmin() == 2 and loss.weights.grad[0] < 0


def test_a_size_must_be_one_whole_number(tmp_path):
    with pytest.raises(RuleError, match=r"write one fact circuit_limit\(N\)"):
        engine_for(written(tmp_path, SUDOKU + "circuit_limit(N) :- N is 5."))


def test_check_names_the_engine_and_the_clause_to_blame(cli):
    said = cli("check", PROGRAMS / "sum.pl").output
    assert "Engine: circuit, exact; 11,086 products" in said and "No warnings" in said
    said = cli("check", PROGRAMS / "cheapest.pl").output
    assert "training is refused" in said and "cheapest.pl:17: paid/3 can only be run whole" in said
    assert "No warnings" not in said


def test_slow_compiling_is_shown_and_quick_compiling_is_not(capsys):
    for patience in (math.inf, 0):
        show = on_stderr(patience)
        for done, step in ((0, "trees"), (0, "trees"), (1, "")):
            show("Compiling", done, 1, step)
    assert capsys.readouterr().err == "Compiling: trees\n"


def test_boards_are_learned_from_their_validity_and_slips_are_forgiven(tmp_path, cli):
    """Some cells are blurred, so most solved boards are misread somewhere."""
    random = np.random.default_rng(0)
    lines = [",".join(f'"cell({r},{c})"' for r in range(1, 5) for c in range(1, 5)) + ",target"]
    for number in range(500):
        board = random.permutation(4)[
            BOARD.reshape(4, 4)[np.add([[0], [2]], random.permutation(2))]
        ]
        board.flat[random.integers(16, size=3 * (number % 2))] += 1
        looks = np.eye(4)[board.ravel() % 4] + random.normal(0, 0.3, (16, 4))
        cells = [f'"{look.round(2).tolist()}"' for look in looks]
        lines.append(",".join([*cells, ["valid", "invalid"][number % 2]]))
    Path("boards.csv").write_text("\n".join(lines))
    Path("boards.pl").write_text(SUDOKU + "circuit_limit(100).")
    options = ["--no-baseline", "--epochs", 4, "--starts", 2, "--device", "cpu", "--out", "run"]
    said = cli("train", "--kb", "boards.pl", "--data", "boards.csv", *options).output
    assert said.index("Training is approximate. boards.pl:20") < said.index("Racing starts")

    model = abl.load("run")
    examples = abl.read_table("boards.csv", model.rules)
    assert model.facts["leniency"]["label"] == "valid"
    lenient = model.evaluate(examples).accuracy
    model.facts["leniency"] = None
    assert lenient > 0.9 > 0.8 > model.evaluate(examples).accuracy
