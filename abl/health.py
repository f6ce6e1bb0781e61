"""What `abl doctor` looks at. Whatever may crash on import is tried in another process."""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib import metadata

from abl.kb.bridge import INSTALL_HINT, LIBRARY, environment
from abl.kb.errors import AblError
from abl.kb.files import cache_folder
from abl.kb.rules import Rules

PIP = f"{shlex.quote(sys.executable)} -m pip install"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
EXTRAS = {"timm": "timm", "hf": "transformers"}
"""Each extra, and the package that it installs."""
ABSENT = "not installed"

_TORCH_PROBE = """
import json, torch
try:
    torch.ones(1, device="cuda").add(1).item()
    gpu, fault = torch.cuda.get_device_name(), None
except Exception as error:
    gpu, fault = None, str(error).strip().partition("\\n")[0]
print(json.dumps([torch.__version__, torch.version.cuda, gpu, fault]))
"""


@dataclass(frozen=True)
class Report:
    part: str
    fine: bool
    found: str
    remedy: str = ""
    needed: bool = True
    """Whether training is impossible without it."""


def examine() -> list[Report]:
    python = Report("Python", True, f"{platform.python_version()} at {sys.executable}")
    found = _version("pyswip")
    pyswip = Report("pyswip", bool(found), found or ABSENT, "" if found else f"Run `{PIP} pyswip`.")
    extras = [_extra(name, package) for name, package in EXTRAS.items()]
    return [python, _prolog(pyswip.fine), pyswip, *_torch_and_gpu(), _cache(), *extras]


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _extra(name: str, package: str) -> Report:
    version = _version(package)
    remedy = "" if version else f'For --model {name}:NAME, run `{PIP} ".[{name}]"` in your clone.'
    return Report(f"{name} extra", bool(version), f"{package} {version or ABSENT}", remedy, False)


def _prolog(has_pyswip: bool) -> Report:
    """pyswip may find a library that has no `swipl` on PATH, so only a load settles it."""
    swipl = shutil.which("swipl", path=environment()["PATH"])
    version = re.search(r"version ((\d+)[.\d]*)", _run(swipl, "--version")[1]) if swipl else None
    found = f"{version[1]} at {swipl}" if version else swipl or "no swipl on PATH"
    if version and int(version[2]) < 9 and "LIBSWIPL_PATH" not in os.environ:
        return Report("SWI-Prolog", False, f"{found} is too old", INSTALL_HINT)
    if not has_pyswip:
        remedy = "" if version else INSTALL_HINT
        return Report("SWI-Prolog", bool(version), f"{found}; not tried without pyswip", remedy)
    try:
        Rules(LIBRARY / "addition.pl").close()
    except AblError as error:
        overrides = [name for name in ("SWI_HOME_DIR", "LIBSWIPL_PATH") if name in os.environ]
        if overrides:
            given = ", ".join(f"{name}={os.environ[name]}" for name in overrides)
            remedy = f"Run `unset {' '.join(overrides)}`; it finds its own files."
            return Report("SWI-Prolog", False, f"{found}; it does not start with {given}", remedy)
        if swipl:
            found += f"; pyswip cannot load a rule file with it: {error}".removesuffix(INSTALL_HINT)
        return Report("SWI-Prolog", False, found, INSTALL_HINT)
    return Report("SWI-Prolog", True, f"{found}; it loads a rule file")


def _torch_and_gpu() -> list[Report]:
    listed, names = _run("nvidia-smi", "--query-gpu=name", "--format=csv,noheader")
    card = names if listed else None
    imported, said = _run(sys.executable, "-P", "-c", _TORCH_PROBE)
    if not imported:
        index = f" --index-url {CPU_INDEX}" if sys.platform == "linux" and not card else ""
        found = ABSENT if said.endswith("named 'torch'") else f"does not import: {said}"
        return [
            Report("torch", False, found, f"Run `{PIP} --force-reinstall torch{index}`."),
            Report("GPU", False, "not tried without torch", needed=False),
        ]
    version, cuda, gpu, fault = json.loads(said)
    if gpu:
        found, remedy = f"{gpu}, with CUDA {cuda}", ""
    elif not card:
        found, remedy = "no NVIDIA GPU; training uses the CPU", ""
    elif not cuda:
        found = f"{card}, but this is a CPU build of torch"
        remedy = f"For the CUDA build, run `{PIP} --force-reinstall torch`."
    else:
        found = f"{card}, but torch cannot use it: {fault}"
        remedy = (
            f"It needs a driver for CUDA {cuda}. Without root, take the build of torch for your "
            "driver from https://pytorch.org/get-started/locally/."
        )
        if "no kernel image" in fault:
            remedy = (
                "This build has no code for a card of that age, whatever the driver. Take one for "
                "an older CUDA from https://pytorch.org/get-started/locally/."
            )
        if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
            remedy = f"CUDA_VISIBLE_DEVICES is '{visible}'; try without it. {remedy}"
    return [Report("torch", True, version), Report("GPU", bool(gpu), found, remedy, needed=False)]


def _cache() -> Report:
    try:
        folder = cache_folder()
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError) as error:
        remedy = "Set ABL_CACHE_DIR to a folder of your own, for downloads and grounded rules."
        return Report("cache", False, f"cannot be written: {error}", remedy, needed=False)
    free = shutil.disk_usage(folder).free / 1e9
    return Report("cache", True, f"{folder}, with {free:.1f} GB free", needed=False)


def _run(*command: str) -> tuple[bool, str]:
    """Whether it succeeded, and the last line of its output or else of its complaint."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=120
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    said = done.stderr or f"exit status {done.returncode}" if done.returncode else done.stdout
    return done.returncode == 0, said.strip().rpartition("\n")[2]
