"""Counted events: a column's value, missing value, tail or range of quantiles, or a region.

Ten rows of one value hardly move a mean or a neighbourhood, but if all ten are in the smaller
sample, their count alone is decisive. An event's evidence is its binomial likelihood ratio, which
is about 1 / p even for small counts. A weighted mean of such ratios is on that scale too, however
many there are, so it can be compared between columns of any kind.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._permutation.labels import Labels
from nnklcpp._permutation.pool import Ranks
from nnklcpp._runtime.types import Floats, Indices, Singles

# END is a repeated lowest or highest number, as most sentinels are.
KINDS = VALUE, MISSING, END, TAIL, RANGE, MEAN, SPREAD = range(7)
_TELLING_COUNT = 16  # a value of so many rows gets the most weight
_LARGEST_TAIL = 1 / 16  # tails double from 4 rows up to this share
_RANGES = (6, 24)  # a column is cut into so many ranges of equal mass
_PILOT_RESAMPLES = 64


@dataclass(frozen=True, eq=False)
class Tallies:
    """Sums of labels over sets of nodes, with what it takes to judge them.

    Attributes
    ----------
    matrix
        Sparse: a row for each set, with how much each node counts in it.
    spreads
        The standard deviation of each sum under the null hypothesis.
    slopes
        How far one such deviation moves x's share of the set; None for random signs.
    x_share
        x's share of all observations.
    """

    matrix: Any
    spreads: Singles
    slopes: Singles | None
    x_share: float

    def deviations(self, labels: Singles) -> Singles:
        """The sums of labels shaped (nodes, labellings), in standard deviations."""
        return self.matrix @ labels / self.spreads[:, None]

    def log_ratios(self, deviations: Singles) -> Singles:
        """Half the binomial deviance: z^2 / 2 for large counts."""
        if self.slopes is None:
            return np.asarray(deviations**2 / 2)
        moved = deviations * self.slopes[:, None]
        ratios = np.zeros_like(deviations)
        for share, step in ((self.x_share, moved), (1 - self.x_share, -moved)):
            relative = np.maximum(step / np.float32(share), np.float32(1e-6 - 1))
            ratios += np.float32(share) * ((1 + relative) * np.log1p(relative) - relative)
        return ratios * (np.float32(self.x_share * (1 - self.x_share)) / self.slopes[:, None] ** 2)


@dataclass(frozen=True, eq=False)
class Events(Tallies):
    """The tallies of single columns.

    Attributes
    ----------
    kinds, columns
        Which of `KINDS` each is, and the position of its column. Columns are in rising order.
    sizes
        The observations in each.
    """

    kinds: Indices
    columns: Indices
    sizes: Floats

    def weights(self, by_kind: Floats) -> Floats:
        """Each event's, given what its column's events of each kind weigh together.

        A value of very few rows can prove little, and other statistics see a common one.
        """
        by_size = self.sizes**2 / (self.sizes + _TELLING_COUNT / 2) ** 3
        within_kind = np.where(self.kinds == VALUE, by_size, 1)
        group = self.columns * len(KINDS) + self.kinds
        return by_kind.ravel()[group] * within_kind / np.bincount(group, within_kind)[group]

    def counts(self, n_columns: int) -> Indices:
        """How many events each column has of each kind."""
        group = self.columns * len(KINDS) + self.kinds
        return np.bincount(group, minlength=n_columns * len(KINDS)).reshape(n_columns, -1)


class _EventFamily(NamedTuple):
    """A column's events of one kind: their nodes one after another, and their values there."""

    kind: int
    lengths: Indices
    nodes: Indices
    values: Singles


def tally(matrix: Any, labels: Labels, generator: np.random.Generator) -> Tallies:
    """The tallies of a sparse matrix's rows."""
    first, second, third = (matrix.power(order) @ labels.masses for order in (1, 2, 3))
    variances = np.maximum(second - first**2, 1e-12)
    spreads = (np.sqrt(variances) * labels.spread).astype(np.float32)
    size = labels.counts.sum()
    x_share = float(np.clip(labels.x_share, 1 / size, 1 - 1 / size))
    if labels.is_exact:
        # A skewed function counts like an event of as few rows as give that skew.
        skews = (third - 3 * first * second + 2 * first**3) / variances**1.5
        slopes = np.copysign(np.maximum(np.abs(skews / size**0.5), 1e-3), skews)
        slopes *= (x_share * (1 - x_share)) ** 0.5
        return Tallies(matrix, spreads, slopes.astype(np.float32), x_share)
    # Random signs are symmetric, and heavy weights or a slow column make some sums noisier.
    pilots = (labels.draw(slice(1, 9), generator, 1) for _ in range(_PILOT_RESAMPLES // 8))
    noise = np.hstack([matrix @ pilot for pilot in pilots]).std(axis=1)
    # Where a sample has no row, the next one may be as heavy as any.
    heaviest = np.sqrt((labels.variances / labels.counts).max())
    spreads = np.hypot(np.maximum(spreads, noise), heaviest).astype(np.float32)
    return Tallies(matrix, spreads, None, x_share)


def find_events(
    ranks: list[Ranks], labels: Labels, generator: np.random.Generator, *, smooth: bool
) -> Events:
    """The events of some columns. `smooth` adds those that see broad changes of a number."""
    from scipy.sparse import csr_array

    families = []
    columns = []
    for column, column_ranks in enumerate(ranks):
        for family in _column_events(column_ranks, labels, smooth):
            families.append(family)
            columns.append(column)
    lengths = np.concatenate([family.lengths for family in families])
    nodes = np.concatenate([family.nodes for family in families])
    values = np.concatenate([family.values for family in families])
    starts = np.append(0, lengths.cumsum())
    matrix = csr_array((values, nodes, starts), (len(lengths), len(labels.masses)))
    family_sizes = [len(family.lengths) for family in families]
    return Events(
        **vars(tally(matrix, labels, generator)),
        kinds=np.repeat([family.kind for family in families], family_sizes),
        columns=np.repeat(columns, family_sizes),
        sizes=np.diff(np.append(0, labels.counts[nodes].cumsum())[starts]),
    )


def log_mean_ratio(log_ratios: Singles, weights: Floats) -> Floats:
    """The log of a weighted sum of the events' likelihood ratios, for each labelling."""
    largest = log_ratios.max(axis=0, initial=0)
    ratios = np.exp(np.maximum(log_ratios - largest, np.float32(-60)))
    return largest + np.log(np.einsum("e,el->l", weights, ratios) + 1e-9)


def _column_events(ranks: Ranks, labels: Labels, smooth: bool) -> Iterator[_EventFamily]:
    """Most events are spans of the column's order, from one of its `bounds` to another."""
    order = ranks.order
    bounds = ranks.bounds[:-1] if ranks.has_missing else ranks.bounds
    count_below = np.append(0, labels.counts[order].cumsum())[bounds]
    repeated = np.flatnonzero(np.diff(count_below) > 1)  # a value seen once is no evidence
    spans = {VALUE: (bounds[repeated], bounds[repeated + 1])}
    if ranks.has_missing:
        spans[MISSING] = (ranks.bounds[-2:-1], ranks.bounds[-1:])
    if not ranks.is_category:
        ends = repeated[(repeated == 0) | (repeated == len(bounds) - 2)]
        spans[END] = (bounds[ends], bounds[ends + 1])
    if not ranks.is_category and len(bounds) > 3:
        spans[TAIL] = _tails(bounds, count_below)
        if smooth:
            spans[RANGE] = _ranges(bounds, np.append(0, labels.masses[order].cumsum())[bounds])
            scores = labels.bounded(ranks.scores(labels.masses)).astype(np.float32)
            yield _EventFamily(MEAN, ranks.bounds[-1:], np.arange(len(order)), scores)
            yield _EventFamily(SPREAD, ranks.bounds[-1:], np.arange(len(order)), scores**2)
    for kind, (starts, stops) in spans.items():
        lengths = stops - starts
        places = np.arange(lengths.sum()) + np.repeat(stops - lengths.cumsum(), lengths)
        yield _EventFamily(kind, lengths, order[places], np.ones(len(places), np.float32))


def _tails(bounds: Indices, count_below: Floats) -> tuple[Indices, Indices]:
    """The starts and stops of the lower tails, then of the upper ones."""
    total = count_below[-1]
    sizes = 2.0 ** np.arange(2, int(_LARGEST_TAIL * total).bit_length())
    lower_stops = bounds[count_below.searchsorted(sizes)]
    upper_starts = bounds[count_below.searchsorted(total - sizes, "right") - 1]
    starts = np.append(np.zeros_like(lower_stops), upper_starts)
    stops = np.append(lower_stops, np.full_like(upper_starts, bounds[-1]))
    return starts, stops


def _ranges(bounds: Indices, mass_below: Floats) -> tuple[Indices, Indices]:
    quantiles = (np.linspace(0, mass_below[-1], count + 1) for count in _RANGES)
    cuts = [np.unique(bounds[mass_below.searchsorted(masses)]) for masses in quantiles]
    return np.hstack([cut[:-1] for cut in cuts]), np.hstack([cut[1:] for cut in cuts])
