"""Runs the plunit tests of the Prolog library."""

import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("prolog/*.plt")), ids=str)
def test_plunit(path):
    command = ["swipl", "--on-error=status", "-g", "run_tests", "-t", "halt", str(path)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "passed" in done.stdout + done.stderr
