"""Tables for the tests of the layers above their reading."""

from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import read_samples


def read_tables(samples, nan_policy="raise"):
    """With every column, and with rows that count as independent."""
    return read_samples(samples, TableOptions(nan_policy=nan_policy, ignore=False, block=None))
