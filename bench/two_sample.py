"""Level, power and cost of `two_sample_test`, beside energy distance, MMD and per-column KS."""

import argparse
import time
import zlib
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import signal, stats
from scipy.spatial.distance import pdist, squareform

import nnklcpp as nk

ALPHA = 0.05
RESAMPLES = 199
Generator = np.random.Generator
Pair = tuple[np.ndarray, np.ndarray]


def normal(rng: Generator, n: int = 200, dim: int = 5) -> np.ndarray:
    return rng.normal(size=(n, dim))


def copied(rng: Generator) -> np.ndarray:
    rows = normal(rng)
    return rng.permutation(np.vstack([rows, rows[:40]]))


def with_default_row(rng: Generator) -> np.ndarray:
    return normal(rng) * (rng.random((200, 1)) > 0.3)


def autoregressive(rng: Generator, dim: int) -> np.ndarray:
    return signal.lfilter([1], [1, -0.9], normal(rng, 600, dim), axis=0)[100:]


def twice(draw: Callable[[Generator], np.ndarray]) -> Callable[[Generator], Pair]:
    return lambda rng: (draw(rng), draw(rng))


# Each null has a way to draw a pair, and a `block`.
NULLS: dict[str, tuple[Callable[[Generator], Pair], int | None]] = {
    "normal, 200 x 5": (twice(normal), None),
    "Cauchy, 30 and 300 rows": (lambda r: np.split(r.standard_cauchy((330, 5)), [30]), None),
    "rounded to whole numbers, D = 2": (twice(lambda r: normal(r, dim=2).round()), None),
    "rounded to whole numbers, D = 5": (twice(lambda r: normal(r).round()), None),
    "rounded to 0.1, D = 1": (twice(lambda r: normal(r, dim=1).round(1)), None),
    "20% of rows copied": (twice(copied), None),
    "x resampled with replacement": (lambda r: (r.choice(normal(r), 200), normal(r)), None),
    "one default row is 30%": (twice(with_default_row), None),
    "AR(0.9), 500 x 1, block=50": (twice(partial(autoregressive, dim=1)), 50),
    "AR(0.9), 500 x 5, block=50": (twice(partial(autoregressive, dim=5)), 50),
    "AR(0.9), 500 x 5, no block": (twice(partial(autoregressive, dim=5)), None),
}


def alternatives(dim: int) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    """Changes to a standard normal y, sized so that the tests can be told apart."""
    first = np.eye(dim)[0]
    banded = 0.3 ** np.abs(np.subtract.outer(np.arange(dim), np.arange(dim)))
    one_pair = np.eye(dim)
    one_pair[0, 1] = one_pair[1, 0] = 0.5
    return {
        "mean, all columns": lambda y: y + 0.25 * dim**-0.3,
        "mean, one column": lambda y: y + 0.35 * first,
        "scale, all columns": lambda y: y * (1 + 0.25 / dim**0.5),
        "scale, one column": lambda y: y * (1 + 0.4 * first),
        "correlation, all columns": lambda y: y @ np.linalg.cholesky(banded).T,
        "correlation, one pair": lambda y: y @ np.linalg.cholesky(one_pair).T,
    }


def p_values(x: np.ndarray, y: np.ndarray, rng: Generator) -> dict[str, float]:
    """Energy distance and MMD (Gaussian kernel, median width) by permutation; KS by Bonferroni."""
    labels = np.repeat([1 / len(x), -1 / len(y)], [len(x), len(y)])
    labellings = np.vstack([labels, rng.permuted(np.tile(labels, (RESAMPLES, 1)), axis=1)])
    distances = pdist(np.vstack([x, y]))

    def by_permutation(similarity: np.ndarray) -> float:
        values = np.sum(labellings @ squareform(similarity) * labellings, axis=1)
        return float(np.mean(values >= values[0]))

    return {
        "nnklcpp": nk.two_sample_test(x, y, n_resamples=RESAMPLES, rng=rng).pvalue,
        "energy": by_permutation(-distances),
        "MMD": by_permutation(np.exp(-((distances / np.median(distances)) ** 2))),
        "KS": stats.ks_2samp(x, y).pvalue.min() * x.shape[1],
    }


def seeded(name: str) -> Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def level(pairs: int) -> None:
    print(f"\nRejections at the 5% level, in % of {pairs} null pairs")
    for name, (draw, block) in NULLS.items():
        rng = seeded(name)
        test = partial(nk.two_sample_test, n_resamples=99, block=block, rng=rng)
        rejected = [test(*draw(rng)).pvalue <= ALPHA for _ in range(pairs)]
        print(f"{name:35}{100 * np.mean(rejected):6.1f}", flush=True)


def power(pairs: int) -> None:
    rows = {}
    for dim in (2, 10, 30):
        for name, change in alternatives(dim).items():
            rng = seeded(f"{name} {dim}")
            draws = ((normal(rng, dim=dim), change(normal(rng, dim=dim))) for _ in range(pairs))
            table = pd.DataFrame([p_values(x, y, rng) for x, y in draws])
            rows[name, dim] = 100 * (table <= ALPHA).mean()
    print(f"\nRejections at the 5% level, in % of {pairs} pairs of 200 rows each, by change and D")
    print(pd.DataFrame(rows).T.sort_index().round().astype(int).to_string())


def cost(repeats: int) -> None:
    rng = seeded("cost")
    x, y = normal(rng, 500, 10), 0.3 + 1.2 * normal(rng, 500, 10)

    def seconds(call: Callable[..., object]) -> float:
        start = time.perf_counter()
        call(x, y, n_jobs=1)
        return time.perf_counter() - start

    calls = nk.two_sample_test, partial(nk.kl_divergence, method="nng")
    test, nng = np.min([[seconds(call) for call in calls] for _ in range(repeats)], axis=0)
    print(f"\n999 resamples at 500 x 10: {1e3 * test:.1f} ms, or {test / nng:.1f} nng estimates")


if __name__ == "__main__":
    parts = {"level": (level, 1000), "power": (power, 200), "cost": (cost, 20)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, help="run one part")
    parser.add_argument("--quick", action="store_true", help="a few pairs, to show that it runs")
    args = parser.parse_args()
    for part, (run, size) in parts.items():
        if args.only in (None, part):
            run(3 if args.quick else size)
