"""Whatever happens to the file, the cache gives the right features or none."""

import numpy as np
import pytest

from abl.perception.feature_cache import FeatureCache

TEXTS = [f"text {number}" for number in range(200)]
VECTORS = np.random.default_rng(0).random((200, 64)).astype(np.float16)


def found(cache):
    vectors = {n: vector for n, text in enumerate(TEXTS) if (vector := cache.get(text)) is not None}
    assert all((vector == VECTORS[n]).all() for n, vector in vectors.items())
    return len(vectors)


@pytest.mark.parametrize("damage", ["header", "a vector", "a page", "the end"])
def test_a_damaged_file_gives_nothing_wrong(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("ABL_CACHE_DIR", str(tmp_path))
    FeatureCache("model", 8).put(TEXTS, VECTORS)
    assert found(FeatureCache("model", 8)) == 200
    (path,) = tmp_path.glob("features/*")
    content = path.read_bytes()
    at = content.index(VECTORS[100].tobytes())
    start, end = {
        "header": (0, 16),
        "a vector": (at, at + 4),
        "a page": (at // 4096 * 4096, (at // 4096 + 1) * 4096),
        "the end": (at, len(content)),
    }[damage]
    path.write_bytes(content[:start] + bytes(end - start) + content[end:])
    cache = FeatureCache("model", 8)
    assert found(cache) < 200
    cache.put(TEXTS, VECTORS)
    assert found(cache) == 200


def test_a_folder_that_cannot_be_made_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ABL_CACHE_DIR", str(tmp_path / "file"))
    (cache := FeatureCache("model", 8)).put(TEXTS, VECTORS)
    assert found(cache) == 200
