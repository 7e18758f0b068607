"""What the monitor keeps of each column of the reference, and what it counts in a batch.

A margin holds no value that fewer than 10 rows share. A quantile among rare values is the mean of
10 rows, and a rare extreme is rounded outwards. Both move with the column's origin and unit.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.anonymity import FEWEST_SHARING_ROWS
from nnklcpp._runtime.archive import require, require_shape
from nnklcpp._runtime.lazy import lazy
from nnklcpp._runtime.types import Floats, Indices, Mask

QUANTILE_LEVELS = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
MOST_BINS = 32  # of one column in a cross table
_COMMON_SHARE = 0.005  # a rarer value needs no share of its own: its rise shows as a pile
_FLOAT32_ERROR = 2e-7  # relative; a batch may have been stored in a narrower type
_SHOWN_STEPS = 30  # at least, between the first decile and the last
_CLOCK_STEPS = (86_400, 3600, 60)
_LARGEST = float(np.finfo(np.float64).max)


class ValueCounts(NamedTuple):
    """Distinct values in ascending order, and the rows that hold each."""

    values: np.ndarray
    counts: Indices

    @classmethod
    def of(cls, column: Floats) -> Self:
        ordered = np.sort(column)
        return cls.of_ordered(ordered[: np.searchsorted(ordered, np.nan)])  # NaN comes last

    @classmethod
    def of_ordered(cls, ordered: np.ndarray, counts: Indices | None = None) -> Self:
        """Of ascending values, each of which stands for one row or for its count."""
        is_first = np.ones(len(ordered) + 1, bool)
        is_first[1:-1] = ordered[1:] != ordered[:-1]
        starts = np.flatnonzero(is_first)
        before = starts if counts is None else np.append(0, np.cumsum(counts))[starts]
        return cls(ordered[starts[:-1]], np.diff(before))

    def merged(self, other: "ValueCounts") -> "ValueCounts":
        values = np.concatenate([self.values, other.values])
        order = np.argsort(values, kind="stable")  # which merges two runs in one pass
        return self.of_ordered(values[order], np.concatenate([self.counts, other.counts])[order])

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def above(self, cuts: Floats) -> Indices:
        """How many rows exceed each cut."""
        return self.at_least(np.nextafter(cuts, np.inf))

    def at_least(self, cuts: Floats) -> Indices:
        up_to = np.concatenate([[0], np.cumsum(self.counts)])
        return up_to[-1] - up_to[np.searchsorted(self.values, cuts)]

    def quantiles(self, levels: Floats) -> Floats:
        """Quantiles that give no rare value away."""
        ends = np.cumsum(self.counts)
        width = min(FEWEST_SHARING_ROWS, self.total)
        ranks = np.ceil(levels * self.total).astype(np.int64).clip(1, self.total)
        holder = np.searchsorted(ends, ranks)
        first = (ranks - width // 2).clip(1, self.total - width + 1)
        window = self.values[np.searchsorted(ends, first[:, None] + np.arange(width))]
        means = (window / width).sum(axis=1).clip(window[:, 0], window[:, -1])
        return np.where(self.counts[holder] >= FEWEST_SHARING_ROWS, self.values[holder], means)


@dataclass(frozen=True, eq=False)
class NumberMargin:
    """A column of numbers, dates or durations."""

    column: int
    quantiles: Floats  # at QUANTILE_LEVELS
    cuts: Floats  # the distinct quantiles that have rows above them
    edges: Floats  # of the bins; a bin includes its upper edge
    bin_shares: Floats
    is_whole: bool
    low: float
    high: float
    common_values: Floats
    common_shares: Floats
    other_share: float  # the greatest share of any value that is not common

    def check(self) -> None:
        require_shape(self.quantiles, (len(QUANTILE_LEVELS),), "quantiles")
        require_shape(self.bin_shares, (len(self.edges) + 1,), "bin_shares")
        require_shape(self.common_shares, self.common_values.shape, "common_shares")
        require(len(self.edges) < MOST_BINS and self.low <= self.high, "a margin is out of shape")
        for values in (self.cuts, self.edges, self.common_values):
            require(values.ndim == 1 and (values[1:] > values[:-1]).all(), "cuts do not ascend")

    @property
    def is_graded(self) -> bool:
        """Whether there are so many values that a median moves smoothly."""
        return len(self.cuts) >= len(QUANTILE_LEVELS) - 1

    @lazy
    def bin_ranks(self) -> Floats:
        """The middle of each bin, as a share of the reference."""
        return np.cumsum(self.bin_shares) - self.bin_shares / 2

    def rounding_error(self, values: Floats | float) -> Floats:
        """How far from these values a number may lie and still be the same."""
        small_part_of_range = 1e-4 * self.high - 1e-4 * self.low
        return np.minimum(_FLOAT32_ERROR * np.abs(values), small_part_of_range or np.inf)

    def just_above(self, values: Floats) -> Floats:
        """The least numbers that are plainly greater."""
        with np.errstate(over="ignore"):
            return np.nextafter(values + self.rounding_error(values), np.inf)

    def rounded(self, value: float, is_date: bool) -> float:
        """A value without the digits that the column's spread makes idle."""
        fine = float(self.quantiles[-2]) / _SHOWN_STEPS - float(self.quantiles[1]) / _SHOWN_STEPS
        if not (fine > 0 and value):
            return value
        if is_date:
            step = next((step for step in _CLOCK_STEPS if step <= fine), 1)
            return float(round(value / step) * step)
        digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(fine))
        return float(f"{value:.{min(max(digits, 2), 16)}e}")

    def bins(self, values: Floats) -> np.ndarray:
        return _core.find_bins(values, self.just_above(self.edges))

    def is_strange(self, values: Floats) -> Mask:
        """Which values lie outside the reference's range."""
        negated_low, high = self.just_above(np.array([-self.low, self.high]))
        return (values <= -negated_low) | (values >= high)

    def is_fractional(self, values: Floats) -> Mask:
        """Which values are not whole, in a column that should be."""
        if not self.is_whole:
            return np.zeros(len(values), bool)
        return np.abs(values - values.round()) > 1e-6

    def usual_shares(self, values: Floats) -> Floats:
        """Each value's share of the reference, or for one that is not common a bound on it."""
        with np.errstate(over="ignore"):
            gaps = np.abs(values[:, None] - self.common_values)
        is_same = gaps <= self.rounding_error(self.common_values)
        return np.maximum(is_same @ self.common_shares, self.other_share)

    def knowing(self, counted: ValueCounts) -> Self:
        """The same cuts and bins, with the range and the common values of other rows."""
        shares = (counted.counts + 1) / (counted.total + 2)
        is_common = (counted.counts >= FEWEST_SHARING_ROWS) & (shares >= _COMMON_SHARE)
        mirrored = ValueCounts(-counted.values[::-1], counted.counts[::-1])
        return replace(
            self,
            low=-_upper_bound(mirrored) + 0.0,
            high=_upper_bound(counted),
            common_values=counted.values[is_common],
            common_shares=shares[is_common],
            other_share=float(shares[~is_common].max(initial=1 / (counted.total + 2))),
        )


@dataclass(frozen=True, eq=False)
class LevelMargin:
    """A column of categories, as the codes that `schema` describes."""

    column: int
    n_common: int  # the first so many levels each have a check and a bin of their own
    shares: Floats  # of the levels that have a label
    rare_codes: Floats  # of the others, in ascending order

    def check(self) -> None:
        require(self.shares.ndim == self.rare_codes.ndim == 1, "a margin is out of shape")
        require(0 <= self.n_common <= min(len(self.shares), MOST_BINS - 1), "n_common is too large")

    @lazy
    def _known_codes(self) -> Floats:
        return np.concatenate([np.flatnonzero(self.shares), self.rare_codes, [np.inf]])

    def bins(self, codes: Floats) -> np.ndarray:
        """A bin for each common level, and the last for all others."""
        return np.fmin(codes, self.n_common).astype(np.uint8)

    def is_strange(self, codes: Floats) -> Mask:
        """Which levels the reference lacks."""
        strange = codes >= 0
        if self.shares.all():  # only codes without a label then need the search
            strange = codes >= len(self.shares)
        suspects = codes[strange]
        nearest = self._known_codes[np.searchsorted(self._known_codes, suspects)]
        strange[strange] = nearest != suspects
        return strange

    def usual_shares(self, codes: Floats) -> Floats:
        """Each level's share of the reference, or for one without a label a bound on it."""
        shares = np.append(self.shares, self.shares.min(initial=1))
        return shares[np.minimum(codes, len(self.shares)).astype(np.int64)]

    def knowing(self, counted: ValueCounts) -> Self:
        """The same common levels, with the shares and the rare levels of other rows."""
        has_label = counted.values < len(self.shares)
        shares = np.zeros(len(self.shares))
        codes = counted.values[has_label].astype(np.int64)
        shares[codes] = counted.counts[has_label] / counted.total
        return replace(self, shares=shares, rare_codes=counted.values[~has_label])


def fit_number_margin(column: int, counted: ValueCounts) -> NumberMargin:
    n_bins = int(np.clip(counted.total // FEWEST_SHARING_ROWS, 2, MOST_BINS))
    quantiles = counted.quantiles(np.array(QUANTILE_LEVELS))
    edges = _as_cuts(counted.quantiles(np.arange(1, n_bins) / n_bins), counted)
    in_bins = -np.diff([counted.total, *counted.above(edges), 0])
    blank = NumberMargin(
        column,
        quantiles,
        cuts=_as_cuts(quantiles, counted),
        edges=edges,
        bin_shares=in_bins / counted.total,
        is_whole=not (counted.values % 1).any(),
        low=0.0,
        high=0.0,
        common_values=np.empty(0),
        common_shares=np.empty(0),
        other_share=0.0,
    )
    return blank.knowing(counted)


def fit_level_margin(column: int, counted: ValueCounts, n_labels: int) -> LevelMargin:
    margin = LevelMargin(column, 0, np.zeros(n_labels), np.empty(0)).knowing(counted)
    n_common = np.count_nonzero(margin.shares[: MOST_BINS - 1] >= _COMMON_SHARE)
    return replace(margin, n_common=int(n_common))


def _as_cuts(quantiles: Floats, counted: ValueCounts) -> Floats:
    """Distinct cuts. No row lies above the greatest value, so a cut there moves to the next."""
    below_greatest = ValueCounts(counted.values[:-1], counted.counts[:-1])
    if below_greatest.total < FEWEST_SHARING_ROWS:
        return np.unique(quantiles)
    [next_greatest] = below_greatest.quantiles(np.ones(1))
    return np.unique(np.where(quantiles < counted.values[-1], quantiles, next_greatest))


def _upper_bound(counted: ValueCounts) -> float:
    """The greatest value if many rows share it. Else its lead over the top rows is rounded up."""
    first, median, top = counted.quantiles(np.array([0, 0.5, 1])).tolist()
    half_lead = float(counted.values[-1]) / 2 - top / 2  # halves cannot overflow
    if half_lead <= 0:
        return top
    ceiling = 0.0 if counted.values[-1] <= 0 else _LARGEST  # a new sign is always news
    unit = top / 2 - first / 2 or abs(median) or 1.0
    # The offset keeps a lead that is a power of two units, as on a grid, from being stored exactly.
    half_octaves = np.ceil(2 * (np.log2(half_lead) - np.log2(unit)) - 0.3) + 0.3
    with np.errstate(over="ignore"):
        return float(min(top + 2 * np.exp2(half_octaves / 2 + np.log2(unit)), ceiling))
