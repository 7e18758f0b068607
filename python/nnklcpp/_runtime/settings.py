"""The validated options of one call, and what an estimator gives back."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from nnklcpp._runtime.types import Floats, Seed


@dataclass(frozen=True)
class Settings:
    """`method` is never "auto", and `k` is None only for methods that take no neighbours."""

    method: str
    k: int | None
    regularization: float
    df: float | None
    ties: str
    nan_policy: str
    rng: Seed
    threads: int
    progress: bool
    block: int | str | None = None
    confidence_level: float | None = None
    n_components: int | str | None = None
    fewest_rows: int | None = None  # for an estimator whose need does not follow from k
    client: Any = None  # of a Dask cluster; `threads` are then those of each task

    @property
    def neighbours(self) -> int:
        """`k`, for the methods that have one."""
        assert self.k is not None
        return self.k

    @property
    def min_rows(self) -> int:
        """What each sample needs: a row and its neighbours."""
        return self.fewest_rows or (self.k or 1) + 1


class Estimate(NamedTuple):
    """A term for each prepared row of the first sample, and facts about the fit."""

    terms: Floats
    diagnostics: dict[str, Any]


class ClassEstimate(NamedTuple):
    """The same for each sample."""

    terms: list[Floats]
    diagnostics: dict[str, Any]
