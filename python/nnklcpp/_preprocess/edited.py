"""Find records that are in both samples with some of their columns changed.

Such a row's nearest neighbour is often its own other version, which drags an estimate far below
zero. The sign is that the samples share values of some *key* columns more often than the rows of
one sample do.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from nnklcpp._preprocess.screen import hash_rows
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.tables import Table

Keys = NDArray[np.uint64]

_MIN_COLUMNS = 3  # one shared value does not show that two rows are one record
_MIN_PAIRS, _MIN_SHARE = 10, 0.02
_OVER_CHANCE = 4
# The search is worth its time only this far below zero: in nats, and over the root of the rows.
_SUSPECT_NATS, _SUSPECT_NOISE = 0.05, 3.0


def may_be_edited(x: Table, y: Table, estimate: float) -> bool:
    """A quick screen: the estimate is well below zero, and some value occurs twice."""
    if not -estimate > max(_SUSPECT_NATS, _SUSPECT_NOISE / len(x.rows) ** 0.5):
        return False
    values = np.concatenate([x.rows, y.rows], axis=None)
    values.sort()
    return bool((values[1:] == values[:-1]).any())


def warn_if_edited(tables: list[Table], estimate: float) -> None:
    """Explain an estimate that is well below zero, if edited records are the cause."""
    x, y = tables
    if may_be_edited(x, y, estimate) and edited_records(x, y) is not None:
        warn(
            f"{x.argument} and {y.argument} hold the same records with some columns changed, "
            "which makes the estimate too low; pass different records in each, or use "
            "compare_columns, which allows for this"
        )


def independent_pairs(tables: list[Table], min_rows: int) -> list[list[Table]]:
    """The tables; or, if they hold versions of the same records, each half against the other."""
    x, y = tables
    if (keys := edited_records(x, y)) is None:
        return [tables]
    # Halved in order of appearance, so that the halves do not depend on the columns' units.
    _, first, record = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    x_side, y_side = np.split(first.argsort().argsort()[record] % 2, [len(x.rows)])
    pairs = [[x.subset(x_side == side), y.subset(y_side != side)] for side in (0, 1)]
    return pairs if all(len(t.rows) >= min_rows for pair in pairs for t in pair) else [tables]


def edited_records(x: Table, y: Table) -> list[Keys] | None:
    """For each table's rows, a key that versions of one record share; None if there are none."""
    if x.rows.shape[1] < _MIN_COLUMNS:
        return None
    pooled, n = np.vstack([x.rows, y.rows]), len(x.rows)
    whole = hash_rows(pooled)
    own = np.unique(whole[:n], return_index=True)[1]
    other = n + np.unique(whole[n:], return_index=True)[1]
    duplicates = _pairs(whole[np.append(own, other)])
    best, most = None, max(_MIN_PAIRS, _MIN_SHARE * min(len(own), len(other)))
    for keys in _candidate_keys(pooled, n):
        within = _pairs(keys[own]) + _pairs(keys[other])
        between = _pairs(keys[np.append(own, other)]) - within - duplicates
        chance = (within + 1) * 2 * len(own) * len(other) / (len(own) ** 2 + len(other) ** 2)
        # An earlier key has more columns, so a later one must do clearly better.
        if between > _OVER_CHANCE * chance and between - chance > most:
            best, most = keys, 1.2 * (between - chance)
    return None if best is None else np.split(best, [n])


def _candidate_keys(pooled: Floats, n: int) -> Iterator[Keys]:
    """Hashes of all columns but one, of those that agree row by row, and of each adjacent pair."""
    dim = pooled.shape[1]
    hashes = np.array([hash_rows(pooled[:, [j]]) * np.uint64(2 * j + 1) for j in range(dim)])
    total = hashes.sum(axis=0)
    yield from (total - own for own in hashes)
    if len(pooled) == 2 * n:
        agree = np.mean(pooled[:n] == pooled[n:], axis=0) > 0.9
        if np.count_nonzero(agree) > 1:
            yield hashes[agree].sum(axis=0)
    yield from (hashes[j - 1] + hashes[j] for j in range(dim))


def _pairs(keys: Keys) -> int:
    counts = np.unique(keys, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2
