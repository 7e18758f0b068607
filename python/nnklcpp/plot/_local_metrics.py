"""The local metrics as ellipses over two-dimensional data."""

from typing import Any

import numpy as np

from nnklcpp._display.canvas import as_text, axes_or_new, pyplot
from nnklcpp._measures import metrics as _metrics
from nnklcpp._runtime.options import check_integer
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import read_samples

# In shares of the data's extent: the radius of a round ellipse, and the reach of a thin one.
_RADIUS = 0.025
_MAX_REACH = 0.08


def local_metrics(x: Any, y: Any, *, n_ellipses: int = 40, ax: Any = None, **options: Any) -> Any:
    """Draw two samples of two columns, and around some rows of x a ball of that row's metric.

    Neighbours are sought further along an ellipse's long axis. Only shapes and directions carry
    meaning, not sizes.

    Parameters
    ----------
    x, y : array_like or data frame
        The two samples.
    n_ellipses : int
        The most rows that get an ellipse. They are spread evenly over x.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    **options
        Passed to `nnklcpp.local_metrics`, such as ``method="nns"``.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> x, y = np.random.default_rng(0).normal(size=(2, 300, 2))
    >>> ax = nk.plot.local_metrics(x, y + 1, n_ellipses=25)
    >>> len(ax.patches)
    25
    """
    pyplot()
    from matplotlib.patches import Ellipse

    n_ellipses = check_integer(n_ellipses, "n_ellipses")
    reading = TableOptions(
        nan_policy=options.get("nan_policy", "raise"),
        ignore=options.get("ignore"),
        block=None,
        max_rows=None,
    )
    own, other = read_samples({"x": x, "y": y}, reading)
    if own.rows.shape[1] != 2:
        raise ValueError(f"ellipses need 2 columns, but x has {own.rows.shape[1]}; select two")
    if own.is_mixed:
        coded = own.describe_columns(sorted((*own.levels, *own.stand_ins)))
        raise ValueError(
            f"ellipses need numbers, but there are categories or missing values in {coded}; "
            'select numeric columns, and pass nan_policy="omit"'
        )
    metrics = _metrics.local_metrics(x, y, **options)
    metrics = metrics[own.input_rows]
    extent = np.ptp(np.vstack([own.rows, other.rows]), axis=0)

    ax = axes_or_new(ax)
    for table, colour in ((own, "C0"), (other, "C1")):
        ax.scatter(*table.rows.T, s=8, color=colour, alpha=0.5, lw=0, label=table.argument)
    # A dropped column leaves metrics that have no ellipse.
    if metrics[0].diagonal().all():
        for row in _spread_rows(own.rows / extent, n_ellipses):
            width, height, angle = _ellipse(metrics[row], extent)
            ax.add_patch(Ellipse(own.rows[row], width, height, angle=angle, fill=False, lw=0.9))
    names = own.names or ("column 0", "column 1")
    ax.set(xlabel=as_text(names[0]), ylabel=as_text(names[1]))
    ax.legend(markerscale=2)
    return ax


def _spread_rows(points: Floats, count: int) -> list[int]:
    """Rows that each lie furthest from those before, so that few ellipses overlap."""
    gaps = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    chosen, gaps = [int(gaps.argmin())], np.full(len(points), np.inf)
    while len(chosen) < count:
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
        if not gaps.any():
            break
        chosen.append(int(gaps.argmax()))
    return chosen


def _ellipse(metric: Floats, extent: Floats) -> tuple[float, float, float]:
    """The width, height and angle in degrees of a level set of the metric."""
    values, vectors = np.linalg.eigh(metric)
    radii = np.maximum(values / values[1], np.finfo(np.float64).eps) ** -0.5
    unit = np.sqrt(extent).prod()
    radii *= _RADIUS * unit / np.sqrt(radii.prod())
    reach = np.linalg.norm(vectors * radii / extent[:, None], axis=1).max()
    width, height = 2 * radii * min(1, _MAX_REACH / reach)
    return width, height, np.degrees(np.arctan2(vectors[1, 0], vectors[0, 0]))
