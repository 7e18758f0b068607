"""Stacked rows with the bins, codes and residuals that the search and the shares both need."""

from typing import NamedTuple

import numpy as np

from nnklcpp._runtime.types import Floats
from nnklcpp._subgroups.bins import Bins, Codes, encode, level_bins, range_bins
from nnklcpp._subgroups.findings import Remainder
from nnklcpp._subgroups.residuals import fit_residuals
from nnklcpp._subgroups.stacked import StackedRows

RANGE_BINS = 48  # a bound is then placed to about 1% of the rows
_USEFUL_SPREAD = 0.9  # a residual that varies more than this adds nothing to the column's values
# Where a column is this seldom missing, a new gap must not count against those that it predicts.
_RARE_GAPS = 0.2


class BinnedRows(NamedTuple):
    """`whole` holds the rows and their residuals, with nothing set aside yet."""

    whole: Remainder
    bins: list[Bins]
    codes: Codes

    @property
    def stacked(self) -> StackedRows:
        return self.whole.stacked

    def margin(self, column: int, stacked: StackedRows | None = None) -> Floats:
        """The mass of x and of y at each of a column's codes, by these or by other masses."""
        return (stacked or self.stacked).tally(self.codes[:, column], self.bins[column].other + 1)


def bin_rows(stacked: StackedRows, target: int | None = None) -> BinnedRows:
    """With `target`, only that column gets a residual."""
    counts = stacked.counts
    bins = [
        level_bins(values, counts=counts)
        if heading.labels is not None
        else range_bins(values, RANGE_BINS, counts, is_time=heading.time is not None)
        for values, heading in zip(stacked.rows.T, stacked.headings, strict=True)
    ]
    model = fit_residuals(stacked.rows, stacked.is_category, counts)
    is_useful = model.spreads < _USEFUL_SPREAD
    if target is not None:
        is_useful &= model.columns == target
    needed = np.isnan(stacked.rows).mean(axis=0) < _RARE_GAPS
    whole = Remainder.of(stacked, model.keeping(is_useful), needed)
    return BinnedRows(whole, bins, encode(stacked.rows, bins))
