"""Which model each method fits to a prepared sample."""

from functools import partial

import numpy as np

from nnklcpp._models.parametric.densities import GaussianMixture, Model
from nnklcpp._models.parametric.gaussian import gaussians, has_few_rows
from nnklcpp._models.parametric.mixture import fit_mixture
from nnklcpp._models.parametric.student import fit_student
from nnklcpp._preprocess import Prepared, Sample
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.types import Floats, Mask, Seed
from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.summary import Summary
from nnklcpp._tables.weights import resample

MODEL_METHODS = ("nng", "nns", "nngm")
# Iterative fits see at most this many rows: the models need only be rough.
_MAX_FITTED_ROWS = 20_000


def fit_models(prepared: Prepared, method: str, df: float | None, rng: Seed) -> list[Model]:
    """A model of each sample, with a warning for any that the rows do not pin down."""
    seed = int(make_generator(rng).integers(2**32)) if method == "nngm" else 0
    models = [_fit_model(s, prepared.samples, method, df, seed) for s in prepared.samples]
    for table, sample, model in zip(prepared.tables, prepared.samples, models, strict=True):
        if isinstance(model, GaussianMixture) and model.shrinkage[0]:
            _warn_of_shrinkage(table.argument, round(sample.size), sample.points.shape[1])
    return models


def _fit_model(
    sample: Sample, samples: list[Sample], method: str, df: float | None, seed: int
) -> Model:
    """The model of `sample`, which is one of the `samples` that are compared."""
    fit = partial(_fit, sample, samples, method, df, seed)
    # Only a constant column makes a model depend on the other samples.
    is_shared = _constant_columns(sample.summary).any()
    return fit() if is_shared else sample.once((method, df, seed), fit)


def _constant_columns(summary: Summary) -> Mask:
    is_tiny = summary.scatter.diagonal() < 1e-280 * len(summary.rows)
    return summary.is_constant | is_tiny


def _fit(sample: Sample, samples: list[Sample], method: str, df: float | None, seed: int) -> Model:
    if method == "nns":
        return fit_student(_fitted_rows(sample), df)
    if method == "nngm" and (mixture := fit_mixture(_fitted_rows(sample), seed)) is not None:
        return mixture
    mean, covariance = _moments(sample)
    if (constant := _constant_columns(sample.summary)).any():
        # Such a column gets one row's share of the pooled range.
        ranges = np.ptp(np.concatenate([other.points for other in samples]), axis=0)
        covariance[constant] = covariance[:, constant] = 0
        covariance += np.diag(constant * ranges**2 / sample.size)
    return gaussians(mean[None], covariance[None], np.array([float(sample.size)]))


def _moments(sample: Sample) -> tuple[Floats, Floats]:
    if sample.weights is None:
        return sample.summary.mean, sample.summary.scatter / len(sample.points)
    mean = sample.masses @ sample.points
    centred = sample.points - mean
    return mean, (centred.T * sample.masses) @ centred


def _fitted_rows(sample: Sample) -> Floats:
    """Equally weighted rows of the sample's law."""
    count = len(sample.points)
    if sample.weights is None and count <= _MAX_FITTED_ROWS:
        return sample.points
    if sample.weights is None:  # Not a stride, which could fall in step with a period of the rows.
        return sample.points[
            np.random.default_rng(0).choice(count, _MAX_FITTED_ROWS, replace=False)
        ]
    return sample.points[resample(sample.weights, min(count, _MAX_FITTED_ROWS))]


def _warn_of_shrinkage(argument: str, n_rows: int, dim: int) -> None:
    cause, remedy = (
        (f"has only {n_rows} distinct rows for {dim} columns", "use more rows or n_components")
        if has_few_rows(n_rows, dim)
        else ("has a singular covariance", "look for collinear columns or extreme outliers")
    )
    warn(
        f"{argument} {cause}, so its model was fitted with shrinkage and the estimate is "
        f"unreliable; {remedy}"
    )
