"""Warnings come when an estimate should not be trusted, and only then."""

import numpy as np
import pytest
from bench.cases import families
from scipy.signal import lfilter

import nnklcpp as nk


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("n", "dim"), [(30, 2), (100, 10), (600, 5)])
def test_ordinary_samples_raise_no_alarm(rng, n, dim, recwarn):
    for p, q in families(dim).values():
        nk.kl_divergence(p.rvs(size=n, random_state=rng), q.rvs(size=n, random_state=rng))
    assert not recwarn.list


@pytest.mark.parametrize(("n", "dim"), [(10, 1), (30, 20)])
def test_too_few_rows(rng, n, dim):
    with pytest.warns(nk.UnreliableEstimateWarning, match=f"y has only {n} rows"):
        nk.kl_divergence(rng.normal(size=(300, dim)), rng.normal(size=(n, dim)))


@pytest.mark.parametrize("dim", [1, 5])
def test_autocorrelated_rows_count_for_less(rng, dim):
    x, y = rng.normal(size=(500, dim)), lfilter([0.44], [1, -0.9], rng.normal(size=(500, dim)), 0)
    result = nk.kl_divergence(x, y)
    of_x, of_y = result.diagnostics["independent_rows"]
    assert of_x == 500 and of_y < 100  # The mean of y is worth 26 rows.
    assert abs(result.value) < 0.2


def test_sorted_or_grouped_rows_are_not_autocorrelated(rng, recwarn):
    x, y = rng.normal(size=(2, 600, 2))
    nk.kl_divergence(x[x[:, 0].argsort()], y)
    groups = np.repeat([0, 3, 6], 200)[:, None]
    nk.kl_divergence(x + groups, y + groups)
    assert not recwarn.list


@pytest.mark.parametrize("kind", ["far", "new cluster", "much wider"])
def test_poor_overlap(rng, kind):
    x, y = rng.normal(size=(2, 500, 4))
    x = {"far": x + 2.5, "new cluster": x + 5 * (rng.random((500, 1)) < 0.3), "much wider": 4 * x}
    with pytest.warns(nk.SupportWarning, match="overlap"):
        nk.kl_divergence(x[kind], y)
