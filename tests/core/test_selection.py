"""The votes for candidate columns, against brute force."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from nnklcpp import _core
from nnklcpp._tasks.selection.votes import to_tiles


@pytest.mark.parametrize("n_chosen", [0, 1, 4])
@pytest.mark.parametrize("n_values", [3, 1000])
@pytest.mark.parametrize("k", [1, 7, 59])
@pytest.mark.parametrize("units", [None, np.arange(60) % 7, np.zeros(60, int)])
def test_counts_equal_brute_force(n_chosen, n_values, k, units):
    rng = np.random.default_rng(0)
    # Whole numbers are exact in float32, and few values make distances tie.
    x = rng.integers(n_values, size=(60, n_chosen + 19)).astype(float)
    chosen, candidates, codes = x[:, :n_chosen], x[:, n_chosen:], rng.integers(3, size=60)
    tiles = to_tiles(candidates.astype(np.float32))
    voters, own_class = _core.count_votes(
        chosen, tiles, codes, np.arange(60), k, units=units, threads=2
    )
    may_vote = ~np.eye(60, dtype=bool) if units is None else units != units[:, None]
    for column in range(19):
        rows = np.column_stack([chosen, candidates[:, column]])
        squared = np.where(may_vote, cdist(rows, rows, "sqeuclidean"), np.inf)
        inside = may_vote & (squared <= np.sort(squared)[:, [k - 1]])
        assert_array_equal(voters[:, column], inside.sum(axis=1))
        assert_array_equal(own_class[:, column], (inside & (codes == codes[:, None])).sum(axis=1))


@pytest.mark.parametrize("simd", _core.supported_simd())
def test_instruction_sets_agree_where_rounding_decides(simd):
    rng = np.random.default_rng(1)
    x = rng.integers(9, size=(200, 34)) / 7
    arguments = x[:, :2], to_tiles(x[:, 2:].astype(np.float32)), rng.integers(2, size=200)
    results = [_core.count_votes(*arguments, np.arange(200), 9, simd=s) for s in (simd, "baseline")]
    assert_array_equal(*results)


@pytest.mark.parametrize(
    "changes",
    [
        {"chosen": np.zeros((4, 1))},
        {"chosen": np.zeros(5)},
        {"candidates": np.zeros((1, 5, 3))},
        {"candidates": np.zeros((5, _core.VOTE_TILE))},
        {"classes": np.zeros(4)},
        {"units": np.zeros(4, int)},
        {"rows": [5]},
        {"rows": [-1]},
        {"k": 0},
        {"k": 5},
    ],
)
def test_count_votes_refuses(changes):
    tiles = np.zeros((1, 5, _core.VOTE_TILE))
    sound = dict(chosen=np.zeros((5, 1)), candidates=tiles, classes=np.zeros(5), rows=[4], k=4)
    assert_array_equal(_core.count_votes(**sound), 4)
    with pytest.raises(ValueError, match=r"shape|range|k must"):
        _core.count_votes(**sound | changes)
