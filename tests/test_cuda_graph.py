"""When a step is captured, with CUDA's part played by stand-ins. `test_training.py` has the test
on a real GPU."""

import gc
import random
import weakref
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from synthetic import SUMS, pairs

from abl import Settings, fit
from abl.training.cuda_graph import WARM_UP_STEPS, CudaGraphStep


class Device:
    """A step adds a random number to `x`, and one to `count`. A graph repeats what was launched
    while it was captured, and a capture itself has no effect."""

    def __init__(self, monkeypatch):
        self.x, self.count, self.random = torch.zeros(3), torch.zeros(()), torch.Generator()
        self.capturing, self.replays, device = None, 0, self

        class Graph(list):
            __bool__ = capture_begin = capture_end = lambda _: True

            def replay(self):
                device.replays += 1
                for kernel in self:
                    kernel()

        @contextmanager
        def capturing(graph):
            self.capturing = graph
            try:
                yield
            finally:
                self.capturing = None

        stand_ins = {"CUDAGraph": Graph, "graph": capturing, "stream": nullcontext}
        stand_ins |= {"current_stream": list, "Stream": list}
        stand_ins |= {
            "get_rng_state": self.random.get_state,
            "set_rng_state": self.random.set_state,
        }
        for name, stand_in in stand_ins.items():
            monkeypatch.setattr(torch.cuda, name, stand_in)
        monkeypatch.setattr(torch, "rand", lambda *_, **__: None)
        monkeypatch.setattr(CudaGraphStep, "_warm_up", lambda self: self._step())
        monkeypatch.setattr(CudaGraphStep, "spoiled", False)

    def launch(self, kernel):
        kernel() if self.capturing is None else self.capturing.append(kernel)

    def step(self, scale=1):
        self.launch(lambda: self.x.add_(torch.randn(3, generator=self.random), alpha=scale))
        self.launch(lambda: self.count.add_(1))

    def outcome(self, step, capture):
        """After six steps, each of which is told its number."""
        self.random.manual_seed(0)
        state, numbers = [[self.x.zero_()], [self.count.zero_()]], []
        stepper = CudaGraphStep(lambda: step(numbers[-1]), lambda: state, capture=capture)
        for number in range(6):
            numbers.append(number)
            stepper()
        return self.x.tolist(), self.count.item()

    def replayed(self, step):
        """How often it was, given that the outcome is that of eager steps."""
        self.replays = 0
        assert self.outcome(step, capture=True) == self.outcome(step, capture=False)
        return self.replays


@pytest.fixture
def device(monkeypatch):
    return Device(monkeypatch)


def test_a_plain_step_is_replayed(device):
    assert device.replayed(lambda _: device.step()) == 6 - WARM_UP_STEPS


@pytest.mark.parametrize("draw", [random.random, np.random.rand, lambda: torch.randn(1)])
def test_a_step_that_draws_on_the_host_stays_eager(device, draw):
    assert device.replayed(lambda _: device.step() or draw() is None) == 0


def test_a_graph_that_kept_a_value_of_the_host_is_tried_once_and_leaves_no_trace(device):
    assert device.replayed(device.step) == 1


@pytest.mark.parametrize(("version", "later"), [("2.11.0", 0), ("2.13.0", 6 - WARM_UP_STEPS)])
def test_a_refused_capture_loses_no_step(device, monkeypatch, version, later):
    def step(_):
        device.step()
        if device.capturing is not None:
            raise RuntimeError("operation not permitted when stream is capturing")

    monkeypatch.setattr(torch, "__version__", type(torch.__version__)(version))
    assert device.replayed(step) == 0
    assert device.replayed(lambda _: device.step()) == later


def test_a_round_can_be_taken_back_and_repeated(load, monkeypatch):
    """The state that the trainer names is all of it: here the round itself plays the graph."""
    agreed, start = [], CudaGraphStep.__init__

    def init(self, step, state, capture):
        start(self, step, state, capture=False)
        self._step = lambda: step() or setattr(self, "_untried", SimpleNamespace(replay=step))

    def call(self):
        if graph := self._untried:
            agreed.append(self._agrees(graph))
        else:
            self._step()

    settings = Settings(epochs=6, batch_size=4, starts=1, baseline=False)
    once = fit(load(SUMS), pairs(40), settings).encoder.state_dict()
    monkeypatch.setattr(torch.cuda, "get_rng_state", torch.get_rng_state)
    monkeypatch.setattr(torch.cuda, "set_rng_state", torch.set_rng_state)
    monkeypatch.setattr(CudaGraphStep, "__init__", init)
    monkeypatch.setattr(CudaGraphStep, "__call__", call)
    twice = fit(load(SUMS), pairs(40), settings).encoder.state_dict()
    assert len(agreed) > 2 and all(agreed)
    torch.testing.assert_close(twice, once, rtol=0, atol=0)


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
