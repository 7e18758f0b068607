import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from bench.table_cases import MIXED, frame, gaps, groups
from scipy.special import rel_entr

import nnklcpp as nk
from nnklcpp._estimators.chain.counts import RowLevels, level_log_ratios

P, Q = (0.5, 0.3, 0.2), (0.2, 0.3, 0.5)


def kl(x, y, **options):
    return nk.kl_divergence(x, y, nan_policy="category", **options)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def pair(rng):
    """Labelled clusters with gaps in a numeric column and in the labels."""
    tables = groups(rng, 400, 400, P, Q, dim=3, apart=1.0)[:2]
    for table in tables:
        table["group"] = table["group"].cat.rename_categories(["a", "b", "c"])
        table.loc[::17, "z1"] = np.nan
        table.loc[::23, "group"] = None
    return tables


@pytest.mark.parametrize("case", MIXED)
def test_default_matches_closed_forms(case):
    draws = [MIXED[case](np.random.default_rng(seed), 2000, 2000) for seed in (10, 11)]
    assert abs(np.mean([kl(x, y).value - truth for x, y, truth in draws])) < 0.1


@pytest.mark.parametrize("method", ["nn", "nng", "nns", "nngm", "gaussian", "wkv"])
def test_other_methods(method, rng):
    x, y, truth = groups(rng, 2000, 2000, P, Q, dim=2, apart=1.0)
    assert kl(x, y, method=method).value == pytest.approx(truth, abs=0.12)


@pytest.mark.parametrize(("n", "m"), [(300, 3000), (3000, 300)])
def test_rare_levels_add_no_bias_at_unequal_sizes(n, m, rng):
    units = np.split(np.arange(n + m), [n])
    means = [
        level_log_ratios(
            [RowLevels(rng.integers(800, size=len(u)), u, np.ones(len(u))) for u in units]
        ).mean()
        for _ in range(50)
    ]
    assert abs(np.mean(means)) < 0.02


def test_categories_match_by_label_in_any_library_and_order(pair):
    x, y = pair
    expected = kl(x, y).value
    reordered = y.assign(group=y["group"].cat.set_categories(["c", "unused", "a", "b"]))
    assert kl(x, reordered[reordered.columns[::-1]]).value == expected
    numbers = pl.DataFrame({name: y[name].to_numpy() for name in ("z0", "z1", "z2")})
    labels = [label if isinstance(label, str) else None for label in y["group"]]
    for dtype in (pl.Categorical, pl.Enum(["c", "b", "a"])):
        assert kl(x, numbers.with_columns(group=pl.Series(labels, dtype=dtype))).value == expected
    renamed = (t.assign(group=t["group"].cat.rename_categories([9, 2, 5])) for t in pair)
    assert kl(*renamed).value == expected


def test_series_of_categories(rng):
    x, y, truth = groups(rng, 4000, 4000, P, Q, dim=0)
    assert kl(x["group"], y["group"].array).value == pytest.approx(truth, abs=0.05)


def test_no_row_is_lost_and_nothing_is_changed(pair):
    before = [table.copy() for table in pair]
    result = kl(*pair)
    assert result.pointwise.shape == (400,)
    assert result.pointwise.mean() == pytest.approx(result.value)
    assert all(table.equals(copy) for table, copy in zip(pair, before, strict=True))
    omitted = nk.kl_divergence(*pair, nan_policy="omit")
    assert np.array_equal(np.isnan(omitted.pointwise), pair[0].isna().any(axis=1))
    assert omitted.value == pytest.approx(nk.kl_divergence(*(t.dropna() for t in pair)).value)


def test_units_do_not_matter(pair):
    scaled = (t.assign(z0=t["z0"] * 1e150, z1=t["z1"] * 1e-150) for t in pair)
    assert kl(*scaled).value == pytest.approx(kl(*pair).value, abs=1e-6)


def test_duplicates_and_copies(rng):
    x, y, _ = gaps(rng, 1500, 1500, dim=4, rates=(0.05, 0.05))
    x["id"], y["id"] = (pd.Categorical(rng.integers(500, size=1500)) for _ in range(2))
    assert abs(kl(x, x).value) < 0.02
    doubled = (pd.concat([t, t[:300]]) for t in (x, y))
    assert kl(*doubled).value == pytest.approx(kl(x, y).value, abs=0.1)


def test_a_level_of_x_alone_gives_a_finite_value_and_a_warning(rng):
    y, x, _ = MIXED["a level in y only, 5 numbers"](rng, 1000, 1000)
    with pytest.warns(nk.SupportWarning, match="'group' is 2 in .* never in y"):
        assert 1 < kl(x, y).value < 4
    x, y, _ = gaps(rng, 500, 500, dim=2, rates=(0.2, 0.0))
    with pytest.warns(nk.SupportWarning, match="'z0' is missing in"):
        assert 1 < kl(x, y).value < 4


def test_an_empty_column_matches_categories(pair):
    x, y = pair
    with pytest.warns(nk.SupportWarning):
        assert kl(x, y.assign(group=np.nan)).value > 3


def test_js_and_information(rng):
    x, y, _ = groups(rng, 3000, 3000, P, Q, dim=2, apart=1.0, moved=0.0)
    truth = sum(rel_entr(shares, np.add(P, Q) / 2).sum() for shares in (P, Q)) / 2
    assert nk.js_divergence(x, y).value == pytest.approx(truth, abs=0.03)
    information = nk.mutual_information(pd.concat([x, y]), np.repeat([0, 1], 3000))
    assert information.value == pytest.approx(truth, abs=0.03)


def test_interval_and_metrics(rng, pair):
    x, y, truth = groups(rng, 600, 600, P, Q, dim=2)
    low, high = kl(x, y, method="nng", k=5, confidence_level=0.99).interval
    assert low < truth < high < low + 0.6
    metrics = nk.local_metrics(*pair, nan_policy="category")
    assert metrics.shape == (400, 5, 5)
    assert np.allclose(np.linalg.det(metrics), 1)


@pytest.mark.filterwarnings("ignore:most rows of . have a value of their own")
def test_the_test_keeps_its_level_and_sees_missingness(rng):
    def draw(rate=0.1):
        numbers = np.where(rng.random((100, 2)) < rate, np.nan, rng.normal(size=(100, 2)))
        return frame(numbers, id=rng.integers(300, size=100))

    def pvalue(y):
        return nk.two_sample_test(
            draw(), y, nan_policy="category", ignore=False, n_resamples=99
        ).pvalue

    assert np.mean([pvalue(draw()) <= 0.1 for _ in range(60)]) < 0.22
    assert pvalue(draw(0.4)) == 0.01


@pytest.mark.filterwarnings("ignore::nnklcpp.DroppedColumnsWarning")
@pytest.mark.parametrize("one_hot", [False, True])
def test_codes_that_imply_each_other_are_not_copies(one_hot, rng):
    def draw(shares):
        town = rng.choice(20, 1000, p=shares)
        codes = pd.DataFrame({"town": town, "country": town // 2, "office": 7 * town % 23})
        return np.eye(20)[town] if one_hot else codes.astype("category")

    x, y = draw(None), draw(rng.permutation(np.tile([0.03, 0.07], 10)))
    assert nk.two_sample_test(x, y).pvalue == 0.001


def test_refusals(pair):
    x, y = pair
    with pytest.raises(TypeError, match="'group' holds categories in x but numbers in y"):
        kl(x, y.assign(group=y["group"].cat.codes))
    with pytest.raises(ValueError, match=r"NaN at row 0.*\"category\""):
        nk.kl_divergence(x, y)
    with pytest.raises(ValueError, match="categories or missing values in column 'z1'"):
        nk.plot.local_metrics(x[["z0", "z1"]], y[["z0", "z1"]], nan_policy="category")


@pytest.mark.parametrize("method", ["auto", "nng"])
def test_batches_equal_single_calls(method, pair):
    samples = [*pair, pair[0].dropna()[::-2], pair[1][pair[1].columns[::-1]][5:]]
    options = {"method": method, "nan_policy": "category"}
    with pytest.warns(nk.SupportWarning):
        expected = np.array([[kl(x, y, method=method).value for y in samples] for x in samples])
        batch = nk.kl_divergence_batch([(x, samples[1]) for x in samples], **options)
        matrix = nk.pairwise_divergence(samples, **options)
    assert batch.values == pytest.approx(expected[:, 1], abs=1e-9)
    off_diagonal = ~np.eye(4, dtype=bool)
    assert matrix[off_diagonal] == pytest.approx(expected[off_diagonal], abs=1e-9)


@pytest.mark.parametrize("count", [100, 600])
def test_js_of_many_disjoint_levels_is_near_its_bound(rng, count):
    x, y = (
        pd.DataFrame(rng.normal(size=(2000, 3))).assign(
            shop=pd.Categorical(start + rng.integers(count, size=2000))
        )
        for start in (0, count)
    )
    assert nk.js_divergence(x, y).value == pytest.approx(np.log(2), abs=0.05)


def test_arrow_tables_are_matched_by_name(pair):
    x, y = pair
    tables = pa.Table.from_pandas(x), pa.Table.from_pandas(y[y.columns[::-1]])
    assert kl(*tables).value == kl(x, y).value


def test_a_rare_flag_that_one_sample_lacks_by_chance_is_no_fault(rng, recwarn):
    x, y = rng.normal(size=(50, 3)), rng.normal(size=(2000, 3))
    x[:, 2], y[:, 2] = 0, np.arange(2000) < 10
    kl(x, y)
    assert not recwarn
    y[:, 2] = np.arange(2000) < 600
    with pytest.warns(nk.SupportWarning, match="x is constant"):
        kl(x, y)


@pytest.mark.parametrize("levels", [30, 300])
def test_js_counts_a_category_of_many_levels(levels, rng):
    p, q = np.full(levels, 1 / levels), np.tile([1, 8], levels // 2) / (4.5 * levels)
    x, y = (frame(rng.normal(size=(2000, 1)), c=rng.choice(levels, 2000, p=a)) for a in (p, q))
    truth = rel_entr([p, q], (p + q) / 2).sum() / 2
    assert nk.js_divergence(x, y).value == pytest.approx(truth, abs=0.02)


@pytest.mark.parametrize("function", [nk.kl_divergence, nk.js_divergence])
def test_ratings_are_counted_and_not_spread_at_random(function, rng):
    x, y = (rng.choice([1, 2, 5], 300, p=shares) for shares in (P, Q))
    assert function(x, y, rng=1).value == function(x, y, rng=2).value > 0.03
