"""Weights that make one sample stand for another's law."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnklcpp._estimators.methods import read_settings, shared_options
from nnklcpp._runtime.options import check_real
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats, Seed
from nnklcpp._runtime.warnings import SupportWarning, warn
from nnklcpp._tables.reading import read_tables
from nnklcpp._tables.weights import effective_size
from nnklcpp._tasks.density_ratio.model import fit_models, mean_log_ratio

_MOST_UNCOVERED = 0.05
_CHANCE_ROWS = 10  # so many of one sample may pass all of another by chance
_FEW_ROWS = 100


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
    block: int | str | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> ImportanceWeights:
    """Weigh the rows of `source` by p_target / p_source, so that they stand for the target's law.

    Parameters
    ----------
    source, target : array_like or data frame, shaped (n, D) and (m, D)
        The rows to weigh, and a sample of the law that they should follow.
    clip : float, optional
        The largest weight allowed, at least 1; the mean stays 1. It trades noise for bias.
    n_components, ties, nan_policy, block, n_jobs, rng, progress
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
    settings = read_settings(method="auto", **shared_options(locals()))
    limit = np.inf if clip is None else check_real(clip, "clip", 1, ends="[]")
    tables = read_tables({"source": source, "target": target}, nan_policy)
    models = fit_models(tables, settings)
    own = -mean_log_ratio(models, tables[0], settings.threads)
    weights, n_clipped = _clipped(np.exp((own - own.max()).clip(min=-100)), limit)
    size, uncovered = effective_size(weights), float(np.mean([model.uncovered for model in models]))
    if uncovered > max(_MOST_UNCOVERED, _CHANCE_ROWS / min(len(table.rows) for table in tables)):
        warn(
            f"source and target do not overlap enough: {uncovered:.0%} of target lies where "
            "source has no rows, which no weights can make up for; add such rows to source, "
            "or leave them out of target",
            SupportWarning,
        )
    elif size < min(_FEW_ROWS, len(own) / 2):
        warn(
            f"the weights leave source an effective size of only {size:.3g} of its "
            f"{len(own):,} rows, so weighted results are noisy; pass more rows, or clip="
        )
    return ImportanceWeights(tables[0].expand(weights), size, uncovered, n_clipped)


def _clipped(weights: Floats, limit: float) -> tuple[Floats, int]:
    """min(c * weights, limit) for the c that gives a mean of 1, and how many the limit lowers."""
    limit, descending = min(limit, len(weights)), -np.sort(-weights)
    # Lowering just the 0, 1, 2, ... heaviest rows gives a c each, and the right one is the largest.
    left = np.cumsum(descending[::-1])[::-1]
    scaled = weights * np.max((len(weights) - limit * np.arange(len(weights))) / left)
    return scaled.clip(max=limit), int(np.count_nonzero(scaled > limit))
