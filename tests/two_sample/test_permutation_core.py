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
    ("first", "neighbour", "band"), [(-1, 0, 1), (3, 0, 1), (0, 5, 1), (0, -2, 1), (0, 0, 2)]
)
def test_label_sums_checks_its_input(first, neighbour, band):
    labels = np.zeros((1, 5, _core.LABELLINGS_IN_GROUP))
    with pytest.raises(ValueError, match=r"within|range|band"):
        _core.label_sums(labels, first, np.full((3, 2), neighbour), np.zeros((3, 1)), band)


def test_all_permutations_are_equally_likely():
    seeds = np.random.default_rng(0).integers(1 << 63, size=24_000)
    orders, counts = np.unique(_core.shuffled(np.arange(4), seeds), axis=0, return_counts=True)
    assert len(orders) == 24
    assert stats.chisquare(counts).pvalue > 0.01
