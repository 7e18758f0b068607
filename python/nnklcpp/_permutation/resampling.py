"""The loop over resamples, and p-values from its results.

Resample 0 is the observed data. Every function here treats it as it treats the others, which is
what makes a permutation p-value exact (Phipson and Smyth 2010, "Permutation p-values should never
be zero").
"""

from collections.abc import Callable

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.types import Floats

MAX_RESAMPLES = 10_000_000
# So many labels fit in a core's cache, and are drawn and summed before the next are.
_CACHED_LABELS = 1 << 17
# Each thread needs labels of its own. This bounds their memory, at 128 MB.
_MOST_LABELS_AT_ONCE = 1 << 25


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


def break_ties(statistics: Floats, generator: np.random.Generator) -> Floats:
    """Put equal statistics in random order: counts take few values, which would lower the level."""
    step = 0.01 * (np.ptp(statistics, axis=0) > 0)  # well above rounding errors
    return statistics + step * generator.random(statistics.shape)


def p_values(observed: Floats, resampled: Floats) -> Floats:
    """(1 + resamples at least as large) / (1 + resamples), with resamples along the first axis."""
    slack = 1e-9 * np.abs(observed)  # equal statistics may have been rounded differently
    return (1 + np.sum(resampled >= observed - slack, axis=0)) / (1 + len(resampled))
