"""The process that owns SWI-Prolog, and the only module that imports pyswip.

It answers one request a line until its input closes. `bridge.py` runs it as a script.
"""

import contextlib
import os
import signal
import sys
import threading
import time
from pathlib import Path

LIBRARY = Path(sys.argv[1])
MEMORY_LIMIT = 4 << 30


def leave_with_parent(parent: int) -> None:
    """An endless query never sees its input close, so watch for a parent that was killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def main() -> None:
    # Whatever a rule reads or prints, it never touches the two pipes.
    requests = os.fdopen(os.dup(0), encoding="ascii")
    replies = os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, args=[os.getppid()], daemon=True).start()

    import resource

    from pyswip import Prolog

    if resource.getrlimit(resource.RLIMIT_DATA)[1] == resource.RLIM_INFINITY:
        with contextlib.suppress(ValueError, OSError):  # macOS refuses. Prolog has its own limits.
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    path = [ord(character) for character in str(LIBRARY / "bridge.pl")]
    list(Prolog.query(f"atom_codes(_Path, {path}), use_module(_Path)"))
    replies.write(b"{}\n")
    replies.flush()
    for request in requests:
        (solution,) = Prolog.query(f"bridge:answer({request}, Reply)")
        replies.write(solution["Reply"].replace(b"\n", b" ") + b"\n")
        replies.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
