"""I(x; z | given), for three groups of the columns of one table.

Rows first become independent: copies are merged (`copies`), and series or groups are dealt into
subsamples (`strides`). `joint_terms` then picks the estimator for each subsample.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nnklcpp._estimators.methods import check_sizes
from nnklcpp._measures import strides
from nnklcpp._measures.copies import find_copies
from nnklcpp._measures.driver import Measure, estimate
from nnklcpp._measures.joint_terms import Sides, independent_terms
from nnklcpp._measures.measures import JS
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._preprocess.scaling import check_finite
from nnklcpp._preprocess.screen import merge_noise
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.settings import ClassEstimate, Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import DroppedColumnsWarning, warn
from nnklcpp._tables.convert import Levels
from nnklcpp._tables.dependence import Block
from nnklcpp._tables.reading import with_dependence
from nnklcpp._tables.tables import Table, normalised

FEWEST_ROWS = 10
_ROWS_PER_COLUMN = 5
ROWS_AT_ONCE = 50_000  # bounds the memory of the fits, and the wait for Ctrl-C


class _Subsamples(NamedTuple):
    rows: list[Indices]
    stand_in: Indices  # for each row: itself, or the last one before it that is in a subsample


def estimate_joint(
    x: Table, z: Table, given: Table | None, block: Block, settings: Settings
) -> DivergenceResult:
    """Of tables with the same rows."""
    tables = [x, z] if given is None else [x, z, given]
    settings = replace(settings, fewest_rows=max(FEWEST_ROWS, settings.neighbours + 1))
    table = with_joint_dependence(side_by_side(tables), block)
    if table.counts is not None and table.size >= settings.min_rows:
        settings = replace(settings, fewest_rows=1)
    check_sizes([table.select([0]), *tables], settings)
    columns = np.arange(table.rows.shape[1])
    ends = np.cumsum([x.rows.shape[1], z.rows.shape[1]])
    sides = Sides(*(side.tolist() for side in np.split(columns, ends)))
    measure = Measure(partial(_measure_terms, sides), JS.needs, handles_dependent_rows=True)
    return estimate(measure, [table], settings)


def side_by_side(tables: Sequence[Table]) -> Table:
    """One table of the columns of tables with the same rows, whose weights and groups it has."""
    names: list[str] = []
    levels: Levels = {}
    stand_ins: dict[int, float] = {}
    for table in tables:
        levels |= {len(names) + j: labels for j, labels in table.levels.items()}
        stand_ins |= {len(names) + j: value for j, value in table.stand_ins.items()}
        names += [f"{table.argument}[{name}]" for name in table.column_names]
    return replace(
        tables[0],
        rows=np.hstack([table.rows for table in tables]),
        argument=f"({', '.join(dict.fromkeys(table.argument for table in tables))})",
        names=tuple(names),
        levels=levels,
        stand_ins=stand_ins,
        times={},
        input_columns=None,
    )


def with_joint_dependence(table: Table, block: Block) -> Table:
    """Groups stay. Runs are sought in all columns at once, since one may be a sort key."""
    return table if table.dependence is not None else with_dependence(table, block)


def warn_of_constants(table: Table, columns: list[int]) -> None:
    if columns:
        dropped = table.describe_columns(columns)
        warn(
            f"dropped {dropped}: the same value in every row tells nothing; leave it out",
            DroppedColumnsWarning,
        )


def _measure_terms(
    sides: Sides, tables: list[Table], _: Floats, settings: Settings
) -> ClassEstimate:
    return joint_terms(merge_noise(tables)[0], sides, settings)


def joint_terms(whole: Table, sides: Sides, settings: Settings) -> ClassEstimate:
    """A term for each row, whose weighted mean is the information."""
    record_of = find_copies(whole, settings)
    table = whole if record_of is None else _one_row_a_record(whole, record_of)
    width = table.rows.shape[1]
    if table.size < _ROWS_PER_COLUMN * width:
        warn(
            f"{table.argument} has only {table.size:.0f} rows for {width} columns, so that weak "
            "dependence goes unseen; pass more rows or fewer columns"
        )
    is_constant = (table.rows == table.rows[0]).all(axis=0)
    constant = np.flatnonzero(is_constant).tolist()
    warn_of_constants(table, constant)
    sides = Sides(*([j for j in side if not is_constant[j]] for side in sides))

    terms = np.zeros(len(table.rows))
    diagnostics = {
        "omitted_rows": [whole.n_input - len(whole.rows)],
        "dropped_columns": constant,
        "merged_copies": [len(whole.rows) - len(table.rows)],
    }
    if sides.x and sides.z:
        subsamples = _deal_rows(table, sides, settings)
        diagnostics["subsample_rows"] = [len(subsamples.rows[0])]
        steps = len(subsamples.rows) * min(len(sides.x), len(sides.z))
        with progress_bar(steps, "column", shown=settings.progress) as advance:
            terms = _terms_of_subsamples(table, subsamples, sides, settings, advance)
    return ClassEstimate([terms if record_of is None else terms[record_of]], diagnostics)


def _one_row_a_record(table: Table, record_of: Indices) -> Table:
    first_rows = np.unique(record_of, return_index=True)[1]
    weights = normalised(np.bincount(record_of, table.weights).astype(float))
    dependence = table.dependence and table.dependence.subset(first_rows)
    return replace(table.with_rows(table.rows[first_rows], weights), dependence=dependence)


def _deal_rows(table: Table, sides: Sides, settings: Settings) -> _Subsamples:
    """Subsamples of independent rows, none of them too long to fit at once."""
    n_rows = len(table.rows)
    stand_in = np.arange(n_rows)
    subsamples = [np.arange(n_rows)]
    if table.dependence is not None:
        order = strides.dependent_order(table.dependence)
        places = strides.deal_places(table.dependence, order, _stride(table, order, sides))
        subsamples = [np.sort(order[taken]) for taken in places]
        is_taken = np.isin(np.arange(n_rows), np.concatenate(places))
        stand_in[order] = order[np.maximum.accumulate(np.arange(n_rows) * is_taken)]
    # Aggregated rows are distinct cells, and a part of them would be no sample of the whole.
    if table.counts is None and len(subsamples[0]) > ROWS_AT_ONCE:
        generator = make_generator(settings.rng)
        count = -(-len(subsamples[0]) // ROWS_AT_ONCE)
        splits = (np.array_split(generator.permutation(rows), count) for rows in subsamples)
        subsamples = [np.sort(rows) for split in splits for rows in split]
    return _Subsamples(subsamples, stand_in)


def _stride(table: Table, order: Indices, sides: Sides) -> int:
    classes = strides.sorted_classes(table.rows[order])
    memories = strides.autocorrelations(table, order, sides.given, classes)
    stride = strides.choose_stride(
        memories[:, sides.x].max(axis=1),
        memories[:, sides.z].max(axis=1),
        len(table.rows),
        strides.longest_stride(table, table.rows.shape[1]),
    )
    if not stride.is_enough:
        warn(
            f"both sides of {table.argument} change so slowly that few independent rows remain, "
            "and part of the value may be chance; pass a longer series, or its differences"
        )
    return stride.steps


def _terms_of_subsamples(
    table: Table,
    subsamples: _Subsamples,
    sides: Sides,
    settings: Settings,
    advance: Callable[[int], object],
) -> Floats:
    terms = np.empty(len(table.rows))
    is_determined = True
    for rows in subsamples.rows:
        chosen = np.zeros(len(table.rows), dtype=bool)
        chosen[rows] = True
        part = replace(table.subset(chosen), dependence=None)
        estimated = independent_terms(part, sides, settings, advance)
        terms[rows] = estimated.terms
        is_determined &= estimated.is_determined
    if is_determined:
        warn(
            f"in {table.argument}, one variable is all but a function of the others, so the "
            "true information may be infinite, and the value only means 'large'; leave out "
            "columns that were computed from each other"
        )
    return check_finite(terms[subsamples.stand_in])
