"""The core's one pass over the samples, which finds their ranges, ties and rounding noise."""

from dataclasses import replace

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.tables import Table

# A 64-bit key for each row. Two of ten million different rows share one with a chance of 3e-6.
hash_rows = _core.hash_rows


def scan_tables(tables: list[Table], threads: int = 1) -> tuple[list[Table], _core.SampleScan]:
    """The tables, in which values that differ by rounding noise are now equal, and their scan."""
    scan = _core.scan([table.rows for table in tables], threads)
    if (merged := scan.merged) is None:
        return tables, scan
    parts = split_like(merged.reshape(-1, tables[0].rows.shape[1]), tables)
    return [replace(table, rows=rows) for table, rows in zip(tables, parts, strict=True)], scan


def merge_noise(tables: list[Table]) -> list[Table]:
    """Make 0.1 + 0.2 equal to 0.3, and to its float32, whichever tables hold them."""
    return scan_tables(tables)[0]


def tied_columns(table: Table) -> list[int]:
    """The columns with more ties than finite precision explains."""
    return _core.scan([table.rows]).tied


def has_identical_rows(tables: list[Table]) -> bool:
    """Whether any two rows are equal, within a table or between two."""
    return scan_tables(tables)[1].first_identical is not None


def ranges(scan: _core.SampleScan, tables: list[Table]) -> tuple[Floats, Floats]:
    """The lowest and the highest values, shaped (tables, columns)."""
    return scan.low.reshape(len(tables), -1), scan.high.reshape(len(tables), -1)


def split_like(pooled: np.ndarray, tables: list[Table]) -> list[np.ndarray]:
    """Each table's part of an array with an entry for each of their rows."""
    parts, start = [], 0
    for table in tables:
        parts.append(pooled[start : (start := start + len(table.rows))])
    return parts
