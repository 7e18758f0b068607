"""Pearson's statistic of the category columns, which neighbours miss when levels are many."""

from typing import Any

import numpy as np

from nnklcpp._runtime.types import Floats, Singles


def level_indicators(codes: Floats) -> Any:
    """A sparse row for each level of each column, marking its nodes; it has unit length."""
    from scipy import sparse

    nodes, parts = np.arange(len(codes)), []
    for column in codes.T:
        _, level_of, counts = np.unique(column, return_inverse=True, return_counts=True)
        marks = sparse.csr_array((counts[level_of] ** -0.5, (level_of, nodes)))
        parts.append(marks[counts > 1])  # a level seen once is no evidence
    return sparse.vstack(parts, format="csr")


def level_contrast(indicators: Any, labels: Singles) -> Floats:
    """For each labelling, the root of Pearson's statistic, up to a common factor."""
    return np.linalg.norm(indicators @ labels.T, axis=0)
