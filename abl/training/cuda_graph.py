"""A step that runs eagerly a few times and from then on as one CUDA graph."""

import gc
import math
import pickle
import random
import warnings
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor

WARM_UP_STEPS = 3
"""Eager steps that let CUDA allocate before the graph is captured."""
TOLERANCE = 0.1
"""Of a step's own change. Sums on a GPU come in no fixed order, so two runs are never equal."""

State = Callable[[], Sequence[Sequence[Tensor]]]
"""Gives every tensor that a step changes, in groups that are compared as one vector each."""


class CudaGraphStep:
    """`step` must read and write the same tensors every time.

    It stays eager if it waits for the GPU, say to branch on a value; if it draws random numbers
    on the host, which a graph would freeze; if CUDA refuses to capture it; or if the first replay
    does not do to the `state` what the step itself does.
    """

    spoiled = False
    """Before torch 2.13, a failed capture leaves the allocator believing that it is still going
    on, and the next `torch.cuda.graph` may hit an assertion there. So none follows."""

    def __init__(self, step: Callable[[], None], state: State, *, capture: bool) -> None:
        self._step, self._state, self._capture, self._warm_ups = step, state, capture, 0
        self._untried: torch.cuda.CUDAGraph | None = None
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self) -> None:
        if self.graph:
            self.graph.replay()
        elif graph := self._untried:  # On other inputs than at the capture, which it may have kept.
            self.graph, self._untried = graph if self._agrees(graph) else None, None
        elif self._capture and not self.spoiled:
            before = _host_random_state()
            fit = not self._warm_up() and _host_random_state() == before
            self._capture = fit or self._warm_ups == 0  # The first may be setting things up.
            self._warm_ups += 1
            if self._capture and self._warm_ups == WARM_UP_STEPS:
                self._untried, self._capture = self._captured(), False
        else:
            self._step()

    def _agrees(self, graph: torch.cuda.CUDAGraph) -> bool:
        """Take one step both ways, from the same start. The eager one stands."""
        groups, random_state = self._state(), torch.cuda.get_rng_state()

        def copies() -> list[list[Tensor]]:
            return [[tensor.detach().clone() for tensor in group] for group in groups]

        before = copies()
        graph.replay()
        replayed = copies()
        for tensor, saved in zip(chain(*groups), chain(*before), strict=True):
            tensor.detach().copy_(saved)
        torch.cuda.set_rng_state(random_state)
        self._step()
        each = zip(before, replayed, groups, strict=True)
        return all(
            _distance(ours, own) <= TOLERANCE * _distance(old, own) for old, ours, own in each
        )

    def _captured(self) -> torch.cuda.CUDAGraph | None:
        graph, collecting = torch.cuda.CUDAGraph(), gc.isenabled()
        gc.disable()  # Collecting an earlier graph in the middle of a capture would spoil it.
        try:
            # A capture that fails does not give back the stream that it found.
            with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph):
                self._step()
        except RuntimeError:
            # Nothing has run. A fault of the step's own will come again, eagerly.
            CudaGraphStep.spoiled = torch.__version__ < "2.13"
            _free_the_generator()
            return None
        finally:
            if collecting:
                gc.enable()
        return graph

    def _warm_up(self) -> bool:
        """Take the step on a side stream, as a capture will, and tell whether it waited."""
        side, main = torch.cuda.Stream(), torch.cuda.current_stream()
        side.wait_stream(main)
        with warnings.catch_warnings(record=True, action="always") as seen, torch.cuda.stream(side):
            torch.cuda.set_sync_debug_mode("warn")
            try:
                self._step()
            finally:
                torch.cuda.set_sync_debug_mode("default")
        main.wait_stream(side)
        return any("called a synchronizing" in str(warning.message) for warning in seen)


def _distance(these: Sequence[Tensor], those: Sequence[Tensor]) -> float:
    """Euclidean. Equal numbers add nothing to it, even infinite ones."""
    pairs = ((a.detach().double(), b.detach().double()) for a, b in zip(these, those, strict=True))
    return math.hypot(*(float((a - b).where(a != b, 0).norm()) for a, b in pairs))


def _free_the_generator() -> None:
    """It gives no random numbers outside a graph until some capture ends well. This one does not
    empty the allocator's cache first, as `torch.cuda.graph` would."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        torch.rand(1, device="cuda")
        graph.capture_end()


def _host_random_state() -> bytes:
    return pickle.dumps([random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()])
