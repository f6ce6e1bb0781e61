import os

import pytest
import torch
from click.testing import CliRunner
from hypothesis import settings

from abl.cli.main import abl
from abl.kb.rules import Rules

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")
torch.set_num_threads(1)


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU, and is skipped without one")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """Tests never read or fill the user's cache."""
    os.environ["ABL_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("ABL_DATA_DIR", None)


@pytest.fixture
def load(tmp_path):
    """Rules from the text or bytes of a file."""

    def load(source, name="rules.pl", **options):
        (tmp_path / name).write_bytes(source if isinstance(source, bytes) else source.encode())
        return Rules(tmp_path / name, **options)

    return load


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run `abl` in an empty folder, and check its exit status and that nothing escaped."""
    monkeypatch.chdir(tmp_path)

    def cli(*arguments, status=0):
        result = CliRunner().invoke(abl, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return cli
