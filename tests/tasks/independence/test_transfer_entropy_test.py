import numpy as np
import pytest
from bench.conditional_cases import SERIES
from scipy import stats

import nnklcpp as nk


@pytest.mark.parametrize("name", ["low-pass filtered", "the source echoes the target"])
def test_a_long_memory_is_no_transfer(name):
    rng = np.random.default_rng(0)
    results = [nk.transfer_entropy_test(**SERIES[name](rng, 0), n_resamples=19) for _ in range(8)]
    rejections = sum(result.pvalue <= 0.1 for result in results)
    assert stats.binomtest(rejections, 8, 0.1, alternative="greater").pvalue > 0.001
    assert min(result.diagnostics["history"] for result in results) >= 2


@pytest.mark.parametrize("name", ["AR(0.5), driven by the square", "50 trials of 20 steps"])
def test_a_drive_is_found(name):
    case = SERIES[name](np.random.default_rng(0), 3)
    assert nk.transfer_entropy_test(**case).pvalue == 0.001


def test_few_trials_may_be_interleaved():
    case = SERIES["4 trials of 250 steps"](np.random.default_rng(0), 3)
    interleaved = {name: values.reshape(4, -1).T.ravel() for name, values in case.items()}
    expected = nk.transfer_entropy_test(**case)
    assert expected.pvalue == 0.001
    assert nk.transfer_entropy_test(**interleaved).statistic == pytest.approx(expected.statistic)


def test_a_common_driver_is_given():
    driver, e, f = np.random.default_rng(0).normal(size=(3, 600))
    source, target = driver + e, np.roll(driver, 1) + f
    assert nk.transfer_entropy_test(source, target).pvalue == 0.001
    assert nk.transfer_entropy_test(source, target, given=driver).pvalue > 0.001
    assert nk.transfer_entropy_test(source, target, lag=3).pvalue > 0.001
