"""The loop over resamples, and p-values from its results.

Resample 0 is the observed data. Every function here treats it as it treats the others, which is
what makes a permutation p-value exact (Phipson and Smyth 2010, "Permutation p-values should never
be zero").
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nnklcpp import _core
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.types import Floats, Singles

MAX_RESAMPLES = 10_000_000
# exp(2 z) is, up to a factor, the likelihood ratio of a normal score whose mean has moved by 2:
# about the least change that a test can find.
_SHARPNESS = 2.0
# So many labels fit in a core's cache, and are drawn and summed before the next are.
_CACHED_LABELS = 1 << 17
# Each thread needs labels of its own. This bounds their memory, at 128 MB.
_MOST_LABELS_AT_ONCE = 1 << 25
# The size of a part of the nodes sets the order of sums, so it must not depend on the threads.
_WORK_IN_PART = 1 << 21


class Verdict(NamedTuple):
    """The fields that every test's result begins with."""

    statistic: float
    pvalue: float
    null_distribution: Floats
    components: dict[str, float]


def resample(
    statistics: Callable[[slice], Floats],
    n_resamples: int,
    nodes: int,
    work_per_node: int,
    *,
    threads: int,
    progress: bool,
) -> Floats:
    """The rows that `statistics` gives for the resamples from 0, the observed one, onwards."""
    group = _core.LABELLINGS_IN_GROUP  # the core takes whole groups
    total = -(-(n_resamples + 1) // group) * group
    threads = max(1, min(threads, _MOST_LABELS_AT_ONCE // (group * nodes)))
    at_once = group * threads * max(1, _CACHED_LABELS // (group * nodes))
    seconds_each = 1e-8 * nodes * (work_per_node + 50)
    rows = []
    for chunk in chunks(total, group * threads, seconds_each, progress=progress, unit="resample"):
        for start in range(chunk.start, chunk.stop, at_once):
            rows.append(statistics(slice(start, min(start + at_once, chunk.stop))))
    return np.vstack(rows)[: n_resamples + 1]


def in_groups(labels: Singles) -> Singles:
    """Labels shaped (nodes, labellings) as the core takes them: (groups, nodes, labellings)."""
    size = _core.LABELLINGS_IN_GROUP
    # A group's labels at a node move as one item, which is several times quicker.
    items = np.ascontiguousarray(labels.view(f"V{size * labels.itemsize}").T)
    return items.view(np.float32).reshape(-1, len(labels), size)


def multiply(rows: NDArray[Any], matrix: NDArray[Any]) -> NDArray[Any]:
    """`rows @ matrix` for an array whose first axis has whole groups of resamples.

    BLAS rounds by the shape of a product. With one product a group, no result depends on how many
    resamples are taken at once, and so on the threads or the clock.
    """
    grouped = rows.reshape(len(rows) // _core.LABELLINGS_IN_GROUP, -1, rows.shape[-1])
    return np.asarray(grouped @ matrix).reshape(*rows.shape[:-1], -1)


def parts(n_nodes: int, work_per_node: int) -> Iterator[slice]:
    """The nodes in parts, between which Ctrl-C can stop the core's sums."""
    step = max(1, _WORK_IN_PART // work_per_node)
    return (slice(first, first + step) for first in range(0, n_nodes, step))


def standardised(values: Floats, units: Floats | float = 1.0) -> Floats:
    """Each column in standard deviations over the resamples.

    The largest value is left out of the mean and the spread, or a clear difference would inflate
    its own yardstick. A column that varies far less than its `units` holds only rounding errors,
    which differ for the observed labels because those come sorted. It becomes 0.
    """
    usual = np.sort(values, axis=0)[:-1]
    spread = usual.std(axis=0)
    varies = spread > 1e-3 * units + 1e-6 * np.abs(usual).max(axis=0)
    return (values - usual.mean(axis=0)) / np.where(varies, spread, np.inf)


def soft_maximum(scores: Floats) -> Floats:
    """Of standardised scores, along the last axis: near the largest, and more if several agree."""
    largest = scores.max(axis=-1)
    ratios = np.exp(np.maximum(_SHARPNESS * (scores - largest[..., None]), -60))  # none underflows
    return np.asarray(largest + np.log(ratios.sum(axis=-1)) / _SHARPNESS)


def fuse(
    components: dict[str, Floats], head_starts: dict[str, float], generator: np.random.Generator
) -> Verdict:
    """The test by the soft maximum of components, each with a score for every resample."""
    scores = np.column_stack([components[name] + start for name, start in head_starts.items()])
    statistics = break_ties(soft_maximum(scores), generator)
    return Verdict(
        statistic=float(statistics[0]),
        pvalue=float(p_values(statistics[0], statistics[1:])),
        null_distribution=statistics[1:],
        components={name: float(components[name][0]) for name in head_starts},
    )


def break_ties(statistics: Floats, generator: np.random.Generator) -> Floats:
    """Put equal statistics in random order: counts take few values, which would lower the level."""
    step = 0.01 * (np.ptp(statistics, axis=0) > 0)  # well above rounding errors
    return statistics + step * generator.random(statistics.shape)


def p_values(observed: Floats, resampled: Floats) -> Floats:
    """(1 + resamples at least as large) / (1 + resamples), with resamples along the first axis."""
    slack = 1e-9 * np.abs(observed)  # equal statistics may have been rounded differently
    return (1 + np.sum(resampled >= observed - slack, axis=0)) / (1 + len(resampled))
