"""Values that differ by rounding noise become equal, and no others do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tests.reading import read_tables

import nnklcpp as nk
from nnklcpp._preprocess.screen import merge_noise


def merged(x, y):
    return [table.rows[:, 0] for table in merge_noise(read_tables({"x": x, "y": y}))]


def through_float32(rng, values):
    offset = rng.uniform(0, 30, len(values)).astype(np.float32)
    return values.astype(np.float32) + offset - offset


def from_epoch_seconds(rng, values):
    start = 1.7e9 + rng.uniform(0, 1e6, len(values))
    return (start + values) - (start + 0.3) + 0.3


NOISE = {
    "float64 arithmetic": lambda r, v: v + (offset := r.random(len(v))) - offset,
    "float32": lambda r, v: v.astype(np.float32),
    "float32 arithmetic": through_float32,
    "epoch seconds": from_epoch_seconds,
    "six digits": lambda r, v: np.array([float(f"{value:g}") for value in v]),
    "six decimals": lambda r, v: v.round(6),
}
EXACT = {
    "hundredths": lambda r, n: r.gamma(3, 0.3, n).round(2),
    "thirds": lambda r, n: r.poisson(20, n) / 3,
    "three values": lambda r, n: r.choice([1 / 3, 2 / 3, 1.1], n),
    "a constant": lambda r, n: np.full(n, 10 / 3),
}


@pytest.mark.parametrize("size", [100, 2000])
@pytest.mark.parametrize("law", EXACT)
@pytest.mark.parametrize("noise", NOISE)
def test_noisy_values_are_equal_where_the_exact_ones_are(noise, law, size):
    rng = np.random.default_rng(0)
    x, y = EXACT[law](rng, size), EXACT[law](rng, size)
    expected = np.unique(np.r_[x, y], return_inverse=True)[1]
    for pair in [(x, NOISE[noise](rng, y)), (NOISE[noise](rng, x), NOISE[noise](rng, y))]:
        found = np.concatenate(merged(*pair))
        assert_array_equal(np.unique(found, return_inverse=True)[1], expected)
        assert_allclose(found, np.r_[x, y], atol=1e-4)


@pytest.mark.parametrize("noise", NOISE)
def test_continuous_rows_are_the_same_records_after_noise(noise):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 3))
    result = nk.kl_divergence(x, np.column_stack([NOISE[noise](rng, own) for own in x.T]))
    assert result.diagnostics["shared_rows"] == 1000 and abs(result.value) < 1e-3


@pytest.mark.parametrize("noise", NOISE)
def test_a_spike_among_continuous_values_is_one_value(noise):
    rng = np.random.default_rng(0)
    x, y = np.where(np.arange(5000) < 2000, 2 / 3, rng.exponential(size=(2, 5000)))
    assert np.ptp([own[:2000] for own in merged(x, NOISE[noise](rng, y))]) == 0


REAL = {
    "normal": lambda r, n: r.normal(size=n),
    "float32": lambda r, n: r.normal(size=n).astype(np.float32),
    "many magnitudes": lambda r, n: 10 ** r.uniform(-30, 30, n),
    "p-values": lambda r, n: r.choice(r.beta(0.02, 1, 4 * n), n),
    "narrow peaks": lambda r, n: r.integers(8, size=10 * n) + r.normal(0, 1e-8, 10 * n),
    "a fine grid": lambda r, n: r.integers(3000, size=n) / 7,
    "prices": lambda r, n: r.choice([9.99, 10, 499.99, 500, 9999.99, 10000], n),
    "codes": lambda r, n: r.integers(9, size=n) * 1e6 + r.integers(3, size=n),
    "a far code for unknown": lambda r, n: r.choice([0, 0.5, 1, 1e9], n),
    "zero for unknown": lambda r, n: (1e8 + r.integers(50, size=n) / 7) * (r.random(n) < 0.6),
    "a flag far from zero": lambda r, n: r.integers(2, size=n) / 7 + 1e8 / 3,
}


@pytest.mark.parametrize("law", REAL)
def test_real_differences_are_left_alone(law):
    rng = np.random.default_rng(0)
    for size in [30, 100, 300, 1000] * 4:
        pair = REAL[law](rng, size), REAL[law](rng, size)
        assert_array_equal(merged(*pair), pair)


def test_a_constant_that_differs_in_its_last_bit_is_dropped():
    x, y = np.random.default_rng(0).normal(size=(2, 500, 2))
    x[:, 1], y[:, 1] = 0.1 + 0.2, 0.3
    with pytest.warns(nk.DroppedColumnsWarning, match="column 1"):
        assert nk.kl_divergence(x, y).value == nk.kl_divergence(x[:, 0], y[:, 0]).value
