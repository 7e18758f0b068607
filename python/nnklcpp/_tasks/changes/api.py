"""The public functions of change detection."""

from typing import Any

import numpy as np

from nnklcpp._runtime.options import check_integer, check_real
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices, Seed
from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.options import TableOptions
from nnklcpp._tasks.changes.options import SEGMENTS, ChangeOptions, read_change_options
from nnklcpp._tasks.changes.results import ChangePoints, ChangeScores, Detection
from nnklcpp._tasks.changes.scoring import score_positions, window_settings
from nnklcpp._tasks.changes.segments import detect_by_segments
from nnklcpp._tasks.changes.series import Series, prepare_series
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
    ignore: Any = None,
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
    ignore : column name or list of them, optional
        Columns to leave out; positions, for an array. Times and identifiers are left out anyway,
        with a warning, unless this is False.
    k, regularization, df, ties, nan_policy, n_jobs, rng, progress
        As in `kl_divergence`. Omitted rows close up, and positions still count them.

    Returns
    -------
    ChangeScores

    Raises
    ------
    ValueError
        If the series is shorter than two windows, or its times do not ascend.

    Warns
    -----
    NNKLWarning
        If the windows are too short for their width, or columns are left out.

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
    step = check_integer(step, "step")
    options = read_change_options(
        method=method,
        window=window,
        embed=embed,
        symmetric=symmetric,
        standardize=standardize,
        k=k,
        regularization=regularization,
        df=df,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    prepared = prepare_series(series, TableOptions(nan_policy=nan_policy, ignore=ignore), options)
    if options.by_segments:
        settings = options.settings
        detection = detect_by_segments(prepared, settings, -np.log(_ALPHA), None)
        positions = detection.positions[::step]
        scores = detection.scores[::step]
    else:
        settings = window_settings(prepared, options)
        positions = np.array(prepared.positions[::step])
        scores = score_positions(prepared, positions, options.symmetric, settings)
    return _describe(prepared, positions, scores, options, settings)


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
    ignore: Any = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> ChangePoints:
    """Find where the level, trend, distribution or dynamics of a series change, if anywhere.

    By default the series is split again and again, wherever ranks, a fitted line, a jump, rare
    events or a graph of nearest neighbours show a significant change (``method="segments"``). With
    `window`, or any other option of `change_scores`' sliding windows, the changes are the peaks of
    those scores that exceed a resampled threshold and that the same tests confirm.

    Parameters
    ----------
    series : array_like or data frame, shape (n,) or (n, channels)
        One time step a row, in time order. Times may be uneven and have gaps. They are taken from a
        pandas index or from a column, which is then not searched.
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
    ignore, ties, nan_policy, n_jobs, rng, progress
        As in `change_scores`.

    Returns
    -------
    ChangePoints

    Raises
    ------
    ValueError
        If the series has fewer than 12 rows or is shorter than two sliding windows, or its times
        do not ascend.

    Warns
    -----
    UnreliableEstimateWarning
        If the series wanders like a random walk between its changes, or has no room for
        `n_changes`.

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
    needed = -np.log(check_real(alpha, "alpha", 0, 1))
    options = read_change_options(
        method=method,
        window=window,
        embed=embed,
        symmetric=symmetric,
        standardize=standardize,
        k=k,
        regularization=regularization,
        df=df,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
        prefers_segments=step is None,
    )
    if options.by_segments and step is not None:
        raise ValueError(f'step={step} does not apply to method="{SEGMENTS}"; leave it out')
    prepared = prepare_series(series, TableOptions(nan_policy=nan_policy, ignore=ignore), options)
    if options.by_segments:
        settings = options.settings
        detection = detect_by_segments(prepared, settings, needed, n_changes)
    else:
        settings = window_settings(prepared, options)
        detection = detect_by_windows(prepared, settings, needed, n_changes, step, symmetric)
    _warn_of_faults(detection, prepared.window, n_changes, step)

    points = np.array([split.position for split in detection.splits], dtype=np.int64)
    rejected = detection.rejected
    return ChangePoints(
        **vars(_describe(prepared, detection.positions, detection.scores, options, settings)),
        change_points=prepared.input_positions(points),
        change_times=prepared.times(points),
        threshold=float(detection.threshold) if n_changes is None else None,
        pvalues=np.array([split.pvalue for split in detection.splits]),
        rejected_point=prepared.table.input_row(rejected.position) if rejected else None,
        rejected_pvalue=rejected.pvalue if rejected else None,
    )


def _describe(
    series: Series, positions: Indices, scores: Floats, options: ChangeOptions, settings: Settings
) -> ChangeScores:
    return ChangeScores(
        positions=series.input_positions(positions),
        scores=scores,
        times=series.times(positions),
        window=series.window,
        embed=series.embed,
        method=SEGMENTS if options.by_segments else settings.method,
        k=settings.k,
        standardize=options.standardize,
        columns=series.table.input_columns,
    )


def _warn_of_faults(
    detection: Detection, window: int, wanted: int | None, step: int | None
) -> None:
    messages = []
    if step is not None and step > window:
        messages.append(
            f"step={step} is longer than the window ({window}), so changes between the scored "
            "positions are missed; pass a smaller step or a longer window"
        )
    if wanted is not None and len(detection.splits) < wanted:
        messages.append(
            f"n_changes={wanted}, but there is room for only {len(detection.splits)} with "
            f"window={window}; pass a smaller window to find more"
        )
    if wanted is None and any(split.wanders for split in detection.splits):
        messages.append(
            "series follows a curved trend or wanders like a random walk, so some change points "
            "only mark its largest jumps and bends, and their p-values are too small; to look for "
            "changes in how it moves, pass its differences"
        )
    for message in messages:
        warn(message)
