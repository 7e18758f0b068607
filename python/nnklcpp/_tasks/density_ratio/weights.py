"""Weights that make one sample stand for another's distribution."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnklcpp._estimators.methods import read_settings
from nnklcpp._runtime.options import check_real
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats, Seed
from nnklcpp._runtime.warnings import SupportWarning, collect_warnings, warn
from nnklcpp._tables.options import MAX_ROWS, TableOptions
from nnklcpp._tables.reading import read_samples
from nnklcpp._tables.sources import is_source, open_source
from nnklcpp._tables.tables import Table
from nnklcpp._tables.weights import effective_size
from nnklcpp._tasks.density_ratio.model import fit_table_ratio

_MOST_UNCOVERED = 0.05
_CHANCE_ROWS = 10  # so many of one sample may pass all of another by chance
_FEW_ROWS = 100
_LEAST_LOG_WEIGHT = -100  # below the largest, so that none underflows to 0


@public
@dataclass(frozen=True, eq=False)
class ImportanceWeights:
    """Weights for the rows of a source sample.

    Attributes
    ----------
    weights : ndarray, shaped (n,)
        One for each row of the source, with mean 1. NaN for an omitted row.
    effective_size : float
        How many equal rows would give a mean the same variance: sum(w)² / sum(w²).
    uncovered : float
        The share of the target's rows whose density ratio is above that of every source row. No
        weights can make the source stand for those.
    n_clipped : int
        How many weights `clip` has lowered.
    """

    weights: Floats = field(repr=False)
    effective_size: float
    uncovered: float
    n_clipped: int


def importance_weights(
    source: Any,
    target: Any,
    *,
    clip: float | None = None,
    n_components: int | str | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    ignore: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    max_rows: int | None = MAX_ROWS,
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> ImportanceWeights:
    """Weigh the rows of `source` by p_target / p_source, so that they stand for the target.

    Parameters
    ----------
    source, target : array_like or data frame, shaped (n, D) and (m, D)
        The rows to weigh, and a sample of the distribution that they should follow.
    clip : float, optional
        The largest weight allowed, at least 1; the mean stays 1. It trades noise for bias.
    max_rows : int or None
        Of a table that is not in memory, the ratio is fitted to a sample of so many rows. Every row
        of the source still gets its weight.
    n_components, ties, nan_policy, ignore, groups, block, n_jobs, rng, progress
        As in `kl_divergence`.

    Returns
    -------
    ImportanceWeights

    Raises
    ------
    ValueError, TypeError
        If an option or the data is invalid, or the samples' columns differ.

    Warns
    -----
    SupportWarning
        If over 5% of the target lies where the source has no rows.
    UnreliableEstimateWarning
        If the effective size is under 100 and under half of the rows.

    References
    ----------
    .. [1] Shimodaira, "Improving predictive inference under covariate shift by weighting the
       log-likelihood function", Journal of Statistical Planning and Inference, 2000.

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> source, target = np.random.default_rng(0).normal(size=(2, 5000))
    >>> found = nk.importance_weights(source, target + 0.5)
    >>> print(f"{np.average(source, weights=found.weights):.1f}")
    0.5
    """
    limit = np.inf if clip is None else check_real(clip, "clip", 1, ends="[]")
    settings = read_settings(
        method="auto",
        n_components=n_components,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    options = TableOptions(
        nan_policy=nan_policy,
        ignore=ignore,
        groups=groups,
        block=block,
        max_rows=max_rows,
        rng=rng,
        progress=progress,
    )
    if is_source(source):
        source = open_source(source, "source", repeatable=True)
    tables = read_samples({"source": source, "target": target}, options)
    ratio, uncovered = fit_table_ratio(tables, settings)
    if tables[0].source_rows is None:
        parts: Iterable[Table] = [ratio.columns.coded(tables[0])]
    else:
        chunks = source.chunks(tables[0].names, progress=progress)
        parts = (ratio.columns.read(chunk, nan_policy) for chunk in chunks)
    with collect_warnings():  # of rare levels that the sample missed
        by_part = [part.expand(-ratio.log_ratio(part, settings.threads)) for part in parts]
    all_weights = np.concatenate(by_part)
    is_used = ~np.isnan(all_weights)
    log_weights = all_weights[is_used]
    log_weights = (log_weights - log_weights.max()).clip(min=_LEAST_LOG_WEIGHT)
    weights, n_clipped = _clipped(np.exp(log_weights), limit)
    size = effective_size(weights)
    if uncovered > max(_MOST_UNCOVERED, _CHANCE_ROWS / min(len(table.rows) for table in tables)):
        warn(
            f"source and target do not overlap enough: {uncovered:.0%} of target lies where "
            "source has no rows, which no weights can make up for; add such rows to source, "
            "or leave them out of target",
            SupportWarning,
        )
    elif size < min(_FEW_ROWS, len(weights) / 2):
        warn(
            f"the weights leave source an effective size of only {size:.3g} of its "
            f"{len(weights):,} rows, so weighted results are noisy; pass more rows, or clip="
        )
    all_weights[is_used] = weights
    return ImportanceWeights(all_weights, size, uncovered, n_clipped)


def _clipped(weights: Floats, limit: float) -> tuple[Floats, int]:
    """min(c * weights, limit) for the c that gives a mean of 1, and how many the limit lowers."""
    limit = min(limit, len(weights))
    descending = -np.sort(-weights)
    # Lowering just the 0, 1, 2, ... heaviest rows gives a c each, and the right one is the largest.
    left = np.cumsum(descending[::-1])[::-1]
    scaled = weights * np.max((len(weights) - limit * np.arange(len(weights))) / left)
    return scaled.clip(max=limit), int(np.count_nonzero(scaled > limit))
