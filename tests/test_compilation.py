"""What compiles, at what cost, and what happens when it does not."""

import itertools
import math
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from programs import BruteForce, random_inputs, written

import abl
from abl.data.images import ImageArray
from abl.inference.choice import Engines, engine_for
from abl.inference.circuit import CircuitEngine
from abl.inference.matrix import MatrixEngine
from abl.kb.compilation import budget
from abl.kb.compilation.compiler import compile_circuit
from abl.kb.errors import DataError, RuleError
from abl.kb.export import Ruling, export
from abl.kb.parameters import Parameters
from abl.kb.parts import join, split
from abl.kb.rules import Parts, Rules
from abl.rules.grounding import Grounding
from abl.rules.model import RuleModel
from abl.tasks.addition import rule_file

EXAMPLES = Path(__file__).parents[1] / "examples"
QUICK = abl.Settings(baseline=False, device="cpu")
COUNT = """
    :- table count/2.
    symbol(bit(I), [0, 1]) :- between(1, {0}, I).
    count(0, 0).
    count(I, N) :- I > 0, J is I - 1, count(J, M), bit(I, 1), N is M + 1.
    count(I, N) :- I > 0, J is I - 1, count(J, N), bit(I, 0).
    0.5 :: target(N) :- count({0}, N).
"""


def chances(engine, log_p, weights, labels):
    keys = engine.encode(np.zeros(len(labels), int), labels)
    weights = torch.as_tensor(weights, dtype=torch.float64)
    return engine.likelihood(log_p.expand(len(labels), -1, -1), weights, keys, 0).derived


def predicted(rules, engine, log_p, weights, rows):
    grounding = Grounding.around(rules, engine, log_p, np.array(rows))
    return RuleModel(rules, list(map(float, weights)), Parameters()).predict(grounding)


def table(values, targets):
    return abl.Examples(np.array(values, float), np.full(np.shape(values), -1), list(targets))


def test_the_papers_tasks_keep_the_matrices_and_tables_are_compiled(tmp_path):
    assert isinstance(engine_for(Rules(rule_file(1))), MatrixEngine)
    calls = []
    rules = written(tmp_path, COUNT.format(60), trust=True)
    engine = engine_for(rules, progress=lambda *call: calls.append(call))
    assert isinstance(engine, CircuitEngine) and engine.approximation is None
    assert calls[-1][1] == calls[-1][2]
    fair = torch.full((1, 60, 2), math.log(0.5), dtype=torch.float64)
    assert chances(engine, fair, [1], ["25"]).exp() == pytest.approx(math.comb(60, 25) / 2**60)


def test_digits_in_parts_match_a_sum_over_all_pairs_of_numbers(tmp_path):
    text = rule_file(4).read_text().replace("digits(4)", "digits(2)")
    engine = engine_for(written(tmp_path, text.replace("digits(5)", "digits(3)")))
    log_p, weights = random_inputs(0, [10] * 4, 1, 4)[0].detach(), np.array([0.9, 0.4, 0, 1])
    expected = 0.0
    for a0, a1, b0, b1 in itertools.product(range(10), repeat=4):
        chance, carry = log_p[0, range(4), [a0, a1, b0, b1]].sum().exp().item(), 0
        for a, b, wanted in ((a0, b0, 4), (a1, b1, 0), (0, 0, 1)):
            digits = np.array([a + b + carry, a + b, a - b, a * b]) % 10
            s = {digit: 1 - (1 - weights[digits == digit]).prod() for digit in digits}
            chance *= s.get(wanted, 0) / (sum(s.values()) + (1 - weights).prod())
            carry = (a + b + carry) // 10
        expected += chance
    assert chances(engine, log_p, weights, ["104"]).exp() == pytest.approx(expected)


def test_long_sums_cost_linear_work_and_do_not_underflow():
    short, long = (compile_circuit(Rules(rule_file(digits))) for digits in (20, 160))
    assert long.terms < 8.2 * short.terms and len(long.layers.shapes) <= 12
    loss = abl.AbductionLoss(Rules(rule_file(160)))
    truth = torch.randint(10, (1, 320), generator=torch.Generator().manual_seed(0))
    left, right = (int("".join(map(str, half[::-1]))) for half in truth.view(2, -1).tolist())
    logits = 20.0 * torch.nn.functional.one_hot(truth, 10)
    weights = torch.tensor([1.0, 0, 0, 0], dtype=torch.float64)
    loss.weights.data.copy_(weights)
    assert loss.predict(logits).labels == [str(left + right)]

    wrong = logits.roll(1, -1).requires_grad_()
    (value := loss(wrong, [left + right])).backward()
    assert 1000 < value < math.inf
    assert wrong.grad.isfinite().all() and wrong.grad.any() and loss.weights.grad.isfinite().all()


def test_cost_does_not_depend_on_names_or_the_order_of_declarations(tmp_path):
    text = rule_file(12).read_text()
    renamed = text.replace("left", "zebra").replace("carry", "a").replace("column", "zz")
    lines = renamed.replace("place(Place), num", "place(P), Place is 7 * P mod 12, num").split("\n")
    first = next(n for n, line in enumerate(lines) if line.startswith("symbol"))
    lines.append(lines.pop(first))
    one, other = written(tmp_path, text, "one.pl"), written(tmp_path, "\n".join(lines), "other.pl")
    assert (
        compile_circuit(one).layers.shapes.tolist() == compile_circuit(other).layers.shapes.tolist()
    )


@pytest.mark.parametrize(
    "text",
    [
        # Reachability in a graph with cycles.
        """:- table path/2.
        edge(1, 2) :- s(1, 1).  0.5 :: edge(2, 1).
        edge(2, 3) :- s(2, 1).  0.5 :: edge(3, 1) :- s(3, 1).
        path(A, B) :- edge(A, B).
        path(A, B) :- path(A, C), path(C, B).
        target(Y) :- path(3, Y), \\+ path(1, 1).  target(0) :- path(2, 2).""",
        # A table that keeps only its best answer, and one with an unbound answer.
        """:- table best(max), any/1.
        0.5 :: best(I) :- s(I, 1).  any(f(_)) :- s(1, 0).
        target(Y) :- best(Y).  target(0) :- any(f(1)), any(f(2)).""",
        # A call that would raise an error in worlds where it is not made.
        """:- table ratio/1.
        0.5 :: ratio(R) :- s(1, A), s(2, B), R is A // B.
        target(Y) :- s(2, 1), ratio(Y).""",
        # Targets that call each other, constraints that cut, and a rule that catches everything.
        """:- table one/0.
        one :- s(1, 1).
        0.5 :: target(1) :- catch(one, _, true).  0.5 :: target(2) :- \\+ target(1).
        0.5 :: inconsistent :- s(2, 1), !, fail.  inconsistent :- s(3, 1).""",
    ],
)
def test_awkward_prolog_keeps_its_meaning(tmp_path, text):
    rules = written(tmp_path, f"symbol(s(I), [0, 1]) :- between(1, 3, I).\n{text}\n", trust=True)
    engine, labels = engine_for(rules), ["0", "1", "2", "3"]
    log_p, _ = random_inputs(0, [2] * 3, 4, 0)
    weights = torch.linspace(0.3, 0.8, len(rules.weighted), dtype=torch.float64)
    sums = engine.abduction(log_p, weights, engine.encode(np.zeros(4, int), labels), 0)
    expected = BruteForce(rules).sums(log_p, weights, labels)[:2]
    np.testing.assert_allclose(torch.stack(sums).exp().detach(), expected.detach(), atol=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (":- table r/1.\n0.5 :: r(Y) :- a(A), Y is 1 // A.\ntarget(Y) :- r(Y).", r":3: .*a = 0"),
        (
            "0.5 :: r.\ntarget(1) :- r.\ninconsistent :- a(_).",
            ":4: the trusted rules allow nothing",
        ),
        ("target_parts(digits(0)).", ":2: write one fact"),
        ("target_parts(items(2)).\ntarget(1).", r":3: .*target\(Part, Value\)"),
        ("target_parts(items(2)).\ntarget(_, 1) :- shell(ls).", "sandbox"),
    ],
)
def test_faults_name_their_line(tmp_path, text, message):
    with pytest.raises(RuleError, match=message):
        engine_for(written(tmp_path, f"symbol(a, [0, 1]).\n{text}\n"))


def test_an_error_in_a_world_that_is_ruled_out_is_no_fault(tmp_path):
    text = (
        "symbol(a, [0, 1]).  inconsistent :- a(0).  0.5 :: r.  target(Y) :- r, a(A), Y is 1 // A."
    )
    assert engine_for(written(tmp_path, text)).approximation is None


def test_calls_without_end_are_cut_short(tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "NODES", 200)
    text = """:- table up/1.  symbol(a, [0, 1]).
        0.5 :: up(N) :- a(1), M is N + 1, up(M).  target(1) :- a(1), up(0)."""
    assert "over 200 clauses" in engine_for(written(tmp_path, text, trust=True)).approximation


def test_labels_split_into_parts_and_back():
    for parts, label, pieces in (
        (Parts("digits", 4), "120", ["0", "2", "1", "0"]),
        (Parts("items", 4), "[f(a,b),_,[1,2]]", ["f(a,b)", "_", "[1,2]", ""]),
    ):
        assert split(parts, label) == pieces and join(parts, pieces) == label
        with pytest.raises(DataError, match="does not fit"):
            split(parts, "12345")


def test_lists_of_varying_length_are_learned_from_a_table(tmp_path):
    rules = written(
        tmp_path,
        """symbol(letter(I), [a, b, '']) :- between(1, 3, I).
        target_parts(items(3)).
        0.5 :: target(I, L) :- letter(I, L), L \\== ''.
        0.5 :: target(I, a) :- letter(I, b).""",
    )
    words = [word for size in (1, 2, 3) for word in itertools.product("ab", repeat=size)] * 2
    rows = [f'{",".join([*w, "", ""][:3])},"[{", ".join(w)}]"\n' for w in words]
    (tmp_path / "t.csv").write_text("letter(1),letter(2),letter(3),target\n" + "".join(rows))
    model = abl.fit(rules, examples := abl.read_table(tmp_path / "t.csv", rules), QUICK)
    assert [finding.verdict for finding in model.findings] == ["keep", "drop"]
    assert model.predict(examples).labels == examples.targets
    assert len(model.explain(examples)) == len(words)


@pytest.mark.parametrize("nodes", [budget.NODES, 0])
def test_a_row_that_is_ruled_out_gets_no_label_in_parts(tmp_path, monkeypatch, nodes):
    monkeypatch.setattr(budget, "NODES", nodes)
    text = """symbol(s(I), [0, 1]) :- between(1, 2, I).  target_parts(items(2)).
        inconsistent :- s(1, 1), s(2, 1).  0.5 :: target(I, V) :- s(I, V)."""
    engine = engine_for(
        rules := written(tmp_path, text, trust=True), [], np.array([[1.0, 1], [0, 1]])
    )
    log_p, weights = torch.zeros(2, 0, 0).double(), torch.ones(1).double()
    assert predicted(rules, engine, log_p, weights, [0, 1]).labels == ["", "[0,1]"]
    assert not engine.firings(log_p[:1], weights, np.arange(1))[0].chances.nnz
    keys = engine.encode(np.arange(2), ["[1,_]", "[_,1]"])
    assert engine.likelihood(log_p, weights, keys, 0).derived.exp().tolist() == pytest.approx(
        [0, 1]
    )
    effects = engine.posterior(log_p, weights, keys, 0, weights.new_zeros(2)).rule_effects
    assert (effects[:, 0] > 1).tolist() == [False, True]
    assert engine.likeliest(log_p[0], np.ones(1, bool), 0, "[1,1]") is None


def test_images_of_varying_number_are_learned_from_their_sum(tmp_path):
    rules = written(
        tmp_path,
        """symbol(d(I), [0, 1, '']) :- between(1, 3, I).
        0.5 :: target(Y) :- aggregate_all(sum(D), ( d(_, D), D \\== '' ), Y).""",
    )
    rng = np.random.default_rng(0)
    pixels = np.zeros((2, 1, 28, 28), np.uint8)
    pixels[0, :, :14] = pixels[1, :, 14:] = 255
    slots = np.where(
        np.arange(3) < rng.integers(1, 4, (300, 1)), rng.integers(2, size=(300, 3)), -1
    )
    targets = list(map(str, (slots == 1).sum(1)))
    examples = abl.Examples(np.full(slots.shape, np.nan), slots, targets, ImageArray(pixels))
    settings = abl.Settings(baseline=False, device="cpu", epochs=4, batch_size=16, starts=1)
    assert abl.fit(rules, examples, settings).predict(examples).labels == targets


def test_soft_constraints_are_kept_where_the_data_respects_them(tmp_path):
    """Among 40 symbols, so that no enumeration could pass."""
    text = "symbol(s(I), [0, 1]) :- between(0, 39, I).\ntarget(Y) :- s(0, Y).\n"
    text += "".join(f"0.5 :: inconsistent :- s({n}, 1), s({n + 1}, 1).\n" for n in range(39))
    z = np.random.default_rng(0).random((400, 40)) < 0.5
    z[:, 1::4] &= ~z[:, ::4]
    model = abl.fit(written(tmp_path, text), table(z, map(str, z[:, 0] * 1)), QUICK)
    assert [f.verdict for f in model.findings] == (["keep", "drop", "drop", "drop"] * 10)[:39]


def test_exceptions_over_numbers_are_weighed_and_the_export_stays_valid(tmp_path):
    rules = written(
        tmp_path,
        """symbol(debt, number).  symbol(income, number).  default_target(no).
        target(yes) :- \\+ risky, \\+ unlucky.
        0.5 :: risky :- debt(D), income(I), D > I.
        0.5 :: unlucky :- income(I), I > 0.7.
        """,
    )
    values = np.random.default_rng(0).random((300, 2))
    targets = np.where(values[:, 0] > values[:, 1], "no", "yes").tolist()
    values[:3, 0] = np.nan
    model = abl.fit(rules, examples := table(values, targets), QUICK)
    assert [finding.verdict for finding in model.findings] == ["keep", "drop"]
    assert model.predict(examples).labels[3:] == targets[3:]

    rulings = [Ruling(1, "keep"), Ruling(0, "drop")]
    assert len(written(tmp_path, export(rules, rulings).decode(), "kept.pl").weighted) == 1
    (tmp_path / "plain.pl").write_bytes(export(rules, rulings, plain=True))
    goal = "assertz(debt(1)), assertz(income(2)), target(yes)"
    subprocess.run(
        ["swipl", "--on-error=status", "-g", goal, "-t", "halt", tmp_path / "plain.pl"], check=True
    )


def test_rows_with_empty_cells_get_the_same_answers_from_their_own_circuit(tmp_path):
    rules = written(tmp_path, COUNT.format(3))
    observed = np.array([[np.nan, 1, 0], [1, 1, 0], [np.nan, np.nan, 1], [0, 0, 0]])
    engines = Engines(rules, [], observed, [(np.arange(2.0), np.array([0.3, 0.7]))] * 3)
    rows, labels = np.array([2, 1, 0, 3]), ["2", "2", "1", "1"]
    log_p, weights = torch.zeros(4, 0, 0).double(), torch.tensor([0.8]).double()
    both = engines.circuit(), engines.matrices()
    ours, theirs = (
        [
            *engine.likelihood(log_p, weights, engine.encode(rows, labels), 0.01),
            predicted(rules, engine, log_p, weights, rows).probability(labels),
        ]
        for engine in both
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_the_examples_rule_files_mean_what_they_say():
    donor = "t" * 27 + "caggtaagt" + "a" * 24
    rules = Rules(EXAMPLES / "splice" / "splice.pl")
    engine = engine_for(rules, [], np.array([["acgt".index(base) for base in donor]], float))
    as_written = torch.ones(len(rules.weighted), dtype=torch.float64)
    found = predicted(rules, engine, torch.zeros(1, 0, 0).double(), as_written, [0])
    assert found.probability(["ei"]) == pytest.approx(1)

    rules = Rules(EXAMPLES / "formulas" / "formulas.pl")
    engine = engine_for(
        rules, [], np.array([[7, 1, 2, 2, 3, 4, 10]], float), [(np.zeros(1), np.ones(1))] * 7
    )
    for weights, value in (([1.0, 0], "1"), ([0, 1.0], "15")):
        found = predicted(rules, engine, torch.zeros(1, 0, 0).double(), weights, [0])
        assert found.labels == [value]
