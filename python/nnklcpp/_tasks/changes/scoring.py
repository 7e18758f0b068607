"""The divergence between the two windows of many pairs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnklcpp import _core
from nnklcpp._estimators.methods import METHODS
from nnklcpp._estimators.neighbours import pair_means
from nnklcpp._measures.driver import estimate
from nnklcpp._measures.measures import KL
from nnklcpp._models.parametric.gaussian import has_few_rows
from nnklcpp._preprocess.scaling import check_finite
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.search import query_seconds
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import collect_warnings, warn
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.changes.defaults import suited_to_windows
from nnklcpp._tasks.changes.options import ChangeOptions
from nnklcpp._tasks.changes.series import Series

# Windows are copied out of the series this many values at a time, which bounds the memory.
_BATCH_VALUES = 1 << 18
# A dearer pair goes through the estimator's own loop, which Ctrl-C can stop halfway.
_MAX_BULK_SECONDS = 0.5


def window_settings(series: Series, options: ChangeOptions) -> Settings:
    """The estimator's settings. Rows that are too wide for it are refused."""
    settings = options.settings
    if options.picks_method:
        settings = suited_to_windows(settings, series.window, series.dim, options.picks_k)
    width = f"series has {series.dim} columns: its channels times embed={series.embed}"
    limit = METHODS[settings.method].max_columns
    if series.dim > limit:
        raise ValueError(
            f'{width}, but method="{settings.method}" takes at most {limit}; use a smaller embed, '
            "or reduce the dimension first"
        )
    if has_few_rows(series.window, series.dim):
        warn(
            f"{width}, so the scores of windows of only {series.window} rows are unreliable; "
            "use a longer window, a smaller embed or fewer channels"
        )
    return settings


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
    method = METHODS[settings.method]
    score = _score_in_core
    threads = settings.threads
    if not (method.kl_of_moments or (method.has_pair_loop and seconds <= _MAX_BULK_SECONDS)):
        score = _score_one_by_one
        threads = 1
        seconds = 1.0
    batch = threads * max(1, _BATCH_VALUES // (2 * series.window * series.dim * threads))
    rows = series.rows
    for chunk in chunks(count, threads, seconds, progress=settings.progress, unit="window"):
        for start in range(chunk.start, chunk.stop, batch):
            at = slice(start, min(start + batch, chunk.stop))
            scores[at] = score(rows[pair_rows(at)], symmetric, settings)
    return check_finite(scores)


def _score_in_core(pairs: Floats, symmetric: bool, settings: Settings) -> Floats:
    count, _, window, dim = pairs.shape
    rows = pairs.reshape(-1, dim)
    sizes = np.full(2 * count, window)
    first = np.arange(0, 2 * count, 1 if symmetric else 2)
    second = first ^ 1  # the other window of the same pair
    if kl_of_moments := METHODS[settings.method].kl_of_moments:
        moments = _core.sample_moments(rows, np.append(0, sizes.cumsum()), settings.threads)
        values = kl_of_moments(*moments, sizes, np.column_stack([first, second]))
    else:
        values, _ = pair_means(rows, sizes, np.column_stack([first, second, second + 1]), settings)
    return values.reshape(count, -1).sum(axis=1)


def _score_one_by_one(pairs: Floats, symmetric: bool, settings: Settings) -> Floats:
    settings = replace(settings, progress=False, ties="auto")
    scores = np.empty(len(pairs))
    # Windows that do not overlap are what a change is, and nothing to warn of.
    with collect_warnings():
        for at, pair in enumerate(pairs):
            tables = [Table(rows, "a window of series", None, None, len(rows)) for rows in pair]
            scores[at] = estimate(KL, tables, settings).value
            if symmetric:
                scores[at] += estimate(KL, tables[::-1], settings).value
    return scores


def _pair_seconds(window: int, dim: int, settings: Settings) -> float:
    """A pessimistic cost of both directions of one pair, in the core."""
    local = settings.metric_model is not None
    return 2 * window * query_seconds(2 * window, dim, settings.k or 1, local=local)
