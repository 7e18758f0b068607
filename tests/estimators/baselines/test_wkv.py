import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import digamma

from nnklcpp._estimators.baselines.wkv import wkv_terms


def brute_force(x, y, duplicates, cap=1024):
    terms = []
    for i, (own, other) in enumerate(zip(cdist(x, x), cdist(x, y), strict=True)):
        own, other = np.delete(own, i), other[np.arange(len(y)) != duplicates[i]]
        radius = max(own.min(), other.min())
        a, b = (np.sort(d[d <= radius])[:cap] for d in (own, other))
        terms.append(
            x.shape[1] * np.log(b[-1] / a[-1])
            + digamma(len(a))
            - digamma(len(b))
            + np.log(len(other) / len(own))
        )
    return np.array(terms)


@pytest.mark.parametrize(
    ("n", "m", "shift"),
    [(2, 2, 0), (4, 5, 3), (33, 32, 9), (300, 40, 1), (20, 900, 0), (1100, 9, 50)],
)
def test_matches_brute_force(n, m, shift):
    rng = np.random.default_rng(n)
    x, y = rng.normal(size=(n, 3)), rng.normal(shift, size=(m, 3))
    np.testing.assert_allclose(wkv_terms(x, y), brute_force(x, y, np.full(n, -1)), atol=1e-10)


@pytest.mark.parametrize("m", [3, 4, 200])
def test_duplicates_are_left_out(m):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(m, 2))
    x, duplicates = np.vstack([y[[2, 0]], rng.normal(size=(3, 2))]), np.array([2, 0, -1, -1, -1])
    np.testing.assert_allclose(
        wkv_terms(x, y, duplicates), brute_force(x, y, duplicates), atol=1e-10
    )


def test_matches_universal_divergence():
    peer = pytest.importorskip("universal_divergence")
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(60, 3)), rng.normal(0.7, 1.3, size=(90, 3))
    assert wkv_terms(x, y).mean() == pytest.approx(peer.estimate(x, y), abs=1e-9)
