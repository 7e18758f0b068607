"""Neighbour votes against brute force, and their estimate against closed forms."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import integrate, stats
from scipy.spatial.distance import cdist

from nnklcpp import _core
from nnklcpp._selection.votes import Votes, to_tiles


def information(column, codes, k):
    tiles = to_tiles(column[:, None].astype(np.float32))
    terms = Votes(codes, k, 1).terms(np.empty((len(codes), 0)), tiles, slice(0, len(codes)))
    return terms[:, 0].mean()


@pytest.mark.parametrize("n_chosen", [0, 1, 4])
@pytest.mark.parametrize("n_values", [3, 1000])
@pytest.mark.parametrize("k", [1, 7, 59])
def test_counts_equal_brute_force(n_chosen, n_values, k):
    rng = np.random.default_rng(0)
    # Whole numbers are exact in float32, and few values make distances tie.
    x = rng.integers(n_values, size=(60, n_chosen + 19)).astype(float)
    chosen, candidates, codes = x[:, :n_chosen], x[:, n_chosen:], rng.integers(3, size=60)
    tiles = to_tiles(candidates.astype(np.float32))
    voters, own_class = _core.count_votes(chosen, tiles, codes, np.arange(60), k, threads=2)
    for column in range(19):
        rows = np.column_stack([chosen, candidates[:, column]])
        squared = cdist(rows, rows, "sqeuclidean") + np.diag(np.full(60, np.inf))
        inside = squared <= np.sort(squared)[:, [k - 1]]
        assert_array_equal(voters[:, column], inside.sum(axis=1))
        assert_array_equal(own_class[:, column], (inside & (codes == codes[:, None])).sum(axis=1))


@pytest.mark.parametrize("simd", _core.supported_simd())
def test_instruction_sets_agree_where_rounding_decides(simd):
    rng = np.random.default_rng(1)
    x = rng.integers(9, size=(200, 34)) / 7
    arguments = x[:, :2], to_tiles(x[:, 2:].astype(np.float32)), rng.integers(2, size=200)
    results = [_core.count_votes(*arguments, np.arange(200), 9, simd=s) for s in (simd, "baseline")]
    assert_array_equal(*results)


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


def test_the_core_checks_shapes():
    chosen, tiles = np.zeros((5, 1)), np.zeros((1, 5, _core.VOTE_TILE), dtype=np.float32)
    codes, rows = np.zeros(5, dtype=np.int64), np.arange(5)
    for arguments in [
        (chosen[:4], tiles, codes, rows, 1),
        (chosen, tiles[:, :, :3], codes, rows, 1),
        (chosen, tiles, codes[:4], rows, 1),
        (chosen, tiles, codes, rows + 1, 1),
        (chosen, tiles, codes, rows, 5),
    ]:
        with pytest.raises(ValueError):
            _core.count_votes(*arguments)
    for sizes in ([2, 2], [1, 4], [7, -2]):
        with pytest.raises(ValueError):
            _core.candidate_information(chosen, np.zeros((3, 5)), np.array(sizes), 1)
