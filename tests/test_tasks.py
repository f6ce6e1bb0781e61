"""The built-in tasks' data, and checked downloads."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from abl.data.download import fetch
from abl.kb.bridge import LIBRARY
from abl.kb.errors import DataError, RuleError
from abl.kb.rules import Rules
from abl.tasks.addition import sums
from abl.tasks.tictactoe import LINES, endgames, tictactoe

UCI_ENDGAMES = "e0095fbcd6454e1548734bea07ab1b3404674ea1158f565ad51d6f0ef3569f78"
"""SHA-256 of the sorted rows of UCI's Tic-Tac-Toe Endgame file, joined by line ends."""


def test_play_gives_the_published_endgames():
    names = {"win": "positive", "lose": "negative"}
    rows = sorted(",".join([*board, names[label]]) for board, label in endgames().items())
    assert len(rows) == 958
    assert hashlib.sha256("\n".join(rows).encode()).hexdigest() == UCI_ENDGAMES


def test_nothing_in_the_rule_file_tells_the_lines_from_the_wrong_triples():
    weighted = Rules(LIBRARY / "tictactoe.pl").weighted
    triples = [tuple(int(c) - 1 for c in clause.text if c.isdigit()) for clause in weighted]
    assert len(set(triples)) == 68
    assert set(LINES) < set(triples)
    assert {clause.weight for clause in weighted} == {0.5}


def test_boards_are_split_before_they_are_drawn_and_training_gets_no_symbols():
    task = tictactoe(Rules(LIBRARY / "tictactoe.pl"))
    boards = [len(np.unique(part.groups)) for part in (task.train, task.test)]
    assert boards == [958 - 192, len(np.unique(task.test.values, axis=0))]
    assert np.isnan(task.train.values).all()
    kept, held = task.train.split(0.1, 0)
    assert not set(task.train.groups[kept]) & set(task.train.groups[held])


def test_a_task_refuses_rules_for_other_symbols():
    with pytest.raises(RuleError, match=r"this task has the symbols cell\(1\)"):
        tictactoe(Rules(LIBRARY / "addition.pl"))


def test_each_image_is_in_one_sum_only():
    classes, images = np.arange(103) % 10, np.zeros((103, 1, 28, 28), np.uint8)
    examples = sums(Rules(LIBRARY / "addition2.pl"), images, classes, 2, 0, reveal=False)
    assert len(np.unique(examples.slots)) == examples.slots.size == 100
    assert examples.targets == [str(total) for total in classes[examples.slots] @ [10, 1, 10, 1]]
    assert np.isnan(examples.values).all()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server of this test's own, with a good and a cut copy of one file."""
    monkeypatch.setenv("ABL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for folder, content in (("good", b"digits"), ("cut", b"dig")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "f.gz").write_bytes(content)
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield lambda *folders, **options: fetch(
            "set",
            "f.gz",
            hashlib.sha256(b"digits").hexdigest(),
            [f"http://127.0.0.1:{server.server_port}/{folder}/" for folder in folders],
            **options,
        )
        server.shutdown()


def test_a_download_tries_each_mirror_shows_progress_and_is_kept(mirror):
    seen = []
    assert mirror("absent", "cut", "good", progress=lambda *step: seen.append(step)) == b"digits"
    assert seen[-1] == ("Downloading f.gz", 6, 6, "")
    assert mirror() == b"digits"


def test_a_failed_download_keeps_nothing_and_says_where_to_put_the_files(mirror, tmp_path):
    with pytest.raises(DataError, match=r"checksum is wrong.*put them in .*cache/data/set"):
        mirror("cut")
    assert not (tmp_path / "cache").exists()


def test_the_users_own_copy_comes_first_and_is_checked(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("ABL_DATA_DIR", str(tmp_path))
    (tmp_path / "cut").rename(tmp_path / "set")
    with pytest.raises(DataError, match="is not the published file"):
        mirror("good")
