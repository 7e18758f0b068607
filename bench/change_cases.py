"""Series whose changes are known, simulated and real, and how found changes are marked."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

Law = Callable[[Generator, int], np.ndarray]


def autoregressive(shocks: np.ndarray, coefficient: float) -> np.ndarray:
    """AR(1) with the variance of the shocks, stationary from its first step."""
    gain = np.sqrt(1 - coefficient**2)
    return lfilter([gain], [1, -coefficient], shocks, axis=0, zi=shocks[:1] * (1 - gain))[0]


def noise(rng: Generator, length: int) -> np.ndarray:
    return rng.normal(size=length)


def persistent(rng: Generator, length: int) -> np.ndarray:
    return autoregressive(noise(rng, length), 0.8)


def heavy(rng: Generator, length: int) -> np.ndarray:
    return rng.standard_t(2, length)


def cycle(period: float) -> Law:
    def draw(rng: Generator, length: int) -> np.ndarray:
        phase = 2 * np.pi * (np.arange(length) / period + rng.random())
        return np.sin(phase) + 0.3 * noise(rng, length)

    return draw


def channels(count: int, correlation: float = 0.0) -> Law:
    factor = np.linalg.cholesky(correlation + (1 - correlation) * np.eye(count))
    return lambda rng, length: rng.normal(size=(length, count)) @ factor.T


STATIONARY: dict[str, Law] = {
    "normal": noise,
    "Student-t(2)": heavy,
    "log-normal": lambda rng, n: np.exp(noise(rng, n)),
    "Poisson(1)": lambda rng, n: rng.poisson(1, n),
    "5 channels": channels(5, 0.5),
    "AR(0.5)": lambda rng, n: autoregressive(noise(rng, n), 0.5),
    "AR(0.8)": persistent,
    "AR(0.8), t(3) shocks": lambda rng, n: autoregressive(rng.standard_t(3, n), 0.8),
    "AR(0.8), rounded": lambda rng, n: persistent(rng, n).round(),
    "AR(0.8), 3 channels": lambda rng, n: autoregressive(channels(3)(rng, n), 0.8),
    "AR(0.95)": lambda rng, n: autoregressive(noise(rng, n), 0.95),
    "noisy cycle": cycle(17.3),
    "AR(0.9) beside 3 fast channels": lambda rng, n: np.column_stack(
        [autoregressive(noise(rng, n), 0.9), channels(3)(rng, n)]
    ),
}

# The laws that alternate.
CHANGING: dict[str, tuple[Law, Law]] = {
    "mean, by 1 sd": (noise, lambda rng, n: noise(rng, n) + 1),
    "mean, by 2 sd": (noise, lambda rng, n: noise(rng, n) + 2),
    "mean of AR(0.8), by 3 sd": (persistent, lambda rng, n: persistent(rng, n) + 3),
    "median of t(2), by 2": (heavy, lambda rng, n: heavy(rng, n) + 2),
    "mean of 5 channels, by 0.7 sd": (channels(5), lambda rng, n: channels(5)(rng, n) + 0.7),
    "sd, 1 to 2.5": (noise, lambda rng, n: 2.5 * noise(rng, n)),
    "Poisson rate, 2 to 5": (lambda rng, n: rng.poisson(2, n), lambda rng, n: rng.poisson(5, n)),
    "correlation, 0 to 0.9": (channels(2), channels(2, 0.9)),
    "AR, 0 to 0.9": (noise, lambda rng, n: autoregressive(noise(rng, n), 0.9)),
    "period, 20 to 10": (cycle(20), cycle(10)),
    "one mode to two": (noise, lambda rng, n: rng.choice([-0.97, 0.97], n) + noise(rng, n) / 4),
}


def with_gap(series: np.ndarray) -> np.ndarray:
    series[150:250] = np.nan
    return series


class Awkward(NamedTuple):
    """A kind of series, its changes, and by how many rows they may be missed."""

    draw: Callable[[Generator], np.ndarray]
    changes: Sequence[int] = ()
    margin: int = 0


AWKWARD = {
    "600 rows of noise beside uneven times": Awkward(
        lambda rng: np.column_stack([rng.exponential(size=600).cumsum(), noise(rng, 600)])
    ),
    "a trend of 0.6 sd in 600 rows": Awkward(lambda rng: rng.normal(np.linspace(0, 0.6, 600))),
    "a trend of 1.5 sd in 600 rows": Awkward(lambda rng: rng.normal(np.linspace(0, 1.5, 600))),
    "a step of 0.7 sd in 300 rows": Awkward(
        lambda rng: rng.normal(np.repeat([0, 0.7], 150)), [150], 30
    ),
    "a steep trend with a gap": Awkward(lambda rng: with_gap(rng.normal(np.arange(400) / 6))),
    "events begin, 0.1 a row": Awkward(
        lambda rng: rng.poisson(np.repeat([0, 0.1], 200)), [200], 50
    ),
    "events in bursts": Awkward(lambda rng: (persistent(rng, 400) > 1.3).astype(float)),
    "8 sd up and down in 21 rows": Awkward(
        lambda rng: rng.normal(np.repeat([0, 8, 1], [7, 6, 8])), [7, 13]
    ),
    "a pulse of 12 sd and 6 rows in 200": Awkward(
        lambda rng: rng.normal(np.repeat([0, 12, 0], [100, 6, 94])), [100, 106]
    ),
}


def alternating(
    laws: tuple[Law, Law], rng: Generator, length: int, changes: int
) -> tuple[np.ndarray, np.ndarray]:
    """A series and its changes, which are evenly spaced give or take a fifth."""
    places = np.arange(1, changes + 1) + rng.uniform(-0.2, 0.2, changes)
    points = (places * length / (changes + 1)).astype(int)
    sizes = np.diff([0, *points, length])
    return np.concatenate([laws[at % 2](rng, size) for at, size in enumerate(sizes)]), points


def read_folder(folder: Path) -> dict[str, dict[str, np.ndarray]]:
    if not (paths := sorted(folder.glob("*.npz"))):
        raise SystemExit(
            f"no .npz files in {folder}; docs/measurements/speed.md describes the data folder"
        )
    return {path.stem: dict(np.load(path)) for path in paths}


def activities(data: Path | None) -> list[tuple[np.ndarray, np.ndarray]]:
    """The norm of each HASC series, and the unlabelled gap at each change, as (start, end).

    Without a data folder, three short simulated series stand in.
    """
    if data is None:
        laws = CHANGING["period, 20 to 10"]
        drawn = [alternating(laws, np.random.default_rng(seed), 1500, 2) for seed in range(3)]
        return [(series, points[:, None] + [-20, 20]) for series, points in drawn]
    files = read_folder(data / "hasc").values()
    return [(np.linalg.norm(file["X"], axis=1), file["cp_gap"]) for file in files]


def match(found: Sequence[int], truth: Sequence[int], margin: float) -> list[int]:
    """The errors of the true changes that were found. A found change counts only once."""
    free, errors = list(found), []
    for point in truth:
        nearest = min(free, key=lambda other: abs(other - point), default=None)
        if nearest is not None and abs(nearest - point) <= margin:
            free.remove(nearest)
            errors.append(abs(nearest - point))
    return errors


def f1(found: Sequence[int], truth: Sequence[int], margin: float) -> float:
    """1 if there is no change and none was found."""
    total = len(found) + len(truth)
    return 2 * len(match(found, truth, margin)) / total if total else 1.0


def annotated_f1(found: Sequence[int], marks: Sequence[Sequence[int]], margin: float = 5) -> float:
    """TCPD's measure: precision against all annotators at once, and recall averaged over them.

    The start of the series counts as a change for everyone.
    """
    found, marks = [0, *found], [[0, *mark] for mark in marks]
    precision = len(match(found, sorted(set().union(*marks)), margin)) / len(found)
    recall = np.mean([len(match(found, mark, margin)) / len(mark) for mark in marks])
    return float(2 * precision * recall / (precision + recall))


def covering(found: Sequence[int], truth: Sequence[int], length: int) -> float:
    """Each true segment's best overlap with a found one (Jaccard), averaged over the rows."""
    segments = list(pairwise([0, *found, length]))

    def overlap(a: int, b: int) -> float:
        return max((min(b, d) - max(a, c)) / (max(b, d) - min(a, c)) for c, d in segments)

    return sum((b - a) * overlap(a, b) for a, b in pairwise([0, *truth, length])) / length
