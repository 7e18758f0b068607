"""Counted events of single columns: a value, a missing value, a tail or a range of quantiles.

Ten rows of one value hardly move a mean or a neighbourhood, but if all ten are in the smaller
sample, their count alone is decisive. An event's evidence is its binomial likelihood ratio, which
is about 1 / p even for small counts. A weighted mean of such ratios is on that scale too, however
many there are, so it can be compared between columns of any kind.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnklcpp._permutation.labels import Labels
from nnklcpp._permutation.pool import Ranks
from nnklcpp._runtime.types import Floats, Indices, Singles

# END is a repeated lowest or highest number, as most sentinels are.
KINDS = VALUE, MISSING, END, TAIL, RANGE, MEAN, SPREAD = range(7)
_TELLING_COUNT = 16
_LARGEST_TAIL = 1 / 16
_RANGES = (6, 24)
_PILOT_RESAMPLES = 64


@dataclass(frozen=True, eq=False)
class Events:
    """Functions of the nodes, most of them indicators. Each array has an entry for each.

    Attributes
    ----------
    matrix
        Sparse, with their values at the nodes.
    kinds, columns
        Which of `KINDS` each is, and the position of its column. Columns are in rising order.
    spreads
        The standard deviation of its sum of labels under the null hypothesis.
    slopes
        How far one such deviation moves x's share of its rows; None for random signs.
    share
        x's share of all rows.
    """

    matrix: Any
    kinds: Indices
    columns: Indices
    spreads: Singles
    slopes: Singles | None
    share: float

    def weights(self, by_kind: Floats) -> Floats:
        """Each event's, given what its column's events of each kind weigh together.

        A value of very few rows can prove little, and other statistics see a common one.
        """
        counts = np.diff(self.matrix.indptr)
        own = np.where(self.kinds == VALUE, counts**2.0 / (counts + _TELLING_COUNT / 2) ** 3, 1)
        group = self.columns * len(KINDS) + self.kinds
        return by_kind.ravel()[group] * own / np.bincount(group, own)[group]

    def counts(self, n_columns: int) -> Indices:
        """How many events each column has of each kind."""
        group = self.columns * len(KINDS) + self.kinds
        return np.bincount(group, minlength=n_columns * len(KINDS)).reshape(n_columns, -1)

    def deviations(self, labels: Singles) -> Singles:
        """Sums of labels shaped (nodes, labellings), in standard deviations."""
        return self.matrix @ labels / self.spreads[:, None]

    def log_ratios(self, deviations: Singles) -> Singles:
        """Half the binomial deviance: z^2 / 2 for large counts."""
        if self.slopes is None:
            return np.asarray(deviations**2 / 2)
        moved, ratios = deviations * self.slopes[:, None], np.zeros_like(deviations)
        for share, step in ((self.share, moved), (1 - self.share, -moved)):
            relative = np.maximum(step / np.float32(share), np.float32(1e-6 - 1))
            ratios += np.float32(share) * ((1 + relative) * np.log1p(relative) - relative)
        return ratios * (np.float32(self.share * (1 - self.share)) / self.slopes[:, None] ** 2)


def find_events(
    ranks: list[Ranks], labels: Labels, generator: np.random.Generator, *, smooth: bool
) -> Events:
    """The events of some columns. `smooth` adds those that see broad changes of a number."""
    from scipy.sparse import csr_array

    masses, parts = labels.masses, []
    for column, own in enumerate(ranks):
        for kind, nodes, sizes, values in _column_events(own, labels, smooth):
            parts.append((values, nodes, sizes, np.tile([[kind], [column]], len(sizes)).T))
    values, nodes, sizes, keys = map(np.concatenate, zip(*parts, strict=True))
    matrix = csr_array((values, nodes, np.append(0, sizes.cumsum())), (len(sizes), len(masses)))

    # Centred moments. A skewed function counts like an event of as few rows as give that skew.
    first, second, third = (matrix.power(order) @ masses for order in (1, 2, 3))
    variances = np.maximum(second - first**2, 1e-12)
    skews = (third - 3 * first * second + 2 * first**3) / variances**1.5
    share = float(np.clip(np.mean(labels.observed > 0), 1 / len(masses), 1 - 1 / len(masses)))
    slopes = np.copysign(np.maximum(np.abs(skews / len(masses) ** 0.5), 1e-3), skews)
    slopes *= (share * (1 - share)) ** 0.5
    spreads = np.sqrt(variances * max(labels.observed @ labels.observed, 1e-30))
    kinds, columns = keys.T
    events = Events(
        matrix, kinds, columns, spreads.astype(np.float32), slopes.astype(np.float32), share
    )
    if labels.unit_of is None:
        return events
    # Random signs are symmetric, and heavy weights or a slow column make some sums noisier.
    draws = (labels.draw(slice(1, 9), generator, 1) for _ in range(_PILOT_RESAMPLES // 8))
    noise = np.hstack([events.deviations(own) for own in draws]).std(axis=1)
    # Where a sample has no row, the next one may be as heavy as any.
    spreads = np.hypot(spreads * np.maximum(noise, 1), np.abs(labels.observed).max())
    return replace(events, spreads=spreads.astype(np.float32), slopes=None)


def log_mean_ratio(log_ratios: Singles, weights: Floats) -> Floats:
    """The log of a weighted sum of the events' likelihood ratios, for each labelling."""
    largest = log_ratios.max(axis=0, initial=0)
    ratios = np.exp(np.maximum(log_ratios - largest, np.float32(-60)))
    return largest + np.log(np.einsum("e,el->l", weights, ratios) + 1e-9)


def _column_events(
    ranks: Ranks, labels: Labels, smooth: bool
) -> Iterator[tuple[int, Indices, Indices, Singles]]:
    """Each kind with its events' nodes one after another, their sizes, and their values there."""
    order, bounds, masses = ranks.order, ranks.bounds, labels.masses
    known = bounds[:-1] if ranks.has_missing else bounds
    repeated = np.flatnonzero(np.diff(known) > 1)  # a value seen once is no evidence
    spans = {VALUE: (known[repeated], known[repeated + 1])}
    if ranks.has_missing:
        spans[MISSING] = bounds[-2:-1], bounds[-1:]
    if not ranks.is_category:
        ends = repeated[(repeated == 0) | (repeated == len(known) - 2)]
        spans[END] = known[ends], known[ends + 1]
    if not ranks.is_category and len(known) > 3:
        sizes = 2 ** np.arange(2, int(_LARGEST_TAIL * known[-1]).bit_length())
        low = known[np.searchsorted(known, sizes)]
        high = known[np.searchsorted(known, known[-1] - sizes, "right") - 1]
        spans[TAIL] = np.append(0 * low, high), np.append(low, 0 * high + known[-1])
        if smooth:
            below = np.append(0, masses[order].cumsum())[known]
            cuts = [known[below.searchsorted(np.linspace(0, below[-1], n + 1))] for n in _RANGES]
            cuts = [np.unique(own) for own in cuts]
            spans[RANGE] = np.hstack([c[:-1] for c in cuts]), np.hstack([c[1:] for c in cuts])
            scores = labels.bounded(ranks.scores(masses)).astype(np.float32)
            yield MEAN, np.arange(len(order)), bounds[-1:], scores
            yield SPREAD, np.arange(len(order)), bounds[-1:], scores**2
    for kind, (starts, stops) in spans.items():
        sizes = stops - starts
        places = np.arange(sizes.sum()) + np.repeat(stops - sizes.cumsum(), sizes)
        yield kind, order[places], sizes, np.ones(len(places), np.float32)
