"""The trainer's fast path gives the gradients of the loss as it is written, in every engine."""

import numpy as np
import pytest
import torch
from programs import LABELS, random_inputs, random_program, written
from test_circuit import NOTHING_OBSERVED, table_of

from abl import AbductionLoss, Examples, Rules
from abl.inference import circuit, contraction, matrix, top_k
from abl.inference.choice import Engines, engine_for
from abl.kb.bridge import LIBRARY
from abl.perception.given import GivenValues
from abl.training.learners import Abduction
from abl.training.objectives import Safe


class Given(torch.nn.Identity):
    """In place of a network, so that the images are the logits."""

    heads, estimator = (), None


def learner_for(loss, labels, rows):
    shape = (len(labels), len(loss.engine.sizes))
    examples = Examples(np.full(shape, np.nan), np.zeros(shape, int), labels)
    given = GivenValues(loss.rules, examples, list(range(shape[1])))
    return Abduction(Given(), Safe(loss, loss.encode(labels, rows)), given)


def assert_same_gradients(loss, labels, rows, seed):
    """Over a round of three steps, of which only the last moves the weights."""
    learner = learner_for(loss, labels, rows)
    batches = torch.tensor(np.random.default_rng(seed).integers(len(labels), size=(3, 6)))
    for step, batch in enumerate(learner.prepare(batches)):
        logits = 2 * random_inputs(seed + step, loss.engine.sizes, 6, 0)[0]
        plain = loss.per_example(
            logits.log_softmax(-1), learner.objective.targets.take(batches[step])
        )
        ours, theirs = (
            torch.autograd.grad(value, [logits, loss.weights], materialize_grads=True)
            for value in (learner(logits, batch), plain.mean())
        )
        torch.testing.assert_close(ours, (theirs[0], theirs[1] * (step == 2)), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("flat", [True, False])
def test_in_a_restart_the_weights_move_by_all_the_readings_of_a_round(tmp_path, flat):
    rules = written(tmp_path, random_program(1, flat=flat))
    loss = AbductionLoss(rules, engine=engine_for(rules))
    learner = learner_for(loss, LABELS, None)
    with learner.objective.restarting(2) as steps:
        batches = torch.arange(2 * steps).view(steps, 2) % len(LABELS)
        logits = random_inputs(0, loss.engine.sizes, 2 * steps, 0)[0]
        ours = sum(map(learner, logits.split(2), learner.prepare(batches)))
    targets = learner.objective.targets.take(batches.flatten())
    theirs = loss.per_example(logits.log_softmax(-1), targets).mean()
    assert steps > 1
    torch.testing.assert_close(*(torch.autograd.grad(x, loss.weights) for x in (ours, theirs)))


@pytest.mark.parametrize("seed", range(10))
def test_random_rules(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(contraction, "GATHER_COST", seed // 2 % 2 * 10**6)
    monkeypatch.setattr(top_k, "TOP_K", 1024)
    if seed > 7:  # Too much to prepare at once.
        monkeypatch.setattr(matrix, "CHUNK_TERMS", 1)
        monkeypatch.setattr(circuit, "CHUNK_INPUTS", 1)
    rules = written(tmp_path, random_program(seed, flat=(flat := seed % 3 < 2)))
    engines, rows = Engines(rules, range(4), NOTHING_OBSERVED), np.zeros(5, int)
    if seed % 2:
        engines, rows = Engines(rules, [0, 3], *table_of(seed)), np.arange(5)
    labels = LABELS if seed % 5 else [None, *LABELS[1:]]
    for engine in (engines.circuit(), engines.matrices() if flat else engines.search("")):
        assert_same_gradients(AbductionLoss(rules, sigma=0.8, engine=engine), labels, rows, seed)


BUILT_IN = {
    "tictactoe": ["win", "lose", "draw"],
    "addition": ["0", "7", "81"],
    "addition2": ["0", "198", "99"],
    "columns": ["12", "10000", "9999"],
}


def built_in(name):
    """With an engine of our own, the loss takes labels that no rule derives."""
    return AbductionLoss(rules := Rules(LIBRARY / f"{name}.pl"), engine=engine_for(rules))


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_rules(name):
    loss = built_in(name)
    assert_same_gradients(loss, BUILT_IN[name], np.zeros(3, int), 0)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_round_never_needs_a_value_on_the_host(name):
    """Meta tensors have shapes but no values, so what would wait for a GPU raises here."""
    loss = built_in(name).to("meta")
    learner = learner_for(loss, [*BUILT_IN[name], None], np.zeros(4, int)).to("meta")
    logits = torch.zeros(2, *loss.anything.shape, device="meta", requires_grad=True)
    for batch in learner.prepare(torch.zeros(3, 2, dtype=torch.int64, device="meta")):
        learner(logits, batch).backward()
    assert (logits.grad.shape, loss.weights.grad.shape) == (logits.shape, loss.weights.shape)
