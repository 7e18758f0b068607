"""The paper's local metrics, for inspection."""

from typing import Any

import numpy as np

from nnklcpp import _core
from nnklcpp._estimators.methods import methods_with, prepare_for, read_settings
from nnklcpp._estimators.sample_models import metric_models
from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.process import enough_memory
from nnklcpp._runtime.search import metric_seconds
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Seed
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import read_samples


def local_metrics(
    x: Any,
    y: Any,
    *,
    method: str = "nng",
    regularization: float | None = None,
    df: float | None = None,
    ignore: Any = None,
    n_components: int | str | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> Floats:
    """The metric A (Equation 28) under which `kl_divergence` searches from each row of x.

    Parameters
    ----------
    x, y : array_like or data frame, of shapes (n, D) and (m, D)
        The two samples.
    method : {"nng", "nns", "nngm", "nn"}
        The models that the metrics are built from; "nn" has none, and gives the identity.
    regularization, df, ignore, n_components, ties, nan_policy, n_jobs, rng, progress
        As in `kl_divergence`.

    Returns
    -------
    ndarray of shape (n, D, D)
        In the columns and units of x, each with determinant 1. Dropped columns hold zeros, and
        omitted rows NaN. Ignored columns have no axis, and with `n_components` the axes are the
        components. A category column stands for its spread codes, and missing values kept as a
        category add a last axis.

    Raises
    ------
    TypeError, ValueError
        As `kl_divergence` does, and if the result would not fit in memory.

    Warns
    -----
    NNKLWarning
        If columns are dropped, or rows are few or depend on each other.

    References
    ----------
    Noh et al., AISTATS 2014, section 2.

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> x, y = np.random.default_rng(0).normal(size=(2, 100, 3))
    >>> metrics = nk.local_metrics(x, y + 1)
    >>> metrics.shape, bool(np.allclose(np.linalg.det(metrics), 1))
    ((100, 3, 3), True)
    """
    settings = read_settings(
        method=method,
        allowed=(*methods_with("metric_model"), "nn"),
        regularization=regularization,
        df=df,
        n_components=n_components,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    options = TableOptions(nan_policy=nan_policy, ignore=ignore, block=None, max_rows=None)
    tables = read_samples({"x": x, "y": y}, options)
    prepared = prepare_for(tables, settings)
    dim, columns = prepared.width, prepared.columns
    shape = (len(prepared.points()), dim, dim)
    with enough_memory(shape, "the metrics", "pass fewer rows of x, or n_components="):
        metrics = np.zeros(shape)
        if settings.metric_model is None:
            metrics[:, columns, columns] = 1
        elif len(columns):
            _fill_metrics(metrics, prepared, settings)
        return prepared.expand(metrics)


def _fill_metrics(metrics: Floats, prepared: Prepared, settings: Settings) -> None:
    """The columns share one scale, which a determinant of 1 cancels."""
    (x, y), points, columns = prepared.samples, prepared.points(), prepared.columns
    own, other = metric_models(prepared, settings)
    models = own.to_core(), other.to_core()
    searched = np.full(len(points), float(y.size))
    if (duplicates := x.duplicates(y)) is not None:
        searched[: len(duplicates)] -= duplicates >= 0
    seconds = metric_seconds(len(columns))
    for chunk in chunks(len(points), settings.threads, seconds, progress=settings.progress):
        metrics[chunk, columns[:, None], columns] = _core.local_metrics(
            points[chunk],
            models,
            searched[chunk] / (x.size - 1),
            regularization=settings.regularization,
            threads=settings.threads,
        )
