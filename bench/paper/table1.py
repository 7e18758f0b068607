"""The paper's Table 1: how well each estimator's score tells the changes in HASC from the rest.

Without --data, short simulated series stand in.
"""

from pathlib import Path

import numpy as np
from bench.change_cases import activities
from bench.common import command_line, print_table
from bench.paper.common import METHODS
from scipy.stats import ttest_rel
from sklearn.metrics import roc_auc_score

import nnklcpp as nk

WINDOW, EMBED, MARGIN = 100, 5, 10
COMPARED = ("nng", "nn", "gaussian", "frisk", "kliep", "corrected")
NOISES = ("none", "Gaussian", "Poisson")
SPIKE_RATE = 0.05
# Positions are drawn, since scoring all would take the slow estimators days.
FAR_PER_CHANGE = 6


def corrupt(series: np.ndarray, noise: str, rng: np.random.Generator) -> np.ndarray:
    """Either kind of noise has the variance of the series. Poisson noise is rare spikes."""
    if noise == "Gaussian":
        return series + series.std() * rng.normal(size=len(series))
    if noise == "Poisson":
        return series + series.std() * rng.poisson(SPIKE_RATE, len(series)) / SPIKE_RATE**0.5
    return series


def draw_positions(length: int, spans: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Positions within each span; `spans` includes both ends."""
    reach = WINDOW + EMBED
    return rng.integers(spans[:, 0], spans[:, 1] + 1).clip(reach, length - reach)


def score(series: np.ndarray, position: int, method: str) -> float:
    """The paper's score: KL(before || after) with k=1."""
    reach = WINDOW + EMBED
    stretch = series[position - reach : position + reach - 1]
    options = {"window": WINDOW, "embed": EMBED, "symmetric": False, "method": method}
    return nk.change_scores(stretch, **options).scores.item()


def areas(series: np.ndarray, gaps: np.ndarray, method: str, seed: int) -> list[float]:
    """The AUC when a change is the middle of its gap, within the margin, and when it is the gap."""
    rng = np.random.default_rng(seed)
    strata = FAR_PER_CHANGE * len(gaps)
    edges = np.linspace(WINDOW + EMBED, len(series) - WINDOW - EMBED, strata + 1).astype(int)
    anywhere = draw_positions(len(series), np.column_stack([edges[:-1], edges[1:]]), rng)
    background = np.array([score(series, position, method) for position in anywhere])
    result = []
    for spans in (gaps.sum(axis=1, keepdims=True) // 2 + [-MARGIN, MARGIN], gaps):
        is_inside = (anywhere[:, None] >= spans[:, 0]) & (anywhere[:, None] <= spans[:, 1])
        far = background[~is_inside.any(axis=1)]
        near = [score(series, at, method) for at in draw_positions(len(series), spans, rng)]
        truth = np.repeat([1, 0], [len(near), len(far)])
        weights = np.append(np.diff(spans) + 1, np.ones(len(far)))
        result.append(roc_auc_score(truth, np.append(near, far), sample_weight=weights))
    return result


def measure(data: Path | None, count: int | None, method: str) -> np.ndarray:
    """AUCs by resolution, noise and series."""
    cases = activities(data)[:count]
    results = np.empty((2, len(NOISES), len(cases)))
    for at, seed in np.ndindex(results.shape[1:]):
        series, gaps = cases[seed]
        noisy = corrupt(series, NOISES[at], np.random.default_rng([seed, at]))
        results[:, at, seed] = areas(noisy, gaps, method, seed)
    return results


def cells(results: np.ndarray) -> list[str]:
    """Mean (sd) of each method. The best is starred, and those not significantly worse are bold."""
    best, row = results.mean(axis=1).argmax(), []
    for at, values in enumerate(results):
        text = f"{values.mean():.3f} ({values.std(ddof=1):.3f})" + r"\*" * int(at == best)
        if np.ptp(results[best] - values) == 0:  # the test needs differences that vary
            is_level = values[0] == results[best, 0]
        else:
            is_level = ttest_rel(results[best], values, alternative="greater").pvalue >= 0.05
        row.append(f"**{text}**" if is_level else text)
    return row


def report(results: np.ndarray) -> None:
    """`results` is by method, resolution, noise and series."""
    for at, title in enumerate([f"within {MARGIN} of a gap's middle", "anywhere in a gap"]):
        print_table(
            f"AUC for positions {title}",
            ["noise", *(METHODS[method][0] for method in COMPARED)],
            ([noise, *cells(results[:, at, row])] for row, noise in enumerate(NOISES)),
        )


def main() -> None:
    args = command_line(__doc__).parse_args()
    count = 2 if args.quick else None
    report(np.array([measure(args.data, count, method) for method in COMPARED]))


if __name__ == "__main__":
    main()
