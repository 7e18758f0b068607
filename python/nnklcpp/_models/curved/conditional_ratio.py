"""The log ratio of two samples' densities of one bent column, given the columns that bend it.

The pooled mean is taken out first. Each sample's model then holds only what sets it apart, so equal
samples give next to nothing, and neither model is asked to extrapolate the whole curve.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnklcpp._models.conditional import ConditionalModel, Predictors, fit_conditional
from nnklcpp._models.curved.triangular import Bend, Straightened
from nnklcpp._models.folds import CrossFitted, slices_of
from nnklcpp._runtime.types import Floats

# Both densities get this share of a wide Cauchy one. A row that the models miss then adds less than
# 20 nats, while normal tails still extrapolate far beyond the rows.
_LOG_OUTLIER_SHARE = np.log(2e-7)


class ConditionalRatio(NamedTuple):
    column: int
    x_model: ConditionalModel
    y_model: ConditionalModel

    def __call__(self, rows: Straightened) -> Floats:
        errors = rows.errors[:, self.column]
        at_x = self.x_model.log_density(rows.along_axes, errors)
        at_y = self.y_model.log_density(rows.along_axes, errors)
        return _tempered_ratio(at_x, at_y, rows, self.column)


def fit_conditional_ratio(
    rows: Straightened, bend: Bend, samples: Sequence[Predictors]
) -> tuple[ConditionalRatio, CrossFitted]:
    """The ratio, and its values at the `rows`. Those are the two `samples`, stacked."""
    errors = rows.errors[:, bend.column]
    parts = slices_of([len(sample.inputs) for sample in samples])
    models = []
    in_sample = []
    out_of_fold = []
    for part, sample in zip(parts, samples, strict=True):
        fit = fit_conditional(errors[part], sample, bend.inputs, all_lines=False)
        models.append(fit.model)
        in_sample.append(fit.model.log_density(rows.along_axes, errors))
        out_of_fold.append(in_sample[-1].copy())
        out_of_fold[-1][part] = fit.held_out_log_density
    values = CrossFitted(
        _tempered_ratio(out_of_fold[0], out_of_fold[1], rows, bend.column),
        _tempered_ratio(in_sample[0], in_sample[1], rows, bend.column),
    )
    return ConditionalRatio(bend.column, *models), values


def _tempered_ratio(at_x: Floats, at_y: Floats, rows: Straightened, column: int) -> Floats:
    log_scale = rows.log_scales[:, column]
    residuals = rows.errors[:, column] * np.exp(-log_scale)
    floor = _LOG_OUTLIER_SHARE - np.log(np.pi * (1 + residuals**2)) - log_scale
    return np.asarray(np.logaddexp(at_x, floor) - np.logaddexp(at_y, floor))
