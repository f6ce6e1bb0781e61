"""A run is built in `RUN.partial` and renamed when it is whole, so RUN is never half written."""

import fcntl
import itertools
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from abl.kb.errors import AblError
from abl.kb.files import write_atomically
from abl.runs.folder import is_run

RUNS = Path("runs")
MARKER = ".draft"


@dataclass(frozen=True)
class Draft:
    final: Path

    @property
    def folder(self) -> Path:
        return self._beside(".partial")

    @property
    def resumable(self) -> bool:
        return any(self.folder.glob("*.checkpoint"))

    def _beside(self, suffix: str) -> Path:
        real = self.final.resolve()
        return real.with_name(real.name + suffix)

    def _publish(self) -> None:
        """Files of the user's own in an overwritten run stay."""
        real, replaced = self.final.resolve(), self._beside(".replaced")
        if overwriting := is_run(real):
            shutil.copytree(real, self.folder, copy_function=_if_absent, dirs_exist_ok=True)
            real.rename(replaced)
        self.folder.rename(real)
        if overwriting:
            shutil.rmtree(replaced)
        for leftover in [*real.glob("*.checkpoint"), *real.glob(".*.tmp"), real / MARKER]:
            leftover.unlink()


@contextmanager
def drafting(
    out: Path | None, name: str = "run", *, resume: bool = False, overwrite: bool = False
) -> Iterator[Draft]:
    """Claim `out`, or else the first free of runs/name, runs/name-2 and so on."""
    if out is not None:
        _check(Draft(out), resume, overwrite)
    for draft in [Draft(out)] if out else _unused(name, resume):
        draft.folder.mkdir(parents=True, exist_ok=True)
        with (draft.folder / MARKER).open("w") as marker:
            try:
                fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            try:
                yield draft
                draft._publish()
            finally:
                if not draft.resumable:
                    shutil.rmtree(draft.folder, ignore_errors=True)
            return
    raise AblError(f"another process is writing {out}")


def write_json(path: Path, content: object) -> None:
    write_atomically(path, json.dumps(content, indent=1, ensure_ascii=False).encode() + b"\n")


def _check(draft: Draft, resume: bool, overwrite: bool) -> None:
    out, replaced = draft.final, draft._beside(".replaced")
    if is_run(replaced):  # An overwrite was cut short between its two renames, or just after.
        if out.exists():
            shutil.rmtree(replaced)
        else:
            replaced.rename(out)
    if out.resolve() in (Path.cwd(), *Path.cwd().parents) or out.is_mount():
        raise AblError(f"a run needs a folder that it can rename; try --out {out / 'run'}")
    if is_run(out):
        if not overwrite:
            raise AblError(f"{out} holds an earlier run; choose another --out, or pass --overwrite")
    elif out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise AblError(f"{out} exists and is not a run; choose another --out")
    if draft.folder.exists() and any(draft.folder.iterdir()):
        if not (draft.folder / MARKER).exists():
            raise AblError(f"{draft.folder} is in the way; choose another --out")
        if draft.resumable and not (resume or overwrite):
            raise AblError(f"{out} has an unfinished run; pass --resume, or --overwrite")


def _unused(name: str, resume: bool) -> Iterator[Draft]:
    if resume:
        markers = [*RUNS.glob(f"*.partial/{MARKER}")]
        for marker in sorted(markers, key=os.path.getmtime, reverse=True):
            draft = Draft(RUNS / marker.parent.stem)
            own = re.fullmatch(rf"{re.escape(name)}(-\d+)?", draft.final.name)
            if own and not draft.final.exists():
                yield draft
    for number in itertools.count(1):
        draft = Draft(RUNS / (name if number == 1 else f"{name}-{number}"))
        if not draft.final.exists() and not draft.folder.exists():
            yield draft


def _if_absent(source: str, target: str) -> None:
    if not os.path.exists(target):
        shutil.copy2(source, target)
