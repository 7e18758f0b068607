import numpy as np
import pytest

from nnklcpp._baselines.frisk import frisk_terms
from nnklcpp._baselines.kliep import kliep_terms
from nnklcpp._baselines.ratio import ratio_terms
from nnklcpp._baselines.wkv import wkv_terms

BASELINES = {
    "wkv": wkv_terms,
    "frisk": lambda x, y, twins: frisk_terms(x, y, twins, rng=np.random.default_rng(0)),
    "ratio": lambda x, y, twins: ratio_terms(x, y),
    "kliep": lambda x, y, twins: kliep_terms(x, y, rng=np.random.default_rng(0)),
}
pytestmark = pytest.mark.parametrize("terms", BASELINES.values(), ids=BASELINES)


@pytest.mark.parametrize(("n", "m"), [(500, 1500), (1000, 600)])
def test_shifted_gaussians(terms, n, m):
    rng = np.random.default_rng(n)
    xs, ys = rng.normal(size=(4, n, 2)), rng.normal(0.5**0.5, size=(4, m, 2))
    values = np.array([terms(x, y, None) for x, y in zip(xs, ys, strict=True)])
    assert values.mean() == pytest.approx(0.5, abs=0.15)  # one draw has a spread of up to 0.12
    assert np.corrcoef(values[0], -xs[0].sum(axis=1))[0, 1] > 0.25  # follows the true log ratio


@pytest.mark.parametrize("n", [400, 1000])
def test_shared_records_give_zero(terms, n):
    y = np.random.default_rng(0).normal(size=(1000, 3))
    assert abs(terms(y[:n], y, np.arange(n)).mean()) < 0.1


@pytest.mark.parametrize(("n", "m"), [(2, 2), (3, 7), (6, 2), (60, 50)])
@pytest.mark.parametrize("dim", [1, 40])
def test_awkward_samples_give_finite_terms(terms, n, m, dim):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(n, dim)), rng.normal(size=(m, dim))
    far_x, far_y = x.copy(), y.copy()
    far_x[0], far_y[0] = 1e12, -1e12
    for pair in [(x, y + 1e6), (far_x, y), (x, far_y), (x * 1e-9, y), (x, y * 1e-9)]:
        assert np.isfinite(terms(*pair, None)).all()
    assert np.isfinite(terms(x, x, np.arange(n))).all()


def test_samples_far_apart_give_a_large_value(terms):
    rng = np.random.default_rng(0)
    assert terms(rng.normal(size=(200, 3)), rng.normal(30, size=(200, 3)), None).mean() > 3
