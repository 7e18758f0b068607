"""The information of many pairs of single columns: against one target, or all against all."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from nnklcpp._estimators.information.pair import pair_terms
from nnklcpp._estimators.information.ranked import RankedColumn
from nnklcpp._estimators.methods import read_settings
from nnklcpp._measures import strides
from nnklcpp._measures.information import ordered_if_numbers, read_variables
from nnklcpp._measures.joint import (
    FEWEST_ROWS,
    ROWS_AT_ONCE,
    joint_terms,
    side_by_side,
    with_joint_dependence,
)
from nnklcpp._measures.joint_terms import Sides, ranked_columns
from nnklcpp._preprocess.screen import merge_noise
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.process import one_blas_thread
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Mask, Seed
from nnklcpp._runtime.warnings import DroppedColumnsWarning, NNKLWarning, collect_warnings, warn
from nnklcpp._tables.dependence import Block
from nnklcpp._tables.options import MAX_ROWS, TableOptions
from nnklcpp._tables.reading import read_paired
from nnklcpp._tables.roles import Role
from nnklcpp._tables.tables import Table

_SECONDS_A_ROW = 3e-6  # of one pair, at worst
_FEWEST_THREADED_ROWS = 500  # With fewer, threads mostly wait for the interpreter.


def information_scores(
    x: Any,
    z: Any,
    *,
    ignore: Any = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    max_rows: int | None = MAX_ROWS,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> Floats:
    """Estimate the mutual information of each column of `x` with `z`, in nats.

    Each value is that of ``mutual_information(column, z)``. The function can be the `score_func`
    of scikit-learn's ``SelectKBest``.

    Parameters
    ----------
    x : array_like or data frame, shape (n, D)
        Columns of any types: numbers, counts, categories, text or dates.
    z : array_like, shape (n,)
        The target: measurements or class labels.
    nan_policy : {"raise", "omit", "category"}
        "omit" drops a row only for the columns in which it has a gap.
    ignore, weights, counts, groups, block, max_rows, ties, n_jobs, rng, progress
        As in `mutual_information`.

    Returns
    -------
    ndarray, shape (D,)
        A value for each column that no option names, which can be a little below zero. Constant
        columns and identifiers get 0.

    Raises
    ------
    ValueError
        If `z` has several columns or another length, or there are under 10 rows.

    Warns
    -----
    DroppedColumnsWarning
        If a column is an identifier.

    See Also
    --------
    select_features : Columns that tell most together, without repeating each other.

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> x = np.random.default_rng(0).normal(size=(2000, 3))
    >>> scores = nk.information_scores(x[:, :2], np.cos(2 * x[:, 1]) + 0.3 * x[:, 2])
    >>> np.abs(scores).round(1).tolist()
    [0.0, 0.8]
    """
    settings = read_settings(method="auto", ties=ties, n_jobs=n_jobs, rng=rng, progress=progress)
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
    (x, z), has_classes = read_variables({"x": x, "z": z}, _for_every_cell(options), settings)
    if z.rows.shape[1] > 1:
        raise ValueError(
            f"z has {z.rows.shape[1]} columns; pass one, or call mutual_information for each "
            "column of x"
        )
    table = side_by_side([x, ordered_if_numbers(z) if has_classes else z])
    columns = _informative_columns(x, options)
    target = x.rows.shape[1]
    scores = np.zeros(target)
    scores[columns] = _ColumnPairs(table, options, settings).values([(j, target) for j in columns])
    return scores


def pairwise_information(
    table: Any,
    *,
    ignore: Any = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    max_rows: int | None = MAX_ROWS,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> Floats:
    """Estimate the mutual information of every pair of columns, in nats.

    Each value off the diagonal is that of `mutual_information` for the two columns.

    Parameters
    ----------
    table : array_like or data frame, shape (n, D)
        Columns of any types: numbers, counts, categories, text or dates.
    nan_policy : {"raise", "omit", "category"}
        "omit" drops a row only for the pairs in which it has a gap.
    ignore, weights, counts, groups, block, max_rows, ties, n_jobs, rng, progress
        As in `mutual_information`.

    Returns
    -------
    ndarray, shape (D, D)
        Symmetric, for the columns that no option names. Values can be a little below zero, and
        constant columns and identifiers get 0. The diagonal holds the entropy of each column's
        observed values: for a continuous column, whose own information is infinite, that is log n.

    Raises
    ------
    ValueError
        If there are under 10 rows.

    Warns
    -----
    DroppedColumnsWarning
        If a column is an identifier.

    See Also
    --------
    plot.pairwise_information : Draw the matrix.

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 2000))
    >>> matrix = nk.pairwise_information(np.column_stack([a, b, a**2 + noise]))
    >>> np.abs(matrix[2, :2]).round(1).tolist()
    [0.4, 0.0]
    """
    settings = read_settings(method="auto", ties=ties, n_jobs=n_jobs, rng=rng, progress=progress)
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
    [table] = read_paired({"table": table}, _for_every_cell(options))
    columns = _informative_columns(table, options)
    column_pairs = _ColumnPairs(table, options, settings)
    pairs = list(combinations(columns, 2))
    matrix = np.zeros((table.rows.shape[1],) * 2)
    for (i, j), value in zip(pairs, column_pairs.values(pairs), strict=True):
        matrix[i, j] = matrix[j, i] = value
    matrix[columns, columns] = [column_pairs.entropy(column) for column in columns]
    return matrix


def _for_every_cell(options: TableOptions) -> TableOptions:
    """Identifiers keep their place in the result, and a gap costs only its own pairs a row."""
    nan_policy = "category" if options.nan_policy == "omit" else options.nan_policy
    return replace(options, nan_policy=nan_policy, answers_by_column=True)


def _informative_columns(table: Table, options: TableOptions) -> list[int]:
    columns = range(table.rows.shape[1])
    identifiers = [j for j in columns if table.role(j) is Role.IDENTIFIER]
    if options.ignore is False or not identifiers:
        return list(columns)
    warn(
        f"{table.describe_columns(identifiers)} of {table.argument} got 0, as "
        f"{Role.IDENTIFIER.value}; name it in ignore= to leave it out, or pass ignore=False to "
        "estimate it",
        DroppedColumnsWarning,
    )
    return [j for j in columns if j not in identifiers]


class _PairEstimate(NamedTuple):
    value: float
    warnings: list[NNKLWarning]


class _ColumnPairs:
    """Pairs of one table's columns. What a column alone decides is worked out once.

    A pair whose rows are complete, independent and no copies goes straight to the boxes. Any
    other takes the way of a single call, which ends there too.
    """

    def __init__(self, table: Table, options: TableOptions, settings: Settings) -> None:
        if table.size < FEWEST_ROWS and len(table.rows) < FEWEST_ROWS:
            raise ValueError(
                f"{table.argument} has {len(table.rows)} rows; pass at least {FEWEST_ROWS}"
            )
        self._block: Block = options.block
        self._table = with_joint_dependence(merge_noise([table])[0], options.block)
        self._settings = settings
        self._quiet = replace(settings, progress=False, fewest_rows=FEWEST_ROWS)
        columns = list(range(table.rows.shape[1]))
        self._columns = ranked_columns(self._table, columns)
        self._gaps = {}
        if options.nan_policy == "omit":
            self._gaps = {j: gaps for j in columns if (gaps := _gaps(self._table, j)).any()}
        self._memories = None
        if self._table.dependence is not None:
            order = strides.dependent_order(self._table.dependence)
            self._memories = strides.autocorrelations(self._table, order)
            self._longest_stride = strides.longest_stride(self._table, 2)

    @one_blas_thread()
    def values(self, pairs: list[tuple[int, int]]) -> list[float]:
        n_rows = len(self._table.rows)
        threads = self._settings.threads if n_rows >= _FEWEST_THREADED_ROWS else 1
        pieces = chunks(
            len(pairs),
            threads,
            _SECONDS_A_ROW * n_rows,
            progress=self._settings.progress,
            unit="pair",
        )
        estimates: list[_PairEstimate] = []
        with ThreadPoolExecutor(threads) as pool:
            apply = pool.map if threads > 1 else map
            for piece in pieces:
                estimates += apply(self._estimate, pairs[piece])
        doubtful = [at for at, estimate in enumerate(estimates) if estimate.warnings]
        if doubtful:
            pair = pairs[doubtful[0]]
            warning = estimates[doubtful[0]].warnings[0]
            others = f" and {len(doubtful) - 1} more pairs" if len(doubtful) > 1 else ""
            warn(f"for {self._table.describe_columns(pair)}{others}: {warning}", type(warning))
        return [estimate.value for estimate in estimates]

    def entropy(self, column: int) -> float:
        """Of the column's observed values."""
        ranked = self._columns[column]
        present = ~self._gaps[column] if column in self._gaps else slice(None)
        masses = np.bincount(ranked.ranks[present], ranked.masses.shares[present])
        return float(entr(masses / masses.sum()).sum())

    def _estimate(self, pair: tuple[int, int]) -> _PairEstimate:
        x, z = (self._columns[column] for column in pair)
        if min(x.n_levels, z.n_levels) == 1:
            return _PairEstimate(0.0, [])
        n_rows = len(self._table.rows)
        is_whole = n_rows <= ROWS_AT_ONCE and not any(column in self._gaps for column in pair)
        has_memory = self._has_memory(pair)
        with collect_warnings() as caught:
            if is_whole and not has_memory and not self._may_have_copies(x, z):
                value = float(pair_terms(x, z, self._quiet.neighbours) @ x.masses.shares)
            else:
                value = self._as_single_call(pair, has_memory or not is_whole)
        return _PairEstimate(value, [w for w in caught if not isinstance(w, DroppedColumnsWarning)])

    def _has_memory(self, pair: tuple[int, int]) -> bool:
        if self._memories is None:
            return False
        x_memory, z_memory = self._memories[:, pair].T
        n_rows = len(self._table.rows)
        stride = strides.choose_stride(x_memory, z_memory, n_rows, self._longest_stride)
        return stride.steps > 1 or not stride.is_enough

    def _may_have_copies(self, x: RankedColumn, z: RankedColumn) -> bool:
        if self._quiet.ties == "raise":
            return True
        cells = np.sort(x.ranks * len(x.ranks) + z.ranks)
        return bool((cells[1:] == cells[:-1]).any())

    def _as_single_call(self, pair: tuple[int, int], may_depend: bool) -> float:
        table = self._table.select(pair)
        if gaps := [self._gaps[column] for column in pair if column in self._gaps]:
            table = table.subset(~np.any(gaps, axis=0))
            if len(table.rows) < FEWEST_ROWS and (table.counts is None or table.size < FEWEST_ROWS):
                warn(f"only {len(table.rows)} rows are complete, so the value is 0; pass more rows")
                return 0.0
        if not may_depend:
            table = replace(table, dependence=None)
        elif table.dependence is not None and table.dependence.blocks is not None:
            table = with_joint_dependence(replace(table, dependence=None), self._block)
        [terms] = joint_terms(table, Sides([0], [1], []), self._quiet).terms
        return float(np.average(terms, weights=table.weights))


def _gaps(table: Table, column: int) -> Mask:
    """The rows at which the user's column was missing."""
    if None in table.levels.get(column, ()):
        return np.asarray(table.rows[:, column] == table.levels[column].index(None))
    return table.is_missing(column)
