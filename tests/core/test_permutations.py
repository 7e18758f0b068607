"""Shuffles, and sums of labels over a graph."""

import numpy as np
import pytest
from scipy import stats

from nnklcpp import _core

NODES, FIRST, COUNT = 150, 7, 131


def random_labels(rng):
    """As the core takes them, and with a row for each labelling."""
    labels = rng.normal(size=(3, NODES, _core.LABELLINGS_IN_GROUP)).astype(np.float32)
    return labels, labels.transpose(0, 2, 1).reshape(-1, NODES)


@pytest.mark.parametrize("sizes", [[5], [1, 3, 5], [0, 2]])
def test_edge_sums_match_dense_algebra(sizes):
    rng = np.random.default_rng(0)
    labels, flat = random_labels(rng)
    neighbours = rng.integers(-1, NODES, (COUNT, 5))
    sums = _core.edge_sums(labels, FIRST, neighbours, sizes, threads=2)
    for size, actual in zip(sizes, sums.T, strict=True):
        links = np.zeros((COUNT, NODES + 1))  # cut edges land in the last column
        np.add.at(links, (np.arange(COUNT)[:, None], neighbours[:, :size]), np.arange(size, 0, -1))
        expected = np.sum(flat[:, FIRST : FIRST + COUNT] @ links[:, :-1] * flat, axis=1)
        np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("band", [0, 1, 2, 4])
def test_feature_sums_match_dense_algebra(band):
    rng = np.random.default_rng(0)
    labels, flat = random_labels(rng)
    features = rng.normal(size=(COUNT, 4))
    products = [features[:, i] * features[:, j] for i in range(4) for j in range(i, 4)[:band]]
    expected = flat[:, FIRST : FIRST + COUNT] @ np.column_stack([features, *products])
    sums = _core.feature_sums(labels, FIRST, features, band, threads=2)
    np.testing.assert_allclose(sums, expected, atol=1e-3)


def test_pearson_sums_match_scipy_and_dense_algebra():
    rng = np.random.default_rng(0)
    x, z = rng.integers([[7], [4]], size=(2, 200))
    p, q = np.bincount(x) / 200, np.bincount(z) / 200
    partners = rng.permuted(np.tile(np.arange(200), (2, 1)), axis=1)
    weights = np.array([np.ones(200), rng.normal(size=200)])
    plain, signed = _core.pearson_sums(x, p, z, q, partners, weights, threads=2)
    table = stats.contingency.crosstab(x, z[partners[0]]).count
    assert plain / 200**2 == pytest.approx(stats.chi2_contingency(table).statistic / 200)
    centred = (np.eye(7)[x] - p).T * weights[1] @ (np.eye(4)[z[partners[1]]] - q)
    assert signed == pytest.approx(np.sum(centred**2 / np.outer(p, q)), rel=1e-5)


PART = {"labels": np.ones((1, 5, _core.LABELLINGS_IN_GROUP)), "first": 2}
SOUND = {
    "edge_sums": PART | {"neighbours": np.full((3, 2), 4), "sizes": [2]},
    "feature_sums": PART | {"features": np.ones((3, 1)), "band": 1},
    "pearson_sums": {
        "x_codes": [0, 1],
        "x_shares": [0.5, 0.5],
        "z_codes": [0, 1],
        "z_shares": [0.5, 0.5],
        "partners": [[0, 1]],
        "weights": [[1, 1]],
    },
}


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("edge_sums", {"labels": np.zeros((1, 5, 3))}),
        ("edge_sums", {"labels": np.zeros((5, _core.LABELLINGS_IN_GROUP))}),
        ("edge_sums", {"first": -1}),
        ("edge_sums", {"first": 3}),
        ("edge_sums", {"neighbours": np.full((3, 2), 5)}),
        ("edge_sums", {"neighbours": np.full((3, 2), -2)}),
        ("edge_sums", {"neighbours": np.zeros(3)}),
        ("edge_sums", {"sizes": [3]}),
        ("edge_sums", {"sizes": [2, 1]}),
        ("feature_sums", {"features": np.zeros((4, 1))}),
        ("feature_sums", {"band": -1}),
        ("feature_sums", {"band": 2}),
        ("pearson_sums", {"x_codes": [0, 2]}),
        ("pearson_sums", {"z_codes": [-1, 0]}),
        ("pearson_sums", {"partners": [[0, 2]]}),
        ("pearson_sums", {"partners": [0, 1]}),
        ("pearson_sums", {"weights": [[1]]}),
    ],
)
def test_sums_refuse(name, changes):
    function = getattr(_core, name)
    assert function(**SOUND[name]).min() > 0
    with pytest.raises(ValueError, match=r"shape|matrix|within|range|band|rise"):
        function(**SOUND[name] | changes)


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
