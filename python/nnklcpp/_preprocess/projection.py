"""Project wide samples onto the principal components of all their rows together.

One map serves all samples, so it can only lower a divergence; and it does not look at which sample
a row is in, so permutation tests stay exact.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._preprocess.scaling import SAFE_EXPONENT
from nnklcpp._preprocess.screen import hash_rows, merge_noise
from nnklcpp._runtime.options import check_integer
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.convert import row_blocks
from nnklcpp._tables.tables import Table

_WIDE = 128  # columns; the narrowest of the usual embeddings
_ROWS_PER_WIDE_COLUMN = 10
# A component with less than this share of the first one's variance is rounding error.
_NEGLIGIBLE = 1e-12
_LARGEST = float(np.finfo(np.float64).max)
# Up to this many columns, or rows, the components are exact.
_MAX_EXACT = 1024
_POWER_STEPS = 8
_EXTRA_AXES = 20
_MOST_AUTO = 32  # components; the estimators gain little from more
_ROWS_PER_COMPONENT = 20
# A cell is wild at this many times a typical row's largest deviation from the medians.
_WILD = 10


def warn_if_wide(table: Table) -> None:
    """Warn where a difference would be lost among the columns."""
    n_rows, dim = table.rows.shape
    if dim >= _WIDE and n_rows < _ROWS_PER_WIDE_COLUMN * dim:
        warn(
            f"{table.argument} has {dim} columns for {n_rows:,} rows, among which noise can drown "
            "a difference; pass more rows, or reduce the dimension to what matters"
        )


class Components(NamedTuple):
    """A fitted map from numeric columns, which may hold NaN, to their principal components."""

    median: Floats
    typical: float  # a row's largest deviation from `median`
    mean: Floats  # of `_deviations`
    axes: Floats  # (D, count)
    explained: float

    def centred(self, rows: Floats) -> Floats:
        """Rows less the mean, with 0 for a missing value, in units of `typical`."""
        return np.nan_to_num(_deviations(rows, self.median, self.typical) - self.mean, copy=False)

    def scores(self, rows: Floats) -> Floats:
        """The rows' coordinates, in the columns' unit unless that is extreme."""
        unit = self.typical if abs(np.log2(self.typical)) < SAFE_EXPONENT else 1.0
        return np.vstack([self.centred(rows[at]) @ self.axes for at in row_blocks(rows)]) * unit


@dataclass(frozen=True, eq=False)
class Projection:
    """The components followed by the category columns, for any rows with the fitted columns."""

    components: Components
    most_missing: int  # in a row; 0 unless that number varies, and so is a column

    @property
    def diagnostics(self) -> dict[str, Any]:
        count, explained = self.components.axes.shape[1], self.components.explained
        return {"n_components": count, "explained_variance": explained}

    def apply(self, tables: list[Table]) -> list[Table]:
        """Project tables that share their codes."""
        first, pooled = tables[0], _numbers(tables)
        # A matrix product may round identical rows differently, which would hide duplicates.
        _, source, copy_of = np.unique(hash_rows(pooled), return_index=True, return_inverse=True)
        columns = [*self.components.scores(pooled)[source[copy_of]].T]
        names: list[Any] = [f"component {j + 1}" for j in range(len(columns))]
        levels = {}
        for column, labels in first.levels.items():
            levels[len(columns)] = labels
            columns.append(np.concatenate([table.rows[:, column] for table in tables]))
            names.append(column if first.names is None else first.names[column])
        if self.most_missing:
            levels[len(columns)] = tuple(range(self.most_missing + 1))
            columns.append(np.isnan(pooled).sum(axis=1).clip(max=self.most_missing))
            names.append("number of missing values")
        parts = np.split(np.column_stack(columns), np.cumsum([len(t.rows) for t in tables])[:-1])
        return [
            replace(
                table,
                rows=rows,
                names=tuple(names),
                levels=levels,
                stand_ins={},
                times={},
                input_columns=None,
            )
            for table, rows in zip(tables, parts, strict=True)
        ]


def check_components(value: Any) -> int | str | None:
    """The option `n_components`."""
    if value is None or (isinstance(value, str) and value == "auto"):
        return value
    if isinstance(value, str):
        raise ValueError(f'n_components must be an integer, "auto" or None; got {value!r}')
    return check_integer(value, "n_components")


def project(
    tables: list[Table], n_components: int | str | None
) -> tuple[list[Table], dict[str, Any]]:
    """Fit a projection and apply it: the tables, and diagnostics."""
    projection = fit_projection(tables, n_components)
    if projection is None:
        return tables, {}
    return projection.apply(merge_noise(tables)), projection.diagnostics


def fit_projection(tables: list[Table], n_components: int | str | None) -> Projection | None:
    """The projection, or None if there are no more numeric columns than components."""
    width = tables[0].rows.shape[1] - len(tables[0].levels)
    if n_components is None or width <= (
        _MOST_AUTO if isinstance(n_components, str) else n_components
    ):
        return None
    pooled = _numbers(merge_noise(tables))
    n_missing = np.isnan(pooled).sum(axis=1)
    most_missing = int(n_missing.max()) if np.ptp(n_missing) else 0
    return Projection(fit_components(pooled, n_components), most_missing)


def fit_components(rows: Floats, count: int | str) -> Components:
    """At most `count` leading axes and at least one. "auto" keeps those that rise above noise."""
    some = np.ma.masked_invalid(rows[:: -(-len(rows) // _MAX_EXACT)] / 4)  # so no sum overflows
    middle = np.ma.median(some, axis=0).filled(0.0)
    largest = np.abs(some - middle).filled(0.0).max(axis=1)
    spread = float(np.median(largest[largest > 0])) if largest.any() else 0.25
    median, typical = 4 * middle, min(4 * spread, _LARGEST)
    centred = _deviations(rows, median, typical)
    present = ~np.isnan(centred)
    np.nan_to_num(centred, copy=False)
    # Wild rows are shrunk further for the fit: one alone turns no axis, but a group of them does.
    centred /= np.maximum(np.abs(centred).max(axis=1, keepdims=True) / _WILD, 1.0)
    mean = centred.sum(axis=0) / present.sum(axis=0).clip(min=1)
    np.subtract(centred, mean, out=centred, where=present)

    most = min(max(len(rows) // _ROWS_PER_COMPONENT, 2), _MOST_AUTO)
    variances, axes = _leading_axes(centred, most if isinstance(count, str) else count)
    total = float(np.vdot(centred, centred))
    kept = max(1, int(np.count_nonzero(variances > _NEGLIGIBLE * variances[0])))
    if isinstance(count, str):
        free = (np.array(rows.shape) - len(variances)).clip(min=1).prod()
        # Noise alone reaches the edge of the Marchenko-Pastur law; the factor is a margin.
        edge = (total - variances.sum()) / free * np.sqrt(rows.shape).sum() ** 2
        kept = min(kept, int(np.count_nonzero(variances > 1.2 * edge)) or kept)
    axes = axes[:, :kept]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(kept)])
    return Components(
        median, typical, mean, axes, float(variances[:kept].sum() / total) if total else 1.0
    )


def _numbers(tables: list[Table]) -> Floats:
    """The numeric columns of all rows, with NaN for a missing value."""
    pooled = np.concatenate([table.rows for table in tables])
    for column in tables[0].stand_ins:
        pooled[np.concatenate([table.is_missing(column) for table in tables]), column] = np.nan
    return np.delete(pooled, list(tables[0].levels), axis=1) if tables[0].levels else pooled


def _deviations(rows: Floats, median: Floats, typical: float) -> Floats:
    """Wild cells are drawn in by a logarithm, which is invertible and so keeps every divergence."""
    with np.errstate(over="ignore"):
        deviations = (rows - median) / typical
    wild = np.abs(deviations) > _WILD
    far = np.nan_to_num(deviations[wild]) / _WILD
    deviations[wild] = _WILD * np.sign(far) * (1 + np.log(np.abs(far)))
    return deviations


def _leading_axes(centred: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues of the rows' scatter, in falling order, and their vectors."""
    from scipy.linalg import eigh

    n_rows, dim = centred.shape
    basis = _leading_subspace(centred, count) if dim > min(n_rows, _MAX_EXACT) else None
    if basis is not None:
        centred, dim = centred @ basis, basis.shape[1]
    scatter = np.zeros((dim, dim))
    for block in row_blocks(centred):
        scatter += centred[block].T @ centred[block]
    variances, axes = eigh(scatter, subset_by_index=(max(dim - count, 0), dim - 1))
    return variances[::-1], (axes if basis is None else basis @ axes)[:, ::-1]


def _leading_subspace(centred: Floats, count: int) -> Floats:
    """An orthonormal basis that holds the leading axes, without a columns-by-columns matrix."""
    n_rows, dim = centred.shape
    if n_rows <= _MAX_EXACT:
        return np.linalg.qr(centred.T)[0]
    # Subspace iteration. Its start is fixed, so that the components do not depend on `rng`.
    basis = np.random.default_rng(1).standard_normal((dim, min(dim, count + _EXTRA_AXES)))
    for _ in range(_POWER_STEPS):
        product = np.zeros_like(basis)
        for block in row_blocks(centred):
            product += centred[block].T @ (centred[block] @ basis)
        basis = np.linalg.qr(product)[0]
    return basis
