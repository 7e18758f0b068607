"""The public description of a subgroup, in the user's own names and values."""

import datetime as dt
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._display import page, wording
from nnklcpp._runtime.archive import plain
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Mask
from nnklcpp._subgroups.rules import Condition, Rule
from nnklcpp._tables.columns import Column
from nnklcpp._tables.convert import describe_faults, read_columns, split_columns
from nnklcpp._tables.tables import listed

_MAX_WORDED_LEVELS = 6
_BOUND_DIGITS = 7  # bounds are round, or else values of the column, which may be float32


class Heading(NamedTuple):
    """A column's name, the labels of its codes if it is a category, and its kind of time.

    `position` is its place in the user's input, if some columns of that were left out.
    """

    name: Hashable
    labels: Sequence[Any] | None = None
    time: str | None = None
    position: int | None = None

    @property
    def title(self) -> str:
        """The name in a sentence, where a bare position would read as a value."""
        return f"column {self.name}" if isinstance(self.name, int) else wording.label(self.name)

    def level(self, code: float) -> Any:
        return None if self.labels is None or math.isnan(code) else self.labels[int(code)]

    def bound(self, value: float) -> Any:
        if self.time is None or math.isinf(value):
            return value
        return wording.to_time(value, self.time)


@public
@dataclass(frozen=True, eq=False)
class Subgroup:
    """A set of rows in which something changed. It prints as a sentence.

    Attributes
    ----------
    conditions : dict
        For each column in the rule, a list of levels or a closed range ``(low, high)``, as in
        ``{"carrier": ["UA"], "age": (55, inf)}``. The level None is a missing value. Without any
        condition, the change is in the whole table.
    column : hashable or None
        The column that changed inside the subgroup, or None if the subgroup's size changed.
    x_share, y_share : float
        The subgroup's share of the new rows, and of the reference's.
    pvalue : float
        It allows for all the rules that might have been reported.
    rule, change : str
        The conditions in words, and what changed, with the values before and after.
    """

    conditions: dict[Hashable, Any]
    column: Hashable | None
    x_share: float
    y_share: float
    pvalue: float
    rule: str
    change: str
    _positions: tuple[int, ...] = field(default=(), repr=False)  # of the columns, for arrays

    def mask(self, table: Any) -> Mask:
        """Which rows of a table lie in the subgroup. Only the rule's columns are read."""
        columns, names = split_columns(table, "table")
        inside = np.ones(len(columns[0]) if len(columns) else 0, bool)
        for position, (name, wanted) in zip(self._positions, self.conditions.items(), strict=True):
            if names is not None and name in names:
                position = names.index(name)
            elif position >= len(columns) or (names is not None and name != position):
                available = list(names or range(len(columns)))
                raise ValueError(
                    f"table lacks the column {name!r} of the rule; it has {listed(available)}"
                )
            matrix, faults = read_columns([columns[position]], (name,))
            if faults:
                raise TypeError(describe_faults(faults, matrix, "table"))
            inside &= _selects(wanted, Column(matrix.rows[:, 0], matrix.levels.get(0)), name)
        return inside

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON. A range is ``{"low": ..., "high": ...}``, with None for an open end."""
        conditions = {
            str(name): [plain(level) for level in wanted]
            if isinstance(wanted, list)
            else {"low": _plain_bound(wanted[0]), "high": _plain_bound(wanted[1])}
            for name, wanted in self.conditions.items()
        }
        return {
            "rule": self.rule,
            "change": self.change,
            "conditions": conditions,
            "column": plain(self.column),
            "x_share": self.x_share,
            "y_share": self.y_share,
            "pvalue": self.pvalue,
        }

    def __repr__(self) -> str:
        if self.column is None or not self.conditions:
            return f"{self.rule}: {self.change}"
        return f"{self.rule} ({wording.percent(self.x_share)} of rows): {self.change}"


def make_subgroup(
    rule: Rule,
    headings: Sequence[Heading],
    *,
    column: int | None,
    x_share: float,
    y_share: float,
    pvalue: float,
    change: str | None = None,
) -> Subgroup:
    """Put a rule into the user's terms. Without `change`, the change of its size is worded."""
    conditions: dict[Hashable, Any] = {}
    for condition in rule.conditions:
        heading = headings[condition.column]
        if condition.levels is None:
            conditions[heading.name] = (heading.bound(condition.low), heading.bound(condition.high))
        else:
            conditions[heading.name] = _levels(condition.levels, heading)
    direction = "down" if x_share < y_share else "up"
    size = f"{wording.percent(x_share)} of rows, {direction} from {wording.percent(y_share)}"
    return Subgroup(
        conditions=conditions,
        column=None if column is None else headings[column].name,
        x_share=float(x_share),
        y_share=float(y_share),
        pvalue=float(pvalue),
        rule=rule_in_words(rule, headings),
        change=change or size,
        _positions=tuple(j if (at := headings[j].position) is None else at for j in rule.columns),
    )


def subgroup_table(subgroups: Sequence[Subgroup]) -> page.Html:
    rows = [
        [s.rule, s.change, wording.percent(s.x_share), wording.pvalue(s.pvalue)] for s in subgroups
    ]
    return page.table(["Subgroup", "What changed", "New rows", "p-value"], rows)


def rule_in_words(rule: Rule, headings: Sequence[Heading]) -> str:
    words = (condition_in_words(part, headings[part.column]) for part in rule.conditions)
    return " and ".join(words) or "all rows"


def condition_in_words(condition: Condition, heading: Heading) -> str:
    if condition.levels is not None:
        levels = _levels(condition.levels, heading)
        if levels == [None]:
            return f"{heading.title} is missing"
        labels = ", ".join(map(wording.label, levels[:_MAX_WORDED_LEVELS]))
        if len(levels) > _MAX_WORDED_LEVELS:
            labels += f" and {len(levels) - _MAX_WORDED_LEVELS} more"
        return (
            f"{heading.title} = {labels}"
            if len(levels) == 1
            else f"{heading.title} in {{{labels}}}"
        )
    low, high, is_closed = _ends_in_words(condition, heading)
    if condition.low == condition.high:
        return f"{heading.title} = {low}"
    if condition.high == math.inf:
        return f"{heading.title} >= {low}"
    upper = f"{heading.title} {'<=' if is_closed else '<'} {high}"
    return upper if condition.low == -math.inf else f"{low} <= {upper}"


def range_in_words(condition: Condition, heading: Heading) -> str:
    """A range without its column's name, as the label of a bar."""
    low, high, is_closed = _ends_in_words(condition, heading)
    if condition.low == -math.inf:
        return "any value" if condition.high == math.inf else f"{'≤' if is_closed else '<'} {high}"
    if condition.high == math.inf:
        return f"≥ {low}"
    return low if condition.low == condition.high else f"{low} to {high}"


def _ends_in_words(condition: Condition, heading: Heading) -> tuple[str, str, bool]:
    """Both ends, and whether the upper one as shown is included."""
    low, high = (wording.number(end, heading.time, _BOUND_DIGITS) for end in condition[1:3])
    # A range may end one float short of a round number.
    rounded = math.nextafter(condition.high, math.inf)
    return low, high, len(repr(rounded)) >= len(repr(condition.high)) - 3


def _levels(codes: tuple[float, ...], heading: Heading) -> list[Any]:
    levels = [heading.level(code) for code in codes]
    return sorted(
        levels, key=lambda level: (0, level) if isinstance(level, int | float) else (1, str(level))
    )


def _selects(wanted: Any, column: Column, name: Hashable) -> Mask:
    """Which of a column's values are among a list of levels, or within a range."""
    if not isinstance(wanted, list):
        if column.labels:
            raise TypeError(
                f"column {name!r} of table holds categories, but the rule has a range for it; "
                "convert it to the type that it had when the subgroup was found"
            )
        low, high = read_columns([np.array([end], object) for end in wanted], None)[0].rows[0]
        return Condition(0, low, high).holds(column.values)
    if column.labels is None:  # levels that are numbers may have lost their category type
        codes = [level for level in wanted if isinstance(level, int | float)]
    else:
        codes = [code for code, label in enumerate(column.labels) if label in wanted]
    missing = [math.nan] * (None in wanted)
    return Condition(0, levels=(*codes, *missing)).holds(column.values)


def _plain_bound(bound: Any) -> Any:
    if isinstance(bound, dt.datetime):
        return bound.isoformat()
    if isinstance(bound, dt.timedelta):
        return bound.total_seconds()
    return bound if math.isfinite(bound) else None
