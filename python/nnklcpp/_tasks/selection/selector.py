"""`select_features` as a scikit-learn selector."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nnklcpp._runtime.options import check_integer, check_seed
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Mask, Seed
from nnklcpp._runtime.warnings import NNKLWarning, warn
from nnklcpp._tables.convert import is_frame
from nnklcpp._tasks.selection.methods import exceeded_k_limit, read_selection_settings
from nnklcpp._tasks.selection.select import read_candidates, select


@public
class JSFeatureSelector(SelectorMixin, BaseEstimator):
    """Keep the columns that together tell most about a class label.

    Parameters
    ----------
    n_features_to_select : int
        How many columns to keep. If there are fewer, all are kept, with a warning.
    method, k, regularization, df, ties, n_jobs, progress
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

    def __init__(
        self,
        n_features_to_select: int = 10,
        *,
        method: str = "auto",
        k: int | None = None,
        regularization: float | None = None,
        df: float | None = None,
        ties: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
        progress: bool = False,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.method = method
        self.k = k
        self.regularization = regularization
        self.df = df
        self.ties = ties
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: Any) -> Self:
        """Choose columns of `X` by the class labels `y`."""
        wanted = check_integer(self.n_features_to_select, "n_features_to_select")
        settings = read_selection_settings(
            method=self.method,
            k=self.k,
            regularization=self.regularization,
            df=self.df,
            ties=self.ties,
            n_jobs=self.n_jobs,
            rng=self._seed(),
            progress=self.progress,
        )
        # A frame is read as it is, because an array would lose its names and categories.
        dtype = None if is_frame(X) else "numeric"
        array, y = validate_data(self, X, y, ensure_min_samples=2, dtype=dtype)
        check_classification_targets(y)
        data = read_candidates(X if is_frame(X) else array, y, settings)

        width = array.shape[1]
        if wanted > width:
            warn(NNKLWarning(f"n_features_to_select={wanted}, but X has {width}; all are kept"))
        if limit := exceeded_k_limit(settings, data.sizes):
            warn(NNKLWarning(f"k={settings.k} is more than the rows allow; k={limit} is used"))
            settings = replace(settings, k=limit)

        self.result_ = select(data, min(wanted, width), settings)
        self.indices_, self.scores_ = self.result_.indices, self.result_.scores
        self.method_, self.k_ = self.result_.method, self.result_.k
        return self

    def _seed(self) -> Seed:
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            return int(check_random_state(self.random_state).randint(2**31))
        return check_seed(self.random_state, "random_state")

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.indices_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
