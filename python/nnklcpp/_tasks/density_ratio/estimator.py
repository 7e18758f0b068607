"""The density ratio as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from nnklcpp._estimators.methods import read_settings
from nnklcpp._runtime.options import check_random_state
from nnklcpp._runtime.parallel import thread_count
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import SupportWarning, collect_warnings, warn
from nnklcpp._tables.matching import match_columns
from nnklcpp._tables.reading import read_table, read_tables
from nnklcpp._tables.tables import Table, listed
from nnklcpp._tables.weights import with_weights
from nnklcpp._tasks.density_ratio.model import fit_models, mean_log_ratio
from nnklcpp._tasks.migrations import upgrade_density_ratio


@public
class DensityRatio(BaseEstimator):
    """Learn log(p_x / p_y) from a sample of each law, and read it at any rows.

    Parameters
    ----------
    n_components, ties, nan_policy, block, n_jobs, progress
        As in `kl_divergence`.
    random_state : int, RandomState, Generator or None
        The `rng` of `kl_divergence`.

    Attributes
    ----------
    n_features_in_, feature_names_in_
        As everywhere in scikit-learn.

    See Also
    --------
    importance_weights : The ratio at a sample's own rows, as weights.

    References
    ----------
    .. [1] Sugiyama, Suzuki and Kanamori, "Density Ratio Estimation in Machine Learning", 2012.

    Examples
    --------
    For N(1, 1) over N(0, 1) the log ratio is t - 1/2.

    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    >>> nk.DensityRatio().fit(x + 1, y).log_ratio([0.0, 1.0]).round(1).tolist()
    [-0.5, 0.5]
    """

    def __init__(
        self,
        *,
        n_components: int | str | None = None,
        ties: str = "auto",
        nan_policy: str = "raise",
        block: int | str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        progress: bool = False,
    ) -> None:
        self.n_components = n_components
        self.ties = ties
        self.nan_policy = nan_policy
        self.block = block
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(self, x: Any, y: Any, *, weights: Any = None) -> Self:
        """Fit the ratio, and return the estimator.

        Parameters
        ----------
        x, y : array_like or data frame, shaped (n, D) and (m, D)
            Samples of the numerator's and of the denominator's law; `y` is no target.
        weights : pair of array_like or None, optional
            How much each row of x and of y counts in its law.

        Raises
        ------
        ValueError, TypeError
            If an option or the data is invalid, or the samples' columns differ.

        Warns
        -----
        NNKLWarning
            If columns are dropped, or rows are few or depend on each other.
        """
        options = self.get_params()
        seed = check_random_state(options.pop("random_state"))
        settings = read_settings(method="auto", **options, rng=seed)
        tables = with_weights(read_tables({"x": x, "y": y}, settings.nan_policy), weights)
        self._models, self._columns = fit_models(tables, settings), _column_model(tables)
        self.n_features_in_, names = tables[0].rows.shape[1], tables[0].names
        self.__dict__.pop("feature_names_in_", None)
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def log_ratio(self, rows: Any) -> Floats:
        """The natural log of p_x / p_y. A row's value does not depend on the other rows.

        Parameters
        ----------
        rows : array_like or data frame, shaped (k, D)
            With the fitted columns: by name in a frame, and by position in an array.

        Returns
        -------
        ndarray, shaped (k,)
            Finite also far outside the data, where it levels off. NaN for an omitted row.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            Before `fit`.
        ValueError, TypeError
            If the rows are invalid, or their columns are not the fitted ones.

        Warns
        -----
        SupportWarning
            For a level that neither sample had. It is read as a typical one.
        """
        check_is_fitted(self)
        with collect_warnings():  # they speak of samples, and these rows need not be one
            table = match_columns([self._columns, read_table(rows, "rows", self.nan_policy)])[1]
        for column, labels in self._columns.levels.items():
            if new := [label for label in table.levels[column][len(labels) :] if label is not None]:
                warn(
                    f"neither x nor y had {listed(new)} in {table.describe_columns([column])}, "
                    "so that was read as a typical level; check its spelling, or fit anew",
                    SupportWarning,
                )
        return table.expand(mean_log_ratio(self._models, table, thread_count(self.n_jobs)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgrade_density_ratio(state))


def _column_model(tables: list[Table]) -> Table:
    """A few fitted rows that show each column's name, kind and levels."""
    rows = [
        table.rows[np.argmin(table.is_missing(column))]
        for table in tables
        for column in (0, *table.stand_ins)
    ]
    return replace(tables[0], rows=np.array(rows), kept=None, weights=None)
