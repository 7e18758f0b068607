"""The paper's selection: add the column that gives the largest estimate of Eq. 34."""

from dataclasses import replace

import numpy as np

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
    """Any method of `mutual_information`. For "nn" and "nng" the core loops over the candidates."""
    method = search.settings.method
    if in_core := method in ("nn", "nng"):  # Ties are then spread once for all candidates.
        search.merge_copies()
        rows = prepare_columns(search.data.table, rng=search.settings.rng)
        table = replace(search.data.table, rows=rows, levels={}, stand_ins={})
        search.data = replace(search.data, table=table)
    n_rows, values = len(search.data.codes), np.zeros(search.data.table.rows.shape[1])
    while True:
        dim, k = len(search.chosen) + 1, search.settings.k or 1
        seconds = n_rows * query_seconds(2 * n_rows, dim, k, local=method == "nng")
        with collect_warnings():  # only those about the final choice are of use
            if in_core and seconds <= _LONGEST_CANDIDATE_SECONDS:
                values[search.offered] = _values_in_core(search, seconds)
            else:
                for part in search.chunks(len(search.offered), 1.0, 1):
                    [column] = search.offered[part]
                    values[column] = information(search, [*search.chosen, column])
        yield (best := search.best(check_finite(values))), float(values[best])


def information(search: ForwardSearch, columns: list[int]) -> float:
    """The estimate for some columns together."""
    data, quiet = search.data, replace(search.settings, progress=False)
    return estimate_information(data.table.select(columns), data.codes, data.names, quiet).value


def _values_in_core(search: ForwardSearch, seconds_each: float) -> Floats:
    """Each candidate's classes, against their pool."""
    rows, sizes, settings = search.data.table.rows, search.data.sizes, search.settings
    values, dim = np.empty(len(search.offered)), len(search.chosen) + 1
    most = _BATCH_VALUES // (dim * (len(rows) + len(sizes) * dim))
    for part in search.chunks(len(values), seconds_each, max(settings.threads, most)):
        candidates = search.offered[part]
        stack = np.empty((len(candidates), len(rows), dim))
        stack[..., :-1], stack[..., -1] = rows[:, search.chosen], rows.T[candidates]
        own = np.arange(len(candidates) * len(sizes))
        first = own - own % len(sizes)
        pairs = np.column_stack([own, first, first + len(sizes)])
        means, _ = pair_means(stack.reshape(-1, dim), sizes[own - first], pairs, settings)
        values[part] = (means.reshape(-1, len(sizes)) * sizes).sum(axis=1) / len(rows)
    return values
