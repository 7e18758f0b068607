"""The short cut for small, ordinary pairs.

Such a pair spends longer in Python than in the core. So the core prepares all pairs of one shape in
one call, and the method's own loop estimates them. A pair for which either would have to decide or
warn of anything takes the long way.
"""

from collections import defaultdict
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._measures.driver import Measure
from nnklcpp._measures.stack_intervals import stack_intervals
from nnklcpp._preprocess.cells import core_seed
from nnklcpp._preprocess.edited import may_be_edited
from nnklcpp._preprocess.pair_stack import PairStack
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import columns_to_leave_out
from nnklcpp._tables.tables import Table
from nnklcpp._tables.weights import weighted
from nnklcpp._tasks.batch.reading import KnownSample, Pair

# Beyond these, Python's share of the time is small, and a Ctrl-C would have to wait.
_MAX_COLUMNS = 32
_MAX_ROWS = 3000  # of both samples


class _PlainPair(NamedTuple):
    """Two tables of finite numbers in the same columns, and their place in the chunk."""

    place: int
    x: Table
    y: Table


def bulk_numbers(
    pairs: list[Pair], measure: Measure, settings: Settings, options: TableOptions
) -> Floats:
    """Each pair's value and any interval as (pairs, 3), or NaN where it must take the long way."""
    numbers = np.full((len(pairs), 3), np.nan)
    if not _has_short_cut(measure, settings, options):
        return numbers
    by_shape: dict[tuple[int, ...], list[_PlainPair]] = defaultdict(list)
    for place, pair in enumerate(pairs):
        if tables := _plain_tables(pair, settings, options):
            x, y = tables
            shape = (*x.rows.shape, len(y.rows), x.weights is None, y.weights is None)
            by_shape[shape].append(_PlainPair(place, x, y))
    for group in by_shape.values():
        for (place, x, y), of_pair in _estimate_group(group, measure, settings):
            if not may_be_edited(x, y, float(of_pair[0])):
                numbers[place, : len(of_pair)] = of_pair
    return numbers


def _has_short_cut(measure: Measure, settings: Settings, options: TableOptions) -> bool:
    return (
        measure.many is not None
        and (settings.confidence_level is None or measure.many_terms is not None)
        and settings.n_components is None
        and settings.ties != "raise"
        and options.block in (None, "auto")  # the core screens for dependent rows
    )


def _plain_tables(pair: Pair, settings: Settings, options: TableOptions) -> list[Table] | None:
    """The pair's tables, if they are small and there is nothing to decide about their columns."""
    if isinstance(pair, Exception) or pair[0].raw.input_names != pair[1].raw.input_names:
        return None
    x = _plain_table(pair[0])
    y = _plain_table(pair[1])
    if x is None or y is None:
        return None
    sizes = [len(x.rows), len(y.rows)]
    if x.rows.shape[1] > _MAX_COLUMNS or min(sizes) < settings.min_rows or sum(sizes) > _MAX_ROWS:
        return None
    if len(x.left_out) != len(options.ignored) or columns_to_leave_out([x, y]):
        return None
    return [x, y]


def _plain_table(sample: KnownSample) -> Table | None:
    """The sample's table with its weights, if it holds finite numbers and keeps all its rows."""
    table = sample.table
    weights, counts, groups = sample.raw.row_options
    if counts is not None or groups is not None or table.levels or table.times:
        return None
    if not np.isfinite(table.rows).all():
        return None
    if weights is None:
        return table
    try:
        with collect_warnings() as warnings:
            table = weighted(table, weights, "weights")
    except (ValueError, TypeError):  # The long way reports it, under the argument's own name.
        return None
    return None if warnings or table.kept is not None else table


def _estimate_group(
    group: list[_PlainPair], measure: Measure, settings: Settings
) -> list[tuple[_PlainPair, Floats]]:
    """Those of the pairs of one shape that the core could prepare, with their numbers."""
    given = [(pair.x.rows, pair.y.rows) for pair in group]
    prepared = _core.prepare_pairs(given, core_seed(deepcopy(settings.rng)), settings.threads)
    ready = [pair for pair, points in zip(group, prepared, strict=True) if points]
    if not ready:
        return []
    points = [points for points in prepared if points]
    weights = (
        _stacked_weights([pair.x for pair in ready]),
        _stacked_weights([pair.y for pair in ready]),
    )
    is_continuous = [
        _is_unchanged(x, pair.x) and _is_unchanged(y, pair.y)
        for pair, (x, y) in zip(ready, points, strict=True)
    ]
    stack = PairStack(points, weights, np.array(is_continuous))
    assert measure.many is not None
    coefficients = measure.coefficients([ready[0].x, ready[0].y])
    if settings.confidence_level is None:
        numbers = measure.many(stack, coefficients, settings)
    else:
        numbers = stack_intervals(measure, stack, coefficients, settings)
    return [] if numbers is None else list(zip(ready, numbers.reshape(len(ready), -1), strict=True))


def _is_unchanged(points: Floats, table: Table) -> bool:
    return points is table.rows or np.array_equal(points, table.rows)


def _stacked_weights(tables: list[Table]) -> Floats | None:
    return None if tables[0].weights is None else np.array([table.weights for table in tables])
