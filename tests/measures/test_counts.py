"""`counts=`: aggregated rows give what their observations would."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

import nnklcpp as nk

LEVELS = list("abcdefghijkl")
SHARES = np.repeat([150, 50], 6)


def aggregated(rows):
    return pd.DataFrame(rows).value_counts().rename("n").reset_index()


@pytest.mark.parametrize("times", [1, 10**7])
def test_counted_levels_give_their_closed_forms(times):
    options = {"counts": (times * SHARES, times * SHARES[::-1])}
    tolerance = 0.02 if times == 1 else 1e-6
    kl = nk.kl_divergence(LEVELS, LEVELS, **options)
    assert kl.value == pytest.approx(stats.entropy(SHARES, SHARES[::-1]), abs=tolerance)
    assert np.average(kl.pointwise, weights=SHARES) == pytest.approx(kl.value)
    js = nk.js_divergence(LEVELS, LEVELS, **options)
    assert js.value == pytest.approx(jensenshannon(SHARES, SHARES[::-1]) ** 2, abs=tolerance)
    tv = nk.divergence(LEVELS, LEVELS, measure="tv", **options)
    assert tv.value == pytest.approx(0.5, abs=tolerance)


@pytest.mark.filterwarnings("ignore::nnklcpp.SupportWarning")  # of far cells
@pytest.mark.parametrize("count", [1500, 40_000])
def test_a_group_by_gives_the_value_of_its_rows(count):
    rng = np.random.default_rng(0)
    x, y = rng.poisson(3, (count, 3)), rng.poisson(4, (count, 3))
    result = nk.kl_divergence(aggregated(x), aggregated(y), counts="n")
    assert result.value == pytest.approx(3 * (3 * np.log(3 / 4) + 1), abs=4 / count**0.5)
    assert len(result.pointwise) == len(aggregated(x))
    assert result.diagnostics["effective_size"] == [count, count]


def test_one_sample_may_be_raw_rows():
    raw = np.random.default_rng(0).choice(LEVELS, 3000, p=SHARES / SHARES.sum())
    result = nk.kl_divergence(raw, LEVELS, counts=(None, 1000 * SHARES[::-1]))
    assert result.value == pytest.approx(0.549, abs=0.06)


def test_counts_of_continuous_rows_are_their_weights():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 2000, 2))
    result = nk.kl_divergence(x + 0.5, y, counts=rng.integers(50, 100, (2, 2000)))
    assert result.value == pytest.approx(0.25, abs=0.08)


def test_a_batch_takes_counts():
    counts = (SHARES, SHARES[::-1])
    batch = nk.kl_divergence_batch([(LEVELS, LEVELS)], counts=[counts])
    assert batch.values[0] == nk.kl_divergence(LEVELS, LEVELS, counts=counts).value


def test_a_cell_that_y_lacks_is_named():
    with pytest.warns(nk.SupportWarning, match="row 0 of x was observed 150 times"):
        nk.kl_divergence(LEVELS, LEVELS[1:], counts=(SHARES, SHARES[1:]))


@pytest.mark.parametrize("rows", [LEVELS, np.arange(12)])
def test_counts_passed_as_weights_are_refused(rows):
    with pytest.raises(ValueError, match=r"lists each of its 12 values once.*counts="):
        nk.kl_divergence(rows, rows, weights=(SHARES, SHARES[::-1]))


@pytest.mark.parametrize("bad", [0.5, -1, np.nan])
def test_counts_must_be_whole_numbers(bad):
    with pytest.raises(ValueError, match=rf"counts\[1\] is {bad}.* at row 11.*weights="):
        nk.kl_divergence(LEVELS, LEVELS, counts=(SHARES, [*SHARES[1:], bad]))
