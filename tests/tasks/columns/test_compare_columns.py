import math
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from bench.columns import FAULTS
from bench.null_cases import autoregressive, importance, mixed
from bench.table_cases import groups
from sklearn.metrics import roc_auc_score

import nnklcpp as nk
from nnklcpp._preprocess.edited import edited_records
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import read_samples
from nnklcpp._tasks.columns.significance import adjusted_p_values


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def compare(x, y, **options):
    return nk.compare_columns(x, y, n_resamples=199, **options)


def skewed(rng, n, dim=5):
    return np.exp(rng.normal(size=(n, 1)) + 0.7 * rng.normal(size=(n, dim)))


def test_shares_match_gaussian_closed_forms(rng):
    covariance, shift = np.array([[1, 0.6, 0], [0.6, 1, 0], [0, 0, 1]]), np.array([0.8, 0, 0.5])
    x, y = rng.multivariate_normal(np.zeros(3), covariance, (2, 3000))
    result = compare(x, y + shift)
    joint = 0.32 / 0.64 + 0.125
    assert result.joint == pytest.approx(joint, abs=0.07)
    assert result.marginal == pytest.approx(shift**2 / 2, abs=0.06)
    assert result.unique == pytest.approx([0.5, 0.18, 0.125], abs=0.07)
    assert (result.pvalues <= 0.01).tolist() == [True, False, True]
    assert result.names == [0, 1, 2]


@pytest.mark.parametrize("same_records", [False, True])
@pytest.mark.parametrize("measure", ["kl", "js"])
def test_a_shuffled_column_ranks_first_by_unique_share(same_records, measure, rng):
    x = skewed(rng, 1500)
    y = x.copy() if same_records else skewed(rng, 1500)
    y[:, 3] = rng.permutation(y[:, 3])
    result = compare(x, y, measure=measure)
    assert result.unique.argmax() == result.ranking[0] == 3
    assert np.abs(result.marginal).max() < (0.02 if same_records else 0.07)
    assert result.joint_pvalue <= 0.01 < result.pvalues.min()


def test_edited_records_are_found_and_independent_ones_are_not(rng):
    def found(x, y):
        return edited_records(*read_samples({"x": x, "y": y}, TableOptions())) is not None

    x = skewed(rng, 800, 8)
    y = x * [1, 1, 2, 1, 1, 3, 1, 1]
    assert found(x, y[::-2]) and found(x.round(1), x.round(1) + np.eye(8)[0] * 0.5)
    assert not found(x, x[:500])
    for decimals in (0, 1, 2, 9):
        assert not found(*(skewed(rng, n, 3).round(decimals) for n in (300, 3000)))
    y = x + 1e-3 * np.eye(8)[0]
    for function in (nk.kl_divergence, nk.js_divergence):
        with pytest.warns(nk.UnreliableEstimateWarning, match="same records"):
            function(x, y, method="nng")


def test_false_alarms_are_controlled_over_all_columns(rng):
    def draw():
        table = pd.DataFrame(skewed(rng, 50, 5).round(1))
        return table.assign(id=pd.Categorical(rng.integers(200, size=50)))

    least = [compare(draw(), draw(), method="nn", ignore=False).pvalues.min() for _ in range(30)]
    assert 0 < np.mean(np.less_equal(least, 0.2)) <= 0.4  # unadjusted, it would be near 0.7


def test_step_down_by_hand():
    statistics = np.array([[5, 1, 3], [6, 0, 0], [4, 2, 0], [4, 0, 2], [0, 2, 1.0]])
    assert adjusted_p_values(statistics).tolist() == [2 / 5, 3 / 5, 2 / 5]


def test_scores_rank_the_responsible_rows_of_both_samples(rng):
    x, y = rng.normal(size=(2, 1200, 8))
    x[:60, 1] += 4
    y[:60, 5] -= 4
    result, is_odd = compare(x, y), np.arange(1200) < 60
    assert roc_auc_score(is_odd, result.x_scores) > 0.95
    assert roc_auc_score(is_odd, result.y_scores) > 0.95


def test_scores_find_rows_that_moved_a_little_in_many_columns(rng):
    x, y = rng.normal(size=(2, 600, 8))
    x[:90] += 1
    assert roc_auc_score(np.arange(600) < 90, compare(x, y).x_scores) > 0.9


def test_mixed_frames_print_plot_and_pickle(rng):
    x, y, _ = groups(rng, 500, 400, (0.5, 0.5), (0.1, 0.9), dim=2, moved=0.0)
    x, y = (table.rename(columns={"group": "$a^$"}) for table in (x, y))
    x.loc[::20, "z1"] = y.loc[::4, "z1"] = np.nan
    result = pickle.loads(pickle.dumps(compare(x, y, nan_policy="category")))
    assert result.joint == nk.kl_divergence(x, y, nan_policy="category").value
    assert [line.split()[0] for line in str(result).splitlines()[2:]] == ["$a^$", "z1", "z0"]
    assert (result.to_frame()["pvalue"] < 0.01).tolist() == [True, True, False]
    ax = result.plot(top=2)
    ax.figure.canvas.draw()
    assert [bar.get_width() for bar in ax.patches[:2]] == result.marginal[[2, 1]].tolist()
    plt.close(ax.figure)
    omitted = compare(x, y, nan_policy="omit")
    assert np.array_equal(np.isnan(omitted.y_scores), y["z1"].isna())


def test_constant_and_single_columns(rng):
    x, y = rng.normal(size=(2, 200, 2)) * [1, 0]
    with pytest.warns(nk.DroppedColumnsWarning) as caught:
        result = compare(x, y)
    assert len(caught) == 1
    assert (result.marginal[1], result.unique[1], result.pvalues[1]) == (0, 0, 1)
    alone = compare(x[:, 0], y[:, 0])
    assert alone.marginal[0] == alone.unique[0] == alone.joint
    with pytest.warns(nk.DroppedColumnsWarning):
        assert not compare(x[:, 1], y[:, 1]).x_scores.any()


@pytest.mark.filterwarnings("ignore::nnklcpp.SupportWarning")
@pytest.mark.parametrize(("column", "value", "share"), FAULTS.values(), ids=FAULTS)
def test_a_rare_event_is_found_and_outranks_noise(column, value, share, rng):
    x, y = mixed(rng, 500), mixed(rng, 2000)
    x["c2"] = x["c2"].cat.add_categories(99)
    x.loc[: 500 * share - 1, column] = value
    result = compare(x, y, method="nn", nan_policy="category")
    assert result.names[result.ranking[0]] == column
    assert max(result.joint_pvalue, result.pvalues[result.ranking[0]]) <= 0.01


def test_without_a_change_columns_rank_by_p_value(rng):
    result = compare(*rng.normal(size=(2, 200, 8)), method="nn")
    assert (np.diff(result.pvalues[result.ranking]) >= 0).all()


@pytest.mark.parametrize("option", ["weights", "block"])
def test_weights_and_blocks_reach_shares_and_p_values(option, rng):
    (x, weights), y = importance(rng, 3000, 2, 0.5, 1.5), rng.normal([0, 1], size=(1000, 2))
    if option == "weights":
        result = compare(x, y, weights=(weights, None))
    else:
        result = compare(autoregressive(rng, 6000, 2, 0.8), y, block="auto")
    assert result.marginal == pytest.approx([0, 0.5], abs=0.12)
    assert result.unique == pytest.approx([0, 0.5], abs=0.12)
    assert (result.pvalues <= 0.01).tolist() == [False, True]


def test_a_bounded_measure_has_its_closed_form_and_no_unit(rng):
    x, y = rng.normal(size=(2, 2000, 2))
    result = compare(x, y + np.array([0, 1]), measure="tv")
    assert result.marginal == pytest.approx([0, math.erf(8**-0.5)], abs=0.05)
    assert "nats" not in repr(result) + result.plot().get_xlabel()


def test_a_wide_raw_table_gets_the_unique_shares_of_its_closed_form(rng):
    def draw(shift, correlation):
        rows = rng.normal(size=(1500, 24))
        rows[:, 5] += shift
        rows[:, 17] = 0.9 * rows[:, 5] + 0.44 * rows[:, 17]  # it only follows
        rows[:, 21] = correlation * rows[:, 2] + (1 - correlation**2) ** 0.5 * rows[:, 21]
        rows[::9, 0] = np.nan
        return pd.DataFrame(rows).assign(note="1,5")

    result = compare(draw(1, 0), draw(0, 0.6), ignore="note")
    expected = np.zeros(24)
    expected[5] = 0.5 - 0.5 * 0.81
    expected[[2, 21]] = 1 / 0.64 - 1 + np.log(0.64) / 2
    assert result.unique == pytest.approx(expected, abs=0.1)
    assert set(result.ranking[:4]) == {2, 5, 17, 21}
