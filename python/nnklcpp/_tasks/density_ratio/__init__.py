"""The density ratio as a function of any rows, and the importance weights that it gives.

`estimator` needs scikit-learn, so it is imported on first use.
"""

from nnklcpp._tasks.density_ratio.weights import ImportanceWeights, importance_weights

__all__ = ["ImportanceWeights", "importance_weights"]
