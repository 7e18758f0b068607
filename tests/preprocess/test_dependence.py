"""Dependent rows are noticed, rows in an order are not, and `block` is resolved."""

import numpy as np
import pytest
from scipy.signal import lfilter

import nnklcpp as nk
from nnklcpp import _core
from nnklcpp._preprocess.dependence import check_block, find_blocks, row_phases, warn_if_dependent
from nnklcpp._tables.reading import read_tables


def ar(rng, memory, *shape):
    noise = rng.normal(size=(shape[0] + 300, *shape[1:]))
    return lfilter([(1 - memory**2) ** 0.5], [1, -memory], noise, axis=0)[300:]


def walkers(rng, steps, count):
    return ar(rng, 0.95, steps, count, 2).reshape(-1, 2)


def metropolis(rng):
    rows = [rng.normal(size=3)]
    for step in 1.4 * rng.normal(size=(1500, 3)):
        now, proposed = rows[-1], rows[-1] + step
        rows.append(proposed if now @ now - proposed @ proposed > -rng.exponential(2) else now)
    return np.array(rows)


def by_columns(rows):
    return rows[np.lexsort(rows.T[::-1])]


def following(rng, noise):
    key = np.sort(rng.normal(size=500))
    return np.c_[key, key + noise * rng.normal(size=500), key**2]


def table(rows):
    return read_tables({"x": rows}, "omit")[0]


DEPENDENT = {
    "short": lambda r: ar(r, 0.95, 150, 1),
    "alternating": lambda r: ar(r, -0.9, 500, 2),
    "2 walkers": lambda r: walkers(r, 200, 2),
    "37 walkers": lambda r: walkers(r, 100, 37),
    "3,000 walkers": lambda r: walkers(r, 6, 3000),
    "with gaps": lambda r: np.where(r.random((3200, 1)) < 0.1, np.nan, walkers(r, 100, 32)),
    "one of 30": lambda r: np.c_[r.normal(size=(500, 29)), ar(r, 0.95, 500)],
    "beside a sorted column": lambda r: np.c_[np.sort(r.random(500)), ar(r, 0.9, 500)],
    "Metropolis": metropolis,
    "a slow flag": lambda r: ar(r, 0.95, 1000, 1) > 0.5,
}
ORDERED = {
    "sorted": lambda r: following(r, 0.5),
    "nearly the key": lambda r: following(r, 0.01),
    "by size": lambda r: np.array(sorted(r.normal(size=1000), key=abs)),
    "20 groups": lambda r: r.normal(size=(1000, 3)) + r.normal(0, 5, (20, 3)).repeat(50, axis=0),
    "within groups": lambda r: by_columns(np.c_[r.integers(30, size=900), r.normal(size=900)]),
    "ratings by every column": lambda r: by_columns(r.integers(5, size=(2000, 5))),
    "classes in turn": lambda r: r.normal(size=900) + np.tile([0, 4, 8], 300),
    "copies in a run": lambda r: r.normal(size=(300, 2)).repeat(3, axis=0),
}


@pytest.mark.parametrize("draw", DEPENDENT.values(), ids=DEPENDENT)
def test_dependence_is_noticed(draw):
    rows = draw(np.random.default_rng(0))
    with pytest.warns(nk.UnreliableEstimateWarning, match="rows of x are autocorrelated.*block="):
        warn_if_dependent([table(rows)])


@pytest.mark.parametrize("draw", ORDERED.values(), ids=ORDERED)
def test_an_order_is_no_dependence(draw, recwarn):
    rng = np.random.default_rng(0)
    warn_if_dependent(table(draw(rng)) for _ in range(10))
    assert not recwarn.list


@pytest.mark.parametrize("count", [1, 15, 16, 50, 200])
def test_independent_columns_raise_no_alarm(count):
    rng = np.random.default_rng(0)
    for rows in rng.random((500, count, 6)):
        rows[:, 1:] = rows[:, 1:] < [0.01, 0.05, 0.5, 0.98, 1]
        assert not _core.dependence_lags(rows).any()


@pytest.mark.parametrize(("steps", "count"), [(20_000, 1), (1000, 32)])
def test_auto_finds_the_autocorrelation_time(steps, count):
    rows = np.c_[walkers(np.random.default_rng(0), steps, count), np.arange(steps * count)]
    blocks = find_blocks(table(rows), "auto")
    assert blocks.period == count
    assert blocks.steps == pytest.approx(1.95 / 0.05, rel=0.3)


def test_short_chains_keep_their_period():
    rng = np.random.default_rng(0)
    chains = (table(ar(rng, 0.98, 100, 24, 4).reshape(-1, 4)) for _ in range(20))
    assert {find_blocks(chain, "auto").period for chain in chains} == {24}


def test_independent_rows_need_no_blocks():
    rng = np.random.default_rng(0)
    for rows in (rng.normal(size=(300, 20)), following(rng, 0.5), np.ones(40), [1.0, 2.0]):
        assert find_blocks(table(rows), "auto") == (1, 1)


def test_a_number_is_rounded_up_to_whole_steps():
    chain = table(walkers(np.random.default_rng(0), 500, 8))
    assert (
        row_phases(find_blocks(chain, 20), chain)[:32].tolist()
        == np.repeat([0, 1, 2, 0], 8).tolist()
    )
    with pytest.warns(nk.UnreliableEstimateWarning, match="even 20 rows apart"):
        warn_if_dependent([chain], 20)


@pytest.mark.parametrize("block", [0, -1, 2.5, True, "long"])
def test_bad_blocks(block):
    with pytest.raises((TypeError, ValueError), match=f"block must be.*{block}"):
        check_block(block)
