"""What `compare_columns` returns, and its picture."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnklcpp._display.canvas import as_text, axes_or_new
from nnklcpp._measures.measures import KL, MEASURES
from nnklcpp._runtime.options import check_integer, check_real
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
        the column goes with the others. Columns that repeat each other have none. Of more than
        10 columns, this is taken among the 10 that matter most, and each of the rest has what it
        adds to those before it in `explain`'s chain rule.
    pvalues : ndarray
        For the hypothesis that the column's distribution is unchanged, adjusted for the number of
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
        return MEASURES.get(self.measure, KL).unit

    def to_frame(self) -> Any:
        """The ranked table as a pandas data frame."""
        import pandas as pd

        columns = {"marginal": self.marginal, "unique": self.unique, "pvalue": self.pvalues}
        index = pd.Index(self.names, name="column", tupleize_cols=False)
        return pd.DataFrame(columns, index=index).iloc[self.ranking]

    def plot(self, **options: Any) -> Any:
        """Draw the ranked table by `nnklcpp.plot.compare_columns`, and return the axes."""
        return compare_columns(self, **options)

    def __repr__(self) -> str:
        shown = self.ranking[:_MAX_PRINTED]
        width = max(len("column"), *(len(str(self.names[j])) for j in shown))
        joint = f"{self.joint:z.3f} {self._unit}".rstrip()
        lines = [
            f"{self.measure.upper()} of all columns: {joint} "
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


def compare_columns(
    result: ColumnComparison, *, top: int = 20, alpha: float = 0.05, ax: Any = None
) -> Any:
    """Draw each column's own divergence and its unique share, the leading columns first.

    Parameters
    ----------
    result : ColumnComparison
        What `nnklcpp.compare_columns` returned.
    top : int
        The most columns to show.
    alpha : float
        Columns whose adjusted p-value is at most this get a star.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> x, y = np.random.default_rng(0).normal(size=(2, 200, 3))
    >>> ax = nk.plot.compare_columns(nk.compare_columns(x, y + [0, 2, 0]))
    >>> ax.get_yticklabels()[0].get_text()
    '* 1'
    """
    if not isinstance(result, ColumnComparison):
        raise TypeError(
            f"result must be what nnklcpp.compare_columns returns; got {type(result).__name__}"
        )
    shown = result.ranking[: check_integer(top, "top")]
    is_changed = result.pvalues <= check_real(alpha, "alpha", 0, 1)
    ax = axes_or_new(ax, figsize=(6.4, 1.4 + 0.35 * len(shown)))
    places = np.arange(len(shown))
    ax.barh(places - 0.2, result.marginal[shown], height=0.4, label="the column alone")
    ax.barh(places + 0.2, result.unique[shown], height=0.4, label="its unique share")
    ax.axvline(0, color="black", lw=0.8)
    ax.set_yticks(places, ["* " * int(is_changed[j]) + as_text(result.names[j]) for j in shown])
    ax.set_ylim(len(shown) - 0.4, -0.6)
    unit = result._unit and f" in {result._unit}"
    ax.set_xlabel(f"{result.measure.upper()} divergence{unit} (* adjusted p ≤ {alpha:g})")
    ax.legend(loc="lower right")
    return ax
