"""What the divergence functions return."""

from dataclasses import dataclass, field
from typing import Any

from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats


@public
@dataclass(frozen=True, eq=False)
class DivergenceResult:
    """An estimate in nats. ``float(result)`` is its value.

    Attributes
    ----------
    value : float
        The raw estimate, which can be a little below zero for samples that are alike.
    pointwise : ndarray
        One term per input row, NaN for a row that was left out or has next to no weight. Their
        nanmean is `value`; with `weights`, their weighted mean is.
    method : str
        The estimator that was used; never "auto".
    k : int or None
        The neighbour orders that were used, or None for a method without neighbours.
    interval : (float, float) or None
        The confidence interval, if one was asked for.
    diagnostics : dict
        What was done to the data, and what was fitted.
    """

    value: float
    pointwise: Floats = field(repr=False)
    method: str
    k: int | None
    interval: tuple[float, float] | None = None
    diagnostics: dict[str, Any] = field(default_factory=dict, repr=False)

    def __float__(self) -> float:
        return self.value

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else repr(self)

    def __repr__(self) -> str:
        parts = [f"value={self.value:.4g}"]
        if self.interval is not None:
            parts.append("interval=({:.4g}, {:.4g})".format(*self.interval))
        return f"DivergenceResult({', '.join(parts)}, method={self.method!r}, k={self.k})"
