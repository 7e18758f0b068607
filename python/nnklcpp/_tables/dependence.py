"""Which rows of a table depend on each other.

Rows in time order, a sampler's chains and a user's visits are alike for a while, so that they tell
less than so many independent rows do. Rows that are merely sorted are alike too, but are as good
as shuffled ones. The two are told apart in three steps:

1. The core looks, cheaply, for any sign that rows resemble earlier ones.
2. Whatever a sort key explains is taken out of the other columns' ranks.
3. The autocorrelation that is left gives the memory, in rows. A memory of a good part of the table
   is a trend or a hidden key, unless the column moves in small steps, as a slow chain does.

The memory is the integrated autocorrelation time of Geyer, "Practical Markov Chain Monte Carlo"
(1992), summed in bands of doubling width so that a faint, long correlation counts in full.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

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
_LEAST_SCORE = 3.0  # standard errors, of a column's autocorrelation at short lags
_NEGLIGIBLE_TIME = 1.2  # an autocorrelation time that adds a tenth to a standard error
_LEAST_UNEXPLAINED = 0.02  # share of a column's variance, below which it is a function of the keys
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
    """The rows at their times, with NaN for those left out, and with categories renumbered."""
    if categories:
        # Codes come in order of appearance, which would look like a trend.
        rows = rows.copy()
        for column in categories:
            codes = rows[:, column].astype(np.int64)
            rows[:, column] = np.random.default_rng(column).permutation(codes.max() + 1)[codes]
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
    levels, spreads = _unexplained_ranks(series[: steps * period], categories)
    features = np.stack([levels, spreads]).reshape(2, steps, period, -1)
    correlations, memories = _memories(features)

    is_slow = memories * FEWEST_UNITS > steps
    is_ordered = correlations[is_slow].sum() > correlations[~is_slow].sum()
    forgets = memories * (_MEMORIES_IN_ORDERED if is_ordered else FEWEST_UNITS) <= steps
    longest = memories[forgets | (lags > 0)].max(initial=1.0)
    length = min(math.ceil(longest), steps // 2)
    return Blocks(length * period, period) if length > 1 else Blocks()


def _without_copies(series: Floats) -> Floats:
    """Copies of a record in a run are merged later, unless values are so coarse that rows recur."""
    half = len(series) // 2
    is_new = np.append(True, (series[1:] != series[:-1]).any(axis=1))
    if is_new.all() or (series[:half] == series[-half:]).all(axis=1).mean() > 0.01:
        return series
    return series[is_new]


def _unexplained_ranks(series: Floats, categories: list[int]) -> Floats:
    """Each column's ranks, and their distances from the middle, less what sort keys explain.

    Shaped (2, rows, columns), centred, and 0 at rows that were left out.
    """
    is_present = ~np.isnan(series[:, 0])
    ranks = np.column_stack([mid_ranks(column) - 0.5 for column in series[is_present].T])
    features = np.hstack([ranks, np.abs(ranks)])
    variances = features.var(axis=0)
    cells, sorted_columns = _sort_keys(ranks, categories)
    curves = np.hstack([ranks[:, sorted_columns] ** power for power in (1, 2, 3)])
    features = _centred_within(features, cells)
    if sorted_columns:
        curves = _centred_within(curves, cells)
        features -= curves @ np.linalg.lstsq(curves, features, rcond=None)[0]
    features *= features.var(axis=0) > _LEAST_UNEXPLAINED * variances + 1e-12
    unexplained = np.zeros((len(series), features.shape[1]))
    unexplained[is_present] = features
    return np.stack(np.hsplit(unexplained, 2))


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
        if runs > len(ranks) / 2:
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


def _centred_within(values: Floats, cells: Indices) -> Floats:
    """Less the mean of each run of `cells`."""
    sizes = np.bincount(cells)
    means = np.add.reduceat(values, sizes.cumsum() - sizes) / sizes[:, None]
    return np.asarray(values - means[cells])


def _memories(features: Floats) -> tuple[Floats, Floats]:
    """The autocorrelation at short lags, and the memory in steps; 0 and 1 where chance explains it.

    `features` is shaped (kinds, steps, chains, columns), and the results (kinds, columns).
    """
    steps, chains = features.shape[1:3]
    size = 1 << (2 * steps - 1).bit_length()
    power = np.abs(np.fft.rfft(features, size, axis=1)) ** 2
    covariances = np.fft.irfft(power.sum(axis=2), size, axis=1)[:, : max(steps // 2, 2)]
    correlations = covariances[:, 1:] / np.maximum(covariances[:, :1], 1e-300)

    # Bands hold the lags 1, 2, 3 to 4, 5 to 8 and so on.
    starts = np.append(0, 2 ** np.arange((correlations.shape[1] - 1).bit_length()))
    widths = np.diff(np.append(starts, correlations.shape[1]))[:, None]
    sums = np.add.reduceat(correlations, starts, axis=1)
    # Rare values make products noisier than those of a normal series.
    noise = np.maximum(_product_noise(features), (steps * chains) ** -0.5)[:, None]
    scores = sums.cumsum(axis=1) / (noise * np.sqrt(widths.cumsum(axis=0)))
    # A band counts until one has been within a standard error of zero, once there is evidence.
    has_evidence = np.maximum.accumulate(scores, axis=1) > _LEAST_SCORE
    has_faded = has_evidence & (sums < noise * np.sqrt(widths))
    counts = ~np.logical_or.accumulate(has_faded, axis=1)
    total = (sums * counts).sum(axis=1)
    # Where the correlation is faint, the time understates how far it reaches.
    peak = (sums.cumsum(axis=1) / widths.cumsum(axis=0) * has_evidence).max(axis=1)
    is_real = has_evidence.any(axis=1) & (1 + 2 * total > _NEGLIGIBLE_TIME)
    reach = 2 * total / np.where(is_real, peak, 1.0) - 1
    return peak * is_real, np.where(is_real, np.maximum(1 + 2 * total, reach), 1.0)


def _product_noise(features: Floats) -> Floats:
    """The standard error of each feature's correlation at lag 1, were it independent."""
    squares = np.square(features)
    products = (squares[:, 1:] * squares[:, :-1]).sum(axis=(1, 2))
    return np.asarray(np.sqrt(products) / np.maximum(squares.sum(axis=(1, 2)), 1e-300))
