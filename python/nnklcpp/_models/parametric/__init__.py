"""The rough parametric models that local metrics are built from.

To the core a model is two functions: its log density, and its Hessian over its density.
"""

from nnklcpp._models.parametric.densities import GaussianMixture, Model, StudentMixture, pool
from nnklcpp._models.parametric.fit import MODEL_METHODS, fit_models

__all__ = [
    "MODEL_METHODS",
    "GaussianMixture",
    "Model",
    "StudentMixture",
    "fit_models",
    "pool",
]
