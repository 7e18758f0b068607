"""Which factors go with other columns within a sample, by Pearson's test on every pair.

The core bins the numbers and counts the tables (cpp/preprocess/association.hpp).
"""

import numpy as np
from scipy.special import chdtrc

from nnklcpp import _core
from nnklcpp._estimators.chain.factors import Factors, MixedRows
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.weights import effective_size, resample

_MAX_ROWS = 4000  # of each sample
_MAX_LEVELS, _MAX_LEVELS_IN_ALL = 64, 1500  # rarer ones are lumped
_MIN_COUNT = 5
_MAX_PAIRED = 16  # up to this many numeric columns, their correlations are examined too
_FALSE_ALARMS = 0.01  # over all pairs
# Mutual information, in nats, that is too little to matter however significant.
_NEGLIGIBLE = 0.002


def dependence(factors: Factors) -> Floats:
    """Roughly each factor's mutual information with each factor, then with the numeric columns.

    It is 0 where chance explains it.
    """
    statistic, freedom, n_rows = np.zeros(1), np.zeros(1), 0
    for sample in factors.samples:
        levels, numbers = _examined_rows(sample)
        with_pairs = numbers.shape[1] <= _MAX_PAIRED
        chi_squares, n_codes = _core.find_associations(
            _lumped(levels, factors), numbers, with_pairs
        )
        statistic = statistic + chi_squares
        freedom = freedom + (n_codes[: len(levels), None] - 1) * (n_codes - 1)
        n_rows += len(numbers)
    information = (statistic - freedom) / (2 * n_rows)
    np.fill_diagonal(information, 0)
    is_real = information > _NEGLIGIBLE
    p_values = chdtrc(np.maximum(freedom[is_real], 1), statistic[is_real])
    is_real[is_real] = p_values < _FALSE_ALARMS / statistic.size
    return information * is_real


def _examined_rows(sample: MixedRows) -> tuple[Indices, Floats]:
    """The levels and numbers of not too many rows, all of equal weight."""
    if sample.weights is None and len(sample.points) <= _MAX_ROWS:
        return sample.levels, sample.numbers
    weights = np.ones(len(sample.points)) if sample.weights is None else sample.weights
    rows = resample(weights, min(round(effective_size(weights)), _MAX_ROWS))
    return sample.levels.take(rows, axis=1), sample.numbers.take(rows, axis=0)


def _lumped(levels: Indices, factors: Factors) -> Indices:
    """Each level as its rank by count within its factor, with one code for all the rare ones."""
    factor_of = factors.factor_of
    counts = np.bincount(levels.ravel(), minlength=len(factor_of))
    rank = np.lexsort((-counts, factor_of)).argsort() - factors.starts[factor_of]
    most = max(1, min(_MAX_LEVELS, _MAX_LEVELS_IN_ALL // len(levels)))
    n_common = np.bincount(factor_of[counts >= _MIN_COUNT], minlength=len(levels))
    return np.minimum(rank, np.minimum(n_common, most)[factor_of]).take(levels)
