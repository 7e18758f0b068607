"""Which factors go with other columns within a sample, by Pearson's test on every pair."""

from itertools import combinations, starmap

import numpy as np
from scipy.special import chdtri

from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.tables import Table
from nnklcpp._tables.weights import effective_size, resample

_MAX_ROWS = 4000  # of each sample
_MAX_LEVELS, _MAX_LEVELS_IN_ALL = 64, 1500  # rarer ones are lumped
_MIN_COUNT = 5
_BINS = 4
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
        bins = [_bins(table.rows[rows, j], table.is_missing(j)[rows]) for j in numeric]
        pairs = combinations(bins, 2) if len(bins) <= _MAX_PAIRED else ()
        blocks = [*map(_indicators, [*codes, *bins, *starmap(_same_side, pairs)])]
        widths = np.array([block.shape[1] for block in blocks])
        starts, design = np.cumsum(widths) - widths, np.hstack(blocks)
        squares = (design[:, : widths[: len(factors)].sum()].T @ design) ** 2
        by_factor = np.add.reduceat(squares, starts[: len(factors)])
        statistic = statistic + np.add.reduceat(by_factor, starts, axis=1) / len(rows)
        freedom = freedom + np.outer(widths[: len(factors)] - 1, widths - 1)
        n_rows += len(rows)
    information = (statistic - freedom) / (2 * n_rows)
    is_real = statistic > chdtri(np.maximum(freedom, 1), _FALSE_ALARMS / statistic.size)
    np.fill_diagonal(is_real, False)
    return np.where(is_real & (information > _NEGLIGIBLE), information, 0.0)


def _lumped(levels: Indices, most: int) -> Indices:
    counts = np.bincount(levels)
    rank = np.argsort(-counts, kind="stable").argsort()
    return np.minimum(rank, min(int(np.count_nonzero(counts >= _MIN_COUNT)), most))[levels]


def _bins(values: Floats, missing: np.ndarray) -> Indices:
    """Quantile bins, and -1 where missing. A value that is an edge itself goes with those below."""
    if missing.all():
        return np.full(len(values), -1)
    edges = np.quantile(values[~missing], np.arange(1, _BINS) / _BINS)
    is_top = values == values[~missing].max()  # else a column of mostly ones would be one bin
    bins = np.searchsorted(edges, values) + (is_top & (values == edges[-1]))
    return np.where(missing, -1, bins)


def _same_side(first: Indices, second: Indices) -> Indices:
    """Whether two binned columns are on the same side of their medians; -1 if one is missing."""
    agree = (first < _BINS // 2) == (second < _BINS // 2)
    return np.where(np.minimum(first, second) < 0, -1, agree)


def _indicators(codes: Indices) -> Floats:
    """A centred column per code, scaled so that two blocks' products give Pearson's statistic."""
    known = codes >= 0
    present, counts = np.unique(codes[known], return_counts=True)
    if not len(present):
        return np.zeros((len(codes), 1))
    shares = counts / counts.sum()
    return ((codes[:, None] == present) - shares) / np.sqrt(shares) * known[:, None]
