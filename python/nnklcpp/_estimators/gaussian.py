"""The Gaussian plug-in estimator, Eq. 2."""

from nnklcpp._estimators.sample_models import fit_models
from nnklcpp._models.parametric import GaussianMixture, pool
from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.settings import ClassEstimate, Estimate, ModelFamily, Settings
from nnklcpp._runtime.types import Floats


def gaussian_estimate(prepared: Prepared, settings: Settings) -> Estimate:
    """The fitted log density ratio at x's points. Under maximum likelihood its mean is Eq. 2."""
    own, other = fit_models(prepared, ModelFamily.GAUSSIAN, settings)
    x = prepared.samples[0].points
    assert isinstance(own, GaussianMixture) and isinstance(other, GaussianMixture)
    terms = own.log_density(x) - other.log_density(x)
    return Estimate(terms, {"models": [own.describe(), other.describe()]})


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
