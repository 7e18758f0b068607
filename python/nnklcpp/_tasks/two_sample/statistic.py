"""The test's statistic under the observed labels and under random ones."""

import numpy as np
from scipy.special import logsumexp

from nnklcpp._permutation.events import MISSING, VALUE, find_events, log_mean_ratio
from nnklcpp._permutation.features import reciprocal_spread, unit_features
from nnklcpp._permutation.graph import build_graph, label_sums
from nnklcpp._permutation.labels import Labels
from nnklcpp._permutation.pool import Pool
from nnklcpp._permutation.resampling import break_ties, resample, standardised
from nnklcpp._runtime.types import Floats, Singles

COMPONENTS = ("neighbours", "density", "means", "one_mean", "one_covariance", "levels", "one_event")
# Means get a head start in the soft maximum: the maxima over columns have longer tails under the
# null, and would crowd out the commonest kind of change.
_HEAD_STARTS = np.array([name == "means" for name in COMPONENTS], dtype=float)
# What each kind of event weighs in "one_event". Other components see tails as well.
_EVENT_WEIGHTS = np.array([2, 1, 1, 0.2, 0, 0, 0])
# Products of columns are quadratic in number. Beyond this, only the edges see correlation.
_MOST_PAIRED_COLUMNS = 50


def joint_statistics(
    pool: Pool, labels: Labels, n_resamples: int, k: int | None, *, threads: int, progress: bool
) -> tuple[Floats, Floats, int]:
    """Each labelling's statistic, the `COMPONENTS` whose soft maximum it is, and the graph's k."""
    masses, generator = labels.masses, pool.generator
    scores = pool.scores(masses, pool.columns)
    graph = build_graph(scores, masses, k, threads)
    if labels.times is not None and labels.lags is not None:
        graph.unlink_close_in_time(labels.times, labels.lags)
    scores = labels.bounded(scores)
    # With weights or blocks, neighbourhoods tell how a sample was drawn, so the centre stands in.
    is_exact = labels.unit_of is None
    radii = graph.log_radii[graph.point_of] if is_exact else np.linalg.norm(scores, axis=1)
    features = unit_features([radii, *scores.T], masses)
    width = features.shape[1]
    band = width if scores.shape[1] <= _MOST_PAIRED_COLUMNS else 1
    product_scales = _product_scales(features, masses, band)
    del scores

    ranks = [pool.ranks[j] for j in pool.columns]
    events = find_events(ranks, labels, generator, smooth=False)
    has_kind = events.counts(len(ranks)) > 0
    weights = events.weights(has_kind * _EVENT_WEIGHTS / np.maximum(has_kind.sum(axis=0), 1))
    is_category = np.array([own.is_category for own in ranks])
    is_level = is_category[events.columns] & np.isin(events.kinds, (VALUE, MISSING))

    def components(numbers: slice) -> Floats:
        drawn = labels.draw(numbers, generator, threads)
        sums = np.abs(label_sums(drawn, threads, features=features, band=band))
        means, deviations = sums[:, 2 : 1 + width], events.deviations(drawn)
        return np.column_stack(
            [
                graph.agreement(drawn, threads),
                sums[:, 1],
                np.linalg.norm(means, axis=1),
                means.max(axis=1),
                (sums[:, 1 + width :] * product_scales).max(axis=1),
                np.linalg.norm(deviations[is_level], axis=0),
                log_mean_ratio(events.log_ratios(deviations), weights),
            ]
        )

    k = graph.neighbours.shape[1]
    work = k + width * band
    values = resample(
        components, n_resamples, len(masses), work, threads=threads, progress=progress
    )
    size = float(np.linalg.norm(labels.observed))
    units = np.array([size**2 / len(masses), size, size, size, size, 1])
    values[:, :-1] = standardised(
        values[:, :-1], units
    )  # the last is on the scale of -log p already
    return break_ties(logsumexp(values + _HEAD_STARTS, axis=1), generator), values, k


def _product_scales(features: Singles, masses: Floats, band: int) -> Floats:
    """For each product of two features, one over its spread; 0 for those with the radius."""
    values = features.astype(np.float64)
    if band == 1:
        scales = reciprocal_spread(masses @ values**4 - (masses @ values**2) ** 2)
    else:
        means = (values.T * masses) @ values
        values **= 2
        scales = reciprocal_spread((values.T * masses) @ values - means**2)[np.triu_indices(band)]
    scales[:band] = 0
    return scales
