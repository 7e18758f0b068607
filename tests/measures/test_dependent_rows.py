"""Estimates from rows that depend on each other: chains, series and groups, with nothing set."""

import numpy as np
import pandas as pd
import pytest
from bench.rows import DIM, SHIFT, TRUTH, autoregression, ensemble

import nnklcpp as nk
from nnklcpp._models.design_effects import design_effects


@pytest.fixture(scope="module")
def series():
    rng = np.random.default_rng(0)
    return [autoregression(rng, 12_000)[:, 0] + shift for shift in (0, SHIFT)]


def visits(rng, first_user, n_users=100, shift=0.0):
    """Shuffled rows, 20 a user on average. Most of their variance, of 1, is the user's."""
    user = rng.integers(n_users, size=20 * n_users)
    rows = 0.96 * rng.normal(size=(n_users, 3))[user] + 0.28 * rng.normal(size=(len(user), 3))
    return pd.DataFrame(rows + shift, columns=list("abc")).assign(user=first_user + user)


def test_design_effects_are_those_of_theory():
    """Groups of 20 with correlation r have 1 + 19 r. Between equal samples it all cancels."""
    rng = np.random.default_rng(0)
    units = np.arange(2000).repeat(20)
    share = np.array([0, 0.2, 1])
    x = np.sqrt(share) * rng.normal(size=(2000, 3))[units]
    x += np.sqrt(1 - share) * rng.normal(size=x.shape)
    effects = design_effects([x], [None], [units])
    np.testing.assert_allclose(effects.samples * effects.columns, [2.4, 4.8, 20], rtol=0.15)
    assert design_effects([x, x + 1e-3], [None] * 2, [units] * 2).samples.tolist() == [1, 1]


@pytest.mark.parametrize("count", [70, 100, 130])
def test_a_constant_column_shows_no_dependence(count):
    """Its mean's rounding error is the same in every row, as a unit's own offset would be."""
    scores = np.full((count, 2), [0.1, 1.7])
    assert design_effects([scores], [None], [np.arange(count) // 10]).samples.tolist() == [1]


@pytest.mark.parametrize("block", ["auto", 40])
def test_a_chain_s_estimate_uses_every_row(block, series):
    result = nk.kl_divergence(*series, block=block)
    assert result.value == pytest.approx(TRUTH, abs=0.17)
    assert result.pointwise.mean() == pytest.approx(result.value)
    assert result.diagnostics["independent_rows"] == pytest.approx([12_000 / 39] * 2, rel=0.5)


def test_short_chains_of_one_distribution_do_not_differ():
    rng = np.random.default_rng(0)
    pairs = [[autoregression(rng, 2000)[:, 0] for _ in "xy"] for _ in range(5)]
    assert np.mean([nk.kl_divergence(*pair).value for pair in pairs]) < 0.12
    assert nk.kl_divergence(*pairs[0], block=None).value > 0.5


def test_a_slow_chain_against_independent_rows():
    rng = np.random.default_rng(0)
    pairs = [
        (autoregression(rng, 8000, 0.98)[:, 0], rng.normal(SHIFT, size=(2000, DIM)))
        for _ in range(5)
    ]
    assert np.mean([nk.kl_divergence(*pair).value for pair in pairs]) == pytest.approx(
        TRUTH, abs=0.15
    )


def test_an_ensemble_sampler_s_flat_chain():
    rng = np.random.default_rng(0)
    x, y = ensemble(rng, 600).reshape(-1, DIM), rng.normal(SHIFT, size=(2000, DIM))
    assert nk.kl_divergence(x, y).value == pytest.approx(TRUTH, abs=0.15)


def test_independent_rows_keep_their_value_in_any_order():
    x, y = np.random.default_rng(0).normal(size=(2, 500, 3))
    value = nk.kl_divergence(x, y + 0.5, block=None).value
    assert nk.kl_divergence(x, y + 0.5).value == value
    assert nk.kl_divergence(x[x[:, 0].argsort()], y + 0.5).value == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize("method", ["auto", "nn"])
def test_groups_in_any_order(method):
    rng = np.random.default_rng(0)
    pairs = [(visits(rng, 0), visits(rng, 100)) for _ in range(3)]
    values = [nk.js_divergence(*pair, groups="user", method=method).value for pair in pairs]
    assert abs(np.mean(values)) < 0.03
    assert nk.js_divergence(*pairs[0], ignore="user", method=method).value > 0.06


def test_a_category_that_is_fixed_within_a_group_is_counted_once():
    x, y = np.random.default_rng(0).choice([f"town {n}" for n in range(50)], (2, 200))
    user = np.arange(200).repeat(20)
    grouped = nk.kl_divergence(x[user], y[user], groups=(user, 200 + user))
    assert grouped.value == pytest.approx(nk.kl_divergence(x, y).value, abs=0.02)


def test_many_classes_of_groups():
    """A user's class has nothing to do with the rows, but a fit could learn the users by heart."""
    rng = np.random.default_rng(0)
    table = visits(rng, 0, 120).sort_values("user")
    user = table.pop("user").to_numpy()
    assert nk.mutual_information(table, user % 4, block=None).value > 0.2
    assert abs(nk.mutual_information(table, user % 4, block=20).value) < 0.08
    table["a"] += 4 * (user % 4)
    assert nk.mutual_information(table, user % 4, block=20).value == pytest.approx(1.3, abs=0.12)


def test_neighbour_methods_take_the_mean_over_thinned_subsamples(series):
    x, y = (rows[:6000] for rows in series)
    thinned = [nk.kl_divergence(x[at::30], y[at::30], method="nn", block=None) for at in range(30)]
    result = nk.kl_divergence(x, y, method="nn", block=30)
    assert result.value == pytest.approx(np.mean([each.value for each in thinned]))
    np.testing.assert_allclose(result.pointwise[7::30], thinned[7].pointwise)


def test_thinning_does_not_space_a_sorted_column_evenly():
    """Each row's neighbour in x would then lie further away than its neighbour in y."""
    rng = np.random.default_rng(0)

    def draw(size):
        return np.column_stack(
            [1e4 * np.sort(rng.random(size)), autoregression(rng, size, 0.9)[:, 0, :3]]
        )

    result = nk.kl_divergence(draw(3000), draw(3100), method="nn", block=20)
    assert result.diagnostics["thinned_rows"][0] < 1500
    assert abs(result.value) < 0.5


def test_every_estimate_allows_for_dependence(series):
    x, y = series
    assert nk.entropy(x, block="auto").value == pytest.approx(DIM * 1.419, abs=0.2)
    assert abs(nk.js_divergence(x, y - SHIFT).value) < 0.02
    assert nk.divergence(x, y - SHIFT, measure="hellinger").value < 0.1
    labels = (y[:, 0] > SHIFT).astype(int)  # as slow as the rows, and independent of them
    assert abs(nk.mutual_information(x, labels, block="auto").value) < 0.02
    batch = nk.kl_divergence_batch([series], method="nng")
    assert batch.values[0] == nk.kl_divergence(x, y, method="nng").value


def test_an_interval_is_as_wide_as_the_dependence_demands(series):
    low, high = nk.kl_divergence(*series, confidence_level=0.95).interval
    assert low < TRUTH < high and 0.2 < high - low < 0.7


def test_intervals_of_groups_cover_the_truth():
    rng = np.random.default_rng(0)
    pairs = [(visits(rng, 0, 40), visits(rng, 40, 40, 0.6)) for _ in range(12)]
    ends = [
        nk.kl_divergence(*pair, groups="user", confidence_level=0.95).interval for pair in pairs
    ]
    assert sum(low < 0.54 < high for low, high in ends) >= 9


def test_too_few_units_are_reported():
    rng = np.random.default_rng(0)
    x, y = visits(rng, 0, 4), visits(rng, 4)
    with pytest.warns(nk.UnreliableEstimateWarning, match="x has only 4 groups"):
        assert np.isfinite(nk.kl_divergence(x, y, groups="user").value)
    with pytest.warns(nk.NNKLWarning), pytest.raises(ValueError, match=r"4 groups.*at least 6"):
        nk.kl_divergence(x, y, groups="user", confidence_level=0.9)
    with pytest.warns(nk.UnreliableEstimateWarning, match="% of its rows in one group"):
        nk.kl_divergence(y.assign(user=y.user.clip(80)), visits(rng, 200), groups="user")
    with pytest.warns(nk.UnreliableEstimateWarning, match="about 4 independent ones"):
        nk.kl_divergence(*rng.normal(size=(2, 400, 2)), block=100)


@pytest.mark.parametrize("block", [0, 2.5, "always"])
def test_bad_blocks_are_refused(block, series):
    with pytest.raises((TypeError, ValueError), match="block must be"):
        nk.kl_divergence(*series, block=block)


def test_one_slow_column_neither_adds_to_the_others_nor_hides_them():
    rng = np.random.default_rng(0)

    def draw(shift):
        slow = autoregression(rng, 3000, 0.98)[:, 0, 0]
        return np.column_stack([rng.normal(shift, size=(3000, 4)), slow])

    results = [nk.kl_divergence(draw(0), draw(0.5)) for _ in range(4)]
    assert np.mean([result.value for result in results]) == pytest.approx(0.5, abs=0.1)
    assert min(results[0].diagnostics["independent_rows"]) > 1000


def test_a_category_whose_levels_each_have_few_groups_is_no_reason_to_split():
    """In a stratum of two users, their own offsets would pass for a difference."""
    rng = np.random.default_rng(0)
    user = np.arange(24).repeat(100)

    def draw():
        rows = rng.normal(size=(24, 2))[user] + rng.normal(0, 0.3, (2400, 2))
        return pd.DataFrame(rows).assign(shop=[f"shop {n}" for n in user // 2])

    values = [nk.js_divergence(draw(), draw(), groups=(user, 24 + user)).value for _ in range(3)]
    assert np.mean(values) < 0.12
