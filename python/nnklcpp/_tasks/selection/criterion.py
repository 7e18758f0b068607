"""What every method is given, and what it must answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from nnklcpp._preprocess.records import group_rows
from nnklcpp._preprocess.screen import has_identical_rows
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Indices, Seed
from nnklcpp._tables.tables import Table


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows sorted by class, each one's class number, and the classes' labels."""

    table: Table
    codes: Indices
    names: list[Hashable]

    @property
    def sizes(self) -> Indices:
        return np.bincount(self.codes)

    @property
    def classes(self) -> list[slice]:
        """Where each class's rows lie."""
        ends = np.cumsum(self.sizes).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    def without_copies(self, min_rows: int, rng: Seed) -> "Labelled":
        """One row of each record, whose copies would be each other's nearest neighbours.

        Where their labels differ, the row is drawn at random, and its label is then a fair one.
        """
        if not has_identical_rows([self.table]):
            return self
        grouping = group_rows(self.table.rows, self.sizes.tolist(), min_rows)
        ids = np.concatenate(
            [np.append(r.ids, grouping.atoms)[r.position] for r in grouping.samples]
        )
        keep = np.isin(ids, grouping.atoms)  # an atom's rows are no copies
        order = make_generator(rng).permutation(len(ids))
        keep[order[np.unique(ids[order], return_index=True)[1]]] = True
        if np.bincount(self.codes, keep).min() < min_rows:
            return self
        return Labelled(self.table.subset(keep), self.codes[keep], self.names)


class Criterion(ABC):
    """One run of a method. `report` takes the share of the present step that is done."""

    # If so, a column that the chosen ones determine adds nothing, and is never offered.
    scores_sets: ClassVar[bool] = True

    def __init__(self, data: Labelled, settings: Settings, report: Callable[[float], None]) -> None:
        self.data, self.settings, self._report = data, settings, report
        self.diagnostics: dict[str, Any] = {}
        self.prepare()

    @abstractmethod
    def prepare(self) -> None:
        """Do the work that all steps share."""

    @abstractmethod
    def choose(self, chosen: list[int], offered: Indices) -> tuple[int, float]:
        """The next column and its score. `chosen` holds the earlier answers."""

    def warn_about(self, chosen: list[int]) -> None:  # noqa: B027
        """Give any warnings that the final choice calls for."""

    def chunks(self, count: int, seconds_each: float) -> Iterator[slice]:
        """The short pieces of one step's work."""
        for chunk in chunks(count, self.settings.threads, seconds_each):
            yield chunk
            self._report(chunk.stop / count)

    def merge_copies(self) -> None:
        """Leave copies of a record out of `data`."""
        n_rows = len(self.data.codes)
        min_rows = min(self.settings.min_rows, int(self.data.sizes.min()))
        self.data = self.data.without_copies(min_rows, self.settings.rng)
        self.diagnostics["merged_copies"] = n_rows - len(self.data.codes)
