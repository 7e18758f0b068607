"""How often the default's 95% interval covers the true KL, how wide it is, and what it costs.

Width is the mean width over the mean RMSE of a suite's cases; an ideal interval has 3.9. Cost is
the CPU time with an interval over that without, on each case's first draw. Real tables need --data.
"""

import warnings
from time import process_time

import numpy as np
from bench import accuracy_cases, accuracy_curved
from bench.accuracy_cases import Case
from bench.cases import generator_for
from bench.common import command_line, print_table

import nnklcpp as nk


def measure_case(case: Case, draws: int, seed: int) -> list[float]:
    """The coverage, mean width and RMSE, and the seconds with and without an interval."""
    rng, results, seconds = generator_for(case.name, seed), [], []
    for draw in range(draws):
        x, y = case.draw(rng)
        began = process_time()
        results.append(nk.kl_divergence(x, y, confidence_level=0.95))
        if not draw:
            between = process_time()
            nk.kl_divergence(x, y)
            seconds = [between - began, process_time() - between]
    value, low, high = np.transpose([(r.value, *r.interval) for r in results]) - case.truth
    coverage = np.mean((low <= 0) & (high >= 0))
    return [coverage, np.mean(high - low), np.sqrt(np.mean(value**2)), *seconds]


def row(name: str, cases: list[Case], draws: int, seed: int) -> list[object]:
    found = np.mean([measure_case(case, draws, seed) for case in cases], axis=0)
    coverage, width, error, with_interval, without = found
    ratios = f"{width / error:.1f}", f"{with_interval / without:.1f}"
    return [name, draws * len(cases), f"{coverage:.0%}", *ratios]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--draws", type=int, default=10, help="for each case")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--suites", nargs="+", help="by default all")
    args = parser.parse_args()
    warnings.simplefilter("ignore", nk.NNKLWarning)
    suites, draws = {"synthetic": accuracy_cases.synthetic((2,), 60, 60)[:3]}, 2
    if not args.quick:
        draws = args.draws
        suites = {
            "synthetic": accuracy_cases.synthetic(),
            "real": accuracy_cases.real(args.data),
            "large, 2,000 rows": accuracy_cases.large(args.data, 2000),
            "large": accuracy_cases.large(args.data),
            "shapes": accuracy_curved.shapes(),
            "rotated": accuracy_curved.shapes(is_rotated=True),
        }
        suites = {name: suites[name] for name in args.suites or suites}
    rows = (row(name, cases, draws, args.seed) for name, cases in suites.items() if cases)
    print_table("95% intervals", ["", "intervals", "coverage", "width / RMSE", "cost"], rows)


if __name__ == "__main__":
    main()
