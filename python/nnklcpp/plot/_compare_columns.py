"""The columns that differ, as ranked bars."""

from typing import Any

import numpy as np

from nnklcpp._display.canvas import as_text, axes_or_new
from nnklcpp._runtime.options import check_integer, check_real
from nnklcpp._tasks.columns import ColumnComparison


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
    unit = result._unit and f" in{result._unit}"
    ax.set_xlabel(f"{result.measure.upper()} divergence{unit} (* adjusted p ≤ {alpha:g})")
    ax.legend(loc="lower right")
    return ax
