"""Ridges, funnels and mass at the bounds, whose divergences have closed forms."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit

import nnklcpp as nk

ROWS = 1500


def narrower_kl(ratio):
    """Between two normal distributions whose standard deviations have this ratio."""
    return (ratio**2 - 1) / 2 - np.log(ratio)


def ridges(rng, width, curve=np.square, rows=ROWS):
    along, noise = rng.normal(size=(2, rows, 3))
    return np.hstack([curve(along) + width * noise, along])


def funnel(rng, slope):
    neck = 1.5 * rng.normal(size=(ROWS, 1))
    return np.hstack([np.exp(slope * neck / 2) * rng.normal(size=(ROWS, 5)), neck])


@pytest.mark.parametrize("curve", [np.square, lambda along: np.sin(2 * along)])
@pytest.mark.parametrize("is_rotated", [False, True])
def test_ridges_of_half_the_width(curve, is_rotated):
    rng = np.random.default_rng(0)
    turn = stats.ortho_group.rvs(6, random_state=rng) if is_rotated else np.eye(6)
    result = nk.kl_divergence(ridges(rng, 0.1, curve) @ turn, ridges(rng, 0.2, curve) @ turn)
    assert result.value == pytest.approx(3 * narrower_kl(0.5), abs=0.13)


def test_a_funnel_of_another_slope():
    rng = np.random.default_rng(1)
    # The log of the spreads' ratio is normal with a standard deviation of 0.375.
    truth = 5 * (np.exp(2 * 0.375**2) - 1) / 2
    assert nk.kl_divergence(funnel(rng, 1), funnel(rng, 0.5)).value == pytest.approx(
        truth, abs=0.25
    )


def test_mass_at_the_bounds_of_independent_columns():
    rng = np.random.default_rng(2)
    x = rng.beta(0.5, 0.5, (ROWS, 16))
    result = nk.kl_divergence(x, rng.random((ROWS, 16)))
    assert result.value == pytest.approx(-16 * stats.beta(0.5, 0.5).entropy(), rel=0.1)


@pytest.mark.parametrize("spoil", [np.exp, lambda rows: np.vstack([rows, np.full(6, 1e9)])])
def test_ridges_on_a_log_scale_or_beside_a_wild_row(spoil):
    rng = np.random.default_rng(11)
    result = nk.kl_divergence(spoil(ridges(rng, 0.1)), spoil(ridges(rng, 0.2)))
    assert result.value == pytest.approx(3 * narrower_kl(0.5), abs=0.2)


def test_equal_ridges_give_zero():
    rng = np.random.default_rng(3)
    assert abs(nk.kl_divergence(ridges(rng, 0.1), ridges(rng, 0.1)).value) < 0.03


def test_weights_that_narrow_ridges():
    rng = np.random.default_rng(4)
    x = ridges(rng, 0.2, rows=3000)
    errors = x[:, :3] - x[:, 3:] ** 2
    weights = np.exp(-np.square(errors).sum(axis=1) * (1 / 0.14**2 - 1 / 0.2**2) / 2)
    result = nk.kl_divergence(x, ridges(rng, 0.2), weights=(weights, None))
    assert result.value == pytest.approx(3 * narrower_kl(0.7), abs=0.08)


def test_few_rows_in_any_order_and_in_a_batch_give_one_value():
    rng = np.random.default_rng(5)
    x = ridges(rng, 0.1, rows=600)
    y = ridges(rng, 0.2, rows=600)
    value = nk.kl_divergence(x, y).value
    assert value == pytest.approx(3 * narrower_kl(0.5), abs=0.2)
    assert nk.kl_divergence(x[::-1, ::-1], y[::-1, ::-1]).value == pytest.approx(value, abs=1e-3)
    assert nk.kl_divergence_batch([(x, y)] * 2).values == pytest.approx(value)


def test_js_and_the_fitted_ratio_follow_the_ridges(tmp_path):
    rng = np.random.default_rng(6)
    x, y, fresh = (ridges(rng, width) for width in (0.1, 0.2, 0.1))

    def true_ratio(rows):
        errors = rows[:, :3] - rows[:, 3:] ** 2
        return (stats.norm.logpdf(errors, 0, 0.1) - stats.norm.logpdf(errors, 0, 0.2)).sum(axis=1)

    truth = np.log(2 * expit(np.append(true_ratio(x), -true_ratio(y)))).mean()
    assert nk.js_divergence(x, y).value == pytest.approx(truth, abs=0.02)
    ratio = nk.DensityRatio().fit(x, y)
    assert np.median(np.abs(ratio.log_ratio(fresh) - true_ratio(fresh))) < 0.2
    ratio.save(tmp_path / "ratio")
    loaded = nk.DensityRatio.load(tmp_path / "ratio")
    np.testing.assert_array_equal(loaded.log_ratio(fresh), ratio.log_ratio(fresh))


def test_a_narrow_sample_inside_a_wide_one_is_measured_without_a_warning():
    x, y = np.random.default_rng(7).normal(size=(2, 1000, 4))
    assert nk.kl_divergence(0.01 * x, y).value == pytest.approx(4 * narrower_kl(0.01), rel=0.03)


def test_a_sample_beside_the_other_ones_ridges_is_warned_of():
    rng = np.random.default_rng(8)
    x = ridges(rng, 0.1, lambda along: along**2 + 0.3)
    with pytest.warns(nk.SupportWarning, match="lies where y has no rows"):
        result = nk.kl_divergence(x, ridges(rng, 0.1))
    assert result.value == pytest.approx(3 * 4.5, rel=0.15)


def test_a_thin_shape_that_no_model_follows_is_warned_of():
    x, y = np.random.default_rng(9).normal(size=(2, ROWS, 3, 2))
    rings = x / np.linalg.norm(x, axis=2, keepdims=True) + 0.005 * y[::-1]
    with pytest.warns(nk.SupportWarning, match="far thinner"):
        nk.kl_divergence(rings.reshape(ROWS, 6), y.reshape(ROWS, 6))


def test_chains_that_wander_along_ridges():
    rng = np.random.default_rng(10)

    def chain(width):
        along, noise = lfilter([0.6], [1, -0.8], rng.normal(size=(2, 6000, 3)), axis=1)
        return np.hstack([along**2 + width * noise, along])

    result = nk.kl_divergence(chain(0.1), chain(0.2))
    assert result.value == pytest.approx(3 * narrower_kl(0.5), abs=0.15)


def test_the_interval_on_ridges_is_narrow_and_covers():
    rng = np.random.default_rng(12)
    low, high = nk.kl_divergence(ridges(rng, 0.1), ridges(rng, 0.2), confidence_level=0.99).interval
    assert low < 3 * narrower_kl(0.5) < high < low + 0.5
