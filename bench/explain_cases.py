"""Tables for `explain`: pairs from one distribution, faults in known subgroups, and incidents."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

Rng = np.random.Generator
Pair = tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]  # x, y and explain's options

# Each spoils one column of a batch, in the rows `inside`.
FAULTS: dict[str, Callable[[pd.DataFrame, pd.Series, str], pd.DataFrame]] = {
    "vanishes": lambda batch, inside, column: batch[~inside],
    "halved": lambda batch, inside, column: _spoiled(batch, inside, column, batch[column] // 2),
    "doubled": lambda batch, inside, column: _spoiled(batch, inside, column, batch[column] * 2),
    "missing": lambda batch, inside, column: _spoiled(batch, inside, column, np.nan),
}


def _spoiled(batch: pd.DataFrame, inside: pd.Series, column: str, values: Any) -> pd.DataFrame:
    return batch.assign(**{column: batch[column].mask(inside, values)})


def orders(rng: Rng, size: int) -> pd.DataFrame:
    """Independent orders. The price follows the weight and the grade, and the tip has gaps."""
    return orders_from(rng.normal(size=(size, 6)))


def orders_from(noise: np.ndarray) -> pd.DataFrame:
    """Orders from six standard normal columns, which may depend on each other across rows."""
    shop = np.digitize(noise[:, 0], [-0.84, -0.25, 0.25, 0.84])
    grade = np.digitize(noise[:, 1], [-0.67, 0, 0.67])
    weight = np.exp(0.7 * noise[:, 2])
    return pd.DataFrame(
        {
            "shop": np.array(list("ABCDE"))[shop],
            "grade": np.array(["low", "fair", "good", "top"])[grade],
            "weight": weight.round(3),
            "price": (500 * weight * 1.2**grade * np.exp(0.15 * noise[:, 3])).round(),
            "age": (45 + 12 * noise[:, 4]).round(),
            "tip": np.where(noise[:, 5] > 1.3, np.nan, np.exp(noise[:, 5]).round(2)),
        }
    )


def wide(rng: Rng, size: int, width: int) -> pd.DataFrame:
    """Many mixed columns: independent sets of `orders`, side by side."""
    parts = [orders(rng, size).add_suffix(str(part)) for part in range(-(-width // 6))]
    return pd.concat(parts, axis=1).iloc[:, :width]


def _serial(rng: Rng, size: int, memory: float) -> pd.DataFrame:
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(size + 999, 6)), 0)
    return orders_from(noise[999:])


def _grouped(rng: Rng, sizes: np.ndarray, first: int) -> pd.DataFrame:
    """Users who keep to a shop and a grade, and whose other values are alike."""
    user = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    kept = np.array([1, 1, 0.5, 0.5, 1, 0.2])
    noise = np.sqrt(kept) * rng.normal(size=(len(sizes), 6))[user]
    noise += np.sqrt(1 - kept) * rng.normal(size=noise.shape)
    return orders_from(noise).assign(user=first + user)


def _users(rng: Rng, sizes: Callable[[], np.ndarray]) -> Pair:
    return _grouped(rng, sizes(), 0), _grouped(rng, sizes(), 10**6), {"groups": "user"}


def _weighted(rng: Rng) -> Pair:
    """y is drawn with too many heavy orders, and weighted back."""
    noise = rng.normal(size=(2000, 6))
    noise[:, 2] += 1
    return orders(rng, 2000), orders_from(noise), {"weights": (None, np.exp(-noise[:, 2]))}


def _counted(rng: Rng) -> Pair:
    x, y = (
        orders(rng, 20_000)[["shop", "grade", "age"]].value_counts().reset_index() for _ in "xy"
    )
    return x, y, {"counts": "count"}


def _resampled(rng: Rng) -> Pair:
    x, y = (orders(rng, 600).sample(2000, replace=True, random_state=rng) for _ in "xy")
    return x, y, {}


EQUAL_PAIRS: dict[str, Callable[[Rng], Pair]] = {
    "independent, 2,000 rows each": lambda rng: (orders(rng, 2000), orders(rng, 2000), {}),
    "100 against 5,000": lambda rng: (orders(rng, 100), orders(rng, 5000), {}),
    "autocorrelation 0.9": lambda rng: (_serial(rng, 2000, 0.9), _serial(rng, 2000, 0.9), {}),
    "autocorrelation 0.99": lambda rng: (_serial(rng, 2000, 0.99), _serial(rng, 4000, 0.99), {}),
    "8 users of 250 rows": lambda rng: _users(rng, lambda: np.full(8, 250)),
    "200 users, a few of them heavy": lambda rng: _users(
        rng, lambda: np.ceil(rng.lognormal(1, 1.5, 200)).astype(int)
    ),
    "importance weights": _weighted,
    "counts of 20,000": _counted,
    "600 records, resampled to 2,000": _resampled,
}


def incidents(folder: Path) -> Iterator[tuple[Pair, dict[str, set[str]]]]:
    """A video service's counts of viewers in and before an incident, and the operators' cause."""
    for number, causes in enumerate(json.loads((folder / "causes.json").read_text("utf8"))):
        table = pd.read_csv(folder / f"{number:02}.csv", dtype="category", keep_default_na=False)
        stalled = table.stalled.astype(int)
        fine = table.viewers.astype(int) - stalled
        rows = pd.concat(
            [table.assign(stalled=1, viewers=stalled), table.assign(stalled=0, viewers=fine)]
        )
        rows = rows[rows.viewers > 0].reset_index(drop=True)
        x, y = (rows[rows.now.astype(str) == now].drop(columns="now") for now in ("True", "False"))
        cause = {name: {c[name] for c in causes if name in c} for name in set().union(*causes)}
        yield (x, y, {"target": "stalled", "counts": "viewers"}), cause
