"""Feature selection: accuracy on madelon, microarrays and other tables, then speed and memory."""

import subprocess
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from bench.common import best_seconds, command_line, print_table
from bench.selection_tools import (
    CLASSIFIERS,
    Chooser,
    Labelled,
    chooser,
    cross_validated_auc,
    generated_microarray,
    load,
    microarrays,
)
from sklearn import datasets
from sklearn.feature_selection import f_regression, mutual_info_regression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import nnklcpp as nk

CHOOSERS = {
    "default": chooser("auto"),
    "tscore": chooser("tscore"),
    "mimr": chooser("mimr"),
    "nn10": chooser("nn", k=10),
    "nng": chooser("nng"),
}
CHEAP = ("default", "tscore", "mimr")
# Run in a process of its own, so that the peak includes the core's memory and nothing else's.
MEMORY_PROBE = """
import numpy as np, nnklcpp as nk
status = lambda name: 1024 * int(open("/proc/self/status").read().split(name)[1].split()[0])
x, labels = np.random.default_rng(0).normal(size={shape}), np.arange({shape}[0]) % 2
nk.select_features(x[:, :20], labels, 2, method={method!r})
before = status("VmRSS:")
nk.select_features(x, labels, {count}, method={method!r}, n_jobs=1)
print((status("VmHWM:") - before) / x.nbytes)
"""


def accuracy(table: Labelled, n_train: int, choose: Chooser, count: int) -> float:
    """Of 7-NN on the later rows, with columns chosen and the classifier trained on the first."""
    x, labels = table
    kept = x[:, choose(x[:n_train], labels[:n_train], count)]
    classifier = KNeighborsClassifier(7).fit(kept[:n_train], labels[:n_train])
    return classifier.score(kept[n_train:], labels[n_train:])


def madelon(data: Path, methods: list[str]) -> None:
    table = load(data / "featsel" / "madelon.npz")
    print_table(
        "madelon: accuracy of 7-NN on 6 columns",
        ["method", "accuracy"],
        ([method, accuracy(table, 2000, CHOOSERS[method], 6)] for method in methods),
    )


def wide_tables(tables: dict[str, Labelled], folds: int, repeats: int) -> None:
    aucs = {
        name: np.concatenate(
            [
                cross_validated_auc(table, CHOOSERS[m], [10], folds, repeats).mean(0).ravel()
                for m in CHEAP
            ]
        )
        for name, table in tables.items()
    }
    aucs["mean"] = np.mean(list(aucs.values()), axis=0)
    print_table(
        "Microarrays: cross-validated AUC on 10 columns",
        ["data", *(f"{method}, {classifier}" for method in CHEAP for classifier in CLASSIFIERS)],
        ([name, *row] for name, row in aucs.items()),
    )


def other_problems(rng: np.random.Generator) -> Iterator[tuple[str, Labelled, int, int]]:
    """A name, a table, its training rows and the columns to choose."""
    x, labels = datasets.load_wine(return_X_y=True)
    yield (
        "wine, 52 shuffled columns added",
        (np.hstack([x, rng.permuted(np.tile(x, 4), axis=0)]), labels),
        110,
        3,
    )
    yield "breast cancer", datasets.load_breast_cancer(return_X_y=True), 250, 4
    yield "digits", datasets.load_digits(return_X_y=True), 500, 8
    seed = int(rng.integers(2**31))
    options = {"n_informative": 5, "n_redundant": 5, "n_classes": 3, "n_clusters_per_class": 3}
    clusters = datasets.make_classification(1400, 100, class_sep=1.5, random_state=seed, **options)
    yield "clusters, 3 classes", clusters, 400, 5
    x = rng.normal(size=(1200, 200))
    yield "linear", (x, x[:, :6].sum(axis=1) + rng.normal(size=1200) > 0), 150, 6
    yield "inside a ball, skewed", (np.exp(x), np.square(x[:, :3]).sum(axis=1) < 2.4), 300, 3
    labels = rng.integers(2, size=1200)
    yield "spreads differ", (x * (1 + np.outer(labels, np.arange(200) < 4)), labels), 200, 4
    x = rng.integers(3, size=(1400, 100))
    yield (
        "discrete interaction",
        (x, (x[:, 0] == 1) ^ (x[:, 1] == 0) ^ (rng.random(1400) < 0.1)),
        400,
        3,
    )


def other_tables(methods: list[str], draws: int, n_problems: int | None) -> None:
    results: dict[str, list[list[float]]] = {}
    for draw in range(draws):
        rng = np.random.default_rng([2014, draw])
        for name, (x, labels), n_train, count in list(other_problems(rng))[:n_problems]:
            order = rng.permutation(len(x))
            table = StandardScaler().fit(x[order[:n_train]]).transform(x[order]), labels[order]
            row = [accuracy(table, n_train, CHOOSERS[method], count) for method in methods]
            results.setdefault(name, []).append(row)
    means = {name: np.mean(rows, axis=0) for name, rows in results.items()}
    means["mean"] = np.mean(list(means.values()), axis=0)
    print_table(
        f"Other tables, standardised: held-out accuracy of 7-NN over {draws} draws",
        ["data", *methods],
        ([name, *row] for name, row in means.items()),
    )


def continuous_problems(n: int, rng: np.random.Generator) -> Iterator[tuple[str, Labelled, int]]:
    """A name, a table with a continuous target, and how many of its first columns matter."""
    seed, noise = int(rng.integers(2**31)), rng.normal(size=n)
    yield (
        "Friedman 1, 50 noise columns",
        datasets.make_friedman1(n, 55, noise=1, random_state=seed),
        5,
    )
    x = rng.normal(size=(n, 52))
    yield "product of 2", (x, x[:, 0] * x[:, 1] + 0.5 * noise), 2
    yield "sign of a product of 2", (x, np.sign(x[:, 0] * x[:, 1]) + 0.5 * noise), 2
    yield "one line, one spread", (x, x[:, 0] + np.exp(0.7 * x[:, 1]) * noise), 2
    x = x + 0.7 * rng.normal(size=(n, 1))
    yield "linear in 6 correlated", (x, x[:, :6] @ [1, -1, 1, -1, 1, 1] + 2 * noise), 6


def continuous_targets(sizes: list[int], draws: int) -> None:
    found: dict[tuple[str, int], list[list[float]]] = {}
    for n, draw in product(sizes, range(draws)):
        for name, (x, target), count in continuous_problems(n, np.random.default_rng([1991, draw])):
            scores = mutual_info_regression(x, target, random_state=0), f_regression(x, target)[0]
            choices = [nk.select_features(x, target, count).indices]
            choices += [np.argsort(-each)[:count] for each in scores]
            found.setdefault((name, n), []).append([np.mean(each < count) for each in choices])
    print_table(
        f"A continuous target: share of the relevant columns found, over {draws} draws",
        ["problem", "rows", "default", "mutual_info_regression", "f_regression"],
        ([*key, *(f"{v:.2f}" for v in np.mean(found[key], axis=0))] for key in sorted(found)),
    )


def speed(methods: list[str], shape: tuple[int, int], count: int, sampled: int) -> None:
    x, labels = np.random.default_rng(0).normal(size=shape), np.arange(shape[0]) % 2

    def reference() -> None:
        for step, candidate in np.ndindex(count, sampled):
            columns = [*range(step), count + candidate]
            nk.reference.mutual_information(x[:, columns], labels, method="nng")

    jobs = [
        lambda method=method: nk.select_features(x, labels, count, method=method, n_jobs=1)
        for method in methods
    ]
    with threadpool_limits(1):
        *seconds, looped = best_seconds([*jobs, reference], budget=0, rounds=1)
    looped *= shape[1] / sampled
    print_table(
        f"{count} of {shape[1]:,} columns on {shape[0]} rows, one thread. The reference is "
        f"timed on {sampled} candidates a step.",
        ["method", "seconds", "speed against the looped reference", "added peak memory / input"],
        (
            [method, taken, looped / taken, memory(shape, count, method)]
            for method, taken in zip(methods, seconds, strict=True)
        ),
    )


def memory(shape: tuple[int, int], count: int, method: str) -> float:
    code = MEMORY_PROBE.format(shape=shape, count=count, method=method)
    return float(subprocess.check_output([sys.executable, "-c", code]))


def main() -> None:
    parser = command_line(__doc__)
    parts = ["madelon", "microarrays", "other", "continuous", "speed"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--methods",
        nargs="+",
        choices=CHOOSERS,
        default=list(CHOOSERS),
        help="for madelon and the other tables; nn10 is nn with k=10",
    )
    args = parser.parse_args()
    methods = args.methods
    if "madelon" in args.only and args.data:
        madelon(args.data, methods)
    if "microarrays" in args.only:
        tables = microarrays(args.data) if args.data else generated_microarray(500)
        wide_tables(tables, *((2, 1) if args.quick else (5, 4)))
    if "other" in args.only:
        other_tables(methods, *((1, 1) if args.quick else (3, None)))
    if "continuous" in args.only:
        continuous_targets(*(([100], 1) if args.quick else ([100, 300, 1000], 10)))
    if "speed" in args.only and args.quick:
        speed(["nng"], (100, 300), count=3, sampled=2)
    elif "speed" in args.only:
        speed(["nng", "auto"], (100, 20_000), count=10, sampled=30)


if __name__ == "__main__":
    main()
