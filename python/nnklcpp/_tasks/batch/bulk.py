"""The short cut for small, clean pairs under "nn" and "nng".

Such a pair takes longer to prepare and fit in Python than to search. So the core surveys all of a
chunk's samples at once, NumPy fits their Gaussians as one stack, and the core then shares whole
pairs among its threads. A pair comes this way only if `prepare` would neither change it nor warn of
it. The tests here are stricter than those of `prepare`, and all other pairs take the long way.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._measures.driver import Measure
from nnklcpp._measures.measures import KL
from nnklcpp._models.parametric.gaussian import gaussians, has_few_rows
from nnklcpp._preprocess.edited import may_be_edited
from nnklcpp._preprocess.scaling import FAR, SAFE_EXPONENT
from nnklcpp._preprocess.support import DISTANT_SQUARED
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.search import query_seconds
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tasks.batch.reading import KnownSample, Pair

_MAX_COLUMNS = 32
_MAX_SECONDS = 0.1  # of one pair, by the pessimistic count
# The core's moments differ from NumPy's in the last digit. Beyond this condition number of the
# covariance, thin metrics could blow that up to 1e-9.
_MAX_CONDITION = 1e5
_UNFIT, _DOUBLE, _SINGLE = range(3)


class Survey(NamedTuple):
    """What is known of one sample: a row of `_Facts`, and its index."""

    facts: Floats
    searchable: _core.Index


class _Facts:
    """Views of a matrix with a row per sample."""

    def __init__(self, matrix: Floats, dim: int) -> None:
        self.kind, self.n_rows, self.log_weights = matrix[:, :3].T
        self.low, self.high, self.means, precisions = np.split(
            matrix[:, 3:], [dim, 2 * dim, 3 * dim], axis=1
        )
        self.precisions = precisions.reshape(-1, dim, dim)


def bulk_values(pairs: list[Pair], measure: Measure, settings: Settings) -> Floats:
    """Each pair's value, or NaN where it must take the long way."""
    values = np.full(len(pairs), np.nan)
    is_plain = settings.confidence_level is settings.n_components is settings.block is None
    if not (is_plain and measure == KL and settings.method in ("nn", "nng")):
        return values
    by_shapes = defaultdict(list)
    for at, pair in enumerate(pairs):
        if isinstance(pair, tuple) and not (pair[0].warnings or pair[1].warnings):
            x, y = pair[0].table, pair[1].table
            if x.names == y.names and not (x.is_mixed or y.is_mixed):
                by_shapes[x.rows.shape, y.rows.shape].append((at, *pair))
    by_dim: dict[int, list[tuple[int, KnownSample, KnownSample]]] = defaultdict(list)
    seconds = 0.0
    for ((n, dim), (m, y_dim)), members in by_shapes.items():
        each = n * query_seconds(n + m, dim, settings.neighbours, local=settings.method == "nng")
        is_small = dim == y_dim <= _MAX_COLUMNS and each < _MAX_SECONDS
        if is_small and min(n, m) >= settings.min_rows and not has_few_rows(min(n, m), dim):
            by_dim[dim] += members
            seconds = max(seconds, each)
    for dim, members in by_dim.items():
        places, xs, ys = zip(*members, strict=True)
        found = _values(xs + ys, dim, seconds, settings).tolist()
        for at, first, second, value in zip(places, xs, ys, found, strict=True):
            if not may_be_edited(first.table, second.table, value):
                values[at] = value
    return values


def _values(
    sides: tuple[KnownSample, ...], dim: int, seconds_each: float, settings: Settings
) -> Floats:
    """`sides` has every pair's x, then every pair's y."""
    numbers = {sample: number for number, sample in enumerate(dict.fromkeys(sides))}
    if new := [sample for sample in numbers if sample.survey is None]:
        _survey(new, dim, settings)
    facts = _Facts(np.array([sample.survey.facts for sample in numbers]), dim)
    indices = [sample.survey.searchable for sample in numbers]
    pairs = np.array([numbers[sample] for sample in sides]).reshape(2, -1).T
    clean = np.flatnonzero(_is_clean(facts, *pairs.T))
    models = None
    if settings.method == "nng":
        models = _core.Model.gaussian(facts.log_weights, facts.means, facts.precisions)
    values = np.full(len(pairs), np.nan)
    for chunk in chunks(len(clean), settings.threads, seconds_each):
        values[clean[chunk]] = _core.pair_means(
            indices,
            pairs[clean[chunk]],
            settings.neighbours,
            models=models,
            regularization=settings.regularization,
            threads=settings.threads,
        )
    # A row that both samples hold is the one kind of tie left. It lies at distance zero.
    return np.where(np.isfinite(values), values, np.nan)


def _survey(samples: list[KnownSample], dim: int, settings: Settings) -> None:
    arrays = [sample.table.rows for sample in samples]
    indices, low, high, means, covariances, has_ties, single_columns = _core.survey(
        arrays, euclidean=settings.method == "nn", threads=settings.threads
    )
    n_rows = np.array([float(len(rows)) for rows in arrays])
    is_usable = ~has_ties & _is_well_scaled(low, high)
    low[~is_usable], high[~is_usable], means[~is_usable] = 0, 1, 0
    covariances[~is_usable] = np.eye(dim)
    fit = gaussians(means, covariances, n_rows)
    condition = np.einsum("cii,cjj->c", covariances, fit.precisions) / dim  # a rough one
    is_usable &= (fit.shrinkage == 0) & (condition < _MAX_CONDITION)
    kind = is_usable * (_DOUBLE * (single_columns == 0) + _SINGLE * (single_columns == dim))
    matrix = np.column_stack(
        [kind, n_rows, fit.log_weights, low, high, means, fit.precisions.reshape(len(kind), -1)]
    )
    for sample, facts, index in zip(samples, matrix, indices, strict=True):
        # A view would keep the whole matrix alive for as long as the sample recurs.
        sample.survey = Survey(facts.copy(), index)


def _is_well_scaled(low: Floats, high: Floats) -> Mask:
    """With a margin, so that it also holds for the pooled range of samples that overlap."""
    with np.errstate(over="ignore"):
        extent = high - low
    is_safe = (extent > 2.0**-SAFE_EXPONENT) & (extent < 2.0 ** (SAFE_EXPONENT - 1))
    return np.all(is_safe & (np.abs(low) / FAR <= extent), axis=1)


def _is_clean(facts: _Facts, x: Indices, y: Indices) -> Mask:
    overlap = np.all((facts.low[x] < facts.high[y]) & (facts.low[y] < facts.high[x]), axis=1)
    # Either sample's scatter is below the pooled one, so each bounds the distance of the means.
    step = facts.means[x] - facts.means[y]
    bounds = [
        np.einsum("pi,pij,pj->p", step, facts.precisions[side], step) / facts.n_rows[side]
        for side in (x, y)
    ]
    is_near = np.minimum(*bounds) * (facts.n_rows[x] + facts.n_rows[y]) < DISTANT_SQUARED
    return (facts.kind[x] != _UNFIT) & (facts.kind[x] == facts.kind[y]) & overlap & is_near
