"""Project wide samples onto the principal components of all their rows together.

One map serves all samples, so it can only lower a divergence; and it does not look at which sample
a row is in, so permutation tests stay exact.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from nnklcpp._preprocess.precision import match_precision
from nnklcpp._preprocess.scaling import rescale
from nnklcpp._preprocess.screen import hash_rows
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import UnreliableEstimateWarning, warn
from nnklcpp._tables.convert import row_blocks
from nnklcpp._tables.tables import Table

_WIDE = 128  # columns; the narrowest of the usual embeddings
# A component with less than this share of the first one's variance is rounding error.
_NEGLIGIBLE = 1e-12
# Up to this many columns, or rows, the components are exact.
_MAX_EXACT = 1024
_POWER_STEPS = 8
_EXTRA_AXES = 20


def warn_if_wide(table: Table) -> None:
    """Point to `n_components` where neighbours would be lost among the columns."""
    if (dim := table.rows.shape[1]) >= _WIDE:
        warn(
            UnreliableEstimateWarning(
                f"{table.argument} has {dim} columns, among which noise can drown a difference; "
                "reduce the dimension, such as by n_components=10"
            )
        )


def project(tables: list[Table], n_components: int | None) -> tuple[list[Table], dict[str, Any]]:
    """Tables of the components followed by the category columns, and diagnostics.

    Tables that have no more numeric columns than `n_components` are returned as they are.
    """
    first = tables[0]
    if n_components is None or first.rows.shape[1] - len(first.levels) <= n_components:
        return tables, {}
    numeric = [j for j in range(first.rows.shape[1]) if j not in first.levels]
    parts = [table.select(numeric) for table in tables] if first.levels else tables
    pooled, n_missing = _centred(parts)
    scores = _component_scores(pooled, n_components)
    explained = np.vdot(scores, scores) / total if (total := np.vdot(pooled, pooled)) else 1.0
    # A matrix product may round identical rows differently, which would hide copies and twins.
    _, source, copy_of = np.unique(hash_rows(pooled), return_index=True, return_inverse=True)
    columns = [*scores[source[copy_of]].T]
    names: list[Any] = [f"component {j + 1}" for j in range(len(columns))]
    facts = {"n_components": len(columns), "explained_variance": float(explained)}

    levels = {}
    for column, labels in first.levels.items():
        levels[len(columns)] = labels
        columns.append(np.concatenate([table.rows[:, column] for table in tables]))
        names.append(column if first.names is None else first.names[column])
    if np.ptp(n_missing):
        levels[len(columns)] = tuple(range(int(n_missing.max()) + 1))
        columns.append(n_missing)
        names.append("number of missing values")
    ends = np.cumsum([len(table.rows) for table in tables])
    return [
        replace(table, rows=rows, names=tuple(names), levels=levels, stand_ins={})
        for table, rows in zip(tables, np.split(np.column_stack(columns), ends[:-1]), strict=True)
    ], facts


def _centred(tables: list[Table]) -> tuple[Floats, Floats]:
    """All rows less their mean, with 0 for a missing value; and how many each row lacks."""
    scaled, _, _ = rescale(match_precision(tables), per_column=False)
    pooled = np.concatenate([table.rows for table in scaled])
    n_missing = np.zeros(len(pooled))
    for column in tables[0].stand_ins:
        gaps = np.concatenate([table.is_missing(column) for table in tables])
        pooled[gaps, column] = 0.0 if gaps.all() else pooled[~gaps, column].mean()
        n_missing += gaps
    pooled -= pooled[0].copy()  # a constant column becomes exactly zero
    pooled -= pooled.mean(axis=0)
    return pooled, n_missing


def _component_scores(centred: Floats, count: int) -> Floats:
    """The rows' coordinates on at most `count` leading axes, and on at least one."""
    from scipy.linalg import eigh

    n_rows, dim = centred.shape
    if dim > min(n_rows, _MAX_EXACT):
        centred = centred @ _leading_subspace(centred, count)
        dim = centred.shape[1]
    scatter = np.zeros((dim, dim))
    for block in row_blocks(centred):
        scatter += centred[block].T @ centred[block]
    variances, axes = eigh(scatter, subset_by_index=(max(dim - count, 0), dim - 1))
    real = max(1, int(np.count_nonzero(variances > _NEGLIGIBLE * variances[-1])))
    axes = axes[:, ::-1][:, :real]
    return centred @ (axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(real)]))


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
