"""One column against another, alone and in bulk, against closed forms and scikit-learn."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.signal import lfilter
from sklearn.datasets import load_wine
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import mutual_info_score

import nnklcpp as nk


@pytest.fixture
def rng():
    return np.random.default_rng(21)


def value(*arguments, **options):
    return nk.mutual_information(*arguments, **options).value


def text(codes):
    return np.char.add("level ", np.asarray(codes).astype(str))


def wrapped_phase(rng, n):
    x = rng.uniform(0, 2 * np.pi, n)
    z = (2 * x + rng.vonmises(1, 10, n)) % (2 * np.pi)
    return x, z, np.log(2 * np.pi) - stats.vonmises(10).entropy()


def thin_line(rng, n):
    x, noise = rng.normal(size=(2, n))
    return x, x + 0.01 * noise, np.log1p(1e4) / 2


def thin_zigzag(rng, n):
    """Both halves have one slope, so z is uniform but for its ends."""
    x = rng.uniform(size=n)
    z = np.abs(2 * x - 1) + 0.01 * rng.normal(size=n)
    return x, z, 0.018 - stats.norm(0, 0.01).entropy()


def thinned_count(rng, n):
    x = rng.poisson(8, n)
    return x, rng.binomial(x, 0.75), stats.poisson(8).entropy() - stats.poisson(2).entropy()


def shared_zeros(rng, n):
    x, z = np.exp(rng.normal(size=(2, n))) * (rng.random(n) < 0.5)
    return x, z, np.log(2)


def many_small_classes(rng, n):
    codes = rng.integers(25, size=n)
    return codes + rng.random(n), text(codes), np.log(25)


@pytest.mark.parametrize(
    "draw", [wrapped_phase, thin_line, thin_zigzag, thinned_count, shared_zeros, many_small_classes]
)
def test_shapes_that_a_regression_misses(rng, draw):
    errors = [value(x, z) - truth for x, z, truth in (draw(rng, 600) for _ in range(8))]
    assert abs(np.mean(errors)) < 0.08
    assert np.std(errors) < 0.08


@pytest.mark.parametrize(
    ("draw", "limit"),
    [
        (lambda rng: rng.standard_cauchy((2, 500)), 0.02),
        (lambda rng: rng.poisson(1, (2, 500)), 0.01),  # Some count often occurs once.
        (lambda rng: text(rng.integers(100, size=(2, 500))), 0.04),
        (lambda rng: (text(rng.geometric(0.02, 500)), rng.normal(size=500)), 0.04),
    ],
)
def test_independent_columns_share_nothing(rng, draw, limit):
    assert np.mean([abs(value(*draw(rng))) for _ in range(10)]) < limit


def test_levels_that_occur_once_tell_nothing(rng):
    assert value(text(range(300)), rng.normal(size=300)) == 0


@pytest.mark.parametrize("fill", [9.97e36, -1.7e308, 99999])
def test_a_fill_value_is_one_row(rng, fill):
    x, noise, given = rng.normal(size=(3, 1000))
    z = np.append(x[:-1] + noise[:-1], fill)
    clean = value(x, x + noise)
    assert value(x, z) == pytest.approx(clean, abs=0.03)
    assert value(z, x, given) == pytest.approx(clean, abs=0.03)


def test_neither_the_order_of_rows_nor_that_of_arguments_matters(rng):
    for draw in (wrapped_phase, thin_zigzag, thinned_count):
        x, z, _ = draw(rng, 400)
        order = rng.permutation(400)
        assert value(z[order], x[order]) == pytest.approx(value(x, z), abs=1e-9)


@pytest.mark.parametrize("given", [False, True])
def test_large_counts_give_the_information_of_their_table(rng, given):
    counts = rng.integers(1, 10**7, (3, 4, 2))
    counts *= np.array([[1, 5, 1, 1], [1, 1, 1, 9], [4, 1, 1, 1]])[..., None]
    a, b, c = np.indices(counts.shape).reshape(3, -1)
    tables = counts.transpose(2, 0, 1) if given else [counts.sum(axis=2)]
    truth = sum(t.sum() * mutual_info_score(None, None, contingency=t) for t in tables)
    estimate = value(text(a), b, text(c) if given else None, counts=counts.ravel())
    assert estimate == pytest.approx(truth / counts.sum(), abs=0.01 if given else 1e-5)


@pytest.fixture
def frame(rng):
    age = rng.normal(size=600)
    return pd.DataFrame(
        {
            "age": age,
            "pay": np.exp(age**2 + rng.normal(size=600)),
            "visits": rng.poisson(np.exp(1 + age / 2)),
            "town": text(rng.binomial(5, stats.norm.cdf(age))),
            "paid": age + rng.normal(size=600) > 0,
            "since": pd.Timestamp("2020") + pd.to_timedelta(age + rng.normal(size=600), unit="D"),
            "noise": rng.normal(size=600),
        }
    )


def test_the_matrix_holds_the_single_calls(frame):
    matrix = nk.pairwise_information(frame)
    assert_array_equal(matrix, matrix.T)
    for i, j in zip(*np.nonzero(~np.eye(7, dtype=bool)), strict=True):
        assert matrix[i, j] == pytest.approx(value(frame.iloc[:, i], frame.iloc[:, j]), abs=1e-9)
    assert matrix[0, 1:6].min() > 0.1
    assert np.abs(matrix[6, :6]).max() < 0.04
    assert_allclose(matrix.diagonal()[[0, 3]], [np.log(600), mutual_info_score(*[frame.town] * 2)])
    assert_array_equal(nk.pairwise_information(frame, n_jobs=2), matrix)
    assert_allclose(nk.pairwise_information(pl.from_pandas(frame)), matrix)


@pytest.mark.parametrize("target", ["age", "town", "visits"])
def test_scores_are_a_row_of_the_matrix(frame, target):
    scores = nk.information_scores(frame, frame[target], ignore=target)
    at = frame.columns.get_loc(target)
    assert_allclose(scores, np.delete(nk.pairwise_information(frame)[at], at), atol=1e-9)


def test_scores_serve_select_k_best(rng):
    x = rng.normal(size=(400, 8))
    for target in (np.abs(x[:, 2]) + x[:, 5] / 2, text(np.abs(x[:, 2]) + x[:, 5] / 2 > 1)):
        chosen = SelectKBest(nk.information_scores, k=2).fit(x, target).get_support(indices=True)
        assert chosen.tolist() == [2, 5]


def test_a_table_sorted_by_its_label_keeps_its_scores(rng):
    wines, grower = load_wine(return_X_y=True)
    order = rng.permutation(len(wines))
    shuffled = nk.information_scores(wines[order], grower[order])
    assert_allclose(nk.information_scores(wines, grower), shuffled, atol=0.08)


def test_a_gap_costs_only_its_own_pairs_a_row(frame):
    whole = nk.pairwise_information(frame)
    frame.loc[::3, "pay"] = np.nan
    frame.loc[::4, "town"] = None
    with pytest.raises(ValueError, match="NaN at row 0"):
        nk.pairwise_information(frame)
    matrix = nk.pairwise_information(frame, nan_policy="omit")
    assert matrix[0, 2] == whole[0, 2]
    assert matrix[1, 3] == pytest.approx(value(frame.pay, frame.town, nan_policy="omit"))
    assert matrix[1, 1] == pytest.approx(np.log(400))
    scores = nk.information_scores(frame[["age", "pay"]], frame.town, nan_policy="omit")
    assert_allclose(scores, matrix[3, :2])
    frame["noise"] = np.where(np.arange(600) < 6, frame.noise, np.nan)
    with pytest.warns(nk.UnreliableEstimateWarning, match="'age', 'noise' and 5 more.*6 rows"):
        assert nk.pairwise_information(frame, nan_policy="omit")[0, 6] == 0


def test_identifiers_and_constants_keep_their_place(frame):
    table = frame[["age", "pay"]].sort_values("age").assign(order_id=range(600), one=1.0)
    with pytest.warns(nk.DroppedColumnsWarning, match="'order_id'.*got 0"):
        scores = nk.information_scores(table, table.age + frame.noise.to_numpy(), ignore="pay")
    assert scores[0] > 0.2
    assert scores[1:].tolist() == [0, 0]
    assert nk.pairwise_information(table, ignore=False)[0, 2] > 3


def test_the_matrix_allows_for_copies_series_and_weights(rng):
    customers = rng.normal(size=(80, 2))[rng.integers(80, size=1500)]
    series = lfilter([1], [1, -0.97], rng.normal(size=(1500, 2)), axis=0)
    table = np.hstack([customers, series])
    with pytest.warns(nk.UnreliableEstimateWarning, match="copies of one record"):
        matrix = nk.pairwise_information(table)
    assert np.abs(matrix[np.triu_indices(4, 1)]).max() < 0.1
    assert matrix[2, 3] == pytest.approx(value(*series.T))
    x, z, weights = rng.random((3, 500))
    scores = nk.information_scores(x, z, weights=weights * (np.abs(x - z) < 0.3))
    assert scores[0] == pytest.approx(value(x, z, weights=weights * (np.abs(x - z) < 0.3)))


@pytest.mark.parametrize(
    ("z", "message"), [(np.eye(40, 2), "z has 2 columns"), (np.arange(39.0), "z has 39 entries")]
)
def test_refusals(rng, z, message):
    with pytest.raises(ValueError, match=message):
        nk.information_scores(rng.normal(size=(40, 3)), z)
    with pytest.raises(ValueError, match="has 5 rows; pass at least 10"):
        nk.pairwise_information(rng.normal(size=(5, 3)))
