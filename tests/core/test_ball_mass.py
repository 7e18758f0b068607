"""Ball masses, against closed forms and Monte Carlo."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import gammaln, logsumexp

from nnklcpp import _core


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def random_stack(rng, mixtures, components, dim):
    shape = (mixtures, components, dim)
    log_weights = np.log(rng.dirichlet(np.full(components, 5), mixtures))
    axes = np.linalg.qr(rng.normal(size=(*shape, dim)))[0]
    return log_weights, rng.normal(size=shape), rng.uniform(0.2, 2, shape), axes


def components_of(stack, mixture):
    for log_weight, mean, variances, axes in zip(*(part[mixture] for part in stack), strict=True):
        yield log_weight, stats.multivariate_normal(mean, axes.T * variances @ axes)


@pytest.mark.parametrize(("dim", "tolerance"), [(1, 0.08), (2, 0.04), (10, 0.01), (50, 0.01)])
@pytest.mark.parametrize("offset", [0.01, 1.0, 4.0])
def test_masses_of_a_round_gaussian_are_noncentral_chi_square(dim, tolerance, offset):
    masses = np.array([1e-9, 1e-5, 1e-3, 0.05, 0.5, 0.95])
    radii = stats.ncx2.ppf(masses, dim, offset**2)
    stack = [[0.0]], np.zeros((1, 1, dim)), np.ones((1, 1, dim)), np.eye(dim)[None, None]
    found = _core.log_ball_mass(*stack, offset * np.eye(1, dim), [0], radii[None])
    assert_allclose(found[0], np.log(masses), atol=tolerance)


def test_masses_of_a_mixture_match_monte_carlo(rng):
    stack, centres = random_stack(rng, 1, 3, 4), rng.normal(size=(5, 4))
    draws = np.vstack(
        [
            law.rvs(round(300_000 * np.exp(w)), random_state=rng)
            for w, law in components_of(stack, 0)
        ]
    )
    masses = np.array([0.01, 0.1, 0.6])
    radii = [np.quantile(np.square(draws - centre).sum(axis=1), masses) for centre in centres]
    found = _core.log_ball_mass(*stack, centres, [0] * 5, radii)
    assert_allclose(found, np.tile(np.log(masses), (5, 1)), atol=0.06)


def test_a_tiny_ball_holds_density_times_volume_on_any_thread_count(rng):
    dim, squared = 20, 1e-30
    stack, centres = random_stack(rng, 2, 2, dim), rng.normal(0, 10, (150, dim))
    chosen, radii = np.arange(150) % 2, np.full((150, 1), squared)
    found = _core.log_ball_mass(*stack, centres, chosen, radii)
    log_volume = dim / 2 * np.log(np.pi * squared) - gammaln(dim / 2 + 1)
    expected = [
        log_volume + logsumexp([w + law.logpdf(row) for w, law in components_of(stack, mixture)])
        for row, mixture in zip(centres, chosen, strict=True)
    ]
    assert_allclose(found[:, 0], expected, atol=0.01)
    assert_array_equal(_core.log_ball_mass(*stack, centres, chosen, radii, 3), found)


def test_bad_arguments_are_refused(rng):
    stack, rows = random_stack(rng, 2, 2, 3), np.zeros((1, 3))
    for call in (
        lambda: _core.log_ball_mass(*stack, rows, [2], np.ones((1, 1))),
        lambda: _core.log_ball_mass(*stack, rows[:, :2], [0], np.ones((1, 1))),
        lambda: _core.log_ball_mass(*stack, rows, [0], np.ones((2, 1))),
    ):
        with pytest.raises(ValueError, match=r"shape|range"):
            call()
