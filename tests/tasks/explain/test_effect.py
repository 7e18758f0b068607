import numpy as np
import pandas as pd
import pytest

import nnklcpp as nk


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def requests(rng, size, shift=0.0, mobile=0.3):
    """The mean loss is 1 + shift^2 + 2 mobile."""
    rows = pd.DataFrame({"load": rng.normal(shift, 1, size), "noise": rng.normal(size=size)})
    rows["device"] = np.where(rng.random(size) < mobile, "phone", "desk")
    return rows.assign(loss=rows.load**2 + 2 * (rows.device == "phone") + rng.normal(size=size))


def test_the_change_splits_into_mix_and_within(rng):
    x, y = requests(rng, 3000, 0.5, 0.6), requests(rng, 3000)
    x.loc[x.device == "desk", "loss"] += 1
    found = nk.explain(x, y, target="loss")
    effect = found.effect
    assert effect.total == pytest.approx(x.loss.mean() - y.loss.mean())
    assert effect.total == pytest.approx(effect.mix + effect.within)
    assert (effect.mix, effect.within) == pytest.approx((0.85, 0.4), abs=0.15)
    assert {subgroup.column for subgroup in found.subgroups} == {"loss"}
    assert found.subgroups[0].conditions["device"] == ["desk"]
    assert "loss" not in found.columns


@pytest.mark.parametrize(
    "unlabel", [lambda x: x.drop(columns="loss"), lambda x: x.assign(loss=None)]
)
def test_without_labels_the_mean_is_predicted(unlabel, rng):
    x, y = requests(rng, 2000, 0.5, 0.6), requests(rng, 4000)
    found = nk.explain(unlabel(x), y, target="loss")
    low, high = found.effect.interval
    assert found.effect.expected == pytest.approx(2.45, abs=0.15)
    assert low < x.loss.mean() < high < low + 0.5
    assert found.effect.total is found.effect.within is None
    assert found.subgroups


def test_the_interval_allows_for_rows_beyond_the_reference(rng):
    def draw(beyond):
        load = rng.random(3000) + (rng.random(3000) < beyond) * 1.0
        return pd.DataFrame(
            {"load": load, "loss": np.where(load > 1, 9, 1) * rng.exponential(size=3000)}
        )

    x, y = draw(0.04), draw(0)
    effect = nk.explain(x[["load"]], y, target="loss").effect
    assert effect.uncovered == pytest.approx(0.04, abs=0.012)
    assert effect.interval[0] < 1.32 < effect.interval[1] < 2
    assert "beyond the reference" in str(effect)
    assert nk.explain(draw(0)[["load"]], y, target="loss").effect.uncovered == 0


def test_an_array_may_lack_its_target(rng):
    x, y = (requests(rng, 1000, shift)[["loss", "load", "noise"]].to_numpy() for shift in (0.5, 0))
    found = nk.explain(x[:, 1:], y, target=0)
    assert list(found.columns) == [1, 2]
    assert found.effect.expected == pytest.approx(1.85, abs=0.25)


@pytest.mark.parametrize(
    ("target", "error", "message"),
    [
        ("los", ValueError, "target is 'los', but the columns of y .* 'loss'"),
        ("device", TypeError, "holds categories such as"),
        (np.ones(3), TypeError, "name of one column"),
    ],
)
def test_a_bad_target_is_refused(target, error, message, rng):
    with pytest.raises(error, match=message):
        nk.explain(requests(rng, 50), requests(rng, 50), target=target)


@pytest.mark.parametrize("change", [{"noise": 500.0}, {"device": "watch"}])
def test_the_model_does_not_run_wild_beyond_the_reference(change, rng):
    x, y = requests(rng, 1000), requests(rng, 1000)
    effect = nk.explain(x.assign(**change), y, target="loss").effect
    assert effect.expected == pytest.approx(1.6, abs=0.35)
    assert effect.uncovered == pytest.approx(1)
