"""The parametric model of each prepared sample, for the paper's metrics and its plug-in."""

from functools import partial

import numpy as np

from nnklcpp._models.parametric import GaussianMixture, Model
from nnklcpp._models.parametric.gaussian import gaussians, has_few_rows
from nnklcpp._models.parametric.mixture import fit_mixture
from nnklcpp._models.parametric.student import fit_student
from nnklcpp._preprocess import Prepared, Sample
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.settings import ModelFamily, Settings
from nnklcpp._runtime.types import Floats, Mask
from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.summary import Summary
from nnklcpp._tables.weights import resample

_MAX_FITTED_ROWS = 20_000  # for iterative fits: the models need only be rough
_LEAST_VARIANCE = 1e-280  # below it, a precision would overflow in the metric


def metric_models(prepared: Prepared, settings: Settings) -> list[Model]:
    """The models from which the method builds its local metric; none if it is Euclidean."""
    if settings.metric_model is None:
        return []
    return fit_models(prepared, settings.metric_model, settings)


def fit_models(prepared: Prepared, family: ModelFamily, settings: Settings) -> list[Model]:
    """A model of each sample, with a warning for any that the rows do not pin down."""
    seed = int(make_generator(settings.rng).integers(2**32)) if family is ModelFamily.MIXTURE else 0
    models = []
    for table, sample in zip(prepared.tables, prepared.samples, strict=True):
        fit = partial(_fit, sample, prepared.samples, family, settings.df, seed)
        # Only a constant column makes a model depend on the other samples.
        is_reusable = not _constant_columns(sample.summary).any()
        model = sample.once((family, settings.df, seed), fit) if is_reusable else fit()
        if isinstance(model, GaussianMixture) and model.shrinkage[0]:
            _warn_of_shrinkage(table.argument, round(sample.size), sample.points.shape[1])
        models.append(model)
    return models


def _constant_columns(summary: Summary) -> Mask:
    is_tiny = summary.scatter.diagonal() < _LEAST_VARIANCE * len(summary.rows)
    return summary.is_constant | is_tiny


def _fit(
    sample: Sample, samples: list[Sample], family: ModelFamily, df: float | None, seed: int
) -> Model:
    """The model of `sample`, which is one of the `samples` that are compared."""
    if family is ModelFamily.STUDENT:
        return fit_student(_fitted_rows(sample), df)
    if family is ModelFamily.MIXTURE:
        mixture = fit_mixture(_fitted_rows(sample), seed)
        if mixture is not None:
            return mixture
    mean, covariance = _moments(sample)
    constant = _constant_columns(sample.summary)
    if constant.any():  # Such a column gets one row's share of the pooled range.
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
    """Equally weighted rows of the sample's distribution."""
    count = len(sample.points)
    if sample.weights is not None:
        return sample.points[resample(sample.weights, min(count, _MAX_FITTED_ROWS))]
    if count <= _MAX_FITTED_ROWS:
        return sample.points
    # Not a stride, which could fall in step with a period of the rows.
    return sample.points[np.random.default_rng(0).choice(count, _MAX_FITTED_ROWS, replace=False)]


def _warn_of_shrinkage(argument: str, n_rows: int, dim: int) -> None:
    if has_few_rows(n_rows, dim):
        cause = f"has only {n_rows} distinct rows for {dim} columns"
        remedy = "use more rows or n_components"
    else:
        cause = "has a singular covariance"
        remedy = "look for collinear columns or extreme outliers"
    warn(
        f"{argument} {cause}, so its model was fitted with shrinkage and the estimate is "
        f"unreliable; {remedy}"
    )
