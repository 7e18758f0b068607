"""The density of one column given others, at the rows that it was fitted to.

It has three parts: the conditional model's mean and spread, the shape of the residuals from their
spacings, and whatever dependence the residuals keep, from boxes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from nnklcpp._estimators.information.pair import pair_terms
from nnklcpp._estimators.information.ranked import RankedColumn, RowMasses
from nnklcpp._estimators.information.rows import Variable, WeightedRows
from nnklcpp._models.conditional import (
    ConditionalFit,
    Predictors,
    curves_of,
    evidence,
    fit_conditional,
    threshold,
)
from nnklcpp._models.maps import column_log_density
from nnklcpp._runtime.types import Floats, Singles

SCORE_TEST_CURVES = 6
# Boxes are noisier than a regression, so they are asked only on a thousand times the evidence.
_LEFTOVER_CAUTION = 1000


class Inputs(NamedTuple):
    """Columns to predict from, in both of their `Forms`. These are one object if all are normal."""

    normal: Predictors
    raw: Predictors

    @classmethod
    def of(cls, variables: Sequence[Variable], rows: WeightedRows) -> "Inputs":
        normal = np.empty((len(rows), len(variables)))
        raw = np.empty_like(normal)
        categories = [j for j, variable in enumerate(variables) if variable.is_category]
        for j, (values, _, is_category) in enumerate(variables):
            normal[:, j], raw[:, j] = (values, values) if is_category else rows.forms(values)
        in_normal_form = Predictors(normal, categories, rows.weights)
        if np.array_equal(normal, raw):
            return cls(in_normal_form, in_normal_form)
        return cls(in_normal_form, Predictors(raw, categories, rows.weights))


class Form(NamedTuple):
    """A target in one of its forms, and the inputs in the same."""

    target: Floats
    predictors: Predictors
    log_jacobian: Floats  # turns a log density of this form into one of the normal form


class FormFit(NamedTuple):
    form: Form
    fit: ConditionalFit


def forms_of(target: Floats, inputs: Inputs, rows: WeightedRows) -> list[Form]:
    """The normal form and, where it differs, the raw one; the more promising comes first."""
    forms = rows.forms(target)
    normal = Form(forms.normal, inputs.normal, np.zeros(len(rows)))
    if forms.is_normal:
        has_one_form = inputs.raw is inputs.normal
        return [normal] if has_one_form else [normal, normal._replace(predictors=inputs.raw)]
    log_jacobian = log_normal(forms.normal) - column_log_density(forms.raw, rows.uneven_weights)
    raw = Form(forms.raw, inputs.raw, log_jacobian)
    # Beside normal inputs, a target is more often a curve plus noise than a transformed normal.
    return [raw, normal] if inputs.raw is inputs.normal else [normal, raw]


def fit_best_form(
    forms: list[Form], columns: Sequence[int], rows: WeightedRows, start: FormFit | None = None
) -> FormFit:
    """The fit with the highest likelihood, were its errors normal. It may grow from `start`."""
    fits = []
    for form in forms:
        smaller = start.fit if start is not None and start.form is form else None
        fit = fit_conditional(form.target, form.predictors, columns, start=smaller)
        fits.append(FormFit(form, fit))
        if has_plain_errors(fit, rows):
            break  # They leave another form nothing to mend.

    def likelihood(fitted: FormFit) -> float:
        in_sample = rows.mean(fitted.form.log_jacobian - fitted.fit.log_scale)
        return in_sample - optimism(fitted.fit.parameters, rows)

    return max(fits, key=likelihood)


def has_plain_errors(fit: ConditionalFit, rows: WeightedRows) -> bool:
    """Whether the residuals are normal, and of one spread."""
    return fit.spread_terms.parameters == 1 and rows.forms(fit.residuals).is_normal


def log_density(fitted: FormFit, rows: WeightedRows) -> Floats:
    """Of the target's normal form, if the residuals are independent of the inputs."""
    form, fit = fitted
    residuals = fit.residuals
    if rows.forms(residuals).is_normal:
        shape = log_normal(residuals)
    else:
        shape = column_log_density(residuals, rows.uneven_weights)
    in_sample = shape - fit.log_scale + form.log_jacobian
    return in_sample - optimism(fit.parameters - 1, rows)


def leftover(fitted: FormFit, columns: Sequence[int], rows: WeightedRows, k: int) -> Floats:
    """What to add to `log_density` for the one variable that the residuals still follow most."""
    form, fit = fitted
    candidates = list(lines_of(form.predictors, columns))
    candidates += [rows.scores(part) for part in (fit.mean, fit.log_scale) if np.ptp(part) > 1e-9]
    pulls = residual_curves(fit.residuals, rows)
    scores = [evidence(pulls, curves_of(values, SCORE_TEST_CURVES)).max() for values in candidates]
    if not candidates or max(scores) < threshold(_LEFTOVER_CAUTION * len(candidates)):
        return np.zeros(len(rows))
    masses = RowMasses.of(len(rows), rows.uneven_weights)
    followed = RankedColumn(candidates[int(np.argmax(scores))].astype(np.float64), masses)
    terms = pair_terms(RankedColumn(fit.residuals, masses), followed, k)
    return terms if rows.mean(terms) > 0 else np.zeros(len(rows))


def lines_of(predictors: Predictors, columns: Sequence[int]) -> Singles:
    """The columns' scores and indicators, and the numeric ones' distance from the centre."""
    lines = predictors.offered(columns).lines.values
    rows = WeightedRows(predictors.weights)
    numeric = [column for column in columns if column not in predictors.categories]
    if len(numeric) > 1:
        lines = np.vstack(
            [lines, rows.scores(np.square(predictors.inputs[:, numeric]).sum(axis=1))]
        )
    return rows.standardised(lines).astype(np.float32)


def residual_curves(residuals: Floats, rows: WeightedRows) -> Singles:
    """Weighted curves of the residuals for score tests. The first two see means and spreads."""
    curves = rows.standardised(curves_of(rows.scores(residuals), SCORE_TEST_CURVES))
    return (curves * rows.weights).astype(np.float32)


def optimism(parameters: float, rows: WeightedRows) -> float:
    """What fitting adds to a mean log likelihood; exact for normal errors."""
    return float(np.log(rows.size / 2) - digamma(max(rows.size - parameters, 1) / 2)) / 2


def log_normal(values: Floats) -> Floats:
    return np.asarray(-(values**2 + np.log(2 * np.pi)) / 2)
