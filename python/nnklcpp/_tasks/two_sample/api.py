"""`two_sample_test` and its result."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnklcpp._permutation.graph import choose_k
from nnklcpp._permutation.labels import Labels, make_labels
from nnklcpp._permutation.pool import MIN_ROWS, Pool, pool_rows
from nnklcpp._permutation.resampling import MAX_RESAMPLES, p_values
from nnklcpp._preprocess.dependence import check_block, warn_if_dependent
from nnklcpp._preprocess.projection import check_components, project, warn_if_wide
from nnklcpp._runtime.options import check_flag, check_integer, check_seed
from nnklcpp._runtime.parallel import thread_count
from nnklcpp._runtime.process import one_blas_thread
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats, Seed
from nnklcpp._tables.reading import read_tables
from nnklcpp._tables.weights import with_weights
from nnklcpp._tasks.two_sample.statistic import COMPONENTS, joint_statistics


@public
@dataclass(frozen=True, eq=False)
class TwoSampleResult:
    """The outcome of `two_sample_test`.

    Attributes
    ----------
    statistic
        A soft maximum of the `components`. It measures evidence, not the size of a difference.
    pvalue
        (1 + resamples with a statistic at least as large) / (1 + resamples).
    null_distribution
        The statistic under each resample.
    components
        The evidence for each kind of difference, in standard deviations of its resampled values.
        "one_event" is a log likelihood ratio, which is on about the same scale.
    k
        The number of neighbours in the graph.
    """

    statistic: float
    pvalue: float
    null_distribution: Floats = field(repr=False)
    components: dict[str, float] = field(repr=False)
    k: int


def two_sample_test(
    x: Any,
    y: Any,
    *,
    weights: Any = None,
    n_resamples: int = 999,
    block: int | str | None = None,
    k: int | None = None,
    n_components: int | str | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> TwoSampleResult:
    """Test whether two samples come from the same distribution.

    One neighbour graph is built from the pooled rows, and the labels are permuted over it. The
    statistic asks whether neighbours share their sample too often, whether one sample lies in
    denser places, whether means, covariances or categories' shares differ, and whether one value
    or tail is too frequent in a sample. It uses each column's ranks only.

    Parameters
    ----------
    x, y : array_like or data frame, of shapes (n, D) and (m, D)
        The samples, with one observation in each row. Frames are matched by column name.
    weights : pair of array_like or None, of shapes (n,) and (m,), optional
        How much each row counts in its law. The weighted laws are compared.
    n_resamples : int
        The number of resamples. The smallest p-value is ``1 / (n_resamples + 1)``.
    block : int or "auto", optional
        For rows in time order: rows closer than this may depend on each other. Take twice the
        autocorrelation time, as "auto" does. Interleaved chains are recognised.
    k : int, optional
        The number of neighbours. By default it follows from the rows, and is at most 64.
    n_components : int or "auto", optional
        Test only this many principal components of the numeric columns, as in `kl_divergence`.
    ties : {"auto", "count", "merge", "raise"}
        Whether identical rows are separate observations or copies of one record, as in
        `kl_divergence`. Copies are resampled as one unit.
    nan_policy : {"raise", "omit", "category"}
        Whether to refuse or leave out rows with missing values, or to treat missing as a value.
    n_jobs : int, optional
        The number of threads; by default what OpenMP allows, and -1 for all cores.
    rng : int, Generator, SeedSequence or None
        The source of the resamples.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    TwoSampleResult
        With ``statistic``, ``pvalue``, ``null_distribution`` and ``components``.

    Raises
    ------
    ValueError
        If a sample has under two rows or two blocks, or `k` is too large for the rows or memory.

    Warns
    -----
    UnreliableEstimateWarning
        If rows are autocorrelated beyond `block`, or blocks or effective rows are few.

    Notes
    -----
    The level is exact for independent rows of equal weight. With `weights` or `block`, rows or runs
    of rows get random signs in place of a permutation, and the level is approximate.

    References
    ----------
    Schilling (1986), Multivariate two-sample tests based on nearest neighbors, JASA 81.

    Examples
    --------
    >>> import numpy as np, nnklcpp as nk
    >>> x, y = np.random.default_rng(0).normal(size=(2, 300, 4))
    >>> nk.two_sample_test(x, y).pvalue > 0.05
    True
    >>> y[:, 1] = 0.8 * y[:, 1] + 0.6 * y[:, 0]  # no column's own law changes
    >>> nk.two_sample_test(x, y).pvalue
    0.001
    """
    n_resamples = check_integer(n_resamples, "n_resamples", maximum=MAX_RESAMPLES)
    block, rng = check_block(block), check_seed(rng)
    k = None if k is None else check_integer(k, "k")
    progress, threads = check_flag(progress, "progress"), thread_count(n_jobs)
    tables = with_weights(read_tables({"x": x, "y": y}, nan_policy), weights)
    for table in tables:
        if len(table.rows) < MIN_ROWS:
            raise ValueError(f"{table.argument} has 1 row, but the test needs at least {MIN_ROWS}")
    if n_components is None:
        warn_if_wide(tables[0])
    else:
        tables, _ = project(tables, check_components(n_components))

    warn_if_dependent(tables, block, "makes p-values too small")
    pool = pool_rows(tables, ties, rng)
    labels = make_labels(pool, tables, block)
    return permutation_test(pool, labels, n_resamples, k, threads=threads, progress=progress)


@one_blas_thread()
def permutation_test(
    pool: Pool, labels: Labels, n_resamples: int, k: int | None, *, threads: int, progress: bool
) -> TwoSampleResult:
    """The test on pooled samples, with options that are already checked."""
    most = choose_k(k, len(labels.masses))
    if not len(pool.columns):
        return TwoSampleResult(
            0.0, 1.0, np.zeros(n_resamples), dict.fromkeys(COMPONENTS, 0.0), most
        )
    statistics, scores, k = joint_statistics(
        pool, labels, n_resamples, k, threads=threads, progress=progress
    )
    return TwoSampleResult(
        statistic=float(statistics[0]),
        pvalue=float(p_values(statistics[0], statistics[1:])),
        null_distribution=statistics[1:],
        components=dict(zip(COMPONENTS, scores[0].tolist(), strict=True)),
        k=k,
    )
