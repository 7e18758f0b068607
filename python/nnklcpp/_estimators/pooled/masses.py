"""The mixture of several samples, as one weighted sample."""

import numpy as np

from nnklcpp._preprocess import Sample
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.summary import Summary
from nnklcpp._tables.tables import normalised


def pool_samples(samples: list[Sample], priors: Floats) -> tuple[Sample, list[Indices]]:
    """The mixture, in which a shared record appears once, and where each sample's points are."""
    points = np.concatenate([sample.points for sample in samples])
    masses = np.concatenate([p * s.masses for p, s in zip(priors, samples, strict=True)])
    places = np.arange(len(points))
    if records := [sample.records for sample in samples if sample.records is not None]:
        _, first, places = np.unique(
            np.concatenate(records), return_index=True, return_inverse=True
        )
        points, masses = points[first], np.bincount(places, masses)
    ends = np.cumsum([len(sample.points) for sample in samples])
    mixture = Sample(points, normalised(masses), None, None, Summary(points))
    return mixture, np.split(places, ends[:-1])
