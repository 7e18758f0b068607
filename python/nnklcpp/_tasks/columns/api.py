"""`compare_columns`."""

from typing import Any

import numpy as np

from nnklcpp._estimators.methods import check_sizes, read_settings
from nnklcpp._measures.measures import read_measure
from nnklcpp._permutation.labels import make_labels, node_shares
from nnklcpp._permutation.pool import pool_rows
from nnklcpp._permutation.resampling import MAX_RESAMPLES
from nnklcpp._preprocess.projection import project
from nnklcpp._runtime.options import check_integer
from nnklcpp._runtime.process import one_blas_thread
from nnklcpp._runtime.types import Floats, Indices, Seed
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.options import MAX_ROWS, TableOptions
from nnklcpp._tables.reading import read_samples
from nnklcpp._tables.weights import effective_size
from nnklcpp._tasks.columns.divergences import ColumnDivergences, column_divergences
from nnklcpp._tasks.columns.result import ColumnComparison
from nnklcpp._tasks.columns.rows import node_scores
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
    ignore: Any = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    max_rows: int | None = MAX_ROWS,
    n_resamples: int = 999,
    n_components: int | str | None = None,
    ties: str = "auto",
    nan_policy: str = "category",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> ColumnComparison:
    """Find which columns, and which rows, make two samples differ.

    Each column gets its own divergence, its unique share of the joint one, and a p-value. For
    subgroups, and for shares that add up, see `explain`.

    Parameters
    ----------
    x, y : array_like or data frame, of shapes (n, D) and (m, D)
        One observation a row. They may be versions of the same records, such as a table before and
        after a change to some of its columns.
    measure, order, priors
        Which divergence, as in `divergence`.
    n_resamples : int
        As in `two_sample_test`.
    nan_policy : {"category", "omit", "raise"}
        By default, to be missing is a value like any other.
    n_components : int or "auto", optional
        Compare this many principal components in place of the numeric columns.
    method, k, regularization, df, ties, n_jobs, rng, progress
        As in `kl_divergence`.
    ignore, weights, counts, groups, block, max_rows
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
        n_components=n_components,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    n_resamples = check_integer(n_resamples, "n_resamples", maximum=MAX_RESAMPLES)
    tables = read_samples({"x": x, "y": y}, options)
    tables, _ = project(tables, settings.n_components)
    check_sizes(tables, settings)
    with collect_warnings():  # the joint estimate gives the same ones
        pool = pool_rows(tables, ties, settings.rng)
    labels = make_labels(pool, tables)
    running: dict[str, Any] = {"threads": settings.threads, "progress": progress}
    divergences = column_divergences(chosen, tables, settings, _LEVEL)
    joint_pvalue = permutation_test(pool, labels, n_resamples, None, **running).pvalue

    varies = np.array([len(ranks.bounds) > 2 for ranks in pool.ranks])
    pvalues = np.ones(len(varies))
    evidence = np.full(len(varies), -np.inf)
    if ranks := [pool.ranks[j] for j in np.flatnonzero(varies)]:
        statistics = column_evidence(ranks, labels, n_resamples, pool.generator, **running)
        pvalues[varies] = adjusted_p_values(statistics)
        evidence[varies] = statistics[0]
    masses = node_shares(pool, tables)
    size = min(map(effective_size, masses))
    ranking = _rank(divergences, pvalues, evidence, joint_pvalue, size)

    scores = node_scores(pool, masses, ranking[varies[ranking]], settings.threads)[pool.node_of]
    x_scores, y_scores = np.split(scores, [len(tables[0].rows)])
    return ColumnComparison(
        names=list(tables[0].column_names),
        marginal=divergences.marginal,
        unique=divergences.unique,
        pvalues=pvalues,
        joint=divergences.joint,
        joint_pvalue=joint_pvalue,
        x_scores=tables[0].expand(x_scores),
        y_scores=tables[1].expand(-y_scores),
        measure=measure,
        method=settings.method,
        _ranking=ranking,
    )


def _rank(
    divergences: ColumnDivergences,
    pvalues: Floats,
    evidence: Floats,
    joint_pvalue: float,
    size: float,
) -> Indices:
    """By p-value, then by divergence; columns that are not significant follow, by their evidence.

    A changed relation leaves a column's own p-value large. So a unique share that stands clear of
    the noise, which the negative shares show, is credited with the joint p-value.
    """
    noise = max(-2 * divergences.unique.min(), size**-0.5 / 2)
    best = np.minimum(pvalues, np.where(divergences.unique > noise, joint_pvalue, 1.0))
    within = np.where(best <= _LEVEL, divergences.marginal + divergences.unique, evidence)
    return np.lexsort((-within, pvalues > _LEVEL, np.where(best <= _LEVEL, best, 1.0)))
