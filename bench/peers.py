"""The opponents that the speed benchmarks share."""

from collections.abc import Callable

import numpy as np
from bench.common import best_seconds
from scipy.spatial import cKDTree

from nnklcpp._estimators.methods import prepare_for, read_settings
from nnklcpp._estimators.sample_models import metric_models
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import read_samples
from nnklcpp.reference._paper import neighbour_terms


def gaussian_pair(n: int, dim: int, seed: int = 0) -> tuple[Floats, Floats]:
    """x ~ N(0, I) and y ~ N(0.3, 1.44 I)."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, dim)), rng.normal(0.3, 1.2, (n, dim))


def scipy_nn(x: Floats, y: Floats) -> float:
    """The plain 1-NN estimator as users write it."""
    own, other = cKDTree(x).query(x, 2)[0][:, 1], cKDTree(y).query(x)[0]
    return float(x.shape[1] * np.log(other / own).mean() + np.log(len(y) / (len(x) - 1)))


def lightgbm_kl(x: Floats, y: Floats) -> float:
    """The mean held-out log odds of five folds of boosted trees, stopped early."""
    import lightgbm

    folds = np.random.default_rng(0).permutation(len(x) + len(y)) % 5
    splits = [(np.flatnonzero(folds != at), np.flatnonzero(folds == at)) for at in range(5)]
    options = {
        "objective": "binary",
        "num_leaves": 15,
        "learning_rate": 0.15,
        "num_threads": 1,
        "verbose": -1,
    }
    rows = lightgbm.Dataset(np.vstack([x, y]), np.arange(len(folds)) < len(x), params=options)
    stopping = lightgbm.early_stopping(10, verbose=False)
    fit = lightgbm.cv(options, rows, 300, splits, return_cvbooster=True, callbacks=[stopping])[
        "cvbooster"
    ]
    logits = [
        booster.predict(
            x[folds[: len(x)] == at],
            raw_score=True,
            num_iteration=fit.best_iteration,
            num_threads=1,
        )
        for at, booster in enumerate(fit.boosters)
    ]
    return float(np.concatenate(logits).mean() - np.log(len(x) / len(y)))


def reference_on(x: Floats, y: Floats, queries: int) -> Callable[[], object]:
    """The NumPy reference's loop for "nng" over x's first rows, without its preparation and fit."""
    prepared = prepare_for(
        read_samples({"x": x, "y": y}, TableOptions()), read_settings(method="nng")
    )
    models, duplicates = (
        metric_models(prepared, read_settings(method="nng")),
        prepared.samples[0].duplicates(prepared.samples[1]),
    )
    return lambda: neighbour_terms(*prepared.samples, duplicates, models, 1, 0.0, range(queries))


def gemm_rate() -> float:
    """The best `float32` matrix product's floating-point operations a second."""
    a, b = np.random.default_rng(0).random((2, 1536, 1536), dtype=np.float32)
    out = np.empty_like(a)
    return 2 * len(a) ** 3 / best_seconds([lambda: np.matmul(a, b, out=out)], 0.5)[0]
