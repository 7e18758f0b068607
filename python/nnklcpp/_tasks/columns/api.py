"""`compare_columns`."""

from dataclasses import replace
from typing import Any

import numpy as np

from nnklcpp._estimators.methods import check_sizes, read_settings
from nnklcpp._measures.driver import estimate
from nnklcpp._measures.measures import read_measure
from nnklcpp._preprocess import prepare_columns
from nnklcpp._preprocess.projection import project
from nnklcpp._runtime.options import check_choice, check_integer, make_generator
from nnklcpp._runtime.types import Seed
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.reading import read_tables
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.columns.result import ColumnComparison
from nnklcpp._tasks.columns.rows import node_scores
from nnklcpp._tasks.columns.shares import column_shares
from nnklcpp._tasks.columns.significance import adjusted_p_values, column_statistics
from nnklcpp._tasks.two_sample.api import permutation_test
from nnklcpp._tasks.two_sample.permutation import (
    MAX_RESAMPLES,
    make_units,
    pool_samples,
    stack_samples,
)

MEASURES = ("kl", "js")


def compare_columns(
    x: Any,
    y: Any,
    *,
    measure: str = "kl",
    method: str = "auto",
    k: int | None = None,
    regularization: float | None = None,
    df: float | None = None,
    n_resamples: int = 999,
    block: int | None = None,
    n_components: int | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> ColumnComparison:
    """Find which columns, and which rows, make two samples differ.

    Each column gets its own divergence, its unique share of the joint one, and a p-value. With D
    columns that takes 2 D + 1 estimates and D + 1 permutation tests.

    Parameters
    ----------
    x, y : array_like or data frame
        One observation a row. They may be versions of the same records, such as a table before and
        after a change to some of its columns.
    measure : {"kl", "js"}
        KL(p_x || p_y), or the Jensen-Shannon divergence.
    n_resamples, block
        As in `two_sample_test`.
    n_components : int, optional
        Compare this many principal components in place of the numeric columns.
    method, k, regularization, df, ties, nan_policy, n_jobs, rng, progress
        As in `kl_divergence`.

    Returns
    -------
    ColumnComparison
        With ``names``, ``marginal``, ``unique``, ``pvalues``, ``x_scores`` and ``y_scores``. It
        prints as a ranked table, and has ``plot()`` and ``to_frame()``.

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> x, y = np.random.default_rng(0).normal(size=(2, 500, 4))
    >>> y[:, 2] += 1
    >>> result = nk.compare_columns(x, y)
    >>> int(result.ranking[0]), np.flatnonzero(result.pvalues < 0.01).tolist()
    (2, [2])
    """
    chosen = read_measure(check_choice(measure, "measure", MEASURES))
    settings = read_settings(
        needs=chosen.needs,
        method=method,
        k=k,
        regularization=regularization,
        df=df,
        n_components=n_components,
        ties=ties,
        nan_policy=nan_policy,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    n_resamples = check_integer(n_resamples, "n_resamples", maximum=MAX_RESAMPLES)
    block = None if block is None else check_integer(block, "block")
    tables, _ = project(read_tables({"x": x, "y": y}, nan_policy), settings.n_components)
    check_sizes(tables, settings)
    first, second = tables
    generator, threads = make_generator(settings.rng), settings.threads
    with collect_warnings():  # the joint estimate gives the same ones
        pool = pool_samples(first, second, ties, generator)
    units = make_units(pool, first, second, block)

    # One seed for all subsets of columns, so that their noise partly cancels in a difference.
    seed = settings.rng if isinstance(settings.rng, int) else int(generator.integers(1 << 63))
    inner = replace(settings, rng=seed, progress=False)

    def divergence(pair: list[Table]) -> float:
        return estimate(chosen, pair, inner).value

    joint, marginal, unique = column_shares(tables, divergence, settings.min_rows, progress)

    stacked = stack_samples(first, second)
    nodes = prepare_columns(
        replace(stacked, rows=stacked.rows[pool.first_row]), rng=generator, per_column=True
    )
    options: dict[str, Any] = {"block": block, "threads": threads, "progress": progress}
    varies = stacked.summary.scan.low < stacked.summary.scan.high
    pvalues = np.ones(len(varies))
    pvalues[varies] = adjusted_p_values(
        column_statistics(
            nodes[:, varies], units, n_resamples, generator, times=pool.first_row, **options
        )
    )
    overall = permutation_test(pool, units, n_resamples, generator, k=None, **options)

    own_nodes = np.split(pool.node_of, [len(first.rows)])
    masses = np.array([np.bincount(own, minlength=len(nodes)) / len(own) for own in own_nodes])
    # A few odd rows can make a column significant while its divergence is lost in noise.
    leading = np.lexsort((-(marginal + unique), pvalues > 0.05, ~varies))
    scores = node_scores(nodes, masses, leading, generator, threads) * varies.any()
    return ColumnComparison(
        names=list(first.names or range(len(varies))),
        marginal=marginal,
        unique=unique,
        pvalues=pvalues,
        joint=joint,
        joint_pvalue=overall.pvalue,
        x_scores=first.expand(scores[own_nodes[0]]),
        y_scores=second.expand(-scores[own_nodes[1]]),
        measure=measure,
        method=settings.method,
    )
