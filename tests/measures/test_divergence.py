"""`divergence(measure=)`, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nnklcpp as nk

APART = 1.2  # the means of two unit Gaussians
GAUSSIAN = {
    "kl": ({}, APART**2 / 2),
    "jeffreys": ({}, APART**2),
    "hellinger": ({}, (1 - np.exp(-(APART**2) / 8)) ** 0.5),
    "tv": ({}, 2 * stats.norm.cdf(APART / 2) - 1),
    "renyi": ({"order": 0.7}, 0.7 * APART**2 / 2),
}


def pair(seed=0, n=3000, m=3000, apart=APART):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 4)), rng.normal(apart / 2, size=(m, 4))


@pytest.mark.parametrize("sizes", [(4000, 4000), (1500, 9000)])
@pytest.mark.parametrize("measure", GAUSSIAN)
def test_shifted_gaussians(measure, sizes):
    options, truth = GAUSSIAN[measure]
    result = nk.divergence(*pair(0, *sizes), measure=measure, **options)
    assert result.value == pytest.approx(truth, rel=0.1)
    assert result.pointwise.mean() == pytest.approx(result.value)


@pytest.mark.parametrize("order", [0.3, 0.5, 0.99, 1, 1.01, 2])
def test_renyi_of_a_narrow_gaussian_in_a_wide_one(order):
    rng = np.random.default_rng(0)
    x, y = rng.normal(0, 0.6, (6000, 3)), rng.normal(size=(6000, 3))
    near = order + 1e-9
    truth = 3 * (-np.log(0.6) - np.log(near + (1 - near) * 0.36) / (2 * (near - 1)))
    assert nk.divergence(x, y, measure="renyi", order=order).value == pytest.approx(truth, rel=0.1)


def test_categories_beside_numbers():
    rng, p, q = np.random.default_rng(0), np.array([0.7, 0.2, 0.1]), np.array([0.2, 0.3, 0.5])
    x, y = (
        pd.DataFrame({"c": rng.choice([*"abc"], 3000, p=shares), "z": rng.normal(size=3000)})
        for shares in (p, q)
    )
    truths = {"tv": np.abs(p - q).sum() / 2, "hellinger": (1 - np.sqrt(p * q).sum()) ** 0.5}
    for measure, truth in truths.items():
        assert nk.divergence(x, y, measure=measure).value == pytest.approx(truth, abs=0.03)
        assert nk.divergence(x["c"], y["c"], measure=measure).value == pytest.approx(
            truth, abs=0.03
        )


@pytest.mark.parametrize("measure", ["hellinger", "tv"])
def test_bounded_measures_keep_their_range(measure):
    equal = [nk.divergence(*pair(seed, 500, 500, 0), measure=measure).value for seed in range(20)]
    assert min(equal) == 0 and np.mean(equal) < 0.02
    result = nk.divergence(*pair(0, 500, 500, 100), measure=measure, confidence_level=0.95)
    assert 0.9 < result.interval[0] <= result.value <= result.interval[1] <= 1


def test_a_renyi_divergence_that_a_few_rows_decide_gets_a_warning():
    rng = np.random.default_rng(0)
    x, y = rng.normal(0, 2, (1000, 3)), rng.normal(size=(1000, 3))  # infinite from order 4/3
    with pytest.warns(nk.UnreliableEstimateWarning, match="a few rows"):
        assert np.isfinite(nk.divergence(x, y, measure="renyi", order=8).value)


@pytest.mark.filterwarnings("ignore::nnklcpp.UnreliableEstimateWarning")
def test_a_renyi_divergence_that_may_be_infinite_gets_a_warning():
    with pytest.warns(nk.SupportWarning, match="do not overlap"):
        nk.divergence(*pair(0, 200, 200, 100), measure="renyi", order=2)


@pytest.mark.parametrize("measure", [*GAUSSIAN, "js"])
def test_batches_take_the_same_names(measure):
    options = {"measure": measure, **GAUSSIAN.get(measure, [{}])[0]}
    x, y = pair(0, 300, 200)
    single = nk.divergence(x, y, **options).value
    assert nk.kl_divergence_batch([(x, y)], **options).values[0] == pytest.approx(single, abs=1e-9)
    assert nk.pairwise_divergence([x, y], **options)[0, 1] == pytest.approx(single, abs=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "wasserstein"}, 'one of "kl", "js", "jeffreys", "hellinger", "tv", "renyi"'),
        ({"measure": "renyi"}, "needs an order"),
        ({"measure": "renyi", "order": 0}, "order must be"),
        ({"measure": "tv", "order": 2}, "order=2 does not apply"),
        ({"measure": "tv", "method": "nng"}, 'one of "auto", "corrected"; got'),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        nk.divergence(*pair(0, 50, 50), **options)
