"""The validated options of one call, and what an estimator gives back."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from nnklcpp._runtime.types import Floats, Indices, Seed


class ModelFamily(Enum):
    """The parametric models from which the paper's methods build their local metrics."""

    GAUSSIAN = auto()
    STUDENT = auto()
    MIXTURE = auto()


@dataclass(frozen=True)
class Settings:
    """`method` is never "auto", and `k` is None only for methods that take no neighbours."""

    method: str
    k: int | None
    regularization: float
    df: float | None
    ties: str
    rng: Seed
    threads: int
    progress: bool
    confidence_level: float | None = None
    n_components: int | str | None = None
    fewest_rows: int | None = None  # for an estimator whose need does not follow from k
    client: Any = None  # of a Dask cluster; `threads` are then those of each task
    metric_model: ModelFamily | None = None  # that of the method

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
    """A term for each prepared row of the first sample, and facts about the fit.

    Attributes
    ----------
    diagnostics
        For the user alone: nothing is computed from them.
    correction
        What the terms' mean holds to make up for the fit's own noise. It widens an interval.
    unexplained_score
        The evidence, in standard deviations, that the fit has missed something.
    """

    terms: Floats
    diagnostics: dict[str, Any]
    correction: float = 0.0
    unexplained_score: float = 0.0

    def of_first_sample(self) -> "ClassEstimate":
        """The same in the form that serves any number of samples."""
        return ClassEstimate(
            [self.terms], self.diagnostics, self.correction, self.unexplained_score
        )


class ClassEstimate(NamedTuple):
    """The same for each sample.

    Attributes
    ----------
    noise
        How far from 0 equal distributions would come out.
    records, plain_points
        What an interval would else prepare again: the rows' record numbers, and the prepared
        points if they are the rows themselves, numeric, unweighted and independent.
    """

    terms: list[Floats]
    diagnostics: dict[str, Any]
    correction: float = 0.0
    unexplained_score: float = 0.0
    noise: float = 0.0
    records: list[Indices] | None = None
    plain_points: list[Floats] | None = None

    def reporting(self, diagnostics: dict[str, Any]) -> "ClassEstimate":
        """The same with further diagnostics."""
        return self._replace(diagnostics=self.diagnostics | diagnostics)
