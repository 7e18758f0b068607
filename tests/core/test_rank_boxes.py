"""Boxes on ranks, against a direct count and against what independence implies."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import digamma
from scipy.stats import rankdata

from nnklcpp import _core

ORDERS = [1, 2, 4, 8]


def dense_ranks(values):
    return np.unique(values, return_inverse=True)[1]


def boxes(x, z, categories=(False, False), counts=None, orders=ORDERS):
    counts = np.ones(len(x)) if counts is None else counts
    return _core.box_terms(dense_ranks(x), dense_ranks(z), *categories, counts, None, orders)


def direct_term(x, z, row, k, categories):
    """Grow the box with masks over all the other rows."""
    gaps = [np.delete(np.abs(ranks - ranks[row]), row) for ranks in (rankdata(x), rankdata(z))]
    strips = [gap == 0 for gap in gaps]
    k = min(k, np.ceil((strips[1].sum() if categories[1] else len(x) - 1) / 2))
    if not k:
        return 0.0
    hits = np.sum(strips[0] & strips[1])
    if hits >= k:
        return digamma([hits + 1, len(x), strips[0].sum() + 1, strips[1].sum() + 1]) @ [
            1,
            1,
            -1,
            -1,
        ]
    for step in range(64):
        turn, axis = divmod(step, 1 if categories[1] else 2)
        before = strips[axis].sum()
        strips[axis] = gaps[axis] <= (np.inf if categories[axis] else 1.5 * 2 ** (turn + axis / 2))
        new_hits = np.sum(strips[0] & strips[1]) - hits
        if hits + new_hits >= k:
            break
        hits += new_hits
    added = strips[axis].sum() - before
    mean = (k - hits) * (added + 1) / (new_hits + 1) - 0.5
    mean_log = digamma(k - hits) + digamma(added + 1) - digamma(new_hits + 1)
    log_strip = np.log(before * (before + 2 * mean) + np.exp(2 * mean_log)) / 2
    return digamma(k) + digamma(len(x)) - log_strip - digamma(strips[1 - axis].sum() + 1)


@pytest.mark.parametrize("categories", [(False, False), (False, True), (True, True)])
@pytest.mark.parametrize("steps", [1000, 3])
def test_terms_equal_a_direct_count(categories, steps):
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    x, z = (x * steps).round(), ((x + noise) * (2 if categories[1] else steps)).round()
    expected = [[direct_term(x, z, row, k, categories) for row in range(60)] for k in ORDERS]
    assert_allclose(boxes(x, z, categories), expected, atol=1e-8)


@pytest.mark.parametrize("categories", [(False, False), (False, True), (True, True)])
def test_the_mean_over_all_pairings_is_about_zero(categories):
    x, z = [0, 1, 1, 2, 3, 4, 5], [0, 0, 0, 1, 1, 1, 1] if categories[1] else range(7)
    means = [boxes(x, order, categories, orders=[1, 2]).mean(1) for order in set(permutations(z))]
    assert_allclose(np.mean(means, axis=0), 0, atol=0.02)


def test_counts_equal_repeated_rows():
    rng = np.random.default_rng(1)
    x, z, counts = rng.integers(1, 9, (3, 40))
    repeated = boxes(x.repeat(counts), z.repeat(counts))
    assert_allclose(boxes(x, z, counts=1.0 * counts).repeat(counts, axis=1), repeated)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": [0, 3, 1]}, "out of range"),
        ({"z": [0, 1]}, "wrong shape"),
        ({"counts": [1, 0.5, 1]}, "whole numbers"),
        ({"counts": [1, np.inf, 1]}, "whole numbers"),
        ({"masses": [1.0]}, "wrong shape"),
        ({"orders": [2, 1]}, "ascend"),
        ({"x_is_category": True}, "only if z"),
    ],
)
def test_bad_arguments(changes, message):
    valid = {"x": [0, 1, 2], "z": [0, 1, 2], "counts": [1, 1, 1], "masses": None, "orders": [1]}
    with pytest.raises(ValueError, match=message):
        _core.box_terms(**valid | {"x_is_category": False, "z_is_category": False} | changes)
