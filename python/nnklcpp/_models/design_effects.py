"""How much less dependent rows tell than independent ones.

The design effect of a mean is its variance over the variance that independent rows would give. It
is the autocorrelation time for a chain, and 1 + (size - 1) x correlation for groups. Here it is
measured for each column from the spread of the units' sums. A likelihood whose weights are divided
by it claims no more than the rows know, and so shrinks and corrects itself as it would on that many
independent rows. No row is dropped.

What the samples have in common unit by unit cancels from their difference: a user who is in both,
or a hidden key by which both are sorted.

References: Kish, "Survey Sampling", 1965; Pauli, Racugno and Ventura, "Bayesian composite marginal
likelihoods", Statistica Sinica, 2011.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, zeta

from nnklcpp import _core
from nnklcpp._models.densities import Densities
from nnklcpp._models.features import Scores
from nnklcpp._models.folds import kish_weights
from nnklcpp._preprocess.units import shared_units
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.convert import row_blocks
from nnklcpp._tables.ranks import normal_scores
from nnklcpp._tables.tables import Table

_UNEVEN = 3.0  # times the typical design effect, which `safe_stride` still about covers
_MOST_UNITS = 4096  # More are merged, which saves memory and leaves an error of 2%.


class DesignEffects(NamedTuple):
    """All are at least 1.

    Attributes
    ----------
    samples
        Each sample's, in its less dependent columns.
    columns
        For each column, by how much more the samples' differences in it are inflated.
    """

    samples: Floats
    columns: Floats

    @property
    def is_even(self) -> bool:
        """Whether `independent_rows` are independent in every column, and not just in most."""
        return bool(self.columns.max() <= _UNEVEN * self._typical_column)

    @property
    def _typical_column(self) -> float:
        return float(np.exp(np.log(self.columns).mean()))

    def independent_rows(self, sample: int, units: Indices, fewest: int) -> Indices:
        """Rows of a sample that are independent in a typical column, but at least `fewest`."""
        typical = self.samples[sample] * self._typical_column
        stride = max(round(min(safe_stride(typical), len(units) // fewest)), 1)
        return np.flatnonzero(turns_by_unit(units) % stride == 0)


class _Noise(NamedTuple):
    """Of the means of one sample's features."""

    by_unit: Floats  # each unit's share of their errors, shaped (features, units)
    if_independent: Floats  # their variances
    freedom: float  # of a variance that is taken from the units

    @property
    def variance(self) -> Floats:
        return np.asarray(np.square(self.by_unit).sum(axis=1))


def design_effects(
    scores: Sequence[Scores | Floats],
    weights: Sequence[Floats | None],
    units: Sequence[Indices | None],
) -> DesignEffects:
    """From each sample's normal scores, its weights, and its units if its rows are dependent.

    Units are numbered across the samples.
    """
    effects = np.ones((len(scores), scores[0].shape[1]))
    dependent = {at: known % _MOST_UNITS for at, known in enumerate(units) if known is not None}
    if dependent:
        n_units = int(max(map(np.max, dependent.values()))) + 1
        noises = [
            _noise(scores[at], weights[at], known, n_units) for at, known in dependent.items()
        ]
        unshared = _unshared_share(noises)
        effects[list(dependent)] = [_column_effects(noise, unshared) for noise in noises]
    samples = 1 / np.mean(1 / effects, axis=1)
    sizes = [
        kish_weights(known, len(rows)).sum() for known, rows in zip(weights, scores, strict=True)
    ]
    variances = 1 / np.array(sizes)  # of each sample's mean, were its rows independent
    columns = (variances @ effects) / (variances @ samples)
    return DesignEffects(samples, np.maximum(columns, 1))


def measure_effects(
    samples: Sequence[Floats], densities: Densities, units: Sequence[Indices | None], threads: int
) -> DesignEffects:
    """The same for prepared samples, on the normal scores that are fitted."""
    scores = [_core.normal_scores(densities.quantiles, rows, threads) for rows in samples]
    return design_effects(scores, densities.weights, units)


def table_effects(tables: Sequence[Table]) -> DesignEffects:
    """The same for tables that have not been prepared."""
    scores = [normal_scores(table.rows) for table in tables]
    return design_effects(scores, [table.weights for table in tables], shared_units(tables))


def independent_sizes(tables: Sequence[Table]) -> Floats:
    """For each table, how many independent rows of equal weight would tell as much."""
    sizes = np.array([table.size for table in tables])
    if all(table.dependence is None for table in tables):
        return sizes
    return np.asarray(sizes / table_effects(tables).samples)


def safe_stride(design_effect: float) -> float:
    """How far apart rows are independent. One design effect apart, they still correlate."""
    return 2 * design_effect - 1


def turns_by_unit(units: Indices) -> Indices:
    """Each row's place if the units are laid end to end. Every nth is a fair, thinned sample."""
    turns = np.empty_like(units)
    turns[units.argsort(kind="stable")] = np.arange(len(units))
    return turns


def _noise(scores: Scores | Floats, weights: Floats | None, units: Indices, n_units: int) -> _Noise:
    """The features are each column's score, and then each one's square, which sees its spread."""
    masses = np.full(len(units), 1 / len(units)) if weights is None else weights / weights.sum()
    shares = np.bincount(units, masses, n_units)
    by_unit = []
    if_independent = []
    for power in (1, 2):
        for block in row_blocks(scores.T):
            errors = scores.T[block].astype(np.float64, order="C") ** power
            # A constant must have no error. Its mean's rounding would pass for perfect dependence.
            errors -= errors[:, :1].copy()
            errors -= (errors @ masses)[:, None]
            errors *= masses
            by_unit += [np.bincount(units, feature, n_units) for feature in errors]
            if_independent.append(np.einsum("ij,ij->i", errors, errors))
    # A unit draws the mean towards itself, so it is held against the others' mean: a jackknife.
    jackknife = np.sqrt(1 - 1 / np.count_nonzero(shares)) / np.maximum(1 - shares, 1e-9)
    freedom = max(1 / float(shares @ shares) - 1, 1.0)
    return _Noise(jackknife * by_unit, np.concatenate(if_independent), freedom)


def _unshared_share(noises: list[_Noise]) -> Floats:
    """For each feature, the share of the samples' noise that is left in their differences."""
    total = sum(noise.variance for noise in noises)
    if len(noises) == 1:
        return np.ones_like(total)
    errors = np.array([noise.by_unit for noise in noises])
    left = np.square(errors - errors.mean(axis=0)).sum(axis=(0, 2)) / (1 - 1 / len(noises))
    # Between unrelated samples the share is 1, with this standard error.
    chance = max(noise.freedom for noise in noises) ** -0.5
    share = left / np.maximum(total, 1e-300)
    return np.where(share < 1 - 2 * chance, share, 1.0)


def _column_effects(noise: _Noise, unshared: Floats) -> Floats:
    """The larger of the design effects of each column's level and of its spread."""
    ratios = unshared * noise.variance / np.maximum(noise.if_independent, 1e-300)
    return _drawn_together(ratios.reshape(2, -1), noise.freedom).max(axis=0, initial=1.0)


def _drawn_together(ratios: Floats, freedom: float) -> Floats:
    """Variance ratios, shrunk within each row as far as their chi-square noise explains.

    From ten units a ratio is known to a half, and a column that got too low a one by chance would
    be overfitted.
    """
    logs = np.log(np.maximum(ratios, 0.1)) - (digamma(freedom / 2) - np.log(freedom / 2))
    n_columns = logs.shape[1]
    centres = logs.sum(axis=1, keepdims=True) / n_columns
    spreads = np.square(logs - centres).sum(axis=1, keepdims=True) / max(n_columns - 1, 1)
    chance = zeta(2, freedom / 2)  # the trigamma function
    kept = 1 - chance / np.maximum(spreads, chance)
    return np.asarray(np.exp(centres + kept * (logs - centres)))
