"""The processes that train together under `torchrun`. Usually there is just one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

from abl.kb.errors import AblError

T = TypeVar("T")


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> "ProcessGroup":
        if distributed.is_available() and distributed.is_initialized():
            return cls(distributed.get_rank(), distributed.get_world_size())
        return cls()

    def once(self, work: Callable[[], T]) -> T:
        """The first process does the work, and all get its result or its error. Tensors in the
        result must be on the CPU."""
        if self.size == 1:
            return work()
        message: list[Any] = [None]
        if self.rank == 0:
            try:
                message = [work()]
            except AblError as error:
                message = [error]
        distributed.broadcast_object_list(message)
        if isinstance(message[0], AblError):
            raise message[0]
        result: T = message[0]
        return result

    def part(self, batch_size: int) -> slice:
        """This process's share of a global batch."""
        if batch_size % self.size:
            raise AblError(f"{self.size} processes cannot share a batch of {batch_size} evenly")
        each = batch_size // self.size
        return slice(self.rank * each, (self.rank + 1) * each)


@contextmanager
def joined(device: str) -> Iterator[ProcessGroup]:
    """Join the other processes, if `torchrun` started this one. Each takes its own GPU."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup()
        return
    if device.startswith("cuda:"):
        raise AblError("under torchrun each process takes its own GPU, so give --device cuda")
    if cuda := device != "cpu" and torch.cuda.is_available():
        if (own := int(os.environ["LOCAL_RANK"])) >= torch.cuda.device_count():
            raise AblError("there are more processes than GPUs; lower --nproc-per-node")
        torch.cuda.set_device(own)
    distributed.init_process_group("nccl" if cuda else "gloo", timeout=timedelta(hours=6))
    try:
        yield ProcessGroup.current()
    finally:
        distributed.destroy_process_group()
