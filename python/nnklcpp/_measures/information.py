"""Mutual information, plain and conditional, and transfer entropy."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from nnklcpp._estimators.methods import read_settings, shared_options
from nnklcpp._estimators.pooled.corrected import MAX_CLASSES
from nnklcpp._measures.joint import class_information, estimate_joint
from nnklcpp._measures.measures import JS
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._preprocess.projection import project
from nnklcpp._runtime.options import check_integer
from nnklcpp._runtime.types import Seed
from nnklcpp._tables.labels import are_classes, read_label_column
from nnklcpp._tables.reading import read_table


def mutual_information(
    x: Any,
    z: Any = None,
    given: Any = None,
    *,
    labels: Any = None,
    method: str = "auto",
    k: int | None = None,
    regularization: float | None = None,
    df: float | None = None,
    weights: Any = None,
    block: int | str | None = None,
    confidence_level: float | None = None,
    n_components: int | str | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> DivergenceResult:
    """Estimate the mutual information I(x; z), or I(x; z | given), in nats.

    Parameters
    ----------
    x : array_like or data frame, shape (n, D) or (n,)
        One observation a row. Its columns count together.
    z : array_like or data frame, shape (n, E) or (n,)
        What was observed with each row: numbers, categories or both. One column of text, of any
        other hashable values, or of numbers that all recur is read as class labels.
    given : array_like or data frame, shape (n, C) or (n,), optional
        Columns to condition on: what they explain does not count.
    labels : sequence, optional
        In place of `z`, to read any values as class labels.
    method, k, regularization, df
        As in `js_divergence` for class labels without `given`, where the information is the
        Jensen-Shannon divergence of the classes. Otherwise only the default method applies.
    weights : array_like, shape (n,), optional
        How much each row counts in the joint law. Only their ratios matter.
    n_components : int or "auto", optional
        First project the numeric columns of `x`, and of `z`, onto their principal components.
    block, confidence_level, ties, nan_policy, n_jobs, rng, progress
        As in `kl_divergence`. With ``nan_policy="omit"``, a gap in any argument drops the row.

    Returns
    -------
    DivergenceResult
        `pointwise` estimates log(p(z | x, given) / p(z | given)) at each row. With class labels,
        whatever `diagnostics` lists by class follows ``diagnostics["classes"]``.

    Raises
    ------
    ValueError
        If the arguments differ in length, have too few rows, or hold infinities or gaps.
    TypeError
        Unless exactly one of `z` and `labels` is passed.

    Warns
    -----
    UnreliableEstimateWarning
        If one variable determines the other, so that the true value may be infinite; if there are
        few rows for the columns; or if rows depend on each other and `block` is not set.

    References
    ----------
    Cover and Thomas, *Elements of Information Theory*, 2nd ed. (2006), chapters 2 and 8.

    Examples
    --------
    A correlation of 0.6 carries 0.22 nats, and none is left once the common cause is known.

    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> cause, a, b = np.random.default_rng(0).normal(size=(3, 5000))
    >>> x, z = 1.5**0.5 * cause + a, 1.5**0.5 * cause + b
    >>> print(f"{nk.mutual_information(x, z):.1f}")
    0.2
    >>> abs(nk.mutual_information(x, z, given=cause).value) < 0.01
    True
    """
    settings = read_settings(needs=JS.needs, **shared_options(locals()))
    if (z is None) == (labels is None):
        raise TypeError("pass either z, or labels= for class labels, but not both")
    z = labels if z is None else z
    z = list(z) if isinstance(z, Iterator) else z
    most = MAX_CLASSES if settings.method == "corrected" else float("inf")
    if given is None and (labels is not None or are_classes(z, most)):
        return class_information(x, z, weights, settings)
    first, facts = project([read_table(x, "x", nan_policy)], settings.n_components)
    if labels is None:
        second, _ = project([read_table(z, "z", nan_policy)], settings.n_components)
    else:
        second = [read_label_column(z, nan_policy)]
    conditions = [] if given is None else [read_table(given, "given", nan_policy)]
    parts = [[(table, 0) for table in tables] for tables in (first, second, conditions)]
    result = estimate_joint(parts, weights, settings)
    return replace(result, diagnostics=result.diagnostics | facts)


def transfer_entropy(
    source: Any,
    target: Any,
    lag: int = 1,
    history: int = 1,
    given: Any = None,
    *,
    method: str = "auto",
    k: int | None = None,
    weights: Any = None,
    block: int | str | None = None,
    confidence_level: float | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> DivergenceResult:
    """Estimate what the past of `source` tells about `target` beyond the target's own past.

    It is the mutual information, in nats, of ``target[t]`` and `history` values of the source from
    ``source[t - lag]`` backwards, given as many of the target from ``target[t - 1]`` backwards.

    Parameters
    ----------
    source, target : array_like or data frame, shape (n, D) or (n,)
        Stationary series of numbers or categories, with one row for each of the same equal steps.
    lag : int
        The steps that the source takes to reach the target.
    history : int
        How many past values of each series count. If that is less than the target's memory, the
        source gets the credit for whatever it recalls of the rest.
    given : array_like or data frame, shape (n, C) or (n,), optional
        Other series, such as a common cause. Their values at the same past steps are known too.
    method, k, weights, block, confidence_level, ties, nan_policy, n_jobs, rng, progress
        As in `mutual_information`. `block` is needed only for memory beyond `history`. With
        ``nan_policy="omit"``, a gap drops every step that needs the missing value.

    Returns
    -------
    DivergenceResult
        ``pointwise[t]`` is the local transfer entropy into ``target[t]``. It is NaN for the first
        ``lag + history - 1`` steps.

    Raises
    ------
    ValueError
        If the series differ in length or are too short, or `lag` or `history` is below 1.

    Warns
    -----
    UnreliableEstimateWarning
        If the past determines the target, or there are few steps for the columns.

    References
    ----------
    Schreiber, "Measuring information transfer", Physical Review Letters 85 (2000).

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> source, noise = np.random.default_rng(0).normal(size=(2, 3000))
    >>> target = np.roll(source, 2) ** 2 + noise
    >>> [round(abs(nk.transfer_entropy(source, target, lag).value), 1) for lag in (1, 2, 3)]
    [0.0, 0.4, 0.0]
    """
    settings = read_settings(needs=JS.needs, **shared_options(locals()))
    lag, history = check_integer(lag, "lag"), check_integer(history, "history")
    first, second = (
        read_table(source, "source", nan_policy),
        read_table(target, "target", nan_policy),
    )
    if lag + history >= second.n_input:
        raise ValueError(
            f"lag={lag} and history={history} reach beyond the {second.n_input} rows of target; "
            "pass a longer series, or smaller values"
        )
    own, other = range(1, 1 + history), range(lag, lag + history)
    known = [(second, delay) for delay in own]
    if given is not None:
        conditions = read_table(given, "given", nan_policy)
        known += [(conditions, delay) for delay in sorted({*own, *other})]
    return estimate_joint([[(first, d) for d in other], [(second, 0)], known], weights, settings)
