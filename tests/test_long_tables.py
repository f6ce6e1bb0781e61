"""What makes a long table cheap changes no answer."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic import observed
from test_model_is_export import rule_base

from abl import Examples, Settings, fit
from abl.guard import features, members
from abl.kb import arrays, matrices
from abl.rules.grounding import Grounding


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", [np.uint8, np.int32, float])
def test_equal_rows_are_found_even_if_hashes_collide(monkeypatch, kind, order):
    table = np.random.default_rng(0).integers(3, size=(20_000, 5)).astype(kind, order)
    hashes, seen = arrays._hashes, {}
    monkeypatch.setattr(
        arrays, "_hashes", lambda words, seed: hashes(words, seed) >> 60 * (not seed)
    )
    rows, position = arrays.distinct_rows(table)
    assert position.tolist() == [seen.setdefault(row.tobytes(), len(seen)) for row in table]
    assert (rows[position] == table).all() and len(rows) == len(seen)


@pytest.mark.parametrize("seed", [2, 3])
def test_pooling_rows_changes_no_finding(load, monkeypatch, seed):
    text, examples = rule_base(seed, helpers=seed % 2, gaps=0.05 * (seed > 1))
    pooled = fit(load(text), examples, Settings(baseline=False)).findings
    monkeypatch.setattr(Grounding, "alike", lambda _, codes, chosen: np.arange(len(chosen)))
    each = fit(load(text), examples, Settings(baseline=False)).findings
    assert [f.weight for f in pooled] == pytest.approx([f.weight for f in each], abs=2e-3)
    vague = {"weight": 0, "sway": 0, "evidence": 0, "interval": 0, "base_rate": 0}
    assert [replace(f, **vague) for f in pooled] == [replace(f, **vague) for f in each]


def test_a_table_may_have_more_rows_than_worlds_are_enumerated(load, monkeypatch):
    monkeypatch.setattr(matrices, "WORLD_LIMIT", 10)
    rules = load("symbol(n, number).\n0.5 :: target(high) :- n(N), N >= 400.")
    found = matrices.indicator_matrices(rules, [], np.arange(500.0)[:, None])
    assert found.indicator("high")[0].tolist() == [*range(400, 500)]


def test_a_linear_model_keeps_the_base_rate_of_a_label_whose_rivals_it_thins_out(load, monkeypatch):
    monkeypatch.setattr(members, "EVENTS", 100)
    random = np.random.default_rng(0)
    x = random.normal(size=(8000, 1))
    rare = random.random(8000) < 1 / (1 + np.exp(4 - x[:, 0]))
    sizes, linear = [], members.Linear.fit
    monkeypatch.setattr(
        members.Linear, "fit", lambda t, *rest: sizes.append(len(t.answers)) or linear(t, *rest)
    )
    examples = observed(x, np.where(rare, "yes", "no").tolist())
    model = fit(load("symbol(n, number).\ntarget(yes) :- fail.\ndefault_target(no)."), examples)
    assert max(sizes) < 1000 and "linear" in model.mixture.members()
    assert model.predict(examples).dense(["yes"]).mean() == pytest.approx(rare.mean(), rel=0.15)


@pytest.mark.parametrize(("seed", "helpers", "gaps"), [(5, False, 0.1), (7, True, 0.1)])
def test_the_guard_predicts_from_the_firings_that_it_learned_from(
    load, monkeypatch, seed, helpers, gaps
):
    text, examples = rule_base(seed, helpers=helpers, gaps=gaps)
    tunings, fitted = [], members.CrossValidation.fitted
    monkeypatch.setattr(
        members.CrossValidation, "fitted", lambda c, names: tunings.append(c) or fitted(c, names)
    )
    model = fit(load(text), examples).rule_model
    later = model.ground(examples).votes(np.array(model.weights), *model.space())
    assert later.nnz and (later != tunings[0]._fired).nnz <= gaps / 10 * later.nnz
    assert abs(later - tunings[0]._fired).max() < 0.011


def test_a_trusted_file_may_read_a_number_through_a_computed_goal(load):
    text = "symbol(x, number).\nlimit(x, 60).\ntarget(high) :- limit(S, L), call(S, X), X > L."
    found = matrices.indicator_matrices(load(text, trust=True), [], np.array([[1.0], [99], [50]]))
    assert found.indicator("high")[0].tolist() == [1]


def test_a_size_that_few_rows_have_is_scaled_all_the_same(load, monkeypatch):
    monkeypatch.setattr(features, "SAMPLED_ROWS", 20)
    rules, values = load("symbol(x, number).\ntarget(y)."), np.zeros((500, 1), int)
    values[333] = 10**6
    examples = observed(values, ["y"] * 500)
    assert features.Features.of(rules, examples)(rules, examples).linear(np.arange(500)).max() < 3


def test_values_may_be_integers_and_groups_words(load):
    values, rules = np.arange(40)[:, None], load("symbol(x, number).\n0.5 :: target(y) :- x(_).")
    groups = np.array(list("abcdefgh") * 5)
    examples = Examples(values, np.full((40, 1), -1), ["y"] * 40, groups=groups)
    assert fit(rules, examples, Settings(baseline=False)).evaluate(examples).plain_accuracy == 1
