"""Mixed tables and embeddings whose KL divergence is known."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import rel_entr

Case = tuple[pd.DataFrame, pd.DataFrame, float]  # x, y and KL(x || y)
Generator = np.random.Generator


def frame(numbers: np.ndarray, **categories: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame(numbers, columns=[f"z{j}" for j in range(numbers.shape[1])])
    return table.assign(**{name: pd.Categorical(codes) for name, codes in categories.items()})


def groups(
    rng: Generator,
    n: int,
    m: int,
    p: Sequence[float],
    q: Sequence[float],
    dim: int,
    apart: float = 0.0,
    moved: float = 0.7,
    first_only: bool = False,
) -> Case:
    """A category with shares p and q, and a unit Gaussian in each level. Those of y have moved."""
    centres = apart * rng.normal(size=(len(p), dim))
    steps = moved * (np.arange(len(p)) == 0 if first_only else np.ones(len(p)))
    a, b = rng.choice(len(p), n, p=p), rng.choice(len(q), m, p=q)
    x = centres[a] + rng.normal(size=(n, dim))
    y = centres[b] + rng.normal(size=(m, dim)) + steps[b, None] / np.sqrt(max(dim, 1))
    truth = rel_entr(p, q).sum() + (dim > 0) * np.dot(p, steps**2) / 2
    return frame(x, group=a), frame(y, group=b), truth


def many_categories(rng: Generator, n: int, m: int, count: int, dim: int, copy: float) -> Case:
    """A Markov chain of category columns: each repeats the last with probability `copy`."""
    p, q = np.array([0.5, 0.3, 0.2]), np.array([0.35, 0.35, 0.3])

    def draw(size: int, shares: np.ndarray, shift: float) -> pd.DataFrame:
        codes = rng.choice(3, (count, size), p=shares)
        for j in range(1, count):
            codes[j] = np.where(rng.random(size) < copy, codes[j - 1], codes[j])
        numbers = rng.normal(shift, size=(size, dim))
        return frame(numbers, **{f"c{j}": column for j, column in enumerate(codes)})

    step = p @ rel_entr(*(copy * np.eye(3) + (1 - copy) * s for s in (p, q))).sum(axis=1)
    return draw(n, p, 0), draw(m, q, 0.3), rel_entr(p, q).sum() + (count - 1) * step + 0.045 * dim


def gaps(
    rng: Generator,
    n: int,
    m: int,
    dim: int,
    rates: tuple[float, float],
    correlation: float = 0.0,
    distance: float = 1.0,
) -> Case:
    """Shifted Gaussians whose values go missing at random."""
    covariance = correlation ** np.abs(np.subtract.outer(np.arange(dim), np.arange(dim)))
    root = np.linalg.cholesky(covariance)
    shift = root @ rng.choice([-1, 1], dim) * distance / np.sqrt(dim)
    x, y = rng.normal(size=(n, dim)) @ root.T, rng.normal(size=(m, dim)) @ root.T + shift
    for rows, rate in zip((x, y), rates, strict=True):
        rows[rng.random(rows.shape) < rate] = np.nan
    known = rng.random((500, dim)) >= rates[0]  # the mean over patterns has no closed form
    seen = [shift[k] @ np.linalg.solve(covariance[np.ix_(k, k)], shift[k]) / 2 for k in known]
    per_column = rel_entr(*([rate, 1 - rate] for rate in rates)).sum()
    return frame(x), frame(y), np.mean(seen) + dim * per_column


def swapped_correlation(rng: Generator, n: int, m: int) -> Case:
    """Two levels trade the signs of their correlations, which no pair of columns shows."""

    def draw(size: int, correlation: float) -> pd.DataFrame:
        level, numbers = rng.integers(2, size=size), rng.normal(size=(size, 2))
        numbers[:, 1] = 0.75**0.5 * numbers[:, 1] + correlation * (2 * level - 1) * numbers[:, 0]
        return frame(numbers, group=level)

    return draw(n, 0.5), draw(m, -0.5), 2 / 3


def embeddings(
    rng: Generator, n: int, m: int, width: int = 768, noise: float = 0.05
) -> tuple[np.ndarray, np.ndarray, float]:
    """Ten latent dimensions, in which the KL is 1, turned into `width` and given a little noise."""
    axes = np.linalg.qr(rng.normal(size=(width, 10)))[0].T * np.linspace(1, 3, 10)[:, None]
    latent = rng.normal(size=(n, 10)), rng.normal(0.2**0.5, size=(m, 10))
    x, y = (z @ axes + noise * rng.normal(size=(len(z), width)) for z in latent)
    return x, y, 1.0


_THREE = {"p": (0.5, 0.3, 0.2), "q": (0.2, 0.3, 0.5)}
_LONE = {"p": (0.6, 0.4, 0.0), "q": (0.4, 0.3, 0.3)}
_FORTY = {"p": np.full(40, 1 / 40), "q": np.tile([0.01, 0.04], 20)}
_RARE = {"p": np.full(1000, 0.001), "q": np.full(1000, 0.001)}
MIXED: dict[str, Callable[[Generator, int, int], Case]] = {
    "3 levels alone": partial(groups, **_THREE, dim=0),
    "3 levels, 2 numbers": partial(groups, **_THREE, dim=2),
    "3 levels, 20 numbers": partial(groups, **_THREE, dim=20),
    "3 clusters in 10 numbers, one moves": partial(
        groups, **_THREE, dim=10, apart=1.5, moved=1.2, first_only=True
    ),
    "a level in y only, 5 numbers": partial(groups, **_LONE, dim=5, apart=1.0),
    "40 levels, 5 numbers": partial(groups, **_FORTY, dim=5),
    "40 clusters in 5 numbers": partial(groups, **_FORTY, dim=5, apart=0.7),
    "1,000 rare levels, 3 numbers": partial(groups, **_RARE, dim=3),
    "10 categories, 5 numbers": partial(many_categories, count=10, dim=5, copy=0.0),
    "10 linked categories, 5 numbers": partial(many_categories, count=10, dim=5, copy=0.5),
    "10 linked categories alone": partial(many_categories, count=10, dim=0, copy=0.5),
    "levels swap correlations": swapped_correlation,
    "30 numbers, 3% missing": partial(gaps, dim=30, rates=(0.03, 0.03)),
    "the same, correlated": partial(gaps, dim=30, rates=(0.03, 0.03), correlation=0.8),
    "30 numbers, 3% and 6% missing": partial(gaps, dim=30, rates=(0.03, 0.06), distance=0.0),
    "3 numbers, 30% and 10% missing": partial(gaps, dim=3, rates=(0.3, 0.1), correlation=0.5),
    "10 numbers, 20% missing": partial(gaps, dim=10, rates=(0.2, 0.2)),
}
