"""The error of KL estimators on cases with a known answer, beside other tools'.

Every estimator sees the same samples. A cell is the mean over a suite's cases of the root mean
square error in nats, with the worst case in brackets. The real tables need --data.

universal-divergence takes seconds an estimate, so it gets only two draws, and only two suites.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import universal_divergence
from bench import accuracy_cases, accuracy_curved
from bench.accuracy_cases import Case
from bench.cases import generator_for
from bench.common import command_line, print_table
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import nnklcpp as nk

Estimator = Callable[[np.ndarray, np.ndarray], float]
SEED = 2718
SLOW, SLOW_DRAWS = "universal-divergence", 2
ONLY_SUITES = {SLOW: ("synthetic", "real"), "large boosting": ("large",)}


def ours(x: np.ndarray, y: np.ndarray, method: str = "corrected") -> float:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", nk.NNKLWarning)
        return nk.kl_divergence(x, y, method=method).value


def boosted_classifier(x: np.ndarray, y: np.ndarray) -> float:
    """The mean held-out log odds of x's rows. Early stopping keeps the odds from being too sure."""
    labels = np.repeat([1, 0], [len(x), len(y)])
    model = HistGradientBoostingClassifier(
        max_leaf_nodes=8, max_bins=63, early_stopping=len(labels) >= 200, random_state=0
    )
    odds = cross_val_predict(model, np.vstack([x, y]), labels, cv=3, method="decision_function")
    return float(odds[: len(x)].mean() - np.log(len(x) / len(y)))


def default_classifier(x: np.ndarray, y: np.ndarray) -> float:
    """The same with scikit-learn's default sizes and five folds, which suit large samples."""
    labels = np.repeat([1, 0], [len(x), len(y)])
    model = HistGradientBoostingClassifier(early_stopping=True, random_state=0)
    folds = StratifiedKFold(shuffle=True, random_state=0)
    odds = cross_val_predict(model, np.vstack([x, y]), labels, cv=folds, method="decision_function")
    return float(odds[: len(x)].mean() - np.log(len(x) / len(y)))


ESTIMATORS: dict[str, Estimator] = {
    **{method: partial(ours, method=method) for method in ("corrected", "nn", "nng", "wkv")},
    "universal-divergence": universal_divergence.estimate,
    "boosting": boosted_classifier,
    "large boosting": default_classifier,
}


def suites(data: Path | None, quick: bool) -> dict[str, list[Case]]:
    if quick:
        return {"synthetic": accuracy_cases.synthetic((3,), 100, 100)[:3]}
    found = {
        "synthetic": accuracy_cases.synthetic(),
        "real": accuracy_cases.real(data),
        "unequal": accuracy_cases.unequal(data),
        "large": accuracy_cases.large(data),
        "narrow": accuracy_cases.narrow(),
        "awkward": accuracy_cases.awkward(data),
        "extreme": accuracy_cases.extreme(),
        "sparse": accuracy_cases.sparse(),
        "wild": accuracy_cases.wild(),
        "curved": accuracy_curved.curved(),
        "shapes": accuracy_curved.shapes(),
        "rotated": accuracy_curved.shapes(is_rotated=True),
    }
    return {name: cases for name, cases in found.items() if cases}


def estimates(estimator: Estimator, case: Case, draws: int, seed: int = SEED) -> np.ndarray:
    rng = generator_for(case.name, seed)
    return np.array([estimator(*case.draw(rng)) for _ in range(draws)])


def rmse(estimator: Estimator, case: Case, draws: int, seed: int = SEED) -> float:
    return float(np.sqrt(np.mean((estimates(estimator, case, draws, seed) - case.truth) ** 2)))


def summary(errors: Sequence[float]) -> str:
    return "" if np.isnan(errors).all() else f"{np.mean(errors):.3f} ({np.max(errors):.2f})"


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--estimators", nargs="+", choices=ESTIMATORS, default=list(ESTIMATORS))
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--cases", action="store_true", help="print every case too")
    parser.add_argument("--suites", nargs="+", help="by default all")
    args = parser.parse_args()
    draws, chosen = 1 if args.quick else args.draws, suites(args.data, args.quick)
    chosen = {name: chosen[name] for name in args.suites or chosen}

    def row(name: str) -> list[str]:
        count = min(draws, SLOW_DRAWS) if name == SLOW else draws
        began = process_time()
        for suite, cases in chosen.items():
            is_run = suite in ONLY_SUITES.get(name, chosen)
            errors[name, suite] = [
                rmse(ESTIMATORS[name], c, count, args.seed) if is_run else np.nan for c in cases
            ]
        return [name, *(summary(errors[name, suite]) for suite in chosen), process_time() - began]

    errors: dict[tuple[str, str], list[float]] = {}
    print_table(f"RMSE over {draws} draws", ["", *chosen, "CPU s"], map(row, args.estimators))
    for suite, cases in chosen.items() if args.cases else ():
        columns = (errors[name, suite] for name in args.estimators)
        rows = zip((c.name for c in cases), (c.truth for c in cases), *columns, strict=True)
        print_table(suite, ["", "truth", *args.estimators], rows)


if __name__ == "__main__":
    main()
