"""The events whose shares are watched, in one column or in two.

Rows of the reference itself are `held_out`: their own counts are first taken from the reference's,
so that they are judged as a new batch would be.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._runtime.lazy import lazy
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tables.columns import DATES, DURATIONS, ZONED_DATES
from nnklcpp._tasks.drift.limits import Tally, deviation
from nnklcpp._tasks.drift.schema import CATEGORIES, Batch

_QUANTILES = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
_MOST_BINS, _ROWS_PER_CELL = 32, 30
_CANDIDATES, _PARTNERS = 20, 3  # for each column


class Check(NamedTuple):
    """A kind of event.

    `slack` is the deviation that seasons and timetables bring about, which the batches of one
    period cannot show. It is largest for combinations, which are the finest description.
    """

    reason: str
    slack: float
    two_sided: bool = False


MISSING = Check("more missing", 0.3, two_sided=True)
MISSING_ALONE = Check("more missing", 0.5)
NEW_LEVEL = Check("new level", 0.5)
OUT_OF_RANGE = Check("out of range", 0.5)
PILED = Check("repeated value", 0.5)
FRACTIONAL = Check("shifted", 0.5)
SHIFTED = Check("shifted", 0.3, two_sided=True)
COMBINATION = Check("relation to other columns changed", 0.65)
CONCORDANCE = Check("relation to other columns changed", 0.15)
TAILS = Check("relation to other columns changed", 0.5)
UNUSUAL = Check("unusual rows", 0.3)


class Event(NamedTuple):
    """The `rows` of a batch of which `what` is true, out of `total` that could be judged."""

    check: Check
    columns: tuple[int, ...]  # one, two, or -1 for whole rows
    what: str
    rows: Mask
    total: int


def tally(events: list[Event]) -> Tally:
    return Tally(
        np.array([event.total and np.count_nonzero(event.rows) for event in events], float),
        np.array([event.total for event in events], float),
        np.array([event.check.two_sided for event in events]),
        np.array([event.check.slack for event in events]),
    )


@dataclass(frozen=True, eq=False)
class Margin:
    """One column of the reference: its distinct values in order, and their counts."""

    kind: str | None
    values: Floats
    counts: Indices

    @lazy
    def below(self) -> Indices:
        """How many rows precede each value, and how many there are in all."""
        return np.concatenate([[0], np.cumsum(self.counts)])

    @lazy
    def common(self) -> Floats:
        """The most frequent values."""
        leading = np.argsort(-self.counts, kind="stable")[: _MOST_BINS - 1]
        return self.values[leading[self.counts[leading] >= max(self.below[-1] / 200, 5)]]

    @lazy
    def is_whole(self) -> bool:
        return not (self.values % 1).any()

    @lazy
    def cuts(self) -> Floats:
        return self.quantiles(_QUANTILES)

    @lazy
    def edges(self) -> Floats:
        count = int(np.clip(np.sqrt(self.below[-1] / _ROWS_PER_CELL), 2, _MOST_BINS))
        return self.quantiles(np.arange(1, count) / count)

    def quantiles(self, shares: Any) -> Floats:
        """Distinct ones, which each have some rows above them."""
        at = np.searchsorted(self.below[1:], np.multiply(shares, self.below[-1]))
        return self.values[np.unique(at.clip(max=max(len(self.values) - 2, 0)))]

    @property
    def is_graded(self) -> bool:
        """Whether there are so many values that a median moves smoothly."""
        return self.kind != CATEGORIES and len(self.cuts) >= len(_QUANTILES) - 1

    def bins(self, values: Floats) -> Indices:
        """Quantile ranges, or the common levels and the rest, below `_MOST_BINS`; -1 for NaN."""
        if self.kind == CATEGORIES:
            bins = (values[:, None] == self.common) @ np.arange(1, len(self.common) + 1)
        else:
            bins = np.searchsorted(self.edges, values)
        return np.where(np.isnan(values), -1, bins)

    def snapped(self, values: Floats) -> Floats:
        """Values within the rounding of float32 from one of the reference's become that one."""
        slack = np.minimum(
            2e-7 * np.abs(values), 1e-4 * self.values[-1] - 1e-4 * self.values[0] or np.inf
        )
        near = self.values[
            np.searchsorted(self.values, values - slack).clip(max=len(self.values) - 1)
        ]
        return np.where(np.abs(near - values) <= slack, near, values)


class Profile(NamedTuple):
    """What the events need of the reference."""

    margins: list[Margin]
    companions: Indices  # for each column, the one most often missing with it, or -1
    pairs: Indices  # (P, 2)
    tables: Indices  # (P, bins, bins): each pair's counts

    def events(self, batch: Batch, held_out: bool) -> Iterator[Event]:
        """The same events in the same order for every batch."""
        missing, sound = np.isnan(batch.rows), {}
        for j, margin in enumerate(self.margins):
            total = 0 if j in batch.faults else len(missing)
            yield Event(MISSING, (j,), "are missing", missing[:, j], total)
            if (k := self.companions[j]) >= 0:
                what = f"are missing where {batch.names[k]!r} is not"
                yield Event(MISSING_ALONE, (j,), what, missing[:, j] & ~missing[:, k], total)
            if margin.kind is not None:
                values = margin.snapped(batch.rows[:, j])
                faults = list(_fault_events(j, margin, values, batch.labels[j], held_out))
                yield from faults
                for what, rows in _law(margin, values, batch.labels[j]):
                    yield Event(SHIFTED, (j,), what, rows, faults[0].total)
                # A faulty cell is its own column's affair, and says nothing about relations.
                sound[j] = np.where(np.any([e.rows for e in faults], axis=0), np.nan, values)
        yield from self._pair_events(sound, batch.names, held_out)

    def _pair_events(
        self, columns: dict[int, Floats], names: list[Any], held_out: bool
    ) -> Iterator[Event]:
        bins = {j: self.margins[j].bins(values) for j, values in columns.items()}
        # The batch's own medians, so that a shift does not pass for a new relation.
        sides = {j: _side(values) for j, values in columns.items() if self.margins[j].is_graded}
        for (j, k), table in zip(self.pairs.tolist(), self.tables, strict=True):
            both, pair = (bins[j] >= 0) & (bins[k] >= 0), f"{names[j]!r} and {names[k]!r}"
            if held_out:
                table = table - _cross_table(bins[j], bins[k])
            rare = (table < _independent(table) / 2)[bins[j], bins[k]] & both
            yield Event(
                COMBINATION, (j, k), f"have a rare combination of {pair}", rare, int(both.sum())
            )
            if j in sides and k in sides:
                product = sides[j] * sides[k]
                for check, least, among in (
                    (CONCORDANCE, 1, ""),
                    (TAILS, 2, " that are high in either"),
                ):
                    judged = np.abs(product) >= least
                    for sign, side in ((1, "the same side"), (-1, "opposite sides")):
                        what = f"{among} have {pair} on {side} of their medians".lstrip()
                        yield Event(check, (j, k), what, sign * product >= least, int(judged.sum()))


def fit_profile(rows: Floats, kinds: list[str | None], some: Indices) -> Profile:
    """Count the reference's values. Columns are paired by how they go together in `some` rows."""
    missing = np.isnan(rows)
    margins = [
        Margin(kind, *np.unique(rows[~missing[:, j] & (kind is not None), j], return_counts=True))
        for j, kind in enumerate(kinds)
    ]
    gaps = missing[missing.any(axis=1)].astype(np.float32)
    together = gaps.T @ gaps
    n_missing = together.diagonal().copy()
    np.fill_diagonal(together, 0)
    companions = np.where(together.max(axis=1) > n_missing / 2, together.argmax(axis=1), -1)

    varied = [j for j, margin in enumerate(margins) if len(margin.values) > 1]
    bins = {j: margins[j].bins(rows[:, j]) for j in varied}
    chosen = _related(np.array([own[some] for own in bins.values()])) if len(bins) > 1 else []
    pairs = np.array([(varied[a], varied[b]) for a, b in chosen], np.int64).reshape(-1, 2)
    tables = np.array([_cross_table(bins[j], bins[k]) for j, k in pairs], np.int64)
    return Profile(margins, companions, pairs, tables)


def _fault_events(
    j: int, margin: Margin, values: Floats, labels: list[Any], held_out: bool
) -> Iterator[Event]:
    """Values that the reference lacks, or holds far less often."""
    distinct, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    counts[np.isnan(distinct)] = 0
    total, own = int(counts.sum()), counts * held_out
    below = margin.below[np.searchsorted(margin.values, distinct)] - np.cumsum(own) + own
    up_to = margin.below[np.searchsorted(margin.values, distinct, "right")] - np.cumsum(own)
    size = margin.below[-1] - own.sum()

    def event(check: Check, what: str, chosen: Mask) -> Event:
        chosen = chosen & (counts > 0)
        if chosen.any():
            example = _shown(margin, distinct[np.argmax(counts * chosen)], labels)
            what = f"{what}, such as {example}"
        return Event(check, (j,), what, chosen[inverse], total)

    if margin.kind == CATEGORIES:
        yield event(NEW_LEVEL, "have a level that the reference lacks", below == up_to)
    else:
        ends = " to ".join(_shown(margin, end, labels) for end in margin.values[[0, -1]])
        yield event(OUT_OF_RANGE, f"lie outside {ends}", (up_to == 0) | (below == size))
        if margin.is_whole:
            yield event(
                FRACTIONAL, "are not whole numbers", np.abs(distinct - distinct.round()) > 1e-6
            )
    share, usual = counts / max(total, 1), (up_to - below + 1) / (size + 2)
    piled = (share > 2.5 * usual) & (share > usual + 0.04)
    if piled.any():
        piled &= deviation(share, usual) > 4.5 * np.sqrt(1 / total + 1 / max(size, 1))
    yield event(PILED, "repeat a value that is otherwise rarer", piled)


def _law(margin: Margin, values: Floats, labels: list[Any]) -> Iterator[tuple[str, Mask]]:
    """The sets of rows whose shares describe a column's law."""
    if margin.kind == CATEGORIES:
        for level in margin.common:
            yield f"are {_shown(margin, level, labels)}", values == level
        return
    cuts, shown = margin.cuts, [_shown(margin, cut, labels) for cut in margin.cuts]
    for cut, text in zip(cuts, shown, strict=True):
        yield f"are above {text}", values > cut
    if len(cuts) > 3:  # a change of spread shows best in both tails together
        yield f"are above {shown[1]}, up to {shown[-2]}", (cuts[1] < values) & (values <= cuts[-2])


def _side(values: Floats) -> Floats:
    """-1 below the median, 1 above it and 2 in the top tenth; 0 at the median, and for NaN."""
    present = values[~np.isnan(values)]
    median, high = np.quantile(present, [0.5, 0.9], method="lower") if len(present) else (0, 0)
    return (values > median) * 1.0 + (values > high) - (values < median)


def _shown(margin: Margin, value: float, labels: list[Any]) -> str:
    if margin.kind == CATEGORIES:
        return f"{labels[int(value)]!r:.60}"
    if margin.kind in (DATES, ZONED_DATES):
        return str(np.datetime64(int(value), "s"))
    return f"{value:.6g} s" if margin.kind == DURATIONS else f"{value:.6g}"


def _related(bins: Indices) -> list[tuple[int, int]]:
    """Each column with those that tell most about it; all pairs if there are few."""
    centred = bins - bins.mean(axis=1, keepdims=True)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-9)
    pairs: set[tuple[int, int]] = set()
    for j, likeness in enumerate(np.abs(centred @ centred.T)):
        others = [k for k in np.argsort(-likeness)[: _CANDIDATES + 1].tolist() if k != j]
        others.sort(key=lambda k: -_dependence(_cross_table(bins[j], bins[k])))
        pairs |= {(min(j, k), max(j, k)) for k in others[: max(_PARTNERS, 60 // len(bins))]}
    return sorted(pairs)


def _dependence(table: Indices) -> float:
    """The G statistic, less what chance gives."""
    filled = table > 0
    statistic = 2 * table[filled] @ np.log(table[filled] / _independent(table)[filled])
    return float(statistic - (filled.any(axis=0).sum() - 1) * (filled.any(axis=1).sum() - 1))


def _independent(table: Indices) -> Floats:
    return np.outer(table.sum(axis=1), table.sum(axis=0) / max(table.sum(), 1))


def _cross_table(one: Indices, two: Indices) -> Indices:
    cells = (one * _MOST_BINS + two)[(one >= 0) & (two >= 0)]
    return np.bincount(cells, minlength=_MOST_BINS**2).reshape(_MOST_BINS, _MOST_BINS)
