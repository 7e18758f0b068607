"""Overlapping regions around a few centres, which see changes wider than a row's neighbourhood.

Each node counts in the regions of its nearest centres. A Gaussian kernel between the centres then
gives the maximum mean discrepancy (Gretton et al. 2012, "A kernel two-sample test") of the binned
rows, at a cost that is linear in the rows whatever the kernel's width.
"""

from dataclasses import dataclass

import numpy as np

from nnklcpp._permutation.events import Tallies, tally
from nnklcpp._permutation.labels import Labels
from nnklcpp._permutation.resampling import multiply
from nnklcpp._runtime.search import nearest
from nnklcpp._runtime.types import Floats, Singles

_MOST_CENTRES = 128
_CENTRES_OF_NODE = 4
# Two steps of k-means on so many nodes move the centres into the clusters, which is all they need.
_CLUSTERED_NODES = 4096
_KMEANS_STEPS = 2
# A kernel's width is the usual distance within which this share of the centres lies.
_KERNEL_SHARES = (1 / 16, 1 / 4)


@dataclass(frozen=True, eq=False)
class Regions:
    """The regions' `tallies`, and `kernels` between their centres, shaped (widths, L, L)."""

    tallies: Tallies
    kernels: Floats

    def discrepancies(self, deviations: Singles) -> Floats:
        """For each column of the tallies' deviations, the discrepancy under each kernel."""
        sums = np.ascontiguousarray((deviations * self.tallies.spreads[:, None]).T, dtype=float)
        squares = [np.einsum("lc,lc->l", multiply(sums, kernel), sums) for kernel in self.kernels]
        return np.sqrt(np.maximum(np.column_stack(squares), 0))


def find_regions(
    points: Floats, labels: Labels, generator: np.random.Generator, threads: int
) -> Regions:
    """The regions of the nodes, which lie at these points. No label is looked at."""
    from scipy.sparse import csc_array
    from scipy.spatial.distance import cdist

    centres = _find_centres(points, generator, threads)
    count = min(_CENTRES_OF_NODE, max(1, len(centres) // _CENTRES_OF_NODE))
    nearest_centres = nearest(centres, points, count, threads=threads)[1]
    memberships = np.tile(1 - np.arange(count, dtype=np.float32) / count, len(points))
    starts = count * np.arange(len(points) + 1)
    matrix = csc_array((memberships, nearest_centres.ravel(), starts), (len(centres), len(points)))

    squared = cdist(centres, centres, "sqeuclidean")
    ranks = np.ceil(np.multiply(_KERNEL_SHARES, len(centres) - 1)).astype(np.int64)
    squared_widths = np.median(np.sort(squared)[:, ranks], axis=0) + 1e-12
    kernels = np.exp(-squared / squared_widths[:, None, None])
    return Regions(tally(matrix, labels, generator), kernels)


def _find_centres(points: Floats, generator: np.random.Generator, threads: int) -> Floats:
    sample = points[generator.permutation(len(points))[:_CLUSTERED_NODES]]
    centres = np.unique(sample[: min(round(2.5 * len(points) ** 0.5), _MOST_CENTRES)], axis=0)
    for _ in range(_KMEANS_STEPS):
        centre_of = nearest(centres, sample, 1, threads=threads)[1][:, 0]
        # The old centre counts as a member, so that no cluster is empty.
        np.add.at(centres, centre_of, sample)
        centres /= 1 + np.bincount(centre_of, minlength=len(centres))[:, None]
    return centres
