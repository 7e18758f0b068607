"""`select_features` as a scikit-learn selector."""

from dataclasses import replace
from datetime import date, timedelta
from importlib import import_module
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from nnklcpp._runtime.options import check_integer, check_random_state
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Mask, is_instance
from nnklcpp._runtime.warnings import NNKLWarning, warn
from nnklcpp._tables.convert import is_frame, split_columns
from nnklcpp._tables.factors import to_list
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.sources import is_source, open_source
from nnklcpp._tasks.selection.candidates import read_candidates
from nnklcpp._tasks.selection.options import read_selection_options
from nnklcpp._tasks.selection.select import select


@public
class JSFeatureSelector(SelectorMixin, BaseEstimator):
    """Keep the columns that together tell most about a class label or a continuous target.

    Parameters
    ----------
    n_features_to_select : int
        How many columns to keep. If there are fewer, all are kept, with a warning.
    method, k, regularization, df, ignore, block, ties, nan_policy, n_jobs, progress
        As in `select_features`. A `k` that the rows do not allow is lowered, with a warning.
    random_state : int, RandomState, Generator or None
        The `rng` of `select_features`.

    Attributes
    ----------
    indices_ : ndarray of int
        The kept columns in the order chosen. `transform` leaves them in the input's order.
    scores_ : ndarray
        ``scores_[i]`` is of the first i + 1 of `indices_`.
    method_, k_
        What was really used.
    result_ : SelectionResult
        All of these, with names and diagnostics.
    n_features_in_, feature_names_in_
        As everywhere in scikit-learn.

    Examples
    --------
    >>> import nnklcpp as nk
    >>> from sklearn.datasets import load_wine
    >>> x, labels = load_wine(return_X_y=True, as_frame=True)
    >>> nk.JSFeatureSelector(n_features_to_select=1).fit(x, labels).get_feature_names_out().tolist()
    ['flavanoids']
    """

    # For selectors that were pickled without these.
    ignore: Any = None
    block: int | str | None = "auto"
    nan_policy = "raise"

    def __init__(
        self,
        n_features_to_select: int = 10,
        *,
        method: str = "auto",
        k: int | None = None,
        regularization: float | None = None,
        df: float | None = None,
        ignore: Any = None,
        block: int | str | None = "auto",
        ties: str = "auto",
        nan_policy: str = "raise",
        n_jobs: int | None = None,
        random_state: Any = 0,
        progress: bool = False,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.method = method
        self.k = k
        self.regularization = regularization
        self.df = df
        self.ignore = ignore
        self.block = block
        self.ties = ties
        self.nan_policy = nan_policy
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Choose columns of `X`, shaped (n, D), by the target `y`, shaped (n,).

        It takes `groups`, and raises and warns, as `select_features` does.
        """
        wanted = check_integer(self.n_features_to_select, "n_features_to_select")
        method, settings = read_selection_options(
            method=self.method,
            k=self.k,
            regularization=self.regularization,
            df=self.df,
            ties=self.ties,
            n_jobs=self.n_jobs,
            rng=check_random_state(self.random_state),
            progress=self.progress,
        )
        reading = TableOptions(
            nan_policy=self.nan_policy, ignore=self.ignore, groups=groups, block=self.block
        )
        X = _as_table(X)
        if not (is_frame(X) or _holds_text(X)):  # An array of numbers would lose what these hold.
            finite = self.nan_policy == "raise" or "allow-nan"
            X = check_array(X, ensure_min_samples=2, ensure_all_finite=finite, estimator=self)
        validate_data(self, X, y, skip_check_array=True)
        y = np.asarray(y) if hasattr(y, "__array__") and not hasattr(y, "__len__") else y
        candidates = read_candidates(X, y, reading, settings, finds_runs=method.votes)

        width = candidates.table.rows.shape[1]
        if wanted > width:
            message = f"n_features_to_select={wanted}, but X has {width} candidates; all are kept"
            warn(message, NNKLWarning)
        if limit := method.exceeded_k_limit(settings, candidates.sizes):
            warn(f"k={settings.k} is more than the rows allow; k={limit} is used", NNKLWarning)
            settings = replace(settings, k=limit)

        self.result_ = select(candidates, min(wanted, width), method, settings)
        self.indices_ = self.result_.indices
        self.scores_ = self.result_.scores
        self.method_ = self.result_.method
        self.k_ = self.result_.k
        return self

    def transform(self, X: Any) -> Any:
        """The kept columns of `X`. They may hold text and dates, and numbers stay numbers."""
        output = getattr(self, "_sklearn_output_config", {}).get(
            "transform", get_config()["transform_output"]
        )
        X = _as_table(X)
        if not (is_frame(X) or _holds_text(X)):
            return super().transform(X)
        kept = self.get_support(indices=True).tolist()
        validate_data(self, X, reset=False, skip_check_array=True)
        if output != "default" and is_instance(X, output, "DataFrame"):
            return X.iloc[:, kept] if hasattr(X, "iloc") else X[:, kept]
        columns = split_columns(X, "X")[0]
        values = [_numbers_or_list(columns[j]) for j in kept]
        if output != "default":  # Given an array, scikit-learn would make all columns of one type.
            named = dict(zip(self.get_feature_names_out(), values, strict=True))
            return import_module(output).DataFrame(named)
        if any(isinstance(column, list) for column in values):
            values = [np.array(to_list(columns[j]), dtype=object) for j in kept]
        return np.column_stack(values)

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.indices_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.allow_nan = self.nan_policy != "raise"
        return tags


def _as_table(data: Any) -> Any:
    """The data in a form of which scikit-learn sees the right columns and values."""
    if is_source(data):
        data = open_source(data, "X").read()
    if is_frame(data):
        # An Arrow table stores a pandas index as columns, which are no candidates.
        is_arrow = hasattr(data, "column_names")
        return data.select(list(split_columns(data, "X")[1] or ())) if is_arrow else data
    if isinstance(data, list | tuple):
        is_masked = any(map(np.ma.isMaskedArray, data))
        if is_masked or np.asarray(data).dtype.kind in "US":  # NumPy would turn numbers into text.
            data = split_columns(data, "X")[0].T
    if np.ma.is_masked(data):
        return np.where(data.mask, np.nan if data.dtype.kind in "biuf" else None, data.data)
    return data


def _holds_text(data: Any) -> bool:
    array = np.asarray(data)
    if array.dtype == object:
        return any(isinstance(value, str | date | timedelta) for value in array.flat)
    return array.dtype.kind in "USMm"


def _numbers_or_list(column: Any) -> np.ndarray | list[Any]:
    """From a list, a frame's constructor infers the type."""
    array = np.asarray(column)
    return array if array.dtype.kind in "biuf" else to_list(column)
