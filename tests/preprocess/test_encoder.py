"""The encoder maps unseen rows as preparation mapped the fitted ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

from nnklcpp._preprocess import prepare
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


def test_unseen_rows_get_the_law_of_the_fitted_points():
    with pytest.warns(DroppedColumnsWarning):
        prepared = prepare([table(0)])
    [fitted], unseen = prepared.arrays, prepared.encoder.encode(table(1), 0)
    assert stats.ks_2samp(fitted, unseen).pvalue.min() > 0.005
    assert np.abs(np.corrcoef(fitted.T) - np.corrcoef(unseen.T)).max() < 0.08

    middles = prepared.encoder.encode(table(0))
    assert_array_equal(middles[:, 0], fitted[:, 0])
    assert np.abs(middles - fitted)[:, 3].max() <= 0.5
    assert [len(np.unique(middles[:, at])) for at in (1, 5)] == [3, 2]
