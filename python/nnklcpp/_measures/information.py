"""The mutual information of rows and labels."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from nnklcpp._estimators.methods import read_settings, shared_options
from nnklcpp._measures.driver import Measure, estimate
from nnklcpp._measures.measures import JS
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Indices, Seed
from nnklcpp._tables.labels import read_classes
from nnklcpp._tables.tables import Table


def mutual_information(
    x: Any,
    labels: Any,
    *,
    method: str = "auto",
    k: int | None = None,
    regularization: float | None = None,
    df: float | None = None,
    block: int | str | None = None,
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
    method, k, regularization, df, block, confidence_level, n_components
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
    settings = read_settings(needs=JS.needs, **shared_options(locals()))
    return estimate_information(*read_classes(x, labels, nan_policy, settings.min_rows), settings)


def estimate_information(
    table: Table,
    codes: Indices,
    classes: list[Hashable],
    settings: Settings,
    measure: Measure = JS,
) -> DivergenceResult:
    """The divergence of the classes of validated rows, with one code for each row."""
    tables = [table.subset(codes == code, f"class {name!r}") for code, name in enumerate(classes)]
    priors = np.bincount(codes, table.weights) / len(codes)
    measure = replace(measure, coefficients=lambda tables: priors, classes_of=table)
    result = estimate(measure, tables, settings)
    facts = {"classes": classes, "omitted_rows": [table.n_input - len(codes)]}
    return replace(result, diagnostics=result.diagnostics | facts)
