"""Level, power and cost of `two_sample_test`, beside energy distance, MMD and per-column KS."""

import warnings
import zlib
from collections.abc import Callable
from functools import partial

import numpy as np
from bench.common import best_seconds, command_line, print_table
from scipy import signal, stats
from scipy.spatial.distance import pdist, squareform
from threadpoolctl import threadpool_limits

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
    "normal, 40 x 100": (twice(partial(normal, n=40, dim=100)), None),
    "rounded to whole numbers, D = 2": (twice(lambda r: normal(r, dim=2).round()), None),
    "rounded to whole numbers, D = 5": (twice(lambda r: normal(r).round()), None),
    "rounded to 0.1, D = 1": (twice(lambda r: normal(r, dim=1).round(1)), None),
    "20% of rows copied": (twice(copied), None),
    "x resampled with replacement": (lambda r: (r.choice(normal(r), 200), normal(r)), None),
    "copied and rounded to 0.1, D = 5": (twice(lambda r: copied(r).round(1)), None),
    "copied and rounded to whole numbers, D = 2": (
        twice(lambda r: copied(r)[:, :2].round()),
        None,
    ),
    "one default row is 30%": (twice(with_default_row), None),
    "AR(0.9), 500 x 1, block=50": (twice(partial(autoregressive, dim=1)), 50),
    "AR(0.9), 500 x 5, block=50": (twice(partial(autoregressive, dim=5)), 50),
    "AR(0.9), 500 x 20, block=50": (twice(partial(autoregressive, dim=20)), 50),
    "AR(0.9), 500 x 5, block=25": (twice(partial(autoregressive, dim=5)), 25),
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
        "heavy tails": lambda y: stats.t.ppf(stats.norm.cdf(y), 4) / 2**0.5,
        "non-linear dependence": folded,
        "a tight cluster of 10%": lambda y: np.vstack([0.3 * y[:20] + first, y[20:]]),
    }


def folded(y: np.ndarray) -> np.ndarray:
    """The first column sets the sign of the second. Marginals and covariance stay as they were."""
    sign = np.sign(y[:, 0] * (np.abs(y[:, 0]) - 1.18))
    return np.column_stack([y[:, 0], np.abs(y[:, 1]) * sign, y[:, 2:]])


def p_values(x: np.ndarray, y: np.ndarray, rng: Generator) -> list[float]:
    """Energy distance and MMD (Gaussian kernel, median width) by permutation; KS by Bonferroni."""
    labels = np.repeat([1 / len(x), -1 / len(y)], [len(x), len(y)])
    labellings = np.vstack([labels, rng.permuted(np.tile(labels, (RESAMPLES, 1)), axis=1)])
    distances = pdist(np.vstack([x, y]))

    def by_permutation(similarity: np.ndarray) -> float:
        values = np.sum(labellings @ squareform(similarity) * labellings, axis=1)
        return float(np.mean(values >= values[0]))

    return [
        nk.two_sample_test(x, y, n_resamples=RESAMPLES, rng=rng).pvalue,
        by_permutation(-distances),
        by_permutation(np.exp(-((distances / np.median(distances)) ** 2))),
        stats.ks_2samp(x, y).pvalue.min() * x.shape[1],
    ]


def seeded(name: str) -> Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def level(pairs: int) -> None:
    def rejected(name: str) -> str:
        (draw, block), rng = NULLS[name], seeded(name)
        test = partial(nk.two_sample_test, n_resamples=99, block=block, rng=rng)
        return f"{np.mean([test(*draw(rng)).pvalue <= ALPHA for _ in range(pairs)]):.1%}"

    print_table(
        f"Level: of {pairs:,} null pairs, those rejected at 5%",
        ["Null", "Rejected"],
        ([name, rejected(name)] for name in NULLS),
    )


def power(pairs: int) -> None:
    def rejected(name: str, dim: int) -> list[str]:
        change, rng = alternatives(dim)[name], seeded(f"{name} {dim}")
        draws = ((normal(rng, dim=dim), change(normal(rng, dim=dim))) for _ in range(pairs))
        found = np.less_equal([p_values(x, y, rng) for x, y in draws], ALPHA)
        return [f"{share:.0%}" for share in found.mean(axis=0)]

    print_table(
        f"Power: of {pairs} pairs of 200 rows each, those rejected at 5%",
        ["Change", "D", "two_sample_test", "Energy", "MMD", "KS"],
        ([name, dim, *rejected(name, dim)] for name in alternatives(2) for dim in (2, 10, 30)),
    )


def cost(rounds: int) -> None:
    rng = seeded("cost")
    x, y = normal(rng, 500, 10), 0.3 + 1.2 * normal(rng, 500, 10)
    calls = nk.two_sample_test, partial(nk.kl_divergence, method="nng")
    with threadpool_limits(1):
        test, nng = best_seconds([partial(call, x, y, n_jobs=1) for call in calls], 0, rounds)
    print_table(
        "Cost of 999 resamples at 500 x 10, on one thread",
        ["Test (ms)", '"nng" (ms)', "Ratio"],
        [[1e3 * test, 1e3 * nng, test / nng]],
    )


if __name__ == "__main__":
    parts = {"level": (level, 1000), "power": (power, 200), "cost": (cost, 30)}
    parser = command_line(__doc__)
    parser.add_argument("--only", choices=parts, help="run one part")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", ".* are autocorrelated")  # one null leaves out `block`
    for part, (run, size) in parts.items():
        if args.only in (None, part):
            run(3 if args.quick else size)
