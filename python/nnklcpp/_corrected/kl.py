"""The corrected KL estimate, as a fit and then terms for any rows."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nnklcpp._cluster import map_rows
from nnklcpp._corrected.densities import Densities, DensityReader, fit_densities
from nnklcpp._corrected.folds import thin
from nnklcpp._parallel import chunks
from nnklcpp._prepare import Prepared
from nnklcpp._search import nearest
from nnklcpp._settings import Estimate, Settings
from nnklcpp._types import Floats, Indices

_CHECKED_ROWS = 500


@dataclass(frozen=True, eq=False)
class KLFit:
    """All that the terms need. It pickles, so they can be computed anywhere."""

    densities: Densities
    twins: Indices | None
    k: int
    distrust: float
    plain: float
    diagnostics: dict[str, Any]


def corrected_estimate(prepared: Prepared, settings: Settings) -> Estimate:
    """Estimate KL by "corrected"."""
    fit = fit_kl(prepared, settings)
    terms = map_rows(partial(kl_terms, fit), len(prepared.samples[0]), settings)
    return Estimate(terms, fit.diagnostics)


def fit_kl(prepared: Prepared, settings: Settings) -> KLFit:
    """Fit and check the models, on a bounded number of rows."""
    twins, k = prepared.twins(0, 1), settings.neighbours
    ids = None if twins is None else [prepared.records(sample).ids for sample in (0, 1)]
    densities = fit_densities(prepared.samples, ids)
    checked = thin(densities.orders[0], _CHECKED_ROWS)
    log_mass = DensityReader(densities, 0, k, settings.threads).read(0, checked).log_mass
    orders = np.arange(1, k + 1)
    spread = float(log_mass.std() / np.sqrt(np.mean(_trigamma(np.maximum.outer(orders, orders)))))
    distrust = float(np.clip((spread - 1.1) / 0.33, 0, 1))
    plain = _balanced(densities, twins, min(k, 3), settings.threads) if distrust else 0.0
    diagnostics = densities.diagnostics | {"mass_spread": spread, "distrust": distrust}
    return KLFit(densities, twins, k, distrust, plain, diagnostics)


def kl_terms(fit: KLFit, rows: slice, *, threads: int = 1, progress: bool = False) -> Floats:
    """log(p_x / p_y) at a slice of the prepared rows of x."""
    own, other = (DensityReader(fit.densities, sample, fit.k, threads) for sample in (0, 1))
    wanted = np.arange(*rows.indices(len(fit.densities.points[0])))
    terms, seconds = np.empty(len(wanted)), own.seconds_each + other.seconds_each
    for chunk in chunks(len(wanted), threads, seconds, progress=progress):
        at = wanted[chunk]
        terms[chunk] = own.read(0, at).log_density - other.read(0, at, fit.twins).log_density
    return (1 - fit.distrust) * terms + fit.distrust * fit.plain


def _trigamma(orders: Indices) -> Floats:
    return np.pi**2 / 6 - np.append(0, np.cumsum(1 / np.arange(1, orders.max()) ** 2))[orders - 1]


def _balanced(densities: Densities, twins: Indices | None, k: int, threads: int) -> float:
    """Eq. 3 over equal-sized parts, so that the two samples' biases cancel."""
    x, y = densities.points
    size, values = min(len(x), len(y)), []
    xs, ys = (
        [order[i :: len(order) // size][:size] for i in range(min(len(order) // size, 8))]
        for order in densities.orders
    )
    for a in xs:
        own = nearest(x[a], x[a], k, leave_out=np.arange(size), threads=threads)[0]
        for b in ys:
            position = np.full(len(y) + 1, -1)
            position[b] = np.arange(size)
            left_out = np.full(size, -1) if twins is None else position[twins[a]]
            other = nearest(y[b], x[a], k, leave_out=left_out, threads=threads)[0]
            log_ratio = np.log(np.maximum(other, 1e-32) / np.maximum(own, 1e-32)).mean()
            log_counts = np.log((size - (left_out >= 0)) / (size - 1)).mean()
            values.append(x.shape[1] / 2 * log_ratio + log_counts)
    return float(np.mean(values))
