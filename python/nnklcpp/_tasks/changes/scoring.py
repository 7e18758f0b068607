"""The divergence between the two windows of many pairs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnklcpp import _core
from nnklcpp._estimators.neighbours import pair_means
from nnklcpp._measures.driver import estimate
from nnklcpp._measures.measures import KL
from nnklcpp._models.parametric.gaussian import gaussians
from nnklcpp._preprocess.scaling import check_finite
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.search import query_seconds
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.changes.series import Series

# Windows are copied out of the series this many values at a time, which bounds the memory.
_BATCH_VALUES = 1 << 18
# A dearer pair goes through the estimator's own loop, which Ctrl-C can stop halfway.
_MAX_BULK_SECONDS = 0.5


def score_positions(
    series: Series, positions: Indices, symmetric: bool, settings: Settings
) -> Floats:
    """The score between the windows before and after each position."""
    return score_pairs(
        series, len(positions), lambda at: series.rows_around(positions[at]), symmetric, settings
    )


def score_pairs(
    series: Series,
    count: int,
    pair_rows: Callable[[slice], Indices],
    symmetric: bool,
    settings: Settings,
) -> Floats:
    """Score `count` pairs; `pair_rows` gives the row numbers of some, in shape (n, 2, window)."""
    scores = np.zeros(count)
    if not series.dim:
        return scores
    seconds = _pair_seconds(series.window, series.dim, settings)
    score, threads = _score_in_core, settings.threads
    if settings.method != "gaussian" and (
        settings.method not in ("nn", "nng") or seconds > _MAX_BULK_SECONDS
    ):
        score, threads, seconds = _score_one_by_one, 1, 1.0
    batch = threads * max(1, _BATCH_VALUES // (2 * series.window * series.dim * threads))
    rows = series.rows
    for chunk in chunks(count, threads, seconds, progress=settings.progress, unit="window"):
        for start in range(chunk.start, chunk.stop, batch):
            at = slice(start, min(start + batch, chunk.stop))
            scores[at] = score(rows[pair_rows(at)], symmetric, settings)
    return check_finite(scores)


def _score_in_core(pairs: Floats, symmetric: bool, settings: Settings) -> Floats:
    count, _, window, dim = pairs.shape
    own, sizes = np.arange(0, 2 * count, 2 - symmetric), np.full(2 * count, window)
    other, rows = own ^ 1, pairs.reshape(-1, dim)
    if settings.method != "gaussian":
        values, _ = pair_means(rows, sizes, np.column_stack([own, other, other + 1]), settings)
        return values.reshape(count, -1).sum(axis=1)
    means, covariances = _core.sample_moments(rows, np.append(0, sizes.cumsum()), settings.threads)
    fit, gaps = gaussians(means, covariances, sizes), means[own] - means[other]
    # Eq. 2, as the fitted log density ratio's mean over a window.
    values = np.einsum("cij,cij->c", fit.precisions[other] - fit.precisions[own], covariances[own])
    values += np.einsum("ci,cij,cj->c", gaps, fit.precisions[other], gaps)
    values = values / 2 + fit.log_weights[own] - fit.log_weights[other]
    return values.reshape(count, -1).sum(axis=1)


def _score_one_by_one(pairs: Floats, symmetric: bool, settings: Settings) -> Floats:
    settings = replace(settings, progress=False, ties="auto")
    scores = np.empty(len(pairs))
    # Windows that lie apart, or whose rows depend on each other, are what a series is made of.
    with collect_warnings():
        for at, pair in enumerate(pairs):
            tables = [Table(rows, "a window of series", None, None, len(rows)) for rows in pair]
            scores[at] = estimate(KL, tables, settings).value
            if symmetric:
                scores[at] += estimate(KL, tables[::-1], settings).value
    return scores


def _pair_seconds(window: int, dim: int, settings: Settings) -> float:
    """A pessimistic cost of both directions of one pair, in the core."""
    local = settings.method != "nn"
    return 2 * window * query_seconds(2 * window, dim, settings.k or 1, local=local)
