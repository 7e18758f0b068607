"""Shuffles, and sums of labels over a graph."""

import numpy as np
import pytest
from scipy import stats

from nnklcpp import _core


@pytest.mark.parametrize("band", [0, 1, 2, 4])
def test_label_sums_match_dense_algebra(band):
    rng = np.random.default_rng(0)
    nodes, first, count, k = 150, 7, 131, 5
    labels = rng.normal(size=(3, nodes, _core.LABELLINGS_IN_GROUP)).astype(np.float32)
    neighbours, features = rng.integers(-1, nodes, (count, k)), rng.normal(size=(count, 4))
    links = np.zeros((count, nodes + 1))  # cut edges land in the last column
    np.add.at(links, (np.arange(count)[:, None], neighbours), np.arange(k, 0, -1))
    flat = labels.transpose(0, 2, 1).reshape(-1, nodes)
    own = flat[:, first : first + count]
    products = [features[:, i] * features[:, j] for i in range(4) for j in range(i, 4)[:band]]
    expected = np.column_stack(
        [np.sum(own @ links[:, :-1] * flat, axis=1), own @ np.column_stack([features, *products])]
    )
    sums = _core.label_sums(labels, first, neighbours, features, band, threads=2)
    np.testing.assert_allclose(sums, expected, atol=1e-3)


@pytest.mark.parametrize(
    "changes",
    [
        {"labels": np.zeros((1, 5, 3))},
        {"labels": np.zeros((5, _core.LABELLINGS_IN_GROUP))},
        {"first": -1},
        {"first": 3},
        {"neighbours": np.full((3, 2), 5)},
        {"neighbours": np.full((3, 2), -2)},
        {"neighbours": np.zeros(3)},
        {"features": np.zeros((2, 1))},
        {"band": -1},
        {"band": 2},
    ],
)
def test_label_sums_refuses(changes):
    labels, neighbours = np.ones((1, 5, _core.LABELLINGS_IN_GROUP)), np.full((3, 2), 4)
    sound = dict(labels=labels, first=2, neighbours=neighbours, features=np.ones((3, 1)), band=1)
    assert _core.label_sums(**sound)[0].tolist() == [9, 3, 3]
    with pytest.raises(ValueError, match=r"shape|matrices|within|range|band"):
        _core.label_sums(**sound | changes)


@pytest.mark.parametrize("size", [0, 1, 257])
def test_a_shuffle_keeps_the_values_and_depends_on_its_seed_alone(size):
    seeds = np.arange(-3, 20)
    orders = _core.shuffled(np.arange(size), seeds, threads=2)
    np.testing.assert_array_equal(np.sort(orders), np.tile(np.arange(size), (len(seeds), 1)))
    np.testing.assert_array_equal(_core.shuffled(np.arange(size), seeds[::-1]), orders[::-1])


@pytest.mark.parametrize(("values", "seeds"), [([[1, 2]], [0]), ([1, 2], [[0]])])
def test_shuffled_refuses_matrices(values, seeds):
    with pytest.raises(ValueError, match="vectors"):
        _core.shuffled(values, seeds)


def test_all_permutations_are_equally_likely():
    seeds = np.random.default_rng(0).integers(1 << 63, size=24_000)
    orders, counts = np.unique(_core.shuffled(np.arange(4), seeds), axis=0, return_counts=True)
    assert len(orders) == 24
    assert stats.chisquare(counts).pvalue > 0.01
