"""`two_sample_test` and its result."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nnklcpp._permutation.graph import choose_k
from nnklcpp._permutation.labels import Labels, make_labels
from nnklcpp._permutation.pool import MIN_ROWS, Pool, pool_rows
from nnklcpp._permutation.resampling import MAX_RESAMPLES, fuse
from nnklcpp._preprocess.projection import check_components, project
from nnklcpp._runtime.options import check_flag, check_integer, check_seed
from nnklcpp._runtime.parallel import thread_count
from nnklcpp._runtime.process import one_blas_thread
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats, Seed
from nnklcpp._tables.loading import sampling_diagnostics
from nnklcpp._tables.options import MAX_ROWS, TableOptions
from nnklcpp._tables.reading import read_samples
from nnklcpp._tasks.two_sample.statistic import HEAD_STARTS, gather_evidence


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
        The number of neighbours in the widest neighbourhood.
    diagnostics
        ``source_rows`` and ``sampled_rows`` of each argument, if a source was sampled.
    """

    statistic: float
    pvalue: float
    null_distribution: Floats = field(repr=False)
    components: dict[str, float] = field(repr=False)
    k: int
    diagnostics: dict[str, Any] = field(default_factory=dict, repr=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"diagnostics": {}} | state)  # earlier releases had none


def two_sample_test(
    x: Any,
    y: Any,
    *,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    ignore: Any = None,
    n_resamples: int = 999,
    k: int | None = None,
    n_components: int | str | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    max_rows: int | None = MAX_ROWS,
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> TwoSampleResult:
    """Test whether two samples come from the same distribution.

    The labels are permuted over the pooled rows. The statistic asks whether neighbourhoods and
    regions of any size hold too much of one sample, whether one sample lies in denser places,
    whether means, covariances or categories' shares differ, and whether one value or tail is too
    frequent in a sample. The columns' units do not matter.

    Parameters
    ----------
    x, y : array_like or data frame, of shapes (n, D) and (m, D)
        The samples, with one observation in each row. Frames are matched by column name.
    weights : pair of array_like or None, or a column's name, optional
        How much each row counts in its distribution. The weighted distributions are compared.
    counts : pair of array_like or None, or a column's name, optional
        How many observations each row stands for, as after GROUP BY.
    groups : pair of array_like or None, or a column's name, optional
        Rows with one key, such as a user's, may depend on each other, in any order and across the
        samples.
    block : int, "auto" or None
        For rows in time order: rows closer than this may depend on each other. "auto" measures
        that in each sample, and None declares the rows independent.
    ignore : column name or list of names, optional
        Columns to leave out. Identifiers are left out anyway, unless this is False.
    n_resamples : int
        The number of resamples. The smallest p-value is ``1 / (n_resamples + 1)``.
    k : int, optional
        The size of the widest neighbourhood. By default it follows from the rows, up to 64.
    n_components : int or "auto", optional
        Test only this many principal components of the numeric columns, as in `kl_divergence`.
    ties : {"auto", "count", "merge", "raise"}
        Whether identical rows are separate observations or copies of one record, as in
        `kl_divergence`. Copies are resampled as one unit.
    nan_policy : {"raise", "omit", "category"}
        Whether to refuse or leave out rows with missing values, or to treat missing as a value.
    max_rows : int or None
        Of a source that is not in memory, a uniform sample of so many rows is tested.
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
        If groups, independent runs of rows, or effective rows are few.

    Notes
    -----
    The level is exact for independent rows of equal weight, and for counts. Weighted rows, groups
    and runs of dependent rows get random signs in place of a permutation, and the level is then
    approximate.

    References
    ----------
    Schilling (1986), Multivariate two-sample tests based on nearest neighbors, JASA 81.

    Biggs, Schrab and Gretton (2023), MMD-FUSE: learning and combining kernels for two-sample
    testing without data splitting, NeurIPS.

    Examples
    --------
    >>> import numpy as np, nnklcpp as nk
    >>> x, y = np.random.default_rng(0).normal(size=(2, 300, 4))
    >>> nk.two_sample_test(x, y).pvalue > 0.05
    True
    >>> y[:, 1] = 0.8 * y[:, 1] + 0.6 * y[:, 0]  # no column's own distribution changes
    >>> nk.two_sample_test(x, y).pvalue
    0.001
    """
    n_resamples = check_integer(n_resamples, "n_resamples", maximum=MAX_RESAMPLES)
    k = None if k is None else check_integer(k, "k")
    rng = check_seed(rng)
    progress = check_flag(progress, "progress")
    threads = thread_count(n_jobs)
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
    tables = read_samples({"x": x, "y": y}, options)
    for table in tables:
        if max(len(table.rows), table.size) < MIN_ROWS:
            raise ValueError(f"{table.argument} has 1 row, but the test needs at least {MIN_ROWS}")
        if block not in ("auto", None) and len(table.rows) < 2 * int(block):
            raise ValueError(
                f"block={block} needs at least {2 * int(block)} rows in each sample, but "
                f'{table.argument} has {len(table.rows)}; pass a shorter block, "auto" or more rows'
            )
    diagnostics = sampling_diagnostics(tables)
    tables, _ = project(tables, check_components(n_components))
    pool = pool_rows(tables, ties, rng)
    labels = make_labels(pool, tables)
    result = permutation_test(pool, labels, n_resamples, k, threads=threads, progress=progress)
    return replace(result, diagnostics=diagnostics)


@one_blas_thread()
def permutation_test(
    pool: Pool, labels: Labels, n_resamples: int, k: int | None, *, threads: int, progress: bool
) -> TwoSampleResult:
    """The test on pooled samples, with options that are already checked."""
    widest = choose_k(k, len(labels.masses))
    if len(pool.columns):
        components, widest = gather_evidence(
            pool, labels, n_resamples, k, threads=threads, progress=progress
        )
    else:
        components = dict.fromkeys(HEAD_STARTS, np.zeros(1 + n_resamples))
    return TwoSampleResult(*fuse(components, HEAD_STARTS, pool.generator), k=widest)
