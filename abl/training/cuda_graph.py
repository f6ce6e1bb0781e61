"""A step that runs eagerly a few times and from then on as one CUDA graph."""

import gc
import pickle
import random
import warnings
from collections.abc import Callable

import numpy as np
import torch

WARM_UP_STEPS = 3
"""Eager steps that let CUDA allocate before the graph is captured."""


class CudaGraphStep:
    """`step` must read and write the same tensors every time.

    It stays eager if it waits for the GPU, say to branch on a value; if it draws random numbers
    on the host, which a graph would freeze; or if CUDA refuses to capture it.
    """

    def __init__(self, step: Callable[[], None], *, capture: bool) -> None:
        self._step, self._capture, self._warm_ups = step, capture, 0
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self) -> None:
        if self._capture and self._warm_ups == WARM_UP_STEPS:
            self.graph, self._capture = self._captured(), False
        if self.graph:
            self.graph.replay()
        elif self._capture:
            before = _host_random_state()
            fit = not self._warm_up() and _host_random_state() == before
            self._capture = fit or self._warm_ups == 0  # The first may be setting things up.
            self._warm_ups += 1
        else:
            self._step()

    def _captured(self) -> torch.cuda.CUDAGraph | None:
        graph, collecting = torch.cuda.CUDAGraph(), gc.isenabled()
        gc.disable()  # Collecting an earlier graph in the middle of a capture would spoil it.
        try:
            # A capture that fails does not give back the stream that it found.
            with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph):
                self._step()
        except RuntimeError:
            # Nothing has run. A fault of the step's own will come again, eagerly.
            with torch.cuda.graph(torch.cuda.CUDAGraph()):
                torch.rand(1, device="cuda")  # A capture that ends well frees the generator.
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


def _host_random_state() -> bytes:
    return pickle.dumps([random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()])
