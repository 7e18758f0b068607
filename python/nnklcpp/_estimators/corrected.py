"""The corrected KL estimate, as a fit and then terms for any rows.

Two readings of the log density ratio fail in different ways. The smooth one can miss structure,
and then it is too low. The one from ball masses sees any structure that neighbours resolve, but it
is noisier, and biased where rows lie near thin sets. So the estimate starts from the first, and
moves up towards the second as far as there is evidence that something was missed.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nnklcpp._models.densities import Densities, DensityReader, fit_densities, mass_spread
from nnklcpp._models.folds import thin
from nnklcpp._models.ratio import SmoothRatio, fit_ratio
from nnklcpp._models.residuals import Agreement, Residuals
from nnklcpp._preprocess import Prepared
from nnklcpp._preprocess.checks import warn_of_poor_overlap, warn_of_unreliable_rows
from nnklcpp._runtime.cluster import map_rows
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.settings import Estimate, Settings
from nnklcpp._runtime.types import Floats, Indices

_PROBED_ROWS = 4000
_SLOPES = (0.1, 0.6)  # the mixtures' slopes between which the ball masses gain their full weight
_SIGNIFICANT = 2.0
# The missing divergence is half the variance of the missing logit, and neighbours are taken to
# share at least a quarter of that variance.
_MISSING_PER_COVARIANCE = 2.0


@dataclass(frozen=True, eq=False)
class KLFit:
    """All that the terms need. It pickles, so they can be computed anywhere.

    Attributes
    ----------
    densities, twins, k
        What the ball masses are read from.
    smooth, by_mass
        The two readings at each row of x. The second is NaN where it has not been taken yet.
    weight
        The share of the second in a term.
    diagnostics
        What was chosen and how well it fitted, in plain Python values.
    """

    densities: Densities
    twins: Indices | None
    k: int
    smooth: Floats
    by_mass: Floats
    weight: float
    diagnostics: dict[str, Any]


def corrected_estimate(prepared: Prepared, settings: Settings) -> Estimate:
    """Estimate KL by "corrected"."""
    fit = fit_kl(prepared, settings)
    terms = map_rows(partial(kl_terms, fit), len(prepared.arrays[0]), settings)
    return Estimate(terms, fit.diagnostics)


def fit_kl(prepared: Prepared, settings: Settings) -> KLFit:
    """Fit both readings and weigh them, with searches from a bounded number of rows."""
    warn_of_unreliable_rows(prepared)
    twins, k, threads = prepared.twins(0, 1), settings.neighbours, settings.threads
    ids = None if twins is None else [np.asarray(each.units) for each in prepared.samples]
    densities = fit_densities(
        prepared.arrays, ids, [each.weights for each in prepared.samples], threads
    )
    ratio, agreement = _check(fit_ratio(prepared.arrays, densities, threads, ids), threads)
    warn_of_poor_overlap(prepared, *ratio.seen)

    probed, by_mass = thin(densities.orders[0], _PROBED_ROWS), np.full(len(ratio.seen[0]), np.nan)
    by_mass[probed], log_mass = _read_masses(densities, twins, k, probed, threads)
    smooth_value, excess = (
        float(ratio.seen[0].mean()),
        float((by_mass - ratio.seen[0])[probed].mean()),
    )
    weight = mass_weight(ratio, agreement, excess)
    diagnostics = densities.diagnostics | {
        "mass_spread": mass_spread(log_mass, k),
        "smooth_value": smooth_value,
        "ball_mass_value": smooth_value + excess,
        "ball_mass_weight": weight,
        "model_slope": ratio.model_slope,
        "cuts": 0,
        "plane": ratio.has_plane,
        "residual_score": agreement.score,
    }
    return KLFit(densities, twins, k, ratio.seen[0], by_mass, weight, diagnostics)


def _check(ratio: SmoothRatio, threads: int) -> tuple[SmoothRatio, Agreement]:
    """The ratio, with a plane if its residuals call for one, and what they still show."""
    (own, other), n = ratio.densities.orders, len(ratio.seen[0])
    checked = np.concatenate([thin(at, max(2000, len(at) // 25)) for at in (own, other + n)])
    residuals = Residuals(ratio.scores.astype(np.float64), ratio.labels, checked, threads)
    if ratio.scores.shape[1] > 1 and residuals.agreement(ratio.logits).score > 1:
        ratio = ratio.with_plane(residuals.plane(ratio.logits), threads)
    return ratio, residuals.agreement(ratio.logits)


def kl_terms(fit: KLFit, rows: slice, *, threads: int = 1, progress: bool = False) -> Floats:
    """log(p_x / p_y) at a slice of the prepared rows of x."""
    if not fit.weight:
        return fit.smooth[rows]
    by_mass = fit.by_mass[rows].copy()
    if (unread := np.isnan(by_mass)).any():
        at = np.arange(*rows.indices(len(fit.smooth)))[unread]
        by_mass[unread] = _read_masses(fit.densities, fit.twins, fit.k, at, threads, progress)[0]
    return (1 - fit.weight) * fit.smooth[rows] + fit.weight * by_mass


def mass_weight(ratio: SmoothRatio, agreement: Agreement, excess: float) -> float:
    """How much to believe of the `excess` of the ball masses' value over the smooth one."""
    if not excess > 0:
        return 0.0
    # The mixtures' log ratio is noisy, so the regression keeps only a part of what they know.
    by_model = (ratio.model_slope - _SLOPES[0]) / (_SLOPES[1] - _SLOPES[0])
    score, covariance = agreement
    beyond_chance = covariance * (1 - (_SIGNIFICANT / max(score, _SIGNIFICANT)) ** 2)
    return min(max(0.0, by_model, _MISSING_PER_COVARIANCE * beyond_chance / excess), 1.0)


def _read_masses(
    densities: Densities,
    twins: Indices | None,
    k: int,
    rows: Indices,
    threads: int,
    progress: bool = False,
) -> tuple[Floats, Floats]:
    """The log ratio from ball masses at `rows` of x, and the log masses under x's own model."""
    own, other = (DensityReader(densities, sample, k, threads) for sample in (0, 1))
    log_ratio, log_mass = np.empty((2, len(rows)))
    seconds = own.seconds_each + other.seconds_each
    for chunk in chunks(len(rows), threads, seconds, progress=progress):
        reading = own.read(0, rows[chunk])
        log_ratio[chunk] = reading.log_density - other.read(0, rows[chunk], twins).log_density
        log_mass[chunk] = reading.log_mass
    return log_ratio, log_mass
