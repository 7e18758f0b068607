"""The Gaussian plug-in estimator, Eq. 2."""

import numpy as np

from nnklcpp._estimators.sample_models import fit_models
from nnklcpp._models.parametric import GaussianMixture, pool
from nnklcpp._models.parametric.gaussian import gaussians
from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.settings import ClassEstimate, Estimate, ModelFamily, Settings
from nnklcpp._runtime.types import Floats, Indices


def gaussian_estimate(prepared: Prepared, settings: Settings) -> Estimate:
    """The fitted log density ratio at x's points. Under maximum likelihood its mean is Eq. 2."""
    own, other = fit_models(prepared, ModelFamily.GAUSSIAN, settings)
    x = prepared.samples[0].points
    assert isinstance(own, GaussianMixture) and isinstance(other, GaussianMixture)
    terms = own.log_density(x) - other.log_density(x)
    return Estimate(terms, {"models": [own.describe(), other.describe()]})


def kl_of_moments(means: Floats, covariances: Floats, sizes: Indices, pairs: Indices) -> Floats:
    """The same mean, for many samples. A row of `pairs` holds the numbers of an x and its y."""
    fit = gaussians(means, covariances, sizes)
    x, y = pairs.T
    gaps = means[x] - means[y]
    traces = np.einsum("cij,cij->c", fit.precisions[y] - fit.precisions[x], covariances[x])
    distances = np.einsum("ci,cij,cj->c", gaps, fit.precisions[y], gaps)
    return np.asarray((traces + distances) / 2 + fit.log_weights[x] - fit.log_weights[y])


def gaussian_class_estimate(
    prepared: Prepared, priors: Floats, settings: Settings
) -> ClassEstimate:
    """The log ratio to the mixture, under one Gaussian a class. Its mean has no closed form."""
    models = fit_models(prepared, ModelFamily.GAUSSIAN, settings)
    mixture, terms = pool(models, priors), []
    for sample, model in zip(prepared.samples, models, strict=True):
        assert isinstance(model, GaussianMixture) and isinstance(mixture, GaussianMixture)
        terms.append(model.log_density(sample.points) - mixture.log_density(sample.points))
    return ClassEstimate(terms, {"models": [model.describe() for model in models]})
