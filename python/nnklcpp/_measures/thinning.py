"""Dependent rows for the methods that cannot leave out whole units: interleaved subsamples.

The distance to a nearest neighbour is biased by dependent rows twice over: a row's own unit lies
too close, and the rows of other units come in clumps. Leaving out the unit would mend only the
first. So such methods get subsamples whose rows lie far enough apart to be independent. The mean
over the subsamples has the bias of so few rows, but much less of their noise.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnklcpp._models.design_effects import safe_stride, table_effects, turns_by_unit
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.settings import ClassEstimate, Settings
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.tables import Table

# Subsamples next to each other are much alike, so there is little to gain from more of them.
_FEWEST_SUBSAMPLES = 4
_MOST_SUBSAMPLES = 64
_CHEAP_ROWS = 200_000  # in all subsamples together
_FEWEST_ROWS = 12  # of a subsample
_SORTED_SHARE = 0.9  # of a column's moves that go one way


def thinned_subsamples(tables: list[Table], min_rows: int) -> list[list[Table]]:
    """Sets of tables of independent rows, or none if the rows are as good as independent."""
    if all(table.dependence is None for table in tables):
        return []
    effects = table_effects(tables).samples
    fewest = max(2 * min_rows, _FEWEST_ROWS)
    strides = [
        _stride(table, effect, fewest) for table, effect in zip(tables, effects, strict=True)
    ]
    if max(strides) == 1:
        return []
    sizes = np.array([len(table.rows) for table in tables])
    affordable = max(2 * sizes.sum(), _CHEAP_ROWS) / (sizes / strides).sum()
    count = min(max(strides), int(np.clip(affordable, _FEWEST_SUBSAMPLES, _MOST_SUBSAMPLES)))
    by_table = [
        _thinned(table, stride, count) for table, stride in zip(tables, strides, strict=True)
    ]
    return [list(subsample) for subsample in zip(*by_table, strict=True)]


def thinned_terms(
    terms: Callable[[list[Table], Settings], ClassEstimate],
    tables: list[Table],
    subsamples: list[list[Table]],
    settings: Settings,
) -> tuple[ClassEstimate, list[Table]]:
    """Each row's mean term over the subsamples that hold it, and the tables of those rows.

    The first subsample's fit and warnings speak for all.
    """
    quiet = replace(settings, progress=False)
    sums = [np.zeros(len(table.rows)) for table in tables]
    uses = [np.zeros(len(table.rows)) for table in tables]
    with progress_bar(len(subsamples), "subsample", shown=settings.progress) as advance:
        first = terms(subsamples[0], quiet)
        for subsample in subsamples:
            with collect_warnings():
                estimate = first if subsample is subsamples[0] else terms(subsample, quiet)
            for at, values in enumerate(estimate.terms):
                rows = np.searchsorted(tables[at].input_rows, subsample[at].input_rows)
                sums[at][rows] += values
                uses[at][rows] += 1
            advance(1)
    means = []
    used = list(tables)
    for at in range(len(first.terms)):
        is_used = uses[at] > 0
        means.append(sums[at][is_used] / uses[at][is_used])
        used[at] = tables[at].subset(is_used)
    diagnostics = first.diagnostics | {
        "omitted_rows": [table.n_input - len(table.rows) for table in tables],
        "thinned_rows": [len(table.rows) for table in subsamples[0]],
    }
    estimate = ClassEstimate(
        means, diagnostics, first.correction, first.unexplained_score, first.noise
    )
    return estimate, used


def _stride(table: Table, design_effect: float, fewest_rows: int) -> int:
    """One row in so many is kept. Beyond the memory, or one row a group, there is no gain."""
    if table.dependence is None:
        return 1
    if table.dependence.blocks is None:
        group_sizes = np.bincount(table.dependence.units)
        enough = group_sizes @ group_sizes / group_sizes.sum()  # the size of a typical row's group
    else:
        enough = table.dependence.blocks.steps
    return max(round(min(safe_stride(design_effect), enough, len(table.rows) // fewest_rows)), 1)


def _thinned(table: Table, stride: int, count: int) -> list[Table]:
    """`count` subsamples, with starts that are spread evenly over the stride."""
    independent = replace(table, dependence=None)
    if table.dependence is None or stride == 1:
        return [independent] * count
    turns = turns_by_unit(table.dependence.units)
    if _has_sorted_column(table):  # Every nth value of it would lie too evenly to be a sample.
        turns = np.random.default_rng(0).permutation(turns)
    phases = turns % stride
    name = f"{table.argument}, thinned to 1 row in {stride},"
    return [independent.subset(phases == at * stride // count, name) for at in range(count)]


def _has_sorted_column(table: Table) -> bool:
    """Whether a column of many values mostly rises, or mostly falls, from row to row."""
    signs = np.sign(np.diff(table.rows, axis=0))
    moves = np.count_nonzero(signs, axis=0)
    one_way = (moves + np.abs(signs.sum(axis=0))) / 2
    return bool(np.any((one_way > _SORTED_SHARE * moves) & (moves > _FEWEST_ROWS)))
