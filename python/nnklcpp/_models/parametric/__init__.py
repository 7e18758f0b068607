"""The rough parametric models that local metrics are built from.

To the core a model is two functions: its log density, and its Hessian over its density.
"""

from nnklcpp._models.parametric.densities import GaussianMixture, Model, StudentMixture, pool

__all__ = ["GaussianMixture", "Model", "StudentMixture", "pool"]
