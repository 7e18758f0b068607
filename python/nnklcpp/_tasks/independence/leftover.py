"""A correction for what both regressions have missed, where the conditions drive both variables.

A true link correlates the residuals of x and z in the same row only. A missed effect of the
conditions also correlates x's residual with those of z in *neighbouring* rows. If that shows, a
multiple of the neighbours' mean is taken from z, as in difference-based estimates of a variance
(Rice 1984, "Bandwidth choice for nonparametric regression"). The multiple is the one that cancels
random smooth functions. Among many conditions it is large, and the test then has little power:
the rows cannot tell a link from the conditions' effect.
"""

import numpy as np

from nnklcpp._permutation.graph import build_graph
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.ranks import normal_scores
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.independence.residuals import Residuals

_NEIGHBOURS = 4
_LEAST_EVIDENCE = 1.5  # standard errors; the correction costs power, so chance should seldom ask it
_PROBES = 16
_PROBE_FREQUENCY = 2.0  # radians a standard deviation: about the smoothest that the basis misses
_LEAST_LIKENESS = 0.1  # of neighbours, which bounds the multiple


def without_leftover(
    residuals: Residuals, given: Table, generator: np.random.Generator, threads: int
) -> Residuals:
    """The residuals of independent rows, corrected if they show a shared missed effect."""
    basis = residuals.basis
    if not basis.size:  # Means within strata miss nothing.
        return residuals
    scores = normal_scores(given.rows)
    n_rows, width = scores.shape
    graph = build_graph(scores, np.full(n_rows, 1 / n_rows), _NEIGHBOURS, threads, whitened=False)

    def around(values: Floats) -> Floats:
        """Each column's mean over each row's neighbours."""
        at_points = graph.members @ values / np.sqrt(graph.point_counts)[:, None]
        return np.asarray(sum(at_points[rank] for rank in graph.neighbours.T) / graph.k)[
            graph.point_of
        ]

    x = residuals.x.values[:, residuals.x.orders == 1]
    z = residuals.z.values[:, residuals.z.orders == 1]
    in_row = x.T @ z
    i, j = np.unravel_index(np.abs(in_row).argmax(), in_row.shape)
    across_rows = x[:, i] * around(z[:, [j]])[:, 0] * np.sign(in_row[i, j])
    if across_rows.sum() <= _LEAST_EVIDENCE * np.linalg.norm(across_rows):
        return residuals

    frequencies = generator.normal(0, _PROBE_FREQUENCY / width**0.5, (width, _PROBES))
    probes = np.cos(scores @ frequencies + generator.uniform(0, 2 * np.pi, _PROBES))
    roots = np.sqrt(given.row_weights)[:, None]
    probes -= basis @ (basis.T @ (probes * roots)) / roots
    likeness = max(float(np.sum(probes * around(probes)) / np.sum(probes**2)), _LEAST_LIKENESS)
    corrected = residuals.z.values - around(residuals.z.values) / likeness
    return residuals._replace(z=residuals.z._replace(values=corrected))
