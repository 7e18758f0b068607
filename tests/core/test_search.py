"""Strategy, instruction set and thread count must never change the neighbours."""

import itertools

import numpy as np
import pytest

from nnklcpp import _core
from nnklcpp._runtime.search import nearest

VARIANTS = list(itertools.product(["scan", "tree"], _core.supported_simd(), [1, 2]))


def gaussian(rng, n, dim):
    return rng.normal(size=(n, dim))


def outliers(rng, n, dim):
    rows = gaussian(rng, n, dim)
    for size in (1e4, 1e12, 1e25, 1e60, 1e140):
        rows[rng.integers(n, size=4)] = size * gaussian(rng, 4, dim)
        rows[rng.integers(n), rng.integers(dim)] = size
    return rows


def tight_clusters(rng, n, dim):
    centres, widths = 1e3 * gaussian(rng, 5, dim), np.array([1e-10, 1e-6, 1e-3, 1, 1e-30])
    centres[-1] = 0
    cluster = rng.integers(5, size=n)
    return centres[cluster] + widths[cluster, None] * gaussian(rng, n, dim)


def near_ties(rng, n, dim):
    """Many distances that float32 cannot tell apart."""
    return rng.integers(4, size=(n, dim)) + 1e-9 * gaussian(rng, n, dim)


def exact_ties(rng, n, dim):
    return rng.integers(3, size=(n, dim)).astype(float)


def units(rng, n, dim):
    return (gaussian(rng, n, dim) + 1e5) * np.logspace(-4, 4, dim)


def tiny(rng, n, dim):
    return 1e-100 * gaussian(rng, n, dim)


LAYOUTS = [gaussian, outliers, tight_clusters, near_ties, exact_ties, units, tiny]


def random_metrics(rng, count, dim, decades):
    values = 10.0 ** rng.uniform(-decades, 0, size=(count, dim))
    values[::2] = np.where(np.arange(dim) == 0, 10.0**-decades, 1)  # needles
    values /= values.max(axis=1, keepdims=True)
    return values, np.linalg.qr(rng.normal(size=(count, dim, dim)))[0]


def brute_force(rows, points, k, leave_out, metrics):
    """Sums run in the core's order, so even the last bit must agree."""
    steps = rows[None] - points[:, None]
    if metrics is not None:
        axes = np.sqrt(metrics[0])[:, :, None] * metrics[1]
        steps = sum(axes[:, None, :, j] * steps[:, :, j, None] for j in range(rows.shape[1]))
    squared = sum(steps[..., i] ** 2 for i in range(rows.shape[1]))
    leaving = np.flatnonzero(leave_out >= 0)
    squared[leaving, leave_out[leaving]] = np.inf
    found = np.argsort(squared, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(squared, found, axis=1), found


def assert_exact(rows, points, k, leave_out, metrics):
    expected = brute_force(rows, points, k, leave_out, metrics)
    for strategy, simd, threads in VARIANTS:
        if strategy == "tree" and rows.shape[1] > 16:
            continue
        index = _core.Index(
            rows, euclidean=metrics is None, strategy=strategy, simd=simd, threads=threads
        )
        found = index.nearest(points, k, leave_out=leave_out, threads=threads, metrics=metrics)
        np.testing.assert_array_equal(found[1], expected[1], f"{strategy} {simd} {threads}")
        np.testing.assert_array_equal(found[0], expected[0], f"{strategy} {simd} {threads}")


def queries(rng, sample, count):
    """The searched rows, then points of which half are among them and leave themselves out."""
    rows = sample[count // 2 :]
    inside = np.append(np.abs(rows).max(axis=1).argmax(), rng.integers(len(rows), size=count // 2))
    points = np.vstack([sample[: count // 2], rows[inside]])
    return rows, points, np.append(np.full(count // 2, -1), inside)


@pytest.mark.parametrize("decades", [None, 1, 6, 14])
@pytest.mark.parametrize("dim", [1, 2, 3, 7, 16, 23])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_neighbours_equal_brute_force(layout, dim, decades):
    rng = np.random.default_rng([dim, decades or 0])
    count = 60 if dim < 10 else 12
    rows, points, leave_out = queries(rng, layout(rng, 1300, dim), count)
    metrics = None if decades is None else random_metrics(rng, len(points), dim, decades)
    assert_exact(rows, points, int(rng.choice([1, 2, 5, 20])), leave_out, metrics)


@pytest.mark.parametrize("n", [2, 3, 15, 17, 32, 33, 47, 49, 64, 65, 512, 513, 577, 1025])
def test_awkward_lengths(n):
    rng = np.random.default_rng(n)
    for dim in (2, 5):
        rows = gaussian(rng, n, dim)
        leave_out = np.arange(n)[-9:]
        for k, metrics in itertools.product(
            (1, n - 1), (None, random_metrics(rng, len(leave_out), dim, 2))
        ):
            assert_exact(rows, rows[leave_out], k, leave_out, metrics)


@pytest.mark.parametrize("layout", [gaussian, tight_clusters, exact_ties])
def test_a_deep_tree_built_in_parallel(layout):
    rng = np.random.default_rng(0)
    rows, points, leave_out = queries(rng, layout(rng, 70_000, 2), 10)
    assert_exact(rows, points, 3, leave_out, random_metrics(rng, len(points), 2, 5))


def test_the_strategy_follows_the_shape():
    rng = np.random.default_rng(0)
    assert _core.Index(gaussian(rng, 20_000, 3)).strategy == "tree"
    assert _core.Index(gaussian(rng, 20_000, 30)).strategy == "scan"
    assert _core.Index(gaussian(rng, 50, 3)).strategy == "scan"


def test_nearest_agrees_with_scipy():
    from scipy.spatial import cKDTree

    rows = gaussian(np.random.default_rng(0), 5000, 3)
    distances, expected = cKDTree(rows).query(rows, 4)
    squared, found = nearest(rows, rows, 3, leave_out=np.arange(len(rows)), threads=2)
    np.testing.assert_array_equal(found, expected[:, 1:])
    np.testing.assert_allclose(squared, distances[:, 1:] ** 2, rtol=1e-12)


ROWS = np.arange(12.0).reshape(6, 2)


@pytest.mark.parametrize(
    "call",
    [
        lambda: _core.Index(ROWS[:0]),
        lambda: _core.Index(ROWS[:, :0]),
        lambda: _core.Index(ROWS[0]),
        lambda: _core.Index(ROWS * np.nan),
        lambda: _core.Index(ROWS, simd="mmx"),
        lambda: _core.Index(np.ones((3, 17)), strategy="tree"),
        lambda: _core.Index(ROWS).nearest(ROWS[:, :1], 1),
        lambda: _core.Index(ROWS).nearest(ROWS, 0),
        lambda: _core.Index(ROWS).nearest(ROWS, 7),
        lambda: _core.Index(ROWS).nearest(ROWS, 6, leave_out=np.arange(6)),
        lambda: _core.Index(ROWS).nearest(ROWS, 1, leave_out=np.arange(5)),
        lambda: _core.Index(ROWS, euclidean=False).nearest(ROWS, 1),
        lambda: _core.neighbour_terms(_core.Index(ROWS), _core.Index(ROWS), np.array([6]), 1),
        lambda: _core.neighbour_terms(_core.Index(ROWS), _core.Index(ROWS.T), np.array([0]), 1),
        lambda: _core.neighbour_terms(_core.Index(ROWS), _core.Index(ROWS), np.array([0]), 6),
        lambda: _core.Model.gaussian(np.zeros(1), np.zeros((1, 2)), np.zeros((1, 2, 3))),
    ],
)
def test_the_core_checks_its_arguments(call):
    with pytest.raises(ValueError):
        call()


@pytest.mark.parametrize("dim", [1, 3, 12])
@pytest.mark.parametrize(("strategy", "simd", "threads"), VARIANTS)
def test_weighted_rows_are_ranked_by_volume_over_weight(strategy, simd, threads, dim):
    rng = np.random.default_rng(dim)
    rows, weights = gaussian(rng, 700, dim), rng.lognormal(sigma=2, size=700)
    index = _core.Index(rows, weights=weights, strategy=strategy, simd=simd)
    squared, found = index.nearest(rows[:60], 4, leave_out=np.arange(60), threads=threads)
    expected = np.square(rows[:60, None] - rows).sum(axis=2) / weights ** (2 / dim)
    expected[np.arange(60), np.arange(60)] = np.inf
    np.testing.assert_array_equal(found, expected.argsort(axis=1)[:, :4])
    np.testing.assert_allclose(squared, np.sort(expected, axis=1)[:, :4], rtol=1e-12)
