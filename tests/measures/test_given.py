"""KL given some columns, on tables whose conditional divergence is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, rel_entr, softmax

import nnklcpp as nk

ROWS = 1200


def curved(rng, given_shift, own_shift=0.0):
    """Columns 2 to 4 follow columns 0 and 1. The conditional KL is own_shift^2 / 2."""
    given = rng.normal(given_shift, 1, (ROWS, 2))
    noise = rng.normal(size=(3, ROWS))
    wave = np.sin(2 * given[:, 0]) + 0.3 * (noise[0] + own_shift)
    bowl = given[:, 1] ** 2 + 0.3 * noise[1]
    return np.column_stack([given, wave, bowl, np.exp(given[:, 0] / 2) * noise[2]])


def customers(rng, mix_shift, odds_shift=0.0):
    """The table, and each row's chance of having bought."""
    region = rng.choice(6, ROWS, p=softmax(mix_shift * np.cos(2.0 * np.arange(6))))
    age = rng.normal(0.7 * mix_shift, 1, ROWS)
    appetite = np.sin(1.7 * region) + 0.7 * age
    chance = expit(appetite + odds_shift)
    table = {
        "region": [f"region {code}" for code in region],
        "age": age,
        "spend": appetite + 0.4 * rng.normal(size=ROWS),
        "bought": np.where(rng.random(ROWS) < chance, "yes", "no"),
    }
    return pd.DataFrame(table), chance


@pytest.mark.parametrize("own_shift", [0.0, 1.0])
def test_only_what_the_given_columns_do_not_explain_counts(own_shift):
    rng = np.random.default_rng(0)
    pairs = [(curved(rng, 1.0, own_shift), curved(rng, 0.0)) for _ in range(4)]
    results = [nk.kl_divergence(x, y, given=[0, 1]) for x, y in pairs]
    mean = np.mean([result.value for result in results])
    assert mean == pytest.approx(own_shift**2 / 2, abs=0.03 + 0.08 * own_shift)
    assert results[0].pointwise.mean() == pytest.approx(results[0].value)


@pytest.mark.parametrize("odds_shift", [0.0, 2.0])
def test_categories_may_be_given_and_may_differ(odds_shift):
    rng = np.random.default_rng(1)
    x, chance = customers(rng, 1.0, odds_shift)
    y, _ = customers(rng, 0.0)
    before = expit(np.log(chance / (1 - chance)) - odds_shift)
    truth = np.mean(rel_entr(chance, before) + rel_entr(1 - chance, 1 - before))
    result = nk.kl_divergence(x, y, given=["age", "region"], confidence_level=0.99)
    assert result.value == pytest.approx(truth, abs=0.08)
    assert result.interval[0] < truth < result.interval[1]


def test_weights_and_a_method_without_them():
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(2, 3000, 2))
    x[:, 0] += 1
    # The weights move column 1 by 0.6, and column 0 does not explain that.
    weighted = nk.kl_divergence(x, y, given=0, weights=(np.exp(0.6 * x[:, 1]), None))
    assert weighted.value == pytest.approx(0.18, abs=0.07)
    assert nk.kl_divergence(x, y, given=0, method="wkv").value == pytest.approx(0, abs=0.15)


def test_nothing_given_is_plain_kl():
    x, y = np.random.default_rng(3).normal(size=(2, 200, 2))
    assert nk.kl_divergence(x, y + 1, given=[]).value == nk.kl_divergence(x, y + 1).value


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": "agee"}, "'agee', which is no column of x; pass some of 'age', 'spend'"),
        ({"given": ["age", "spend"]}, "names every column"),
        ({"given": "age", "ignore": "age"}, "'age', which was left out"),
        ({"given": "age", "n_components": 1}, "would mix the given columns"),
    ],
)
def test_a_bad_choice_of_columns_is_refused(options, message):
    x, y = np.random.default_rng(4).normal(size=(2, 50, 2))
    frames = [pd.DataFrame(rows, columns=["age", "spend"]) for rows in (x, y)]
    with pytest.raises(ValueError, match=message):
        nk.kl_divergence(*frames, **options)
