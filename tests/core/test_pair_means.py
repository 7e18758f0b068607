"""The loop over small problems, against brute force and the reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from nnklcpp import _core, reference


def draw(sizes, dim):
    rng = np.random.default_rng(0)
    return [rng.normal(size=(size, dim)) * (1 + at % 3) for at, size in enumerate(sizes)]


def stacked(samples):
    return np.vstack(samples), np.cumsum([0, *map(len, samples)])


def moments(samples):
    covariances = [np.atleast_2d(np.cov(rows.T, bias=True)) for rows in samples]
    return np.array([rows.mean(axis=0) for rows in samples]), np.array(covariances)


def gaussians(samples):
    means, covariances = moments(samples)
    log_weights = -np.linalg.slogdet(2 * np.pi * covariances)[1] / 2
    return _core.Model.gaussian(log_weights, means, np.linalg.inv(covariances))


def brute_force(x, y, k):
    own, other = np.sort(cdist(x, x))[:, 1 : k + 1], np.sort(cdist(x, y))[:, :k]
    return x.shape[1] * np.log(other / own).mean() + np.log(len(y) / (len(x) - 1))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("dim", [1, 3, 13])
def test_moments_equal_numpy_s(dim, threads):
    samples = draw([70, 2, 53], dim)
    found = _core.sample_moments(*stacked(samples), threads)
    for own, expected in zip(found, moments(samples), strict=True):
        assert_allclose(own, expected, atol=1e-13)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("rows", "dim", "k"), [(2, 1, 1), (17, 3, 16), (65, 11, 4), (600, 2, 3)])
def test_euclidean_means_are_those_of_brute_force(rows, dim, k, threads):
    samples = draw([rows, rows + 3, rows, rows], dim)
    pairs = [(0, 1, 2), (1, 0, 1), (3, 1, 2), (0, 1, 4), (3, 0, 2)]
    expected = [brute_force(samples[x], np.vstack(samples[y:end]), k) for x, y, end in pairs]
    assert_allclose(_core.pair_means(*stacked(samples), pairs, k, threads=threads), expected)


@pytest.mark.parametrize(("rows", "dim"), [(9, 1), (33, 4), (40, 13)])
def test_means_under_the_metric_are_the_reference_s(rows, dim):
    samples = draw([rows] * 3, dim)
    pairs, models = [(0, 1, 2), (2, 1, 2), (1, 0, 1)], gaussians(samples)
    means = _core.pair_means(*stacked(samples), pairs, 2, gaussians=models, threads=2)
    expected = [reference.kl_divergence(samples[x], samples[y], k=2).value for x, y, _ in pairs]
    assert_allclose(means, expected, atol=1e-8)


@pytest.mark.parametrize("dim", [1, 4])
@pytest.mark.parametrize(("method", "k"), [("nn", 1), ("nn", 11), ("nng", 1), ("nng", 3)])
def test_classes_against_their_pool_give_the_reference_s_information(dim, method, k):
    sizes = [12, 31, 17]
    samples = draw([20, *sizes, 20], dim)
    models = gaussians(samples) if method == "nng" else None
    pairs = [(own, 1, 4) for own in (1, 2, 3)]
    means = _core.pair_means(*stacked(samples), pairs, k, gaussians=models, threads=2)
    rows, labels = np.vstack(samples[1:4]), np.repeat(range(3), sizes)
    expected = reference.mutual_information(rows, labels, method=method, k=k).value
    assert np.average(means, weights=sizes) == pytest.approx(expected, abs=1e-8)


SAMPLES = draw([5, 5], 2)
SOUND = dict(zip(("rows", "bounds"), stacked(SAMPLES), strict=True), pairs=[(0, 1, 2)] * 4, k=4)


def test_no_pairs_give_no_means():
    assert _core.pair_means(**SOUND | {"pairs": np.zeros((0, 3))}).shape == (0,)


@pytest.mark.parametrize(
    "changes",
    [
        {"rows": np.zeros(10)},
        {"rows": np.zeros((10, 0))},
        {"rows": np.full((10, 2), np.inf)},
        *({"bounds": bounds} for bounds in ([], [0, 5, 5], [0, 5, 11], [-1, 5, 10], [0, 7, 5])),
        *({"pairs": [pair]} for pair in ((0, 1), (2, 0, 1), (-1, 0, 1), (0, 1, 1), (0, 1, 3))),
        {"pairs": [0, 1, 2]},
        *({"k": k} for k in (-1, 0, 5, 2**62)),
        {"gaussians": gaussians(SAMPLES[:1])},
        {"gaussians": gaussians(draw([5, 5], 3))},
    ],
)
def test_bad_arguments_are_refused_from_any_thread(changes):
    assert np.isfinite(_core.pair_means(**SOUND, threads=2)).all()
    with pytest.raises(ValueError, match=r"shape|matrix|finite|range|rise|no such|k must|for each"):
        _core.pair_means(**SOUND | changes, threads=2)
