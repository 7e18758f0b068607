"""The table of selection methods, and the checked options of one call."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from nnklcpp._estimators.methods import METHODS, methods_with, read_settings
from nnklcpp._runtime.options import check_choice, make_generator
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Indices
from nnklcpp._tasks.selection.baselines import by_mimr, by_t_score
from nnklcpp._tasks.selection.hybrid import MAX_VOTING_ROWS, by_hybrid
from nnklcpp._tasks.selection.information import by_information
from nnklcpp._tasks.selection.search import Choices, ForwardSearch


@dataclass(frozen=True)
class SelectionMethod:
    """How columns are chosen.

    Attributes
    ----------
    is_estimator
        Whether it maximises the estimate of the method of `mutual_information` with its name.
    scores_sets
        Whether a score is of all the columns so far, and not of the last one alone.
    votes
        Whether neighbours vote on a row's class. A class may then have one row, and dependent rows
        cost no more time than others.
    """

    name: str
    choose: Callable[[ForwardSearch], Choices]
    is_estimator: bool = False
    scores_sets: bool = True
    votes: bool = False

    @property
    def max_features(self) -> float:
        return METHODS[self.name].max_columns if self.is_estimator else float("inf")

    def exceeded_k_limit(self, settings: Settings, class_sizes: Indices) -> int | None:
        """The largest `k` that classes of these sizes allow, if `settings.k` is above it."""
        if settings.k is None or settings.fewest_rows is not None:
            return None
        rows = min(class_sizes.sum(), MAX_VOTING_ROWS) if self.votes else class_sizes.min()
        return int(rows) - 1 if settings.k >= rows else None


_HYBRID = SelectionMethod("hybrid", by_hybrid, votes=True)
_METHODS = {
    "auto": _HYBRID,
    "hybrid": _HYBRID,
    **{
        name: SelectionMethod(name, by_information, is_estimator=True)
        for name in methods_with("class_terms")
    },
    "tscore": SelectionMethod("tscore", by_t_score, scores_sets=False),
    "mimr": SelectionMethod("mimr", by_mimr, scores_sets=False),
}


def read_selection_options(
    *,
    method: Any,
    k: Any,
    regularization: Any,
    df: Any,
    ties: Any,
    n_jobs: Any,
    rng: Any,
    progress: Any,
) -> tuple[SelectionMethod, Settings]:
    """Check the options. The default method's `k` stays None if it is left to the data."""
    chosen = _METHODS[check_choice(method, "method", tuple(_METHODS))]
    if not chosen.is_estimator:
        unused = {"regularization": regularization, "df": df, "k": None if chosen.votes else k}
        for option, value in unused.items():
            if value is not None:
                raise ValueError(
                    f'{option}={value!r} does not apply to method="{method}"; leave it out, or use '
                    'a method that takes it, such as "nns"'
                )
    settings = read_settings(
        needs="class_terms",
        method=chosen.name if chosen.is_estimator else "nn",
        k=k,
        regularization=regularization,
        df=df,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    if k is None and not chosen.is_estimator:
        settings = replace(settings, k=None)
    if not isinstance(settings.rng, int):  # Candidates are compared on the same random numbers.
        settings = replace(settings, rng=int(make_generator(settings.rng).integers(2**63)))
    return chosen, settings
