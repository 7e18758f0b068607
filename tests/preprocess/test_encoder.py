"""The encoder maps unseen rows as preparation mapped the fitted ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nnklcpp._preprocess import prepare
from nnklcpp._preprocess.filling import Copula
from nnklcpp._runtime.warnings import DroppedColumnsWarning
from nnklcpp._tables.reading import read_table


def table(seed):
    rng, count = np.random.default_rng(seed), 3000
    size = rng.normal(size=count)
    columns = {
        "constant": 1.0,
        "far": 1e9 + size,
        "level": rng.choice(list("abc"), count, p=[0.6, 0.3, 0.1]),
        "zeros": (rng.random(count) < 0.5) * rng.exponential(size=count),
        "count": rng.poisson(2, count),
        "gaps": np.where(rng.random(count) < 0.3, np.nan, size + rng.normal(size=count)),
    }
    return read_table(pd.DataFrame(columns), "x", "category")


def test_rows_are_mapped_to_the_middles_of_their_fitted_cells():
    with pytest.warns(DroppedColumnsWarning):
        prepared = prepare([table(0)])
    [fitted] = prepared.arrays
    middles = replace(prepared.encoder, copula=Copula.fit(fitted[:, :5])).encode(table(0))
    assert_array_equal(middles[:, 0], fitted[:, 0])
    assert np.abs(middles - fitted)[:, 3].max() <= 0.5
    assert [len(np.unique(middles[:, at])) for at in (1, 5)] == [3, 2]
    # The column with gaps is the first one plus noise, so that is its conditional median.
    gaps = table(0).is_missing(5)
    assert np.abs(middles[gaps, 4] - (table(0).rows[gaps, 1] - 1e9)).mean() < 0.15
