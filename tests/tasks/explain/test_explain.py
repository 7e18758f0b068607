import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from bench.explain_cases import EQUAL_PAIRS, FAULTS, orders

import nnklcpp as nk

RULE = "shop == 'B' and grade == 'top'"
CONDITIONS = {"shop": ["B"], "grade": ["top"]}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def spoiled(rng, fault="doubled", size=2000):
    x = orders(rng, size)
    return FAULTS[fault](x, x.eval(RULE), "price"), orders(rng, size)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_the_first_subgroup_and_is_listed_once(fault, rng):
    x, y = spoiled(rng, fault)
    [subgroup] = nk.explain(x, y).subgroups
    assert subgroup.conditions == CONDITIONS
    assert subgroup.column == (None if fault == "vanishes" else "price")
    assert np.array_equal(subgroup.mask(y), y.eval(RULE))
    assert subgroup.x_share == pytest.approx(x.eval(RULE).mean())
    assert subgroup.y_share == pytest.approx(y.eval(RULE).mean())
    assert subgroup.pvalue < 1e-6


def test_the_sentence_has_the_medians_before_and_after(rng):
    x, y = spoiled(rng)
    after, before = (rows.query(RULE).price.quantile(interpolation="lower") for rows in (x, y))
    sentence = str(nk.explain(x, y).subgroups[0])
    assert sentence.startswith("shop = B and grade = top (")
    assert "median price +" in sentence
    assert sentence.endswith(f"from {before:,.0f} to {after:,.0f}")


def test_a_range_a_set_of_levels_and_a_second_fault(rng):
    x, y = orders(rng, 5000), orders(rng, 5000)
    x.loc[(x.age >= 55) & x.shop.isin(["A", "D"]), "price"] *= 2
    x.loc[(x.grade == "low") & (x.shop == "C"), "weight"] = np.nan
    by_column = {s.column: s.conditions for s in nk.explain(x, y).subgroups}
    assert by_column == {
        "price": {"shop": ["A", "D"], "age": (55, np.inf)},
        "weight": {"shop": ["C"], "grade": ["low"]},
    }


def test_rows_that_appear_are_a_size_and_rows_that_are_relabelled_a_column(rng):
    x, y = orders(rng, 3000), orders(rng, 3000)
    added = orders(rng, 600).query("grade == 'top'").assign(shop="new")
    first = nk.explain(pd.concat([x, added]).sample(frac=1, random_state=0), y).subgroups[0]
    assert (first.conditions["shop"], first.column, first.y_share) == (["new"], None, 0)
    x.loc[x.age >= 60, "shop"] = "A"
    first = nk.explain(x, y).subgroups[0]
    assert (first.conditions, first.column) == ({"age": (60, np.inf)}, "shop")


@pytest.mark.filterwarnings("ignore::nnklcpp.UnreliableEstimateWarning")
@pytest.mark.parametrize("name", EQUAL_PAIRS)
def test_one_distribution_gives_no_subgroup(name, rng):
    x, y, options = EQUAL_PAIRS[name](rng)
    found = nk.explain(x, y, **options)
    assert found.subgroups == []
    assert found.verdict.startswith("No subgroup or column stands out")


def test_a_fault_is_found_among_dependent_rows(rng):
    x, y, _ = EQUAL_PAIRS["autocorrelation 0.9"](rng)
    x.loc[x.shop == "B", "price"] *= 2
    first = nk.explain(x, y).subgroups[0]
    assert (first.conditions, first.column) == ({"shop": ["B"]}, "price")


def test_counts_give_the_subgroups_of_the_rows_written_out(rng):
    x, y = (orders(rng, 3000)[["shop", "grade"]].assign(late=rng.random(3000) < 0.1) for _ in "xy")
    x.loc[x.eval(RULE), "late"] = True
    [written] = nk.explain(x, y, target="late").subgroups
    x, y = (rows.value_counts().reset_index() for rows in (x, y))
    [counted] = nk.explain(x, y, target="late", counts="count").subgroups
    assert counted.conditions == written.conditions == CONDITIONS
    assert counted.change == written.change
    assert np.log(counted.pvalue) == pytest.approx(np.log(written.pvalue))


def test_a_cause_takes_the_share_of_its_followers(rng):
    def draw(shift):
        cause, noise, other = rng.normal(size=(3, 3000)) + np.array([[shift], [0], [shift / 2]])
        return pd.DataFrame({"follower": 2 * cause + noise, "other": other, "cause": cause})

    found = nk.explain(draw(1), draw(0))
    assert list(found.columns) == ["cause", "other", "follower"]
    assert sum(found.columns.values()) == pytest.approx(found.divergence.value)
    # By quadrature, unit normals 1 apart have a JS of 0.1114, and 1.118 apart of 0.1358.
    assert list(found.columns.values()) == pytest.approx([0.1114, 0.0244, 0], abs=0.015)
    assert found.ties == []


@pytest.mark.parametrize("factor", [None, 1.3])
def test_a_broken_column_takes_the_share_of_those_that_it_follows(factor, rng):
    x, y = spoiled(rng) if factor is None else (orders(rng, 2000), orders(rng, 2000))
    found = nk.explain(x.assign(price=x.price * (factor or 1)), y)
    assert found.columns["price"] > 0.85 * found.divergence.value > 0


def test_columns_that_cannot_be_told_apart_are_said_to_be_so(rng):
    x, y = (orders(rng, 2000).assign(age=rng.normal(mean, 10, 2000)) for mean in (50, 45))
    found = nk.explain(*(rows.assign(log_age=np.log(rows.age + 20)) for rows in (x, y)))
    assert found.ties == [("age", "log_age")]
    assert "cannot tell these apart" in str(found)


def test_containers_and_the_order_of_columns_change_nothing(rng):
    x, y = spoiled(rng, size=1200)
    expected = nk.explain(x, y).subgroups[0].to_dict()
    assert nk.explain(pl.from_pandas(x), y[y.columns[::-1]]).subgroups[0].to_dict() == expected


def test_arrays_name_their_columns_by_position(rng):
    x, y = rng.normal(size=(2, 2000, 4))
    x[x[:, 3] > 1, 1] += 4
    first = nk.explain(x, y, ignore=[0]).subgroups[0]
    assert (list(first.conditions), first.column) == ([3], 1)
    assert np.mean(first.mask(x) != (x[:, 3] > 1)) < 0.02


@pytest.mark.filterwarnings("ignore::nnklcpp.UnreliableEstimateWarning")
@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_generator_that_memorises_is_exposed(noise, rng):
    y = rng.normal(size=(2000, 5))
    fresh = rng.normal(size=(1000, 5))
    assert not nk.explain(fresh, y).copies.is_copied
    x = np.vstack([y[:400] + noise * fresh[:400], fresh[400:], fresh[-50:]])
    found = nk.explain(rng.permutation(x), y)
    assert (found.copies.shared, found.copies.x_repeated) == (0 if noise else 400, 50)
    assert found.copies.near == pytest.approx(400 if noise else 0, abs=25)
    assert "copy the reference's" in found.verdict


def test_the_report_prints_plots_pickles_and_keeps_text_as_text(rng, tmp_path):
    names = {"price": "<b>$a^$</b>", "shop": 7.5}
    x, y = (rows.rename(columns=names) for rows in spoiled(rng))
    found = pickle.loads(pickle.dumps(nk.explain(x, y)))
    assert str(found.subgroups[0]) in str(found)
    record = json.dumps(found.to_dict(), allow_nan=False)
    assert len(record) < 2000
    assert json.loads(record)["subgroups"][0]["conditions"] == {"7.5": ["B"], "grade": ["top"]}
    assert found.to_frame().column.tolist() == [names["price"]]

    text = found.to_html(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8") == text
    assert found._repr_html_() in text
    assert "&lt;b&gt;$a^$" in text
    assert not any(markup in text for markup in ("<b>", "<script", "http", "src="))

    axes = found.plot()
    axes[0].figure.canvas.draw()
    assert axes[0].patches[0].get_width() == pytest.approx(100 * found.subgroups[0].x_share)
    plt.close("all")


def test_a_source_is_counted_in_full_for_rules_chosen_on_a_sample(rng, tmp_path):
    x, y = spoiled(rng, size=30_000)
    x = x.sample(frac=1, random_state=0)
    x.to_parquet(tmp_path / "x.parquet")
    found = nk.explain(tmp_path / "x.parquet", pl.from_pandas(y).lazy(), max_rows=2000)
    [subgroup] = found.subgroups
    assert (subgroup.conditions, subgroup.column) == (CONDITIONS, "price")
    assert subgroup.x_share == pytest.approx(x.eval(RULE).mean(), rel=1e-12)
    assert subgroup.y_share == pytest.approx(y.eval(RULE).mean(), rel=1e-12)
    assert subgroup.pvalue < 1e-200
    assert (found.x_size, found.copies) == (30_000, None)


def test_a_column_that_is_empty_is_missing_and_no_range_of_it_vanished(rng):
    [subgroup] = nk.explain(orders(rng, 300).assign(price=np.nan), orders(rng, 300)).subgroups
    assert str(subgroup) == "all rows: price is missing in 100% of rows, up from 0%"


def test_repeated_column_names_are_refused(rng):
    x = orders(rng, 50).rename(columns={"tip": "age"})
    with pytest.raises(ValueError, match="x repeats the column names 'age'"):
        nk.explain(x, x)


def test_a_column_with_ordinary_gaps_that_goes_missing_in_a_subgroup(rng):
    x, y = (orders(rng, 3000) for _ in "xy")
    x, y = (rows.assign(price=rows.price.mask(rows.age > 50)) for rows in (x, y))
    first = nk.explain(FAULTS["missing"](x, x.eval(RULE), "price"), y).subgroups[0]
    assert (first.conditions, first.column) == (CONDITIONS, "price")
