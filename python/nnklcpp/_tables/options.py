"""The options that say how tables are read. They mean the same in every function."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnklcpp._runtime.options import check_choice, check_integer, check_seed
from nnklcpp._runtime.types import Seed
from nnklcpp._tables.dependence import Block

NAN_POLICIES = ("raise", "omit", "category")
MAX_ROWS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """As the user gave them; see `kl_divergence`. `rng` and `progress` serve `max_rows`."""

    nan_policy: str = "raise"
    ignore: Any = None
    weights: Any = None
    counts: Any = None
    groups: Any = None
    block: Block = "auto"
    max_rows: int | None = MAX_ROWS
    rng: Seed = 0
    progress: bool = False
    answers_by_column: bool = False  # The caller's result has a place for identifiers too.

    def __post_init__(self) -> None:
        check_choice(self.nan_policy, "nan_policy", NAN_POLICIES)
        check_seed(self.rng)
        if isinstance(self.block, str):
            if self.block != "auto":
                raise ValueError(
                    f'block must be a positive integer, "auto" or None; got {self.block!r}'
                )
        elif self.block is not None:
            check_integer(self.block, "block")
            if self.groups is not None or self.counts is not None:
                other = "counts" if self.groups is None else "groups"
                raise ValueError(
                    f"block={self.block} is for rows in time order, and {other} for rows in any "
                    "order; pass only one of them"
                )
        if self.max_rows is not None:
            check_integer(self.max_rows, "max_rows")
        if self.weights is not None and self.counts is not None:
            raise ValueError(
                "weights say how much a row counts, and counts how many observations it stands "
                "for; pass only one of them"
            )

    @property
    def ignored(self) -> list[Hashable]:
        """The names, or positions, in `ignore`."""
        return [] if self.ignore is False else listed_names(self.ignore)

    @property
    def keeps_identifiers(self) -> bool:
        """Whether every column stays, even those that only identify rows."""
        return self.ignore is False or self.answers_by_column


def listed_names(names: Any) -> list[Hashable]:
    """None, one column's name or a collection of names, as a list."""
    if names is None:
        return []
    if isinstance(names, str | bytes) or not np.iterable(names):
        return [names]
    return list(names)
