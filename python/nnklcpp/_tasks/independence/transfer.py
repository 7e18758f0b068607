"""`transfer_entropy_test`: the conditional test on a source's past and a target's present."""

from dataclasses import replace
from typing import Any

import numpy as np

from nnklcpp._measures.lags import lagged_tables
from nnklcpp._runtime.types import Seed
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.independence.api import IndependenceResult, Resampling, run_test

# From so many, whole trials get the random signs. Fewer give too few patterns of signs.
_MANY_TRIALS = 30


def transfer_entropy_test(
    source: Any,
    target: Any,
    *,
    lag: int = 1,
    history: int | str = "auto",
    given: Any = None,
    weights: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    ignore: Any = None,
    n_resamples: int = 999,
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> IndependenceResult:
    """Test whether a source's past tells anything of a target that the target's own past does not.

    The null hypothesis is that `transfer_entropy` is 0. This is Granger's test without its
    assumption of linearity: `independence_test` of the source's past and the target's present,
    given the target's past.

    Parameters
    ----------
    source, target : array_like or data frame, of shapes (n, D) and (n, E)
        Series, with one time step in each row, the earliest first.
    lag, history, given, weights, ignore, nan_policy
        As in `transfer_entropy`.
    groups : array_like of shape (n,), or a column's name, optional
        For several trials of one process: each row's trial. No past reaches into another trial.
    block : int, "auto" or None
        The memory, in steps, of what the past leaves unexplained. "auto" measures it.
    n_resamples, n_jobs, rng, progress
        As in `two_sample_test`.

    Returns
    -------
    IndependenceResult
        With ``statistic``, ``pvalue``, ``null_distribution`` and ``components``.
        ``diagnostics["history"]`` is the longest delay that was conditioned on.

    Raises
    ------
    ValueError
        If the series differ in length, go back in time, or leave under 20 steps.

    References
    ----------
    Schreiber (2000), Measuring information transfer, Physical Review Letters 85.

    Examples
    --------
    >>> import numpy as np, nnklcpp as nk
    >>> source, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> target = np.roll(source, 1) ** 2 + noise
    >>> nk.transfer_entropy_test(source, target).pvalue
    0.001
    >>> nk.transfer_entropy_test(target, source).pvalue > 0.05
    True
    """
    resampling = Resampling.read(n_resamples, rng, n_jobs, progress)
    options = TableOptions(
        nan_policy=nan_policy, ignore=ignore, weights=weights, groups=groups, block=block
    )
    lagged = lagged_tables(source, target, given, lag=lag, history=history, options=options)
    tables = [_with_few_trials_joined(table) for table in lagged[:3]]
    # Identical steps are separate observations.
    result = run_test(tables, block, "count", resampling)
    return replace(result, diagnostics={"history": lagged.history})


def _with_few_trials_joined(table: Table) -> Table:
    """A few trials are put end to end, so that the residuals' memory cuts them into runs."""
    if table.dependence is None or len(np.unique(table.dependence.units)) >= _MANY_TRIALS:
        return table
    order = np.argsort(table.dependence.units, kind="stable")
    return table.with_rows(
        table.rows[order], None if table.weights is None else table.weights[order]
    )
