"""The public functions of change detection."""

from dataclasses import replace
from typing import Any

import numpy as np

from nnklcpp._estimators.methods import METHODS, read_settings, shared_options
from nnklcpp._runtime.options import check_choice, check_flag, check_integer, check_real
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices, Seed
from nnklcpp._runtime.warnings import warn
from nnklcpp._tasks.changes.defaults import AUTO_METHOD, SEGMENTS, SEGMENTS_K, auto_settings
from nnklcpp._tasks.changes.results import ChangePoints, ChangeScores, Detection
from nnklcpp._tasks.changes.scoring import score_positions
from nnklcpp._tasks.changes.segments import detect_by_segments
from nnklcpp._tasks.changes.series import Series, check_width, read_series
from nnklcpp._tasks.changes.windows import detect_by_windows

_ALPHA = 0.05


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
    series : array_like or data frame, shape (n,) or (n, channels)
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
        are much slower, so give them a larger `step`. "segments" gives the scores of the default
        `detect_changes` instead.
    standardize : bool, optional
        Scale the channels alike first. By default "auto" does, and the named methods do not.
    k, regularization, df, ties, nan_policy, n_jobs, rng, progress
        As in `kl_divergence`. Omitted rows close up, and positions still count them.

    Returns
    -------
    ChangeScores

    Raises
    ------
    ValueError
        If the series is shorter than two windows.

    Warns
    -----
    NNKLWarning
        If the windows are too short for their width, or times are dropped or do not ascend.

    See Also
    --------
    detect_changes : Find the change points.

    References
    ----------
    Noh et al., AISTATS 2014, section 3.2.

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
    prepared, settings = _read_input(locals())
    if settings.method == SEGMENTS:
        found = detect_by_segments(prepared, settings, -np.log(_ALPHA), None)
        return _describe(prepared, found.positions[::step], found.scores[::step], settings)
    positions = np.array(prepared.positions[::step])
    scores = score_positions(prepared, positions, symmetric, settings)
    return _describe(prepared, positions, scores, settings)


def detect_changes(
    series: Any,
    *,
    window: int | None = None,
    embed: int | None = None,
    n_changes: int | None = None,
    alpha: float = _ALPHA,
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
    """Find where the level, trend, distribution or dynamics of a series change, if anywhere.

    By default the series is split again and again, wherever ranks, a fitted line or a graph of
    nearest neighbours show a significant change (``method="segments"``). With `window`, or any
    other option of `change_scores`' sliding windows, the changes are the peaks of those scores
    that exceed a resampled threshold and that the same tests confirm.

    Parameters
    ----------
    series : array_like or data frame, shape (n,) or (n, channels)
        One time step a row, in time order. A pandas index gives times.
    n_changes : int, optional
        Take this many changes, the clearest, whether or not they are significant.
    alpha : float
        The approximate chance that a stationary series raises any alarm. It holds while the
        series' memory is short beside its length.
    step : int, optional
        Slide the windows by this much, by default an eighth of their length. A change point can
        still be at any position.
    window, embed, symmetric, method, k, standardize, regularization, df
        As in `change_scores`. Beside ``method="segments"``, `window` sets the finest scale that is
        searched, `embed` the longest lag among the ranks, and `k` the neighbours in the graph.
    ties, nan_policy, n_jobs, rng, progress
        As in `kl_divergence`.

    Returns
    -------
    ChangePoints

    Raises
    ------
    ValueError
        If the series has fewer than 12 rows, or is shorter than two sliding windows.

    Warns
    -----
    UnreliableEstimateWarning
        If the times do not ascend, the series wanders like a random walk between its changes, or
        it has no room for `n_changes`.

    References
    ----------
    Noh, Sugiyama, Liu, du Plessis, Park and Lee, "Bias reduction and metric learning for
    nearest-neighbor estimation of Kullback-Leibler divergence", AISTATS 2014, section 3.2.

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> series = np.random.default_rng(1).normal(size=900)
    >>> nk.detect_changes(series).change_points.tolist()
    []
    >>> series[300:600] *= 5
    >>> nk.detect_changes(series).change_points.round(-2).tolist()
    [300, 600]
    """
    n_changes = None if n_changes is None else check_integer(n_changes, "n_changes", 0)
    step = None if step is None else check_integer(step, "step")
    alpha, symmetric = check_real(alpha, "alpha", 0, 1), check_flag(symmetric, "symmetric")
    slides = any(each is not None for each in (window, embed, step, k, regularization, df))
    if isinstance(method, str) and method == "auto" and symmetric and not slides:
        method = method if standardize is False else SEGMENTS
    prepared, settings = _read_input(locals())
    if settings.method != SEGMENTS:
        found = detect_by_windows(prepared, settings, -np.log(alpha), n_changes, step, symmetric)
    elif step is None:
        found = detect_by_segments(prepared, settings, -np.log(alpha), n_changes)
    else:
        raise ValueError(f'step={step} does not apply to method="{SEGMENTS}"; leave it out')
    _warn_of_faults(found, prepared.window, n_changes, step)
    points = np.array([split.position for split in found.splits], dtype=np.int64)
    spare = found.spare
    return ChangePoints(
        **vars(_describe(prepared, found.positions, found.scores, settings)),
        change_points=prepared.input_positions(points),
        change_times=prepared.times(points),
        threshold=float(found.threshold) if n_changes is None else None,
        pvalues=np.array([split.pvalue for split in found.splits]),
        rejected_point=int(prepared.input_positions(np.array(spare.position))) if spare else None,
        rejected_pvalue=spare.pvalue if spare else None,
    )


def _read_input(arguments: dict[str, Any]) -> tuple[Series, Settings]:
    """The prepared series and the settings, from a public function's ``locals()``."""
    method = check_choice(arguments["method"], "method", ("auto", SEGMENTS, *METHODS))
    k, standardize = arguments["k"], arguments["standardize"]
    is_ours = method in ("auto", SEGMENTS)
    standardize = is_ours if standardize is None else check_flag(standardize, "standardize")
    settings = read_settings(
        **shared_options(arguments) | {"method": AUTO_METHOD if is_ours else method}
    )
    if method == SEGMENTS:
        if settings.regularization or not arguments["symmetric"]:
            raise ValueError(
                f'regularization and symmetric do not apply to method="{SEGMENTS}"; leave them out'
            )
        settings = replace(settings, method=SEGMENTS, k=SEGMENTS_K if k is None else settings.k)
    series = read_series(
        arguments["series"], arguments["window"], arguments["embed"], standardize, settings
    )
    if method == "auto":
        settings = auto_settings(settings, k, series.window, series.dim)
    if method != SEGMENTS:
        check_width(series, settings)
    return series, settings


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


def _warn_of_faults(found: Detection, window: int, wanted: int | None, step: int | None) -> None:
    messages = []
    if step is not None and step > window:
        messages.append(
            f"step={step} is longer than the window ({window}), so changes between the scored "
            "positions are missed; pass a smaller step or a longer window"
        )
    if wanted is not None and len(found.splits) < wanted:
        messages.append(
            f"n_changes={wanted}, but there is room for only {len(found.splits)} with "
            f"window={window}; pass a smaller window to find more"
        )
    if wanted is None and any(split.wanders for split in found.splits):
        messages.append(
            "series follows a curved trend or wanders like a random walk, so some change points "
            "only mark its largest jumps and bends, and their p-values are too small; to look for "
            "changes in how it moves, pass its differences"
        )
    for message in messages:
        warn(message)
