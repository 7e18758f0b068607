"""The matrix of all pairs of columns, as a heat map in which related columns lie together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnklcpp._display.canvas import as_text, axes_or_new
from nnklcpp._runtime.options import check_flag
from nnklcpp._runtime.types import Floats, Indices

_MOST_ANNOTATED = 12  # columns, beyond which numbers no longer fit in the cells
_MOST_NAMED = 60


def pairwise_information(
    matrix: Any, names: Sequence[Any] | None = None, *, cluster: bool = True, ax: Any = None
) -> Any:
    """Draw the information of every pair of columns.

    The diagonal is left blank. Colours follow the root of the value, as a correlation does, so
    that one strong pair does not hide the others.

    Parameters
    ----------
    matrix : array_like, shape (D, D)
        What `nnklcpp.pairwise_information` returned.
    names : sequence of length D, optional
        The columns' names, such as ``table.columns``. The default is their positions.
    cluster : bool
        Whether to put related columns next to each other, or keep their order.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> table = np.random.default_rng(0).normal(size=(300, 3)).cumsum(axis=1)
    >>> ax = nk.plot.pairwise_information(nk.pairwise_information(table), ["a", "b", "c"])
    >>> ax.get_yticklabels()[1].get_text()
    'b'
    """
    values = np.asarray(matrix, dtype=np.float64)
    is_square = values.ndim == 2 and 0 < len(values) == values.shape[1]
    if not (is_square and np.isfinite(values).all()):
        raise ValueError(
            "matrix must be square and finite, as nnklcpp.pairwise_information returns it; got "
            f"shape {values.shape}"
        )
    size = len(values)
    labels = list(range(size) if names is None else names)
    if len(labels) != size:
        raise ValueError(f"names has {len(labels)} entries for {size} columns; pass one for each")
    order = _clustered(values) if check_flag(cluster, "cluster") and size > 2 else np.arange(size)
    shown = np.ma.masked_array(values[np.ix_(order, order)].clip(min=0), np.eye(size, dtype=bool))

    side = min(3.5 + 0.3 * size, 11)
    ax = axes_or_new(ax, figsize=(side + 1, side))
    from matplotlib.colors import PowerNorm  # only now, since the axes explain a missing extra

    # The least top keeps the noise of independent columns pale.
    norm = PowerNorm(0.5, vmin=0, vmax=max(shown.filled(0).max(), 0.3))
    image = ax.imshow(shown, cmap="Blues", norm=norm)
    ax.figure.colorbar(image, ax=ax, label="mutual information in nats", shrink=0.8)
    places = np.arange(0, size, -(-size // _MOST_NAMED))
    ticks = [as_text(labels[column]) for column in order[places]]
    ax.set_xticks(places, ticks, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(places, ticks)
    if size <= _MOST_ANNOTATED:
        for (row, column), value in np.ma.ndenumerate(shown):
            colour = "white" if norm(value) > 0.6 else "black"
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, size=8)
    return ax


def _clustered(values: Floats) -> Indices:
    """The leaves of an average-linkage tree, in which more information is a shorter distance."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    distances = np.exp(-values[np.triu_indices(len(values), 1)])
    return np.asarray(leaves_list(linkage(distances, "average", optimal_ordering=True)))
