"""Mutual information, plain and conditional, and transfer entropy."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from nnklcpp._estimators.methods import METHODS, read_settings
from nnklcpp._measures.classes import class_information
from nnklcpp._measures.joint import FEWEST_ROWS, estimate_joint, side_by_side, with_joint_dependence
from nnklcpp._measures.lags import lagged_tables
from nnklcpp._measures.measures import JS
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._preprocess.projection import project
from nnklcpp._preprocess.screen import hash_rows
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Seed
from nnklcpp._tables.labels import are_classes, check_classes, read_with_labels
from nnklcpp._tables.options import MAX_ROWS, TableOptions
from nnklcpp._tables.reading import read_paired
from nnklcpp._tables.tables import Table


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
    ignore: Any = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    max_rows: int | None = MAX_ROWS,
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
        other hashable values, or of whole numbers that all recur is read as class labels.
    given : array_like or data frame, shape (n, C) or (n,), optional
        Columns to condition on: what they explain does not count.
    labels : sequence, optional
        In place of `z`, to read any values as class labels.
    method, k, regularization, df
        As in `js_divergence` for class labels without `given`, where the information is the
        Jensen-Shannon divergence of the classes. Otherwise only the default method applies.
    ignore : column name or list of them, optional
        Columns to leave out, of whichever argument has them. Positions are those of `x`.
    weights, counts, groups : array_like of shape (n,), or a column's name, optional
        How much each row counts in the joint distribution; how many observations it stands for; and
        which rows belong together, such as one user's.
    block : "auto", int or None
        Series and groups are thinned as far as the memory of both sides requires, and the
        subsamples are averaged. None declares the rows independent.
    n_components : int or "auto", optional
        First project the numeric columns of `x`, and of `z`, onto their principal components.
    max_rows, confidence_level, ties, nan_policy, n_jobs, rng, progress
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
        few rows for the columns; or if both sides change too slowly to leave independent rows.

    See Also
    --------
    information_scores, pairwise_information : Many single columns in one call.

    References
    ----------
    Cover and Thomas, *Elements of Information Theory*, 2nd ed. (2006), chapters 2 and 8.

    Kraskov, Stoegbauer and Grassberger, "Estimating mutual information", Phys. Rev. E 69 (2004).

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
    if (z is None) == (labels is None):
        raise TypeError("pass either z, or labels= for class labels, but not both")
    settings = read_settings(
        method=method,
        needs=JS.needs,
        k=k,
        regularization=regularization,
        df=df,
        weights=weights,
        confidence_level=confidence_level,
        n_components=n_components,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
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
    arguments = {"x": x} | ({"z": z} if labels is None else {"labels": labels})
    arguments |= {} if given is None else {"given": given}
    (x, z, *conditions), has_classes = read_variables(arguments, options, settings)

    diagnostics = {"classes": list(z.levels[0])} if has_classes else {}
    if has_classes and not conditions:
        needs_classes = not METHODS[settings.method].relates_any_columns
        is_tiny = z.counts is None and len(z.rows) < FEWEST_ROWS
        if needs_classes or is_tiny or _has_wide_classes(x, z):
            dependence = with_joint_dependence(side_by_side([x, z]), block).dependence
            return class_information(replace(x, dependence=dependence), z, settings)
        check_classes(z)
    _require_any_columns(settings)
    [x], projection = project([x], settings.n_components)
    [z], _ = project([ordered_if_numbers(z) if has_classes else z], settings.n_components)
    result = estimate_joint(x, z, conditions[0] if conditions else None, block, settings)
    return replace(result, diagnostics=result.diagnostics | diagnostics | projection)


def read_variables(
    arguments: Mapping[str, Any], options: TableOptions, settings: Settings
) -> tuple[list[Table], bool]:
    """The tables of x, z and any conditions, and whether z became a column of class labels."""
    name = list(arguments)[1]
    if isinstance(arguments[name], Iterator):
        arguments = {**arguments, name: list(arguments[name])}
    if isinstance(options.block, str):  # Runs are sought later, in all arguments together.
        options = replace(options, block=None)
    takes_measurements = METHODS[settings.method].relates_any_columns
    if name == "labels" or are_classes(arguments[name], prefer_classes=not takes_measurements):
        return read_with_labels(arguments, name, options), True
    return read_paired(arguments, options), False


def ordered_if_numbers(labels: Table) -> Table:
    """Numbers that were only guessed to be labels keep their order, as they do in x."""
    classes = labels.levels[0]
    if labels.argument == "labels" or not all(isinstance(label, Real) for label in classes):
        return labels
    values = np.array(classes, dtype=np.float64)[labels.rows.astype(np.int64)]
    return replace(labels, rows=values, levels={})


def _has_wide_classes(x: Table, labels: Table) -> bool:
    """Whether each class is a sample of several columns, and not one row or copies of one."""
    if x.rows.shape[1] == 1:
        return False
    codes = labels.rows[:, 0].astype(np.int64)
    keys = hash_rows(x.rows)
    one_key = np.empty(codes.max() + 1, keys.dtype)
    one_key[codes] = keys
    return bool(np.bincount(codes, keys != one_key[codes]).all())


def _require_any_columns(settings: Settings) -> None:
    if not METHODS[settings.method].relates_any_columns:
        raise ValueError(
            f'method="{settings.method}" needs class labels and no condition; leave it out'
        )


def transfer_entropy(
    source: Any,
    target: Any,
    lag: int = 1,
    history: int | str = "auto",
    given: Any = None,
    *,
    method: str = "auto",
    k: int | None = None,
    ignore: Any = None,
    weights: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    confidence_level: float | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> DivergenceResult:
    """Estimate what the past of `source` tells about `target` beyond the target's own past.

    It is the mutual information, in nats, of ``target[t]`` and ``source[t - lag]``, given as much
    of the target's past as matters.

    Parameters
    ----------
    source, target : array_like or data frame, shape (n, D) or (n,)
        Stationary series of numbers or categories. Rows are equal time steps, the oldest first.
    lag : int
        The steps that the source takes to reach the target.
    history : "auto" or int
        "auto" finds the earlier steps of the target, and of `given`, that help to predict the
        target or the source. A number takes so many steps of every series, the source too. If that
        is less than the target's memory, the source gets the credit for whatever it recalls.
    given : array_like or data frame, shape (n, C) or (n,), optional
        Other series, such as a common cause, whose past is known too.
    groups : array_like of shape (n,), or a column's name, optional
        The trial that each row belongs to. No step looks back into another trial.
    method, k, ignore, weights, block, confidence_level, ties, nan_policy, n_jobs, rng, progress
        As in `mutual_information`. With ``nan_policy="omit"``, a gap drops every step that needs
        the missing value.

    Returns
    -------
    DivergenceResult
        ``pointwise[t]`` is the local transfer entropy into ``target[t]``, and NaN for steps without
        enough of a past. ``diagnostics["history"]`` is the longest delay of the known past.

    Raises
    ------
    ValueError
        If the series differ in length, are too short, go back in time or have more columns than
        rows, or if `lag` or `history` is below 1.

    Warns
    -----
    UnreliableEstimateWarning
        If the source determines the target, there are few steps for the columns, or the rows look
        like trials.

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
    settings = read_settings(
        method=method,
        needs=JS.needs,
        k=k,
        weights=weights,
        confidence_level=confidence_level,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    _require_any_columns(settings)
    options = TableOptions(
        nan_policy=nan_policy, ignore=ignore, weights=weights, groups=groups, block=block
    )
    lagged = lagged_tables(source, target, given, lag=lag, history=history, options=options)
    result = estimate_joint(lagged.source, lagged.target, lagged.given, block, settings)
    return replace(result, diagnostics=result.diagnostics | {"history": lagged.history})
