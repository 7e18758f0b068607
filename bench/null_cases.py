"""Pairs of samples from one law: plain, discrete, copied, weighted and dependent."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal

Generator = np.random.Generator
Null = Callable[[Generator], dict[str, Any]]  # gives the arguments of two_sample_test


def normal(rng: Generator, n: int = 200, dim: int = 5) -> np.ndarray:
    return rng.normal(size=(n, dim))


def copied(rng: Generator, n: int) -> np.ndarray:
    rows = normal(rng, n * 5 // 6)
    return rng.permutation(np.vstack([rows, rows[: n // 6]]))


def mixed(rng: Generator, n: int, dim: int = 5) -> pd.DataFrame:
    """Numbers, numbers with 2% missing, categories, counts and flags in turn."""
    kinds = (
        lambda: rng.lognormal(size=n),
        lambda: np.where(rng.random(n) < 0.02, np.nan, rng.normal(size=n).round(2)),
        lambda: pd.Categorical(rng.integers(8, size=n)),
        lambda: rng.poisson(3, n),
        lambda: rng.random(n) < 0.2,
    )
    return pd.DataFrame({f"c{j}": kinds[j % 5]() for j in range(dim)})


def autoregressive(rng: Generator, n: int, dim: int, memory: float = 0.95) -> np.ndarray:
    noise = normal(rng, n + 200, dim)
    return signal.lfilter([(1 - memory**2) ** 0.5], [1, -memory], noise, axis=0)[200:]


def ensemble(rng: Generator, steps: int, walkers: int = 16, dim: int = 3) -> np.ndarray:
    """The flat chain of Goodman and Weare's stretch move, on a normal law."""
    halves, chain = rng.normal(size=(2, walkers // 2, dim)), np.empty((steps, walkers, dim))
    stretches = (1 + rng.random((steps, 2, walkers // 2, 1))) ** 2 / 2
    limits = 2 * ((dim - 1) * np.log(stretches) + rng.exponential(size=stretches.shape))
    partners = rng.integers(walkers // 2, size=stretches.shape[:3])
    for step in range(steps):
        for side, own in enumerate(halves):
            other = halves[1 - side, partners[step, side]]
            moved = other + stretches[step, side] * (own - other)
            rise = (moved**2 - own**2).sum(axis=1, keepdims=True)
            np.copyto(own, moved, where=rise < limits[step, side])
        chain[step] = halves.reshape(walkers, dim)
    return chain.reshape(-1, dim)


def importance(
    rng: Generator, n: int, dim: int, shift: float = 0, scale: float = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of another normal law, and the weights that make them standard."""
    noise = normal(rng, n, dim)
    rows = shift + scale * noise
    return rows, np.exp((noise**2 - rows**2).sum(axis=1) / 2)


def twice(draw: Callable[[Generator, int], Any], n: int = 200, m: int = 0, **options: Any) -> Null:
    return lambda rng: {"x": draw(rng, n), "y": draw(rng, m or n), **options}


def weighted(x: tuple, y: tuple, decimals: int = 12) -> Null:
    def draw(rng: Generator) -> dict[str, Any]:
        (first, own), (second, other) = importance(rng, *x), importance(rng, *y)
        return {"x": first.round(decimals), "y": second.round(decimals), "weights": (own, other)}

    return draw


def survey(rng: Generator) -> dict[str, Any]:
    """A mixed table in which flagged rows are drawn four times as often, and weigh a quarter."""
    x = mixed(rng, 400).assign(c4=rng.random(400) < 0.5)
    weights = np.where(x["c4"], 0.25, 1), None
    return {"x": x, "y": mixed(rng, 600), "weights": weights, "nan_policy": "category"}


def importance_resample(rng: Generator) -> dict[str, Any]:
    rows, weights = importance(rng, 400, 2, 0.3, 1.5)
    return {"x": rng.choice(rows, 1000, p=weights / weights.sum()), "y": normal(rng, 400, 2)}


def flags(rng: Generator, n: int) -> np.ndarray:
    return rng.random(n) < 0.05


def series(n: int, dim: int, block: int | str | None = "auto", memory: float = 0.95) -> Null:
    return twice(partial(autoregressive, dim=dim, memory=memory), n, block=block)


def against_independent(draw: Callable[[Generator], np.ndarray]) -> Null:
    return lambda rng: {"x": draw(rng), "y": normal(rng, 1000, 3)}


def runs_of_users(rng: Generator, n: int, dim: int = 3, users: int = 20) -> np.ndarray:
    return normal(rng, users, dim).repeat(n // users, axis=0) + normal(rng, n, dim)


def shuffled_users(rng: Generator) -> dict[str, Any]:
    user = rng.integers(100, size=(2, 1000)) + np.array([[0], [100]])
    x, y = normal(rng, 200, 3)[user] + rng.normal(size=(2, 1000, 3))
    return {"x": x, "y": y, "groups": tuple(user)}


def aggregated(rng: Generator) -> dict[str, Any]:
    (x, x_counts), (y, y_counts) = (
        np.unique(rng.poisson(2, (n, 2)), axis=0, return_counts=True) for n in (2000, 10_000)
    )
    return {"x": x, "y": y, "counts": (x_counts, y_counts)}


INDEPENDENT: dict[str, Null] = {
    "normal, 200 x 5": twice(normal),
    "Cauchy, 30 and 300 rows": twice(lambda r, n: r.standard_cauchy((n, 5)), 30, 300),
    "normal, 40 x 100": twice(partial(normal, dim=100), 40),
    "a 5% flag, 50 rows": twice(flags, 50),
    "a 5% flag, 100 rows": twice(flags, 100),
    "a 5% flag, 100 and 1,000 rows": twice(flags, 100, 1000),
    "a 50% flag, 50 rows": twice(lambda r, n: r.random(n) < 0.5, 50),
    "3 ratings, 50 rows": twice(lambda r, n: r.binomial(4, 0.7, (n, 3)), 50),
    "12 categories, 50 rows": twice(lambda r, n: pd.Series(r.choice(list("abcdefghijkl"), n)), 50),
    "mixed table, 50 and 200 rows": twice(mixed, 50, 200, nan_policy="category"),
    "rounded to whole numbers, D = 5": twice(lambda r, n: normal(r, n).round()),
    "rounded to 0.1, D = 1": twice(lambda r, n: normal(r, n, 1).round(1)),
    "one default row is 30%": twice(lambda r, n: normal(r, n) * (r.random((n, 1)) > 0.3)),
    "20% of rows copied": twice(copied, 240),
    "x resampled with replacement": lambda r: {"x": r.choice(normal(r), 200), "y": normal(r)},
    "two counts, 12,000 rows as counts=": aggregated,
    "x an importance resample": importance_resample,
    "copied and rounded to 0.1, D = 5": twice(lambda r, n: copied(r, n).round(1), 240),
    "copied and rounded to whole numbers, D = 2": twice(
        lambda r, n: copied(r, n)[:, :2].round(), 240
    ),
}
WEIGHTED: dict[str, Null] = {
    "x from a wider law, 400 x 3": weighted((400, 3, 0.3, 1.5), (400, 3)),
    "the same, rounded to whole numbers": weighted((400, 3, 0.3, 1.5), (400, 3), 0),
    "x from a shifted law, 400 x 1, rounded to 0.1": weighted((400, 1, 0.8), (400, 1), 1),
    "both from shifted laws, 400 x 5": weighted((400, 5, 0.3), (400, 5, -0.3)),
    "x from a wider law, 100 and 1,000 rows": weighted((100, 3, 0, 1.5), (1000, 3)),
    "x from a far wider law, 1,000 x 2": weighted((1000, 2, 0, 5), (300, 2)),
    "x from a law shifted by 1, 500 x 1, whole numbers": weighted((500, 1, 1.0), (500, 1), 0),
    "a survey of a mixed table": survey,
}
DEPENDENT: dict[str, Null] = {
    "AR(0.3), 300 x 3": series(300, 3, memory=0.3),
    "AR(0.5), 300 x 3": series(300, 3, memory=0.5),
    "AR(0.95), 500 x 1": series(500, 1),
    "AR(0.95), 500 x 5": series(500, 5),
    "AR(0.95), 500 x 5, block=40": series(500, 5, 40),
    "AR(0.95) in one column of 5, 500 rows": twice(
        lambda r, n: np.c_[autoregressive(r, n, 1), normal(r, n, 4)], 500
    ),
    "AR(0.95) against independent rows, 1,000 x 3": against_independent(
        partial(autoregressive, n=1000, dim=3)
    ),
    "16 walkers against independent rows": against_independent(partial(ensemble, steps=125)),
    "20 users of 50 rows, in runs": twice(runs_of_users, 1000),
    "100 users of 10 rows, shuffled, groups=": shuffled_users,
}
