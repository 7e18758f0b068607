"""Are the baselines tuned fairly? Their error at the settings they have, and at others."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice, product

import numpy as np
from bench.accuracy_cases import Case, real, synthetic
from bench.common import command_line, print_table

from nnklcpp._estimators.baselines.frisk import frisk_terms
from nnklcpp._estimators.baselines.kliep import kliep_terms
from nnklcpp._estimators.baselines.ratio import ratio_terms
from nnklcpp._estimators.baselines.wkv import wkv_terms
from nnklcpp._preprocess import prepare
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import read_samples

Terms = Callable[[Floats, Floats], Floats]
Suite = list[tuple[float, list[list[Floats]]]]  # each case's truth and its pairs of samples


def variants(rng: np.random.Generator) -> dict[tuple[str, str], Terms]:
    frisk, kliep = partial(frisk_terms, rng=rng), partial(kliep_terms, rng=rng)
    return {
        ("wkv", "default"): wkv_terms,
        ("ratio", "default"): ratio_terms,
        **{
            ("ratio", f"width {w}, penalty {p}"): partial(ratio_terms, width=w, penalty=p)
            for w, p in product((0.5, 1, 2), (0.01, 0.1, 1))
        },
        ("frisk", "default"): frisk,
        **{("frisk", f"{n} priors"): partial(frisk, n_priors=n) for n in (2, 3, 8, 16)},
        ("kliep", "default"): kliep,
        **{("kliep", f"width {w}"): partial(kliep, widths=[w]) for w in (0.25, 0.35, 0.5, 1)},
    }


def draw(cases: Iterable[Case], draws: int, rng: np.random.Generator) -> Suite:
    def pair(case: Case) -> list[Floats]:
        tables = read_samples(dict(zip("xy", case.draw(rng), strict=True)), TableOptions())
        return prepare(tables, check_support=False).arrays

    return [(case.truth, [pair(case) for _ in range(draws)]) for case in cases]


def mean_rmse(terms: Terms, suite: Suite) -> str:
    errors = [[terms(*pair).mean() - truth for pair in pairs] for truth, pairs in suite]
    return f"{np.sqrt(np.mean(np.square(errors), axis=1)).mean():.2f}"


if __name__ == "__main__":
    args = command_line(__doc__).parse_args()
    cases = {
        "100 rows": synthetic((2, 5, 10), 100, 100),
        "500 rows": synthetic((2, 5, 10, 20), 500, 500),
    }
    if args.data:
        cases["real, 600 rows"] = real(args.data)
    rng = np.random.default_rng(0)
    most, draws = (2, 1) if args.quick else (None, 3)
    suites = [draw(islice(own, most), draws, rng) for own in cases.values()]
    print_table(
        "Mean RMSE in nats",
        ["Method", "Setting", *cases],
        ([*name, *(mean_rmse(terms, s) for s in suites)] for name, terms in variants(rng).items()),
    )
