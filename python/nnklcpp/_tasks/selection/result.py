"""What `select_features` returns."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats, Indices


@public
@dataclass(frozen=True, eq=False)
class SelectionResult:
    """The chosen columns, in the order chosen.

    Attributes
    ----------
    indices : ndarray of int
        Their positions in the input.
    names : list or None
        Their names, if the input was a data frame.
    scores : ndarray
        ``scores[i]`` estimates the mutual information, in nats, of the target and the first i + 1
        columns. It is the best of many noisy values, so it errs upwards. "tscore" and "mimr" do
        not score sets, and give the value by which column i was chosen.
    method : str
        The method that was used; never "auto".
    k : int or None
        The neighbours that were used, or None for a method without neighbours.
    diagnostics : dict
        How the target was read; its classes, or the lowest value in each of its bins; what was
        done to the rows; the number of `units` (groups or runs) if they depend on each other; the
        columns left out; and for "hybrid" what chose each column.
    """

    indices: Indices
    names: list[Hashable] | None
    scores: Floats
    method: str
    k: int | None
    diagnostics: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def labels(self) -> list[str]:
        """The columns' names as text, or else their positions."""
        return [str(label) for label in self.names or self.indices.tolist()]

    def __repr__(self) -> str:
        width = max(map(len, ["column", *self.labels]))
        lines = [f"SelectionResult(method={self.method!r}, k={self.k})"]
        lines.append(f"step  {'column':<{width}}    score")
        for step, (label, score) in enumerate(zip(self.labels, self.scores, strict=True), 1):
            lines.append(f"{step:4}  {label:<{width}}  {score:7.3f}")
        return "\n".join(lines)
