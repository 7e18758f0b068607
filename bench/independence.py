"""Level and power of `independence_test`, beside distance correlation and HSIC."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from bench.common import print_table
from bench.null_cases import Null, autoregressive, copied, ensemble, mixed, normal, runs_of_users
from bench.two_sample import ALPHA, RESAMPLES, run_parts, seeded
from scipy.spatial.distance import pdist, squareform

import nnklcpp as nk

Generator = np.random.Generator
ROWS = 150


def unweighted(draw: Callable, block: int | str | None = "auto") -> Null:
    return lambda rng: dict(zip("xz", draw(rng), strict=True), block=block)


def tilted(rng: Generator, decimals: int = 12, dim: int = 1) -> dict[str, Any]:
    """Correlated pairs of columns, with the weights that make them independent."""
    x, noise = rng.normal(size=(2, 300, dim))
    z = 0.6 * x + 1.2 * noise
    weights = np.exp((noise**2 - z**2).sum(axis=1) / 2)
    return {"x": x.round(decimals), "z": z.round(decimals), "weights": weights}


def with_random_weights(draw: Callable) -> Null:
    def null(rng: Generator) -> dict[str, Any]:
        x, z = draw(rng)
        return {"x": x, "z": z, "weights": rng.lognormal(0, 0.7, len(x))}

    return null


NULLS: dict[str, Null] = {
    "normal, 100 rows, 3 and 2 columns": unweighted(lambda r: np.hsplit(normal(r, 100), [3])),
    "Cauchy, 30 rows": unweighted(lambda r: r.standard_cauchy((2, 30))),
    "two 20% flags, 50 rows": unweighted(lambda r: r.random((2, 50)) < 0.2),
    "a rating and a count, 50 rows": unweighted(
        lambda r: (r.integers(5, size=50), r.poisson(2, 50))
    ),
    "a mixed table and labels, 80 rows": unweighted(
        lambda r: (mixed(r, 80), r.choice([*"abc"], 80))
    ),
    "20% of rows copied": unweighted(lambda r: np.hsplit(copied(r, 120), [3])),
    "AR(0.95), 300 rows": unweighted(lambda r: autoregressive(r, 300, 2).T),
    "two ensembles of 16 walkers, 40 steps, block=1000": unweighted(
        lambda r: (ensemble(r, 40, dim=2), ensemble(r, 40, dim=2)), 1000
    ),
    "AR(0.5), 300 rows": unweighted(lambda r: autoregressive(r, 300, 2, 0.5).T),
    "20 users of 25 rows, in runs": unweighted(lambda r: runs_of_users(r, 500, 2).T),
    "50 users of 10 rows, groups=": lambda r: dict(
        zip("xz", runs_of_users(r, 500, 2, 50).T, strict=True), groups=np.arange(500) // 10
    ),
    "two categories of 50 levels, 300 rows": unweighted(
        lambda r: "level " + r.integers(50, size=(2, 300)).astype("U2").astype(object)
    ),
    "weights that undo a link, 300 rows": tilted,
    "the same, 3 columns a side": partial(tilted, dim=3),
    "the same, 1 column of whole numbers": partial(tilted, decimals=0),
    "log-normal weights, a mixed table and labels, 150 rows": with_random_weights(
        lambda r: (mixed(r, 150), r.choice([*"abc"], 150))
    ),
    "log-normal weights, two 5% flags, 300 rows": with_random_weights(
        lambda r: r.random((2, 300)) < 0.05
    ),
}
# Each link makes a pair from u, which is uniform on (-1, 1), and two normal noises.
LINKS: dict[str, Callable] = {
    "linear": lambda u, e, f: (u, u + 2.2 * e),
    "parabola": lambda u, e, f: (u, u**2 + e),
    "sine, 2 periods": lambda u, e, f: (u, np.sin(2 * np.pi * u) + 1.8 * e),
    "sine, 6 periods": lambda u, e, f: (u, np.sin(6 * np.pi * u) + 0.6 * e),
    "circle": lambda u, e, f: (np.cos(np.pi * u) + 0.35 * e, np.sin(np.pi * u) + 0.35 * f),
    "changing spread": lambda u, e, f: (u, e * np.exp(0.4 * u)),
    "checkerboard": lambda u, e, f: (u, (2 * u // 1) % 2 + 2 * (f > 0) + 0.45 * e),
    "a flag and a rating": lambda u, e, f: (1.0 * (u > 0), (0.35 * u + e).round()),
}


def linked(rng: Generator, link: Callable, dim: int, strength: float) -> list[np.ndarray]:
    """Each of `dim` pairs of columns is linked in a share `strength` of the rows."""
    x, z = link(rng.uniform(-1, 1, (ROWS, dim)), *rng.normal(size=(2, ROWS, dim)))
    return [x, np.where(rng.random(z.shape) < strength, z, rng.permuted(z, axis=0))]


def p_values(x: np.ndarray, z: np.ndarray, rng: Generator) -> list[float]:
    """Ours; and distance correlation and HSIC (Gaussian kernels, median width) by permutation."""
    orders = [np.arange(ROWS), *(rng.permutation(ROWS) for _ in range(RESAMPLES))]

    def by_permutation(similarity: Callable[[np.ndarray], np.ndarray]) -> float:
        a, b = (squareform(similarity(pdist(v / v.std(axis=0)))) for v in (x, z))
        a = a - a.mean(axis=0) - a.mean(axis=1, keepdims=True) + a.mean()
        values = np.array([np.vdot(a, b.take(own, 0).take(own, 1)) for own in orders])
        return float(np.mean(values >= values[0]))

    return [
        nk.independence_test(x, z, n_resamples=RESAMPLES).pvalue,
        by_permutation(lambda d: d),
        by_permutation(lambda d: 1 - np.exp(-((d / np.median(d[d > 0])) ** 2))),
    ]


def level(pairs: int) -> None:
    def rejected(name: str) -> str:
        draw, rng = NULLS[name], seeded(name)
        test = partial(nk.independence_test, n_resamples=39, nan_policy="category")
        return f"{np.mean([test(**draw(rng)).pvalue <= ALPHA for _ in range(pairs)]):.1%}"

    rows = ([name, rejected(name)] for name in NULLS)
    print_table(f"Level: of {pairs:,} draws, those rejected at 5%", ["Null", "Rejected"], rows)


def power(pairs: int) -> None:
    def rejected(name: str) -> list[str]:
        rng, shares = seeded(name), []
        for dim, strength in ((1, 1.0), (5, 0.7)):
            found = [p_values(*linked(rng, LINKS[name], dim, strength), rng) for _ in range(pairs)]
            shares.append(np.less_equal(found, ALPHA).mean(axis=0))
        return [f"{one:.0%} / {five:.0%}" for one, five in zip(*shares, strict=True)]

    print_table(
        f"Power: of {pairs} draws of {ROWS} rows, those rejected at 5%, with 1 / 5 columns a side",
        ["Link", "independence_test", "Distance correlation", "HSIC"],
        ([name, *rejected(name)] for name in LINKS),
    )


if __name__ == "__main__":
    run_parts(__doc__, {"level": (level, 1000), "power": (power, 200)})
