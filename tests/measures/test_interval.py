import numpy as np
import pytest
from scipy import stats

import nnklcpp as nk
from nnklcpp._measures.driver import estimate
from nnklcpp._preprocess import Prepared
from nnklcpp._tasks.batch import evaluate


def pair(seed, n=200, m=200):
    """Their KL divergence is 0.5."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 2)), rng.normal(size=(m, 2)) + np.array([1, 0])


def standard_error(x, y, **options):
    return nk.kl_divergence(x, y, confidence_level=0.95, **options).diagnostics["standard_error"]


@pytest.mark.parametrize(("n", "m"), [(200, 200), (600, 60)])
def test_intervals_cover_the_truth_and_match_the_spread(n, m):
    results = [
        nk.kl_divergence(*pair(seed, n, m), method="nng", confidence_level=0.95)
        for seed in range(80)
    ]
    assert np.mean([r.interval[0] < 0.5 < r.interval[1] for r in results]) >= 0.88
    errors = [r.diagnostics["standard_error"] for r in results]
    assert np.mean(errors) == pytest.approx(np.std([r.value for r in results]), rel=0.25)


@pytest.mark.parametrize(
    ("measure", "truth", "is_weighted"),
    [("kl", 0.5, False), ("kl", 0.5, True), ("jeffreys", 1, False), ("js", 0.1114, True)],
)
def test_the_defaults_intervals_cover_the_truth_and_are_not_wide(measure, truth, is_weighted):
    results = []
    for seed in range(100):
        x, y = pair(seed, 300, 300)
        weights = None
        if is_weighted:  # which take x back to where it was
            x[:, 1] += 0.7
            weights = np.exp(-0.7 * x[:, 1]), None
        results.append(nk.divergence(x, y, measure=measure, weights=weights, confidence_level=0.95))
    value, low, high = np.transpose([(r.value, *r.interval) for r in results]) - truth
    assert np.mean((low < 0) & (high > 0)) >= 0.88
    assert np.mean(high - low) < 6 * np.sqrt(np.mean(value**2))


def test_a_difference_that_neighbours_see_and_the_fit_does_not_gets_a_warning():
    rows = np.random.default_rng(0).random((4000, 2))
    is_black = (24 * rows).astype(int).sum(axis=1) % 2 == 1
    with pytest.warns(nk.UnreliableEstimateWarning, match="truth may lie above the interval"):
        nk.js_divergence(rows[is_black], rows[~is_black], confidence_level=0.95)


@pytest.mark.parametrize("method", ["auto", "nn", "nns", "gaussian"])
@pytest.mark.parametrize("function", [nk.kl_divergence, nk.js_divergence])
def test_asking_for_an_interval_leaves_the_value_alone(function, method):
    x, y = (rows.round(1) for rows in pair(0, 60, 60))
    plain = function(x, y, method=method, rng=np.random.default_rng(3))
    result = function(x, y, method=method, rng=np.random.default_rng(3), confidence_level=0.9)
    assert plain.interval is None
    np.testing.assert_array_equal(result.pointwise, plain.pointwise)
    assert result.interval[0] < plain.value < result.interval[1]


@pytest.mark.parametrize("method", ["nn", "gaussian"])
def test_intervals_reach_towards_the_truth_where_the_estimate_is_biased(method):
    """In 20 columns neighbours see too little of a shift, and fitted Gaussians too much."""
    x, y = np.random.default_rng(0).normal(size=(2, 300, 20))
    result = nk.kl_divergence(x, y + 1, method=method, confidence_level=0.95)
    low, high = result.interval
    towards_truth = np.sign(10 - result.value)
    assert np.sign(result.diagnostics["drift"]) == towards_truth
    assert np.sign(round((low + high) / 2 - result.value, 6)) == towards_truth


def test_intervals_repeat_and_grow_with_the_level():
    low, again, high = (
        nk.kl_divergence(*pair(0), method="nn", confidence_level=level).interval
        for level in (0.8, 0.8, 0.99)
    )
    assert low == again
    assert high[0] < low[0] < low[1] < high[1]


@pytest.mark.parametrize("method", ["auto", "nn", "gaussian"])
def test_copies_add_no_certainty(method):
    pairs = [pair(seed) for seed in range(5)]
    once = np.mean([standard_error(x, y, method=method) for x, y in pairs])
    copied = np.mean(
        [standard_error(x.repeat(4, 0), y.repeat(4, 0), method=method) for x, y in pairs]
    )
    assert copied == pytest.approx(once, rel=0.2)


@pytest.mark.parametrize("kind", ["clean", "rounded", "atom"])
def test_duplicates_stay_together(kind):
    x = pair(0)[0].round(0 if kind == "rounded" else 15)
    x[: 60 * (kind == "atom")] = 0
    assert standard_error(x, x, method="nn") < 1e-9


def test_an_atoms_rows_are_separate_observations():
    def draw(seed):
        rng = np.random.default_rng(seed)
        return [rng.normal(size=(500, 2)) * (rng.random((500, 1)) > share) for share in (0.6, 0.2)]

    spread = np.std([nk.kl_divergence(*draw(s), method="nn", k=5).value for s in range(60)])
    errors = [standard_error(*draw(seed), method="nn", k=5) for seed in range(4)]
    assert np.mean(errors) == pytest.approx(spread, rel=0.3)


def test_information_counts_the_noise_of_the_class_shares():
    """Classes that do not overlap leave no other noise."""
    covered = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        labels = rng.random(300) < 0.15
        x = rng.normal(size=300) + 100 * labels
        low, high = nk.mutual_information(x, labels, method="nn", confidence_level=0.95).interval
        covered += low < stats.entropy([0.15, 0.85]) < high
        assert high - low < 0.25
    assert covered >= 35


def test_warnings_come_once():
    x, y = (np.column_stack([rows, np.ones(len(rows))]) for rows in pair(0))
    with pytest.warns(nk.DroppedColumnsWarning) as caught:
        nk.kl_divergence(x, y, method="nng", confidence_level=0.95)
    assert len(caught) == 1


def test_omitted_rows_change_nothing():
    x, y = pair(0)
    holed = np.insert(x, 5, np.nan, axis=0)
    assert standard_error(holed, y, method="nn", nan_policy="omit") == standard_error(
        x, y, method="nn"
    )


def test_too_few_rows():
    x, y = pair(0, 200, 15)
    with pytest.raises(ValueError, match=r"y has 15 usable rows.*at least 16.*confidence_level"):
        standard_error(x, y, method="nn", k=7)
    with pytest.raises(ValueError, match=r"y has 8 distinct rows.*at least 10"):
        standard_error(x, y[:8].repeat(3, axis=0), method="nn")


@pytest.mark.parametrize("level", [0, 1, 95, np.nan, True, "0.95"])
def test_bad_level(level):
    with pytest.raises((ValueError, TypeError), match=r"confidence_level must be .* \(0, 1\)"):
        nk.kl_divergence(*pair(0), confidence_level=level)


def test_halves_that_take_the_batch_s_loop_give_the_same_interval(monkeypatch):
    x, y = pair(0, 201, 200)
    looped = nk.kl_divergence(x, y, confidence_level=0.95).interval
    monkeypatch.setattr(Prepared, "is_plain", False)
    assert nk.kl_divergence(x, y, confidence_level=0.95).interval == pytest.approx(looped, abs=1e-4)


def test_an_interval_of_counts_is_as_wide_as_their_noise():
    """Against the delta method's standard error for two multinomial samples."""
    p, q = np.array([0.5, 0.3, 0.2]), np.array([0.2, 0.3, 0.5])
    counts = [np.rint(1e6 * shares) for shares in (p, q)]
    variance = p @ np.log(p / q) ** 2 - stats.entropy(p, q) ** 2 + p @ (p / q) - 1
    errors = [
        standard_error(list("abc"), list("abc"), counts=counts, rng=seed) for seed in range(5)
    ]
    assert np.mean(errors) == pytest.approx(np.sqrt(variance / 1e6), rel=0.3)


@pytest.mark.parametrize("measure", ["kl", "js"])
def test_a_batch_s_intervals_are_those_of_single_calls(measure, monkeypatch):
    pairs = [pair(seed, 101, 150) for seed in range(8)]
    pairs[0][0][:, 0] = pairs[0][0][:, 0].round(1)
    options = {"measure": measure, "confidence_level": 0.9, "rng": 5}
    singles = [nk.divergence(*samples, **options).interval for samples in pairs]
    long_way = []
    monkeypatch.setattr(
        evaluate, "estimate", lambda *arguments: long_way.append(1) or estimate(*arguments)
    )
    batch = nk.kl_divergence_batch(pairs, n_jobs=1, **options)
    np.testing.assert_allclose(batch.intervals, singles, atol=1e-6)
    assert len(long_way) < 4
