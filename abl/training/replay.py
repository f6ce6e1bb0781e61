"""A step that runs eagerly a few times and from then on as one CUDA graph."""

import gc
import warnings
from collections.abc import Callable

import torch

WARM_UP_STEPS = 3
"""Eager steps that let CUDA allocate before the graph is captured."""


class Replay:
    """`step` must read and write the same tensors every time.

    A step that waits for the GPU, say to branch on a value, cannot be captured and stays eager.
    """

    def __init__(self, step: Callable[[], None], *, capture: bool) -> None:
        self._step, self._capture, self._rehearsals = step, capture, 0
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self) -> None:
        if not self._capture:
            self._step()
        elif self._rehearsals < WARM_UP_STEPS:
            # The first may wait while it sets things up.
            self._capture = not self._rehearse() or self._rehearsals == 0
            self._rehearsals += 1
        else:
            if self.graph is None:
                self.graph = self._captured()
            self.graph.replay()

    def _captured(self) -> torch.cuda.CUDAGraph:
        graph, collecting = torch.cuda.CUDAGraph(), gc.isenabled()
        gc.disable()  # Collecting an earlier graph in the middle of a capture would spoil it.
        try:
            with torch.cuda.graph(graph):
                self._step()
        finally:
            if collecting:
                gc.enable()
        return graph

    def _rehearse(self) -> bool:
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
