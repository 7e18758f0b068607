"""The Gaussian plug-in estimator, Eq. 2."""

import numpy as np

from nnklcpp._models.parametric import GaussianMixture, fit_models
from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.settings import Estimate, Settings


def gaussian_estimate(prepared: Prepared, settings: Settings) -> Estimate:
    """The fitted log density ratio at x's rows. Under maximum likelihood its mean is Eq. 2."""
    x = prepared.arrays[0]
    models = fit_models(prepared, "nng", None, settings.rng)
    terms = np.zeros(len(x))
    for sign, model in zip((1, -1), models, strict=True):
        assert isinstance(model, GaussianMixture)
        terms += sign * model.log_density(x)
    return Estimate(terms, {"models": [model.describe() for model in models]})
