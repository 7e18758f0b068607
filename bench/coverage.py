"""How often a 95% interval covers the truth over the synthetic families, and how wide it is.

A case's width is its median width over the RMSE of its estimates; an ideal interval has 3.9.
"""

import warnings
from collections.abc import Iterable, Iterator

import numpy as np
from bench.cases import Law, expectation, families, generator_for, true_kl
from bench.common import command_line, print_table
from bench.js import true_js

import nnklcpp as nk

SMOOTH = ("same", "shift", "wide", "narrow", "iso-corr", "units", "lognormal", "gamma")
MEASURES = {
    "kl": (nk.kl_divergence, true_kl),
    "js": (nk.js_divergence, lambda p, q: true_js((p, q), np.full(2, 0.5))),
    "entropy": (lambda x, _, **more: nk.entropy(x, **more), lambda p, _: -expectation(p, p.logpdf)),
}


def measure_case(
    measure: str, laws: tuple[Law, Law], n: int, draws: int, rng: np.random.Generator
) -> tuple[float, float]:
    """The coverage and the width."""
    estimate, true_value = MEASURES[measure]
    results = [
        estimate(*(law.rvs(size=n, random_state=rng) for law in laws), confidence_level=0.95)
        for _ in range(draws)
    ]
    value, low, high = np.transpose([(r.value, *r.interval) for r in results]) - true_value(*laws)
    return np.mean((low <= 0) & (high >= 0)), np.median(high - low) / np.sqrt(np.mean(value**2))


def rows(cases: Iterable[tuple[str, list[tuple[float, float]]]]) -> Iterator[list[str]]:
    """For each family and then for all: coverage by dimension and overall, and median width."""

    def row(name: str, table: np.ndarray) -> list[str]:
        coverage, width = table.T
        shares = *coverage.mean(axis=1), coverage.mean()
        return [name, *map("{:.0%}".format, shares), f"{np.median(width):.1f}"]

    seen = []
    for name, by_dimension in cases:
        seen.append(by_dimension)
        yield row(name, np.array([by_dimension]))
    yield row("all of these", np.array(seen))


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--measure", choices=MEASURES, default="kl")
    parser.add_argument("--rows", type=int, default=500, help="of each sample")
    parser.add_argument("--draws", type=int, default=25, help="for each family and dimension")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore", nk.NNKLWarning)
    dims, n, draws = ((2,), 60, 1) if args.quick else ((2, 5, 10), args.rows, args.draws)

    def case(name: str, dim: int) -> tuple[float, float]:
        rng = generator_for(f"{name} {dim} {n}", args.seed)
        return measure_case(args.measure, families(dim)[name], n, draws, rng)

    header = ["family", *(f"D = {dim}" for dim in dims), "all D", "width / RMSE"]
    for names in (SMOOTH, [name for name in families(2) if name not in SMOOTH]):
        cases = ((name, [case(name, dim) for dim in dims]) for name in names)
        print_table(f"{args.measure}: {n:,} rows each, {draws} draws a cell", header, rows(cases))


if __name__ == "__main__":
    main()
