"""The conditional model: one column's mean and spread, given other columns.

Both are sums of terms (`terms`), drawn from what the inputs offer (`predictors`) by forward
selection (`selection`). `directions` finds sums of many columns to take curves of, and `levels`
handles categories of many levels. `fitting` puts these together, and `model` is what remains,
in the plain records of `stored`.
"""

from nnklcpp._models.conditional.fitting import ConditionalFit, fit_conditional
from nnklcpp._models.conditional.model import ConditionalModel
from nnklcpp._models.conditional.predictors import Predictors, curves_of, evidence, threshold

__all__ = [
    "ConditionalFit",
    "ConditionalModel",
    "Predictors",
    "curves_of",
    "evidence",
    "fit_conditional",
    "threshold",
]
