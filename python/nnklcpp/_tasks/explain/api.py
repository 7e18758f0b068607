"""`explain`."""

from collections.abc import Hashable
from typing import Any

import numpy as np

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
from nnklcpp._subgroups.binned import BinnedRows, bin_rows
from nnklcpp._subgroups.describe import describe_findings
from nnklcpp._subgroups.findings import Finding
from nnklcpp._subgroups.recount import SAMPLE_ALPHA, recount
from nnklcpp._subgroups.search import find_subgroups
from nnklcpp._subgroups.shares import column_shares
from nnklcpp._subgroups.stacked import stack_tables
from nnklcpp._tables.options import MAX_ROWS, TableOptions
from nnklcpp._tables.sources import Source
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.explain.copies import Copies, count_copies
from nnklcpp._tasks.explain.distributions import summarise_column
from nnklcpp._tasks.explain.effect import estimate_effect
from nnklcpp._tasks.explain.reading import read_explained, stack_with_target
from nnklcpp._tasks.explain.result import Explanation

_MAX_LEADING = 6
_ESTIMATED_ROWS = 100_000  # of a source's sample, for the divergence, which keeps memory under 1 GB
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
    max_rows : int, optional
        Of a source that is not in memory, so many rows are sampled to choose the subgroups and to
        fit the models. A second pass then counts each subgroup in all rows, unless with `weights`.
    ignore, weights, counts, groups, block, n_jobs, rng, progress
        As in `kl_divergence`.

    Returns
    -------
    Explanation
        With ``subgroups``, ``columns``, ``divergence``, ``effect`` and ``copies``. It prints as a
        report, and has ``to_html(path)``, ``to_dict()``, ``to_frame()`` and ``plot()``.

    Raises
    ------
    ValueError, TypeError
        For what `js_divergence` refuses, for repeated column names, and for a target that is not
        a numeric column of y.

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
        method="auto", needs="class_terms", n_jobs=n_jobs, rng=rng, progress=progress
    )
    tables, labels, sources = read_explained({"x": x, "y": y}, target, options)
    is_sampled = any(table.source_rows for table in tables)
    stacked = stack_tables(tables)
    copies = None
    if not is_sampled and all(table.counts is None for table in tables):
        copies = count_copies(tables, stacked, settings.threads)
    divergence = _divergence(tables, copies, settings)

    binned = bin_rows(stacked)
    findings = _search(binned, None, sources, alpha, options, settings)
    subgroups = describe_findings(findings, stacked, alpha=alpha, is_target=False)
    shares = column_shares(binned, findings)
    differs = bool(subgroups)
    # Among dependent rows, a column that moved is worth a look even if that may be chance.
    is_shown = differs or stacked.units is not None
    shown = [j for j in shares.leading if is_shown and shares.fractions[j] > _LEAST_FRACTION]
    leading = [summarise_column(binned, j, findings) for j in shown[:_MAX_LEADING]]
    effect = None
    if labels is not None:
        labelled = stack_with_target(tables, stacked.headings, labels, block)
        effect = estimate_effect(tables, labelled, binned, shares.scores, alpha)
        if effect.observed is not None:
            last = len(stacked.headings)
            findings = _search(bin_rows(labelled, last), last, sources, alpha, options, settings)
            subgroups = describe_findings(findings, labelled, alpha=alpha, is_target=True)

    names = tables[0].column_names
    x_size, y_size = map(_size, tables)
    return Explanation(
        divergence=divergence,
        columns={names[j]: float(shares.fractions[j] * divergence.value) for j in shares.ranking},
        ties=[tuple(names[j] for j in tie) for tie in shares.ties if leading],
        subgroups=subgroups,
        effect=effect,
        copies=copies,
        x_size=x_size,
        y_size=y_size,
        alpha=alpha,
        _differs=differs or bool(subgroups),
        _leading=leading,
    )


def _search(
    binned: BinnedRows,
    target: int | None,
    sources: list[Source | None],
    alpha: float,
    options: TableOptions,
    settings: Settings,
) -> list[Finding]:
    """The findings, with the counts of all rows where the tables are samples of `sources`."""
    is_counted = any(source is not None for source in sources)
    with progress_bar(None, " searches", shown=settings.progress) as advance:
        findings = find_subgroups(
            binned,
            alpha=SAMPLE_ALPHA if is_counted else alpha,
            target=target,
            threads=settings.threads,
            advance=advance,
        )
    if not (is_counted and findings):
        return findings
    complete = [j for j in range(len(binned.bins)) if j != target and options.nan_policy == "omit"]
    return recount(findings, binned.whole, sources, complete=complete, progress=settings.progress)


def _size(table: Table) -> int:
    if table.counts is not None:
        return round(table.counts.sum())
    return round(len(table.rows) * (table.source_rows or table.n_input) / table.n_input)


def _divergence(tables: list[Table], copies: Copies | None, settings: Settings) -> DivergenceResult:
    """If x is an edited copy of y, half of its records are compared with the other half."""
    if copies is not None and copies.is_copied:
        tables = independent_pairs(tables, settings.min_rows)[0]
    tables = [_thinned(table) if table.source_rows else table for table in tables]
    # A column that others determine adds no divergence, but it still takes part in the subgroups.
    with collect_warnings(DroppedColumnsWarning):
        return estimate(read_measure("js"), tables, settings)


def _thinned(table: Table) -> Table:
    """About `_ESTIMATED_ROWS` of its rows, in whole units if there are enough of those."""
    share = _ESTIMATED_ROWS / len(table.rows)
    units = np.arange(len(table.rows))
    if (
        table.dependence is not None
        and np.bincount(table.dependence.units).max() < _ESTIMATED_ROWS / 100
    ):
        units = table.dependence.units
    return table.subset((np.random.default_rng(0).random(units.max() + 1) < share)[units])
