import numpy as np
import pytest

from nnklcpp._runtime.archive import load_fit, save_fit
from nnklcpp._subgroups.bins import range_bins
from nnklcpp._subgroups.catalog import Catalog, fit_catalog
from nnklcpp._subgroups.residuals import ResidualModel, fit_residuals

IS_CATEGORY = np.array([True, True, False, False, False])


def orders(rng, size):
    """Shop, grade, weight, a price that follows from those two, and noise with gaps."""
    grade = rng.integers(4, size=size)
    weight = rng.lognormal(size=size)
    price = 100 * weight**1.5 * 1.3**grade * rng.lognormal(0, 0.1, size)
    noise = np.where(rng.random(size) < 0.1, np.nan, rng.normal(size=size))
    return np.column_stack([rng.integers(6, size=size), grade, weight, price, noise])


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=3000),
        lambda rng: rng.normal(size=3000).round(2),
        lambda rng: rng.normal(size=3000).round(1).astype(np.float32).astype(float),
        lambda rng: rng.lognormal(7, 1, 3000).round(),
        lambda rng: rng.poisson(2, 3000).astype(float),
        lambda rng: rng.exponential(size=3000) * (rng.random(3000) < 0.3),
        lambda rng: rng.normal(size=3000) * 1e-150,
        lambda rng: rng.normal(size=3000) * 1e150,
        lambda rng: rng.normal(size=3000) + 1e8,
    ],
)
def test_a_bins_closed_range_holds_exactly_its_rows(draw):
    values = draw(np.random.default_rng(0))
    bins = range_bins(values, 32)
    codes = bins.codes(values)
    assert len(bins) > 6
    for code in range(len(bins)):
        assert np.array_equal(bins.condition(0, [code]).holds(values), codes == code)


def test_bins_have_round_ends_which_are_no_rows_values():
    values = np.random.default_rng(0).normal(50, 10, 5000)
    bins = range_bins(values, 12)
    assert np.array_equal(bins.lows, bins.lows.round(1))
    assert not np.isin(bins.lows, values).any()
    assert np.bincount(bins.codes(values)).max() < 2 * 5000 / 12


@pytest.mark.parametrize("size", [0, 1, 64, 1921, 4000])
def test_counts_are_those_of_the_rules_masks(size):
    rng = np.random.default_rng(1)
    catalog = fit_catalog(orders(rng, 3000), IS_CATEGORY)
    batch = orders(rng, size)
    batch[::7, 0] = 9  # a new level
    events = rng.random((size, 2)) < 0.2
    masks = np.array([catalog.rule(i).holds(batch) for i in range(len(catalog))])
    expected = masks.astype(int) @ np.column_stack([np.ones(size, int), events])
    assert np.array_equal(catalog.count(batch, events), expected)


def test_a_catalog_has_every_common_pair_of_levels_once():
    catalog = fit_catalog(orders(np.random.default_rng(2), 3000), IS_CATEGORY)
    rules = [catalog.rule(i) for i in range(len(catalog))]
    assert len(set(rules)) == len(rules)
    assert sum(rule.columns == (0, 1) for rule in rules) == 24
    assert catalog.uses(1).tolist() == [1 in rule.columns for rule in rules]


def test_a_residual_shows_what_the_column_itself_hides():
    rng = np.random.default_rng(3)
    model = fit_residuals(orders(rng, 5000), IS_CATEGORY)
    batch = orders(rng, 2000)
    assert model.columns.tolist() == [2, 3, 4]
    assert np.nanstd(model.residuals(batch), axis=0) == pytest.approx(1, abs=0.25)
    assert np.median(model.predict(batch)[:, 1] / batch[:, 3]) == pytest.approx(1, abs=0.03)
    assert np.array_equal(np.isnan(model.residuals(batch)), np.isnan(batch[:, 2:]))
    batch[:, 3] *= 2
    assert np.mean(model.residuals(batch)[:, 1] > 2.5) > 0.9


@pytest.mark.parametrize("rows", [5, 3000])
def test_fits_survive_a_file(rows, tmp_path):
    table = orders(np.random.default_rng(4), rows)
    table[:, 4] = np.nan
    path = tmp_path / "fit.npz"
    catalog = fit_catalog(table, IS_CATEGORY)
    save_fit(path, catalog, kind="Test", version=1)
    loaded = load_fit(path, Catalog, kind="Test", version=1)
    assert np.array_equal(loaded.count(table), catalog.count(table))
    model = fit_residuals(table, IS_CATEGORY)
    save_fit(path, model, kind="Test", version=1)
    loaded = load_fit(path, ResidualModel, kind="Test", version=1)
    assert np.array_equal(loaded.residuals(table), model.residuals(table))
