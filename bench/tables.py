"""Accuracy on mixed tables and embeddings, and whether compare_columns finds what changed.

With --data, each column of the MAGIC telescope table is shuffled in turn.
"""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from bench.common import command_line, print_table
from bench.table_cases import MIXED, embeddings
from sklearn.metrics import roc_auc_score

import nnklcpp as nk

METHODS = ("auto", "nng", "nn")
MAGIC_COLUMNS = "fLength fWidth fSize fConc fConc1 fAsym fM3Long fM3Trans fAlpha fDist"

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


def shuffles(table: pd.DataFrame, n: int, columns: list[str]) -> Rows:
    rng = np.random.default_rng(0)
    table = table.sample(2 * n, random_state=rng)
    for at, column in enumerate(columns):
        row: list[object] = [column]
        for other in (table[n:], table[:n]):
            shuffled = other.assign(**{column: rng.permutation(other[column])})
            result = nk.compare_columns(table[:n], shuffled, n_resamples=99)
            own, rest = result.unique[at], np.delete(result.unique, at)
            row += [1 + np.count_nonzero(rest > own), f"{own:.2f}", f"{rest.max():.2f}"]
            row.append(f"{np.abs(result.marginal).max():.2f}")
        yield row


def row_scores(n: int, draws: int) -> Rows:
    """A twentieth of x's rows are odd; the AUC says how well each score puts them first."""
    is_odd = np.arange(n) < n // 20
    changes = {
        "one column moves by 3": (1, 3.0, 1.0),
        "four move by 1.5": (4, 1.5, 1.0),
        "three gather in a tight cluster": (3, 0.5, 0.1),
    }
    for name, (count, shift, spread) in changes.items():
        aucs = []
        for draw in range(draws):
            x, y = np.random.default_rng(draw).normal(size=(2, n, 10))
            changed = x[:, :count]
            changed[is_odd] = shift + spread * changed[is_odd]
            ideal = (changed**2 - ((changed - shift) / spread) ** 2).sum(axis=1)
            smoothed = nk.compare_columns(x, y, n_resamples=99).x_scores
            raw = (nk.kl_divergence(x, y, method=method).pointwise for method in ("auto", "nn"))
            aucs.append([roc_auc_score(is_odd, score) for score in (smoothed, *raw, ideal)])
        yield [name, *map("{:.2f}".format, np.mean(aucs, axis=0))]


def main() -> None:
    args = command_line(__doc__).parse_args()
    warnings.simplefilter("ignore", nk.NNKLWarning)
    n, draws = (200, 1) if args.quick else (2000, 5)
    header = ["case", "true KL", "bias", *(f'RMSE "{method}"' for method in METHODS)]
    title = f"{n:,} rows each, {draws} draws"
    print_table(f"Mixed tables: {title}", header, accuracy(MIXED, n, draws, nan_policy="category"))
    for count in (10, 30):
        cases = {f"noise {s}": partial(embeddings, noise=s) for s in (0.0, 0.05, 0.5)}
        rows = accuracy(cases, n, draws, n_components=count)
        print_table(f"10 dimensions inside 768, n_components={count}: {title}", header, rows)
    header = ["change", "x_scores", 'pointwise, "auto"', 'pointwise, "nn"', "true ratio"]
    print_table(f"AUC of row scores, 10 columns: {title}", header, row_scores(n, draws))
    if args.data:
        names = MAGIC_COLUMNS.split()
        table = pd.read_csv(args.data / "tabular/magic04.csv", names=names, usecols=range(10))
        header = ["shuffled", *["rank", "its unique", "next unique", "largest marginal"] * 2]
        title = f"MAGIC, {n:,} rows each: against other rows (left) and the same rows (right)"
        print_table(title, header, shuffles(table, n, names[:1] if args.quick else names))


if __name__ == "__main__":
    main()
