"""The default's error on weighted rows and on dependent rows."""

import warnings
from collections.abc import Callable, Iterator

import emcee
import numpy as np
from bench.common import command_line, print_table
from scipy import signal, stats

import nnklcpp as nk

Draw = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]
DIM, SHIFT = 5, 0.5
TRUTH = DIM * SHIFT**2 / 2


def importance(law: stats.rv_continuous, count: int) -> Draw:
    """Rows of another law, weighted to be standard normal."""

    def draw(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        rows = law.rvs((count, DIM), random_state=rng)
        return rows, np.exp((stats.norm.logpdf(rows) - law.logpdf(rows)).sum(axis=1))

    return draw


def survey(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rows above 1 in the first column are eight times as likely to be asked."""
    rows = rng.normal(size=(6000, DIM))
    chance = np.where(rows[:, 0] > 1, 1, 1 / 8)
    asked = rng.random(len(rows)) < chance
    return rows[asked], 1 / chance[asked]


def nested(rng: np.random.Generator, live: int = 200) -> tuple[np.ndarray, np.ndarray]:
    """An exact nested-sampling run from a uniform ball of radius 10."""
    log_volumes = -np.cumsum(rng.exponential(size=16 * live)) / live
    radii, axes = 10 * np.exp(log_volumes / DIM), rng.normal(size=(16 * live, DIM))
    rows = radii[:, None] * axes / np.linalg.norm(axes, axis=1, keepdims=True)
    order = rng.permutation(len(rows))
    return rows[order], np.exp(log_volumes - radii**2 / 2)[order]


WEIGHTED: dict[str, Draw] = {
    "wide proposal": importance(stats.norm(0, 1.5), 3000),
    "shifted heavy-tailed proposal": importance(stats.t(4, 0.5), 3000),
    "survey": survey,
    "nested sampling": nested,
    "unrelated weights": lambda rng: (rng.normal(size=(2000, DIM)), rng.lognormal(size=2000)),
}


def rmse(values: list[list[float]]) -> list[float]:
    return np.sqrt(np.mean((np.array(values) - TRUTH) ** 2, axis=0)).tolist()


def weighted_errors(draws: int) -> Iterator[list[object]]:
    for name, draw in WEIGHTED.items():
        rng, values, sizes = np.random.default_rng(0), [], []
        for _ in range(draws):
            (rows, weights), other = draw(rng), rng.normal(SHIFT, size=(2000, DIM))
            sizes.append(round(weights.sum() ** 2 / (weights @ weights)))
            plain = rng.normal(size=(sizes[-1], DIM))
            results = (
                nk.kl_divergence(rows, other, weights=(weights, None)),
                nk.kl_divergence(plain, other),
                nk.kl_divergence(other, rows, weights=(None, weights)),
                nk.kl_divergence(other, plain),
            )
            values.append([result.value for result in results])
        yield [name, round(np.mean(sizes)), *rmse(values)]


def autoregression(rng: np.random.Generator, steps: int, memory: float = 0.95) -> np.ndarray:
    noise = rng.normal(size=(steps + 300, 1, DIM))
    return signal.lfilter([(1 - memory**2) ** 0.5], [1, -memory], noise, axis=0)[300:]


def ensemble(rng: np.random.Generator, steps: int) -> np.ndarray:
    sampler = emcee.EnsembleSampler(32, DIM, lambda z: -(z**2).sum(axis=1) / 2, vectorize=True)
    state = np.random.RandomState(rng.integers(2**32)).get_state()
    sampler.run_mcmc(emcee.State(rng.normal(size=(32, DIM)), random_state=state), steps)
    return sampler.get_chain()


def dependent_errors(draws: int) -> Iterator[list[object]]:
    for name, chain, steps in (
        ("AR(0.95), 2,000 rows", autoregression, 2000),
        ("AR(0.95), 20,000 rows", autoregression, 20_000),
        ("emcee, 32 walkers, 1,000 steps", ensemble, 1000),
    ):
        rng, values = np.random.default_rng(0), []
        for _ in range(draws):
            x, y = chain(rng, steps), chain(rng, steps) + SHIFT
            time = round(emcee.autocorr.integrated_time(x, tol=0).max())
            flat, thinned = ([c[::step].reshape(-1, DIM) for c in (x, y)] for step in (1, time))
            results = (
                nk.kl_divergence(*flat),
                nk.kl_divergence(*thinned),
                nk.kl_divergence(*flat, block="auto"),
            )
            values.append([result.value for result in results])
        yield [name, *rmse(values)]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--draws", type=int, default=30)
    args = parser.parse_args()
    draws = 1 if args.quick else args.draws
    warnings.simplefilter("ignore", nk.NNKLWarning)
    header = ["weights", "effective size", "x weighted", "x plain", "y weighted", "y plain"]
    print_table(f"RMSE of a true KL of {TRUTH}", header, weighted_errors(draws))
    header = ["rows", "as they are", "thinned", 'block="auto"']
    print_table("The same on dependent rows", header, dependent_errors(draws))


if __name__ == "__main__":
    main()
