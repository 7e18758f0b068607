"""Level, power and cost of the conditional tests: beside causal-learn's KCI, and inside its PC."""

from collections.abc import Callable, Iterator
from time import process_time
from typing import Any

import numpy as np
from bench.common import print_table
from bench.conditional_cases import NULLS, SERIES, TASKS, causal_graph
from bench.two_sample import ALPHA, generators, run_parts

import nnklcpp as nk

RESAMPLES = 99
SIZES = [(300, 1), (300, 4), (300, 8), (1000, 4), (2000, 8)]  # rows and conditions
Test = Callable[[Any, Any, Any], float]


def ours(x: Any, z: Any, given: Any, n_resamples: int = RESAMPLES) -> float:
    return nk.independence_test(x, z, given=given, n_resamples=n_resamples).pvalue


def kci(x: Any, z: Any, given: Any) -> float:
    from causallearn.utils.cit import CIT

    rows = np.column_stack([x, z, given])
    return CIT(rows, "kci")(0, 1, list(range(2, rows.shape[1])))


def rejected(pvalues: Iterator[float]) -> str:
    return f"{100 * np.mean([pvalue <= ALPHA for pvalue in pvalues]):.0f}"


def tasks(draws: int, test: Test = ours, sizes: list[tuple[int, int]] = SIZES) -> None:
    def cell(name: str, n: int, dim: int) -> str:
        count = max(1, draws * 300 // n)
        rates = (
            rejected(test(*TASKS[name](rng, n, dim, link)) for rng in generators(name, count))
            for link in (0, 1)
        )
        return " / ".join(rates)

    print_table(
        f"{test.__name__}: percent rejected at 5%, null / linked, of {draws} draws at 300 rows",
        ["Rows", "Conditions", *TASKS],
        (
            [n, dim, *(cell(name, n, dim) for name in TASKS)]
            for n, dim in sizes[: max(draws - 1, 1)]
        ),
    )


def level(draws: int) -> None:
    def rate(name: str) -> str:
        cases = (NULLS[name](rng) for rng in generators(name, draws))
        return rejected(nk.independence_test(**it, n_resamples=RESAMPLES).pvalue for it in cases)

    title = f"Further nulls: percent of {draws} draws rejected at 5%"
    print_table(title, ["Null", "Rejected"], ([name, rate(name)] for name in NULLS))


def series(draws: int) -> None:
    def rate(name: str, link: int) -> str:
        cases = (SERIES[name](rng, link) for rng in generators(name, draws))
        test = nk.transfer_entropy_test
        return rejected(test(**case, n_resamples=RESAMPLES).pvalue for case in cases)

    print_table(
        f"transfer_entropy_test: percent of {draws} draws rejected at 5%",
        ["Series", "Not driven", "Driven"],
        ([name, rate(name, 0), rate(name, 1)] for name in SERIES),
    )


def cost(draws: int) -> None:
    tests: dict[str, Test] = {"independence_test": lambda *case: ours(*case, n_resamples=999)}
    if draws > 2:
        tests["KCI"] = kci

    def seconds(test: Test, n: int, dim: int) -> float:
        rng = np.random.default_rng(0)
        test(*TASKS["mixed"](rng, 50, dim, 0))  # imports are not timed
        cases = [task(rng, n, dim, 0) for task in TASKS.values()]
        start = process_time()
        for case in cases:
            test(*case)
        return (process_time() - start) / len(cases)

    sizes = [(1000, 1), (1000, 4), (1000, 8), (10_000, 4)] if draws > 2 else [(100, 1)]
    print_table(
        "Processor seconds a test, the mean of the four tasks",
        ["Rows", "Conditions", *tests],
        (
            [
                n,
                dim,
                *(
                    seconds(t, n, dim) if n <= 1000 or t is not kci else None
                    for t in tests.values()
                ),
            ]
            for n, dim in sizes
        ),
    )


def discovery(graphs: int) -> None:
    """Errors in the skeleton that PC finds."""
    from causallearn.search.ConstraintBased.PC import pc
    from causallearn.utils.cit import CIT_Base, register_ci_test

    class Test(CIT_Base):
        method = "nnklcpp"

        def __call__(self, i: int, j: int, given: Any = ()) -> float:
            i, j = sorted((i, j))
            return ours(self.data[:, i], self.data[:, j], self.data[:, sorted(given)], 999)

    register_ci_test("nnklcpp", Test)
    n, nodes = (300, 6) if graphs > 2 else (50, 3)
    cases = [causal_graph(rng, n, nodes) for rng in generators("graphs", graphs)]

    def row(name: str) -> list[object]:
        start = process_time()
        found = np.array(
            [pc(rows, ALPHA, name, show_progress=False).G.graph != 0 for rows, _ in cases]
        )
        seconds = (process_time() - start) / graphs
        true = np.array([edges for _, edges in cases])
        return [
            name,
            true.sum() // 2,
            (true & ~found).sum() // 2,
            (found & ~true).sum() // 2,
            seconds,
        ]

    print_table(
        f"PC on {graphs} non-linear graphs of {nodes} variables and {n} rows",
        ["Test", "True edges", "Missed", "False", "Seconds a graph"],
        map(row, ["fisherz", "nnklcpp", "kci"]),
    )


def peer(draws: int) -> None:
    tasks(draws, kci, SIZES[:4])


if __name__ == "__main__":
    parts = {
        "tasks": (tasks, 100),
        "kci": (peer, 30),
        "level": (level, 200),
        "series": (series, 100),
        "cost": (cost, 3),
        "discovery": (discovery, 10),
    }
    run_parts(__doc__, parts)
