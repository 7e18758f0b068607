"""Rows that stand for several observations each, as after a GROUP BY.

The cost follows the distinct rows, whatever the counts:

- Where a row has a few observations on average, they are written out, and estimated as any table.
- Where it has more and the samples share their rows, those are cells that need only be counted.
- Otherwise the rows are points of a continuous distribution, and the counts their weights.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnklcpp._estimators.chain.counts import RowLevels
from nnklcpp._preprocess.screen import hash_rows, merge_noise, split_like
from nnklcpp._runtime.settings import ClassEstimate, Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import SupportWarning, warn
from nnklcpp._tables.tables import Table, normalised

# With more observations a row than this, at most a tenth of them lie in cells seen only once.
_MOST_WRITTEN_OUT = 10
_FEW_CELLS = 50  # fewer rows are no sample of a continuous distribution
_MISSED_OBSERVATIONS = 5  # that y should have had in a cell, for their absence to be remarkable


def has_counts(tables: list[Table]) -> bool:
    return any(table.counts is not None for table in tables)


def terms_of_observations(
    terms: Callable[[list[Table], Floats, Settings], ClassEstimate],
    tables: list[Table],
    coefficients: Floats,
    settings: Settings,
) -> ClassEstimate:
    """`terms` at each row: the mean over its observations, if they are few enough to write out."""
    counts = list(map(_observations, tables)) if has_counts(tables) else []
    if not counts or sum(map(np.sum, counts)) > _MOST_WRITTEN_OUT * sum(map(len, counts)):
        return terms(tables, coefficients, settings)
    row_of = [np.arange(len(count)).repeat(count.astype(np.int64)) for count in counts]
    written_out = [
        table if table.counts is None else table.with_rows(table.rows[rows])
        for table, rows in zip(tables, row_of, strict=True)
    ]
    ties = "count" if settings.ties == "auto" else settings.ties
    estimate = terms(written_out, coefficients, replace(settings, ties=ties))
    parts = zip(row_of, estimate.terms, counts, strict=False)
    return estimate._replace(terms=[np.bincount(rows, own) / count for rows, own, count in parts])


def counted_cells(tables: list[Table]) -> list[RowLevels] | None:
    """The rows as levels, or None unless they have counts and are cells of a grid."""
    if not has_counts(tables):
        return None
    keys = hash_rows(np.concatenate([table.rows for table in merge_noise(tables)]))
    cells, cell_of = np.unique(keys, return_inverse=True)
    levels = split_like(cell_of, tables)
    totals = _cell_totals(levels, tables, len(cells))
    shared = totals[:, np.count_nonzero(totals, axis=0) > 1].sum(axis=1) / totals.sum(axis=1)
    has_numbers = len(tables[0].levels) < tables[0].rows.shape[1]
    if has_numbers and shared.max() < 0.5 and len(cells) > _FEW_CELLS:
        return None
    units = split_like(np.arange(len(cell_of)), tables)
    return [
        RowLevels(
            level,
            unit,
            table.row_weights if table.counts is None else np.ones(len(unit)),
            table.counts,
        )
        for level, unit, table in zip(levels, units, tables, strict=True)
    ]


def warn_of_lone_cells(cells: list[RowLevels], tables: list[Table]) -> None:
    """Warn if x has many observations in cells that y lacks."""
    levels = [sample.levels for sample in cells]
    in_x, in_y = _cell_totals(levels, tables, int(max(map(np.max, levels))) + 1)
    lone = in_x * (in_y == 0)
    if lone.max() > 1 and lone.max() / in_x.sum() * in_y.sum() >= _MISSED_OBSERVATIONS:
        x, y = tables
        row = x.input_row(int(np.argmax(levels[0] == lone.argmax())))
        warn(
            f"row {row} of {x.argument} was observed {lone.max():,.0f} times there but never in "
            f"{y.argument}, so the true KL may be infinite, although the estimate is not; use "
            "js_divergence, which is bounded",
            SupportWarning,
        )


def split_counts(table: Table, generator: np.random.Generator) -> list[Table]:
    """Two halves of the observations, each of which falls on either side at random."""
    counts = _observations(table)
    first = generator.binomial(counts.astype(np.int64), 0.5).astype(np.float64)
    halves = []
    for share in (first, counts - first):
        half = table.subset(share > 0, f"half of {table.argument}")
        if table.counts is not None:
            half = replace(half, counts=share[share > 0], weights=normalised(share[share > 0]))
        halves.append(half)
    return halves


def _observations(table: Table) -> Floats:
    return np.ones(len(table.rows)) if table.counts is None else table.counts


def _cell_totals(levels: list[np.ndarray], tables: list[Table], n_cells: int) -> Floats:
    """The observations of each table in each cell."""
    parts = zip(levels, tables, strict=True)
    return np.array([np.bincount(level, _observations(table), n_cells) for level, table in parts])
