"""The quick look for ties that lets clean data pass untouched."""

import numpy as np
from numpy.typing import NDArray

from nnklcpp._runtime.types import Floats
from nnklcpp._tables.convert import row_blocks
from nnklcpp._tables.tables import Table

# Two float32 draws from a smooth law are equal with a probability of about 1e-8.
_CHANCE_OF_TIE = 1e-6
_HASHED_VALUES = 1 << 16
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio: odd, with mixed bits


def exceeds_chance(tied_pairs: int, n_rows: int) -> bool:
    """Whether a column has more ties than finite precision explains."""
    pairs = n_rows * (n_rows - 1) / 2
    return tied_pairs > _CHANCE_OF_TIE * pairs + min(2, pairs / 1000)


def tied_columns(table: Table) -> list[int]:
    """The columns with more ties than finite precision explains."""
    tied_pairs = table.summary.scan.tied_pairs.tolist()
    n_rows = len(table.rows)
    return [j for j, pairs in enumerate(tied_pairs) if pairs and exceeds_chance(pairs, n_rows)]


def has_identical_rows(tables: list[Table]) -> bool:
    """Whether any two rows are equal, within a table or between two."""
    if not _has_repeats(np.concatenate([table.summary.scan.first_column for table in tables])):
        return False
    return _has_repeats(np.concatenate([hash_rows(table.rows) for table in tables]))


def hash_rows(rows: Floats) -> NDArray[np.uint64]:
    """A 64-bit key for each row.

    Among ten million rows, two different ones share a key with a probability of 3e-6. They would
    then count as copies of one record, which moves an estimate by one row's worth.
    """
    keys = np.zeros(len(rows), dtype=np.uint64)
    for block in row_blocks(rows, max(_HASHED_VALUES, 256 * rows.shape[1])):
        key = keys[block]
        for bits in (rows[block] + 0.0).view(np.uint64).T:  # adding zero turns -0.0 into 0.0
            key ^= bits
            for _ in range(2):
                key ^= key >> np.uint64(32)
                key *= _MULTIPLIER
    return keys


def _has_repeats(values: np.ndarray) -> bool:
    values.sort()
    return bool(np.count_nonzero(values[1:] == values[:-1]))
