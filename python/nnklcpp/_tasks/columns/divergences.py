"""The divergence of all columns, of each alone, and of all but each.

To leave out each of D columns in turn costs D estimates on nearly the whole table. Of a wide table
only the columns that the chain rule needs are left out, and only from among each other.
"""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from nnklcpp._measures.driver import Measure, estimate
from nnklcpp._preprocess.edited import independent_pairs
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._subgroups.binned import bin_rows
from nnklcpp._subgroups.search import find_subgroups
from nnklcpp._subgroups.shares import column_shares
from nnklcpp._subgroups.stacked import stack_tables
from nnklcpp._tables.tables import Table

_MAX_LEFT_OUT = 10
# The smaller sample sets the noise of a difference, so more rows of the larger one add only time.
_MOST_IMBALANCE = 4
_CHEAP_ROWS = 4000


class ColumnDivergences(NamedTuple):
    """The fields of `ColumnComparison` with the same names."""

    joint: float
    marginal: Floats
    unique: Floats


def column_divergences(
    measure: Measure, tables: list[Table], settings: Settings, alpha: float
) -> ColumnDivergences:
    """Estimate the measure on subsets of the columns. Only the run on all of them may warn."""
    # One seed and one choice of rows for all subsets, so that noise partly cancels in a difference.
    generator = make_generator(settings.rng)
    seed = settings.rng if isinstance(settings.rng, int) else int(generator.integers(1 << 63))
    quiet = replace(settings, rng=seed, progress=False)
    pairs = independent_pairs(tables, settings.min_rows)
    balanced = [_balanced(pair, generator) for pair in pairs]
    is_balanced = [table for pair in pairs for table in pair] == [
        t for pair in balanced for t in pair
    ]

    @cache
    def divergence(columns: tuple[int, ...], of_all_rows: bool) -> float:
        if not columns:
            return 0.0
        used = pairs if of_all_rows else balanced
        # Halves would share only part of a column's values, which is harder to see than all.
        x, y = (table.rows[:, columns[0]] for table in tables)
        if len(columns) == 1 and np.array_equal(np.sort(x), np.sort(y)):
            used = [tables]
        results = [estimate(measure, [t.select(columns) for t in pair], quiet) for pair in used]
        return sum(result.value for result in results) / len(used)

    width = tables[0].rows.shape[1]
    joint = divergence(tuple(range(width)), True)
    marginal = np.empty(width)
    unique = np.zeros(width)
    leading = tuple(range(width))
    if width > _MAX_LEFT_OUT:
        binned = bin_rows(stack_tables(tables))
        shares = column_shares(
            binned, find_subgroups(binned, alpha=alpha, threads=settings.threads)
        )
        needed = list(dict.fromkeys([*shares.leading, *shares.sources, *shares.ranking]))
        leading = tuple(sorted(needed[:_MAX_LEFT_OUT]))
        unique[shares.leading] = shares.fractions[shares.leading] * joint
    with collect_warnings(), progress_bar(width, "column", shown=settings.progress) as advance:
        for j in range(width):
            marginal[j] = divergence((j,), True)
            if j in leading:
                others = tuple(k for k in leading if k != j)
                unique[j] = divergence(leading, is_balanced) - divergence(others, is_balanced)
            advance(1)
    return ColumnDivergences(joint, marginal, unique)


def _balanced(pair: list[Table], generator: np.random.Generator) -> list[Table]:
    """Without the needless rows of a far larger sample, unless some rows count more than others."""
    most = max(_MOST_IMBALANCE * min(len(table.rows) for table in pair), _CHEAP_ROWS)
    return [
        table.subset(generator.permutation(len(table.rows)) < most)
        if len(table.rows) > most and table.weights is None
        else table
        for table in pair
    ]
