"""Groups of columns that depend on each other."""

import numpy as np

from nnklcpp._runtime.types import Mask


def linked_groups(is_linked: Mask) -> list[list[int]]:
    """The connected components. SciPy's spends longer on checking so small a graph than we do."""
    reaches = is_linked | is_linked.T | np.eye(len(is_linked), dtype=bool)
    for _ in range(len(reaches).bit_length()):
        reaches = reaches @ reaches
    groups: dict[int, list[int]] = {}
    for member, reached in enumerate(reaches):
        groups.setdefault(int(reached.argmax()), []).append(member)
    return list(groups.values())
