"""One column against another, beside scikit-learn: errors, and the speed of a matrix."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from time import process_time

import numpy as np
from bench import information_cases as cases
from bench.common import command_line, print_table
from scipy import special, stats
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.feature_selection import mutual_info_regression

import nnklcpp as nk


def information_of_noisy(values, sd):
    """I(V; V + N(0, sd)) for V uniform on `values`, from the mixture's entropy on a grid."""
    step = sd / 20
    shares = np.bincount(np.round((values - values.min()) / step).astype(int)) / len(values)
    density = np.convolve(shares, stats.norm.pdf(np.arange(-160, 161) * step, 0, sd))
    return special.entr(density).sum() * step - stats.norm(0, sd).entropy()


def normal(nats):
    def sample(n, rng):
        x, noise = rng.normal(size=(2, n))
        return x, np.sqrt(np.expm1(2 * nats)) * x + noise

    return sample, nats


def real_column(sd):
    """A skewed column of the breast cancer table, and itself plus noise."""
    values = load_breast_cancer().data[:, 13]
    values = values / values.std()

    def sample(n, rng):
        x = rng.choice(values, n, replace=n > len(values))
        return x, x + sd * rng.normal(size=n)

    return sample, partial(information_of_noisy, values, sd)


def curve(shape, sd):
    def sample(n, rng):
        x = rng.random(n)
        return x, shape(x) + sd * rng.normal(size=n)

    return sample, partial(information_of_noisy, shape((np.arange(10**5) + 0.5) / 10**5), sd)


def phase(kappa, multiple=1):
    def sample(n, rng):
        x = rng.uniform(0, 2 * np.pi, n)
        return x, (multiple * x + 2 + rng.vonmises(0, kappa, n)) % (2 * np.pi)

    return sample, np.log(2 * np.pi) - stats.vonmises(kappa).entropy()


def shared_rate(mean):
    """Two Poisson counts with one exponential rate, as genes have."""
    a, b = np.ogrid[: int(mean * 25 + 30), : int(mean * 25 + 30)]
    log_ways = special.gammaln(a + b + 1) - special.gammaln(a + 1) - special.gammaln(b + 1)
    joint = np.exp(log_ways + (a + b) * np.log(mean) - (a + b + 1) * np.log1p(2 * mean))
    truth = 2 * special.entr(joint.sum(axis=1)).sum() - special.entr(joint).sum()
    return lambda n, rng: rng.poisson(rng.exponential(mean, n), (2, n)), truth


def thinned_count(mean, kept):
    def sample(n, rng):
        x = rng.poisson(mean, n)
        return x, rng.binomial(x, kept)

    return sample, stats.poisson(mean).entropy() - stats.poisson(mean * (1 - kept)).entropy()


def shared_zeros(n, rng):
    return np.exp(normal(0.5)[0](n, rng)) * (rng.random(n) < 0.4)


def sine(t):
    return np.sin(2 * np.pi * t)


@cache
def tasks():
    """As in `information_cases`: a sampler, and the truth or a function that finds it."""
    return {
        **{f"normal, {nats} nats": normal(nats) for nats in (0, 0.2, 3)},
        **{f"real column, noise {sd}": real_column(sd) for sd in (0.5, 0.05)},
        **{f"sine, noise {sd}": curve(sine, sd) for sd in (0.3, 0.02)},
        **{f"phase, kappa {kappa}": phase(kappa) for kappa in (2, 20)},
        "phase, 3 to 1": phase(20, multiple=3),
        **{f"counts, mean {mean}": shared_rate(mean) for mean in (0.5, 5, 40)},
        "thinned count": thinned_count(5, 0.9),
        "sawtooth": curve(lambda t: 3 * t % 1, 0.03),
        "shared zeros": (shared_zeros, 0.4 * 0.5 + stats.entropy([0.4, 0.6])),
        "Cauchy": cases.student(1, 1),
        "additive uniform 0.75": cases.additive_uniform(0.75),
        "skewed normal, 2.5 nats": cases.mapped(normal(2.5), np.exp, lambda z: z**3),
    }


def errors(sampler: Callable[..., tuple], truth: float, n_rows: int, draws: int) -> np.ndarray:
    """Mean absolute errors: ours, and scikit-learn's."""
    rng = np.random.default_rng(1)
    estimates = []
    for _ in range(draws):
        x, z = (1.0 * column.ravel() for column in sampler(n_rows, rng))
        peer = mutual_info_regression(x[:, None], z, random_state=0)[0]
        estimates.append([nk.mutual_information(x, z).value, peer])
    return np.abs(np.array(estimates) - truth).mean(axis=0)


def speed(table: np.ndarray) -> list[str]:
    """CPU seconds for all pairs on one thread: ours, scikit-learn's, and their ratio."""
    began = process_time()
    nk.pairwise_information(table, n_jobs=1)
    ours = process_time() - began
    began = process_time()
    for column in range(table.shape[1] - 1):
        mutual_info_regression(table[:, column + 1 :], table[:, column], random_state=0)
    peer = process_time() - began
    return [f"{ours:.2f}", f"{peer:.2f}", f"{peer / ours:.1f}"]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--only", choices=["errors", "speed"])
    args = parser.parse_args()
    warnings.simplefilter("ignore", nk.NNKLWarning)
    draws_by_rows = {100: 1} if args.quick else {100: 20, 300: 20, 2000: 5}
    if args.only != "speed":
        rows = {}
        for name, (sampler, truth) in tasks().items():
            truth = truth() if callable(truth) else truth
            by_size = [errors(sampler, truth, *size) for size in draws_by_rows.items()]
            rows[name] = [truth, *np.concatenate(by_size)]
        rows["mean"] = np.mean(list(rows.values()), axis=0)
        print_table(
            "Mean absolute error",
            ["task", "truth", *(h for n in draws_by_rows for h in (f"{n:,} rows", "scikit-learn"))],
            ([name, *(f"{value:.3f}" for value in row)] for name, row in rows.items()),
        )
    if args.only != "errors":
        tables = {
            "breast cancer": load_breast_cancer().data,
            "wine": load_wine().data,
            "digits (counts)": load_digits().data[:, 18:38],
            "normal": np.random.default_rng(0).normal(size=(20_000, 6)).cumsum(axis=1),
        }
        if args.quick:
            tables = {name: table[:200, :4] for name, table in tables.items()}
        print_table(
            "All pairs of columns",
            ["table", "shape", "seconds", "scikit-learn's", "ratio"],
            ([name, "{:,} x {}".format(*t.shape), *speed(t)] for name, t in tables.items()),
        )


if __name__ == "__main__":
    main()
