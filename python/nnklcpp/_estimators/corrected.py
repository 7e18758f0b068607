"""The default estimate of KL: the mean of a fitted log ratio, corrected for the fit's own noise.

KL is the mean of r = log(p_x / p_y) over x, and `ratio_fit` fits r with classifiers. Out of fold, a
classifier tells less than the truth, by its own noise; in sample it tells more. The gap between the
two measures that noise, as in Efron's estimate of optimism:

    KL = mean_x(out of fold) + 0.6 [mean_x(gap) - mean_y(gap)],    gap = in sample - out of fold

A classifier cannot measure odds beyond the number of y's rows. As KL nears that limit, the estimate
passes over to one from densities, `ball_masses`. docs/reference/corrected.md has the whole method.

Reference: Efron, "How biased is the apparent error rate of a prediction rule?", JASA, 1986.
"""

from collections.abc import Iterator
from math import nan
from typing import Any

import numpy as np

from nnklcpp._estimators.ball_masses import fit_ball_masses
from nnklcpp._estimators.overlap import warn_of_poor_overlap
from nnklcpp._estimators.ratio_fit import fit_log_ratio
from nnklcpp._models.design_effects import DesignEffects
from nnklcpp._preprocess import Prepared, Sample
from nnklcpp._preprocess.checks import (
    NEGLIGIBLE_PRIOR,
    rows_needed,
    warn_of_unreliable_rows,
)
from nnklcpp._runtime.cluster import map_rows
from nnklcpp._runtime.settings import ClassEstimate, Estimate, Settings
from nnklcpp._runtime.types import Floats

# A Bayesian fit's out-of-fold KL is short by half of the two samples' gaps. Ours are shrunk
# further, so that equal distributions give zero, and they fall short by a fifth more.
SHORTFALL_PER_GAP = 0.6
_REACH_NATS = 3.0  # Ball masses begin to take over this far below the log of y's rows,
_LEAST_FAR_NATS = 3.5  # but never below this KL,
_TAKEOVER_NATS = 1.5  # and have taken over this much higher.
_MISFIT_SPREAD = 1.3  # `mass_spread` is within a tenth of 1 where the model of x is right
_DISAGREEMENT_NATS = 1.0  # more than the two readings differ by chance

_FEWEST_THINNED = 5  # times the rows that a covariance needs

# The diagnostics of an estimate that counting alone gave.
NOTHING_FITTED = {
    "warped": False,
    "components": 0,
    "model_slope": 0.0,
    "residual_score": nan,
    "unexplained_score": 0.0,
    "experts": {},
    "correction": 0.0,
    "smooth_value": nan,
    "ball_mass_value": nan,
    "ball_mass_weight": 0.0,
    "mass_spread": nan,
}


def corrected_estimate(prepared: Prepared, settings: Settings) -> Estimate:
    """A term at each point of x, whose mean estimates KL."""
    warn_of_unreliable_rows(prepared)
    x, y = prepared.samples
    fit = fit_log_ratio(prepared, settings)
    corrections = SHORTFALL_PER_GAP * (fit.at_x.gap - y.mean(fit.at_y.gap))
    terms = fit.at_x.out_of_fold + corrections
    correction = x.mean(corrections)
    value = x.mean(terms)
    y_size = y.size if fit.effects is None else y.size / fit.effects.samples[1]
    weight = float(ball_mass_weight(value * fit.classified_share, y_size))
    diagnostics = fit.diagnostics | {
        "correction": correction,
        "smooth_value": value,
        "ball_mass_value": nan,
        "ball_mass_weight": weight,
        "mass_spread": nan,
    }
    is_too_thin = False
    if weight:
        if fit.effects is None:
            by_mass, spread = _by_ball_masses(x, y, settings)
        else:  # Neighbours must be independent rows. Those few then move the terms of all.
            few_x, few_y = _thinned(prepared.samples, fit.effects)
            by_mass, spread = _by_ball_masses(few_x, few_y, settings)
            by_mass = terms + (few_x.mean(by_mass) - value)
        is_too_thin = spread > _MISFIT_SPREAD and x.mean(by_mass) < value - _DISAGREEMENT_NATS
        if is_too_thin:
            weight = 0.0  # The balls have smoothed over a shape of x that the classifiers saw.
        terms += weight * (by_mass - terms)
        diagnostics |= {
            "ball_mass_value": x.mean(by_mass),
            "ball_mass_weight": weight,
            "mass_spread": spread,
        }
    warn_of_poor_overlap(prepared, fit, is_too_thin=is_too_thin)
    return Estimate(terms, diagnostics, correction, fit.unexplained_score)


def _by_ball_masses(x: Sample, y: Sample, settings: Settings) -> tuple[Floats, float]:
    """The log ratio at the points of x, and the `mass_spread`."""
    masses = fit_ball_masses(x, y, settings.neighbours, settings.threads)
    return map_rows(masses, len(x.points), settings), masses.spread()


def _thinned(samples: list[Sample], effects: DesignEffects) -> Iterator[Sample]:
    for at, sample in enumerate(samples):
        if sample.units is None:
            yield sample
            continue
        dim = sample.points.shape[1]
        rows = effects.independent_rows(at, sample.units, _FEWEST_THINNED * rows_needed(dim))
        yield sample.select(rows, list(range(dim)))


def ball_mass_weight(value: Any, size: float | Floats) -> Any:
    """The ball masses' share in a KL, which rises as it outruns what `size` rows of y show."""
    start = np.maximum(np.log(size) - _REACH_NATS, _LEAST_FAR_NATS)
    return np.minimum(np.maximum((value - start) / _TAKEOVER_NATS, 0.0), 1.0)


def corrected_ratios(prepared: Prepared, priors: Floats, settings: Settings) -> ClassEstimate:
    """The log ratio at each sample's points, as `CrossFitted.side_by_side` gives it."""
    warn_of_unreliable_rows(prepared, np.flatnonzero(priors > NEGLIGIBLE_PRIOR))
    fit = fit_log_ratio(prepared, settings)
    ratios = [fit.at_x.side_by_side(), fit.at_y.side_by_side()]
    return ClassEstimate(ratios, fit.diagnostics, unexplained_score=fit.unexplained_score)
