"""`weights=` in the estimates: importance samples, nested sampling and surveys."""

import numpy as np
import pandas as pd
import pytest
from bench.rows import DIM, SHIFT, TRUTH, WEIGHTED
from scipy import stats
from scipy.special import rel_entr

import nnklcpp as nk

METHODS = ["auto", "nn", "nng", "nns", "gaussian"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def tilted(rng, count, dim=2):
    """Rows around 0.7, with the weights that make them standard normal."""
    rows = rng.normal(0.7, 1.3, (count, dim))
    return rows, np.exp((stats.norm.logpdf(rows) - stats.norm(0.7, 1.3).logpdf(rows)).sum(axis=1))


@pytest.mark.parametrize("case", WEIGHTED)
def test_the_default_finds_the_kl_of_the_weighted_laws(case, rng):
    (rows, weights), other = WEIGHTED[case](rng), rng.normal(SHIFT, size=(2000, DIM))
    forth = nk.kl_divergence(rows, other, weights=(weights, None))
    back = nk.kl_divergence(other, rows, weights=(None, weights))
    assert (forth.value, back.value) == pytest.approx((TRUTH, TRUTH), abs=0.16)
    size = weights.sum() ** 2 / (weights @ weights)
    assert forth.diagnostics["effective_size"] == pytest.approx([size, 2000])
    assert np.nansum(forth.pointwise * weights) / weights.sum() == pytest.approx(forth.value)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("function", [nk.kl_divergence, nk.js_divergence])
def test_weights_that_make_two_laws_equal_give_zero(function, method, rng):
    (x, weights), y = tilted(rng, 4000), rng.normal(size=(3000, 2))
    options = {"method": method, "k": None if method == "gaussian" else 10}
    unweighted = function(x, y, **options).value
    assert abs(function(x, y, weights=(weights, None), **options).value) < unweighted / 4


@pytest.mark.parametrize("method", ["nn", "nng"])
@pytest.mark.parametrize("function", ["kl_divergence", "js_divergence"])
def test_the_core_equals_the_reference(function, method, rng):
    (x, wx), (y, wy) = tilted(rng, 300), tilted(rng, 400)
    fast, slow = (
        getattr(module, function)(x, y, method=method, k=2, weights=(wx, wy))
        for module in (nk, nk.reference)
    )
    np.testing.assert_allclose(fast.pointwise, slow.pointwise, atol=1e-7)


def test_only_ratios_of_weights_matter(rng):
    (x, weights), y = tilted(rng, 500), rng.normal(size=(400, 2))
    equal = np.full(500, 0.3), pd.Series(np.ones(400))
    assert nk.kl_divergence(x, y, weights=equal).value == nk.kl_divergence(x, y).value
    values = [nk.kl_divergence(x, y, weights=(weights * c, None)).value for c in (1, 1e-200, 1e200)]
    assert values == pytest.approx([values[0]] * 3, abs=1e-6)


def test_rows_of_no_weight_are_left_out(rng):
    x, y = rng.normal(size=(2, 300, 2))
    result = nk.kl_divergence(x, y, weights=(np.arange(300) < 200, None))
    assert result.value == nk.kl_divergence(x[:200], y).value
    assert np.isnan(result.pointwise).tolist() == [False] * 200 + [True] * 100


def test_categories_and_rounded_values_are_counted_by_weight(rng):
    p, q = np.array([0.6, 0.3, 0.1]), np.array([0.2, 0.3, 0.5])
    x, y = (
        pd.DataFrame({"c": rng.choice([*"abc"], 4000, p=q), "z": rng.normal(size=4000).round()})
        for _ in "xy"
    )
    weights = x["c"].map(dict(zip("abc", p / q, strict=True))), None
    kl, js = rel_entr(p, q).sum(), rel_entr([p, q], (p + q) / 2).sum() / 2
    assert nk.kl_divergence(x, y, weights=weights).value == pytest.approx(kl, abs=0.06)
    assert nk.js_divergence(x, y, weights=weights).value == pytest.approx(js, abs=0.02)


@pytest.mark.parametrize("method", ["auto", "nn"])
def test_entropy_and_a_known_density(method, rng):
    x, weights = tilted(rng, 5000)
    result = nk.entropy(x, weights=weights, method=method)
    assert result.value == pytest.approx(np.log(2 * np.pi * np.e), abs=0.08)
    logpdf = stats.multivariate_normal([0.5, 0.5]).logpdf
    result = nk.kl_to_density(x, logpdf, weights=weights, method=method)
    assert result.value == pytest.approx(0.25, abs=0.08)


def test_an_interval_is_of_the_weighted_law(rng):
    (x, weights), y = tilted(rng, 2000), rng.normal(0.7, size=(1500, 2))
    low, high = nk.kl_divergence(x, y, weights=(weights, None), confidence_level=0.99).interval
    assert 0.25 < low < 0.49 < high < 0.75


def test_a_small_effective_size_gets_a_warning(rng):
    x, y = rng.normal(size=(2, 1000, 2))
    with pytest.warns(nk.UnreliableEstimateWarning) as caught:
        result = nk.kl_divergence(x, y, weights=(np.exp(4 * rng.normal(size=1000)), None))
    assert np.isfinite(result.value)
    assert any("effective size of only" in str(each.message) for each in caught)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.ones(50), "must be a pair"),
        ([[1] * 50, [1] * 50, [2]], "must be a pair"),
        ((np.ones(49), None), "one weight for each row"),
        ((None, np.ones((50, 2))), "one weight for each row"),
        ((np.arange(50) - 1, None), "is -1.0 at row 0"),
        ((None, np.r_[np.ones(49), np.nan]), "is nan at row 49"),
        ((np.r_[np.inf, np.ones(49)], None), "is inf at row 0"),
        ((np.zeros(50), None), "is 0 for every"),
    ],
)
def test_bad_weights_are_refused(weights, message, rng):
    with pytest.raises(ValueError, match=message):
        nk.kl_divergence(*rng.normal(size=(2, 50, 2)), weights=weights)


@pytest.mark.parametrize("method", ["wkv", "ratio", "frisk", "kliep"])
def test_a_method_that_cannot_take_weights_is_refused(method, rng):
    with pytest.raises(ValueError, match=r'weights does not apply.*"corrected"'):
        nk.kl_divergence(*rng.normal(size=(2, 50, 2)), method=method, weights=(np.ones(50), None))


def test_a_baseline_follows_counts_that_carry_the_law(rng):
    rows, weights = tilted(rng, 6000)
    x = rows[rng.choice(6000, 3000, p=weights / weights.sum())]
    value = nk.kl_divergence(x, rng.normal(0.7, size=(3000, 2)), method="wkv").value
    assert value == pytest.approx(0.49, abs=0.1)


@pytest.mark.parametrize("method", ["auto", "nng"])
def test_a_weighted_batch_equals_its_single_calls(method, rng):
    (x, wx), (y, wy) = tilted(rng, 300), tilted(rng, 200)
    weights = [(wx, None), None, (wx, wy), (None, pd.Series(wy))]
    batch = nk.kl_divergence_batch([(x, y)] * 4, weights=iter(weights), method=method)
    singles = [nk.kl_divergence(x, y, weights=own, method=method).value for own in weights]
    assert len(set(singles)) == 4
    np.testing.assert_allclose(batch.values, singles, atol=1e-9)


def test_bad_weights_in_a_batch(rng):
    (x, wx), y = tilted(rng, 300), rng.normal(size=(200, 2))
    for form in (list, iter):
        for count in (1, 3):
            with pytest.raises(ValueError, match="weights and pairs differ in length"):
                nk.kl_divergence_batch(form([(x, y)] * 2), weights=form([(wx, None)] * count))
    weights = [(-wx, None), (wx, None), (None, wx), wx]
    batch = nk.kl_divergence_batch([(x, y)] * 4, weights=weights, on_error="collect")
    assert sorted(batch.errors) == [0, 2, 3]
    assert batch.values[1] == pytest.approx(nk.kl_divergence(x, y, weights=(wx, None)).value)


def test_pairwise_weights_in_order_or_by_key(rng):
    rows, weights = tilted(rng, 600)
    frame = pd.DataFrame(rows, columns=["u", "v"]).assign(key=np.tile([*"ba"], 300), w=weights)
    samples, of_a, of_b = frame.groupby("key")[["u", "v"]], weights[1::2], weights[::2]
    expected = nk.kl_divergence(rows[1::2], rows[::2], weights=(of_a, of_b)).value
    for given in ([of_a, of_b], {"b": of_b, "a": of_a}, frame.groupby("key")["w"]):
        assert nk.pairwise_divergence(samples, weights=given)[0, 1] == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"no entry for samples\['b'\]"):
        nk.pairwise_divergence(samples, weights={"a": of_a})


def test_the_reference_honours_weights_or_refuses_them(rng):
    (x, weights), labels = tilted(rng, 300), rng.integers(2, size=300)
    fast, slow = (
        module.mutual_information(x, labels, method="nng", weights=weights).value
        for module in (nk, nk.reference)
    )
    assert slow == pytest.approx(fast, abs=1e-7)
    with pytest.raises(TypeError, match="weights"):
        nk.reference.local_metrics(x, x + 1, weights=(weights, None))
