"""log(p_x / p_y) at the rows of a table: the default method's fit, or counts where they tell more.

The fit holds what prediction needs, and no row, rare value or rare label of the samples: see
`coarsening` for the numbers, and `columns` for the labels.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnklcpp._estimators.methods import prepare_for
from nnklcpp._estimators.ratio_fit import FittedRatio, fit_log_ratio
from nnklcpp._models.ensemble import LogRatio
from nnklcpp._preprocess import Prepared
from nnklcpp._preprocess.checks import warn_of_unreliable_rows
from nnklcpp._preprocess.encoder import Encoder
from nnklcpp._preprocess.units import warn_of_few_units
from nnklcpp._runtime.archive import require, require_indices, require_shape
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.process import one_blas_thread
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.density_ratio.coarsening import coarsened
from nnklcpp._tasks.density_ratio.columns import FittedColumns, remember_columns
from nnklcpp._tasks.density_ratio.counted import (
    Atoms,
    Fence,
    count_atoms,
    find_fences,
    level_log_ratios,
)

# A table of so few distinct rows, each this frequent on average, is counted whole.
_FEW_CELLS = 32
_ROWS_PER_CELL = 25
_SECONDS_PER_CELL = 1e-5  # of a query, at worst


class PointRatio(NamedTuple):
    """The log ratio away from the atoms: of rows as `encoder` makes them points."""

    encoder: Encoder
    log_ratio: LogRatio
    fences: list[Fence]

    def check(self) -> None:
        width = len(self.log_ratio.smooth.features.quantiles)
        require_indices([fence.column for fence in self.fences], width, "the fences' columns")

    def __call__(self, table: Table, threads: int) -> Floats:
        points = self.encoder.encode(table)
        log_ratios = self.log_ratio(points, threads)
        for fence in self.fences:
            log_ratios = fence.overrule(log_ratios, points)
        return log_ratios


class RatioFunction(NamedTuple):
    """`offset` is the log ratio of what the atoms leave. `of_points` needs a varying column."""

    atoms: Atoms
    offset: float
    of_points: PointRatio | None

    def __call__(self, table: Table, threads: int) -> Floats:
        log_ratios = np.full(len(table.rows), self.offset)
        if self.of_points is not None:
            log_ratios += self.of_points(table, threads)
        return self.atoms.overrule(log_ratios, table)


@dataclass(frozen=True, eq=False)
class TableRatio:
    """The mean of the `functions`. There is one, but release 0.2.0 made several for a chain."""

    columns: FittedColumns
    functions: list[RatioFunction]

    def check(self) -> None:
        require(self.functions, "it holds no fit")
        for function in self.functions:
            require_shape(function.atoms.rows, (None, len(self.columns.positions)), "the atoms")
        # The core checks the shapes of all that it is given.
        blank = self.columns.coded(self.columns.blank_row())
        require(np.isfinite(self.log_ratio(blank, 1)).all(), "its log ratio is not finite")

    @one_blas_thread()
    def log_ratio(self, table: Table, threads: int) -> Floats:
        """At each row of a table that `columns` has coded."""
        log_ratios = np.empty(len(table.rows))
        for chunk in chunks(len(log_ratios), threads, _SECONDS_PER_CELL * table.rows.shape[1]):
            part = table.with_rows(table.rows[chunk])
            log_ratios[chunk] = np.mean([function(part, threads) for function in self.functions], 0)
        return log_ratios


@one_blas_thread()
def fit_table_ratio(tables: list[Table], settings: Settings) -> tuple[TableRatio, float]:
    """The ratio, and the share of y at which it is below its least value in x, out of fold."""
    for table in tables:
        if len(table.rows) < settings.min_rows:
            raise ValueError(
                f"a density ratio needs at least {settings.min_rows} usable rows, but "
                f"{table.argument} has {len(table.rows)}; pass more rows"
            )
    warn_of_few_units(tables)
    columns = remember_columns(tables)
    tables = [columns.coded(table) for table in tables]
    prepared = prepare_for(tables, settings, check_support=False, blind=False)
    levels = prepared.atom_levels()
    by_level = level_log_ratios(tables, levels)
    of_points = None
    uncovered = 0.0
    if len(prepared.columns):
        warn_of_unreliable_rows(prepared)
        fit = fit_log_ratio(prepared, settings, thorough=True)
        encoder, log_ratio = coarsened(prepared, fit.log_ratio, settings.threads)
        of_points = PointRatio(encoder, log_ratio, find_fences(*prepared.samples))
        uncovered = _uncovered_share(prepared, fit, by_level)
    most_cells = min(_FEW_CELLS, min(map(len, levels)) // _ROWS_PER_CELL)
    if prepared.cells and max(map(np.max, prepared.cells)) < most_cells:
        levels = [cell_of + 1 for cell_of in prepared.cells]
    function = RatioFunction(count_atoms(tables, levels), float(by_level[0]), of_points)
    return TableRatio(columns, [function]), uncovered


def _uncovered_share(prepared: Prepared, fit: FittedRatio, by_level: Floats) -> float:
    at_x, at_y = (
        prepared.expand(np.append(ratios.out_of_fold + by_level[0], by_level[1:]), sample)
        for sample, ratios in enumerate((fit.at_x, fit.at_y))
    )
    return float(np.sum(at_y < np.nanmin(at_x)) / len(prepared.tables[1].rows))
