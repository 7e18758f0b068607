"""The test's statistic under the observed labels and under permutations."""

from typing import Any

import numpy as np
from scipy.special import logsumexp

from nnklcpp import _core
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.types import Floats, Singles
from nnklcpp._tasks.two_sample.graph import Graph
from nnklcpp._tasks.two_sample.levels import level_contrast
from nnklcpp._tasks.two_sample.permutation import Units

COMPONENTS = ("neighbours", "density", "means", "one_mean", "one_covariance", "levels")
# Means get a head start in the soft maximum: the maxima over columns have longer tails under the
# null, and would crowd out the commonest kind of change.
_HEAD_STARTS = np.array([name == "means" for name in COMPONENTS], dtype=float)
_MOST_LABELS_AT_ONCE = 1 << 25
# The size of a part of the graph sets the order of sums, so it must not depend on the threads.
_WORK_IN_PART = 1 << 21


def permuted_components(
    graph: Graph,
    units: Units,
    n_resamples: int,
    generator: np.random.Generator,
    *,
    threads: int,
    progress: bool,
    levels: Any = None,
) -> Floats:
    """Rows of `COMPONENTS`: first for the observed labels, then for each permutation."""
    nodes, lanes = len(graph.neighbours), _core.LABELLINGS_IN_GROUP
    threads = max(1, min(threads, _MOST_LABELS_AT_ONCE // (lanes * nodes)))
    group_seconds = 1e-8 * nodes * (graph.work_per_node + 50)
    components = np.zeros((n_resamples + 1, len(COMPONENTS)))
    for chunk in chunks(
        len(components), lanes * threads, group_seconds, progress=progress, unit="resample"
    ):
        labels = units.labellings(chunk, generator, threads)
        components[chunk, :-1] = _components(_label_sums(graph, labels, threads), graph)
        if levels is not None:
            components[chunk, -1] = level_contrast(levels, labels)
    return components


def combine(components: Floats) -> tuple[Floats, Floats]:
    """Each labelling's statistic, and the standardised components whose soft maximum it is.

    All labellings are treated alike, which keeps the test exact. Each component's largest value is
    left out of its mean and spread, or a clear difference would inflate its own yardstick.
    """
    usual = np.sort(components, axis=0)[:-1]
    spread = usual.std(axis=0)
    varies = spread > 1e-6 * np.abs(usual).max(axis=0)
    scores = (components - usual.mean(axis=0)) / np.where(varies, spread, 1)
    return logsumexp(scores + _HEAD_STARTS, axis=1), scores


def _label_sums(graph: Graph, labels: Singles, threads: int) -> Floats:
    (count, nodes), lanes = labels.shape, _core.LABELLINGS_IN_GROUP
    grouped = np.resize(labels, (-(-count // lanes), lanes, nodes)).transpose(0, 2, 1).copy()
    step = max(1, _WORK_IN_PART // graph.work_per_node)
    sums = np.zeros(1)
    for first in range(0, nodes, step):
        part = graph.neighbours[first : first + step], graph.features[first : first + step]
        sums = sums + _core.label_sums(grouped, first, *part, graph.band, threads=threads)
    return sums[:count]


def _components(sums: Floats, graph: Graph) -> Floats:
    end = 1 + graph.features.shape[1]
    edges, radius = sums[:, 0], sums[:, 1]
    means, covariances = np.abs(sums[:, 2:end]), np.abs(sums[:, end:]) * graph.product_scales
    return np.column_stack(
        [
            edges,
            np.abs(radius),
            np.linalg.norm(means, axis=1),
            means.max(axis=1),
            covariances.max(axis=1),
        ]
    )
