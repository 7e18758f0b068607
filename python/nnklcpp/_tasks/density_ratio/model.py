"""log(p_x / p_y) at validated rows: counted where rows recur, else the default method's fit."""

from dataclasses import dataclass, replace

import numpy as np

from nnklcpp._estimators.methods import prepare_for
from nnklcpp._estimators.ratio_fit import fit_log_ratio
from nnklcpp._measures.thinning import thinned_subsamples
from nnklcpp._models.ensemble import LogRatio
from nnklcpp._preprocess.checks import warn_of_unreliable_rows
from nnklcpp._preprocess.encoder import Encoder
from nnklcpp._preprocess.screen import hash_rows
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.process import one_blas_thread
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.codes import share_codes
from nnklcpp._tables.reading import with_dependence
from nnklcpp._tables.tables import Table

_MOST_SUBSAMPLES = 4  # of dependent rows; each one more would slow every query
# A table of so few distinct rows, each this frequent on average, is counted whole.
_FEW_CELLS, _ROWS_PER_CELL = 32, 25


@dataclass(frozen=True, eq=False)
class RatioModel:
    """A fit to independent rows.

    Attributes
    ----------
    encoder, fit, offset
        The ratio outside the atoms, and the log ratio of the probabilities that those leave. There
        is no fit if no column tells anything.
    counted, by_count
        The rows at which the ratio is one of frequencies, such as atoms, and its log there.
    uncovered
        The share of y's rows whose held-out ratio is below that of every row of x.
    """

    encoder: Encoder
    fit: LogRatio | None
    offset: float
    counted: Table
    by_count: Floats
    uncovered: float

    def log_ratio(self, table: Table, threads: int) -> Floats:
        """At each row of a table with the fitted columns."""
        values = np.full(len(table.rows), self.offset)
        if self.fit is not None:
            values += self.fit(self.encoder.encode(table), threads)
        if len(self.by_count):
            with collect_warnings():  # of spellings, which reading has given
                known, keys = (hash_rows(own.rows) for own in share_codes([self.counted, table]))
            order = known.argsort()
            at = order[np.searchsorted(known[order], keys).clip(max=len(known) - 1)]
            values = np.where(known[at] == keys, self.by_count[at], values)
        return values


@one_blas_thread()
def fit_models(tables: list[Table], settings: Settings) -> list[RatioModel]:
    """One model, or for dependent rows one for each of a few thinned subsamples."""
    for table in tables:
        if len(table.rows) < settings.min_rows:
            raise ValueError(
                f"a density ratio needs at least {settings.min_rows} usable rows, but "
                f"{table.argument} has {len(table.rows)}; pass more rows"
            )
    tables = [with_dependence(table, settings.block) for table in tables]
    subsamples = thinned_subsamples(tables, settings.min_rows) or [tables]
    first, *others = subsamples[:: -(-len(subsamples) // _MOST_SUBSAMPLES)]
    model = _fit_model(first, settings)
    with collect_warnings():  # the first has given them
        return [model, *(_fit_model(own, settings) for own in others)]


@one_blas_thread()
def mean_log_ratio(models: list[RatioModel], table: Table, threads: int) -> Floats:
    """The models' mean at each row of a table."""
    values = np.empty(len(table.rows))
    for chunk in chunks(len(values), threads, 1e-5 * table.rows.shape[1]):
        part = replace(table, rows=table.rows[chunk], kept=None, weights=None)
        values[chunk] = np.mean([model.log_ratio(part, threads) for model in models], axis=0)
    return values


def _fit_model(tables: list[Table], settings: Settings) -> RatioModel:
    prepared = prepare_for(tables, settings, check_support=False, blind=False)
    levels = prepared.atom_levels()
    rows, by_count = _count(tables, levels)
    fit, offset, uncovered = None, float(by_count[0]), 0.0
    if len(prepared.columns):
        warn_of_unreliable_rows(prepared)
        fitted = fit_log_ratio(prepared, settings, thorough=True)
        fit = fitted.log_ratio
        at_x, at_y = (
            prepared.expand(np.append(held_out + offset, by_count[1:]), sample)
            for sample, held_out in enumerate([fitted.at_x.out_of_fold, fitted.at_y.out_of_fold])
        )
        uncovered = float(np.sum(at_y < np.nanmin(at_x)) / len(levels[1]))
    most_cells = min(_FEW_CELLS, min(map(len, levels)) // _ROWS_PER_CELL)
    if prepared.cells and max(own.max() for own in prepared.cells) < most_cells:
        rows, by_count = _count(tables, [own + 1 for own in prepared.cells])
    counted = replace(tables[0], rows=rows[1:], kept=None, weights=None)
    return RatioModel(prepared.encoder, fit, offset, counted, by_count[1:], uncovered)


def _count(tables: list[Table], levels: list[Indices]) -> tuple[Floats, Floats]:
    """A row of each level, and the log ratio of the level's probabilities."""
    count = max(own.max() for own in levels) + 1
    rows, shares = np.empty((count, tables[0].rows.shape[1])), []
    for table, own in zip(tables, levels, strict=True):
        rows[own] = table.rows
        shares.append(np.bincount(own, table.weights, count) / len(own))
    extra = 1 / sum(map(len, levels))  # one more row keeps the ratio finite where a sample has none
    return rows, np.log((shares[0] + extra) / (shares[1] + extra))
