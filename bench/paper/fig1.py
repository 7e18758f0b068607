"""The paper's Fig. 1: KL between two Gaussians."""

from functools import partial

import numpy as np
from bench.common import command_line
from bench.paper.common import save_figure
from bench.paper.sweeps import ROWS, SIZES, Panel, Problem, run

METHODS = ["corrected", "nng", "nn", "ratio", "frisk"]


def gaussians(
    rows: int, dim: int, distance: float = 0.0, variance: float = 1.0, correlation: float = 0.0
) -> Problem:
    """x is standard normal; columns i and j of y have the correlation `correlation**|i - j|`."""
    mean = np.full(dim, distance / np.sqrt(dim))
    covariance = variance * correlation ** np.abs(np.subtract.outer(range(dim), range(dim)))
    precision = np.linalg.inv(covariance)
    truth = np.linalg.slogdet(covariance)[1] + np.trace(precision) + mean @ precision @ mean - dim
    return Problem(
        truth / 2,  # Eq. 2
        lambda rng: (rng.normal(size=(rows, dim)), rng.multivariate_normal(mean, covariance, rows)),
    )


isotropic = partial(gaussians, distance=2.0, variance=1.5)
correlated = partial(gaussians, correlation=0.5)
PANELS = [
    Panel("isotropic pair, D = 5", ROWS, SIZES, partial(isotropic, dim=5)),
    Panel("isotropic pair, D = 20", ROWS, SIZES, partial(isotropic, dim=20)),
    Panel("isotropic and correlated, D = 5", ROWS, SIZES, partial(correlated, dim=5)),
    Panel("isotropic and correlated, D = 20", ROWS, SIZES, partial(correlated, dim=20)),
    Panel(
        "growing shift, D = 10",
        "distance between the means",
        (0, 1, 2, 3, 4),
        lambda distance: gaussians(500, 10, distance=distance),
        log_axis=False,
    ),
    Panel(
        "growing correlation, D = 10",
        "correlation of adjacent columns of y",
        (0, 0.2, 0.4, 0.6, 0.7),
        lambda correlation: gaussians(500, 10, correlation=correlation),
        log_axis=False,
    ),
]

if __name__ == "__main__":
    args = command_line(__doc__).parse_args()
    save_figure(run(PANELS, METHODS, draws=20, quick=args.quick, columns=3), "fig1", args.out)
