"""Entropy, and the KL divergence from a sample to a known density."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nnklcpp._estimators.methods import (
    METHODS,
    check_sizes,
    prepare_for,
    read_settings,
)
from nnklcpp._measures.driver import Measure, estimate
from nnklcpp._measures.logpdf import evaluate_logpdf
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._preprocess import Prepared
from nnklcpp._preprocess.cells import has_spikes
from nnklcpp._preprocess.checks import warn_of_unreliable_rows
from nnklcpp._preprocess.scaling import check_finite
from nnklcpp._runtime.search import nearest
from nnklcpp._runtime.settings import ClassEstimate, Estimate, Settings
from nnklcpp._runtime.types import Floats, Seed
from nnklcpp._runtime.warnings import (
    DroppedColumnsWarning,
    SupportWarning,
    collect_warnings,
    warn,
)
from nnklcpp._tables.options import MAX_ROWS, TableOptions
from nnklcpp._tables.reading import read_samples
from nnklcpp._tables.tables import Table

_IMPOSSIBLE = 0.5  # nats below zero, beyond the noise, at which a divergence is called out


def entropy(
    x: Any,
    *,
    method: str = "auto",
    k: int | None = None,
    ignore: Any = None,
    weights: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    max_rows: int | None = MAX_ROWS,
    confidence_level: float | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> DivergenceResult:
    """Estimate the differential entropy, in nats, of the distribution that `x` was drawn from.

    Unlike a divergence it depends on units: multiplying a column by c adds log|c|. Rounded values
    count as spread over their cells, so consecutive integers give their discrete entropy.

    Parameters
    ----------
    x : array_like or data frame
        One observation a row; shape (n,) is one column. All columns must be numeric.
    method : {"auto", "corrected", "nn"}
        "auto" is "corrected", which measures neighbour balls by a fitted model. "nn" measures them
        by volume, and is the Kozachenko-Leonenko estimator.
    weights : array_like of shape (n,), or a column's name, optional
        How much each row counts; only their ratios matter.
    k, ignore, groups, block, max_rows, confidence_level, ties, nan_policy, n_jobs, rng, progress
        As in `kl_divergence`.

    Returns
    -------
    DivergenceResult
        `pointwise` estimates -log p at each row.

    Raises
    ------
    TypeError
        If a column holds categories.
    ValueError
        If an option is invalid, or there are too few rows or missing values.

    Warns
    -----
    DroppedColumnsWarning, SupportWarning
        If x has no density: a column is constant or derived, or one value is frequent.
    UnreliableEstimateWarning
        If rows are few or depend on each other.

    References
    ----------
    Kozachenko and Leonenko, "Sample Estimate of the Entropy of a Random Vector", Problems of
    Information Transmission 23, 1987.

    Examples
    --------
    Four unit Gaussians have an entropy of 2 log(2 pi e) = 5.68.

    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> x = np.random.default_rng(0).normal(size=(5000, 4))
    >>> print(f"{nk.entropy(x):.1f}")
    5.7
    """
    options = TableOptions(
        nan_policy=nan_policy,
        ignore=ignore,
        weights=weights,
        groups=groups,
        block=block,
        max_rows=max_rows,
        rng=rng,
        progress=progress,
    )
    settings = read_settings(
        method=method,
        needs="log_density",
        k=k,
        weights=weights,
        confidence_level=confidence_level,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    return estimate(Measure(_terms, "log_density"), [_read_numbers(x, options)], settings)


def kl_to_density(
    x: Any,
    logpdf: Callable[[Floats], Any],
    *,
    method: str = "auto",
    k: int | None = None,
    ignore: Any = None,
    weights: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    max_rows: int | None = MAX_ROWS,
    confidence_level: float | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> DivergenceResult:
    """Estimate KL(p_x || q), in nats, from a sample of p_x and the normalised log density of q.

    It scores a sampler against its target, or a fitted model against rows that it has not seen.

    Parameters
    ----------
    x : array_like or data frame
        One observation a row; shape (n,) is one column. All columns must be numeric.
    logpdf : callable
        It is called once, on a float64 array of shape (n, D) with x's rows and columns, and must
        return n finite values. A constant that is missing from it is added to the estimate.
    method, k, ignore, weights, groups, block, max_rows
        As in `entropy`. `logpdf` gets only the columns that are not left out.
    confidence_level, ties, nan_policy, n_jobs, rng, progress
        As in `entropy`.

    Returns
    -------
    DivergenceResult
        `pointwise` estimates log(p_x / q) at each row. ``diagnostics["entropy"]`` is x's.

    Raises
    ------
    TypeError, ValueError
        As `entropy` does, and if `logpdf` does not return n finite values.

    Warns
    -----
    NNKLWarning
        As `entropy` does, and if the estimate is clearly negative.

    Examples
    --------
    Unit Gaussians whose means are 1 apart have a divergence of 0.5.

    >>> import numpy as np
    >>> from scipy import stats
    >>> import nnklcpp as nk
    >>> x = np.random.default_rng(0).normal(size=(5000, 4))
    >>> print(f"{nk.kl_to_density(x, stats.multivariate_normal([0.5] * 4).logpdf):.1f}")
    0.5
    """
    options = TableOptions(
        nan_policy=nan_policy,
        ignore=ignore,
        weights=weights,
        groups=groups,
        block=block,
        max_rows=max_rows,
        rng=rng,
        progress=progress,
    )
    settings = read_settings(
        method=method,
        needs="log_density",
        k=k,
        weights=weights,
        confidence_level=confidence_level,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    table = _read_numbers(x, options)
    check_sizes([table], settings)
    terms = partial(_terms, known=table.expand(evaluate_logpdf(logpdf, table)))
    result = estimate(Measure(terms, "log_density"), [table], settings)
    noise = np.nanstd(result.pointwise.clip(-1e3, 1e3)) / np.sqrt(len(table.rows))
    if result.value < -_IMPOSSIBLE - 4 * noise:
        warn(
            f"the estimate is {result.value:.3g}, but a divergence is never negative: either "
            "logpdf is not normalised, or it was fitted to these rows, or it has finer "
            "structure than this many rows can show; check its constant, and use held-out rows"
        )
    return result


def _read_numbers(x: Any, options: TableOptions) -> Table:
    [table] = read_samples({"x": x}, options)
    if table.stand_ins:
        raise ValueError(
            f"x has missing values in {table.describe_columns(table.stand_ins)}, which have no "
            'density; pass nan_policy="omit" to drop such rows'
        )
    if table.levels:
        raise TypeError(
            f"x has categories in {table.describe_columns(table.levels)}, which have no density; "
            "pass the numeric columns alone, or name the others in ignore="
        )
    return table


def _terms(
    tables: list[Table], coefficients: Floats, settings: Settings, known: Floats | None = None
) -> ClassEstimate:
    """Of the entropy, or of the divergence from `known`, a log density at the user's rows."""
    with collect_warnings():  # they speak of two samples
        prepared = prepare_for(tables, settings)
        if len(prepared.atoms) and len(prepared.encoder.cells) == len(prepared.columns):
            # On a grid, a frequent row is a full cell and no atom. Needing all rows spreads it too.
            prepared = prepare_for(tables, replace(settings, fewest_rows=len(tables[0].rows)))
    _warn_of_faults(prepared, "entropy may be minus" if known is None else "KL may be")
    estimate = _log_density(prepared, settings)
    log_density = estimate.terms
    diagnostics = prepared.diagnostics | estimate.diagnostics
    if known is None:
        return ClassEstimate([0 - log_density], diagnostics, estimate.correction)
    diagnostics |= {"entropy": -float(np.average(log_density, weights=tables[0].weights))}
    known = known[tables[0].input_rows]
    return ClassEstimate([log_density - known], diagnostics, estimate.correction)


def _log_density(prepared: Prepared, settings: Settings) -> Estimate:
    """The log density at each validated row, in the user's units."""
    [table] = prepared.tables
    [sample] = prepared.samples
    if not len(prepared.columns):
        return Estimate(np.zeros(len(table.rows)), {})
    estimator = METHODS[settings.method].log_density
    count = len(sample.points)
    assert estimator is not None
    estimate = estimator(sample.points, settings, sample.weights)
    terms = check_finite(estimate.terms) + prepared.log_jacobian
    if sample.inverse is None:
        return estimate._replace(terms=terms)
    if len(prepared.atoms):
        # An atom's density is infinite. The rows show only that its count lies where one row would.
        masses = np.bincount(sample.inverse, table.weights)
        beside = nearest(sample.points, prepared.atoms, 1)[1][:, 0]
        terms = np.append(terms, terms[beside] + np.log(masses[count:]))
        terms += np.log(masses[:count].sum() / masses.sum())
    return estimate._replace(terms=terms[sample.inverse])


def _warn_of_faults(prepared: Prepared, claim: str) -> None:
    """Warn of a distribution that has no density, and of rows that are too few."""
    [table] = prepared.tables
    dropped = np.setdiff1d(np.arange(table.rows.shape[1]), prepared.columns)
    tied = prepared.columns[sorted(prepared.encoder.cells)]
    consequence = f"so x has no density and the true {claim} infinite"
    if len(dropped):
        warn(
            f"dropped {table.describe_columns(dropped)}: constant, or an "
            f"exact linear function of earlier columns, {consequence}; the entropy is taken "
            "over the other columns",
            DroppedColumnsWarning,
        )
    if len(prepared.atoms):
        inverse = np.asarray(prepared.samples[0].inverse)
        first = len(prepared.samples[0].points)
        counts = np.bincount(inverse)[first:]
        row = np.argmax(inverse == first + counts.argmax())
        fault = f"row {table.input_row(int(row))} of x occurs {counts.max()} times"
        warn(
            f'{fault}, {consequence}; leave those rows out, or pass ties="merge" for copies',
            SupportWarning,
        )
    elif spiked := [j for j in tied if has_spikes(table.rows[:, j])]:
        fault = f"one value is far more frequent than the rest in {table.describe_columns(spiked)}"
        warn(f"{fault}, {consequence}; leave those rows out", SupportWarning)
    if len(prepared.columns):
        warn_of_unreliable_rows(prepared)
