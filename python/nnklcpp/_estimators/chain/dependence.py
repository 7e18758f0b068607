"""Which factors go with other columns within a sample, by Pearson's test on every pair.

The core bins the numbers and counts the tables (cpp/preprocess/association.hpp).
"""

import numpy as np
from scipy.special import chdtri

from nnklcpp import _core
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.tables import Table
from nnklcpp._tables.weights import effective_size, resample

_MAX_ROWS = 4000  # of each sample
_MAX_LEVELS, _MAX_LEVELS_IN_ALL = 64, 1500  # rarer ones are lumped
_MIN_COUNT = 5
_MAX_PAIRED = 16  # up to this many numeric columns, their correlations are examined too
_FALSE_ALARMS = 0.01  # over all pairs
# Mutual information, in nats, that is too little to matter however significant.
_NEGLIGIBLE = 0.002


def dependence(tables: list[Table], factors: list[list[Indices]], numeric: list[int]) -> Floats:
    """Roughly each factor's mutual information with each factor, then with the numeric columns.

    It is 0 where chance explains it. A factor has an array of levels for each table.
    """
    statistic, freedom, n_rows = np.zeros(1), np.zeros(1), 0
    most = max(1, min(_MAX_LEVELS, _MAX_LEVELS_IN_ALL // len(factors)))
    for sample, table in enumerate(tables):
        weights = table.row_weights
        rows = resample(weights, min(round(effective_size(weights)), _MAX_ROWS))
        codes = [_lumped(factor[sample][rows], most) for factor in factors]
        numbers = table.rows[:, numeric].take(rows, axis=0)
        for at, column in enumerate(numeric):
            if column in table.stand_ins:
                numbers[table.is_missing(column)[rows], at] = np.nan
        chi_squares, levels = _core.find_associations(codes, numbers, len(numeric) <= _MAX_PAIRED)
        statistic = statistic + chi_squares
        freedom = freedom + np.outer(levels[: len(factors)] - 1, levels - 1)
        n_rows += len(rows)
    information = (statistic - freedom) / (2 * n_rows)
    is_real = statistic > chdtri(np.maximum(freedom, 1), _FALSE_ALARMS / statistic.size)
    np.fill_diagonal(is_real, False)
    return np.where(is_real & (information > _NEGLIGIBLE), information, 0.0)


def _lumped(levels: Indices, most: int) -> Indices:
    counts = np.bincount(levels)
    rank = np.argsort(-counts, kind="stable").argsort()
    return np.minimum(rank, min(int(np.count_nonzero(counts >= _MIN_COUNT)), most))[levels]
