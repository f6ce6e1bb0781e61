"""The features of texts, kept on disk. A full disk or a damaged file only costs time."""

import hashlib
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abl.kb.files import cache_folder


class FeatureCache:
    """One file for each model. It holds the texts' checksums, not the texts."""

    def __init__(self, model: str, tokens: int) -> None:
        files = sorted(Path(model).resolve().glob("*"))  # A folder's model may be trained anew.
        version = [model, tokens, *((str(file), file.stat().st_mtime_ns) for file in files)]
        path = cache_folder() / "features" / f"{_digest(repr(version)).hex()[:32]}.sqlite"
        self._memory: dict[str, NDArray[np.float16]] = {}
        self._database = sqlite3.connect(":memory:")
        with suppress(OSError, sqlite3.Error):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._database.execute("PRAGMA busy_timeout = 60000")
            self._database.execute("ATTACH ? AS disk", [str(path)])
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS disk.vectors (text BLOB PRIMARY KEY, vector, checksum)"
            )

    def get(self, text: str) -> NDArray[np.float16] | None:
        if text not in self._memory:
            query = "SELECT CAST(vector AS BLOB), checksum FROM disk.vectors WHERE text = ?"
            with suppress(sqlite3.Error):
                for vector, checksum in self._database.execute(query, [_digest(text)]):
                    if checksum == _digest(text, vector or b""):
                        self._memory[text] = np.frombuffer(vector, np.float16)
        return self._memory.get(text)

    def put(self, texts: Sequence[str], vectors: NDArray[Any]) -> None:
        new = dict(zip(texts, vectors.astype(np.float16), strict=True))
        self._memory |= new
        rows = [(_digest(t), v.tobytes(), _digest(t, v.tobytes())) for t, v in new.items()]
        with suppress(sqlite3.Error), self._database:
            self._database.executemany("REPLACE INTO disk.vectors VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        self._database.close()


def _digest(text: str, more: bytes = b"") -> bytes:
    return hashlib.sha256(text.encode() + more).digest()
