"""The score of a selection as its columns are added."""

from typing import Any

import numpy as np

from nnklcpp._display.canvas import as_text, axes_or_new
from nnklcpp._tasks.selection import SelectionResult

_SCORE_NAMES = {"tscore": "t-score of the column", "mimr": "mIMR score of the column"}
_MAX_NAMED = 40


def selection_path(result: Any, *, ax: Any = None) -> Any:
    """Draw the score after each step of a selection, with the column that the step added.

    Where the path levels off, further columns add nothing that the rows can show.

    Parameters
    ----------
    result : SelectionResult or fitted JSFeatureSelector
        The selection. Beyond 40 columns, steps are numbered instead of named.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import nnklcpp as nk
    >>> from sklearn.datasets import load_wine
    >>> x, labels = load_wine(return_X_y=True, as_frame=True)
    >>> ax = nk.plot.selection_path(nk.select_features(x, labels, n_features=5))
    >>> ax.get_xticklabels()[0].get_text()
    'flavanoids'
    """
    result = getattr(result, "result_", result)
    if not isinstance(result, SelectionResult):
        raise TypeError(
            "result must come from select_features, or be a fitted JSFeatureSelector; got "
            f"{result!r:.60}"
        )
    ax = axes_or_new(ax)
    steps = np.arange(1, len(result.scores) + 1)
    ax.plot(steps, result.scores, marker="o", markersize=4, label=result.method)
    ax.axhline(0, color="0.6", linewidth=0.8)
    ax.set(xlabel="columns chosen", ylabel=_SCORE_NAMES.get(result.method, "information (nats)"))
    if len(steps) <= _MAX_NAMED:
        names = [as_text(label) for label in result.labels]
        ax.set_xticks(steps, names, rotation=40, ha="right", rotation_mode="anchor")
        ax.set_xlabel("column added")
    return ax
