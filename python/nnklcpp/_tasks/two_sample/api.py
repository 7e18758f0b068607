"""`two_sample_test` and its result."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnklcpp._preprocess.projection import check_components, project, warn_if_wide
from nnklcpp._runtime.options import check_flag, check_integer, check_seed, make_generator
from nnklcpp._runtime.parallel import thread_count
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats, Seed
from nnklcpp._tables.reading import read_tables
from nnklcpp._tasks.two_sample.graph import build_graph, default_k, unlink_close_in_time
from nnklcpp._tasks.two_sample.levels import level_indicators
from nnklcpp._tasks.two_sample.permutation import (
    MAX_RESAMPLES,
    MIN_ROWS,
    Pool,
    Units,
    make_units,
    p_values,
    pool_samples,
)
from nnklcpp._tasks.two_sample.statistic import COMPONENTS, combine, permuted_components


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
        The statistic under each permutation.
    components
        The evidence for each kind of difference, in standard deviations of its permuted values.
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
    n_resamples: int = 999,
    block: int | None = None,
    k: int | None = None,
    n_components: int | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> TwoSampleResult:
    """Test whether two samples come from the same distribution.

    One neighbour graph is built from the pooled rows, and the labels are permuted over it. The
    statistic asks whether neighbours share their sample too often, whether one sample lies in
    denser places, and whether means, covariances or categories' shares differ. It uses each
    column's ranks only.

    Parameters
    ----------
    x, y : array_like or data frame, of shapes (n, D) and (m, D)
        The samples, with one observation in each row. Frames are matched by column name.
    n_resamples : int
        The number of permutations. The smallest p-value is ``1 / (n_resamples + 1)``.
    block : int, optional
        For rows in time order that depend on each other: permute runs of about this many rows.
        Take several times the lag at which the autocorrelation has faded.
    k : int, optional
        The number of neighbours. By default it grows with the rows, up to 64.
    n_components : int, optional
        Test only this many principal components of the numeric columns, as in `kl_divergence`.
    ties : {"auto", "raise"}
        Whether to handle tied values and copied rows, or refuse them. Copies permute as one unit.
    nan_policy : {"raise", "omit", "category"}
        Whether to refuse or leave out rows with missing values, or to treat missing as a value.
    n_jobs : int, optional
        The number of threads; by default what OpenMP allows, and -1 for all cores.
    rng : int, Generator, SeedSequence or None
        The source of the permutations.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    TwoSampleResult
        With ``statistic``, ``pvalue``, ``null_distribution`` and ``components``.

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
    block = None if block is None else check_integer(block, "block")
    k = None if k is None else check_integer(k, "k")
    progress, threads = check_flag(progress, "progress"), thread_count(n_jobs)
    generator = make_generator(check_seed(rng))
    tables = read_tables({"x": x, "y": y}, nan_policy)
    for table in tables:
        if len(table.rows) < MIN_ROWS:
            raise ValueError(f"{table.argument} has 1 row, but the test needs at least {MIN_ROWS}")
    if n_components is None:
        warn_if_wide(tables[0])
    else:
        tables, _ = project(tables, check_components(n_components))

    pool = pool_samples(tables[0], tables[1], ties, generator)
    units = make_units(pool, tables[0], tables[1], block)
    return permutation_test(
        pool, units, n_resamples, generator, k=k, block=block, threads=threads, progress=progress
    )


def permutation_test(
    pool: Pool,
    units: Units,
    n_resamples: int,
    generator: np.random.Generator,
    *,
    k: int | None,
    block: int | None,
    threads: int,
    progress: bool,
) -> TwoSampleResult:
    """The test on pooled samples, with options that are already checked."""
    nodes = len(pool.rows)
    k = default_k(nodes) if k is None else k
    if k >= nodes:
        raise ValueError(
            f"k={k} needs {k + 1} distinct rows in x and y together, but there are {nodes}; pass "
            "a smaller k"
        )
    if not len(pool.columns):
        return TwoSampleResult(0.0, 1.0, np.zeros(n_resamples), dict.fromkeys(COMPONENTS, 0.0), k)

    graph = build_graph(pool.rows, k, generator, threads)
    if block is not None:
        unlink_close_in_time(graph, pool.first_row, block)
    levels = level_indicators(pool.codes) if pool.codes.size else None
    statistics, scores = combine(
        permuted_components(
            graph, units, n_resamples, generator, threads=threads, progress=progress, levels=levels
        )
    )
    return TwoSampleResult(
        statistic=float(statistics[0]),
        pvalue=float(p_values(statistics[0], statistics[1:])),
        null_distribution=statistics[1:],
        components=dict(zip(COMPONENTS, scores[0].tolist(), strict=True)),
        k=k,
    )
