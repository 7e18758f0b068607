"""The KL divergence of two samples."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nnklcpp._estimators.chain import split_mixed
from nnklcpp._estimators.methods import METHODS, prepare_for, read_settings
from nnklcpp._measures.interval import add_interval
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._preprocess import Prepared
from nnklcpp._preprocess.edited import warn_if_edited
from nnklcpp._preprocess.scaling import check_finite
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.settings import Estimate, Settings
from nnklcpp._runtime.types import Floats, Seed
from nnklcpp._runtime.warnings import NNKLWarning, collect_warnings, warn
from nnklcpp._tables.reading import read_tables
from nnklcpp._tables.tables import Table

Estimator = Callable[[Prepared, Settings], Estimate]
_TELLING_SHARE = 0.05  # of x's rows, below which a part hardly moves the value


def kl_divergence(
    x: Any,
    y: Any,
    *,
    method: str = "auto",
    k: int | None = None,
    regularization: float | None = None,
    df: float | None = None,
    confidence_level: float | None = None,
    n_components: int | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
    client: Any = None,
) -> DivergenceResult:
    """Estimate KL(p_x || p_y), in nats, from a sample of each.

    Parameters
    ----------
    x, y : array_like or data frame
        One observation a row; shape (n,) is one column. Frames are matched by column name,
        and their category columns by label.
    method : str
        "auto" is the best that this release has; pin ``result.method`` to keep it. It is now
        "corrected", a smooth log density ratio that neighbours' ball masses check. "nn" is the
        plain nearest-neighbour estimator (Eq. 3 of [1]_). "nng", "nns" and "nngm" search under a
        local metric (Algorithm 1) from Gaussian, Student-t or Gaussian-mixture models. "gaussian"
        is the parametric estimate (Eq. 2). "wkv", "ratio", "frisk" and "kliep" are baselines to
        compare with; "ratio" takes at most 5,000 rows of x.
    k : int, optional
        Terms are averaged over the neighbour orders 1 to `k`. The default is the method's own.
    regularization : float, optional
        For the local metrics: the floor of their eigenvalues, as a fraction of the largest. By
        default it only guards against rounding, as in the paper.
    df : float, optional
        For "nns": the degrees of freedom. By default each column's are fitted.
    confidence_level : float, optional
        Between 0 and 1, such as 0.95: also give ``result.interval``, from estimates on random
        halves of the rows. It takes about ten times as long, and presumes independent rows.
    n_components : int, optional
        For wide data such as embeddings: first project the numeric columns onto this many
        principal components of both samples together. The estimate is then of a lower bound.
    ties : {"auto", "raise"}
        Whether to resolve repeated values and rows, or to refuse them.
    nan_policy : {"raise", "omit", "category"}
        Whether to refuse rows with missing values, to drop them, or to treat missing as one more
        value of its column.
    n_jobs : int, optional
        Threads. None follows OpenMP's limit, and -1 takes all cores.
    rng : int, numpy.random.Generator or None
        The source of all randomness. The default makes a call repeat exactly.
    progress : bool
        Show a progress bar.
    client : dask.distributed.Client, optional
        Split the rows of x among this cluster's workers. Models are fitted here, and so are the
        baselines computed. `n_jobs` then counts the threads of each task, by default one.

    Returns
    -------
    DivergenceResult

    References
    ----------
    .. [1] Noh, Sugiyama, Liu, du Plessis, Park and Lee, "Bias Reduction and Metric Learning for
       Nearest-Neighbor Estimation of Kullback-Leibler Divergence", AISTATS 2014.

    Examples
    --------
    Unit Gaussians whose means are 1 apart have a divergence of 0.5.

    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> rng = np.random.default_rng(0)
    >>> x, y = rng.normal(size=(2, 20_000, 4))
    >>> print(f"{nk.kl_divergence(x, y + 0.5):.1f}")
    0.5
    """
    settings = read_settings(
        method=method,
        k=k,
        regularization=regularization,
        df=df,
        confidence_level=confidence_level,
        n_components=n_components,
        ties=ties,
        nan_policy=nan_policy,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
        client=client,
    )
    return estimate_kl(read_tables({"x": x, "y": y}, nan_policy), settings)


def estimate_kl(
    tables: list[Table],
    settings: Settings,
    estimator: Estimator | None = None,
) -> DivergenceResult:
    """Prepare two validated samples, run the method's estimator or another, and sum up."""
    prepared = prepare_for(tables, settings, blind=False)
    estimate = _chain_pointwise if prepared.tables[0].is_mixed else _pointwise
    pointwise, diagnostics = estimate(
        prepared, settings, estimator or METHODS[settings.method].estimate
    )
    kept = tables[0].kept
    result = DivergenceResult(
        value=float(np.mean(pointwise if kept is None else pointwise[kept])),
        pointwise=pointwise,
        method=settings.method,
        k=settings.k,
        diagnostics=prepared.diagnostics | diagnostics,
    )
    warn_if_edited(tables, result.value)
    return add_interval(result, tables, settings, partial(estimate_kl, estimator=estimator))


def _pointwise(
    prepared: Prepared, settings: Settings, estimator: Estimator
) -> tuple[Floats, dict[str, Any]]:
    """A term for each of the user's rows of x, and facts about the fit."""
    if len(prepared.columns):
        terms, diagnostics = estimator(prepared, settings)
    else:
        terms, diagnostics = np.zeros(len(prepared.arrays[0])), {}
    return prepared.pointwise(check_finite(terms)), diagnostics


def _chain_pointwise(
    prepared: Prepared, settings: Settings, estimator: Estimator
) -> tuple[Floats, dict[str, Any]]:
    """The same for mixed tables. The largest part's fit and doubts speak for the whole."""
    terms, parts = split_mixed(prepared, settings.min_rows)
    # Parts must not share their noise, and filling may leave ties that the user never had.
    inner = replace(settings, rng=make_generator(settings.rng), ties="auto")
    diagnostics: dict[str, Any] = {}
    doubts: list[NNKLWarning] = []
    for x_rows, tables, counted in sorted(parts, key=lambda part: len(part.x_rows)):
        with collect_warnings():  # the whole tables have given these
            part = prepare_for(tables, inner, check_support=False, blind=False, counted=counted)
        with collect_warnings() as raised:
            pointwise, diagnostics = _pointwise(part, inner, estimator)
        doubts = raised if len(x_rows) >= _TELLING_SHARE * len(terms) else []
        terms[x_rows] += pointwise if tables[0].kept is None else pointwise[tables[0].kept]
    for doubt in doubts:
        warn(doubt)
    return prepared.tables[0].expand(terms), diagnostics | {"strata": len(parts)}
