"""The paper's selection: add the column that gives the largest estimate of Eq. 34."""

from dataclasses import replace

import numpy as np

from nnklcpp._estimators.methods import METHODS
from nnklcpp._estimators.neighbours import pair_means
from nnklcpp._measures.classes import estimate_information
from nnklcpp._preprocess import prepare_columns
from nnklcpp._preprocess.scaling import check_finite
from nnklcpp._runtime.search import query_seconds
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tasks.selection.search import Choices, ForwardSearch

# The core cannot be stopped within a candidate, so longer ones are split by rows instead.
_LONGEST_CANDIDATE_SECONDS = 1.0
_BATCH_VALUES = 1 << 17  # in the rows and covariances of the candidates that are taken together


def by_information(search: ForwardSearch) -> Choices:
    """Any method of `mutual_information`. The core loops over the candidates where it can."""
    settings = search.settings
    in_core = METHODS[settings.method].has_pair_loop and search.candidates.units is None
    if in_core:  # Ties are then spread once for all candidates.
        search.merge_copies()
        rows = prepare_columns(search.candidates.table, rng=settings.rng)
        table = replace(search.candidates.table, rows=rows, levels={}, stand_ins={})
        search.candidates = replace(search.candidates, table=table)
    n_rows, n_columns = search.candidates.table.rows.shape
    values = np.zeros(n_columns)
    is_local = settings.metric_model is not None
    while True:
        dim = len(search.chosen) + 1
        seconds = n_rows * query_seconds(2 * n_rows, dim, settings.k or 1, local=is_local)
        with collect_warnings():  # only those about the final choice are of use
            if in_core and seconds <= _LONGEST_CANDIDATE_SECONDS:
                values[search.offered] = _values_in_core(search, seconds)
            else:
                for part in search.chunks(len(search.offered), 1.0, 1):
                    [column] = search.offered[part]
                    values[column] = information(search, [*search.chosen, column])
        best = search.best(check_finite(values))
        yield best, float(values[best])


def information(search: ForwardSearch, columns: list[int]) -> float:
    """The estimate for some columns together."""
    candidates = search.candidates
    table = candidates.table.select(columns)
    quiet = replace(search.settings, progress=False)
    return estimate_information(table, candidates.codes, candidates.classes, quiet).value


def _values_in_core(search: ForwardSearch, seconds_each: float) -> Floats:
    """Each offered column's classes, against their pool."""
    rows = search.candidates.table.rows
    sizes = search.candidates.sizes
    dim = len(search.chosen) + 1
    at_once = max(search.settings.threads, _BATCH_VALUES // (dim * (len(rows) + len(sizes) * dim)))
    values = np.empty(len(search.offered))
    for part in search.chunks(len(values), seconds_each, at_once):
        columns = search.offered[part]
        stack = np.empty((len(columns), len(rows), dim))
        stack[..., :-1] = rows[:, search.chosen]
        stack[..., -1] = rows.T[columns]
        # Each class of each column is a sample, and that column's classes are its pool.
        samples = np.arange(len(columns) * len(sizes))
        pool_starts = samples - samples % len(sizes)
        pairs = np.column_stack([samples, pool_starts, pool_starts + len(sizes)])
        sample_sizes = np.tile(sizes, len(columns))
        means, _ = pair_means(stack.reshape(-1, dim), sample_sizes, pairs, search.settings)
        values[part] = (means.reshape(-1, len(sizes)) * sizes).sum(axis=1) / len(rows)
    return values
