"""The probability that each distinct row carries, in its class and in the mixture."""

from dataclasses import dataclass

import numpy as np

from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.types import Floats, Indices


@dataclass(frozen=True, eq=False)
class Weighted:
    """Distinct rows with their masses, which add up to 1 less what atoms hold."""

    rows: Floats
    masses: Floats

    def other_rows(self) -> Floats:
        """For each row, the effective (Kish) number of the others; n - 1 for equal masses."""
        squares = self.masses**2
        return (self.masses.sum() - self.masses) ** 2 / (squares.sum() - squares)


@dataclass(frozen=True, eq=False)
class Pooled:
    """The classes, and their mixture, in which a record that several share appears once.

    `places` holds, for each class, where its rows are among the mixture's.
    """

    priors: Floats
    classes: list[Weighted]
    mixture: Weighted
    places: list[Indices]


def pool_rows(prepared: Prepared, priors: Floats) -> Pooled:
    """Weigh the prepared rows."""
    records = [prepared.records(sample) for sample in range(len(priors))]
    classes = [
        Weighted(rows, record.counts / len(record.position))
        for rows, record in zip(prepared.arrays, records, strict=True)
    ]
    rows = np.concatenate(prepared.arrays)
    masses = np.concatenate([p * each.masses for p, each in zip(priors, classes, strict=True)])
    places = np.arange(len(rows))
    if prepared.grouping is not None:
        ids = np.concatenate([record.ids for record in records])
        _, first, places = np.unique(ids, return_index=True, return_inverse=True)
        rows, masses = rows[first], np.bincount(places, masses)
    ends = np.cumsum([len(each.rows) for each in classes])
    return Pooled(priors, classes, Weighted(rows, masses), np.split(places, ends[:-1]))


def atom_terms(prepared: Prepared, priors: Floats) -> Floats:
    """log(p_c / mixture) from the atoms' frequencies: a row per class, a column per atom."""
    if prepared.grouping is None or not len(prepared.atoms):
        return np.empty((len(priors), 0))
    from scipy.special import digamma

    counts = np.array([record.atom_counts for record in prepared.grouping.samples])
    sizes = np.array([[len(record.position)] for record in prepared.grouping.samples])
    row_masses = priors[:, None] / sizes
    mixture = (row_masses * counts).sum(axis=0)
    effective = mixture**2 / (row_masses**2 * counts).sum(axis=0)
    counts = np.maximum(counts, 1)  # a class that lacks an atom has no row to take its term
    terms = np.log(counts / sizes / mixture)
    if prepared.grouping.nested:  # the counts then share their noise
        return terms
    # Seen from one of the rows counted, the digamma of a count is a nearly unbiased log.
    return terms + (digamma(counts) - np.log(counts)) - (digamma(effective) - np.log(effective))
