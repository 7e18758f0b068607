import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.spatial.distance import cdist
from scipy.special import entr

import nnklcpp as nk

PAPER = ["nn", "nng", "nns", "nngm"]
METHODS = ["auto", *PAPER, "gaussian"]


def normal(seed, n, dim=3, shift=0.0):
    """Unit Gaussian rows, moved along the first column."""
    rows = np.random.default_rng(seed).normal(size=(n, dim))
    rows[:, 0] += shift
    return rows


def shifted_truth(shifts, priors):
    def mixture(t):
        return entr(stats.norm.pdf(t, shifts) @ priors)

    return integrate.quad(mixture, -12, 16)[0] - stats.norm.entropy()


def discrete_truth(p, q):
    p, q = np.array(p), np.array(q)
    return (entr((p + q) / 2) - (entr(p) + entr(q)) / 2).sum()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("n", "m"), [(2000, 2000), (500, 5000)])
@pytest.mark.parametrize("priors", ["equal", "sizes"])
def test_js_matches_quadrature(method, n, m, priors):
    share = 0.5 if priors == "equal" else n / (n + m)
    k = None if method == "gaussian" else 3
    result = nk.js_divergence(
        normal(1, n), normal(2, m, shift=2), priors=priors, method=method, k=k
    )
    assert result.value == pytest.approx(shifted_truth([0, 2], [share, 1 - share]), abs=0.035)
    assert result.pointwise.shape == (n + m,)
    assert result.pointwise.mean() == pytest.approx(result.value)


@pytest.mark.parametrize("method", METHODS)
def test_information_of_three_classes_matches_quadrature(method):
    sizes, shifts = np.array([300, 3000, 1500]), np.array([0.0, 2.0, 4.0])
    labels = np.random.default_rng(0).permutation(np.repeat(range(3), sizes))
    x = normal(1, sizes.sum(), shift=shifts[labels])
    value = nk.mutual_information(x, labels, method=method).value
    assert value == pytest.approx(shifted_truth(shifts, sizes / sizes.sum()), abs=0.04)


def test_the_metric_cuts_the_error_in_ten_dimensions():
    p = stats.multivariate_normal(np.zeros(10), 0.6 ** np.abs(np.subtract.outer(*[range(10)] * 2)))
    q = stats.multivariate_normal(np.zeros(10))
    truth = 0.0
    for own, other in ((p, q), (q, p)):
        points = own.rvs(50_000, random_state=0)
        truth += np.mean(np.log(2) - np.logaddexp(0, other.logpdf(points) - own.logpdf(points))) / 2
    x, y = p.rvs(3000, random_state=1), q.rvs(3000, random_state=2)
    plain, paper = (abs(nk.js_divergence(x, y, method=m).value - truth) for m in ("nn", "nng"))
    assert paper < plain


@pytest.mark.parametrize("k", [1, 4])
def test_plain_terms_are_the_papers(k):
    x, labels = normal(0, 90), np.random.default_rng(1).integers(3, size=90)
    distances = cdist(x, x) + np.diag(np.full(90, np.inf))
    same = labels[:, None] == labels
    overall, within = (np.sort(d)[:, :k] for d in (distances, np.where(same, distances, np.inf)))
    expected = 3 * np.log(overall / within).mean(axis=1) + np.log(89 / (same.sum(axis=1) - 1))
    result = nk.mutual_information(x, labels, method="nn", k=k)
    np.testing.assert_allclose(result.pointwise, expected, atol=1e-10)


@pytest.mark.parametrize("method", PAPER)
@pytest.mark.parametrize("copies", [False, True])
def test_the_core_agrees_with_the_reference(method, copies):
    x, y = normal(0, 60), 1.3 * normal(1, 150, shift=1)
    if copies:  # some masses belong to fewer than k rows
        x, y = np.vstack([x, x[:9], x[:2], x[:1], y[:5]]), np.vstack([y, y[3:20]])
    labels = np.arange(len(y)) % 3
    for name, arguments in (("js_divergence", (x, y)), ("mutual_information", (y, labels))):
        fast = getattr(nk, name)(*arguments, method=method, k=3, n_jobs=2)
        slow = getattr(nk.reference, name)(*arguments, method=method, k=3)
        np.testing.assert_allclose(fast.pointwise, slow.pointwise, atol=1e-8)


@pytest.mark.parametrize("method", ["nn", "nng", "gaussian"])
def test_order_of_rows_samples_and_labels_does_not_matter(method):
    x, y = normal(0, 80), normal(1, 300, shift=1)
    forward = nk.js_divergence(x, y, method=method).pointwise
    backward = nk.js_divergence(y[::-1], x[::-1], method=method).pointwise
    np.testing.assert_allclose(forward, backward[::-1], atol=1e-8)

    by_sizes = nk.js_divergence(x, y, priors="sizes", method=method).pointwise
    order = np.random.default_rng(2).permutation(380)
    labels = [("x", 1) if row < 80 else "y" for row in order]
    result = nk.mutual_information(np.vstack([x, y])[order], labels, method=method)
    np.testing.assert_allclose(result.pointwise, by_sizes[order], atol=1e-8)
    assert set(result.diagnostics["classes"]) == {("x", 1), "y"}


@pytest.mark.parametrize("method", METHODS)
def test_separate_samples_reach_the_bound_without_a_warning(method):
    x, y = normal(0, 100), normal(1, 1000, shift=50)
    assert nk.js_divergence(x, y, method=method).value == pytest.approx(np.log(2), abs=0.005)
    entropy = stats.entropy([1, 10])
    value = nk.js_divergence(x, y, priors="sizes", method=method).value
    assert entropy - 0.005 < value < entropy + 2 / 1100


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["clean", "rounded", "atom"])
def test_the_same_array_twice_gives_zero(method, kind):
    x = normal(0, 300)
    x = x.round() if kind == "rounded" else x
    x[: 90 * (kind == "atom")] = 0
    assert nk.js_divergence(x, x, method=method).value == pytest.approx(0, abs=1e-9)


def tied_cases():
    rng = np.random.default_rng(0)
    x, y, truth = normal(1, 2000), normal(2, 2000, shift=2), shifted_truth([0, 2], [0.5, 0.5])
    yield "copies", np.vstack([x, x[:400]]), np.vstack([y, y[:400]]), truth
    yield "resample", x[rng.integers(2000, size=2000)], y, truth
    yield "subset", x[:400], x, 0.0
    yield "half", x[x[:, 0] > 0], x, discrete_truth([0, 1], [0.5, 0.5])
    counts = rng.poisson(np.exp(x[:, 0] - 0.5))
    yield "importance", x.repeat(counts, axis=0), normal(3, 2000), shifted_truth([0, 1], [0.5, 0.5])
    laws = [stats.poisson(3), stats.poisson(6)]
    draws = [law.rvs(2000, random_state=rng) for law in laws]
    yield "poisson", *draws, discrete_truth(*(law.pmf(np.arange(40)) for law in laws))
    x, y = normal(4, 2000), normal(5, 2000)
    x[:600] = y[:20] = 0
    yield "atom", x, y, discrete_truth([0.3, 0.7], [0.01, 0.99])


@pytest.mark.parametrize("method", ["auto", "nn", "nng"])
@pytest.mark.parametrize("case", list(tied_cases()), ids=lambda case: case[0])
def test_ties(method, case):
    _, x, y, truth = case
    assert nk.js_divergence(x, y, method=method, k=5).value == pytest.approx(truth, abs=0.03)


def test_omitted_rows_and_labels_get_nan():
    x, y = normal(0, 50), normal(1, 200, shift=1)
    x[3, 1] = y[7, 0] = np.nan
    result = nk.js_divergence(x, y, nan_policy="omit")
    assert np.flatnonzero(np.isnan(result.pointwise)).tolist() == [3, 57]
    assert np.nanmean(result.pointwise) == pytest.approx(result.value)
    assert result.value == nk.js_divergence(np.delete(x, 3, 0), np.delete(y, 7, 0)).value

    labels = pd.Series(["a", "b"] * 99 + [None, "a"])
    result = nk.mutual_information(pd.DataFrame(y), labels, nan_policy="omit")
    assert np.flatnonzero(np.isnan(result.pointwise)).tolist() == [7, 198]
    assert result.diagnostics["omitted_rows"] == [2]
    assert pickle.loads(pickle.dumps(result)).value == result.value


@pytest.mark.parametrize("factor", [1e-150, 1e150])
def test_scale_does_not_matter(factor):
    x, y = normal(0, 100), normal(1, 200, shift=1)
    assert nk.js_divergence(x * factor, y * factor).value == pytest.approx(
        nk.js_divergence(x, y).value, abs=1e-6
    )


def test_constant_rows_tell_nothing():
    with pytest.warns(nk.DroppedColumnsWarning):
        assert nk.mutual_information(np.ones(40), np.arange(40) % 2).value == 0


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a"] * 40, {}, "only the class 'a'"),
        (np.linspace(0, 1, 40), {}, "40 classes for 40 rows"),
        ([0, 1], {}, "2 entries but x has 40 rows"),
        ([0, 1] * 20, {"k": 20, "method": "nn"}, "class 0 has 20 usable rows.*at least 21"),
        ([0, 1] * 20, {"method": "kliep"}, 'method must be one of "auto"'),
        ([0, 1] * 20, {"method": "nng", "df": 3}, "df=3 does not apply"),
    ],
)
def test_bad_labels_and_options(labels, options, message):
    with pytest.raises(ValueError, match=message):
        nk.mutual_information(normal(0, 40), labels=labels, **options)


def test_bad_priors():
    with pytest.raises(ValueError, match='priors must be one of "equal", "sizes"'):
        nk.js_divergence(normal(0, 40), normal(1, 40), priors="uniform")


def test_classes_that_hold_the_same_records_edited_get_a_warning():
    x = np.tile(np.random.default_rng(0).normal(size=(100, 4)), (2, 1))
    x[100:, 0] += np.linspace(0.001, 0.01, 100)
    with pytest.warns(nk.UnreliableEstimateWarning, match="same records"):
        nk.mutual_information(x, np.repeat([0, 1], 100), method="nn")
