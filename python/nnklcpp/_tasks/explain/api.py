"""`explain`."""

from collections.abc import Hashable
from typing import Any

from nnklcpp._estimators.methods import read_settings
from nnklcpp._measures.driver import estimate
from nnklcpp._measures.measures import read_measure
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._preprocess.edited import independent_pairs
from nnklcpp._runtime.options import check_real
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.process import one_blas_thread
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Seed
from nnklcpp._runtime.warnings import DroppedColumnsWarning, collect_warnings
from nnklcpp._subgroups.binned import bin_rows
from nnklcpp._subgroups.describe import describe_findings
from nnklcpp._subgroups.search import find_subgroups
from nnklcpp._subgroups.shares import column_shares
from nnklcpp._subgroups.stacked import stack_tables
from nnklcpp._tables.options import MAX_ROWS, TableOptions
from nnklcpp._tables.raw import read_raw, row_options_by_sample
from nnklcpp._tables.reading import settle_samples
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.explain.copies import Copies, count_copies
from nnklcpp._tasks.explain.distributions import summarise_column
from nnklcpp._tasks.explain.effect import estimate_effect
from nnklcpp._tasks.explain.result import Explanation
from nnklcpp._tasks.explain.target import split_target, stack_with_target

_MAX_LEADING = 6
_LEAST_FRACTION = 0.01  # of the divergence, for a column to be shown


@one_blas_thread()
def explain(
    x: Any,
    y: Any,
    *,
    target: Hashable | None = None,
    alpha: float = 0.05,
    ignore: Any = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    max_rows: int | None = MAX_ROWS,
    nan_policy: str = "category",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> Explanation:
    """Say where a new table differs from a reference: in which subgroups, and by which columns.

    Parameters
    ----------
    x, y : data frame or array_like, of shapes (n, D) and (m, D)
        The new rows and the reference, with numbers, categories, dates and missing values as they
        come. Frames are matched by column name.
    target : hashable, optional
        The name of a numeric column, such as a loss or a KPI. The change of its mean is split into
        what the other columns explain and what they do not, and subgroups are about it. If x lacks
        it, the result has the mean to expect, and subgroups are about the other columns.
    alpha : float
        Tables from one distribution give any subgroup at most this often.
    nan_policy : {"category", "omit", "raise"}
        By default, to be missing is a value like any other.
    ignore, weights, counts, groups, block, max_rows, n_jobs, rng, progress
        As in `kl_divergence`.

    Returns
    -------
    Explanation
        With ``subgroups``, ``columns``, ``divergence``, ``effect`` and ``copies``. It prints as a
        report, and has ``to_html(path)``, ``to_dict()``, ``to_frame()`` and ``plot()``.

    Raises
    ------
    ValueError, TypeError
        For what `js_divergence` refuses, and for a target that is not a numeric column of y.

    Warns
    -----
    NNKLWarning
        As `js_divergence` does.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import nnklcpp as nk
    >>> rng = np.random.default_rng(0)
    >>> shops = rng.choice(list("ABCDE"), 4000)
    >>> orders = pd.DataFrame({"shop": shops, "price": rng.gamma(9, 5, 4000)})
    >>> new, reference = orders[:2000].copy(), orders[2000:]
    >>> new.loc[new.shop == "B", "price"] *= 2
    >>> first = nk.explain(new, reference).subgroups[0]
    >>> first.conditions, first.column
    ({'shop': ['B']}, 'price')
    """
    alpha = check_real(alpha, "alpha", 0, 1)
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
        method="auto", needs="class_terms", block=block, n_jobs=n_jobs, rng=rng, progress=progress
    )
    samples = [
        read_raw(data, argument, options.ignored, row_options)
        for data, argument, row_options in zip(
            (x, y), "xy", row_options_by_sample(options, 2), strict=True
        )
    ]
    labels = None
    if target is not None:
        samples, labels = split_target(samples, target)
    tables = settle_samples(samples, options)

    stacked = stack_tables(tables)
    is_aggregated = any(table.counts is not None for table in tables)
    copies = None if is_aggregated else count_copies(tables, stacked, settings.threads)
    divergence = _divergence(tables, copies, settings)
    with progress_bar(None, " searches", shown=progress) as advance:
        binned = bin_rows(stacked)
        findings = find_subgroups(binned, alpha=alpha, threads=settings.threads, advance=advance)
        subgroups = describe_findings(findings, stacked, is_target=False)
        shares = column_shares(binned, findings)
        # Columns are named on the strength of the search, whose level holds for dependent rows too.
        leading = [j for j in shares.leading if findings and shares.fractions[j] > _LEAST_FRACTION]
        effect = None
        if labels is not None:
            labelled = stack_with_target(tables, labels, block)
            effect = estimate_effect(tables, labelled, binned, shares.scores, alpha)
            if effect.observed is not None:
                last = len(stacked.headings)
                findings = find_subgroups(
                    bin_rows(labelled, last),
                    alpha=alpha,
                    target=last,
                    threads=settings.threads,
                    advance=advance,
                )
                subgroups = describe_findings(findings, labelled, is_target=True)

    names = tables[0].column_names
    x_size, y_size = (len(t.rows) if t.counts is None else round(t.counts.sum()) for t in tables)
    return Explanation(
        divergence=divergence,
        columns={names[j]: float(shares.fractions[j] * divergence.value) for j in shares.ranking},
        ties=[tuple(names[j] for j in tie) for tie in shares.ties if findings],
        subgroups=subgroups,
        effect=effect,
        copies=copies,
        x_size=x_size,
        y_size=y_size,
        alpha=alpha,
        _leading=[summarise_column(binned, j) for j in leading[:_MAX_LEADING]],
    )


def _divergence(tables: list[Table], copies: Copies | None, settings: Settings) -> DivergenceResult:
    """If x is an edited copy of y, half of its records are compared with the other half."""
    if copies is not None and copies.is_copied:
        tables = independent_pairs(tables, settings.min_rows)[0]
    # A column that others determine adds no divergence, but it still takes part in the subgroups.
    with collect_warnings(DroppedColumnsWarning):
        return estimate(read_measure("js"), tables, settings)
