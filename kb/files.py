"""Where things are kept, and how they are written so that nothing is lost."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path


def cache_folder() -> Path:
    """It may be one that cannot be written, as it is for a user without a home."""
    if folder := os.environ.get("ABL_CACHE_DIR"):
        return Path(folder)
    caches = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return (caches if caches.is_absolute() else Path("/nonexistent")) / "safe-abl"


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Whatever happens, `path` holds either all of its old content or all of the new."""
    pieces = [content] if isinstance(content, bytes) else content
    if path.exists() and not path.is_file():  # A pipe or a device, such as /dev/stdout.
        with path.open("wb") as file:
            file.writelines(pieces)
        return
    real = path.resolve()
    draft = real.with_name(f".{real.name[:64]}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            if real.exists():
                shutil.copymode(real, draft)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(real)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
