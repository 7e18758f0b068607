"""The test of independence given conditions: are the two variables' residuals correlated?

This is the generalised covariance measure of Shah and Peters (2020), "The hardness of conditional
independence testing and the generalised covariance measure", for several features of each residual.
A product's mean is biased only by the *product* of the two regressions' errors. Links whose sign
varies with the conditions are seen by weighting the products with those (Scheidegger, Hörrmann and
Bühlmann 2022, "The weighted generalised covariance measure"). The null distribution comes from
random signs, so nothing is fitted twice.
"""

from typing import NamedTuple

import numpy as np

from nnklcpp._permutation.resampling import multiply, resample, standardised
from nnklcpp._permutation.signs import Signs, SignUnits, find_units, warn_of_few_units
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.dependence import Block, serial_dependence
from nnklcpp._tables.ranks import mid_ranks
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.independence.leftover import without_leftover
from nnklcpp._tasks.independence.pairings import shared_dependence
from nnklcpp._tasks.independence.residuals import ResidualFeatures, Residuals, fit_residuals

# Each component's head start in the soft maximum. Most links are monotone.
HEAD_STARTS = {"monotone": 0.5, "smooth": 0.0, "one_pair": 0.0, "varying": 0.0}
_MOST_PAIRS = 32**2  # of columns
_MOST_MODIFIERS = 12
_MOST_SIGNS = 1024  # more units are merged, so that a resample's cost does not grow with the rows
_PRODUCTS_AT_ONCE = 1 << 22
_MOST_LEVERAGE = 0.75


class _Products(NamedTuple):
    """Each x feature times each z feature; then the monotone products times each modifier."""

    x: ResidualFeatures
    z: ResidualFeatures
    modifiers: Floats

    @property
    def orders(self) -> Indices:
        """Of each product: that of its two features multiplied, or 0 for one with a modifier."""
        plain = np.outer(self.x.orders, self.z.orders).ravel()
        n_modified = np.count_nonzero(plain == 1) * self.modifiers.shape[1]
        return np.append(plain, np.zeros(n_modified, dtype=np.int64))

    def at(self, rows: slice) -> Floats:
        x = self.x.values[rows]
        plain = (x[:, :, None] * self.z.values[rows, None, :]).reshape(len(x), -1)
        monotone = plain[:, self.orders[: plain.shape[1]] == 1]
        modified = monotone[:, :, None] * self.modifiers[rows, None, :]
        return np.hstack([plain, modified.reshape(len(x), -1)])


def check_width(x: Table, z: Table) -> None:
    """Refuse variables so wide that the test would run for minutes."""
    if x.rows.shape[1] * z.rows.shape[1] > _MOST_PAIRS:
        raise ValueError(
            f"{x.argument} has {x.rows.shape[1]:,} columns and {z.argument} has "
            f"{z.rows.shape[1]:,}, but with conditions the test takes at most {_MOST_PAIRS:,} "
            "pairs of columns; reduce the dimension, such as to principal components"
        )


def conditional_evidence(
    x: Table,
    z: Table,
    given: Table,
    block: Block,
    n_resamples: int,
    generator: np.random.Generator,
    *,
    threads: int,
    progress: bool,
) -> dict[str, Floats]:
    """Each component's standardised score under each resample, the observed one first.

    The tables have the same rows and no constant columns. Unless they have groups, `block` applies
    to the residuals: conditions may well explain all of a series' memory.
    """
    residuals = fit_residuals(x, z, given, generator)
    units = _units_of_products(residuals, x, block)
    if not units.lags.any():  # Neighbours among dependent rows are alike anyway.
        residuals = without_leftover(residuals, given, generator, threads)
    products = _Products(residuals.x, residuals.z, _modifiers(residuals.means, given))
    leverage = _unit_leverage(residuals, units.unit_of, x)
    observed, amplitudes, signs = _sum_by_unit(products, units, leverage, x, generator)
    orders = products.orders

    def statistics(numbers: slice) -> Floats:
        sums = multiply(signs.draw(numbers.stop - numbers.start, generator), amplitudes)
        if numbers.start == 0:
            sums[0] = observed
        squares = sums**2
        return np.sqrt(
            np.column_stack(
                [
                    squares[:, orders == 1].sum(axis=1),
                    (squares[:, orders > 1] / orders[orders > 1]).sum(axis=1),
                    squares[:, orders > 0].max(axis=1),
                    squares[:, orders == 0].max(axis=1, initial=0),
                ]
            )
        )

    size = (len(amplitudes), len(orders) // 50)
    values = resample(statistics, n_resamples, *size, threads=threads, progress=progress)
    return dict(zip(HEAD_STARTS, standardised(values).T, strict=True))


def _modifiers(means: Floats, given: Table) -> Floats:
    """Ranks of the fitted means and of the conditions, at unit variance."""
    conditions = [mid_ranks(column, given.weights) for column in given.rows.T[:_MOST_MODIFIERS]]
    ranks = np.column_stack([means[:, [0, -1]], *conditions]) - 0.5
    spreads = np.sqrt(np.average(ranks**2, axis=0, weights=given.weights))
    return np.asarray(ranks[:, spreads > 0.01] / spreads[spreads > 0.01])


def _units_of_products(residuals: Residuals, table: Table, block: Block) -> SignUnits:
    dependence = table.dependence
    if dependence is None and block is not None and table.counts is None:
        x_monotone = residuals.x.values[:, residuals.x.orders == 1]
        z_monotone = residuals.z.values[:, residuals.z.orders == 1]
        dependence = serial_dependence(np.ascontiguousarray(x_monotone), None, [], block)
        if dependence is not None:
            z_dependence = serial_dependence(np.ascontiguousarray(z_monotone), None, [], block)
            dependence = shared_dependence(dependence, z_dependence)
    units = find_units(dependence, len(table.rows)).take(np.arange(len(table.rows)))
    if dependence is not None:
        warn_of_few_units(units.unit_of.max() + 1, "the residuals")
    return units


def _unit_leverage(residuals: Residuals, unit_of: Indices, table: Table) -> Floats:
    """The share of each unit's noise that the regressions have absorbed."""
    of_basis = sum(np.bincount(unit_of, column) ** 2 for column in residuals.basis.T)
    of_means = np.bincount(unit_of, residuals.leverage)
    leverage = np.maximum(of_basis, of_means) / np.bincount(unit_of, table.counts)
    return np.asarray(np.minimum(leverage, _MOST_LEVERAGE))


class _Sums(NamedTuple):
    """Each product's `observed` sum, and its `amplitudes` by unit, which get the `signs`."""

    observed: Floats
    amplitudes: Floats
    signs: Signs


def _sum_by_unit(
    products: _Products,
    units: SignUnits,
    leverage: Floats,
    table: Table,
    generator: np.random.Generator,
) -> _Sums:
    """All in standard deviations of the sums under the null hypothesis."""
    from scipy.sparse import csc_array

    n_rows = len(units.unit_of)
    n_units = len(leverage)
    weights = table.row_weights * units.tapers
    counts = table.counts if table.dependence is None else None
    noise = weights if counts is None else weights / np.sqrt(counts)
    # A merged unit is a sum of independent ones, each with a random sign of its own.
    unit_factors = generator.choice([-1, 1], n_units) / np.sqrt(1 - leverage)
    merged_of = (generator.permutation(n_units) % _MOST_SIGNS)[units.unit_of]
    entries = (noise * unit_factors[units.unit_of], merged_of, np.arange(n_rows + 1))
    merger = csc_array(entries, (min(n_units, _MOST_SIGNS), n_rows))

    n_products = len(products.orders)
    observed = np.zeros(n_products)
    amplitudes = np.zeros((merger.shape[0], n_products))
    step = max(1, _PRODUCTS_AT_ONCE // n_products)
    for start in range(0, n_rows, step):
        rows = slice(start, start + step)
        values = products.at(rows)
        observed += weights[rows] @ values
        amplitudes += merger[:, rows] @ values

    # Rare values that have yet to meet make the products look quieter than they are. Factors of
    # unit variance would give this spread if they were independent, so no less is believed.
    least = np.linalg.norm(noise)
    spreads = np.linalg.norm(amplitudes, axis=0)
    amplitudes /= np.where(spreads > 0, spreads, 1)
    merged_counts = None if counts is None else np.bincount(merged_of, counts).astype(float)
    signs = Signs(np.arange(len(amplitudes)), np.ones(len(amplitudes)), merged_counts)
    return _Sums(observed / np.maximum(spreads, least), amplitudes, signs)
