import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

import nnklcpp as nk
from nnklcpp._estimators.baselines.ratio import fit_log_ratio


@pytest.mark.parametrize(("shift", "penalty"), [(0.5, 0.05), (1.0, 0.005), (6.0, 0.05)])
def test_dual_solves_the_primal_problem(shift, penalty):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(15, 2)), rng.normal(shift, size=(20, 2))
    pooled = np.vstack([x, y])
    values, vectors = np.linalg.eigh(np.exp(-cdist(pooled, pooled, "sqeuclidean") / 1.5**2))
    features = vectors * np.sqrt(values.clip(0))  # g = features @ c, with norm |c|
    at_x, mean_y = features[:15], features[15:].mean(axis=0)

    def primal(c):
        g = np.maximum(at_x @ c, 1e-12)
        value = mean_y @ c - np.log(g).mean() + penalty / 2 * c @ c
        return value, mean_y - at_x.T @ (1 / g) / 15 + penalty * c

    best = minimize(primal, features.sum(axis=0), jac=True, method="BFGS", tol=1e-10).x
    np.testing.assert_allclose(fit_log_ratio(x, y, 1.5, penalty), np.log(at_x @ best), atol=1e-5)


def test_too_many_rows_are_refused():
    with pytest.raises(ValueError, match=r"5,001 rows.*at most 5,000"):
        nk.kl_divergence(np.arange(5001), np.arange(5), method="ratio")
