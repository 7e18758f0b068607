"""A program written against release c1a17dd. Never adapt it to a later interface.

Run under that release, it wrote the files in the folder of the same name.
"""

import gzip
import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from tests.release.programs import interface

import nnklcpp as nk

STORED = Path(__file__).parent / "c1a17dd"


def orders(seed, count, shift=0.0):
    """A table with text, ties, gaps and a default row."""
    rng = np.random.default_rng(seed)
    size = rng.normal(shift, size=count)
    table = pd.DataFrame(
        {
            "channel": rng.choice(["web", "shop", "phone"], count, p=[0.5, 0.3, 0.2]),
            "size": size,
            "price": size + rng.normal(size=count),
            "items": rng.poisson(3 + shift, count),
            "age": np.where(rng.random(count) < 0.1, np.nan, rng.normal(40, 10, count)),
        }
    )
    table.loc[: int(count * (0.1 + shift / 10))] = ["web", 0.25, 0.5, 1, 30.0]
    return table


def stripes(seed, count):
    """Samples that trees and the network tell apart, and a smooth regression does not."""
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(2, count, 2))
    is_flipped = (np.sin(3 * x[:, 0]) * x[:, 1] < 0) & (rng.random(count) < 0.8)
    x[is_flipped, 1] *= -1
    return x, y


def chains(seed, count):
    noise = np.random.default_rng(seed).normal(size=(2, count, 2))
    x, y = lfilter([0.6], [1, -0.8], noise, axis=1)
    return x + 0.7, y


def embeddings(seed, count):
    axes = np.random.default_rng(0).normal(size=(3, 12))
    x, y = np.random.default_rng(seed).normal(size=(2, count, 3))
    return (x + 0.6) @ axes, y @ axes


def flags(seed, count):
    rng = np.random.default_rng(seed)
    return rng.random((count, 2)) < 0.6, rng.random((count, 2)) < 0.3


# For each kind of ratio: its samples for a seed and a size, the fitted size, and its options.
RATIOS = {
    "mixed": (lambda seed, n: (orders(seed, n, 0.8), orders(seed + 1, n)), 150, "category", {}),
    "learners": (stripes, 400, "raise", {}),
    "chains": (chains, 200, "raise", {"block": 2}),
    "projected": (embeddings, 100, "raise", {"n_components": 3}),
    "counted": (flags, 150, "raise", {}),
}


def days(first, last):
    return pd.concat([orders(day, 30).assign(day=day) for day in range(first, last)])


def later_days():
    """Two ordinary days, and one whose prices are in cents."""
    table = days(30, 33)
    return table.assign(price=table.price * np.where(table.day == 32, 100, 1))


def stored_objects():
    """What users could pickle, beyond the classes that the first release had."""
    objects = {}
    for name, (draw, count, nan_policy, options) in RATIOS.items():
        ratio = nk.DensityRatio(nan_policy=nan_policy, **options)
        objects[f"DensityRatio.{name}"] = ratio.fit(*draw(1, count))
    monitor = nk.DriftMonitor(alpha=0.1).fit(days(0, 12), by="day")
    history = monitor.track(later_days(), by="day")
    x, y = chains(1, 60)
    return objects | {
        "DriftMonitor": monitor,
        "DriftHistory": history,
        "DriftReport": history.reports[-1],
        "ImportanceWeights": nk.importance_weights(x, y, clip=3),
        "IndependenceResult": nk.independence_test(x, y, n_resamples=19),
        "ColumnComparison": nk.compare_columns(x, y, measure="tv", n_resamples=19),
        "DivergenceResult": nk.divergence(x, y, measure="hellinger", confidence_level=0.9),
    }


def answers(name, stored):
    """What a stored object says, as JSON would give it back."""
    kind, _, variant = name.partition(".")
    if kind == "DensityRatio":
        said = [stored.log_ratio(rows) for rows in RATIOS[variant][0](7, 20)]
    elif kind == "DriftMonitor":
        history = stored.track(later_days(), by="day")
        said = [stored.alpha, history.values, [report.scores for report in history.reports]]
    elif kind == "DriftHistory":
        said = [stored.keys, stored.values, stored.drifted, stored.to_frame()["rows"]]
    else:
        said = [getattr(stored, field) for field in FIELDS[kind].split()]
    return json.loads(json.dumps(said, default=lambda value: value.tolist()))


FIELDS = {
    "DriftReport": "value drifted reasons names scores ranking row_scores",
    "ImportanceWeights": "weights effective_size uncovered n_clipped",
    "IndependenceResult": "statistic pvalue null_distribution components",
    "ColumnComparison": "names marginal unique pvalues joint joint_pvalue ranking x_scores measure",
    "DivergenceResult": "value pointwise method k interval",
}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    objects = stored_objects()
    for name, stored in objects.items():
        (STORED / f"{name}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(stored), mtime=0))
    objects["DriftMonitor"].save(STORED / "DriftMonitor.npz")
    facts = {
        "interface": interface(),
        "answers": {name: answers(name, stored) for name, stored in objects.items()},
    }
    (STORED / "facts.json").write_text(json.dumps(facts))
