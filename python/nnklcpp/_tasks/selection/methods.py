"""The table of selection methods, and the checks of the options that go with each."""

from dataclasses import replace
from typing import Any

from nnklcpp._estimators.methods import methods_with, read_settings
from nnklcpp._runtime.options import check_choice, make_generator
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Indices
from nnklcpp._tasks.selection.baselines import Mimr, TScore
from nnklcpp._tasks.selection.criterion import Criterion
from nnklcpp._tasks.selection.hybrid import MAX_VOTING_ROWS, Hybrid
from nnklcpp._tasks.selection.information import CoreInformation, LoopedInformation

CRITERIA: dict[str, type[Criterion]] = {
    "hybrid": Hybrid,
    **dict.fromkeys(methods_with("class_terms"), LoopedInformation),
    "nn": CoreInformation,
    "nng": CoreInformation,
    "tscore": TScore,
    "mimr": Mimr,
}
AUTO = "hybrid"


def read_selection_settings(*, method: Any, **options: Any) -> Settings:
    """Check the options. The `k` of "hybrid" stays None if it is left to the data."""
    name = check_choice(method, "method", ("auto", *CRITERIA))
    name = AUTO if name == "auto" else name
    if name in methods_with("class_terms"):
        settings = read_settings(needs="class_terms", method=name, **options)
    else:
        for option in ("regularization", "df", *["k"] * (name != "hybrid")):
            if options.get(option) is not None:
                raise ValueError(
                    f'{option}={options[option]!r} does not apply to method="{method}"; leave it '
                    'out, or use a method that takes it, such as "nns"'
                )
        settings = read_settings(needs="class_terms", method="nn", **options)
        settings = replace(settings, method=name, k=options.get("k") and settings.k)
    if isinstance(settings.rng, int):
        return settings
    # Candidates are compared on the same random numbers.
    return replace(settings, rng=int(make_generator(settings.rng).integers(2**63)))


def exceeded_k_limit(settings: Settings, sizes: Indices) -> int | None:
    """The largest `k` that classes of these sizes allow, if `settings.k` is above it."""
    if settings.k is None or settings.fewest_rows is not None:
        return None
    # Votes come from all classes, but Eq. 34 also searches a row's own.
    rows = min(sizes.sum(), MAX_VOTING_ROWS) if settings.method == "hybrid" else sizes.min()
    return int(rows) - 1 if settings.k >= rows else None
