"""Whether compare_columns finds rare events, shuffled columns and the rows responsible.

With --data, each column of the MAGIC telescope table is shuffled in turn.
"""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from bench.common import command_line, print_table
from bench.null_cases import mixed
from scipy import stats
from sklearn.metrics import roc_auc_score

import nnklcpp as nk

MAGIC_COLUMNS = "fLength fWidth fSize fConc fConc1 fAsym fM3Long fM3Trans fAlpha fDist"
# Each fault has a column, the value that it puts there, and the share of the rows that get it.
FAULTS = {
    "2% of a continuous column are -999": ("c0", -999, 0.02),
    "2% of a rounded column are -999": ("c1", -999, 0.02),
    "2% in a new level": ("c2", 99, 0.02),
    "5% more missing, from 2%": ("c1", np.nan, 0.05),
}

Rows = Iterator[list[object]]


def rare_events(draws: int) -> Rows:
    rng = np.random.default_rng(0)
    for name, (column, value, share) in FAULTS.items():
        found = []
        for _ in range(draws):
            x, y = mixed(rng, 500, 15), mixed(rng, 2000, 15)
            x["c2"] = x["c2"].cat.add_categories(99)
            x.loc[rng.choice(500, round(500 * share), replace=False), column] = value
            # The p-values do not depend on the estimator, so take the quickest.
            options = {"method": "gaussian", "nan_policy": "category", "n_resamples": 99}
            result, at = nk.compare_columns(x, y, **options), x.columns.get_loc(column)
            found.append(
                [result.joint_pvalue <= 0.05, result.pvalues[at] <= 0.05, result.ranking[0] == at]
            )
        yield [name, *map("{:.0%}".format, np.mean(found, axis=0))]


def rare_flag(draws: int) -> Rows:
    found = []
    for x, y in np.random.default_rng(0).random((draws, 2, 2000)) < [[0.01], [0.025]]:
        exact = stats.fisher_exact([np.bincount(x), np.bincount(y)])
        found.append([nk.two_sample_test(x, y, n_resamples=199).pvalue, exact.pvalue])
    yield [*map("{:.0%}".format, np.less_equal(found, 0.05).mean(axis=0))]


def shuffles(table: pd.DataFrame, n: int, columns: list[str]) -> Rows:
    rng = np.random.default_rng(0)
    table = table.sample(2 * n, random_state=rng)
    for at, column in enumerate(columns):
        row: list[object] = [column]
        for other in (table[n:], table[:n]):
            shuffled = other.assign(**{column: rng.permutation(other[column])})
            result = nk.compare_columns(table[:n], shuffled, n_resamples=99)
            own, rest = result.unique[at], np.delete(result.unique, at)
            row += [1 + result.ranking.tolist().index(at), f"{own:.2f}", f"{rest.max():.2f}"]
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
    parser = command_line(__doc__)
    parser.add_argument("--pairs", type=int, default=100, help="draws for each rare event")
    args = parser.parse_args()
    warnings.simplefilter("ignore", nk.NNKLWarning)
    n, draws, pairs = (200, 1, 1) if args.quick else (2000, 5, args.pairs)
    header = ["Fault", "Joint test", "Its column", "Ranked first"]
    print_table(f"Found at 5%, of {pairs} pairs of 500 and 2,000 x 15", header, rare_events(pairs))
    title = f"A flag at 1% and 2.5% of 2,000 rows: found at 5%, of {5 * pairs} pairs"
    print_table(title, ["two_sample_test", "Fisher's exact test"], rare_flag(5 * pairs))
    header = ["change", "x_scores", 'pointwise, "auto"', 'pointwise, "nn"', "true ratio"]
    title = f"AUC of row scores: {n:,} x 10, {draws} draws"
    print_table(title, header, row_scores(n, draws))
    if args.data:
        names = MAGIC_COLUMNS.split()
        table = pd.read_csv(args.data / "tabular/magic04.csv", names=names, usecols=range(10))
        header = ["shuffled", *["rank", "its unique", "next unique"] * 2]
        title = f"MAGIC, {n:,} rows each: against other rows (left) and the same rows (right)"
        print_table(title, header, shuffles(table, n, names[:1] if args.quick else names))


if __name__ == "__main__":
    main()
