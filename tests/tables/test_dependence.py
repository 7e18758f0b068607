"""Dependent rows are noticed, rows in an order are not, and `block` is resolved."""

import numpy as np
import pytest
from scipy.signal import lfilter

from nnklcpp import _core
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import read_samples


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


def users(rng, count, visits, spread=1.0):
    return rng.normal(0, spread, (count, 3)).repeat(visits, 0) + rng.normal(
        size=(count * visits, 3)
    )


def by_first_column(rng, count, link):
    return by_columns(rng.normal(size=(count, 5)) + link * rng.normal(size=(count, 1)))


def by_class(rng, classes, count):
    key = np.sort(rng.integers(classes, size=count))
    return np.c_[key, rng.normal(size=(classes, 5))[key] + rng.normal(size=(count, 5))]


def with_stretch(rng, rows, values):
    table = rng.normal(size=(1200, 4))
    table[rows, 1] = values
    return table


def dependence(rows, block="auto"):
    options = TableOptions(nan_policy="omit", ignore=False, block=block)
    return read_samples({"x": rows}, options)[0].dependence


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
    "mild": lambda r: ar(r, 0.3, 300, 3),
    "in its spread alone": lambda r: r.normal(size=(1000, 2)) * np.exp(ar(r, 0.95, 1000, 2) / 2),
    "20 users in runs": lambda r: users(r, 20, 50),
    "users who hardly differ": lambda r: users(r, 40, 100, 0.25),
    "a sticky category": lambda r: r.choice(list("abcd"), 200).repeat(r.integers(1, 9, 200)),
}
ORDERED = {
    "sorted": lambda r: following(r, 0.5),
    "nearly the key": lambda r: following(r, 0.01),
    "by size": lambda r: np.array(sorted(r.normal(size=1000), key=abs)),
    "by one of five related columns": lambda r: by_first_column(r, 2000, 5),
    "by a column that is not there": lambda r: by_first_column(r, 1000, 1)[:, 1:],
    "one shifted stretch": lambda r: with_stretch(r, slice(0, 60), r.normal(4, size=60)),
    "one stuck stretch": lambda r: with_stretch(r, slice(500, 620), 0.0),
    "a new level at the end": lambda r: [*r.choice(list("abc"), 3000), *["d"] * 200],
    "by 30 classes": lambda r: by_class(r, 30, 1500),
    "by 3 classes that are not there": lambda r: by_class(r, 3, 600)[:, 1:],
    "within groups": lambda r: by_columns(np.c_[r.integers(30, size=900), r.normal(size=900)]),
    "ratings by every column": lambda r: by_columns(r.integers(5, size=(2000, 5))),
    "classes in turn": lambda r: r.normal(size=900) + np.tile([0, 4, 8], 300),
    "copies in a run": lambda r: r.normal(size=(300, 2)).repeat(3, axis=0),
}


@pytest.mark.parametrize("draw", DEPENDENT.values(), ids=DEPENDENT)
def test_dependence_is_noticed(draw):
    rng = np.random.default_rng(0)
    assert sum(dependence(draw(rng)) is not None for _ in range(10)) >= 9


@pytest.mark.parametrize("draw", ORDERED.values(), ids=ORDERED)
def test_an_order_is_no_dependence(draw):
    rng = np.random.default_rng(0)
    assert sum(dependence(draw(rng)) is not None for _ in range(10)) <= 1


@pytest.mark.parametrize("count", [1, 15, 16, 50, 200])
def test_independent_columns_seldom_pass_the_screen(count):
    tables = np.random.default_rng(0).random((500, count, 6))
    tables[..., 1:] = tables[..., 1:] < [0.01, 0.05, 0.5, 0.98, 1]
    assert not any(_core.dependence_lags(rows).any() for rows in tables)
    assert sum(map(_core.may_depend, tables)) <= 3


@pytest.mark.parametrize(("steps", "count"), [(20_000, 1), (1000, 32)])
def test_auto_finds_the_autocorrelation_time(steps, count):
    rows = np.c_[walkers(np.random.default_rng(0), steps, count), np.arange(steps * count)]
    blocks = dependence(rows).blocks
    assert blocks.period == count
    assert blocks.steps == pytest.approx(1.95 / 0.05, rel=0.3)


def test_a_faint_correlation_counts_for_as_far_as_it_reaches():
    """Runs of 100 rows, whose autocorrelation time is only 9."""
    assert 70 < dependence(users(np.random.default_rng(0), 200, 100, 0.3)).blocks.length < 250


def test_short_chains_keep_their_period():
    rng = np.random.default_rng(0)
    chains = (ar(rng, 0.98, 100, 24, 4).reshape(-1, 4) for _ in range(20))
    assert {dependence(chain).blocks.period for chain in chains} == {24}


def test_independent_rows_have_no_dependence():
    rng = np.random.default_rng(0)
    for rows in (rng.normal(size=(300, 20)), np.ones(40), [1.0, 2.0]):
        assert dependence(rows) is None
    assert dependence(ar(rng, 0.95, 500, 2), block=None) is None


def test_a_number_is_rounded_up_to_whole_steps_and_runs_stay_within_a_chain():
    found = dependence(walkers(np.random.default_rng(0), 500, 8), 20)
    assert found.blocks == (24, 8)
    by_chain = found.units.reshape(500, 8)
    assert (np.diff(by_chain, axis=0) >= 0).all() and (by_chain[-1, :-1] < by_chain[0, 1:]).all()


@pytest.mark.parametrize("block", [0, -1, 2.5, True, "long"])
def test_bad_blocks(block):
    with pytest.raises((TypeError, ValueError), match=f"block must be.*{block}"):
        TableOptions(block=block)
