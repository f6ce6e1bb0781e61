"""`abl doctor` on installations that are broken on purpose, with a stand-in for torch."""

import os
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

from abl import AblError, health
from abl.cli.main import abl
from abl.kb.bridge import environment
from abl.tensors import gpu_works

TORCH = """
from types import SimpleNamespace as Space
__version__, version = "2.13.0", Space(cuda={cuda!r})
cuda = Space(get_device_name=lambda: "Big GPU")
def ones(size, device):
    if not {usable}:
        raise RuntimeError("The driver is too old\\nSee the manual")
    return Space(add=lambda number: Space(item=lambda: 2))
"""


class Machine:
    """A folder that comes first among programs, among modules, and as the virtual environment."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "bin").mkdir()
        self.program("nvidia-smi", "exit 9")
        self.torch(TORCH.format(cuda=None, usable=False))

    def program(self, name: str, script: str) -> None:
        (self.folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / "bin" / name).chmod(0o755)

    def torch(self, source: str) -> None:
        (self.folder / "torch.py").write_text(source)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{environment()['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("ABL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    return Machine(tmp_path)


def report(part: str) -> health.Report:
    return next(report for report in health.examine() if report.part == part)


def test_this_installation_is_healthy(tmp_path, monkeypatch):
    monkeypatch.setenv("ABL_CACHE_DIR", str(tmp_path))
    result = CliRunner().invoke(abl, ["doctor"])
    assert result.exit_code == 0
    fine = {line.split()[1] for line in result.output.splitlines() if line.startswith("ok")}
    assert fine >= {"Python", "SWI-Prolog", "pyswip", "torch", "cache"}


def test_the_doctor_needs_no_torch():
    code = "import sys, abl.cli.main, abl.health; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0


def test_an_old_prolog_is_named(machine):
    machine.program("swipl", "echo SWI-Prolog version 8.4.2 for x86_64-linux")
    prolog = report("SWI-Prolog")
    assert (prolog.fine, prolog.found) == (False, f"8.4.2 at {machine.folder}/bin/swipl is too old")
    assert "without root" in prolog.remedy
    assert CliRunner().invoke(abl, ["doctor"]).exit_code == 1


def test_a_wrong_home_is_named(machine, monkeypatch):
    monkeypatch.setenv("SWI_HOME_DIR", str(machine.folder))
    prolog = report("SWI-Prolog")
    assert not prolog.fine
    assert "`unset SWI_HOME_DIR`" in prolog.remedy


def test_prolog_is_found_in_the_virtual_environment(machine, monkeypatch):
    (machine.folder / "bin" / "swipl").symlink_to(shutil.which("swipl"))
    monkeypatch.setenv("PATH", str(machine.folder / "nowhere"))
    assert report("SWI-Prolog").found.endswith(f"{machine.folder}/bin/swipl; it loads a rule file")


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("raise ModuleNotFoundError(\"No module named 'torch'\")", "not installed"),
        ("raise OSError('libtorch.so is cut')", "does not import: OSError: libtorch.so is cut"),
        ("import os; os._exit(3)", "does not import: exit status 3"),
    ],
)
def test_a_broken_torch_is_survived(machine, source, found):
    machine.torch(source)
    torch = report("torch")
    assert (torch.fine, torch.needed, torch.found) == (False, True, found)
    assert (health.CPU_INDEX in torch.remedy) == (sys.platform == "linux")


@pytest.mark.parametrize(
    ("card", "cuda", "usable", "found", "remedy"),
    [
        (False, None, False, "no NVIDIA GPU; training uses the CPU", ""),
        (True, None, False, "Big GPU, but this is a CPU build of torch", "--force-reinstall torch"),
        (True, "13.0", False, "Big GPU, but torch cannot use it: The driver is too old", "13.0"),
        (True, "13.0", True, "Big GPU, with CUDA 13.0", ""),
    ],
)
def test_the_gpu(machine, card, cuda, usable, found, remedy):
    machine.torch(TORCH.format(cuda=cuda, usable=usable))
    if card:
        machine.program("nvidia-smi", "echo Big GPU")
    gpu = report("GPU")
    assert (gpu.fine, gpu.needed, gpu.found) == (usable, False, found)
    assert remedy in gpu.remedy


def test_an_unwritable_cache_is_no_failure(machine, monkeypatch):
    monkeypatch.setenv("ABL_CACHE_DIR", str(machine.folder / "torch.py" / "cache"))
    cache = report("cache")
    assert (cache.fine, cache.needed) == (False, False)
    assert "ABL_CACHE_DIR" in cache.remedy
    assert CliRunner().invoke(abl, ["doctor"]).exit_code == 0


@pytest.mark.parametrize(
    ("fault", "message"),
    [("resource.setrlimit", None), ("threading.Thread.start", r"start \(ValueError: refused\)")],
)
def test_a_worker_outlives_a_refused_limit_or_says_why_it_died(
    load, tmp_path, monkeypatch, fault, message
):
    (tmp_path / "sitecustomize.py").write_text(
        "import resource, threading\ndef refuse(*_): raise ValueError('refused')\n"
        f"{fault} = refuse\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(AblError, match=message) if message else nullcontext():
        assert load("symbol(a, [0]).").symbols


def test_auto_takes_the_cpu_if_the_gpu_runs_no_kernel(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    with pytest.warns(UserWarning, match="using the CPU.*no kernel image"):
        assert not gpu_works.__wrapped__()
