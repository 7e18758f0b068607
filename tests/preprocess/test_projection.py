import numpy as np
import pandas as pd
import pytest
from bench.table_cases import embeddings, frame
from sklearn.decomposition import PCA
from tests.reading import read_tables

import nnklcpp as nk
from nnklcpp._preprocess.projection import fit_projection, project


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("noise", "n_components"), [(0.05, 10), (0.0, 32)])
def test_ten_latent_dimensions_inside_768(noise, n_components, rng):
    x, y, truth = embeddings(rng, 1500, 1500, noise=noise)
    result = nk.kl_divergence(x.astype("f4"), y.astype("f4"), n_components=n_components)
    assert result.value == pytest.approx(truth, abs=0.2)
    assert result.diagnostics["n_components"] == 10


@pytest.mark.parametrize(("n", "width"), [(200, 40), (30, 5000), (520, 1100)])
def test_components_are_those_of_scikit_learn(n, width, rng):
    x, y, _ = embeddings(rng, n, n, width)
    tables, facts = project(read_tables({"x": x, "y": y}), 4)
    peer = PCA(4, svd_solver="arpack", random_state=0)
    expected = peer.fit_transform(np.vstack([x, y]))
    assert np.allclose(np.abs(np.vstack([t.rows for t in tables])), np.abs(expected), atol=1e-6)
    assert facts["explained_variance"] == pytest.approx(peer.explained_variance_ratio_.sum())


@pytest.mark.parametrize("function", [nk.kl_divergence, nk.js_divergence, nk.compare_columns])
def test_wide_input_is_refused_with_the_option(function, rng):
    with pytest.raises(ValueError, match=r"768 columns.*n_components"):
        function(*embeddings(rng, 50, 50)[:2])


def test_fairly_wide_input_gets_a_warning(rng):
    with pytest.warns(nk.UnreliableEstimateWarning, match="384 columns for 50 rows"):
        nk.kl_divergence(*embeddings(rng, 50, 50, 384)[:2], method="nn")


def test_every_function_equals_itself_on_the_components(rng):
    x, y, _ = embeddings(rng, 150, 150, 600)
    a, b = (table.rows for table in project(read_tables({"x": x, "y": y}), 3)[0])
    assert nk.js_divergence(x, y, n_components=3).value == nk.js_divergence(a, b).value
    assert nk.two_sample_test(x, y, n_components=3).statistic == nk.two_sample_test(a, b).statistic
    assert np.array_equal(nk.local_metrics(x, y, n_components=3), nk.local_metrics(a, b))
    value = nk.kl_divergence(a, b).value
    assert nk.kl_divergence_batch([(x, y)], n_components=3).values[0] == pytest.approx(value)
    assert nk.pairwise_divergence([x, y], n_components=3)[0, 1] == pytest.approx(value)
    columns = nk.compare_columns(x, y, n_components=3)
    assert columns.names == ["component 1", "component 2", "component 3"]
    assert np.array_equal(columns.unique, nk.compare_columns(a, b).unique)


def test_duplicates_and_extreme_scales_survive(rng):
    x, y, _ = embeddings(rng, 301, 301, 90)
    assert nk.kl_divergence(x[7:150], x, n_components=5).diagnostics["shared_rows"] == 143
    expected = nk.kl_divergence(x, y, n_components=5).value
    for factor in (1e-150, 1e150):
        scaled = nk.kl_divergence(x * factor, y * factor, n_components=5)
        assert scaled.value == pytest.approx(expected, abs=1e-6)


def test_categories_stay_beside_the_components(rng):
    x, y, _ = embeddings(rng, 2000, 2000, 100)
    x, y = (frame(z, kind=rng.random(2000) < share) for z, share in ((x, 0.5), (y, 0.2)))
    for table in (x, y):
        table.iloc[::10, 3] = np.nan
    result = nk.kl_divergence(x, y, n_components=10, nan_policy="category")
    assert result.value == pytest.approx(1 + 0.223, abs=0.15)


def test_narrow_and_constant_tables(rng):
    x, y = (pd.DataFrame(z) for z in rng.normal(size=(2, 100, 3)))
    assert nk.kl_divergence(x, y, n_components=5).value == nk.kl_divergence(x, y).value
    with pytest.warns(nk.DroppedColumnsWarning):
        assert nk.kl_divergence(x * 0 + 0.1, y * 0 + 0.1, n_components=2).value == 0
    with pytest.raises(ValueError, match="n_components must be an integer"):
        nk.kl_divergence(x, y, n_components=0)


@pytest.mark.parametrize("wild", [-999, 2147483647, 1e300])
def test_wild_cells_do_not_collapse_the_projection(wild, rng):
    x, y, _ = embeddings(rng, 600, 600, 100)
    clean = nk.kl_divergence(x, y, n_components=10).value
    x[0, 0] = y[5, 7] = wild
    assert nk.kl_divergence(x, y, n_components=10).value == pytest.approx(clean, abs=0.1)


def test_a_group_of_wild_rows_is_a_difference(rng):
    x, y, _ = embeddings(rng, 600, 600, 100)
    x[:60, 0] = -999
    projected = project(read_tables({"x": x, "y": y}), 10)[0][0].rows
    gaps = np.abs(projected[:60].mean(axis=0) - projected[60:].mean(axis=0))
    assert np.max(gaps / projected[60:].std(axis=0)) > 10


@pytest.mark.parametrize(("n", "width", "noise"), [(500, 200, 0), (500, 200, 0.3), (150, 768, 0.1)])
def test_auto_finds_the_latent_dimension(n, width, noise, rng):
    x, y, _ = embeddings(rng, n, n, width, noise)
    result = nk.kl_divergence(x, y, n_components="auto", method="gaussian")
    assert result.diagnostics["n_components"] == 10


def test_a_projection_answers_at_unseen_rows(rng):
    x, y, _ = embeddings(rng, 200, 50, 60)
    seen, unseen = read_tables({"x": x, "y": y})
    [found] = fit_projection([seen], 3).apply([unseen])
    assert np.allclose(np.abs(found.rows), np.abs(PCA(3, svd_solver="full").fit(x).transform(y)))


def test_a_constant_column_at_the_largest_float_changes_nothing():
    x, y = np.random.default_rng(0).normal(size=(2, 200, 4))
    wide = [np.column_stack([rows, np.full(200, 1.7e308)]) for rows in (x, y + 1)]
    expected = nk.kl_divergence(x, y + 1, n_components=2).value
    assert nk.kl_divergence(*wide, n_components=2).value == pytest.approx(expected, abs=1e-4)
