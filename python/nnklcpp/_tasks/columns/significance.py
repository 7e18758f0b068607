"""The evidence that each column changed by itself, and p-values that allow for all columns."""

from itertools import pairwise

import numpy as np

from nnklcpp._permutation.events import RANGE, VALUE, find_events, log_mean_ratio
from nnklcpp._permutation.labels import Labels
from nnklcpp._permutation.pool import Ranks
from nnklcpp._permutation.resampling import break_ties, p_values, resample, standardised
from nnklcpp._runtime.types import Floats

# What each kind of event weighs, among those that a column has. The mean changes most often.
_WEIGHTS = np.array([2, 3, 1, 1, 1, 4, 2])
# Small changes in many cells are seen by Pearson's sum alone, which is near normal from this many.
_MANY_CELLS = 8
_PEARSON_WEIGHT = 0.2


def column_evidence(
    ranks: list[Ranks],
    labels: Labels,
    n_resamples: int,
    generator: np.random.Generator,
    *,
    threads: int,
    progress: bool,
) -> Floats:
    """Log likelihood ratios: a row for each labelling, the observed one first, by columns.

    All columns see the same labellings, which keeps their dependence.
    """
    events = find_events(ranks, labels, generator, smooth=True)
    counts = events.counts(len(ranks))
    weights = events.weights(_WEIGHTS / np.maximum((counts > 0) @ _WEIGHTS, 1)[:, None])
    is_cell = np.isin(events.kinds, (VALUE, RANGE))
    parts = [slice(*ends) for ends in pairwise(events.columns.searchsorted(range(len(ranks) + 1)))]

    def statistics(numbers: slice) -> Floats:
        drawn = labels.draw(numbers, generator, threads)
        ratios = events.log_ratios(events.deviations(drawn))
        single = [log_mean_ratio(ratios[part], weights[part]) for part in parts]
        summed = [np.cbrt(ratios[part][is_cell[part]].sum(axis=0)) for part in parts]
        return np.column_stack(single + summed)

    size = len(labels.masses), 6 * len(ranks)
    values = resample(statistics, n_resamples, *size, threads=threads, progress=progress)
    single, summed = np.hsplit(values, 2)
    # The sum is tested on one side only, which doubles its ratio.
    pearson = standardised(summed).clip(0) ** 2 / 2 + np.log(2 * _PEARSON_WEIGHT)
    combined = np.logaddexp(single + np.log(1 - _PEARSON_WEIGHT), pearson)
    has_many = counts[:, [VALUE, RANGE]].sum(axis=1) >= _MANY_CELLS
    return break_ties(np.where(has_many, combined, single), generator)


def adjusted_p_values(statistics: Floats) -> Floats:
    """Westfall and Young's step-down: each column against the largest of those not above it."""
    rising = statistics[0].argsort(kind="stable")
    largest = np.maximum.accumulate(statistics[1:, rising], axis=1)
    falling = p_values(statistics[0, rising], largest)[::-1]
    return np.maximum.accumulate(falling)[::-1][rising.argsort()]
