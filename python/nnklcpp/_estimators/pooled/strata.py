"""Exact neighbours by volume over mass: one plain search for each distinct mass, then a merge."""

import numpy as np

from nnklcpp import _core
from nnklcpp._estimators.pooled.masses import Weighted
from nnklcpp._runtime.types import Floats, Indices

_DECIMALS = 9  # masses that agree this far differ by rounding


class Strata:
    """Weighted rows, split into indices of equal mass. Clean data has one or two."""

    def __init__(self, weighted: Weighted, *, euclidean: bool, threads: int) -> None:
        self.masses = weighted.masses
        levels = (self.masses / self.masses.min()).round(_DECIMALS)
        _, self.stratum_of = np.unique(levels, return_inverse=True)
        self.members = [
            np.flatnonzero(self.stratum_of == s) for s in range(self.stratum_of.max() + 1)
        ]
        self.indices = [
            _core.Index(weighted.rows[rows], euclidean=euclidean, threads=threads)
            for rows in self.members
        ]
        self._row_in_stratum = np.empty(len(levels), dtype=np.int64)
        for rows in self.members:
            self._row_in_stratum[rows] = np.arange(len(rows))
        self._log_masses = np.log([self.masses[rows[0]] for rows in self.members])

    def order(self) -> Indices:
        """All rows, in the order that suits the cache."""
        pairs = zip(self.members, self.indices, strict=True)
        return np.concatenate([rows[index.order()] for rows, index in pairs])

    def leave_out(self, rows: Indices) -> Indices:
        """For each stratum and each of `rows`, its number in that stratum, or -1."""
        is_home = self.stratum_of[rows] == np.arange(len(self.members))[:, None]
        return np.where(is_home, self._row_in_stratum[rows], -1)

    def log_spacing(self, log_volumes: Floats, rows: Indices) -> Floats:
        """-log(density) at some of the rows, up to a constant that depends on k alone.

        `log_volumes` are of the balls out to the k nearest in each stratum, (strata, rows, k).
        """
        n_strata, _, k = log_volumes.shape
        spacings = np.hstack(list(log_volumes - self._log_masses[:, None, None]))
        if n_strata > 1:
            spacings = np.sort(spacings, axis=1)[:, :k]
        # The searches left each row out, so the others' masses add up to that much less.
        return spacings.mean(axis=1) + np.log1p(-self.masses[rows])
