"""Empty cells that have too many completions to list."""

import numpy as np

from abl.inference.completions import complete


def test_every_rows_sample_follows_each_columns_prior():
    prior = np.arange(4.0), np.array([0.5, 0.25, 0.125, 0.125])
    table = complete(np.full((20, 3), np.nan), [prior] * 3, budget=160)
    assert table.sampled == 20
    drawn = np.sort(table.contexts[table.context].reshape(20, 8, 3), axis=1)
    assert (drawn == np.array([0, 0, 0, 0, 1, 1, 2, 3])[:, None]).all()
