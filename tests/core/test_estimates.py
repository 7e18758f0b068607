"""The core's loops over points and pairs, held to the NumPy reference. CI runs these sanitized."""

import numpy as np
import pytest

import nnklcpp as nk
from nnklcpp import _core


def pair(dim, n=70, m=53):
    rng = np.random.default_rng(dim)
    return rng.normal(size=(n, dim)), rng.normal(0.3, 1.2, (m, dim))


@pytest.mark.parametrize("dim", [1, 2, 3, 4, 5, 6, 7, 8, 9, 13])
@pytest.mark.parametrize("method", ["nn", "nng", "nns", "nngm"])
@pytest.mark.parametrize("function", ["kl_divergence", "js_divergence"])
def test_terms_equal_the_reference(function, method, dim):
    fast, slow = (getattr(m, function)(*pair(dim), method=method, k=2) for m in (nk, nk.reference))
    np.testing.assert_allclose(fast.pointwise, slow.pointwise, atol=1e-8)


@pytest.mark.parametrize("dim", [1, 2, 5, 11])
def test_local_metrics_equal_the_reference(dim):
    fast, slow = (module.local_metrics(*pair(dim), n_jobs=2) for module in (nk, nk.reference))
    np.testing.assert_allclose(fast, slow, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("method", ["nn", "nng"])
def test_pairs_in_bulk_equal_the_reference(method):
    pairs = [pair(dim, n, m) for dim in (1, 4, 9) for n, m in ((70, 53), (33, 129))]
    expected = [nk.reference.kl_divergence(x, y, method=method).value for x, y in pairs]
    values = nk.kl_divergence_batch(pairs, method=method, n_jobs=2).values
    np.testing.assert_allclose(values, expected, atol=1e-8)


ROWS = np.arange(12.0).reshape(6, 2)
MODEL = _core.Model.gaussian(np.zeros(1), np.zeros((1, 2)), np.eye(2)[None])


@pytest.mark.parametrize(
    "call",
    [
        lambda: _core.prepare_pairs([(ROWS, ROWS.T)], 0),
        lambda: _core.prepare_pairs([(ROWS, ROWS * np.inf)], 0),
        lambda: _core.local_metrics(ROWS.T, (MODEL, MODEL), np.ones(2)),
        lambda: _core.local_metrics(ROWS, (MODEL, MODEL), np.ones(5)),
        lambda: _core.Index(ROWS, weights=np.ones(5)),
        lambda: _core.Index(ROWS, weights=np.arange(6.0)),
        lambda: _core.Index(ROWS, weights=np.full(6, np.nan)),
    ],
)
def test_the_core_checks_its_arguments(call):
    with pytest.raises(ValueError), np.errstate(invalid="ignore"):
        call()
