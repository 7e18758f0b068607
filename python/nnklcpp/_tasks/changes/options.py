"""The checked options that both public functions share."""

from dataclasses import dataclass
from typing import Any

from nnklcpp._estimators.methods import METHODS, read_settings
from nnklcpp._runtime.options import check_choice, check_flag, check_integer
from nnklcpp._runtime.settings import Settings
from nnklcpp._tasks.changes.defaults import GRAPH_K, METRIC_METHOD, PLAIN_METHOD

SEGMENTS = "segments"


@dataclass(frozen=True)
class ChangeOptions:
    """How to search a series. `window` and `embed` are None if they are left to the data.

    Attributes
    ----------
    settings
        Of the estimator that compares two windows. For segments, of the graph's neighbour search.
    by_segments
        Whether the series is cut into segments, instead of being scored by sliding windows.
    picks_method, picks_k
        Whether the estimator, and its `k`, are still to be suited to the size of the windows.
    """

    settings: Settings
    by_segments: bool
    picks_method: bool
    picks_k: bool
    window: int | None
    embed: int | None
    symmetric: bool
    standardize: bool


def read_change_options(
    *,
    method: Any,
    window: Any,
    embed: Any,
    symmetric: Any,
    standardize: Any,
    k: Any,
    regularization: Any,
    df: Any,
    ties: Any,
    n_jobs: Any,
    rng: Any,
    progress: Any,
    prefers_segments: bool = False,
) -> ChangeOptions:
    """With `prefers_segments`, "auto" means those unless an option of the windows is given."""
    method = check_choice(method, "method", ("auto", SEGMENTS, *METHODS))
    symmetric = check_flag(symmetric, "symmetric")
    is_named = method in METHODS
    standardize = not is_named if standardize is None else check_flag(standardize, "standardize")
    by_segments = method == SEGMENTS
    if prefers_segments and not is_named and symmetric and standardize:
        by_segments |= all(option is None for option in (window, embed, k, regularization, df))

    estimator = method if is_named else METRIC_METHOD
    if by_segments:
        if regularization is not None or df is not None or not symmetric:
            raise ValueError(
                f'regularization, df and symmetric do not apply to method="{SEGMENTS}"; leave '
                "them out"
            )
        estimator = PLAIN_METHOD
    settings = read_settings(
        method=estimator,
        k=GRAPH_K if by_segments and k is None else k,
        regularization=regularization,
        df=df,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    picks_method = not (is_named or by_segments)
    return ChangeOptions(
        settings=settings,
        by_segments=by_segments,
        picks_method=picks_method,
        picks_k=picks_method and k is None,
        window=None if window is None else check_integer(window, "window", 2),
        embed=None if embed is None else check_integer(embed, "embed"),
        symmetric=symmetric,
        standardize=standardize,
    )
