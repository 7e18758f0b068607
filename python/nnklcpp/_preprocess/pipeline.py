"""The two ways in: samples for an estimator, and columns for an application."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from nnklcpp._preprocess.cells import jitter_generator, merge_rounding_noise, spread_ties
from nnklcpp._preprocess.columns import dependent_columns, pooled_precision, rows_outnumber_columns
from nnklcpp._preprocess.mixed import find_coded, shuffle_codes
from nnklcpp._preprocess.precision import match_precision
from nnklcpp._preprocess.prepared import Prepared
from nnklcpp._preprocess.records import Records
from nnklcpp._preprocess.sample import Sample
from nnklcpp._preprocess.scaling import check_range, is_well_scaled, pooled_range, rescale
from nnklcpp._preprocess.screen import has_identical_rows, tied_columns
from nnklcpp._preprocess.support import find_lone_level, find_support_fault, warn_of_support
from nnklcpp._preprocess.ties import find_lone_atom, refuse_tied_columns, refuse_ties, resolve_ties
from nnklcpp._runtime.options import check_choice, check_seed
from nnklcpp._runtime.types import Floats, Indices, Seed
from nnklcpp._runtime.warnings import DroppedColumnsWarning, warn
from nnklcpp._tables.summary import Summary
from nnklcpp._tables.tables import Table, normalised

TIE_POLICIES = ("auto", "raise")


def prepare(
    tables: list[Table],
    *,
    ties: str = "auto",
    rng: Seed = 0,
    min_rows: int = 2,
    keep_ties: bool = False,
    per_column: bool = False,
    check_support: bool = True,
    blind: bool = True,
    counted: Collection[int] = (),
) -> Prepared:
    """Prepare one or more samples with the same columns.

    Parameters
    ----------
    tables
        The validated samples.
    ties, rng
        The user's options, which are checked here.
    min_rows
        The rows that the estimator needs in each sample. Merging never leaves fewer. A table that
        has fewer to begin with is for the caller to refuse.
    keep_ties
        Leave ties alone, for an estimator that takes no distances.
    per_column
        Let each column have its own scale, for an estimator that ignores units.
    check_support
        Whether to warn that the KL may be infinite; pointless for a bounded divergence.
    blind
        Lay out categories without looking at which sample a row is in, as permutation tests need.
    counted
        Columns whose missing values are only filled, because the caller accounts for them.
    """
    check_choice(ties, "ties", TIE_POLICIES)
    rng = check_seed(rng)
    check_range(tables)
    reduced, columns, scale, precision = _reduce_columns(match_precision(tables), per_column)
    samples = [Sample(t.rows, t.weights, None, None, t.summary) for t in reduced]
    atoms, grouping, spread_columns = np.empty((0, len(columns))), None, []
    coded = find_coded(tables, columns, blind, counted) if tables[0].is_mixed else None
    if len(columns) and (coded or (not keep_ties and _has_ties(reduced))):
        if ties == "raise" and _has_ties(reduced):
            refuse_ties(reduced, columns)
        arrays, atoms, grouping, spread = resolve_ties(reduced, max(min_rows, 2), rng, coded)
        records = [None] * len(tables) if grouping is None else grouping.samples
        samples = list(map(_sample, arrays, tables, records))
        spread_columns = columns[spread].tolist()

    if check_support and len(tables) > 1 and all(len(t.rows) >= min_rows for t in tables):
        fault = find_lone_level(tables) if coded else None
        fault = fault or find_support_fault(reduced, columns, precision)
        if fault is None and grouping is not None:
            fault = find_lone_atom(tables, grouping)
        if fault is not None:
            warn_of_support(fault)

    diagnostics: dict[str, Any] = {
        "omitted_rows": [table.n_input - len(table.rows) for table in tables],
        "dropped_columns": sorted(set(range(tables[0].rows.shape[1])) - set(columns.tolist())),
        "spread_columns": spread_columns,
        "merged_copies": [0] * len(tables),
        "shared_rows": 0,
        "atoms": len(atoms),
    }
    if grouping is not None:
        diagnostics["merged_copies"] = [int(r.counts.sum()) - len(r.ids) for r in grouping.samples]
        diagnostics["shared_rows"] = (
            sum(len(r.ids) for r in grouping.samples) + len(atoms) - len(grouping.source)
        )
    if samples[0].points.shape[1] > len(columns):  # the pattern of missing values
        columns, scale = np.append(columns, tables[0].rows.shape[1]), np.append(scale, 1.0)
    return Prepared(tables, samples, columns, scale, diagnostics, grouping, atoms)


def _sample(points: Floats, table: Table, records: Records | None) -> Sample:
    if records is None:
        return Sample(points, table.weights, None, None, Summary(points))
    weights = np.bincount(records.position, table.weights)[: len(points)].astype(np.float64)
    return Sample(points, normalised(weights), records.ids, records.position, Summary(points))


def prepare_columns(
    table: Table, *, ties: str = "auto", rng: Seed = 0, per_column: bool = False
) -> Floats:
    """Rescale a series or a table of candidates and spread its ties, one column at a time.

    Every row and column keeps its place, and nothing warns. No column of the result repeats a
    value, so any choice of columns has distinct rows; a constant column becomes noise. The options
    are those of `prepare`.
    """
    check_choice(ties, "ties", TIE_POLICIES)
    rng = check_seed(rng)
    if ties == "raise" and (refused := tied_columns(table)):
        refuse_tied_columns(table, np.array(refused))
    table = shuffle_codes(table, rng)
    check_range([table])
    [table], _, _ = rescale([table], per_column=per_column)
    low, high, tied_pairs = table.summary.scan[:3]
    if not tied_pairs.any():
        return table.rows
    # Noise in a constant column must not drown the columns that do vary.
    lone_width = min((high - low)[high > low].tolist(), default=1.0)
    rows, generator = table.rows.copy(), jitter_generator(rng, table.rows)
    for column in np.flatnonzero(tied_pairs):
        rows[:, column] = spread_ties(merge_rounding_noise(rows[:, column]), generator, lone_width)
    return rows


def _has_ties(tables: list[Table]) -> bool:
    return any(map(tied_columns, tables)) or has_identical_rows(tables)


def _reduce_columns(
    tables: list[Table], per_column: bool
) -> tuple[list[Table], Indices, Floats, Floats | None]:
    """Rescaled tables without degenerate columns; the columns left, their scale and precision.

    The tables keep all their names, so messages must give input columns.
    """
    low, high = pooled_range(tables)
    columns, shift, scale = np.arange(len(low)), np.zeros(len(low)), np.ones(len(low))
    if not is_well_scaled(low, high):
        if (low == high).any():
            _warn_dropped(tables[0], columns[low == high], "the same value in every row")
            columns = columns[low < high]
            tables = _with_columns(tables, columns)
        tables, shift, scale = rescale(tables, per_column=per_column)
    if len(columns) < 2 or not rows_outnumber_columns(tables):
        return tables, columns, scale, None
    precision = pooled_precision(tables)
    if precision is None and (dependent := dependent_columns(tables, shift * scale)):
        _warn_dropped(tables[0], columns[dependent], "an exact linear function of earlier columns")
        left = np.delete(np.arange(len(columns)), dependent)
        tables, columns, scale = _with_columns(tables, left), columns[left], scale[left]
        precision = pooled_precision(tables)
    return tables, columns, scale, precision


def _with_columns(tables: list[Table], columns: Indices) -> list[Table]:
    return [replace(table, rows=table.rows.take(columns, axis=1)) for table in tables]


def _warn_dropped(table: Table, columns: Indices, reason: str) -> None:
    warn(
        DroppedColumnsWarning(
            f"dropped {table.describe_columns(columns)}: {reason} tells nothing about how "
            "samples differ"
        )
    )
