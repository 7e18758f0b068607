"""KL from the error of the 1-NN classifier, after Garcia-Garcia et al. (2011).

With L(t) the asymptotic error when X has prior t, KL is the integral over (0, 1) of
[1 - L(t) / (2 t (1 - t))] / t. L is estimated by leaving one row out and averaging, exactly, over
all training sets of sizes t : 1 - t that are as large as the data allows. One sample is then in
the training set whole, so all that matters is how many rows of the other come before its first.
"""

import numpy as np
from scipy.special import gammaln

from nnklcpp._estimators.baselines.balls import DEPTHS, Contents, joint_balls
from nnklcpp._runtime.types import Floats, Indices


def frisk_terms(
    x: Floats,
    y: Floats,
    duplicates: Indices | None = None,
    *,
    rng: np.random.Generator,
    threads: int = 1,
    n_priors: int | None = None,
) -> Floats:
    """Each row's own share of the integral, plus an equal part of the share of y's rows."""
    n, dim = x.shape
    samples, leave_out = _training_rows(x, y, duplicates, rng)
    in_x, in_y = joint_balls(np.vstack([x, y]), samples, leave_out, threads)
    ahead_x, ahead_y = _rows_ahead(in_x, in_y, dim), _rows_ahead(in_y, in_x, dim)
    terms = np.zeros(n)
    # Extreme priors need many rows, so the grid is coarse.
    n_priors = n_priors or max(3, round(min(n, len(y)) ** 0.25))
    for prior, weight in zip(*quadrature(n_priors), strict=True):
        says_x = chance_of_x(ahead_x, ahead_y, in_x.available, in_y.available, prior)
        risk = prior * (1 - says_x[:n]) + (1 - prior) * says_x[n:].mean()
        terms += weight / prior * (1 - risk / (2 * prior * (1 - prior)))
    return terms


def quadrature(n_priors: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre priors and weights."""
    nodes, weights = np.polynomial.legendre.leggauss(n_priors)
    return (nodes + 1) / 2, weights / 2


def chance_of_x(ahead_x: Floats, ahead_y: Floats, n: Indices, m: Indices, prior: float) -> Floats:
    """Probability that the nearest row of a random training set is one of x."""
    odds = prior / (1 - prior)
    y_is_whole = odds * m <= n
    missed = _chance_to_miss(
        rows=np.where(y_is_whole, ahead_x, ahead_y),
        drawn=np.where(y_is_whole, odds * m, n / odds),
        total=np.where(y_is_whole, n, m),
    )
    return np.where(y_is_whole, 1 - missed, missed)


def _chance_to_miss(rows: Floats, drawn: Floats, total: Indices) -> Floats:
    """C(total - rows, drawn) / C(total, drawn), continued to sizes that are not whole."""
    spare = total - drawn + 1
    return np.exp(
        gammaln(total - rows + 1)
        - gammaln(total + 1)
        + gammaln(spare)
        - gammaln(np.maximum(spare - rows, 0))
    )


def _rows_ahead(sample: Contents, other: Contents, dim: int) -> Floats:
    """How many rows of `sample` are nearer than any of `other`."""
    log_volumes = dim / 2 * (np.log(other.squared_reach) - np.log(sample.squared_reach))
    # Where the search stopped short, the count is taken to grow with the ball's volume.
    growth = np.exp(np.clip(log_volumes, 0, np.log(sample.available)))
    count = np.where(sample.count == DEPTHS[-1], sample.count * growth, sample.count)
    return np.where(log_volumes > 0, np.minimum(count, sample.available), 0)


def _training_rows(
    x: Floats, y: Floats, duplicates: Indices | None, rng: np.random.Generator
) -> tuple[tuple[Floats, Floats], tuple[Indices, Indices]]:
    """The rows that stand for each sample, and where each row of x, then y, is among them.

    A record of both samples cannot train both classes. Then all records are split into two halves,
    one for each class, which thins both samples evenly wherever the shared records lie.
    """
    n, m = len(x), len(y)
    record = np.arange(n + m)
    kept = [np.arange(n), np.arange(n, n + m)]
    if duplicates is not None and np.any(shared := duplicates >= 0):
        record[:n][shared] = n + duplicates[shared]
        half_of = np.empty(n + m, dtype=np.int64)
        # Taking x's records first and in turn halves them too.
        order = np.concatenate(
            [rng.permutation(record[:n]), rng.permutation(np.setdiff1d(record[n:], record[:n]))]
        )
        half_of[order] = np.arange(len(order)) % 2
        halves = [rows[half_of[record[rows]] == side] for side, rows in enumerate(kept)]
        if min(map(len, halves)) >= 2:
            kept = halves
    places = np.full((2, n + m), -1)
    for place, rows in zip(places, kept, strict=True):
        place[record[rows]] = np.arange(len(rows))
    return (x[kept[0]], y[kept[1] - n]), (places[0, record], places[1, record])
