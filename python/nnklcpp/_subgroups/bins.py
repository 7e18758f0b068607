"""A column cut into a few bins: ranges with round ends, or its common levels."""

from dataclasses import dataclass
from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nnklcpp import _core
from nnklcpp._runtime.anonymity import FEWEST_SHARING_ROWS
from nnklcpp._runtime.archive import NON_FINITE, require, require_shape
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._subgroups.rules import Condition

Codes: TypeAlias = NDArray[np.uint8]

MAX_BINS = 254  # with the two extra codes, a byte is full
_CLOCK_STEPS = (86_400.0, 3600.0, 60.0)


@dataclass(frozen=True, eq=False)
class Bins:
    """Closed ranges in ascending order. A category's bins each hold one level.

    A value's code is the position of its bin. After those come `missing` and `other`.
    """

    is_category: bool
    lows: Annotated[Floats, NON_FINITE]
    highs: Annotated[Floats, NON_FINITE]

    def __len__(self) -> int:
        return len(self.lows)

    @property
    def missing(self) -> int:
        return len(self)

    @property
    def other(self) -> int:
        """The code of a rare level, which no condition selects."""
        return len(self) + 1

    def codes(self, values: Floats) -> Codes:
        if self.is_category:
            # The last entry of the lookup table serves every level beyond the known ones.
            beyond = int(self.lows.max(initial=-1)) + 1
            lookup = np.full(beyond + 1, self.other, np.uint8)
            lookup[self.lows.astype(np.int64)] = np.arange(len(self))
            codes = lookup[np.fmin(values, beyond).astype(np.int64)]
        else:
            codes = _core.find_bins(values, self.lows[1:])
        codes[np.isnan(values)] = self.missing
        return codes

    def condition(self, column: int, codes: list[int]) -> Condition:
        """The condition that selects these ascending codes; of numbers, they must be adjacent."""
        if self.is_category or codes == [self.missing]:
            return Condition(column, levels=tuple(np.append(self.lows, np.nan)[codes].tolist()))
        return Condition(column, float(self.lows[codes[0]]), float(self.highs[codes[-1]]))

    def check(self) -> None:
        require_shape(self.lows, (None,), "lows")
        require_shape(self.highs, self.lows.shape, "highs")
        require(len(self) <= MAX_BINS, "a column has too many bins")
        if self.is_category:
            require(((self.lows >= 0) & (self.lows < 2**31)).all(), "a level is out of range")


def encode(rows: Floats, bins: list[Bins]) -> Codes:
    codes = np.empty(rows.shape, np.uint8)
    for column, column_bins in enumerate(bins):
        codes[:, column] = column_bins.codes(np.ascontiguousarray(rows[:, column]))
    return codes


def sizes_of(bins: list[Bins]) -> Indices:
    return np.array([len(column_bins) for column_bins in bins], np.int64)


def value_counts(values: Floats, counts: Floats | None = None) -> tuple[Floats, Floats]:
    """The distinct finite values in order, and how many observations have each."""
    is_finite = np.isfinite(values)
    if counts is None:
        distinct, totals = np.unique(values[is_finite], return_counts=True)
        return distinct, totals.astype(np.float64)
    distinct, inverse = np.unique(values[is_finite], return_inverse=True)
    return distinct, np.bincount(inverse, counts[is_finite]).astype(np.float64)


def level_bins(values: Floats, most: int = MAX_BINS, counts: Floats | None = None) -> Bins:
    """A bin for each of a category's most common levels."""
    levels, totals = value_counts(values, counts)
    # Levels that tie with the first one too many all go, so that the order of rows does not matter.
    too_rare = np.sort(totals)[-most - 1] if len(totals) > most else 0
    common = levels[(totals >= FEWEST_SHARING_ROWS) & (totals > too_rare)]
    return Bins(True, common, common)


def range_bins(
    values: Floats, most: int, counts: Floats | None = None, *, is_time: bool = False
) -> Bins:
    """About `most` ranges of equal share. A value with half such a share has a bin to itself."""
    distinct, totals = value_counts(values, counts)
    is_common = totals >= FEWEST_SHARING_ROWS
    most = int(min(most, totals.sum() // FEWEST_SHARING_ROWS))
    if len(distinct) < 2 or most < 2:
        return Bins(False, np.array([-np.inf]), np.array([np.inf]))

    is_alone = is_common & ((totals >= totals.sum() / (2 * most)) | (len(distinct) <= most))
    alone = np.flatnonzero(is_alone)[np.argsort(-totals[is_alone], kind="stable")[:most]]
    starts = np.setdiff1d(np.concatenate([alone, alone + 1]), [0, len(distinct)])
    around_alone = _roundest(distinct[starts - 1], distinct[starts], is_time)
    between = round_quantiles(distinct, totals, np.arange(1, most) / most, is_time=is_time)
    edges = np.concatenate([around_alone, between])
    starts, first = np.unique(np.searchsorted(distinct, edges), return_index=True)
    is_inner = (starts > 0) & (starts < len(distinct))
    starts = starts[is_inner]
    edges = edges[first[is_inner]]

    # Ranges are closed, so one must stop short of an edge that is itself a value.
    is_whole = not is_time and not (distinct % 1).any() and np.abs(distinct).max() < 2**53
    short_of_edges = edges - 1 if is_whole else np.nextafter(edges, -np.inf)
    highs = np.where(distinct[starts] == edges, short_of_edges, edges)
    highs = np.where(is_common[starts - 1], distinct[starts - 1], highs)
    lows = np.where(is_common[starts], distinct[starts], edges)
    return Bins(False, np.append(-np.inf, lows), np.append(highs, np.inf))


def round_quantiles(
    distinct: Floats, totals: Floats, shares: Floats, *, is_time: bool = False
) -> Floats:
    """For each of some ascending shares, a round number with about that share of rows below it."""
    gaps = np.diff(shares, prepend=0, append=1)
    leeway = np.minimum(gaps[:-1], gaps[1:]) / 2
    cumulative = np.cumsum(totals) / totals.sum()
    lowest = np.searchsorted(cumulative, shares - leeway).clip(max=len(distinct) - 2)
    highest = np.searchsorted(cumulative, shares + leeway).clip(lowest + 1, len(distinct) - 1)
    return _roundest(distinct[lowest], distinct[highest], is_time)


def _roundest(above: Floats, at_most: Floats, is_time: bool) -> Floats:
    """In each interval (above, at_most], the number with the fewest digits."""
    roundest = at_most.copy()
    with np.errstate(all="ignore"):  # near the ends of the floats, a step fails and is passed over
        exponents = np.floor(np.log10(at_most - above))
        # From fine steps to coarse ones, each of which overrules the last where it fits.
        candidates = []
        for exponent, factor in ((-1, 1), (0, 1), (0, 5), (1, 1), (1, 5), (2, 1)):
            # Dividing by a whole power of ten gives the float that the decimal is read as.
            step = factor * 10.0 ** np.maximum(exponents + exponent, 0)
            scale = 10.0 ** np.maximum(-exponents - exponent, 0)
            candidates.append(np.floor(at_most * scale / step + 1e-9) * step / scale)
        if is_time:
            candidates += [at_most // step * step for step in reversed(_CLOCK_STEPS)]
        for candidate in candidates:
            fits: Mask = (above < candidate) & (candidate <= at_most)
            roundest[fits] = candidate[fits]
    return roundest
