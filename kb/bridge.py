"""Python's side of the pyswip bridge.

Each rule file gets a worker process of its own. So two files cannot affect each other, a rule
cannot halt or crash the caller, and a query that must stop is simply killed.
"""

import json
import os
import select
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from importlib import resources
from pathlib import Path
from typing import IO, Any

from abl.kb.errors import AblError

LIBRARY = Path(str(resources.files("abl.prolog")))
TIME_LIMIT = 20.0
"""Seconds of silence after which a query counts as endless. A long job replies twice a second."""

INSTALL_HINT = (
    "Install SWI-Prolog 9 or later: `sudo apt-get install swi-prolog-nox` (Debian, Ubuntu), "
    "`brew install swi-prolog` (macOS) or, without root, `conda install -c conda-forge "
    "swi-prolog`. Then `abl doctor` checks it."
)


class Stopped(Exception):
    """The worker gave no reply. The message says what the rules did to it."""

    def __init__(self, message: str, last_words: str = "") -> None:
        self.cause = last_words and f" ({last_words})"
        super().__init__(message + self.cause)


def quoted(text: str) -> str:
    """`text` as a Prolog string in plain ASCII, which no locale can mangle."""
    safe = (c if " " <= c <= "~" and c not in '"\\' else f"\\x{ord(c):x}\\" for c in text)
    return f'"{"".join(safe)}"'


def environment() -> dict[str, str]:
    """The worker's. A `swipl` in this virtual environment comes first, even if it is not active."""
    path, own = os.environ.get("PATH", os.defpath), Path(sys.prefix, "bin")
    if sys.prefix != sys.base_prefix or not shutil.which("swipl"):
        path = f"{own}{os.pathsep}{path}"
    return {**os.environ, "PATH": path, "LC_ALL": "C.UTF-8"}


def _end(process: subprocess.Popen[bytes], complaints: IO[bytes], owner: int) -> None:
    if os.getpid() == owner:  # A forked DataLoader worker leaves its parent's engine alone.
        with process, complaints:
            process.kill()


class Bridge:
    """One SWI-Prolog engine. Any thread may ask it."""

    def __init__(self) -> None:
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115  Closed with the process.
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), str(LIBRARY)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._complaints,
            env=environment(),
        )
        self.close = weakref.finalize(self, _end, self._process, self._complaints, os.getpid())
        self._lock = threading.Lock()
        try:
            self.ask("")
        except Stopped as stopped:
            message = f"SWI-Prolog is missing or does not start{stopped.cause}. {INSTALL_HINT}"
            raise AblError(message) from None

    @property
    def alive(self) -> bool:
        return self.close.alive

    def ask(self, request: str) -> Any:
        """Send the text of a term to `bridge.pl` and return its reply."""
        pipe_in, pipe_out = self._process.stdin, self._process.stdout
        assert pipe_in and pipe_out
        with self._lock:
            try:
                if request:
                    pipe_in.write(request.encode("ascii") + b"\n")
                    pipe_in.flush()
                if not select.select([pipe_out], [], [], TIME_LIMIT)[0]:
                    raise Stopped(f"does not end within {TIME_LIMIT:g} seconds")
                if not (reply := pipe_out.readline()):
                    raise Stopped("halts SWI-Prolog or runs it out of memory", self._last_words())
            except BaseException:
                self.close()
                raise
        return json.loads(reply)

    def _last_words(self) -> str:
        """The last line that a worker which has died wrote to standard error, or its status."""
        status, descriptor = self._process.wait(), self._complaints.fileno()
        tail = os.pread(descriptor, 400, max(0, os.fstat(descriptor).st_size - 400))
        return tail.decode(errors="replace").strip().rpartition("\n")[2] or f"exit status {status}"
