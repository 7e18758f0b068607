"""Which columns bend or widen which others: a quick screen of all pairs.

Every column is regressed on a fixed basis of every other, for its mean and for its spread. The
gains are those of Laplace errors, which one far row cannot inflate. A greedy search then orders the
columns so that strong links point forwards, as in causal additive models (Buehlmann, Peters and
Ernest, Annals of Statistics, 2014). Arrays here have one standardised column a row.
"""

import numpy as np

from nnklcpp._runtime.types import Floats, Indices, Singles

ROOT = -1  # in place of a parent
SPREAD_TERMS = 3  # the first of the basis, which serve the log spread
BASIS_TERMS = 12
_CENTRES = np.linspace(-2.4, 2.4, BASIS_TERMS - SPREAD_TERMS, dtype=np.float32)[:, None]
_WIDTH = 0.6
_FARTHEST = 5.0  # standard deviations
_SIZE_FLOOR = 0.1  # times the mean size: bounds the log of a size below, and so its noise
_CHANCE = 10.0  # log likelihood, beyond half a nat a term, that a pair hardly gains by chance
_LEAST_GAIN = 0.02  # nats a row; skewed errors give less, and it would not be worth a model


def basis(columns: Singles) -> Singles:
    """A constant, a line, a parabola and bumps of each column, shaped (columns, terms, rows)."""
    z = columns.clip(-_FARTHEST, _FARTHEST)[:, None]
    bumps = np.exp(np.square(z - _CENTRES) * (-0.5 / _WIDTH**2))
    return np.concatenate([np.ones_like(z), z, z * z, bumps], axis=1)


def basis_slopes(terms: Singles) -> Singles:
    """The derivatives of a `basis` along its columns."""
    z = terms[:, 1:2]
    bumps = terms[:, SPREAD_TERMS:] * ((_CENTRES - z) / _WIDTH**2)
    slopes = np.concatenate([np.zeros_like(z), np.ones_like(z), 2 * z, bumps], axis=1)
    return np.asarray(slopes * (np.abs(z) < _FARTHEST))


def least_squares(terms: Singles, targets: Singles, weights: Singles | None = None) -> Singles:
    """Coefficients (fits, targets, terms) from (fits, terms, rows) and (fits, targets, rows)."""
    weighted = terms if weights is None else terms * weights[:, None]
    gram = (weighted @ terms.swapaxes(1, 2)).astype(np.float64)
    # The bumps nearly add up to a parabola, and the sums were taken in single precision.
    gram += (1e-5 * gram + 1e-9) * np.eye(terms.shape[1])
    products = weighted @ targets.swapaxes(-1, -2)
    return np.linalg.solve(gram, products).swapaxes(1, 2).astype(np.float32)


def pair_gains(columns: Singles) -> Floats:
    """What a parent's curves gain over its straight line, as (parent, child) in nats a row.

    Gains that chance could give are zero.
    """
    count = columns.shape[1]
    terms = basis(columns)
    lines = terms[:, :2]
    straight = np.abs(columns - least_squares(lines, columns) @ lines) + 1e-6
    sizes = straight
    mean_gains = np.zeros((len(columns), len(columns)))
    for size in (SPREAD_TERMS, BASIS_TERMS):  # Few rows show a parabola, but not the bumps.
        bent = np.abs(columns - least_squares(terms[:, :size], columns) @ terms[:, :size]) + 1e-6
        gains = _beyond_chance(straight.mean(axis=2), bent.mean(axis=2), size, count)
        sizes = np.where((gains > mean_gains)[..., None], bent, sizes)
        mean_gains = np.maximum(gains, mean_gains)
    mean_sizes = sizes.mean(axis=2, keepdims=True)
    terms = terms[:, :SPREAD_TERMS]
    log_spread = least_squares(terms, np.log(sizes + _SIZE_FLOOR * mean_sizes)) @ terms
    log_spread -= log_spread.mean(axis=2, keepdims=True)
    scaled = sizes * np.exp(-log_spread.clip(-10, 10))
    gains = mean_gains + _beyond_chance(
        mean_sizes[..., 0], scaled.mean(axis=2), SPREAD_TERMS, count
    )
    # A funnel's column has long tails, which its parent explains and Laplace errors do not count.
    # Without that credit the link would often point the wrong way.
    for_normal = np.log(np.square(straight).sum(axis=2) / np.square(scaled).sum(axis=2)) / 2
    gains = np.where(gains > 0, np.maximum(gains, for_normal), 0.0)
    np.fill_diagonal(gains, 0)
    return gains


def line_gains(columns: Singles) -> Floats:
    """What a straight line gains over a constant, in the same form as `pair_gains`."""
    squares = np.square(columns @ columns.T / columns.shape[1], dtype=np.float64)
    gains = -np.log1p(-squares.clip(max=1 - 1e-9)) / 2
    np.fill_diagonal(gains, 0)
    return np.where(gains > _CHANCE / columns.shape[1], gains, 0.0)


def product_gains(columns: Singles) -> Floats:
    """What each column's best product of two others gains, credited to both of them."""
    dim, count = columns.shape
    gains = np.zeros((dim, dim))
    if dim < 3:
        return gains
    first, second = np.triu_indices(dim, 1)
    products = columns[first] * columns[second]
    products -= products.mean(axis=1, keepdims=True)
    slopes = columns @ products.T / (np.square(products).sum(axis=1) + 1e-9)
    child = np.arange(dim)
    slopes[(child[:, None] == first) | (child[:, None] == second)] = 0
    best = np.abs(slopes * products.std(axis=1)).argmax(axis=1)
    rest = columns - slopes[child, best, None] * products[best]
    before, after = (np.abs(values).mean(axis=1) + 1e-6 for values in (columns, rest))
    gains[first[best], child] = _beyond_chance(before, after, 1, count)
    gains[second[best], child] = gains[first[best], child]
    return gains


def best_order(gains: Floats) -> tuple[Indices, Indices]:
    """An order of the columns, and each one's strongest parent or `ROOT`.

    Links are taken from the largest gain down, unless they would close a cycle.
    """
    parents = np.full(len(gains), ROOT)
    reaches = np.eye(len(gains), dtype=bool)  # from a column to itself and its descendants
    for cell in np.argsort(-gains, axis=None, kind="stable")[: np.count_nonzero(gains)]:
        parent, child = divmod(int(cell), len(gains))
        if not reaches[child, parent]:
            reaches[reaches[:, parent]] |= reaches[child]
            if parents[child] == ROOT:
                parents[child] = parent
    # Strength breaks ties, so that the user's order of columns does not.
    return np.lexsort((-gains.max(axis=0), reaches.sum(axis=0))), parents


def _beyond_chance(before: Singles, after: Singles, terms: int, count: int) -> Floats:
    """The gain from one mean size of residuals to another, or zero if it may be chance."""
    gains = np.log(before / after, dtype=np.float64) - terms / (2 * count)
    return np.where(gains > max(_CHANCE / count, _LEAST_GAIN), gains, 0.0)
