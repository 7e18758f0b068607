"""`compare_columns`."""

from typing import Any

import numpy as np

from nnklcpp._estimators.methods import check_sizes, read_settings, shared_options
from nnklcpp._measures.measures import read_measure
from nnklcpp._permutation.labels import make_labels, node_shares
from nnklcpp._permutation.pool import pool_rows
from nnklcpp._permutation.resampling import MAX_RESAMPLES
from nnklcpp._preprocess.projection import project
from nnklcpp._runtime.options import check_integer
from nnklcpp._runtime.process import one_blas_thread
from nnklcpp._runtime.types import Floats, Indices, Seed
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.reading import read_tables
from nnklcpp._tables.weights import effective_size, with_weights
from nnklcpp._tasks.columns.result import ColumnComparison
from nnklcpp._tasks.columns.rows import node_scores
from nnklcpp._tasks.columns.shares import Shares, column_shares
from nnklcpp._tasks.columns.significance import adjusted_p_values, column_evidence
from nnklcpp._tasks.two_sample.api import permutation_test

_LEVEL = 0.05  # above which a column is ranked among those without evidence


@one_blas_thread()
def compare_columns(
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
    weights: Any = None,
    n_resamples: int = 999,
    block: int | str | None = None,
    n_components: int | str | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> ColumnComparison:
    """Find which columns, and which rows, make two samples differ.

    Each column gets its own divergence, its unique share of the joint one, and a p-value. With D
    columns that takes 2 D + 1 estimates and two permutation tests.

    Parameters
    ----------
    x, y : array_like or data frame, of shapes (n, D) and (m, D)
        One observation a row. They may be versions of the same records, such as a table before and
        after a change to some of its columns.
    measure, order, priors
        Which divergence, as in `divergence`.
    weights, n_resamples, block
        As in `two_sample_test`. The divergences honour `weights` and `block` too.
    n_components : int or "auto", optional
        Compare this many principal components in place of the numeric columns.
    method, k, regularization, df, ties, nan_policy, n_jobs, rng, progress
        As in `kl_divergence`.

    Returns
    -------
    ColumnComparison
        With ``names``, ``marginal``, ``unique``, ``pvalues``, ``x_scores`` and ``y_scores``. It
        prints as a ranked table, and has ``plot()`` and ``to_frame()``.

    Raises
    ------
    ValueError, TypeError
        For what `kl_divergence` or `two_sample_test` refuses.

    Warns
    -----
    NNKLWarning
        Once, as the estimate on all columns does.

    References
    ----------
    Westfall and Young (1993), Resampling-Based Multiple Testing, Wiley.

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
    chosen = read_measure(measure, priors, order)
    settings = read_settings(needs=chosen.needs, **shared_options(locals()))
    n_resamples = check_integer(n_resamples, "n_resamples", maximum=MAX_RESAMPLES)
    tables = with_weights(read_tables({"x": x, "y": y}, nan_policy), weights)
    tables, _ = project(tables, settings.n_components)
    check_sizes(tables, settings)
    with collect_warnings():  # the joint estimate gives the same ones
        pool = pool_rows(tables, ties, settings.rng)
    labels = make_labels(pool, tables, settings.block)
    options: dict[str, Any] = {"threads": settings.threads, "progress": progress}
    shares = column_shares(chosen, tables, settings)
    joint_pvalue = permutation_test(pool, labels, n_resamples, None, **options).pvalue

    varies = np.array([len(own.bounds) > 2 for own in pool.ranks])
    pvalues, evidence = np.ones(len(varies)), np.full(len(varies), -np.inf)
    if ranks := [pool.ranks[j] for j in np.flatnonzero(varies)]:
        found = column_evidence(ranks, labels, n_resamples, pool.generator, **options)
        pvalues[varies], evidence[varies] = adjusted_p_values(found), found[0]
    masses = node_shares(pool, tables)
    size = min(map(effective_size, masses))
    ranking = _rank(shares, pvalues, evidence, joint_pvalue, size)

    scores = node_scores(pool, masses, ranking[varies[ranking]], settings.threads)[pool.node_of]
    x_scores, y_scores = np.split(scores, [len(tables[0].rows)])
    return ColumnComparison(
        names=list(tables[0].names or range(len(varies))),
        marginal=shares.marginal,
        unique=shares.unique,
        pvalues=pvalues,
        joint=shares.joint,
        joint_pvalue=joint_pvalue,
        x_scores=tables[0].expand(x_scores),
        y_scores=tables[1].expand(-y_scores),
        measure=measure,
        method=settings.method,
        _ranking=ranking,
    )


def _rank(
    shares: Shares, pvalues: Floats, evidence: Floats, joint_pvalue: float, size: float
) -> Indices:
    """By p-value, then by divergence; columns that are not significant follow, by their evidence.

    A changed relation leaves a column's own p-value large. So a unique share that stands clear of
    the noise, which the negative shares show, is credited with the joint p-value.
    """
    noise = max(-2 * shares.unique.min(), size**-0.5 / 2)
    best = np.minimum(pvalues, np.where(shares.unique > noise, joint_pvalue, 1.0))
    within = np.where(best <= _LEVEL, shares.marginal + shares.unique, evidence)
    return np.lexsort((-within, pvalues > _LEVEL, np.where(best <= _LEVEL, best, 1.0)))
