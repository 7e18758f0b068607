"""Which model each method fits to a prepared sample."""

from functools import partial

import numpy as np

from nnklcpp._models.parametric.densities import GaussianMixture, Model
from nnklcpp._models.parametric.gaussian import gaussians, has_few_rows
from nnklcpp._models.parametric.mixture import fit_mixture
from nnklcpp._models.parametric.student import fit_student
from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.types import Floats, Mask, Seed
from nnklcpp._runtime.warnings import UnreliableEstimateWarning, warn
from nnklcpp._tables.summary import Summary

MODEL_METHODS = ("nng", "nns", "nngm")
# Iterative fits see at most this many rows: the models need only be rough.
_MAX_FITTED_ROWS = 20_000


def fit_models(prepared: Prepared, method: str, df: float | None, rng: Seed) -> list[Model]:
    """A model of each sample, with a warning for any that the rows do not pin down."""
    seed = int(make_generator(rng).integers(2**32)) if method == "nngm" else 0
    summaries = [sample.summary for sample in prepared.samples]
    models = [_fit_model(s, summaries, method, df, seed) for s in summaries]
    for table, rows, model in zip(prepared.tables, prepared.arrays, models, strict=True):
        if isinstance(model, GaussianMixture) and model.shrinkage[0]:
            _warn_of_shrinkage(table.argument, *rows.shape)
    return models


def _fit_model(
    sample: Summary, samples: list[Summary], method: str, df: float | None, seed: int
) -> Model:
    """The model of `sample`, which is one of the `samples` that are compared."""
    fit = partial(_fit, sample, samples, method, df, seed)
    # Only a constant column makes a model depend on the other samples.
    return fit() if _constant_columns(sample).any() else sample.once((method, df, seed), fit)


def _constant_columns(sample: Summary) -> Mask:
    is_tiny = sample.scatter.diagonal() < 1e-280 * len(sample.rows)
    return (sample.scan.low == sample.scan.high) | is_tiny


def _fit(
    sample: Summary, samples: list[Summary], method: str, df: float | None, seed: int
) -> Model:
    if method == "nns":
        return fit_student(_capped(sample.rows), df)
    if method == "nngm" and (mixture := fit_mixture(_capped(sample.rows), seed)) is not None:
        return mixture
    n_rows = np.array([float(len(sample.rows))])
    return gaussians(sample.mean[None], _covariance(sample, samples)[None], n_rows)


def _covariance(sample: Summary, samples: list[Summary]) -> Floats:
    """The fitted covariance, where a constant column gets one row's share of the pooled range."""
    covariance = sample.scatter / len(sample.rows)
    constant = _constant_columns(sample)
    if constant.any():
        ends = [end for other in samples for end in (other.scan.low, other.scan.high)]
        covariance[constant] = covariance[:, constant] = 0
        covariance += np.diag(constant * np.ptp(ends, axis=0) ** 2 / len(sample.rows))
    return covariance


def _capped(rows: Floats) -> Floats:
    if len(rows) <= _MAX_FITTED_ROWS:
        return rows
    # Not a stride, which could fall in step with a period of the rows.
    return rows[np.random.default_rng(0).choice(len(rows), _MAX_FITTED_ROWS, replace=False)]


def _warn_of_shrinkage(argument: str, n_rows: int, dim: int) -> None:
    cause, remedy = (
        (f"has only {n_rows} distinct rows for {dim} columns", "use more rows or n_components")
        if has_few_rows(n_rows, dim)
        else ("has a singular covariance", "look for collinear columns or extreme outliers")
    )
    warn(
        UnreliableEstimateWarning(
            f"{argument} {cause}, so its model was fitted with shrinkage and the estimate is "
            f"unreliable; {remedy}"
        )
    )
