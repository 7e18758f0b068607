"""The chain rule's factors and strata, against counts of the frames themselves."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nnklcpp._estimators.chain.factors import find_factors
from nnklcpp._estimators.chain.strata import choose_strata
from nnklcpp._preprocess import prepare
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import read_samples


def factors_of(x, y, **options):
    """Of frames whose first column holds the numbers."""
    options = TableOptions(nan_policy="category", block=None, **options)
    return find_factors(prepare(read_samples({"x": x, "y": y}, options), check_support=False), [0])


def test_a_subset_keeps_the_levels_that_occur_and_the_factors_that_vary():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(300) < 0.2, np.nan, rng.normal(size=300)),
            "side": rng.choice(["left", "right"], 300),
            "kind": rng.choice(list("abcde"), 300),
            "other": rng.normal(size=300),
        }
    )
    weights = rng.uniform(1, 3, 300)
    is_chosen = ((frame["side"] == "left") & (frame["kind"] != "b")).to_numpy()
    whole = factors_of(frame[:100], frame[100:], weights=(weights[:100], weights[100:]))
    factors = whole.subset([np.flatnonzero(part) for part in np.split(is_chosen, [100])])
    assert whole.columns == [0, 1, 2]
    assert factors.columns == [0, 2]
    assert_array_equal(factors.starts, [0, 2, 6])

    chosen = frame.assign(gap=frame["size"].isna(), weight=weights)[is_chosen]
    joint = np.concatenate(factors.joint([0, 1]))
    cells = chosen.groupby(["gap", "kind"]).ngroup().to_numpy()
    assert_array_equal(joint[:, None] == joint, cells[:, None] == cells)
    assert_array_equal(np.unique(joint), np.unique(cells))
    by_kind = chosen.loc[100:].groupby("kind")["weight"]
    sizes = by_kind.apply(lambda weight: weight.sum() ** 2 / (weight**2).sum())
    assert_allclose(np.sort(factors.effective_counts()[1, 2:]), np.sort(sizes))
    assert_array_equal(factors.samples[1].numbers[:, 0], chosen.loc[100:, "size"])


@pytest.mark.parametrize(
    ("x_counts", "y_counts", "strength", "expected"),
    [
        ([50, 50], [50, 50], 1, ["a", "b"]),
        ([50, 49], [50, 500], 1, None),
        ([60, 30, 30], [60, 30, 30], 1, ["a", "bc"]),
        ([60, 10, 70], [60, 10, 70], 1, ["ab", "c"]),
        ([40, 30], [40, 0], 1, ["a", "b"]),  # too many for y to lack by chance
        ([40, 2], [40, 0], 1, None),
        ([199, 199], [199, 199], 0, None),
        ([200, 200], [200, 200], 0, ["a", "b"]),
    ],
)
def test_levels_are_merged_until_strata_have_enough_rows(x_counts, y_counts, strength, expected):
    rng = np.random.default_rng(0)
    x, y = (
        pd.DataFrame(
            {
                "size": rng.normal(size=sum(counts)),
                "kind": np.repeat([*"abc"][: len(counts)], counts),
            }
        )
        for counts in (x_counts, y_counts)
    )
    strata = choose_strata(factors_of(x, y), np.array([strength]), size=50, min_rows=5)
    if expected is None:
        assert strata is None
    else:
        kinds = x["kind"].groupby(strata[0]).unique()
        assert sorted("".join(inside) for inside in kinds) == expected
