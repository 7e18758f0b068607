"""The short cut for small, ordinary pairs.

Such a pair spends longer in Python than in the core. So the core prepares all pairs of one shape in
one call, and the method's own loop estimates them. A pair for which either would have to decide or
warn of anything takes the long way.
"""

from collections import defaultdict
from copy import deepcopy

import numpy as np

from nnklcpp import _core
from nnklcpp._measures.driver import Measure
from nnklcpp._preprocess.cells import core_seed
from nnklcpp._preprocess.edited import may_be_edited
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import columns_to_leave_out
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.batch.reading import KnownSample, Pair

# Beyond these, Python's share of the time is small, and a Ctrl-C would have to wait.
_MAX_COLUMNS, _MAX_ROWS = 32, 3000


def bulk_values(
    pairs: list[Pair], measure: Measure, settings: Settings, options: TableOptions
) -> Floats:
    """Each pair's value, or NaN where it must take the long way."""
    values = np.full(len(pairs), np.nan)
    is_plain = settings.confidence_level is settings.n_components is None
    is_plain &= options.block in (None, "auto")
    if not (measure.many and is_plain and settings.ties != "raise"):
        return values
    by_shapes: dict[tuple[int, ...], list[tuple[int, Table, Table]]] = defaultdict(list)
    for at, pair in enumerate(pairs):
        if isinstance(pair, tuple) and _is_plain(pair[0]) and _is_plain(pair[1]):
            x, y = pair[0].table, pair[1].table
            is_aligned = pair[0].raw.input_names == pair[1].raw.input_names
            if (
                is_aligned
                and len(x.left_out) == len(options.ignored)
                and not columns_to_leave_out([x, y])
            ):
                by_shapes[*x.rows.shape, *y.rows.shape].append((at, x, y))
    seed = core_seed(deepcopy(settings.rng))
    for (n, dim, m, y_dim), members in by_shapes.items():
        if dim == y_dim <= _MAX_COLUMNS and settings.min_rows <= min(n, m) and n + m <= _MAX_ROWS:
            given = [(x.rows, y.rows) for _, x, y in members]
            prepared = _core.prepare_pairs(given, seed, settings.threads)
            ready = [member for member, pair in zip(members, prepared, strict=True) if pair]
            if not ready:
                continue
            coefficients = measure.coefficients([*ready[0][1:]])
            found = measure.many([pair for pair in prepared if pair], coefficients, settings)
            if found is None:
                break
            for (at, x, y), value in zip(ready, found.tolist(), strict=True):
                values[at] = np.nan if may_be_edited(x, y, value) else value
    return values


def _is_plain(sample: KnownSample) -> bool:
    table = sample.table
    has_options = any(value is not None for value in sample.raw.row_options)
    return not (has_options or table.levels or table.times) and bool(np.isfinite(table.rows).all())
