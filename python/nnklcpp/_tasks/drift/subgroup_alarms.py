"""From the checks of subgroups to the few subgroups that are worth naming.

One fault sets off many checks: those of overlapping rules, and those of every column that is
predicted from the faulty one. The rule that fits best is named, and the alarms that it explains are
passed over.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from nnklcpp._display.wording import change, percent, share_change
from nnklcpp._runtime.anonymity import FEWEST_SHARING_ROWS
from nnklcpp._runtime.lazy import lazy
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._subgroups.rules import Rule
from nnklcpp._subgroups.subgroup import Heading, Subgroup, make_subgroup
from nnklcpp._tasks.drift.baseline import Baseline
from nnklcpp._tasks.drift.checks import rounded
from nnklcpp._tasks.drift.limits import CheckLimits, ShareCounts, deviation
from nnklcpp._tasks.drift.margins import QUANTILE_LEVELS, ValueCounts
from nnklcpp._tasks.drift.profile import BatchSummary
from nnklcpp._tasks.drift.schema import CATEGORIES
from nnklcpp._tasks.drift.subgroups import SubgroupWatch, headings_of

_MOST_NAMED = 3
_MOST_EXAMINED = 100
_EXPLAINED = 1 / 3  # an alarm is, if so many of its rows lie in subgroups that are named already
# A fault of a whole column touches subgroups unevenly. Beside one, a subgroup is named only if its
# share, or that of an event in it, is off by this factor, and the event hits half of its rows.
_SHARP = 5.0
# Where batches differ beyond sampling, a season may move a subgroup by this part of its column's
# middle 80%, which is 0.8 standard deviations, or by this part of its own values.
_SEASONAL_GAP = 0.3
_SEASONAL_PART = 0.3
_SIZE = 0  # the place of a rule's size among its checks, before its events


class SubgroupAlarm(NamedTuple):
    subgroup: Subgroup
    score: float
    columns: tuple[int, ...]  # to blame: the one that changed, or for a size those of the rule
    rule: Rule
    event: int | None  # None for a size

    @property
    def reason(self) -> str:
        subgroup = self.subgroup
        if self.event is None:
            return f"subgroup {subgroup.rule}: {subgroup.change}"
        where = f"where {subgroup.rule} ({percent(subgroup.x_share)} of rows)"
        return f"column {subgroup.column!r}: {where}: {subgroup.change}"

    def rows(self, watch: SubgroupWatch, values: Floats) -> Mask:
        """Which rows are at fault."""
        inputs = watch.inputs(values)
        inside = self.rule.holds(inputs)
        if self.event is None:
            return inside & (self.subgroup.x_share > self.subgroup.y_share)
        return inside & watch.events(values, inputs)[:, self.event]


@dataclass(frozen=True, eq=False)
class SubgroupJudge:
    """The checks of one batch's subgroups. Its arrays have the shape (rules, 1 + events)."""

    baseline: Baseline
    watch: SubgroupWatch
    limits: CheckLimits
    summary: BatchSummary

    def alarms(self, faulty_columns: list[int]) -> list[SubgroupAlarm]:
        """The strongest first. `faulty_columns` alarm as a whole."""
        is_candidate = self._scores > 1
        if not is_candidate.any():
            return []
        fit, is_sharp = self._fit()
        has_grown = self._by_rule(self._counts.shares > self.limits.usual)[:, _SIZE]
        for j in faulty_columns:
            is_candidate &= is_sharp
            if (
                self.baseline.schema.kinds[j] != CATEGORIES
            ):  # its ranges no longer select the same rows
                is_candidate[self.watch.catalog.uses(j)] = False
            is_candidate[self.watch.catalog.uses(j) & has_grown, _SIZE] = False  # with its level
        candidates = np.argwhere(is_candidate)[np.argsort(-fit[is_candidate], kind="stable")]
        named: list[SubgroupAlarm] = []
        covered = np.zeros(len(self._sample), bool)
        for position, check in candidates[:_MOST_EXAMINED].tolist():
            rule = self.watch.catalog.rule(position)
            inside = rule.holds(self._sample)
            if check == _SIZE:  # rows that have vanished cannot show an overlap
                is_new = all(_are_disjoint(rule, earlier.rule) for earlier in named)
            else:
                at_fault = inside & self._events[:, check - 1]
                is_new = not named or covered[at_fault].sum() < _EXPLAINED * at_fault.sum()
            if not is_new:
                continue
            check = self._cause(position, check, inside)
            if self._is_large(check, inside):
                named.append(self._alarm(position, check, inside))
                covered |= inside
            if len(named) == _MOST_NAMED:
                break
        return named

    @lazy
    def _counts(self) -> ShareCounts:
        return self.watch.share_counts(self.summary.subgroups)

    @lazy
    def _scores(self) -> Floats:
        return self._by_rule(self.limits.scores(self._counts))

    @lazy
    def _sample(self) -> Floats:
        return self.watch.inputs(self.summary.distinct.rows)

    @lazy
    def _events(self) -> Mask:
        return self.watch.events(self.summary.distinct.rows, self._sample)

    def _by_rule(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self.watch.n_rules, -1)

    def _fit(self) -> tuple[Floats, Mask]:
        """Twice the log likelihood ratio of each rule against the other rows, and its sharpness."""
        whole: Indices = self.summary.subgroups[0]
        inside: Indices = self.summary.subgroups[1:]
        outside = whole - inside
        overall = (whole + 0.5) / (whole[0] + 1)
        share_inside = inside / inside[:, :1].clip(min=1)
        share_outside = outside / outside[:, :1].clip(min=1)
        fit = inside[:, :1] * deviation(share_inside, overall) ** 2
        fit += outside[:, :1] * deviation(share_outside, overall) ** 2
        is_sharp = (share_inside >= 0.5) & (share_inside >= _SHARP * share_outside)

        size = inside[:, _SIZE] / whole[0]
        usual_size = self._by_rule(self.limits.usual)[:, _SIZE]
        fit[:, _SIZE] = whole[0] * deviation(size, usual_size) ** 2
        is_sharp[:, _SIZE] = (size * _SHARP <= usual_size) | (size >= _SHARP * usual_size)
        return fit, is_sharp

    def _cause(self, position: int, check: int, inside: Mask) -> int:
        """Of a rule's residuals that alarm, that of the column whose own values moved most."""
        first = 1 + len(self.baseline.schema.names)
        if check < first:
            return check

        def movement(candidate: int) -> float:
            at = (candidate - first) % len(self.watch.model.columns)
            values = self._sample[inside, self.watch.model.columns[at]]
            exceeds = values[~np.isnan(values), None] > self.watch.quantiles[at]
            return abs(exceeds.mean() - self.watch.usual_ranks[position, at]) if len(exceeds) else 0

        others = first + np.flatnonzero(self._scores[position, first:] > 1)
        return max([check, *others.tolist()], key=movement)

    def _is_large(self, check: int, inside: Mask) -> bool:
        """Whether a column is further from its prediction than a season may move it.

        Where the other columns predict it closely, a change of wind makes every row an outlier.
        """
        if check <= len(self.baseline.schema.names) or not self.baseline.unsteadiness:
            return True
        column = int(self.watch.event_columns[check - 1])
        observed, predicted = self._beside_prediction(column, inside)
        if not len(observed):  # the sample has missed the subgroup
            return True
        quantiles = self.watch.quantiles[self.watch.model.columns.tolist().index(column)]
        low, high = (quantiles[QUANTILE_LEVELS.index(level)] for level in (0.1, 0.9))
        with np.errstate(all="ignore"):
            gap = abs(np.mean(observed - predicted))
            seasonal = _SEASONAL_GAP * (high - low)
            if quantiles[0] >= 0:  # an amount, which a wrong unit multiplies
                seasonal = min(seasonal, _SEASONAL_PART * abs(predicted.mean()))
            return not gap < self.baseline.unsteadiness * seasonal

    def _beside_prediction(self, column: int, inside: Mask) -> tuple[Floats, Floats]:
        """A column's values in the sampled rows of a subgroup, and what the others predict."""
        rows = self._sample[inside & ~np.isnan(self._sample[:, column])]
        model = self.watch.model
        return rows[:, column], model.predict(rows)[:, model.columns.tolist().index(column)]

    def _alarm(self, position: int, check: int, inside: Mask) -> SubgroupAlarm:
        rule = self.watch.catalog.rule(position)
        event = None if check == _SIZE else check - 1
        column = None if event is None else int(self.watch.event_columns[event])
        limits = self.limits
        spreads = np.sqrt(limits.spread**2 + limits.noise(self._counts.totals))
        z = self._by_rule(self._counts.deviations(limits.usual) / spreads)[position, check]
        subgroup = make_subgroup(
            rule,
            headings_of(self.baseline.schema),
            column=column,
            x_share=self._by_rule(self._counts.shares)[position, _SIZE],
            y_share=self._by_rule(limits.usual)[position, _SIZE],
            pvalue=min(ndtr(-abs(z)) * (len(limits.usual) + self.watch.n_rules), 1),  # Bonferroni
            change=None if column is None else self._change(position, check, column, inside),
        )
        columns = rule.columns if column is None else (column,)
        return SubgroupAlarm(subgroup, float(self._scores[position].max()), columns, rule, event)

    def _change(self, position: int, check: int, column: int, inside: Mask) -> str:
        name = Heading(self.baseline.schema.names[column]).title
        share = self._by_rule(self._counts.shares)[position, check]
        usual = self._by_rule(self.limits.usual)[position, check]
        n_columns = len(self.baseline.schema.names)
        if check <= n_columns:
            return share_change(f"{name} is missing", usual, share)
        observed, predicted = self._beside_prediction(column, inside)
        if share < 0.5 or len(observed) < FEWEST_SHARING_ROWS:
            side = "above" if check <= n_columns + len(self.watch.model.columns) else "below"
            return share_change(f"{name} is far {side} its prediction", usual, share)
        time = self.baseline.schema.time(column)
        [margin] = [margin for margin in self.baseline.profile.numbers if margin.column == column]
        before, after = (rounded(margin, _median(part), time) for part in (predicted, observed))
        words = change(f"median {name}", before, after, time)
        return f"{words}, against what the other columns predict"


def _median(values: Floats) -> float:
    return float(ValueCounts.of(values).quantiles(np.array([0.5]))[0])


def _are_disjoint(first: Rule, second: Rule) -> bool:
    """Whether two rules ask different things of one column, which no row can both be."""
    return any(
        one.column == other.column
        and one != other
        and (one.levels or one.high < other.low or other.high < one.low)
        for one in first.conditions
        for other in second.conditions
    )
