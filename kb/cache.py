"""Arrays that took Prolog time to compute, kept in memory and on disk."""

import contextlib
import hashlib
import io
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abl.kb.bridge import LIBRARY
from abl.kb.files import cache_folder, write_atomically
from abl.kb.rules import Rules

Arrays = dict[str, NDArray[Any]]

MEMORY_ENTRIES = 4
DISK_BYTES = 1 << 30

_memory: OrderedDict[str, Arrays] = OrderedDict()
_lock = threading.Lock()


def cached(
    rules: Rules, inputs: Sequence[bytes | NDArray[Any]], compute: Callable[[], Arrays]
) -> Arrays:
    """`compute()`, unless it was computed for the same clauses and inputs by the same code.

    A trusted file may read anything, so nothing is kept for it.
    """
    if rules.trust:
        return compute()
    flat = (part if isinstance(part, bytes) else part.ravel("F").data for part in inputs)
    parts: list[bytes | memoryview] = [_own_code(), rules.digest.encode(), *flat]
    key = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()
    path = cache_folder() / "grounded" / f"{key}.npz"
    arrays = _memory.get(key) or _load(path, key)
    if arrays is None:
        arrays = compute()
        with contextlib.suppress(OSError):  # A full or read-only disk only costs time.
            _store(path, key, arrays)
    with _lock:
        _memory[key] = arrays
        _memory.move_to_end(key)
        if len(_memory) > MEMORY_ENTRIES:
            _memory.popitem(last=False)
    return arrays


@cache
def _own_code() -> bytes:
    files = sorted(LIBRARY.glob("*.pl")) + sorted(Path(__file__).parent.rglob("*.py"))
    return b"".join(file.read_bytes() for file in files)


def _load(path: Path, key: str) -> Arrays | None:
    try:
        with path.open("rb") as file, np.load(file) as archive:
            arrays = dict(archive)
        whole = arrays.pop("contents").tolist() == [key, *arrays]
        os.utime(path)
    except Exception:  # Absent or damaged in any way: the archive's checksums tell.
        return None
    return arrays if whole else None


def _store(path: Path, key: str, arrays: Arrays) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays, contents=np.array([key, *arrays]))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, buffer.getvalue())
    total = 0
    for file in sorted(path.parent.glob("*.npz"), key=os.path.getmtime, reverse=True):
        total += file.stat().st_size
        if total > DISK_BYTES:
            file.unlink()
