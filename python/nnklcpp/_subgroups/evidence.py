"""The evidence that an event is more or less frequent in x than in y.

Evidence is the log likelihood ratio L of a 2 x 2 table. Between equal distributions, Chernoff's
bound gives P(L >= t) <= 2 exp(-t) at any count, however small. A rule with the prior probability
exp(-cost) therefore has the p-value 2 exp(cost - L), and by the union bound these p-values hold
together for all rules, whichever of them a search looked at.

Weighted or dependent rows tell less than their number. Their counts are first divided by a design
effect (Rao and Scott 1992).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, rel_entr

from nnklcpp._runtime.types import Floats, Mask
from nnklcpp._subgroups.stacked import StackedRows

# The search would pick out the rules whose design effect was underestimated, so an upper confidence
# bound at this level is used in its place.
_CONFIDENCE = 0.95
_LARGEST_EXPONENT = 700  # below overflow


def log_ratio(table: Floats) -> float:
    """Half the G statistic of a table whose two rows are the samples."""
    if not table.any():
        return 0.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0) / table.sum())
    return max(float(rel_entr(table, expected).sum()), 0.0)


def excess_log_ratio(table: Floats) -> float:
    """`log_ratio` less Akaike's charge of 1 for each degree of freedom beyond the first."""
    return log_ratio(table) - max(int(np.count_nonzero(table.sum(axis=0))) - 2, 0)


def split_at(table: Floats, cut: int) -> Floats:
    """The 2 x 2 table of the classes up to `cut`, and those above it."""
    return np.column_stack([table[:, : cut + 1].sum(axis=1), table[:, cut + 1 :].sum(axis=1)])


def cut_log_ratios(table: Floats) -> Floats:
    return np.array([log_ratio(split_at(table, cut)) for cut in range(table.shape[1] - 1)])


def pvalue_bound(evidence: float, cost: float) -> float:
    """How many rules with as much to spare chance gives, at most. Below 1 it is a p-value."""
    return float(2 * np.exp(min(cost - evidence, _LARGEST_EXPONENT)))


def design_effects(stacked: StackedRows, is_hit: Mask, inside: Mask, judged: Mask) -> Floats:
    """For x and for y, the variance of an event's rate inside a subgroup over the binomial one.

    `judged` has the rows, inside or not, of which it is known whether they are hits.
    """
    effects = np.ones(2)
    if stacked.grains is not None and inside.any():
        rate = np.average(is_hit[inside], weights=stacked.masses[inside])
        variances = stacked.masses * inside * (is_hit - rate) ** 2
        for position, side in enumerate(stacked.sides):
            if variances[side].any():
                grain = float(np.average(stacked.grains[side], weights=variances[side]))
                effects[position] = max(grain, 1)
    if stacked.units is None:
        return effects
    samples = _unit_sums(stacked, is_hit, inside)
    # A subgroup whose rows are all hits shows no correlation, whether or not there is one.
    correlation = max(_correlation(samples), _correlation(_unit_sums(stacked, is_hit, judged)))
    return effects + correlation * np.array([sums.companions for sums in samples])


class _UnitSums(NamedTuple):
    """Sums over the rows of each unit, in one sample."""

    masses: Floats
    hits: Floats
    squares: Floats  # of the masses of single observations

    @property
    def companions(self) -> float:
        """The mass of the other observations in an observation's unit, on average."""
        if not self.masses.any():
            return 0.0
        return max(float((self.masses**2 - self.squares).sum() / self.masses.sum()), 0.0)


def _unit_sums(stacked: StackedRows, is_hit: Mask, among: Mask) -> list[_UnitSums]:
    assert stacked.units is not None
    masses = stacked.masses * among
    squares = masses if stacked.grains is None else masses * stacked.grains
    values = (masses, masses * is_hit, squares)
    return [
        _UnitSums(*(np.bincount(stacked.units[side], v[side]).astype(float) for v in values))
        for side in stacked.sides
    ]


def _correlation(samples: list[_UnitSums]) -> float:
    """An upper bound on the correlation of two rows in a unit, by the analysis of variance.

    Each sample is centred at its own rate, so that a real change does not pass for dependence.
    """
    observed = independent = per_correlation = freedom = 0.0
    has_variance = False
    for masses, hits, squares in samples:
        if not masses.any():
            continue
        shares = masses / masses.sum()
        rate = hits.sum() / masses.sum()
        has_variance |= 0 < rate < 1
        # Centring takes a part of each unit's variance, and all of a lone unit's.
        variances = rate * (1 - rate) * (1 - 2 * shares + shares @ shares)
        observed += np.square(hits - rate * masses).sum()
        independent += variances @ squares
        per_correlation += variances @ (masses**2 - squares)
        freedom += 1 / (shares @ shares) - 1
    if freedom < 0.5:  # hardly more than one unit in each sample
        return 1.0
    if not has_variance or per_correlation <= 0:
        return 0.0
    bound = observed * freedom / chdtri(freedom, _CONFIDENCE)
    # Where the hits gather in the largest units, the estimate rightly exceeds 1.
    most = max((observed - independent) / per_correlation, 1)
    return float(np.clip((bound - independent) / per_correlation, 0, most))
