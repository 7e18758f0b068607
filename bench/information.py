"""Mutual information, plain and conditional, beside KSG and the Gaussian model."""

import warnings
from collections.abc import Callable
from time import process_time

import numpy as np
from bench import information_cases as cases
from bench.common import command_line, print_table

import nnklcpp as nk

SUITES = {
    "standard": cases.TASKS,
    "other": cases.OTHER_TASKS,
    "linear": cases.CMI_TASKS,
    "nonlinear": cases.NONLINEAR_CMI_TASKS,
    "unlinked": cases.NO_LINK_TASKS,
}
ESTIMATORS = {
    "default": lambda *data: nk.mutual_information(*data, n_jobs=1).value,
    "KSG": cases.ksg,
    "Gaussian": cases.gaussian_model,
}


def measure(sampler: Callable[..., tuple], truth: float, n_rows: int, seeds: range) -> list[float]:
    """Each estimator's mean absolute error, then the CPU seconds of the first two."""
    errors, seconds = np.empty((2, len(seeds), len(ESTIMATORS)))
    for draw, seed in enumerate(seeds):
        data = sampler(n_rows, np.random.default_rng(seed))
        for at, estimator in enumerate(ESTIMATORS.values()):
            began = process_time()
            errors[draw, at] = abs(estimator(*data) - truth)
            seconds[draw, at] = process_time() - began
    return [*errors.mean(axis=0), *seconds.mean(axis=0)[:2]]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--draws", type=int, default=1)
    args = parser.parse_args()
    n_rows, draws, most = (300, 1, 1) if args.quick else (args.rows, args.draws, None)
    warnings.simplefilter("ignore", nk.NNKLWarning)  # lagged rows are a series
    for suite in args.only:
        rows = {}
        for name, (sampler, truth) in list(SUITES[suite].items())[:most]:
            truth = truth() if callable(truth) else truth
            rows[name] = [truth, *measure(sampler, truth, n_rows, range(100, 100 + draws))]
        rows["mean"] = np.mean(list(rows.values()), axis=0)
        print_table(
            f"Suite {suite!r}: mean absolute error over {draws} draws of {n_rows:,} rows",
            ["task", "truth", *ESTIMATORS, "seconds", "KSG's seconds"],
            (
                [name, *(f"{abs(v):.3f}" for v in row[:4]), *(f"{v:.2f}" for v in row[4:])]
                for name, row in rows.items()
            ),
        )


if __name__ == "__main__":
    main()
