"""The divergence of all columns, of each alone, and of all but each."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from nnklcpp._measures.driver import Measure, estimate
from nnklcpp._measures.thinning import thinned_subsamples
from nnklcpp._preprocess.edited import independent_pairs
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.tables import Table

# The smaller sample sets the noise of a difference, so more rows of the larger one add only time.
_MOST_IMBALANCE, _CHEAP_ROWS = 4, 4000
_THINNED_SUBSAMPLES = 4


class Shares(NamedTuple):
    """The fields of `ColumnComparison` with the same names."""

    joint: float
    marginal: Floats
    unique: Floats


def column_shares(measure: Measure, tables: list[Table], settings: Settings) -> Shares:
    """Estimate the measure on the subsets of columns. Only the run on all of them may warn."""
    # One seed and one choice of rows for all subsets, so that noise partly cancels in a difference.
    generator = make_generator(settings.rng)
    seed = settings.rng if isinstance(settings.rng, int) else int(generator.integers(1 << 63))
    inner = replace(settings, rng=seed, progress=False)
    pairs = independent_pairs(tables, settings.min_rows)
    parts = [part for pair in pairs for part in _independent_rows(pair, settings, generator)]

    @cache
    def of(columns: tuple[int, ...], is_whole: bool) -> float:
        if not columns:
            return 0.0
        if not is_whole and parts == pairs:
            return of(columns, True)
        used, options = (pairs, inner) if is_whole else (parts, replace(inner, block=None))
        # Halves would share only part of a column's values, which is harder to see than all.
        x, y = (table.rows[:, columns[0]] for table in tables)
        if len(columns) == 1 and np.array_equal(np.sort(x), np.sort(y)):
            used, options = [tables], inner
        results = [estimate(measure, [t.select(columns) for t in pair], options) for pair in used]
        return sum(result.value for result in results) / len(used)

    every = tuple(range(tables[0].rows.shape[1]))
    joint, marginal, unique = of(every, True), np.empty(len(every)), np.empty(len(every))
    with collect_warnings():
        for chunk in chunks(len(every), 1, 1.0, progress=settings.progress, unit="column"):
            for j in every[chunk]:
                marginal[j] = of((j,), True)
                unique[j] = of(every, False) - of(every[:j] + every[j + 1 :], False)
    return Shares(joint, marginal, unique)


def _independent_rows(
    tables: list[Table], settings: Settings, generator: np.random.Generator
) -> list[list[Table]]:
    """A few thinned pairs if rows are dependent, without the needless rows of a far larger one."""
    thinned = thinned_subsamples(tables, settings.min_rows) or [tables]
    pairs = [list(pair) for pair in thinned[:: max(1, len(thinned) // _THINNED_SUBSAMPLES)]]
    for pair in pairs:
        most = max(_MOST_IMBALANCE * min(len(table.rows) for table in pair), _CHEAP_ROWS)
        for at, table in enumerate(pair):
            if len(table.rows) > most and table.weights is None:
                pair[at] = table.subset(generator.permutation(len(table.rows)) < most)
    return pairs
