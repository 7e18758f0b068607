"""The density ratio as a scikit-learn estimator."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from nnklcpp._estimators.methods import read_settings
from nnklcpp._runtime.archive import FilePath, load_fit, plain, save_fit
from nnklcpp._runtime.options import check_random_state
from nnklcpp._runtime.parallel import thread_count
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.options import MAX_ROWS, TableOptions, listed_names
from nnklcpp._tables.reading import read_samples
from nnklcpp._tasks.density_ratio.model import TableRatio, fit_table_ratio
from nnklcpp._tasks.migrations import upgrade_density_ratio

_FILE_VERSION = 1


class _SavedRatio(NamedTuple):
    ratio: TableRatio
    parameters: dict[str, Any]


@public
class DensityRatio(BaseEstimator):
    """Learn log(p_x / p_y) from a sample of each distribution, and evaluate it at any rows.

    The fit holds none of the rows, and no value or label that fewer than 10 of them share.

    Parameters
    ----------
    n_components, ties, nan_policy, ignore, block, max_rows, n_jobs, progress
        As in `kl_divergence`.
    random_state : int, RandomState, Generator or None
        The `rng` of `kl_divergence`.

    Attributes
    ----------
    n_features_in_, feature_names_in_
        The number and the names of the columns that the ratio depends on.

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
        ignore: Any = None,
        block: int | str | None = "auto",
        max_rows: int | None = MAX_ROWS,
        n_jobs: int | None = None,
        random_state: Any = 0,
        progress: bool = False,
    ) -> None:
        self.n_components = n_components
        self.ties = ties
        self.nan_policy = nan_policy
        self.ignore = ignore
        self.block = block
        self.max_rows = max_rows
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(self, x: Any, y: Any, *, weights: Any = None, groups: Any = None) -> Self:
        """Fit the ratio, and return the estimator.

        Parameters
        ----------
        x, y : array_like or data frame, shaped (n, D) and (m, D)
            Samples of the numerator's and of the denominator's distribution; `y` is no target.
        weights, groups : pair of array_like or None, or a column's name, optional
            As in `kl_divergence`.

        Raises
        ------
        ValueError, TypeError
            If an option or the data is invalid, or the samples' columns differ.

        Warns
        -----
        NNKLWarning
            If columns are dropped, or independent rows are few.
        """
        seed = check_random_state(self.random_state)
        options = TableOptions(
            nan_policy=self.nan_policy,
            ignore=self.ignore,
            weights=weights,
            groups=groups,
            block=self.block,
            max_rows=self.max_rows,
            rng=seed,
            progress=self.progress,
        )
        settings = read_settings(
            method="auto",
            n_components=self.n_components,
            ties=self.ties,
            n_jobs=self.n_jobs,
            rng=seed,
            progress=self.progress,
        )
        ratio, _ = fit_table_ratio(read_samples({"x": x, "y": y}, options), settings)
        return self._keep(ratio)

    def log_ratio(self, rows: Any) -> Floats:
        """The natural log of p_x / p_y. A row's value does not depend on the other rows.

        Parameters
        ----------
        rows : array_like or data frame, shaped (k, D)
            With the fitted columns: by name in a frame, and by position in an array. Columns that
            the fit left out may be there or not.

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
        table = self._ratio.columns.read(rows, self.nan_policy)
        return table.expand(self._ratio.log_ratio(table, thread_count(self.n_jobs)))

    def save(self, path: FilePath) -> None:
        """Write the fit to one file, atomically and without pickle.

        A new file is private to its owner, and an old one keeps its mode.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            Before `fit`.
        """
        check_is_fitted(self)
        parameters = {
            "n_components": self.n_components,
            "ties": self.ties,
            "nan_policy": self.nan_policy,
            "ignore": plain(listed_names(self.ignore)) if self.ignore is not False else False,
            "block": self.block,
            "max_rows": self.max_rows,
            "random_state": self.random_state if isinstance(self.random_state, int) else None,
        }
        saved = _SavedRatio(self._ratio, parameters)
        save_fit(path, saved, kind="DensityRatio", version=_FILE_VERSION)

    @classmethod
    def load(cls, path: FilePath, *, n_jobs: int | None = None, progress: bool = False) -> Self:
        """Read what `save` wrote. No code in the file is run.

        Raises
        ------
        ValueError
            If the file is cut off, damaged, of another kind or of a newer version.
        """
        saved = load_fit(path, _SavedRatio, kind="DensityRatio", version=_FILE_VERSION)
        estimator = cls(n_jobs=n_jobs, progress=progress).set_params(**saved.parameters)
        if isinstance(estimator.ignore, tuple):
            estimator.ignore = list(estimator.ignore) or None
        return estimator._keep(saved.ratio)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgrade_density_ratio(state))

    def _keep(self, ratio: TableRatio) -> Self:
        self._ratio = ratio
        self.n_features_in_ = len(ratio.columns.positions)
        names = ratio.columns.names
        self.__dict__.pop("feature_names_in_", None)
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        return self
