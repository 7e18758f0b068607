"""Which rows of a table depend on each other.

Rows in time order, a sampler's chains and a user's visits are alike for a while, so that they tell
less than so many independent rows do. Rows that are merely sorted are alike too, but are as good
as shuffled ones. The two are told apart in three steps:

1. The core looks, cheaply, for any sign that rows resemble earlier ones.
2. Whatever a sort key explains is taken out of the other columns' ranks.
3. The autocorrelation that is left gives the memory, in rows. A memory of a good part of the table
   is a trend or a hidden key, unless the column moves in small steps, as a slow chain does. One
   that shows in a single stretch of rows is no memory either.

The memory is the integrated autocorrelation time of Geyer, "Practical Markov Chain Monte Carlo"
(1992), summed in bands of doubling width so that a faint, long correlation counts in full.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.polynomial.legendre import legvander

from nnklcpp import _core
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tables.ranks import mid_ranks

Block: TypeAlias = int | str | None

_EXAMINED_VALUES = 1 << 19
_EXAMINED_STEPS = 1000  # at least, however many chains and columns there are
FEWEST_UNITS = 10  # with fewer, the spread between units is not known
_MEMORIES_IN_RUN = 8  # so that few of a run's rows depend on the next run
# In a table that has a trend or a hidden key, memory is taken from columns that forget this often.
_MEMORIES_IN_ORDERED = 25
# Standard errors by which a column's autocorrelation must show. Less will do for the usual kind,
# of ranks at lag 1, since the screen has pooled its evidence over the columns.
_LEAST_SCORE = 4.0
_LEAST_USUAL_SCORE = 2.5
# An autoregression forgets in 2 / (1 - correlation) steps. This leaves room for noise on top of it.
_MOST_STEPS_TO_FORGET = 8
# A memory longer than this must show in most of so many parts of the table, by so many standard
# errors. Leaving out the strongest parts has already made that score conservative.
_SHORTEST_STRETCH = 6
_PARTS = 8
_WIDESPREAD_SCORE = 2.0
_NEGLIGIBLE_TIME = 1.2  # an autocorrelation time that adds a tenth to a standard error
_LEAST_UNEXPLAINED = 0.02  # share of a column's variance, below which it is a function of the keys
# A column may follow a sorted number along a polynomial, of a higher order in a longer table.
_ROWS_PER_KEY_CURVE = 200
_MOST_KEY_CURVES = 16
_ROWS_PER_KEY_VALUE = 10
_ONE_WAY = 0.8  # share of a column's moves, from which it is sorted


class Blocks(NamedTuple):
    """Rows `length` apart are independent, and so are `period` rows in a run.

    `period` is the number of interleaved chains, and divides `length`.
    """

    length: int = 1
    period: int = 1

    @property
    def steps(self) -> int:
        """The length in steps of one chain."""
        return self.length // self.period


class Dependence(NamedTuple):
    """Rows of one unit may depend on each other, and rows of different units hardly do.

    Attributes
    ----------
    units
        For each row, its group or its run. A group has the same number in all samples. Runs are
        numbered from 0 in each, in order of time within a chain.
    blocks, times
        For rows in time order, their memory and each row's place in time. None for groups.
    """

    units: Indices
    blocks: Blocks | None = None
    times: Indices | None = None

    def subset(self, chosen: Mask | Indices) -> "Dependence":
        """Of some rows, which keep their units and times."""
        times = None if self.times is None else self.times[chosen]
        return Dependence(self.units[chosen], self.blocks, times)


def serial_dependence(
    rows: Floats, times: Indices | None, categories: list[int], block: int | str
) -> Dependence | None:
    """The runs of rows in time order, or None if they are independent.

    `times` are the rows' places if some were left out. `block` is "auto", or the user's memory.
    """
    if block == 1:
        return None
    series = _as_series(rows, times, categories)
    if isinstance(block, str):
        blocks = _measure_blocks(series, categories)
    else:
        period = _count_chains(_core.dependence_lags(series))
        blocks = Blocks(block) if block < period else Blocks(-(-block // period) * period, period)
    if blocks.length == 1:
        return None
    times = np.arange(len(rows)) if times is None else times
    step, chain = np.divmod(times, blocks.period)
    steps = int(step[-1]) + 1
    runs = max(steps // (_MEMORIES_IN_RUN * blocks.steps), math.ceil(FEWEST_UNITS / blocks.period))
    return Dependence(chain * runs + step * runs // steps, blocks, times)


def _as_series(rows: Floats, times: Indices | None, categories: list[int]) -> Floats:
    """The rows at their times, with NaN for those left out, and with categories scrambled."""
    if categories:
        # Codes come in order of appearance, which would look like a trend.
        rows = rows.copy()
        for column in categories:
            rows[:, column] = _core.hash_rows(rows[:, column, None]) / 2.0**64
    if times is None:
        return rows
    series = np.full((times[-1] + 1, rows.shape[1]), np.nan)
    series[times] = rows
    return series


def _count_chains(lags: Indices) -> int:
    return math.gcd(*lags.tolist()) or 1


def _measure_blocks(series: Floats, categories: list[int]) -> Blocks:
    if not _core.may_depend(series):
        return Blocks()
    distinct = _without_copies(series)
    if len(distinct) < len(series) and not _core.may_depend(distinct):
        return Blocks()
    lags = _core.dependence_lags(series)
    period = _count_chains(lags)
    most_steps = max(_EXAMINED_VALUES // (period * series.shape[1]), _EXAMINED_STEPS)
    steps = min(len(series) // period, most_steps)
    features, is_sorted = _unexplained_ranks(series[: steps * period], categories)
    memory = _measure_memory(features.reshape(2, steps, period, -1))

    is_ordered = memory.peak[memory.is_slow].sum() > memory.peak[~memory.is_slow].sum()
    forgets = ~memory.is_slow
    if is_sorted or is_ordered:
        forgets &= memory.steps * _MEMORIES_IN_ORDERED <= steps
    # An order passes the screen too, so what is left of the table must pass it by itself.
    unordered = forgets.all(axis=0) & features.any(axis=(0, 1))
    if not unordered.all():
        forgets &= unordered.any() and _core.may_depend(features[0][:, unordered])
    if period == 1:
        for kind, column in np.argwhere(forgets & (memory.steps > _SHORTEST_STRETCH)).tolist():
            forgets[kind, column] = _is_widespread(
                features[kind, :, column], memory.steps[kind, column]
            )
    # A slow column that takes long steps is a trend with some shorter dependence on top.
    by_step_size = np.minimum(memory.steps, _MOST_STEPS_TO_FORGET / (1 - memory.peak).clip(1e-9))
    longest = np.where(forgets, memory.steps, by_step_size * (lags > 0)).max(initial=1.0)
    length = min(math.ceil(longest), steps // 2)
    return Blocks(length * period, period) if length > 1 else Blocks()


def _is_widespread(feature: Floats, memory: float) -> bool:
    """Whether neighbours are alike beyond the two parts of the table in which they are most so.

    One odd stretch, such as a faulty load, lies within two. It is a difference, not a memory.
    """
    width = max(int(memory) // (2 * _PARTS), 1)
    blocks = len(feature) // (_PARTS * width)
    means = feature[: _PARTS * blocks * width].reshape(_PARTS, blocks, width).mean(axis=2)
    means = means - np.median(means.mean(axis=1))
    rest = means[(means[:, 1:] * means[:, :-1]).sum(axis=1).argsort()[:-2]]
    rest -= rest.mean()
    products = rest[:, 1:] * rest[:, :-1]
    return bool(products.sum() > _WIDESPREAD_SCORE * np.sqrt(np.square(products).sum()) + 1e-12)


def _without_copies(series: Floats) -> Floats:
    """Copies of a record in a run are merged later, unless values are so coarse that rows recur."""
    half = len(series) // 2
    is_new = np.append(True, (series[1:] != series[:-1]).any(axis=1))
    if is_new.all() or (series[:half] == series[-half:]).all(axis=1).mean() > 0.01:
        return series
    return series[is_new]


def _unexplained_ranks(series: Floats, categories: list[int]) -> tuple[Floats, bool]:
    """Each column's ranks, and their distances from the middle, less what sort keys explain.

    Shaped (2, rows, columns), centred, and 0 at rows that were left out. Also tells whether the
    table is sorted by a number.
    """
    is_present = ~np.isnan(series[:, 0])
    ranks = np.column_stack([mid_ranks(column) - 0.5 for column in series[is_present].T])
    features = np.hstack([ranks, np.abs(ranks)])
    variances = features.var(axis=0)
    cells, sorted_columns = _sort_keys(ranks, categories)
    features = _centred_within(features, cells)
    if sorted_columns:
        orders = min(3 + len(ranks) // _ROWS_PER_KEY_CURVE, _MOST_KEY_CURVES)
        curves = legvander(2 * ranks[:, sorted_columns], orders).reshape(len(ranks), -1)
        curves = _centred_within(np.asarray(curves, np.float64), cells)
        features -= curves @ np.linalg.lstsq(curves.T @ curves, curves.T @ features, rcond=1e-10)[0]
    is_left = features.var(axis=0) > _LEAST_UNEXPLAINED * variances + 1e-12
    features *= is_left & np.tile(is_left[: ranks.shape[1]], 2)
    unexplained = np.zeros((len(series), features.shape[1]))
    unexplained[is_present] = features
    return np.stack(np.hsplit(unexplained, 2)), bool(sorted_columns)


def _sort_keys(ranks: Floats, categories: list[int]) -> tuple[Indices, list[int]]:
    """Each row's cell of the discrete keys that the table is sorted by, and the other keys.

    A discrete key has one run for each of its values, within each cell of the keys before it.
    """
    steps = np.diff(ranks, axis=0)
    rises = np.count_nonzero(steps > 0, axis=0)
    moves = np.count_nonzero(steps, axis=0)
    is_boundary = np.zeros(len(steps), dtype=bool)
    cells = np.zeros(len(ranks), dtype=np.int64)
    for column in np.argsort(moves, kind="stable").tolist():
        boundaries = is_boundary | (steps[:, column] != 0)
        runs = 1 + np.count_nonzero(boundaries)
        if runs > len(ranks) / 2 or not _is_discrete(ranks[:, column]):
            continue
        if column in categories:
            is_key = len(np.unique(cells + ranks[:, column])) == runs
        else:
            within = steps[~is_boundary, column]
            is_key = (within >= 0).all() or (within <= 0).all()
        if is_key:
            is_boundary = boundaries
            cells = np.append(0, boundaries.cumsum())
    is_one_way = np.maximum(rises, moves - rises) > _ONE_WAY * moves
    is_one_way[categories] = False
    return cells, np.flatnonzero(is_one_way).tolist()


def _is_discrete(column: Floats) -> bool:
    """Whether values recur so often that taking out their means leaves the rows' own noise."""
    return len(np.unique(column)) * _ROWS_PER_KEY_VALUE <= len(column)


def _centred_within(values: Floats, cells: Indices) -> Floats:
    """Less the mean of each run of `cells`."""
    sizes = np.bincount(cells)
    means = np.add.reduceat(values, sizes.cumsum() - sizes) / sizes[:, None]
    return np.asarray(values - means[cells])


class _Memory(NamedTuple):
    """Of each feature, shaped (kinds, columns)."""

    peak: Floats  # the autocorrelation at short lags; 0 if chance explains it
    steps: Floats  # over which that fades
    is_slow: Mask  # whether it lasts for a good part of the table


def _measure_memory(features: Floats) -> _Memory:
    """Of centred features shaped (kinds, steps, chains, columns)."""
    steps, chains = features.shape[1:3]
    correlations = _autocorrelations(features, max(steps // 2 - 1, 1))

    # Bands hold the lags 1, 2, 3 to 4, 5 to 8 and so on.
    starts = np.append(0, 2 ** np.arange((correlations.shape[1] - 1).bit_length()))
    widths = np.diff(np.append(starts, correlations.shape[1]))[:, None]
    sums = np.add.reduceat(correlations, starts, axis=1)
    # Rare values make products noisier than those of a normal series.
    noise = np.maximum(_product_noise(features), (steps * chains) ** -0.5)[:, None]
    scores = sums.cumsum(axis=1) / (noise * np.sqrt(widths.cumsum(axis=0)))
    is_evidence = scores > _LEAST_SCORE
    is_evidence[0, 0] = scores[0, 0] > _LEAST_USUAL_SCORE
    has_evidence = np.logical_or.accumulate(is_evidence, axis=1)
    # Once there is evidence, bands count until one is within a standard error of zero.
    has_faded = np.logical_or.accumulate(has_evidence & (sums < noise * np.sqrt(widths)), axis=1)
    total = (sums * ~has_faded).sum(axis=1)
    is_real = has_evidence.any(axis=1) & (1 + 2 * total > _NEGLIGIBLE_TIME)
    peak = is_real * (sums.cumsum(axis=1) / widths.cumsum(axis=0) * has_evidence).max(axis=1)
    # Where the correlation is faint, the autocorrelation time understates how far it reaches.
    reach = 2 * total / np.where(is_real, peak, 1.0) - 1
    memory = np.where(is_real, np.maximum(1 + 2 * total, reach), 1.0)

    far = steps // (2 * FEWEST_UNITS)
    lasts = correlations[:, far : 2 * far + 1].mean(axis=1) > peak / 2
    return _Memory(peak, memory, is_real & (lasts | (memory * FEWEST_UNITS > steps)))


def _autocorrelations(features: Floats, lags: int) -> Floats:
    """At the lags from 1 on, pooled over the chains: (kinds, lags, columns)."""
    from scipy import fft

    size = fft.next_fast_len(features.shape[1] + lags, real=True)
    spectra = fft.rfft(features.astype(np.float32), size, axis=1)
    covariances = fft.irfft((spectra.real**2 + spectra.imag**2).sum(axis=2), size, axis=1)
    return np.asarray(covariances[:, 1 : lags + 1] / np.maximum(covariances[:, :1], 1e-30), float)


def _product_noise(features: Floats) -> Floats:
    """The standard error of each feature's correlation at lag 1, were it independent."""
    squares = np.square(features)
    products = (squares[:, 1:] * squares[:, :-1]).sum(axis=(1, 2))
    return np.asarray(np.sqrt(products) / np.maximum(squares.sum(axis=(1, 2)), 1e-300))
