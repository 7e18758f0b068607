"""Dependent rows, as interleaved subsamples whose rows lie a block apart.

Within a subsample the rows are independent, so neighbours, folds and halves need not know of
blocks. The mean over the subsamples has the bias of thinning, but less of its noise.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnklcpp._preprocess.dependence import Blocks, find_blocks, row_phases
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.settings import ClassEstimate, Settings
from nnklcpp._runtime.types import Indices
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.tables import Table

# Subsamples next to each other are much alike, so there is little to gain from more of them.
_SUBSAMPLES = (4, 64)
_CHEAP_ROWS = 200_000  # in all subsamples together


def thinned_subsamples(
    tables: list[Table], whole: Table | None, settings: Settings
) -> list[list[Table]]:
    """Sets of thinned tables, or none if rows are independent. Classes follow their `whole`."""
    if settings.block is None:
        return []
    if whole is None:
        blocks = [_blocks(table, len(table.rows), settings) for table in tables]
        phases = [row_phases(own, table) for own, table in zip(blocks, tables, strict=True)]
    else:
        blocks = [_blocks(whole, min(len(table.rows) for table in tables), settings)] * len(tables)
        by_input_row = whole.expand(row_phases(blocks[0], whole).astype(np.float64))
        phases = [by_input_row[table.kept].astype(np.int64) for table in tables]
    if (steps := max(own.steps for own in blocks)) == 1:
        return []
    sizes = np.array([len(table.rows) for table in tables])
    affordable = max(2 * sizes.sum(), _CHEAP_ROWS) / (sizes / [own.steps for own in blocks]).sum()
    count = min(steps, int(np.clip(affordable, *_SUBSAMPLES)))
    return [
        [_thinned(*each, at / count) for each in zip(tables, blocks, phases, strict=True)]
        for at in range(count)
    ]


def thinned_terms(
    terms: Callable[[list[Table], Settings], ClassEstimate],
    tables: list[Table],
    subsamples: list[list[Table]],
    settings: Settings,
) -> tuple[ClassEstimate, list[Table]]:
    """Each row's mean term over the subsamples that hold it, and the tables of those rows.

    The first subsample's fit and warnings speak for all.
    """
    sums, counts = ([np.zeros(len(table.rows)) for table in tables] for _ in range(2))
    quiet = replace(settings, progress=False)
    with progress_bar(len(subsamples), "subsample", shown=settings.progress) as advance:
        first = terms(subsamples[0], quiet)
        for subsample in subsamples:
            with collect_warnings():
                found = first if subsample is subsamples[0] else terms(subsample, quiet)
            for at, own in enumerate(found.terms):
                rows = np.searchsorted(tables[at].input_rows, subsample[at].input_rows)
                sums[at][rows] += own
                counts[at][rows] += 1
            advance(1)
    means = [own[n > 0] / n[n > 0] for own, n in zip(sums, counts, strict=True) if n.any()]
    used = [t.subset(n > 0) if n.any() else t for t, n in zip(tables, counts, strict=True)]
    facts = {
        "omitted_rows": [table.n_input - len(table.rows) for table in tables],
        "thinned_rows": [len(table.rows) for table in subsamples[0]],
    }
    return first._replace(terms=means).reporting(facts), used


def _blocks(table: Table, fewest_rows: int, settings: Settings) -> Blocks:
    """With "auto", blocks leave rows enough for an estimate; too few then get their own warning."""
    blocks = find_blocks(table, settings.block)
    steps = max(1, min(blocks.steps, fewest_rows // (2 * max(settings.min_rows, 6))))
    return Blocks(steps * blocks.period, blocks.period) if settings.block == "auto" else blocks


def _thinned(table: Table, blocks: Blocks, phases: Indices, start: float) -> Table:
    if blocks.steps == 1:
        return table
    name = f"{table.argument}, thinned to 1 row in {blocks.steps},"
    return table.subset(phases == int(start * blocks.steps + 1e-9), name)
