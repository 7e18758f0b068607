"""Identical rows of a joint table that are copies of one record, as a join leaves them.

Copies agree in every column at once, which would look like dependence. So each record enters an
estimate once, and its copies are its weight.
"""

import numpy as np

from nnklcpp._estimators.information.gaussian import FEW_VALUES
from nnklcpp._measures.strides import are_sort_keys
from nnklcpp._preprocess.records import come_in_runs, find_records, is_crowded_grid
from nnklcpp._preprocess.screen import scan_tables
from nnklcpp._preprocess.ties import refuse_ties, warn_of_reading
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.tables import Table


def find_copies(table: Table, settings: Settings) -> Indices | None:
    """Each row's record, numbered in order of appearance. None if there are no copies."""
    [table], scan = scan_tables([table])
    if settings.ties == "raise":
        refuse_ties([table], np.arange(table.rows.shape[1]), scan.first_identical)
    if scan.first_identical is None or table.counts is not None or settings.ties == "count":
        return None
    # A table may be all atoms here, since their rows are counted.
    fewest_records = settings.min_rows if settings.ties == "merge" else 0
    records = find_records([table], scan.first_identical, settings.ties, fewest_records)
    if settings.ties == "auto":
        numeric = [j for j in range(table.rows.shape[1]) if j not in table.levels]
        measured = [table.rows[:, j] for j in numeric if _is_measured(table.rows[:, j])]
        is_sorted = are_sort_keys(table.rows[:, numeric]).any()
        if not measured and (is_sorted or not come_in_runs(records.group_of)):
            return None  # Counts and levels that depend on each other crowd into few cells.
        # A distribution seldom has many atoms at fractions, but a shuffled join has.
        if records.is_atom.sum() > FEW_VALUES and any((column % 1).any() for column in measured):
            records = records._replace(is_atom=np.zeros_like(records.is_atom))
    warn_of_reading([table], records, settings.ties)
    record_of = records.observations([table])
    return record_of if settings.min_rows <= record_of.max() + 1 < len(record_of) else None


def _is_measured(column: Floats) -> bool:
    """Whether a column has many values, and most of them have no neighbour on a grid."""
    values = np.unique(column)
    return len(values) > FEW_VALUES and is_crowded_grid(values).mean() < 0.5
