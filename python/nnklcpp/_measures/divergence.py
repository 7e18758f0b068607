"""The divergences of two samples."""

from typing import Any

from nnklcpp._estimators.methods import read_settings
from nnklcpp._measures.driver import estimate
from nnklcpp._measures.given import kl_given
from nnklcpp._measures.measures import KL, read_measure
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._runtime.types import Seed
from nnklcpp._tables.options import MAX_ROWS, TableOptions
from nnklcpp._tables.reading import read_samples


def kl_divergence(
    x: Any,
    y: Any,
    *,
    given: Any = None,
    method: str = "auto",
    k: int | None = None,
    regularization: float | None = None,
    df: float | None = None,
    ignore: Any = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    max_rows: int | None = MAX_ROWS,
    confidence_level: float | None = None,
    n_components: int | str | None = None,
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
    x, y : array_like or data frame, of shapes (n, D) and (m, D)
        One observation a row; shape (n,) is one column. Frames are matched by column name,
        and their category columns by label.
    given : column name or list of them, optional
        Ask only how the other columns differ at equal values of these; positions, for arrays. The
        result is the mean, over x, of the KL between the two conditional distributions. It is zero
        if only the given columns have moved, whatever follows from them.
    method : str
        "auto" is the best that this release has; pin ``result.method`` to keep it. It is now
        "corrected", a stack of classifiers read as a log density ratio. "nn" is the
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
    ignore : column name or list of them, optional
        Columns to leave out; positions, for arrays. Identifiers, and dates or counters that only
        say which sample a row is from, are left out anyway, with a warning, unless this is False.
    weights : pair of array_like or None, or a column's name, optional
        How much each row of x, and of y, counts in its law, such as importance or survey weights.
        Only their ratios matter. ``diagnostics["effective_size"]`` tells how many rows they leave.
    counts : pair of array_like or None, or a column's name, optional
        How many observations each row stands for, as after a GROUP BY.
    groups : pair of array_like or None, or a column's name, optional
        Rows with the same key, such as one user's, may depend on each other, in any order.
    block : "auto", int or None
        Rows closer than this may depend on each other, as those of a series or a sampler's chain
        do. "auto" measures it in each sample, and None declares the rows independent.
    max_rows : int or None
        Of a table that is not in memory, such as Parquet files, a uniform sample of so many rows
        is used. None reads it whole. A table in memory is always used whole.
    confidence_level : float, optional
        Between 0 and 1, such as 0.95: also give ``result.interval``, from estimates on random
        halves of the rows. It takes about five times as long.
    n_components : int or "auto", optional
        For wide data such as embeddings: first project the numeric columns onto this many
        principal components of both samples together, or onto as many as stand out from noise. The
        estimate is then of a lower bound.
    ties : {"auto", "count", "merge", "raise"}
        What identical rows are: separate observations ("count"), or copies of one record
        ("merge"). "auto" judges from the data, and "raise" refuses all ties.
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
        Split the neighbour searches among this cluster's workers. Models are fitted here, which
        is most of the default's work. `n_jobs` then counts each task's threads, by default one.

    Returns
    -------
    DivergenceResult
        `pointwise`, of shape (n,), estimates log(p_x / p_y) at each row of x.

    Raises
    ------
    ValueError
        If there are missing or infinite values, too few rows, unlike columns, or a bad option.
    TypeError
        If a column or an option is of a type that cannot be used.

    Warns
    -----
    SupportWarning
        If x lies where y has no rows, so that the true KL may be infinite.
    UnreliableEstimateWarning
        If rows are too few, depend on each other, or repeat in a way that needs `ties`.
    DroppedColumnsWarning
        If a column is an identifier, a constant, or a linear function of earlier ones.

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
    options = TableOptions(
        nan_policy=nan_policy,
        ignore=ignore,
        weights=weights,
        counts=counts,
        groups=groups,
        block=block,
        max_rows=max_rows,
        rng=rng,
        progress=progress,
    )
    settings = read_settings(
        method=method,
        needs=KL.needs,
        k=k,
        regularization=regularization,
        df=df,
        weights=weights,
        confidence_level=confidence_level,
        n_components=n_components,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
        client=client,
    )
    tables = read_samples({"x": x, "y": y}, options)
    return estimate(kl_given(tables, given, settings), tables, settings)


def js_divergence(
    x: Any,
    y: Any,
    *,
    priors: str = "equal",
    method: str = "auto",
    k: int | None = None,
    regularization: float | None = None,
    df: float | None = None,
    ignore: Any = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    max_rows: int | None = MAX_ROWS,
    confidence_level: float | None = None,
    n_components: int | str | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> DivergenceResult:
    """Estimate the Jensen-Shannon divergence of p_x and p_y, in nats, from a sample of each.

    It is symmetric, and at most log 2 even where the samples do not overlap. This is the
    divergence itself, not its square root.

    Parameters
    ----------
    x, y : array_like or data frame, of shapes (n, D) and (m, D)
        One observation a row; shape (n,) is one column. Frames are matched by column name.
    priors : {"equal", "sizes"}
        The two laws' weights: a half each, or the samples' shares of the rows. The latter is the
        paper's choice, and gives the mutual information of a row and the sample that it is in.
    method : {"auto", "corrected", "nn", "nng", "nns", "nngm", "gaussian"}
        "auto" is "corrected", the same fitted ratio as for KL. The others are as in
        `kl_divergence`, with each sample compared to the mixture of both (Eq. 32-34).
    k, regularization, df, ignore, weights, counts, groups, block, max_rows
        As in `kl_divergence`.
    confidence_level, n_components, ties, nan_policy, n_jobs, rng, progress
        As in `kl_divergence`.

    Returns
    -------
    DivergenceResult
        `pointwise` has x's rows, then y's. Each term is the log of the row's own density over the
        mixture's, times its sample's prior over its share of the rows, so that the plain mean is
        the value.

    Raises
    ------
    ValueError, TypeError
        As `kl_divergence` does.

    Warns
    -----
    NNKLWarning
        As `kl_divergence` does, but never of support.

    References
    ----------
    Lin, "Divergence Measures Based on the Shannon Entropy", IEEE Transactions on Information
    Theory 37, 1991.

    Examples
    --------
    Unit Gaussians whose means are 2 apart have a divergence of 0.337.

    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> x, y = np.random.default_rng(0).normal(size=(2, 5000, 4))
    >>> print(f"{nk.js_divergence(x, y + 1):.1f}")
    0.3
    """
    measure = read_measure("js", priors)
    options = TableOptions(
        nan_policy=nan_policy,
        ignore=ignore,
        weights=weights,
        counts=counts,
        groups=groups,
        block=block,
        max_rows=max_rows,
        rng=rng,
        progress=progress,
    )
    settings = read_settings(
        method=method,
        needs=measure.needs,
        k=k,
        regularization=regularization,
        df=df,
        weights=weights,
        confidence_level=confidence_level,
        n_components=n_components,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    return estimate(measure, read_samples({"x": x, "y": y}, options), settings)


def divergence(
    x: Any,
    y: Any,
    *,
    measure: str = "kl",
    order: float | None = None,
    priors: str | None = None,
    method: str = "auto",
    k: int | None = None,
    regularization: float | None = None,
    df: float | None = None,
    ignore: Any = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    max_rows: int | None = MAX_ROWS,
    confidence_level: float | None = None,
    n_components: int | str | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> DivergenceResult:
    """Estimate any of several divergences of p_x and p_y from a sample of each.

    Parameters
    ----------
    x, y : array_like or data frame, of shapes (n, D) and (m, D)
        One observation a row, as in `kl_divergence`.
    measure : {"kl", "js", "jeffreys", "hellinger", "tv", "renyi"}
        "jeffreys" is the sum of the KL in both directions. "hellinger" is the Hellinger distance,
        whose square is 1 less the integral of sqrt(p_x p_y), and "tv" is the total variation
        distance; both lie in [0, 1], and are 0 where noise explains them. "renyi" is
        log E_x[(p_x / p_y)^(order - 1)] / (order - 1). The last three need the default method.
    order : float, optional
        For "renyi": above 0 and at most 100. Order 1 is KL.
    priors : {"equal", "sizes"}, optional
        For "js", as in `js_divergence`.
    method, k, regularization, df, ignore, weights, counts, groups, block, max_rows
        As in `kl_divergence`.
    confidence_level, n_components, ties, nan_policy, n_jobs, rng, progress
        As in `kl_divergence`.

    Returns
    -------
    DivergenceResult
        But for "kl", `pointwise` has x's rows, then y's. Their mean is the value.

    Raises
    ------
    ValueError, TypeError
        As `kl_divergence` does, and if an option does not apply to the measure.

    Warns
    -----
    NNKLWarning
        As `kl_divergence` does, and if a few rows decide a Renyi divergence.

    References
    ----------
    van Erven and Harremoes, "Renyi Divergence and Kullback-Leibler Divergence", IEEE Transactions
    on Information Theory 60, 2014.

    Examples
    --------
    Unit Gaussians whose means are 1 apart have a total variation distance of 0.383.

    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> x, y = np.random.default_rng(0).normal(size=(2, 5000, 4))
    >>> print(f"{nk.divergence(x, y + 0.5, measure='tv'):.1f}")
    0.4
    """
    chosen = read_measure(measure, priors, order)
    options = TableOptions(
        nan_policy=nan_policy,
        ignore=ignore,
        weights=weights,
        counts=counts,
        groups=groups,
        block=block,
        max_rows=max_rows,
        rng=rng,
        progress=progress,
    )
    settings = read_settings(
        method=method,
        needs=chosen.needs,
        k=k,
        regularization=regularization,
        df=df,
        weights=weights,
        confidence_level=confidence_level,
        n_components=n_components,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    return estimate(chosen, read_samples({"x": x, "y": y}, options), settings)
