"""A table file as a stream of text, whatever its compression and encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

import chardet

from abl.kb.errors import DataError, DataWarning

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
DAMAGED = (EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, NotImplementedError)
"""What the decompressors raise, besides OSError."""
UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
CODE_PAGES = ["cp1252", "gb18030", "cp932", "cp949"]
"""Those of Excel's that can be told apart. Among one-byte code pages, a guess is often wrong."""
SAMPLE = 1 << 18


def inner_name(path: Path) -> Path:
    """The name of what a compressed file holds, such as `data.csv` for `data.csv.gz`."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            return Path(_only_member(path, archive))
    return Path(path.stem if path.suffix.lower() in OPENERS else path.name)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Decompressed, if its name says so. It can seek, so a pipe is read into memory."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive, archive.open(_only_member(path, archive)) as file:
            yield file
    else:
        with OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file if file.seekable() else io.BytesIO(file.read())


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    """With every kind of line end as a line feed. Without an `encoding`, it is detected."""
    with open_bytes(path) as file:
        encoding = _known(encoding) if encoding else _detected(path, file)
        try:
            yield io.TextIOWrapper(file, encoding)
        except UnicodeDecodeError as error:
            start = error.object.rfind(b"\n", 0, error.start) + 1
            near = error.object[max(start, error.start - 30) : error.end].decode("ascii", "replace")
            raise DataError(
                f"{path}: this is not {encoding.removesuffix('-sig')} text, at {near!r}. Save it "
                "as UTF-8, or name its encoding with --encoding."
            ) from None


def _known(encoding: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError:
        raise DataError(f"there is no text encoding {encoding!r}; try utf-8 or cp1252") from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def _detected(path: Path, file: IO[bytes]) -> str:
    """From the first lines that are not plain ASCII, however far down they are."""
    parts = iter(lambda: file.read(SAMPLE) + file.readline(), b"")
    sample = next(parts, b"")
    if sample.isascii():
        sample = next((part for part in parts if not part.isascii()), sample)
    file.seek(0)
    choices = UNICODE + CODE_PAGES
    guess = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=choices)
    encoding = (guess["encoding"] or "ascii").replace("ascii", "utf-8")
    if not encoding.lower().startswith("utf"):
        word = next((w for w in sample.decode(encoding, "replace").split() if not w.isascii()), "")
        message = f"{path} is read as {encoding}. If {word[:60]!r} looks wrong, give --encoding."
        warnings.warn(message, DataWarning, stacklevel=2)
    return _known(encoding)


def _only_member(path: Path, archive: zipfile.ZipFile) -> str:
    """macOS adds files of its own to an archive."""
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not Path(member.filename).name.startswith(".")
    ]
    if len(members) != 1:
        raise DataError(f"{path} holds {len(members)} files; unpack the table that you mean")
    if members[0].flag_bits & 1:
        raise DataError(f"{path} needs a password; unpack it first")
    return members[0].filename
