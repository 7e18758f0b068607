"""The paper's estimators against the reference, closed forms and a peer."""

import pickle

import numpy as np
import pytest
from scipy.spatial import cKDTree

import nnklcpp as nk
from nnklcpp import _core

PAPER = ["nn", "nng", "nns", "nngm"]


def correlated_pair(dim, n=150, m=210, seed=0):
    rng = np.random.default_rng(seed)
    mixing = np.eye(dim) + 0.4 * rng.normal(size=(dim, dim)) / np.sqrt(dim)
    return rng.normal(size=(n, dim)), rng.normal(0.3, 1, (m, dim)) @ mixing


def gaussian_kl(mean_x, cov_x, mean_y, cov_y):
    step, ratio = mean_y - mean_x, np.linalg.solve(cov_y, cov_x)
    squared = step @ np.linalg.solve(cov_y, step)
    return (np.trace(ratio) + squared - len(step) - np.linalg.slogdet(ratio)[1]) / 2


@pytest.mark.parametrize("method", PAPER)
@pytest.mark.parametrize(("dim", "k"), [(1, 1), (2, 4), (3, 1), (5, 2), (10, 1), (11, 1), (24, 3)])
def test_the_core_agrees_with_the_reference(method, dim, k):
    x, y = correlated_pair(dim)
    y[::2] += 4 * (method == "nngm")  # so that the mixture has several components
    fast = nk.kl_divergence(x, y, method=method, k=k)
    slow = nk.reference.kl_divergence(x, y, method=method, k=k)
    np.testing.assert_allclose(fast.pointwise, slow.pointwise, rtol=0, atol=1e-8)
    assert (fast.method, fast.k) == (method, k)


@pytest.mark.parametrize("method", PAPER[1:])
@pytest.mark.parametrize("regularization", [None, 0.05])
def test_local_metrics_agree_with_the_reference(method, regularization):
    x, y = correlated_pair(4)
    options = {"method": method, "regularization": regularization}
    fast = nk.local_metrics(x, y, **options)
    np.testing.assert_allclose(fast, nk.reference.local_metrics(x, y, **options), atol=1e-8)
    np.testing.assert_allclose(np.linalg.det(fast), 1)


def test_the_metric_cancels_the_bias_where_it_can():
    """Eq. 25: tr(A^-1 B) is 0 when B has eigenvalues of both signs. B is by finite differences."""
    from scipy.stats import multivariate_normal

    x, y = correlated_pair(3)
    laws = [multivariate_normal(s.mean(axis=0), np.cov(s.T, bias=True)) for s in (x, y)]
    steps, mixed = 1e-3 * np.eye(3), 0
    for point, metric in zip(x[:30], nk.local_metrics(x, y), strict=False):
        bias = 0
        for sign, count, law in zip((1, -1), (len(x) - 1, len(y)), laws, strict=True):
            a, b, p = steps[:, None], steps[None], law.pdf
            second = p(point + a + b) - p(point + a - b) - p(point - a + b) + p(point - a - b)
            bias = bias + sign * (count * p(point)) ** (-2 / 3) * second / p(point)
        values = np.linalg.eigvalsh(bias)
        if min(-values[0], values[-1], 10 * np.abs(values).min()) > 0.05 * np.abs(values).max():
            mixed += 1
            parts = np.linalg.eigvals(np.linalg.solve(metric, bias)).real
            assert abs(parts.sum()) < 1e-2 * np.abs(parts).sum()
    assert mixed >= 10


def test_nn_is_the_textbook_estimator():
    x, y = correlated_pair(4, 3000, 500)
    own, other = cKDTree(x).query(x, 2)[0][:, 1], cKDTree(y).query(x)[0]
    expected = 4 * np.log(other / own) + np.log(500 / 2999)
    np.testing.assert_allclose(nk.kl_divergence(x, y, method="nn").pointwise, expected, atol=1e-12)


def test_gaussian_is_the_closed_form():
    x, y = correlated_pair(5)
    moments = [m for s in (x, y) for m in (s.mean(axis=0), np.cov(s.T, bias=True))]
    assert nk.kl_divergence(x, y, method="gaussian").value == pytest.approx(gaussian_kl(*moments))


@pytest.mark.parametrize("method", [*PAPER, "gaussian"])
@pytest.mark.parametrize(("n", "m"), [(6000, 6000), (2000, 20_000), (20_000, 2000)])
def test_estimates_come_near_the_truth(method, n, m):
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(n, 2)), rng.normal(0.5, 1.3, (m, 2))
    truth = gaussian_kl(np.zeros(2), np.eye(2), np.full(2, 0.5), 1.69 * np.eye(2))
    assert nk.kl_divergence(
        x, y, method=method, k=None if method == "gaussian" else 3
    ).value == pytest.approx(truth, abs=0.08)


def test_the_metric_cuts_the_error_in_many_dimensions():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(1000, 15)), rng.normal(0, 1.3, (1000, 15))
    truth = gaussian_kl(np.zeros(15), np.eye(15), np.zeros(15), 1.69 * np.eye(15))
    plain, local = (abs(nk.kl_divergence(x, y, method=m).value - truth) for m in ("nn", "nng"))
    assert local < plain / 2


@pytest.mark.parametrize("method", ["auto", *PAPER])
def test_the_thread_count_changes_nothing(method):
    x, y = correlated_pair(3, 2500, 1800)
    one, three = (nk.kl_divergence(x, y, method=method, n_jobs=jobs) for jobs in (1, 3))
    np.testing.assert_array_equal(one.pointwise, three.pointwise)


@pytest.mark.parametrize("method", ["auto", "nn", "nng", "nns", "gaussian"])
@pytest.mark.parametrize(("factor", "shift"), [(1e-150, 0), (1e150, 0), (1, 1e8)])
def test_scale_and_origin_change_nothing(method, factor, shift):
    x, y = correlated_pair(3)
    moved = nk.kl_divergence(x * factor + shift, y * factor + shift, method=method)
    assert moved.value == pytest.approx(nk.kl_divergence(x, y, method=method).value, abs=1e-4)


@pytest.mark.parametrize("copies", [0, 150])
@pytest.mark.parametrize("function", ["kl_divergence", "js_divergence"])
def test_the_reference_takes_no_search_or_metric_from_the_core(function, copies, monkeypatch):
    x, y = correlated_pair(3)
    x = np.vstack([x, x[np.argsort(x[:, 0])[:copies]]])
    expected = getattr(nk, function)(x, y, method="nng").value
    for name in ("Index", "Model", "neighbour_terms", "local_metrics", "pair_means"):
        monkeypatch.delattr(_core, name)
    assert getattr(nk.reference, function)(x, y).value == pytest.approx(expected, abs=1e-8)


def test_a_result_pickles_prints_and_converts():
    x, y = correlated_pair(2)
    x[3, 1] = np.nan
    result = pickle.loads(pickle.dumps(nk.kl_divergence(x, y, method="nng", nan_policy="omit")))
    assert np.flatnonzero(np.isnan(result.pointwise)).tolist() == [3]
    assert float(result) == pytest.approx(np.nanmean(result.pointwise))
    assert repr(result) == f"DivergenceResult(value={result:.4g}, method='nng', k=1)"


@pytest.mark.parametrize("method", ["nng", "nngm", "gaussian"])
def test_few_rows_get_shrinkage_and_a_warning(method):
    x, y = correlated_pair(12, 10, 200)
    with pytest.warns(nk.UnreliableEstimateWarning, match="x has only 10 distinct rows"):
        assert np.isfinite(nk.kl_divergence(x, y, method=method).value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "knn"}, 'one of "auto"'),
        ({"k": 0}, "k must be an integer of at least 1"),
        ({"k": 150}, "needs at least 151"),
        ({"method": "nn", "regularization": 0.1}, "does not apply"),
        ({"method": "nng", "df": 3}, 'one of "nns"'),
        ({"n_jobs": 0}, "-1 for all cores"),
        ({"confidence_level": 95}, r"in \(0, 1\)"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        nk.kl_divergence(*correlated_pair(2), **options)


def test_too_many_columns_are_refused():
    with pytest.raises(ValueError, match=r"513 columns.*at most 512.*n_components"):
        nk.kl_divergence(np.ones((5, 513)), np.ones((5, 513)), method="nng")


@pytest.mark.parametrize("options", [{"nan_policy": "category"}, {"n_components": 2}])
def test_reference_metrics_have_the_same_axes(options):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 100, 4))
    if "nan_policy" in options:
        x[::5, 0] = y[::4, 0] = np.nan
    fast, slow = (module.local_metrics(x, y + 1, **options) for module in (nk, nk.reference))
    np.testing.assert_allclose(fast, slow, atol=1e-6)
