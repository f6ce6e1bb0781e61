"""The bit table is found from short equations, and then judges longer ones."""

import operator

import numpy as np
import pytest

import abl
from abl.kb.bridge import LIBRARY
from abl.tasks.equations import OPERATIONS, statements, written

DIGITS = np.zeros((2, 1, 28, 28), np.uint8)
DIGITS[0, 0, 5:23, 7:21], DIGITS[0, 0, 8:20, 10:18], DIGITS[1, 0, 4:24, 12:16] = 255, 0, 255


@pytest.mark.parametrize("operation", OPERATIONS.values())
def test_statements_are_labelled_by_their_truth(operation):
    for text, label in statements(operation, range(5, 27), 200, np.random.default_rng(0)):
        x, y, z = (int(part, 2) for part in text.replace("=", "+").split("+"))
        assert (operation(x, y) == z) == label
        assert text == f"{x:b}+{y:b}={z:b}"


def test_addition_is_recovered_without_symbol_labels(tmp_path):
    source = (LIBRARY / "equations.pl").read_text().replace("1, 26, I", "1, 9, I")
    (tmp_path / "short.pl").write_text(source)
    rules, random = abl.Rules(tmp_path / "short.pl"), np.random.default_rng(0)

    def examples(lengths, count, reveal):
        said = statements(operator.add, lengths, count, random)
        return written(rules, said, DIGITS, np.arange(2), random, reveal=reveal)

    settings = abl.Settings(epochs=6, batch_size=8, starts=3, baseline=False, device="cpu")
    model = abl.fit(rules, examples(range(5, 9), 120, reveal=False), settings)
    model.export(tmp_path / "table.pl")
    table = [clause.text for clause in abl.Rules(tmp_path / "table.pl").weighted]
    assert table == ["writes_one(0, 1)", "writes_one(1, 0)", "carries_one(1, 1)"]
    assert model.evaluate(examples(range(9, 10), 30, reveal=True)).accuracy > 0.9
