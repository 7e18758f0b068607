"""The Jensen-Shannon divergence of two samples, and the mutual information of rows and labels."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nnklcpp._estimators.methods import prepare_for, read_settings
from nnklcpp._estimators.pooled.corrected import corrected_estimate
from nnklcpp._estimators.pooled.estimators import (
    ClassEstimate,
    gaussian_estimate,
    neighbour_estimate,
)
from nnklcpp._estimators.pooled.masses import atom_terms
from nnklcpp._measures.interval import add_interval
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._preprocess import Prepared
from nnklcpp._preprocess.edited import warn_if_edited
from nnklcpp._preprocess.scaling import check_finite
from nnklcpp._runtime.options import check_choice
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices, Seed
from nnklcpp._tables.labels import read_classes
from nnklcpp._tables.reading import read_tables
from nnklcpp._tables.tables import Table

ClassEstimator = Callable[[Prepared, Floats, Settings], ClassEstimate]

PRIORS = ("equal", "sizes")
JS_ESTIMATORS: dict[str, ClassEstimator] = {
    "corrected": corrected_estimate,
    "nn": neighbour_estimate,
    "nng": neighbour_estimate,
    "nns": neighbour_estimate,
    "nngm": neighbour_estimate,
    "gaussian": gaussian_estimate,
}
JS_AUTO = "corrected"


def js_divergence(
    x: Any,
    y: Any,
    *,
    priors: str = "equal",
    method: str = "auto",
    k: int | None = None,
    regularization: float | None = None,
    df: float | None = None,
    confidence_level: float | None = None,
    n_components: int | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> DivergenceResult:
    """Estimate the Jensen-Shannon divergence of p_x and p_y, in nats, from a sample of each.

    It is symmetric, and at most log 2 even where the samples do not overlap. This is the
    divergence itself, not its square root.

    Parameters
    ----------
    x, y : array_like or data frame
        One observation a row; shape (n,) is one column. Frames are matched by column name.
    priors : {"equal", "sizes"}
        The two laws' weights: a half each, or the samples' shares of the rows. The latter is the
        paper's choice, and gives the mutual information of a row and the sample that it is in.
    method : {"auto", "corrected", "nn", "nng", "nns", "nngm", "gaussian"}
        "auto" is "corrected", which blends fitted models with the votes of each row's `k` and
        10 `k` nearest neighbours, and ignores the columns' units. The others are as in
        `kl_divergence`, with each sample compared to the mixture of both (Eq. 32-34).
    k, regularization, df, confidence_level, n_components, ties, nan_policy, n_jobs, rng, progress
        As in `kl_divergence`.

    Returns
    -------
    DivergenceResult
        `pointwise` has x's rows, then y's. Each term is the log of the row's own density over the
        mixture's, times its sample's prior over its share of the rows, so that the plain mean is
        the value.

    Examples
    --------
    Unit Gaussians whose means are 2 apart have a divergence of 0.337.

    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> x, y = np.random.default_rng(0).normal(size=(2, 5000, 4))
    >>> print(f"{nk.js_divergence(x, y + 1):.1f}")
    0.3
    """
    check_choice(priors, "priors", PRIORS)
    settings = read_js_settings(
        method=method,
        k=k,
        regularization=regularization,
        df=df,
        confidence_level=confidence_level,
        n_components=n_components,
        ties=ties,
        nan_policy=nan_policy,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    return estimate_js(read_tables({"x": x, "y": y}, nan_policy), settings, priors)


def mutual_information(
    x: Any,
    labels: Any,
    *,
    method: str = "auto",
    k: int | None = None,
    regularization: float | None = None,
    df: float | None = None,
    confidence_level: float | None = None,
    n_components: int | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> DivergenceResult:
    """Estimate the mutual information, in nats, of the columns of `x` together and a class label.

    It is the Jensen-Shannon divergence of the classes, weighted by their sizes (Eq. 32-34), and
    is at most the labels' entropy.

    Parameters
    ----------
    x : array_like or data frame
        One observation a row; shape (n,) is one column.
    labels : sequence
        One hashable label a row, in two or more classes. With ``nan_policy="omit"``, rows whose
        label is missing are dropped too.
    method, k, regularization, df, confidence_level, n_components
        As in `js_divergence`.
    ties, nan_policy, n_jobs, rng, progress
        As in `js_divergence`.

    Returns
    -------
    DivergenceResult
        `pointwise` estimates log(P(label | row) / P(label)) at each row. Whatever `diagnostics`
        lists by class follows ``diagnostics["classes"]``.

    Examples
    --------
    Three classes that do not overlap tell all of the label's log 3 nats.

    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> x = np.random.default_rng(0).normal(size=(900, 2))
    >>> x[:, 0] += np.repeat([0, 20, 40], 300)
    >>> print(f"{nk.mutual_information(x, np.repeat(['a', 'b', 'c'], 300)):.1f}")
    1.1
    """
    settings = read_js_settings(
        method=method,
        k=k,
        regularization=regularization,
        df=df,
        confidence_level=confidence_level,
        n_components=n_components,
        ties=ties,
        nan_policy=nan_policy,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    return estimate_information(*read_classes(x, labels, nan_policy, settings.min_rows), settings)


def read_js_settings(
    *, method: Any, allowed: Collection[str] = ("auto", *JS_ESTIMATORS), **options: Any
) -> Settings:
    """`read_settings` for the methods that estimate JS, with their own default."""
    name = check_choice(method, "method", allowed)
    settings = read_settings(method=JS_AUTO if name == "auto" else name, allowed=allowed, **options)
    if settings.method == "corrected" and options.get("k") is None:
        return replace(settings, fewest_rows=2)  # Neighbours are pooled, so a rare class is fine.
    return settings


def estimate_js(
    tables: list[Table],
    settings: Settings,
    priors: str = "equal",
    estimator: ClassEstimator | None = None,
) -> DivergenceResult:
    """The divergence of validated samples, by the method's estimator or another."""
    estimate = partial(_estimate, priors=priors, estimator=estimator)
    result = add_interval(estimate(tables, settings), tables, settings, estimate)
    warn_if_edited(tables, result.value)
    parts = np.split(result.pointwise, np.cumsum([len(table.rows) for table in tables[:-1]]))
    expanded = [table.expand(part) for table, part in zip(tables, parts, strict=True)]
    return replace(result, pointwise=np.concatenate(expanded))


def estimate_information(
    table: Table,
    codes: Indices,
    classes: list[Hashable],
    settings: Settings,
    estimator: ClassEstimator | None = None,
) -> DivergenceResult:
    """The divergence of the classes of validated rows, as `read_classes` gives them."""
    tables = [table.subset(codes == code, f"class {name!r}") for code, name in enumerate(classes)]
    estimate = partial(_estimate, priors="sizes", estimator=estimator)
    result = estimate(tables, settings)
    if len(tables) == 2:
        warn_if_edited(tables, result.value)
    # Labels are drawn too. A class's share moves the value in proportion to its mean term.
    sizes = np.bincount(codes)
    means = np.add.reduceat(result.pointwise, np.cumsum(sizes) - sizes) / sizes
    result = add_interval(result, tables, settings, estimate, means[codes].var() / len(codes))
    pointwise = np.full(table.n_input, np.nan)
    pointwise[np.concatenate([np.asarray(each.kept) for each in tables])] = result.pointwise
    facts = {"classes": classes, "omitted_rows": [table.n_input - len(codes)]}
    return replace(result, pointwise=pointwise, diagnostics=result.diagnostics | facts)


def _estimate(
    tables: list[Table], settings: Settings, priors: str, estimator: ClassEstimator | None
) -> DivergenceResult:
    """A result whose terms are those of the tables' validated rows, one table after another."""
    prepared = prepare_for(tables, settings, check_support=False, blind=False)
    sizes = np.array([len(table.rows) for table in tables])
    shares = sizes / sizes.sum()
    weights = shares if priors == "sizes" else np.full(len(sizes), 1 / len(sizes))
    if len(prepared.columns):
        estimate = estimator or JS_ESTIMATORS[settings.method]
        terms, diagnostics = estimate(prepared, weights, settings)
    else:
        terms, diagnostics = [np.zeros(size) for size in sizes], {}
    if prepared.grouping is not None:
        parts = zip(terms, atom_terms(prepared, weights), prepared.grouping.samples, strict=True)
        terms = [np.append(rows, atoms)[records.position] for rows, atoms, records in parts]
    pointwise = check_finite(np.concatenate(terms)) * np.repeat(weights / shares, sizes)
    return DivergenceResult(
        value=float(pointwise.mean()),
        pointwise=pointwise,
        method=settings.method,
        k=settings.k,
        diagnostics=prepared.diagnostics | diagnostics | {"priors": weights.tolist()},
    )
