"""What `compare_columns` returns."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats, Indices

_MAX_PRINTED = 30


@public
@dataclass(frozen=True, eq=False)
class ColumnComparison:
    """How each column, and each row, differs between two samples. It prints as a ranked table.

    Attributes
    ----------
    names : list
        The column names, or positions for arrays. The next three arrays follow this order.
    marginal : ndarray
        Each column's own divergence.
    unique : ndarray
        The joint divergence less the divergence without the column. It also shows a change in how
        the column goes with the others. Columns that repeat each other have none.
    pvalues : ndarray
        For the hypothesis that the column's own law is unchanged, adjusted for the number of
        columns: all unchanged columns stay above a level together, with that confidence.
    joint, joint_pvalue : float
        The divergence of all columns together, and the p-value of `two_sample_test` for them.
    x_scores, y_scores : ndarray
        For each row, a smoothed log ratio of its own sample's density to the other's. The highest
        are the rows that the other sample explains least. An omitted row has NaN.
    measure, method : str
        The divergence, and the estimator that was used.
    """

    names: list[Hashable]
    marginal: Floats
    unique: Floats
    pvalues: Floats
    joint: float
    joint_pvalue: float
    x_scores: Floats
    y_scores: Floats
    measure: str
    method: str
    _ranking: Indices | None = None  # which pickles of the first release lack

    @property
    def ranking(self) -> Indices:
        """The columns' positions, the strongest evidence of a change first."""
        if self._ranking is not None:
            return self._ranking
        return np.argsort(-(self.marginal + self.unique), kind="stable")

    @property
    def _unit(self) -> str:
        return "" if self.measure in ("hellinger", "tv") else " nats"

    def to_frame(self) -> Any:
        """The ranked table as a pandas data frame."""
        import pandas as pd

        columns = {"marginal": self.marginal, "unique": self.unique, "pvalue": self.pvalues}
        index = pd.Index(self.names, name="column", tupleize_cols=False)
        return pd.DataFrame(columns, index=index).iloc[self.ranking]

    def plot(self, **options: Any) -> Any:
        """Draw the ranked table by `nnklcpp.plot.compare_columns`, and return the axes."""
        from nnklcpp.plot import compare_columns

        return compare_columns(self, **options)

    def __repr__(self) -> str:
        shown = self.ranking[:_MAX_PRINTED]
        width = max(len("column"), *(len(str(self.names[j])) for j in shown))
        lines = [
            f"{self.measure.upper()} of all columns: {self.joint:z.3f}{self._unit} "
            f"(p = {self.joint_pvalue:.3g}, method={self.method!r})",
            f"{'column':{width}}  marginal    unique   p-value",
        ]
        lines += [
            f"{self.names[j]!s:{width}}{self.marginal[j]:z10.3f}{self.unique[j]:z10.3f}"
            f"{self.pvalues[j]:10.3g}"
            for j in shown
        ]
        if rest := len(self.names) - len(shown):
            lines.append(f"and {rest} more; to_frame() has them all")
        return "\n".join(lines)
