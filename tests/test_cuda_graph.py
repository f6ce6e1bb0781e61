"""When a step is captured, with CUDA's part played by stand-ins. `test_training.py` has the test
on a real GPU."""

import gc
import random
import weakref
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
import torch
from synthetic import SUMS, pairs

from abl import Settings, fit
from abl.training.cuda_graph import WARM_UP_STEPS, CudaGraphStep


@pytest.fixture
def taken(monkeypatch):
    """Gains "eager" or "replayed" for each step that takes effect, if the step appends "eager"."""
    steps = []

    class Graph:
        def replay(self):
            steps.append("replayed")

    @contextmanager
    def capturing(graph):
        count = len(steps)
        try:
            yield
        finally:
            del steps[count:]

    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "graph", capturing)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: None)
    monkeypatch.setattr(torch, "rand", lambda *_, **__: None)
    monkeypatch.setattr(CudaGraphStep, "_warm_up", lambda self: self._step())
    return steps


def test_a_plain_step_is_replayed(taken):
    replay = CudaGraphStep(lambda: taken.append("eager"), capture=True)
    for _ in range(6):
        replay()
    assert taken == ["eager"] * WARM_UP_STEPS + ["replayed"] * (6 - WARM_UP_STEPS)


@pytest.mark.parametrize("draw", [random.random, np.random.rand, lambda: torch.randn(1)])
def test_a_step_that_draws_on_the_host_stays_eager(taken, draw):
    replay = CudaGraphStep(lambda: taken.append("eager") or draw() is None, capture=True)
    for _ in range(6):
        replay()
    assert taken == ["eager"] * 6


def test_a_refused_capture_loses_no_step(taken):
    calls = []

    def step():
        calls.append(1)
        taken.append("eager")
        if len(calls) == WARM_UP_STEPS + 1:
            raise RuntimeError("operation not permitted when stream is capturing")

    replay = CudaGraphStep(step, capture=True)
    for _ in range(6):
        replay()
    assert taken == ["eager"] * 6


def test_a_finished_trainer_frees_its_step_without_a_collection(load, monkeypatch):
    torch.optim.AdamW([torch.zeros(1)]).zero_grad()  # What it first imports keeps its caller alive.
    steps, start = weakref.WeakSet(), CudaGraphStep.__init__
    monkeypatch.setattr(
        CudaGraphStep, "__init__", lambda self, *a, **k: steps.add(self) or start(self, *a, **k)
    )
    gc.disable()
    try:
        fit(load(SUMS), pairs(40), Settings(epochs=1, starts=1, baseline=False))
        assert not steps
    finally:
        gc.enable()
