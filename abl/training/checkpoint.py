"""What an interrupted run needs to end as an unbroken one would have."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from abl.kb.errors import AblError
from abl.tensorfile import read_tensors, write_tensors

INTERVAL, PATIENCE = 3.0, 20
"""But for a stage's last, saves are this many seconds apart, and this many times their cost."""


class Checkpoints:
    """One file for each stage of training. Without a folder, nothing is kept.

    The fingerprint is that of the rules, data and settings, so no other run's file is ever read.
    """

    def __init__(self, folder: Path | None, fingerprint: str) -> None:
        self.folder, self.fingerprint = folder, fingerprint
        self._due = time.monotonic() + INTERVAL

    def save(self, stage: str, state: dict[str, Tensor], notes: Any, *, last: bool) -> None:
        if self.folder and (last or time.monotonic() > self._due):
            started = time.monotonic()
            text = np.frombuffer(json.dumps(notes).encode(), np.uint8)
            write_tensors(self._path(stage), {**state, "notes": torch.tensor(text)})
            self._due = time.monotonic() + max(INTERVAL, PATIENCE * (time.monotonic() - started))

    def load(self, stage: str) -> tuple[dict[str, Tensor], Any] | None:
        """A damaged file counts as none: the stage is trained again, to the same result."""
        try:
            state = read_tensors(self._path(stage)) if self.folder else None
        except (FileNotFoundError, AblError):
            return None
        return (state, json.loads(state.pop("notes").numpy().tobytes())) if state else None

    def _path(self, stage: str) -> Path:
        assert self.folder
        return self.folder / f"{stage}-{self.fingerprint[:16]}.checkpoint"
