import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from nnklcpp._estimators.baselines.kliep import fit_log_ratio, kernel_masses


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    return rng.normal(size=(80, 2)), rng.normal(0.8, 1.3, size=(150, 2))


def test_em_reaches_the_constrained_maximum(samples):
    x, y = samples
    centres = x[:12]
    at_x, at_y = (
        np.column_stack([np.exp(-cdist(z, centres, "sqeuclidean")), np.ones(len(z))])
        for z in (x, y)
    )
    best = minimize(
        lambda a: -np.log(at_x @ a).mean(),
        np.ones(13),
        method="SLSQP",
        bounds=[(1e-12, None)] * 13,
        constraints={"type": "eq", "fun": lambda a: (at_y @ a).mean() - 1},
        tol=1e-12,
    )
    masses = kernel_masses(y, centres, 1.0)
    assert fit_log_ratio(x, x, centres, 1.0, masses).mean() == pytest.approx(-best.fun, abs=1e-3)
    assert np.exp(fit_log_ratio(y, x, centres, 1.0, masses)).mean() == pytest.approx(1)


def test_densratio_solves_the_same_problem_no_better(samples):
    peer = pytest.importorskip("densratio")
    x, y = samples  # under 100 rows, so that both use all of x as centres
    theirs = peer.KLIEP(x, y, sigma=1.0, verbose=False)
    centres = theirs.kernel_info.centers
    masses = kernel_masses(y, centres, 2**0.5)
    assert masses @ theirs.theta == pytest.approx(1)
    # Its gradient ascent stops short of the maximum, so its value is only a lower bound.
    bound = np.log(theirs.compute_density_ratio(x)).mean()
    assert fit_log_ratio(x, x, centres, 2**0.5, masses).mean() >= bound
