"""The compiled engine against the matrices and against brute force, on seeded random programs."""

import numpy as np
import pytest
import torch
from programs import LABELS, SIZES, BruteForce, random_inputs, random_program, written

from abl.inference.choice import Engines
from abl.inference.firings import derive
from abl.kb.compilation import budget, factor_graph, strategy

ROWS = np.zeros(len(LABELS), int)
NOTHING_OBSERVED = np.zeros((1, 0))


def assert_same(ours, theirs, inputs=()):
    """Values, and the gradients of a loss like the real one."""
    np.testing.assert_allclose(ours.detach(), theirs.detach(), rtol=1e-6, atol=1e-12)
    if inputs:
        tie = sum(part.exp().sum() * 0 for part in inputs)
        gradients = [
            torch.autograd.grad((each + 0.01).log().sum() + tie, inputs, retain_graph=True)
            for each in (ours, theirs)
        ]
        for one, other in zip(*gradients, strict=True):
            np.testing.assert_allclose(one, other, rtol=1e-6, atol=1e-9, equal_nan=False)


def all_sums(engine, log_p, weights, rows, slack):
    keys = engine.encode(rows, LABELS)
    return torch.stack(
        [
            *engine.abduction(log_p, weights, keys, slack),
            engine.allowed(log_p, weights, keys),
            *engine.likelihood(log_p, weights, keys, slack),
        ]
    ).exp()


def distribution(rules, engine, log_p, weights, rows):
    """What the firings come to, under each way to combine the target clauses."""
    firings, found = engine.firings(log_p.detach(), weights.detach(), rows), []
    for way in ["alternatives", "equation_4"] + ["evidence"] * (not rules.cutting):
        labels = {label: code for code, label in enumerate(LABELS)}
        derived, none, log_allowed = derive(firings, weights.detach().numpy(), way, labels)
        found.append([*derived.toarray().T[: len(LABELS)], none, np.exp(log_allowed)])
    return np.array(found)


def assert_same_effects(engines, log_p, weights, rows):
    """The label's mass with each rule on and off."""
    shares = log_p.new_full((len(rows),), 0.1)
    one, other = (
        e.posterior(log_p, weights, e.encode(rows, LABELS), 0.01, shares).rule_effects
        for e in engines
    )
    np.testing.assert_allclose(one, other, atol=1e-6)


def table_of(seed):
    """Symbols 1 and 2 observed, with some cells empty."""
    rng = np.random.default_rng(seed)
    table = np.column_stack([rng.integers(3, size=5), rng.integers(2, size=5)]).astype(float)
    table[rng.random(table.shape) < 0.3] = np.nan
    return table, [(np.arange(size, dtype=float), rng.dirichlet([1] * size)) for size in (3, 2)]


@pytest.mark.parametrize("seed", range(10))
def test_agrees_with_the_matrices(tmp_path, seed):
    rules = written(tmp_path, random_program(seed, flat=True))
    for engines, rows in (
        (Engines(rules, range(4), NOTHING_OBSERVED), ROWS),
        (Engines(rules, [0, 3], *table_of(seed)), np.arange(5)),
    ):
        circuit, matrices = engines.circuit(), engines.matrices()
        log_p, weights = inputs = random_inputs(seed, engines.sizes, 5, len(rules.weighted))
        ours, theirs = (all_sums(e, log_p, weights, rows, 0.01) for e in (circuit, matrices))
        assert_same(ours, theirs, inputs)
        ours, theirs = (distribution(rules, e, log_p, weights, rows) for e in (circuit, matrices))
        np.testing.assert_allclose(ours, theirs, atol=1e-6)
        assert_same_effects((circuit, matrices), log_p, weights, rows)

        log_p, on = log_p.detach(), weights.detach().numpy() > 0.5
        for label in [None, *LABELS] * (rows is ROWS):
            ours, theirs = (e.likeliest(log_p[0], on, 0, label) for e in (circuit, matrices))
            np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("seed", range(16))
def test_agrees_with_brute_force_wherever_the_weights_sit(tmp_path, monkeypatch, seed):
    if seed % 3 == 0:  # Gather the target clauses in a chain.
        monkeypatch.setattr(budget, "JOINT_ROWS", 0)
        monkeypatch.setattr(factor_graph, "SMALL_JOINT", 0)
    if seed % 2:  # By symbolic execution alone, and then half of the time as one diagram.
        monkeypatch.setattr(strategy.Strategy, "_trees", lambda *_: None)
    if seed % 4 == 3:
        monkeypatch.setattr(strategy, "ENTANGLED", -1)
        monkeypatch.setattr(strategy.Plan, "cost", property(lambda p: not p.graph.nodes.reads_once))
    rules = written(tmp_path, random_program(seed, flat=False), trust=True)  # So not cached.
    truth = BruteForce(rules)
    log_p, weights = inputs = random_inputs(seed, SIZES, 5, len(rules.weighted))
    engine = Engines(rules, range(4), NOTHING_OBSERVED).circuit()
    sums = all_sums(engine, log_p, weights, ROWS, 0)
    assert_same(sums[:3], truth.sums(log_p, weights, LABELS), inputs)

    # An observed symbol is one whose probabilities are its prior, or all on its value.
    table, priors = table_of(seed)
    known = log_p.detach().exp()
    for symbol, column, (_, prior) in zip((1, 2), table.T, priors, strict=True):
        rows = [prior if np.isnan(v) else np.arange(len(prior)) == v for v in column]
        known[:, symbol, : len(prior)] = torch.tensor(np.array(rows, float))
    engine = Engines(rules, [0, 3], table, priors).circuit()
    sums = all_sums(engine, log_p.detach()[:, [0, 3]], weights, np.arange(5), 0)
    assert_same(sums[:3], truth.sums(known.log(), weights, LABELS), [weights])


@pytest.mark.parametrize("seed", range(1, 9))
def test_a_search_that_lists_every_world_is_exact(tmp_path, seed):
    rules = written(tmp_path, random_program(seed, flat=False) + "top_k(1024).")
    engines, rows = Engines(rules, [0, 3], *table_of(seed)), np.arange(5)
    both = engines.search("of this test"), engines.circuit()
    log_p, weights = inputs = random_inputs(seed, engines.sizes, 5, len(rules.weighted))
    assert_same(*(all_sums(engine, log_p, weights, rows, 0.01) for engine in both), inputs)
    ours, theirs = (distribution(rules, engine, log_p, weights, rows) for engine in both)
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
    assert_same_effects(both, log_p, weights, rows)
    log_p, on = log_p.detach(), weights.detach().numpy() > 0.5
    for label in (None, "1"):
        np.testing.assert_array_equal(*(e.likeliest(log_p[0], on, 0, label) for e in both))
