"""Run folders: what they hold, and how they are found and read. This needs no torch."""

import itertools
import json
import os
from pathlib import Path
from typing import Any

from abl.kb.errors import AblError
from abl.kb.files import write_atomically
from abl.kb.findings import Finding, refine
from abl.kb.parameters import Parameters
from abl.kb.rules import Rules

FORMAT = 2
RESULT, HISTORY, RULES = "result.json", "history.json", "rules.pl"
MODEL, TENSORS, REPORT = "model.json", "model.safetensors", "report.html"
ORIGINAL = "rules.pl.orig"
"""The user's own file, if `RULES` is a repair of it. No included file can have this name."""


class Run:
    """A finished run's folder. Its rules run in the sandbox unless `trust` is set."""

    def __init__(self, folder: str | os.PathLike[str], *, trust: bool = False) -> None:
        self.folder = Path(folder)
        if not (self.folder / RESULT).is_file():
            raise AblError(f"{self.folder} is not a finished run: it has no {RESULT}")
        self.result = self.read(RESULT)
        self.rules = Rules(self.folder / RULES, trust=trust)
        try:
            self.findings = [Finding.from_json(entry) for entry in self.result["rules"]]
            self.votes = {int(n): int(vote) for n, vote in self.result.get("votes", {}).items()}
        except (KeyError, TypeError, ValueError):
            raise AblError(f"{self.folder / RESULT} is damaged") from None
        if [f.clause for f in self.findings] != [clause.text for clause in self.rules.weighted]:
            raise AblError(f"{self.rules.path} was edited, and no longer fits this run's weights")

    def read(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        try:
            content: dict[str, Any] = json.loads(path.read_bytes())
            newer = content["format"] > FORMAT
        except (ValueError, KeyError, TypeError):
            raise AblError(f"{path} is damaged, or was not written by Safe-ABL") from None
        if newer:
            raise AblError(f"{path} is in format {content['format']}; upgrade Safe-ABL to open it")
        return content

    def export(self, threshold: float | None = None, *, plain: bool = False) -> bytes:
        parameters = Parameters.from_json(self.result)
        return refine(self.rules, self.findings, parameters, self.votes, threshold, plain=plain)

    @property
    def original(self) -> bytes:
        """The rule file as the user gave it."""
        repaired = self.result.get("repair")
        return (self.folder / ORIGINAL).read_bytes() if repaired else self.rules.source

    def back_up(self, path: Path, replacement: bytes) -> Path | None:
        """Copy a file that an export is about to replace, unless this run can make it again."""
        old = path.read_bytes() if path.is_file() else b""
        if old in (b"", replacement, self.original):
            return None
        if old in (self.export(plain=plain) for plain in (False, True)):
            return None
        for number in itertools.count(1):
            backup = path.with_name(f"{path.name}.{number}.bak")
            if not backup.exists() or backup.read_bytes() == old:
                break
        write_atomically(backup, old)
        return backup


def is_run(folder: Path) -> bool:
    return all((folder / name).is_file() for name in (RESULT, RULES, MODEL))


def latest_run() -> Path:
    """The newest run in the working directory, or up to three folders below it."""
    found = [path.parent for depth in range(4) for path in Path().glob("*/" * depth + RESULT)]
    runs = [f for f in found if is_run(f) and f.suffix not in (".partial", ".replaced")]
    if not runs:
        raise AblError("there is no run here; train one with `abl train`, or name its folder")
    return max(runs, key=lambda folder: (folder / RESULT).stat().st_mtime_ns)
