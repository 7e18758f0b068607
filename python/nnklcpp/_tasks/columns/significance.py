"""The statistic of `two_sample_test` on each column alone, and p-values that allow for them all."""

import numpy as np

from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tasks.two_sample.graph import build_graph, default_k, unlink_close_in_time
from nnklcpp._tasks.two_sample.permutation import Units, p_values
from nnklcpp._tasks.two_sample.statistic import combine, permuted_components


def column_statistics(
    nodes: Floats,
    units: Units,
    n_resamples: int,
    generator: np.random.Generator,
    *,
    times: Indices,
    block: int | None,
    threads: int,
    progress: bool,
) -> Floats:
    """A row for the observed labels and one for each permutation, with an entry per column."""
    dim, seed = nodes.shape[1], generator.integers(1 << 63)
    statistics = np.empty((n_resamples + 1, dim))
    for chunk in chunks(dim, 1, 1.0, progress=progress, unit="test"):
        for j in range(chunk.start, chunk.stop):
            graph = build_graph(nodes[:, [j]], default_k(len(nodes)), generator, threads)
            if block is not None:
                unlink_close_in_time(graph, times, block)
            # All columns see the same permutations, which keeps their dependence.
            same = np.random.default_rng(seed)
            statistics[:, j], _ = combine(
                permuted_components(
                    graph, units, n_resamples, same, threads=threads, progress=False
                )
            )
    return statistics


def adjusted_p_values(statistics: Floats) -> Floats:
    """Westfall and Young's step-down: each column against the largest of those not above it."""
    rising = statistics[0].argsort(kind="stable")
    largest = np.maximum.accumulate(statistics[1:, rising], axis=1)
    falling = p_values(statistics[0, rising], largest)[::-1]
    return np.maximum.accumulate(falling)[::-1][rising.argsort()]
