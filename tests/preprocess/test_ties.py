"""Tied samples against closed forms, and what is made of identical rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.datasets import load_iris
from tests.reading import read_tables

import nnklcpp as nk
from nnklcpp._preprocess import prepare, prepare_columns
from nnklcpp._runtime.warnings import SupportWarning
from nnklcpp._tables.reading import read_table

N, K = 2000, 3

# The chains and resamples below depend on each other or may seem to; that is not tested here.
pytestmark = pytest.mark.filterwarnings("ignore:.*autocorrelated")


def prepared(x, y, nan_policy="raise", **options):
    return prepare(read_tables({"x": x, "y": y}, nan_policy), min_rows=K + 2, **options)


def pointwise(x, y, **options):
    return nk.kl_divergence(x, y, **({"method": "nn", "k": K} | options)).pointwise


def normal(rng, columns, mean=0.0):
    """Only the first column has the mean."""
    return rng.normal(size=(N, columns)) + mean * np.eye(1, columns)


def beside_normals(rng, x_column, y_column):
    return np.c_[x_column, normal(rng, 2)], np.c_[y_column, normal(rng, 2) + 0.5]


def zero_inflated(rng, share):
    return (rng.random(N) > share) * rng.exponential(size=N)


def with_default_row(rng, columns, share):
    return normal(rng, columns) * (np.arange(N) >= share * N)[:, None]


def partly_twice(rows):
    return np.vstack([rows, rows[: N // 5]])


def importance_resample(rng, columns):
    """N(1, 1) in the first column, from proposals with mean 0."""
    rows = normal(rng, columns)
    weights = np.exp(rows[:, 0])
    return rng.choice(rows, N, p=weights / weights.sum())


def metropolis(rng):
    """N(0, I), from proposals twice as wide."""
    chain = 2 * normal(rng, 2)
    log_weights = -0.375 * (chain**2).sum(axis=1)
    for step, threshold in enumerate(np.log(rng.random(N - 1)), 1):
        if threshold > log_weights[step] - log_weights[step - 1]:
            chain[step], log_weights[step] = chain[step - 1], log_weights[step - 1]
    return chain


def with_rounding_noise(rng, rows):
    offset = rng.integers(50, size=rows.shape) / 10
    return rows + offset - offset


CASES = {
    "tenths": (0.5, lambda r: (normal(r, 1).round(1), normal(r, 1, 1).round(1))),
    "thousandths": (0.5, lambda r: (normal(r, 1).round(3), normal(r, 1, 1).round(3))),
    "sparse grid": (0.5, lambda r: (normal(r, 2).round(2), normal(r, 2, 1).round(2))),
    "whole numbers": (0.46, lambda r: (normal(r, 1).round(), normal(r, 1, 1).round())),
    "computed tenths": (
        0.5,
        lambda r: (with_rounding_noise(r, normal(r, 2).round(1)), normal(r, 2, 1).round(1)),
    ),
    "two precisions": (
        0.5,
        lambda r: (normal(r, 1).round(1).astype(np.float32), normal(r, 1, 1).round(1)),
    ),
    "poisson": (0.41, lambda r: (r.poisson(3, (N, 3)), r.poisson(4, (N, 3)))),
    "binary": (0.47, lambda r: beside_normals(r, r.random(N) < 0.5, r.random(N) < 0.2)),
    "zeros": (0.44, lambda r: beside_normals(r, zero_inflated(r, 0.6), zero_inflated(r, 0.3))),
    "twice": (0.5, lambda r: (partly_twice(normal(r, 2)), partly_twice(normal(r, 2, 1)))),
    "bootstrap": (0.5, lambda r: (r.choice(normal(r, 1), N), normal(r, 1, 1))),
    "bootstrap of y": (0, lambda r: (r.choice(y := normal(r, 5), N), y)),
    "subset": (0, lambda r: ((y := normal(r, 3))[:700], y)),
    "rounded subset": (0, lambda r: ((y := normal(r, 3).round(1))[:700], y)),
    "default value": (0.78, lambda r: (with_default_row(r, 1, 0.3), with_default_row(r, 1, 0.01))),
    "default row": (0.78, lambda r: (with_default_row(r, 5, 0.3), with_default_row(r, 5, 0.01))),
    "metropolis": (0.5, lambda r: (metropolis(r), normal(r, 2, 1))),
    "resampled x": (0.5, lambda r: (importance_resample(r, 3), normal(r, 3))),
    "resampled y": (0, lambda r: (normal(r, 5, 1), importance_resample(r, 5))),
}


@pytest.mark.parametrize("method", ["nn", "auto"])
@pytest.mark.parametrize("case", CASES)
def test_tied_samples_give_the_kl_of_their_laws(case, method):
    truth, draw = CASES[case]
    rng = np.random.default_rng(0)
    values = [nk.kl_divergence(*draw(rng), method=method, k=K).value for _ in range(4)]
    assert np.mean(values) == pytest.approx(truth, abs=0.1)


@pytest.mark.parametrize("case", CASES)
def test_the_same_rows_twice_give_zero(case):
    x, _ = CASES[case][1](np.random.default_rng(1))
    assert_allclose(pointwise(x, x), 0, atol=1e-12)


def test_a_real_table_against_its_shuffled_self_gives_zero():
    iris = load_iris().data
    assert_allclose(pointwise(iris, np.random.default_rng(0).permutation(iris)), 0, atol=1e-12)


@pytest.mark.parametrize("case", ["poisson", "zeros", "default row", "resampled x"])
def test_units_do_not_matter_and_arguments_are_unchanged(case):
    x, y = CASES[case][1](np.random.default_rng(2))
    x.flags.writeable = y.flags.writeable = False
    units = np.geomspace(3e-150, 7e150, x.shape[1])
    scaled = pointwise(x * units, y * units, method="auto")
    assert_allclose(scaled, pointwise(x, y, method="auto"), atol=1e-4)


def test_the_seed_decides_the_jitter():
    x, y = CASES["poisson"][1](np.random.default_rng(0))
    assert_array_equal(pointwise(x, y, rng=5), pointwise(x, y, rng=np.random.default_rng(5)))
    assert not np.array_equal(pointwise(x, y, rng=5), pointwise(x, y, rng=6))


def test_the_data_decide_the_jitter_too_but_not_their_unit_or_type():
    first, second = np.random.default_rng(0).random((2, N)) < 0.3

    def jitter(column):
        return prepare_columns(read_table(column, "x"))[:, 0] - column

    assert abs(np.corrcoef(jitter(first), jitter(second))[0, 1]) < 0.1
    assert_allclose(jitter(np.float32(0.1) * first) / np.float32(0.1), jitter(first), atol=1e-9)


PRICES = np.array([9.99, 19.99, 49.99])


@pytest.mark.filterwarnings("ignore::nnklcpp.SupportWarning")
@pytest.mark.parametrize("size", [60, 1000])
@pytest.mark.parametrize(
    "values", [PRICES, np.geomspace(1.1, 90, 8).round(2), np.c_[PRICES, [0.25, 7.1, 1.3]]]
)
def test_a_few_repeated_values_are_observations(values, size):
    x, y = np.random.default_rng(0).choice(values, (2, size))
    assert nk.js_divergence(2 * x, y).value == pytest.approx(np.log(2), abs=0.03 + 10 / size)
    assert nk.two_sample_test(2 * x, y).pvalue <= 0.002
    with pytest.warns(SupportWarning):
        nk.kl_divergence(2 * x, y)
    assert abs(nk.js_divergence(x, y).value) < 5 / size


@pytest.mark.parametrize("skew", [0, 1])
def test_a_catalogue_that_both_samples_draw_from_is_counted(skew):
    rng = np.random.default_rng(0)
    items, p = rng.lognormal(3, 1, (100, 2)).round(2), np.arange(1.0, 101) ** -skew
    q = p * np.tile([1, 3], 50)
    x, y = (rng.choice(items, N, p=own / own.sum()) for own in (p, q))
    assert nk.kl_divergence(x, y).value == pytest.approx(stats.entropy(p, q), abs=0.05)
    assert nk.two_sample_test(x, y).pvalue <= 0.002


COLLAPSED = {
    "drawn": lambda r, rows: r.choice(rows, N),
    "in runs": lambda r, rows: rows.repeat(N // len(rows), axis=0),
    "tiled": lambda r, rows: np.tile(rows, (N // len(rows), 1)),
}


@pytest.mark.parametrize("distinct", [60, 250])
@pytest.mark.parametrize("kind", COLLAPSED)
def test_the_user_is_told_when_a_guess_decides(kind, distinct):
    rng = np.random.default_rng(0)
    x, y = COLLAPSED[kind](rng, normal(rng, 3)[:distinct]), normal(rng, 3)
    for function in (nk.kl_divergence, nk.two_sample_test):
        with pytest.warns(nk.NNKLWarning) as caught:
            function(x, y)
        assert sum('ties="count"' in str(warning.message) for warning in caught) == 1


@pytest.mark.filterwarnings("ignore::nnklcpp.SupportWarning")
def test_identical_rows_are_counted_or_merged_as_asked():
    rng = np.random.default_rng(0)
    x, y = rng.choice(normal(rng, 3)[:100], N), normal(rng, 3)
    merged, counted = (nk.kl_divergence(x, y, ties=ties) for ties in ("merge", "count"))
    assert merged.diagnostics["merged_copies"] == [N - 100, 0] and abs(merged.value) < 0.15
    assert counted.diagnostics["merged_copies"] == [0, 0] and counted.value > 1
    assert nk.two_sample_test(x, y, ties="merge").pvalue > 0.05
    assert nk.two_sample_test(x, y, ties="count").pvalue <= 0.002
    with pytest.warns(nk.UnreliableEstimateWarning, match="too few distinct rows"):
        prepared(x[:, 0] > 0, y[:, 0] > 0, ties="merge")


def test_a_copy_and_a_weight_are_one_thing():
    rng = np.random.default_rng(0)
    x, y, counts = normal(rng, 2), normal(rng, 2, 1), rng.integers(1, 4, N)
    copied = nk.kl_divergence(x.repeat(counts, axis=0), y, method="nn")
    weighted = nk.kl_divergence(x, y, weights=(counts, None), method="nn")
    assert copied.value == pytest.approx(weighted.value, rel=1e-9)


def test_chance_ties_of_float32_are_left_alone():
    x, y = np.random.default_rng(0).normal(size=(2, 30_000, 2)).astype(np.float32)
    assert len(np.unique(x[:, 0])) < len(x)
    assert_array_equal(prepared(x, y, ties="raise").arrays, [x, y])
    alone = prepared(x[:, 0], y[:, 0])
    assert_array_equal(np.sort(alone.arrays[0][:, 0]), np.unique(x[:, 0]))


def test_copies_and_omitted_rows_map_back_to_the_users_rows():
    rng = np.random.default_rng(0)
    x, y = partly_twice(with_default_row(rng, 2, 0.1)), with_default_row(rng, 2, 0.1)
    x[1000, 1] = np.nan
    data = prepared(x, y, nan_policy="omit")
    assert_array_equal(data.expand(data.points()), np.where(np.isnan(x[:, 1:]), np.nan, x))
    assert data.diagnostics["merged_copies"] == [200, 0]
    assert [np.count_nonzero(own) for own in data.atom_levels()] == [400, 200]
    assert np.flatnonzero(np.isnan(pointwise(x, y, nan_policy="omit"))).tolist() == [1000]


def test_an_atom_that_y_lacks_gives_a_finite_value_and_a_warning():
    rng = np.random.default_rng(0)
    with pytest.warns(SupportWarning, match="row 0 of x occurs 600 times there but never in y"):
        value = pointwise(with_default_row(rng, 3, 0.3), normal(rng, 3)).mean()
    assert 1 < value < 3


@pytest.mark.filterwarnings("ignore::nnklcpp._runtime.warnings.NNKLWarning")
@pytest.mark.parametrize("n_samples", [1, 2, 3])
def test_only_duplicates_are_ever_identical(n_samples):
    rng = np.random.default_rng(n_samples)
    for _ in range(150):
        pool = rng.normal(size=(rng.choice([1, 2, 5, 50]), rng.integers(1, 4)))
        pool = pool.round(rng.choice([0, 1, 15])) * rng.choice([1, 1e-300, 1e300])
        samples = {str(i): rng.choice(pool, rng.choice([1, 2, 6, 90])) for i in range(n_samples)}
        data = prepare(read_tables(samples), min_rows=5)
        if not len(data.columns):
            continue
        for rows, given in zip(data.arrays, samples.values(), strict=True):
            assert len(np.unique(rows, axis=0)) == len(rows) >= min(5, len(given))
        if n_samples > 1:
            equal = (data.arrays[0][:, None] == data.arrays[-1]).all(axis=2)
            duplicates = data.samples[0].duplicates(data.samples[-1])
            expected = np.where(equal.any(axis=1), equal.argmax(axis=1), -1)
            assert_array_equal(expected, -1 if duplicates is None else duplicates)


def test_ties_can_be_refused_or_kept():
    x, y = np.random.default_rng(0).normal(size=(2, 100, 2))
    y[7], x[3] = [0.0, 1.0], [-0.0, 1.0]
    with pytest.raises(ValueError, match=r'row 3 of x is tied with row 7 of y.*ties="auto"'):
        prepared(x, y, ties="raise")
    y[:, 1] = y[:, 1].round()
    with pytest.raises(ValueError, match="y has tied values in column 1"):
        prepared(x, y, ties="raise")
    assert_array_equal(prepared(x, y, keep_ties=True).arrays, [x, y])


def test_prepare_columns_keeps_every_row_and_column_in_order():
    rng = np.random.default_rng(0)
    rows = np.c_[normal(rng, 1), rng.poisson(2, N), zero_inflated(rng, 0.5), np.full(N, 1e20)]
    spread = prepare_columns(read_table(rows, "series"))
    assert_array_equal(spread[:, 0], rows[:, 0])
    for before, after in zip(rows.T, spread.T, strict=True):
        assert len(np.unique(after)) == N
        assert_array_equal(before[after.argsort()], np.sort(before))
    with pytest.raises(ValueError, match="series has tied values in columns 1, 2, 3"):
        prepare_columns(read_table(rows, "series"), ties="raise")


def test_jitter_is_independent_of_data_drawn_with_the_same_seed():
    column = np.random.default_rng(0).random(N) < 0.5
    jitter = prepare_columns(read_table(column, "x"), rng=0)[:, 0] - column
    assert abs(np.corrcoef(jitter, column)[0, 1]) < 0.1


def test_float32_rows_are_duplicates_of_their_originals_only():
    x, y = np.random.default_rng(0).normal(size=(2, 300, 2))
    assert_allclose(pointwise(x, x.astype(np.float32)), 0, atol=1e-12)
    assert np.shares_memory(prepared(x, y.astype(np.float32)).arrays[0], x)
