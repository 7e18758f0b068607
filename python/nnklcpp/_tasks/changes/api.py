"""The public functions of change detection."""

from dataclasses import replace
from typing import Any

import numpy as np

from nnklcpp._estimators.methods import read_settings
from nnklcpp._runtime.options import check_flag, check_integer, check_real
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices, Seed
from nnklcpp._runtime.warnings import UnreliableEstimateWarning, warn
from nnklcpp._tasks.changes.defaults import AUTO_METHOD, auto_settings
from nnklcpp._tasks.changes.detection import Search, View, best_search
from nnklcpp._tasks.changes.locate import locate_changes
from nnklcpp._tasks.changes.results import ChangePoints, ChangeScores
from nnklcpp._tasks.changes.scoring import score_positions
from nnklcpp._tasks.changes.series import Series, check_width, read_series, shorten_window


def change_scores(
    series: Any,
    *,
    window: int | None = None,
    embed: int | None = None,
    step: int = 1,
    symmetric: bool = True,
    method: str = "auto",
    k: int | None = None,
    standardize: bool | None = None,
    regularization: float | None = None,
    df: float | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> ChangeScores:
    """Score each position of a series by the KL divergence of the windows before and after it.

    `embed` consecutive observations make one row. The score at position t + window + embed
    compares the `window` rows that start at t with those that start at that position.

    Parameters
    ----------
    series : array_like or data frame
        One time step a row and one channel a column, in time order. A pandas index gives times.
    window : int, optional
        The rows on each side. Longer windows see weaker changes, but not changes that are less
        than a window apart. The default is 3 times the root of the length, at most a sixth of
        the length, and from 10 to 1,000.
    embed : int, optional
        The observations in a row: 1 compares only their distribution, and more also the dynamics.
        The default gives up to 10 values a row if the series shows dynamics, and else about 3.
    step : int
        Score every `step`-th position.
    symmetric : bool
        Add KL(after || before) to KL(before || after). The paper takes only the latter.
    method : str
        Any method of `kl_divergence`; "nng" is the paper's. "auto" is "nng" with k=8, or "nn"
        on wide rows. Methods other than "nn", "nng" and "gaussian" take one window at a time and
        are much slower, so give them a larger `step`.
    standardize : bool, optional
        Scale the channels alike first. By default "auto" does, and the named methods do not.
    k, regularization, df, ties, nan_policy, n_jobs, rng, progress
        As in `kl_divergence`. Omitted rows close up, and positions still count them.

    Returns
    -------
    ChangeScores

    See Also
    --------
    detect_changes : Turn the scores into change points.

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> series = np.random.default_rng(0).normal(size=600)
    >>> series[400:] += 4
    >>> result = nk.change_scores(series, step=5)
    >>> print(round(result.positions[result.scores.argmax()], -2))
    400
    """
    step, symmetric = check_integer(step, "step"), check_flag(symmetric, "symmetric")
    (embedded, settings), *_ = _read_input(
        series,
        window=window,
        embed=embed,
        method=method,
        standardize=standardize,
        k=k,
        regularization=regularization,
        df=df,
        ties=ties,
        nan_policy=nan_policy,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    positions = np.array(embedded.positions[::step])
    scores = score_positions(embedded, positions, symmetric, settings)
    return _describe(embedded, positions, scores, settings)


def detect_changes(
    series: Any,
    *,
    window: int | None = None,
    embed: int | None = None,
    n_changes: int | None = None,
    alpha: float = 0.05,
    step: int | None = None,
    symmetric: bool = True,
    method: str = "auto",
    k: int | None = None,
    standardize: bool | None = None,
    regularization: float | None = None,
    df: float | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> ChangePoints:
    """Find where the distribution or the dynamics of a series change, if anywhere.

    Changes are the peaks of `change_scores` that exceed a threshold, which is found by resampling
    blocks of the series. Each is then moved to the most likely split nearby.

    Parameters
    ----------
    series, window, embed
        As in `change_scores`. Without `window`, a third of the default is tried too, and is kept
        if it finds more changes.
    n_changes : int, optional
        Take this many peaks, the most prominent, and use no threshold.
    alpha : float
        The approximate chance that a stationary series raises any alarm. It holds while the
        series' memory is short beside the window.
    step : int, optional
        Search every `step`-th position, by default 8 to a window. A change point can still be at
        any position.
    symmetric, method, k, standardize, regularization, df, ties, nan_policy, n_jobs, rng, progress
        As in `change_scores`.

    Returns
    -------
    ChangePoints

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> series = np.random.default_rng(0).normal(size=900)
    >>> nk.detect_changes(series).change_points.tolist()
    []
    >>> series[300:600] *= 5
    >>> nk.detect_changes(series).change_points.round(-2).tolist()
    [300, 600]
    """
    n_changes = None if n_changes is None else check_integer(n_changes, "n_changes", 0)
    step = None if step is None else check_integer(step, "step")
    alpha, symmetric = check_real(alpha, "alpha", 0, 1), check_flag(symmetric, "symmetric")
    views = _read_input(
        series,
        window=window,
        embed=embed,
        method=method,
        standardize=standardize,
        k=k,
        regularization=regularization,
        df=df,
        ties=ties,
        nan_policy=nan_policy,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    if step is not None and step > views[0][0].window:
        _warn_of_long_step(step, views[0][0].window)
    search = best_search(views, step, n_changes, alpha, symmetric)
    peaks = search.significant if n_changes is None else search.peaks[:n_changes]
    if n_changes is not None and len(peaks) < n_changes:
        _warn_of_few_peaks(len(peaks), n_changes, search.series.window)
    points = locate_changes(search.series, search.positions[peaks], search.settings.threads)
    return ChangePoints(
        **vars(_describe(search.series, *_scores_with(points, search, symmetric), search.settings)),
        change_points=search.series.input_positions(points),
        change_times=search.series.times(points),
        threshold=search.threshold if n_changes is None else None,
    )


def _read_input(
    data: Any, *, window: Any, embed: Any, method: Any, standardize: Any, **options: Any
) -> list[View]:
    """The series with its window; if that was left open, also with a shorter one that fits."""
    is_auto = isinstance(method, str) and method == "auto"
    settings = read_settings(method=AUTO_METHOD if is_auto else method, **options)
    standardize = is_auto if standardize is None else check_flag(standardize, "standardize")
    series = read_series(data, window, embed, standardize, settings)
    versions = [series]
    if window is None and (short := shorten_window(series, embed is None, settings)):
        versions.append(short)
    views = [
        (
            each,
            auto_settings(settings, options["k"], each.window, each.dim) if is_auto else settings,
        )
        for each in versions
    ]
    check_width(*views[0])
    return views


def _scores_with(points: Indices, search: Search, symmetric: bool) -> tuple[Indices, Floats]:
    """The search's positions and scores, with those of the points that have room for a score."""
    room = search.series.positions
    added = np.setdiff1d(points[(points >= room.start) & (points < room.stop)], search.positions)
    scores = score_positions(
        search.series, added, symmetric, replace(search.settings, progress=False)
    )
    places = np.searchsorted(search.positions, added)
    return np.insert(search.positions, places, added), np.insert(search.scores, places, scores)


def _describe(
    series: Series, positions: Indices, scores: Floats, settings: Settings
) -> ChangeScores:
    return ChangeScores(
        positions=series.input_positions(positions),
        scores=scores,
        times=series.times(positions),
        window=series.window,
        embed=series.embed,
        method=settings.method,
        k=settings.k,
        standardize=series.is_standardized,
    )


def _warn_of_few_peaks(found: int, wanted: int, window: int) -> None:
    warn(
        UnreliableEstimateWarning(
            f"n_changes={wanted}, but the scores have only {found} peak{'s' * (found != 1)} a "
            f"window ({window}) apart; pass a smaller window to find more"
        )
    )


def _warn_of_long_step(step: int, window: int) -> None:
    warn(
        UnreliableEstimateWarning(
            f"step={step} is longer than the window ({window}), so changes between the scored "
            "positions are missed; pass a smaller step or a longer window"
        )
    )
