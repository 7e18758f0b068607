"""`block=` in the estimates: chains and series, whose rows depend on each other."""

import numpy as np
import pytest
from bench.rows import DIM, SHIFT, TRUTH, autoregression, ensemble

import nnklcpp as nk


@pytest.fixture(scope="module")
def series():
    rng = np.random.default_rng(0)
    return [autoregression(rng, 12_000)[:, 0] + shift for shift in (0, SHIFT)]


@pytest.mark.parametrize("block", ["auto", 40])
def test_blocks_take_away_the_bias_and_the_warning(block, series):
    with pytest.warns(nk.UnreliableEstimateWarning, match="autocorrelated.*block="):
        assert nk.kl_divergence(*series, method="nn").value > TRUTH + 0.3
    result = nk.kl_divergence(*series, block=block)
    assert result.value == pytest.approx(TRUTH, abs=0.17)
    assert np.nanmean(result.pointwise) == pytest.approx(result.value)


def test_the_value_is_the_mean_over_thinned_subsamples(series):
    x, y = (rows[:6000] for rows in series)
    thinned = [nk.kl_divergence(x[at::60], y[at::60], method="nn") for at in range(60)]
    result = nk.kl_divergence(x, y, method="nn", block=60)
    assert result.value == pytest.approx(np.mean([each.value for each in thinned]))
    np.testing.assert_allclose(result.pointwise[7::60], thinned[7].pointwise)


def test_an_ensemble_sampler_s_flat_chain():
    rng = np.random.default_rng(0)
    x, y = ensemble(rng, 600).reshape(-1, DIM), rng.normal(SHIFT, size=(2000, DIM))
    with pytest.warns(nk.UnreliableEstimateWarning, match="32 interleaved chains"):
        nk.kl_divergence(x, y, method="gaussian")
    assert nk.kl_divergence(x, y, block="auto").value == pytest.approx(TRUTH, abs=0.15)


def test_independent_rows_are_not_thinned():
    x, y = np.random.default_rng(0).normal(size=(2, 500, 3))
    assert nk.kl_divergence(x, y, block="auto").value == nk.kl_divergence(x, y).value


def test_every_estimate_takes_blocks(series):
    x, y = series
    assert nk.entropy(x, block="auto").value == pytest.approx(DIM * 1.419, abs=0.2)
    assert abs(nk.js_divergence(x, y - SHIFT, block="auto").value) < 0.02
    labels = (y[:, 0] > SHIFT).astype(int)  # as slow as the rows, and independent of them
    assert abs(nk.mutual_information(x, labels, block="auto").value) < 0.02
    batch = nk.kl_divergence_batch([series], method="nng", block=50)
    assert batch.values[0] == nk.kl_divergence(x, y, method="nng", block=50).value


def test_an_interval_is_as_wide_as_the_dependence_demands(series):
    low, high = nk.kl_divergence(*series, block="auto", confidence_level=0.95).interval
    assert low < TRUTH < high and 0.2 < high - low < 1


@pytest.mark.parametrize("block", [0, 2.5, "always"])
def test_bad_blocks_are_refused(block, series):
    with pytest.raises((TypeError, ValueError), match="block must be"):
        nk.kl_divergence(*series, block=block)


def test_blocks_that_leave_too_few_rows_are_refused(series):
    with pytest.raises(ValueError, match="thinned to 1 row in 5000, has 3 usable rows"):
        nk.kl_divergence(*series, block=5000)
