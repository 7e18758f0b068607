"""The votes' estimate of information, against closed forms."""

import itertools

import numpy as np
import pytest
from scipy import integrate, stats

from nnklcpp._tasks.selection.votes import Votes, to_tiles


def information(column, codes, k):
    tiles = to_tiles(column[:, None].astype(np.float32))
    terms = Votes(codes, k, 1).terms(np.empty((len(codes), 0)), tiles, slice(0, len(codes)))
    return terms[:, 0].mean()


def test_the_mean_over_all_labellings_is_zero():
    column = np.array([0.0, 0, 1, 2.5, 3, 7])
    labellings = set(itertools.permutations([0, 0, 1, 1, 1, 2]))
    values = [information(column, np.array(codes), 2) for codes in labellings]
    assert np.std(values) > 0.05
    assert np.mean(values) == pytest.approx(0, abs=1e-12)


def test_two_gaussians_of_unequal_priors():
    codes = (np.arange(3000) % 4 == 0).astype(np.int64)
    column = np.random.default_rng(0).normal(size=3000) + 2 * codes
    entropy, _ = integrate.quad(
        lambda x: -(p := 0.75 * stats.norm.pdf(x) + 0.25 * stats.norm.pdf(x, 2)) * np.log(p), -9, 11
    )
    assert information(column, codes, 30) == pytest.approx(entropy - stats.norm.entropy(), abs=0.03)
