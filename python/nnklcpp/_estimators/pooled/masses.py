"""The mixture of several samples, as one weighted sample."""

from dataclasses import dataclass

import numpy as np

from nnklcpp._preprocess import Prepared, Sample
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.summary import Summary
from nnklcpp._tables.tables import normalised


def pool_samples(samples: list[Sample], priors: Floats) -> tuple[Sample, list[Indices]]:
    """The mixture, in which a shared record appears once, and where each sample's points are."""
    points = np.concatenate([sample.points for sample in samples])
    masses = np.concatenate([p * s.masses for p, s in zip(priors, samples, strict=True)])
    places = np.arange(len(points))
    if units := [sample.units for sample in samples if sample.units is not None]:
        _, first, places = np.unique(np.concatenate(units), return_index=True, return_inverse=True)
        points, masses = points[first], np.bincount(places, masses)
    ends = np.cumsum([len(sample.points) for sample in samples])
    mixture = Sample(points, normalised(masses), None, None, Summary(points))
    return mixture, np.split(places, ends[:-1])


@dataclass(frozen=True, eq=False)
class Weighted:
    rows: Floats
    masses: Floats


@dataclass(frozen=True, eq=False)
class Pooled:
    priors: Floats
    classes: list[Weighted]
    mixture: Weighted
    places: list[Indices]


def pool_rows(prepared: Prepared, priors: Floats) -> Pooled:
    mixture, places = pool_samples(prepared.samples, priors)
    pooled, *classes = (Weighted(s.points, s.masses) for s in (mixture, *prepared.samples))
    return Pooled(priors, classes, pooled, places)
