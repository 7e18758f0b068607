import numpy as np
import pandas as pd
import pytest

import nnklcpp as nk

pytestmark = pytest.mark.parametrize("method", ["wkv", "frisk", "ratio", "kliep"])


@pytest.mark.parametrize(("n", "m"), [(500, 1500), (1000, 600)])
def test_shifted_gaussians(method, n, m):
    rng = np.random.default_rng(n)
    xs, ys = rng.normal(size=(4, n, 2)), rng.normal(0.5**0.5, size=(4, m, 2))
    terms = np.array(
        [nk.kl_divergence(x, y, method=method).pointwise for x, y in zip(xs, ys, strict=True)]
    )
    assert terms.mean() == pytest.approx(0.5, abs=0.15)  # one draw has a spread of up to 0.12
    assert np.corrcoef(terms[0], -xs[0].sum(axis=1))[0, 1] > 0.25  # follows the true log ratio


@pytest.mark.parametrize("n", [400, 1000])
def test_shared_records_give_zero(method, n):
    y = np.random.default_rng(0).normal(size=(1000, 3))
    assert abs(nk.kl_divergence(y[:n], y, method=method).value) < 0.1


def test_rounded_values_keep_the_divergence_of_the_rounded_laws(method):
    x, y = np.random.default_rng(0).normal(size=(2, 1500))
    value = nk.kl_divergence(x.round(), (y + 1).round(), method=method).value
    assert value == pytest.approx(0.46, abs=0.15)


def test_the_form_of_the_input_changes_nothing(method):
    x, y = np.random.default_rng(0).normal([[[0.0]], [[0.5]]], size=(2, 120, 3))
    expected = nk.kl_divergence(x, y, method=method, n_jobs=1)
    assert (expected.method, expected.k) == (method, None)
    for change in (lambda z: z * 1e-150, lambda z: z * 1e150, lambda z: z + 1e8):
        value = nk.kl_divergence(change(x), change(y), method=method, n_jobs=2).value
        assert value == pytest.approx(expected.value, abs=1e-5)
    x, y = (pd.DataFrame(z, columns=list("abc")).assign(d=1) for z in (x, y))
    x.loc[120] = np.nan
    with pytest.warns(nk.DroppedColumnsWarning):
        result = nk.kl_divergence(x, y[list("dcab")], method=method, nan_policy="omit")
    np.testing.assert_allclose(result.pointwise, [*expected.pointwise, np.nan], atol=1e-9)


@pytest.mark.filterwarnings("ignore::nnklcpp.NNKLWarning")
@pytest.mark.parametrize(("n", "m"), [(2, 2), (3, 7), (6, 2), (60, 50)])
@pytest.mark.parametrize("dim", [1, 40])
def test_awkward_samples_give_finite_terms(method, n, m, dim):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(n, dim)), rng.normal(size=(m, dim))
    far_x, far_y = x.copy(), y.copy()
    far_x[0], far_y[0] = 1e12, -1e12
    for pair in [(far_x, y), (x, far_y), (x * 1e-9, y), (x, y * 1e-9), (x, x), (x * 0, y > 0)]:
        assert np.isfinite(nk.kl_divergence(*pair, method=method).pointwise).all()


def test_samples_far_apart_give_a_large_value_and_a_warning(method):
    x, y = np.random.default_rng(0).normal(size=(2, 200, 3))
    with pytest.warns(nk.SupportWarning):
        assert nk.kl_divergence(x, y + 30, method=method).value > 3


def test_few_rows_give_a_warning(method):
    x, y = np.random.default_rng(0).normal(size=(2, 100, 20))
    with pytest.warns(nk.UnreliableEstimateWarning, match="y has only 22 distinct rows for 20"):
        nk.kl_divergence(x, y[:22], method=method)


def test_k_is_refused(method):
    with pytest.raises(ValueError, match="k=3 does not apply"):
        nk.kl_divergence([1, 2, 4], [0, 3, 5], method=method, k=3)
