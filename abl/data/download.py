"""Public data files: looked up on disk, else downloaded, and always checked."""

import hashlib
import http.client
import os
import urllib.request
from collections.abc import Sequence
from pathlib import Path

from abl.kb.errors import DataError
from abl.kb.files import cache_folder, write_atomically
from abl.progress import Progress, silent


def fetch(
    dataset: str, name: str, sha256: str, mirrors: Sequence[str], progress: Progress = silent
) -> bytes:
    """The content of `$ABL_DATA_DIR/dataset/name`, else of our cached copy, else of a mirror's."""
    if (folder := os.environ.get("ABL_DATA_DIR")) and (own := Path(folder, dataset, name)).exists():
        if not _matches(content := own.read_bytes(), sha256):
            raise DataError(f"{own} is not the published file: its SHA-256 is not {sha256}")
        return content
    cached = cache_folder() / "data" / dataset / name
    if cached.exists() and _matches(content := cached.read_bytes(), sha256):
        return content
    failures = []
    for url in (mirror + name for mirror in mirrors):
        try:
            content = _download(url, name, progress)
        except (OSError, http.client.HTTPException) as error:
            failures.append(f"{url} ({getattr(error, 'reason', error)})")
            continue
        if _matches(content, sha256):
            cached.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(cached, content)
            return content
        failures.append(f"{url} (cut short or altered: the checksum is wrong)")
    raise DataError(
        f"could not download {' or '.join(failures)}. Fetch the {dataset} files another way and "
        f"put them in {cached.parent}, or in $ABL_DATA_DIR/{dataset}."
    )


def _matches(content: bytes, sha256: str) -> bool:
    return hashlib.sha256(content).hexdigest() == sha256


def _download(url: str, name: str, progress: Progress) -> bytes:
    content = bytearray()
    with urllib.request.urlopen(url, timeout=20) as response:
        while block := response.read(1 << 16):
            content += block
            progress(f"Downloading {name}", len(content), len(content) + (response.length or 0), "")
    return bytes(content)
