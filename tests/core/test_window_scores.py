import numpy as np
import pytest
from scipy.spatial.distance import cdist

import nnklcpp as nk
from nnklcpp import _core
from nnklcpp._models.parametric.gaussian import fit_gaussians


def windows(pairs, rows, dim):
    return np.random.default_rng(0).normal(size=(pairs, 2, rows, dim))


def parameters(stack):
    models = fit_gaussians(stack)
    return [models.log_weights, models.means, models.precisions]


def brute_force(x, y, k):
    own, other = np.sort(cdist(x, x))[:, 1 : k + 1], np.sort(cdist(x, y))[:, :k]
    return x.shape[1] * np.log(other / own).mean() + np.log(len(y) / (len(x) - 1))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("rows", "dim", "k"), [(2, 1, 1), (17, 3, 16), (65, 11, 4), (600, 2, 3)])
def test_euclidean_scores_are_those_of_brute_force(rows, dim, k, threads):
    stack = windows(4, rows, dim)
    forth = np.array([brute_force(x, y, k) for x, y in stack])
    back = np.array([brute_force(y, x, k) for x, y in stack])
    for symmetric, expected in ((False, forth), (True, forth + back)):
        scores = _core.window_scores(stack, k, symmetric=symmetric, threads=threads)
        np.testing.assert_allclose(scores, expected, atol=1e-10)


@pytest.mark.parametrize(("rows", "dim"), [(9, 1), (33, 4), (40, 13)])
def test_scores_under_the_metric_are_the_reference_s(rows, dim):
    stack = windows(3, rows, dim)
    scores = _core.window_scores(stack, 2, symmetric=False, gaussians=parameters(stack), threads=2)
    expected = [nk.reference.kl_divergence(x, y, k=2).value for x, y in stack]
    np.testing.assert_allclose(scores, expected, atol=1e-8)


def test_no_pairs_give_no_scores():
    assert _core.window_scores(windows(0, 5, 2), 1, symmetric=True).shape == (0,)


@pytest.mark.parametrize("shape", [(2, 5, 2), (1, 3, 5, 2), (1, 2, 0, 2), (1, 2, 5, 0)])
def test_bad_shapes_are_refused(shape):
    with pytest.raises(ValueError, match=r"must have the shape|needs rows and columns"):
        _core.window_scores(np.zeros(shape), 1, symmetric=True)


@pytest.mark.parametrize("k", [-1, 0, 5, 2**62])
def test_a_bad_k_is_refused_from_any_thread(k):
    with pytest.raises(ValueError, match="k must be"):
        _core.window_scores(windows(4, 5, 2), k, symmetric=True, threads=2)


@pytest.mark.parametrize(("at", "name"), [(0, "log_weights"), (1, "means"), (2, "precisions")])
def test_models_of_another_shape_are_refused(at, name):
    stack = windows(2, 9, 2)
    models = parameters(stack)
    models[at] = models[at][..., 1:]
    with pytest.raises(ValueError, match=name):
        _core.window_scores(stack, 1, symmetric=True, gaussians=models)
