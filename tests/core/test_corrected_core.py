"""Ball masses, mixture densities, shrinkage and cuts, against closed forms and brute force."""

from itertools import combinations, product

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


@pytest.mark.parametrize("dim", [1, 3, 11])
def test_mixture_densities_match_scipy(rng, dim):
    stack, rows = random_stack(rng, 2, 3, dim), rng.normal(0, 20, (9, dim))
    chosen = np.arange(9) % 2
    expected = [
        logsumexp([w + law.logpdf(row) for w, law in components_of(stack, mixture)])
        for row, mixture in zip(rows, chosen, strict=True)
    ]
    assert_allclose(_core.log_mixture_density(*stack, rows, chosen), expected, rtol=1e-10)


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
    expected = _core.log_mixture_density(*stack, centres, chosen) + log_volume
    assert_allclose(found[:, 0], expected, atol=0.01)
    assert_array_equal(_core.log_ball_mass(*stack, centres, chosen, radii, 3), found)


def test_shrinking_without_tuning_is_ridge_regression(rng):
    design, variances, score = rng.normal(size=(30, 60)), rng.random(30), rng.normal(size=30)
    information = design @ design.T
    mean = _core.shrink(information, score, [28], [28.0], [0.1], variances, 0)[0]
    assert_allclose(mean, np.linalg.solve(information + np.diag(1 / variances), score))


def test_tuning_finds_a_shared_variance_and_a_lone_effect(rng):
    noise, size = 0.01, 100
    truth = np.r_[rng.normal(0, 0.5, size), 2.0, np.zeros(size - 1)]
    score = (truth + rng.normal(0, noise**0.5, 2 * size)) / noise
    families = [size] * 2, [size] * 2, [0.1] * 2
    mean, shared, _ = _core.shrink(np.eye(2 * size) / noise, score, *families, [0.1] * 2 * size, 20)
    assert shared[0] == pytest.approx(truth[:size].var(), rel=0.2)
    assert shared[1] < noise / 5
    assert mean[size] == pytest.approx(2, abs=0.3)


def test_the_first_cut_is_the_best_of_all(rng):
    bins, residuals = rng.integers(5, size=(4, 200)), rng.normal(size=200)
    variances = rng.random(200)

    def chi_square(cut):
        quadrant = 2 * (bins[cut[0]] >= cut[2]) + (bins[cut[1]] >= cut[3])
        sums, noise = (np.bincount(quadrant, terms, 4) for terms in (residuals, variances))
        return np.sum(sums**2 / (noise + 2))

    cuts = [
        [*pair, *at] for pair in combinations(range(4), 2) for at in product(range(1, 5), repeat=2)
    ]
    best = max(cuts, key=chi_square)
    assert _core.find_cuts(bins, 5, residuals, variances, 0, 1) == [best]
    assert _core.find_cuts(bins, 5, residuals, variances, chi_square(best) + 0.01, 9) == []


@pytest.mark.parametrize("dim", [1, 3])
def test_a_cut_is_taken_out_of_the_residuals(rng, dim):
    bins = rng.integers(8, size=(dim, 3000))
    residuals = np.where((bins[0] >= 2) == (bins[-1] >= 5), 0.3, -0.3)
    [cut] = _core.find_cuts(bins, 8, residuals, np.full(3000, 0.25), 10, 9)
    assert cut == [0, dim - 1, 2, 5]


def test_bad_arguments_are_refused(rng):
    stack, rows = random_stack(rng, 2, 2, 3), np.zeros((1, 3))
    for call in (
        lambda: _core.log_mixture_density(*stack, rows, [2]),
        lambda: _core.log_mixture_density(*stack, rows[:, :2], [0]),
        lambda: _core.log_ball_mass(*stack, rows, [0], np.ones((2, 1))),
        lambda: _core.shrink(np.eye(2), [0, 0], [2, 1], [1, 1], [1, 1], [1, 1], 1),
        lambda: _core.find_cuts([[0, 4]], 4, [0, 0], [1, 1], 0, 1),
        lambda: _core.find_cuts([[0, 1]], 4, [0], [1, 1], 0, 1),
    ):
        with pytest.raises(ValueError, match=r"shape|range|too large"):
            call()
