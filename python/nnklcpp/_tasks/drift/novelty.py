"""How far rows lie from their nearest rows of the reference, in all columns together."""

from typing import NamedTuple

import numpy as np

from nnklcpp._runtime.search import nearest
from nnklcpp._runtime.types import Floats, Indices, Singles
from nnklcpp._tasks.drift.events import UNUSUAL, Event, Margin
from nnklcpp._tasks.drift.schema import CATEGORIES

STORED_ROWS = 8192  # so that a batch's cost stops growing with the reference
FOLDS = 10
_NEIGHBOURS, _BATCH_NEIGHBOURS = 3, 11
_EMBEDDING = 32  # numeric columns
_FARTHEST = 30  # standard deviations
_FAR_SHARES = (0.5, 0.1, 0.03, 0.01)  # the median is only the unit of row scores


class Novelty(NamedTuple):
    """Some of the reference's rows, scaled, and the distances that held-out rows have to them."""

    centre: Floats
    scale: Floats
    points: Singles
    limits: Floats  # which `_FAR_SHARES` of held-out rows exceed

    def embed(self, rows: Floats, margins: list[Margin]) -> Floats:
        """Scaled numbers, 0 where missing; and a column for each common level."""
        with np.errstate(over="ignore"):
            scaled = np.nan_to_num((rows - self.centre) / self.scale).clip(-_FARTHEST, _FARTHEST)
        parts = [scaled[:, [m.kind not in (CATEGORIES, None) for m in margins]]]
        for j, margin in enumerate(margins):
            if margin.kind == CATEGORIES:
                parts.append(rows[:, [j]] == margin.common)
        return np.hstack([*parts, np.zeros((len(rows), 1))]).astype(np.float32).astype(np.float64)

    def events(self, distances: Floats) -> list[Event]:
        what = "are far from every row of the reference"
        far = [distances > limit * (1 + 1e-4) + 1e-4 for limit in self.limits[1:]]
        return [Event(UNUSUAL, (-1,), what, rows, len(rows)) for rows in far]

    def row_scores(self, points: Floats, distances: Floats, threads: int) -> Floats:
        """High for rows far from the reference, the more so if others of the batch are near.

        The ratio of the two distances would estimate the density ratio, and miss foreign rows that
        are scattered; the first alone misses those that gather. The score lies between the two.
        """
        own = points[:: -(-len(points) // STORED_ROWS)]
        within = distances_to(own, points, threads, _BATCH_NEIGHBOURS)
        typical = self.limits[0] or 1.0
        return np.log(distances / typical + 0.1) - 0.4 * np.log(within / typical + 0.1)


def distances_to(
    stored: Floats | Singles, points: Floats, threads: int, k: int = _NEIGHBOURS
) -> Floats:
    """The root mean square distance to the nearest few stored rows."""
    k = min(k, len(stored))
    return np.sqrt(nearest(stored.astype(np.float64), points, k, threads=threads)[0].mean(axis=1))


def fit_novelty(
    rows: Floats, margins: list[Margin], batches: list[Indices], shuffled: Indices, threads: int
) -> tuple[Novelty, Floats]:
    """Also each row's distance to rows of other batches."""
    centre, scale = np.zeros(len(margins)), np.ones(len(margins))
    numeric = [j for j, margin in enumerate(margins) if margin.kind not in (CATEGORIES, None)]
    for j in numeric:
        centre[j], scale[j] = _location_and_spread(margins[j])
    if len(numeric) >= _EMBEDDING:  # one unit keeps their geometry, but no column may drown it
        scale[numeric] = np.maximum(np.median(scale[numeric]), scale[numeric] / 5)
    novelty = Novelty(centre, scale, np.empty(0, np.float32), np.empty(0))
    folds, distances = np.empty(len(rows), np.int64), np.empty(len(rows))
    for number, members in enumerate(batches):
        folds[members] = number * FOLDS // len(batches)
    for fold in np.unique(folds):
        others = shuffled[folds[shuffled] != fold][:STORED_ROWS]
        stored, points = (novelty.embed(rows[at], margins) for at in (others, folds == fold))
        distances[folds == fold] = distances_to(stored, points, threads)
    kept = novelty.embed(rows[shuffled[:STORED_ROWS]], margins).astype(np.float32)
    limits = np.quantile(distances, 1 - np.array(_FAR_SHARES))
    return novelty._replace(points=kept, limits=limits), distances


def _location_and_spread(margin: Margin) -> tuple[float, float]:
    """The median, and a standard deviation in which no wild cell has a say."""
    [median], ends = margin.quantiles([0.5]), margin.quantiles([0.005, 0.995])
    deviations = (margin.values.clip(*ends) if len(ends) == 2 else margin.values) - median
    if not (unit := np.abs(deviations).max()):
        return median, abs(median) or 1.0
    return median, unit * np.sqrt(np.average((deviations / unit) ** 2, weights=margin.counts))
