"""Accuracy on mixed tables and embeddings."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from bench.common import command_line, print_table
from bench.table_cases import MIXED, embeddings

import nnklcpp as nk

METHODS = ("auto", "nng", "nn")

Rows = Iterator[list[object]]


def accuracy(cases: dict, n: int, draws: int, **options: object) -> Rows:
    for name, case in cases.items():
        errors, truths = np.empty((draws, len(METHODS))), np.empty(draws)
        for draw in range(draws):
            x, y, truths[draw] = case(np.random.default_rng(100 + draw), n, n)
            errors[draw] = [nk.kl_divergence(x, y, method=m, **options).value for m in METHODS]
        errors -= truths[:, None]
        rmse = np.sqrt(np.mean(errors**2, axis=0))
        yield [
            name,
            f"{truths.mean():.2f}",
            f"{errors[:, 0].mean():+z.2f}",
            *map("{:.2f}".format, rmse),
        ]


def main() -> None:
    args = command_line(__doc__).parse_args()
    warnings.simplefilter("ignore", nk.NNKLWarning)
    n, draws = (200, 1) if args.quick else (2000, 5)
    header = ["case", "true KL", "bias", *(f'RMSE "{method}"' for method in METHODS)]
    title = f"{n:,} rows each, {draws} draws"
    print_table(f"Mixed tables: {title}", header, accuracy(MIXED, n, draws, nan_policy="category"))
    for count in (10, 30, "auto"):
        cases = {f"noise {s}": partial(embeddings, noise=s) for s in (0.05, 0.5)}
        rows = accuracy(cases, n, draws, n_components=count)
        print_table(f"10 dimensions inside 768, n_components={count}: {title}", header, rows)


if __name__ == "__main__":
    main()
