"""Errors of js_divergence and mutual_information over the synthetic families.

Mutual information has three classes: rows of p, of q, and of their mixture.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from bench.cases import Law, Mixture, expectation, families, generator_for
from bench.common import command_line, print_table
from scipy.special import logsumexp

import nnklcpp as nk

METHODS = ("auto", "nn", "nng", "gaussian")
TRUTH_ROWS = 50_000  # of each class, for a standard error of about 0.002


def true_js(laws: Sequence[Law], priors: np.ndarray) -> float:
    def log_ratio(own: int, x: np.ndarray) -> np.ndarray:
        densities = np.array([law.logpdf(x) for law in laws])
        return densities[own] - logsumexp(densities, axis=0, b=priors[:, None])

    return priors @ [expectation(p, partial(log_ratio, c), TRUTH_ROWS) for c, p in enumerate(laws)]


def js(samples: list[np.ndarray], method: str) -> float:
    return nk.js_divergence(*samples, method=method).value


def information(samples: list[np.ndarray], method: str) -> float:
    labels = np.repeat(np.arange(len(samples)), [len(rows) for rows in samples])
    return nk.mutual_information(np.vstack(samples), labels, method=method).value


def errors(
    estimate: Callable, sizes: Sequence[int], dims: Sequence[int], draws: int, seed: int
) -> np.ndarray:
    """The RMSE, shaped (dims, families, methods)."""
    priors = np.full(2, 0.5) if estimate is js else np.divide(sizes, sum(sizes))
    table = []
    for dim in dims:
        for name, pair in families(dim).items():
            laws, values = (*pair, Mixture(*pair))[: len(sizes)], []
            rng = generator_for(f"{name} {dim} {sizes}", seed)
            for _ in range(draws):
                samples = [laws[c].rvs(size=n, random_state=rng) for c, n in enumerate(sizes)]
                values.append([estimate(samples, method) for method in METHODS])
            table.append(np.sqrt(np.mean((np.array(values) - true_js(laws, priors)) ** 2, axis=0)))
    return np.reshape(table, (len(dims), -1, len(METHODS)))


def row(name: str, values: np.ndarray) -> list[str]:
    return [name, *map("{:.3f}".format, values), f"{1 - values[0] / values[1]:.0%}"]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore", nk.NNKLWarning)
    dims, draws = ((2,), 1) if args.quick else ((2, 5, 10, 20), 5)
    suites = {
        "JS, 500 and 500 rows": (js, (500, 500)),
        "JS, 100 and 1,000 rows": (js, (100, 1000)),
        "JS, 50 and 50 rows": (js, (50, 50)),
        "information, 100 and 1,000 rows": (information, (100, 1000)),
        "information, 300 rows in each of 3 classes": (information, (300, 300, 300)),
    }
    tables = {name: errors(*suite, dims, draws, args.seed) for name, suite in suites.items()}
    header = [*(f'"{method}"' for method in METHODS), '"auto" below "nn"']
    means = (row(name, table.mean(axis=(0, 1))) for name, table in tables.items())
    print_table(f"Mean RMSE at D in {dims}, {draws} draws a case", ["suite", *header], means)
    title, first = next(iter(tables.items()))
    print_table(title, ["D", *header], map(row, map(str, dims), first.mean(axis=1)))
    print_table(title, ["family", *header], map(row, families(2), first.mean(axis=0)))


if __name__ == "__main__":
    main()
