"""Level, power and cost of `two_sample_test`, beside MMD-FUSE, energy distance, MMD and KS."""

import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from time import process_time

import numpy as np
from bench.common import best_seconds, command_line, print_table
from bench.null_cases import DEPENDENT, INDEPENDENT, WEIGHTED, mixed, normal
from bench.power_cases import FURTHER, LITERATURE
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from threadpoolctl import threadpool_limits

import nnklcpp as nk

ALPHA = 0.05
RESAMPLES = 199
Generator = np.random.Generator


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


def generators(name: str, count: int) -> Iterator[Generator]:
    """One for each draw, so that all tests see the same draws, however many each takes."""
    return (np.random.default_rng([zlib.crc32(name.encode()), draw]) for draw in range(count))


def mmd_fuse(x: np.ndarray, y: np.ndarray, rng: Generator) -> float:
    """Biggs, Schrab and Gretton 2023, for samples of one size: a soft maximum over 20 kernels."""
    is_x = np.repeat(np.float32([1, 0]), len(x))
    labels = np.vstack([is_x, rng.permuted(np.tile(is_x, (RESAMPLES, 1)), axis=1)]).T - 0.5
    statistics = []
    for metric, power in (("euclidean", 2), ("cityblock", 1)):
        distances = pdist(np.vstack([x, y]), metric).astype(np.float32)
        low, high = np.quantile(distances[distances > 0], [0.05, 0.95])
        for width in np.linspace(low / 2, 2 * high, 10, dtype=np.float32):
            kernel = squareform(np.exp(-np.minimum((distances / width) ** power / power, 30)))
            sums = np.einsum("ij,ij->j", labels, kernel @ labels, dtype=float)
            statistics.append(4 * sums / np.linalg.norm(kernel))
    fused = np.logaddexp.reduce(statistics, axis=0)
    return float(np.mean(fused >= fused[0]))


def ours(x: np.ndarray, y: np.ndarray, rng: Generator) -> float:
    return nk.two_sample_test(x, y, n_resamples=RESAMPLES).pvalue


def scales(pairs: int) -> None:
    def row(name: str, task: Callable) -> list[object]:
        powers, seconds = [], []
        for test in (ours, mmd_fuse):
            start = process_time()
            pvalues = [test(*task(rng), rng) for rng in generators(name, pairs)]
            seconds.append((process_time() - start) / pairs)
            powers.append(f"{np.mean(np.less_equal(pvalues, ALPHA)):.0%}")
        return [name, *powers, *seconds]

    print_table(
        f"Power: of {pairs} pairs, those rejected at 5%; and processor seconds a test",
        ["Task", "two_sample_test", "MMD-FUSE", "Seconds", "MMD-FUSE's"],
        (row(name, task) for name, task in (LITERATURE | FURTHER).items()),
    )


def level(nulls: dict, pairs: int) -> None:
    def rejected(name: str) -> str:
        rng = seeded(name)
        results = (nk.two_sample_test(**nulls[name](rng), n_resamples=39) for _ in range(pairs))
        return f"{np.mean([result.pvalue <= ALPHA for result in results]):.1%}"

    print_table(
        f"Level: of {pairs:,} null pairs, those rejected at 5%",
        ["Null", "Rejected"],
        ([name, rejected(name)] for name in nulls),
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
    rng, rows = seeded("cost"), []
    few = 1 if rounds > 3 else 100
    cases = [
        (nk.two_sample_test, normal, 500, 500, 10, 999),
        (nk.two_sample_test, normal, 50_000 // few, 200_000 // few, 5, 199),
        (nk.two_sample_test, normal, 50_000 // few, 200_000 // few, 10, 199),
        (nk.compare_columns, mixed, 900, 27_000 // few, 15 if few == 1 else 3, 999),
    ]
    for call, draw, n, m, dim, count in cases:
        x, y = draw(rng, n, dim), draw(rng, m, dim)
        job = partial(call, x, y, n_resamples=count, nan_policy="category", n_jobs=1)
        with threadpool_limits(1):
            [seconds] = best_seconds([job], 0, rounds if m < 1000 and few == 1 else 1)
        rows.append([call.__name__, f"{n:,} and {m:,}", f"{dim} {draw.__name__}", count, seconds])
    print_table("Cost on one thread", ["Call", "Rows", "Columns", "Resamples", "Seconds"], rows)


def run_parts(description: str | None, parts: dict[str, tuple[Callable[[int], None], int]]) -> None:
    """Run each part with its number of draws, as the command line asks."""
    parser = command_line(description)
    parser.add_argument("--only", choices=parts, help="run one part")
    parser.add_argument("--pairs", type=int, help="another number of draws for each row")
    args = parser.parse_args()
    warnings.simplefilter("ignore", nk.NNKLWarning)  # some draws have few independent runs
    for part, (run, size) in parts.items():
        if args.only in (None, part):
            run(2 if args.quick else args.pairs or size)


if __name__ == "__main__":
    parts = {
        "level": (partial(level, INDEPENDENT), 1000),
        "weights": (partial(level, WEIGHTED), 1000),
        "blocks": (partial(level, DEPENDENT), 400),
        "power": (power, 200),
        "scales": (scales, 100),
        "cost": (cost, 10),
    }
    run_parts(__doc__, parts)
