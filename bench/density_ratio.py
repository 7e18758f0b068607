"""The error of log density ratios at held-out rows, beside a boosted classifier and densratio.

Each row of a table goes to x with known odds, or else to y, so the true ratio is known. A fifth of
the table is set aside first, and the error is the root mean square there, in nats.
"""

import warnings
from collections.abc import Callable, Iterator
from time import process_time

import numpy as np
import pandas as pd
from bench import accuracy_cases
from bench.cases import generator_for
from bench.common import command_line, print_table
from densratio import densratio
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

import nnklcpp as nk

Tilt = tuple[pd.DataFrame, np.ndarray, int, int]
Reader = Callable[[pd.DataFrame, pd.DataFrame, pd.DataFrame], np.ndarray]


def ours(x: pd.DataFrame, y: pd.DataFrame, at: pd.DataFrame) -> np.ndarray:
    return nk.DensityRatio(nan_policy="category").fit(x, y).log_ratio(at)


def boosted(x: pd.DataFrame, y: pd.DataFrame, at: pd.DataFrame) -> np.ndarray:
    model = HistGradientBoostingClassifier(early_stopping=True, random_state=0)
    model.fit(pd.concat([x, y]), np.repeat([1, 0], [len(x), len(y)]))
    return model.decision_function(at) - np.log(len(x) / len(y))


def ulsif(x: pd.DataFrame, y: pd.DataFrame, at: pd.DataFrame) -> np.ndarray:
    """On standardised, one-hot columns, from at most 1,000 rows, with ratios kept above e^-4."""
    table = pd.get_dummies(pd.concat([x, y, at])).astype(float)
    rows = ((table - table.mean()) / table.std()).fillna(0).to_numpy()
    own, other, unseen = np.split(rows, np.cumsum([len(x), len(y)]))
    np.random.seed(0)  # noqa: NPY002  # it draws its centres from the global state
    grid = {"sigma_range": [0.5, 1, 2, 4, 8], "lambda_range": [0.001, 0.01, 0.1, 1]}
    fitted = densratio(own[:1000], other[:1000], alpha=0, verbose=False, **grid)
    return np.log(fitted.compute_density_ratio(unseen).clip(min=np.exp(-4)))


READERS: dict[str, Reader] = {"DensityRatio": ours, "boosted": boosted, "densratio": ulsif}


def mixed(sizes: tuple[int, ...]) -> dict[str, Tilt]:
    """Categories of 3 and 40 levels, a count, a rounded price, and an age that is often missing."""
    rng, count = np.random.default_rng(0), 20_000
    channel, town = rng.integers(3, size=count), (40 * rng.random(count) ** 2).astype(int)
    size, age = rng.normal(size=(2, count))
    visits, is_lost = rng.poisson(1 + channel), rng.random(count) < 0.15
    table = pd.DataFrame(
        {
            "channel": pd.Categorical(channel),
            "town": pd.Categorical(town),
            "visits": visits,
            "price": np.exp(size + 0.5 * channel).round(1),
            "age": np.where(is_lost, np.nan, (40 + 10 * age).round()),
        }
    )
    tilts = {
        "none": np.zeros(count),
        "shares": np.array([0.8, -1, 0.2])[channel] + 1.2 * is_lost - 0.6 * (visits == 0),
        "towns": rng.normal(size=40)[town] + 0.5 * size,
        "slopes": np.array([1, -1, 0])[channel] * size + 0.7 * np.where(is_lost, 0, age),
    }
    return {f"{name} {n}:{n}": (table, odds, n, n) for n in sizes for name, odds in tilts.items()}


def errors(name: str, tilt: Tilt, readers: list[Reader]) -> np.ndarray:
    """Each reader's error and its seconds."""
    (table, log_odds, n, m), rng = tilt, generator_for(name, 0)
    table, share = pd.DataFrame(table), expit(log_odds)
    held, rest = np.split(rng.permutation(len(table)), [len(table) // 5])
    to_x = rng.random(len(rest)) < share[rest]
    truth = log_odds[held] - np.log(share.sum() / (1 - share).sum())
    found = []
    for reader in readers:
        began = process_time()
        values = reader(table.iloc[rest[to_x][:n]], table.iloc[rest[~to_x][:m]], table.iloc[held])
        found.append([np.sqrt(np.mean((values - truth) ** 2)), process_time() - began])
    return np.array(found)


def suite_rows(tilts: dict[str, Tilt]) -> Iterator[list[object]]:
    found = []
    for name, tilt in tilts.items():
        found.append(errors(name, tilt, list(READERS.values())))
        yield [name, *found[-1][:, 0]]
    yield ["root mean square", *np.sqrt(np.mean(np.square(found), axis=0))[:, 0]]
    yield ["mean seconds", *np.mean(found, axis=0)[:, 1]]


def main() -> None:
    options = command_line(__doc__).parse_args()
    warnings.simplefilter("ignore", nk.NNKLWarning)
    suites = {"mixed": mixed((150,) if options.quick else (600, 6000))}
    for suite in () if options.quick else (accuracy_cases.real, accuracy_cases.large):
        suites[suite.__name__] = {case.name: case.tilt for case in suite(options.data)}
    for title, tilts in suites.items():
        if tilts:
            print_table(title, ["case", *READERS], suite_rows(tilts))


if __name__ == "__main__":
    main()
