"""The conditional model, against the true means and spreads of simulated columns."""

import pickle

import numpy as np
import pytest
from scipy import stats

from nnklcpp._models.conditional import Predictors, fit_conditional

ROWS = 1000


def parabola(rng, inputs):
    return inputs[:, 3] ** 2, 0.1


def wave(rng, inputs):
    return np.sin(3 * inputs[:, 3]), 0.05


def single_index(rng, inputs):
    return np.tanh(inputs.sum(axis=1) / 2), 0.1


def triple_product(rng, inputs):
    return inputs[:, :3].prod(axis=1), 0.3


def long_tailed_lines(rng, inputs):
    np.exp(inputs, out=inputs)
    return inputs[:, 0] + 2 * inputs[:, 1], 0.1


def funnel(rng, inputs):
    spread = np.exp(1.5 * inputs[:, 0])
    inputs[:, 1:] *= spread[:, None]
    return 0 * spread, spread


def network(rng, inputs):
    hidden = np.tanh(inputs @ rng.normal(0, 0.7, (8, 8)) + rng.normal(size=8))
    return stats.zscore(hidden @ rng.normal(size=8)), 0.4


@pytest.mark.parametrize(
    ("task", "tolerance"),
    [
        (parabola, 0.04),
        (wave, 0.04),
        (single_index, 0.06),
        (triple_product, 0.04),
        (long_tailed_lines, 0.04),
        (funnel, 0.04),
        (network, 0.2),
    ],
)
def test_log_density_at_unseen_rows_is_near_the_true_one(task, tolerance):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(3 * ROWS, 8))
    mean, spread = task(rng, inputs)
    target = mean + spread * rng.normal(size=len(inputs))
    fit = fit_conditional(target[:ROWS], Predictors(inputs[:ROWS]))
    shortfall = stats.norm.logpdf(target, mean, spread) - fit.model.log_density(inputs, target)
    assert abs(stats.trim_mean(shortfall[ROWS:], 0.005)) < tolerance
    in_sample = fit.model.residuals(inputs[:ROWS], target[:ROWS])
    np.testing.assert_allclose(in_sample, fit.residuals, atol=0.01)


def test_a_linear_fit_is_weighted_least_squares_with_its_leave_one_out_residuals():
    rng = np.random.default_rng(1)
    inputs = rng.uniform(size=(200, 3))
    weights = rng.uniform(0.5, 2, 200)
    target = 1e6 + inputs @ [1, -2, 0] + rng.normal(size=200)
    fit = fit_conditional(target, Predictors(inputs, weights=weights))
    design = np.column_stack([np.ones(200), inputs])
    roots = np.sqrt(weights)
    slopes = np.linalg.lstsq((design.T * roots).T[1:], (target * roots)[1:], rcond=None)[0]
    assert fit.is_linear
    assert fit.mean_parameters == pytest.approx(4)
    held_out = fit.held_out_residuals[0] * np.exp(fit.log_scale[0])
    assert held_out == pytest.approx(target[0] - design[0] @ slopes, abs=1e-4)


def test_noise_gets_no_terms():
    rng = np.random.default_rng(2)
    predictors = Predictors(rng.lognormal(size=(500, 6)))
    fits = [fit_conditional(rng.normal(size=500), predictors, all_lines=False) for _ in range(20)]
    assert sum(fit.parameters > 2.5 for fit in fits) <= 2


def test_hundreds_of_levels_are_shrunk_and_an_unseen_level_has_no_effect():
    rng = np.random.default_rng(3)
    effects = rng.normal(size=400)
    codes = rng.integers(400, size=2000)
    number = effects[codes] + rng.normal(size=2000)
    mean = effects[codes] + number
    inputs = np.column_stack([codes, number])
    fit = fit_conditional(mean + rng.normal(size=2000), Predictors(inputs, categories=[0]))
    assert np.mean((fit.mean - mean) ** 2) < 0.2  # what unshrunk means of levels would give
    assert abs(fit.model.mean(np.array([[-1.0, 0.0]]))[0]) < 0.2


def test_a_larger_model_grows_from_a_smaller_one():
    rng = np.random.default_rng(4)
    inputs = rng.normal(size=(ROWS, 3))
    target = np.sin(2 * inputs[:, 0]) + 0.3 * rng.normal(size=ROWS)
    predictors = Predictors(inputs)
    smaller = fit_conditional(target, predictors, [0, 1])
    larger = fit_conditional(target, predictors, start=smaller)
    assert larger.parameters == pytest.approx(smaller.parameters + 1)
    assert np.std(larger.mean - smaller.mean) < 0.03


@pytest.mark.parametrize("column", [np.zeros(50), np.arange(50.0), np.arange(50.0) % 2])
def test_constant_and_exact_columns_give_finite_densities(column):
    inputs = np.column_stack([column, column, np.ones(50)])
    for columns in ([], [0, 1, 2]):
        fit = fit_conditional(3 * column, Predictors(inputs), columns)
        assert np.isfinite(fit.model.log_density(inputs, 3 * column)).all()
    np.testing.assert_allclose(fit.mean, 3 * column, atol=1e-4)


def test_a_model_is_small_and_ignores_the_order_of_rows_and_columns():
    rng = np.random.default_rng(5)
    inputs = rng.normal(size=(5000, 4))
    target = inputs[:, 0] * inputs[:, 1] + np.exp(inputs[:, 2] / 2) * rng.normal(size=5000)
    fit = fit_conditional(target, Predictors(inputs))
    other = fit_conditional(target[::-1], Predictors(inputs[::-1, ::-1]))
    np.testing.assert_allclose(other.residuals[::-1], fit.residuals, atol=1e-4)
    assert len(pickle.dumps(fit.model)) < 5000
