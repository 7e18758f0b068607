"""The two-sample statistic: several looks at the labels, each for another kind of difference.

No single statistic is good at a shifted mean, a changed cluster and a rare value alike. So each is
standardised over the resamples, and the test takes their soft maximum, as MMD-FUSE does for kernels
(Biggs, Schrab and Gretton 2023). Neighbours are sought at several sizes in two geometries: the
ranks', which skew and outliers do not disturb, and the values', which keeps clusters apart.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nnklcpp._permutation.events import MISSING, VALUE, find_events, log_mean_ratio
from nnklcpp._permutation.features import feature_sums, reciprocal_spread, unit_features
from nnklcpp._permutation.graph import build_graph
from nnklcpp._permutation.labels import Labels
from nnklcpp._permutation.pool import Pool
from nnklcpp._permutation.regions import find_regions
from nnklcpp._permutation.resampling import resample, soft_maximum, standardised
from nnklcpp._runtime.types import Floats, Singles

# Each component's head start in the soft maximum, in standard deviations. Means change most often.
# A maximum over many regions or events has a long tail, which would crowd out the others.
HEAD_STARTS = {
    "neighbours": 0.5,
    "density": 0.0,
    "regions": 0.25,
    "one_region": -1.0,
    "means": 1.0,
    "one_mean": 0.0,
    "one_covariance": 0.0,
    "levels": 0.0,
    "one_event": -0.25,
}
_SMALL_NEIGHBOURHOODS = (4, 16)  # beside the graph's own k
_RADIUS_RANK = 8  # of the neighbour whose distance tells the density among the values
# What each kind of event weighs in "one_event". Other components see tails as well.
_EVENT_WEIGHTS = np.array([2, 1, 1, 0.2, 0, 0, 0])
# Products of columns are quadratic in number. Beyond this, only neighbours see correlation.
_MOST_PAIRED_COLUMNS = 50


class Evidence(NamedTuple):
    """Each component's score under each labelling, the observed one first; and the graphs' k."""

    components: dict[str, Floats]
    k: int


def gather_evidence(
    pool: Pool, labels: Labels, n_resamples: int, k: int | None, *, threads: int, progress: bool
) -> Evidence:
    """Score the observed labels and `n_resamples` random ones."""
    scores = pool.scores(labels.masses, pool.columns)
    geometry = _Geometry(pool, labels, scores, k, threads)
    looks: list[Callable[[Singles], dict[str, Floats]]] = [
        geometry,
        _Moments(labels, scores, threads),
        _Counts(pool, labels),
    ]
    del scores
    widths: dict[str, int] = {}  # how many variants each component has, such as sizes of kernel

    def statistics(numbers: slice) -> Floats:
        drawn = labels.draw(numbers, pool.generator, threads)
        named = {name: values for look in looks for name, values in look(drawn).items()}
        widths.update({name: values.size // len(values) for name, values in named.items()})
        return np.column_stack(list(named.values()))

    work = 2 * geometry.k + min(len(pool.columns), _MOST_PAIRED_COLUMNS) * len(pool.columns)
    values = resample(
        statistics, n_resamples, len(labels.masses), work, threads=threads, progress=progress
    )
    variants = np.hsplit(values, np.cumsum(list(widths.values()))[:-1])
    components = {}
    for name, raw in zip(widths, variants, strict=True):
        comparable = raw if name == "one_event" else standardised(raw)  # that one is near -log p
        components[name] = soft_maximum(comparable) - soft_maximum(np.zeros(widths[name]))
    return Evidence(components, geometry.k)


class _Geometry:
    """Whether rows that lie near each other are from the same sample too often."""

    def __init__(
        self, pool: Pool, labels: Labels, scores: Floats, k: int | None, threads: int
    ) -> None:
        masses = labels.masses
        values = np.column_stack([pool.ranks[j].scaled_values(masses) for j in pool.columns])
        by_values = build_graph(
            values,
            masses,
            k,
            threads,
            counts=labels.counts,
            whitened=False,
            radius_rank=_RADIUS_RANK,
        )
        self.k = by_values.k
        # The two geometries agree on wide neighbourhoods more than on narrow ones, so this saves.
        by_ranks = build_graph(scores, masses, -(-self.k // 2), threads, counts=labels.counts)
        self._graphs = (by_values, by_ranks)
        if labels.units is not None:
            for graph in self._graphs:
                graph.unlink(labels.units)
        self._regions = find_regions(values, labels, pool.generator, threads)
        if labels.is_exact:
            radii = [graph.log_radii[graph.point_of] for graph in self._graphs]
        else:  # Neighbourhoods then tell how a sample was drawn, so the centre stands in for them.
            radii = [np.linalg.norm(labels.bounded(scores), axis=1)]
        self._radii = unit_features(radii, masses)
        self._spread = labels.spread
        self._variance_of_label = labels.spread**2 / labels.counts.sum()
        self._threads = threads

    def __call__(self, drawn: Singles) -> dict[str, Floats]:
        agreements = []
        for graph in self._graphs:
            sizes = [size for size in _SMALL_NEIGHBOURHOODS if size < graph.k]
            agreements.append(graph.agreement(drawn, [*sizes, graph.k], self._threads))
        deviations = self._regions.tallies.deviations(drawn)
        return {
            "neighbours": np.hstack(agreements) / self._variance_of_label,
            "density": np.abs(feature_sums(drawn, self._radii, 0, self._threads)) / self._spread,
            "regions": self._regions.discrepancies(deviations) / self._spread,
            "one_region": np.abs(deviations).max(axis=0),
        }


class _Moments:
    """Whether the means, variances or covariances of the columns' scores differ."""

    def __init__(self, labels: Labels, scores: Floats, threads: int) -> None:
        masses = labels.masses
        self._features = unit_features(list(labels.bounded(scores).T), masses)
        self._width = scores.shape[1]
        self._band = self._width if self._width <= _MOST_PAIRED_COLUMNS else 1
        features = self._features.astype(np.float64)
        squares = features**2
        if self._band == 1:
            variances = masses @ squares**2 - (masses @ squares) ** 2
        else:
            means = (features.T * masses) @ features
            variances = ((squares.T * masses) @ squares - means**2)[np.triu_indices(self._band)]
        self._product_scales = reciprocal_spread(variances)
        self._spread = labels.spread
        self._threads = threads

    def __call__(self, drawn: Singles) -> dict[str, Floats]:
        sums = feature_sums(drawn, self._features, self._band, self._threads)
        means, products = np.hsplit(np.abs(sums) / self._spread, [self._width])
        return {
            # Wilson and Hilferty's root makes a chi-square variable about normal.
            "means": np.cbrt(np.square(means).sum(axis=1)),
            "one_mean": soft_maximum(means),
            "one_covariance": (products * self._product_scales).max(axis=1),
        }


class _Counts:
    """Whether some level, value or tail is too frequent in one sample."""

    def __init__(self, pool: Pool, labels: Labels) -> None:
        ranks = [pool.ranks[j] for j in pool.columns]
        events = find_events(ranks, labels, pool.generator, smooth=False)
        has_kind = events.counts(len(ranks)) > 0
        columns_of_kind = np.maximum(has_kind.sum(axis=0), 1)
        is_category = np.array([column.is_category for column in ranks])
        self._events = events
        self._weights = events.weights(has_kind * _EVENT_WEIGHTS / columns_of_kind)
        self._is_level = is_category[events.columns] & np.isin(events.kinds, (VALUE, MISSING))

    def __call__(self, drawn: Singles) -> dict[str, Floats]:
        deviations = self._events.deviations(drawn)
        return {
            "levels": np.linalg.norm(deviations[self._is_level], axis=0),
            "one_event": log_mean_ratio(self._events.log_ratios(deviations), self._weights),
        }
