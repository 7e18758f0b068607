"""An alarm in words that say what to look for. They quote no value that few rows share."""

from typing import Any, NamedTuple

import numpy as np

from nnklcpp._display.wording import change, number, percent
from nnklcpp._runtime.anonymity import FEWEST_SHARING_ROWS
from nnklcpp._runtime.types import Floats, Mask
from nnklcpp._subgroups.subgroup import Heading
from nnklcpp._tasks.drift import checks as kinds
from nnklcpp._tasks.drift.checks import Check, piled_values, rounded
from nnklcpp._tasks.drift.margins import QUANTILE_LEVELS, LevelMargin, NumberMargin, ValueCounts
from nnklcpp._tasks.drift.profile import BatchSummary, ReferenceProfile
from nnklcpp._tasks.drift.relations import rank_correlations
from nnklcpp._tasks.drift.schema import Schema

# A column's reason is its strongest alarm, but these say more, and so count so many times.
_TELLING = {
    kinds.MISSING: 3.0,
    kinds.MISSING_ALONE: 3.0,
    kinds.NEW_LEVEL: 3.0,
    kinds.OUT_OF_RANGE: 3.0,
    kinds.PILED: 1.5,
}
_NEARLY_AS_STRONG = 0.6  # the median or the spread then describes a shift, though a tail led
_LOW, _MEDIAN, _HIGH = (QUANTILE_LEVELS.index(level) for level in (0.1, 0.5, 0.9))


class ScoredCheck(NamedTuple):
    """A check of one batch beside its limit."""

    check: Check
    usual: float
    score: float


class Reasons(NamedTuple):
    """Words for the findings of one batch."""

    schema: Schema
    profile: ReferenceProfile
    summary: BatchSummary
    usual_size: float

    def of_column(self, findings: list[ScoredCheck]) -> str:
        """The reason for a column's alarm, from all findings for which it is blamed."""
        leading = most_telling(findings)
        check = leading.check
        if len(check.columns) == 2:
            return f"{check.kind.reason}: {self._relation(leading)}"
        margin = self.profile.margins.get(check.columns[0])
        if check.kind is kinds.MISSING and check.share < leading.usual:
            return f"fewer missing: {_share(leading)}"
        if margin is None:
            words = _share(leading)
        elif check.kind is kinds.PILED:
            words = self._pile(margin)
        elif isinstance(margin, LevelMargin):
            words = self._levels(leading, margin)
        else:
            words = self._numbers(leading, findings, margin)
        return f"{check.kind.reason}: {words}"

    def of_rows(self, finding: ScoredCheck) -> str:
        """The reason for an alarm about whole rows."""
        kind = finding.check.kind
        if kind is kinds.SIZE:
            return f"{kind.reason}: {change('rows', round(self.usual_size), self.summary.n_rows)}"
        if kind is kinds.DUPLICATES:  # the check's own share is that of a thinned batch
            samples = self.summary.distinct, self.summary.distinct_with_keys
            n_rows = self.summary.n_rows
            sample = samples[finding.check.event == kinds.REPEAT_WITH_KEYS]
            share = sample.repeated_share(n_rows, n_rows)
            finding = finding._replace(check=finding.check._replace(hits=share, total=1))
        return f"{kind.reason}: {_share(finding)}"

    def _pile(self, margin: NumberMargin | LevelMargin) -> str:
        counts = self.summary.columns[margin.column]
        value = piled_values(margin, counts)[:1]
        share = counts.top.counts[counts.top.values == value].sum() / counts.present
        example = self._example(margin, counts.top.values == value)
        [usual] = margin.usual_shares(value)
        is_exact = (
            usual > margin.other_share
            if isinstance(margin, NumberMargin)
            else value[0] < len(margin.shares)
        )
        bound = "" if is_exact else "at most "
        usually = f"(usually {bound}{_percent(usual)})"
        return f"{_percent(share)} of rows have one and the same value{example} {usually}"

    def _levels(self, finding: ScoredCheck, margin: LevelMargin) -> str:
        check = finding.check
        counts = self.summary.columns[margin.column]
        if check.kind is kinds.NEW_LEVEL:
            return _share(finding, self._example(margin, margin.is_strange(counts.top.values)))
        if check.kind is not kinds.ABSENT_LEVELS:
            return _share(finding)
        commonest = self.schema.labels[margin.column][int(np.argmin(counts.histogram))]
        usual = max(finding.usual, check.expected) * check.total
        return (
            f"{check.hits:,} of {check.total:,} levels are absent, such as {commonest!r:.60} "
            f"(usually {usual:,.0f})"
        )

    def _numbers(
        self, leading: ScoredCheck, findings: list[ScoredCheck], margin: NumberMargin
    ) -> str:
        kind = leading.check.kind
        if kind in (kinds.ABOVE_CUT, kinds.MIDDLE, kinds.MEAN_RANK):
            return self._shift(findings, margin)
        if kind is not kinds.OUT_OF_RANGE:
            return _share(leading)
        top = self.summary.columns[margin.column].top
        words = _share(leading, self._example(margin, margin.is_strange(top.values)))
        has_moved = any(f.check.kind is kinds.MEAN_RANK and f.score > 1 for f in findings)
        return f"{words}; {self._shift(findings, margin)}" if has_moved else words

    def _shift(self, findings: list[ScoredCheck], margin: NumberMargin) -> str:
        """In the column's own unit: by the median if that moved, else by the spread or a tail."""
        at_cuts = [finding for finding in findings if finding.check.kind is kinds.ABOVE_CUT]
        strongest = max(at_cuts, key=lambda finding: finding.score)
        if not margin.is_graded or strongest.check.total < 2 * FEWEST_SHARING_ROWS:
            return _share(strongest)
        name = Heading(self.schema.names[margin.column]).title
        time = self.schema.time(margin.column)
        usual = [rounded(margin, value, time) for value in margin.quantiles]
        batch = [rounded(margin, value, time) for value in self._quantiles(margin)]
        enough = min(1, _NEARLY_AS_STRONG * strongest.score)
        strong = {finding.check.kind for finding in findings if finding.score > enough}
        if kinds.MEAN_RANK in strong and batch[_MEDIAN] != usual[_MEDIAN]:
            return change(f"median {name}", usual[_MEDIAN], batch[_MEDIAN], time)
        if kinds.MIDDLE in strong:
            spans = [f"{number(q[_LOW], time)} to {number(q[_HIGH], time)}" for q in (batch, usual)]
            return f"the middle 80% of {name} spans {spans[0]} (usually {spans[1]})"
        cut = margin.cuts[at_cuts.index(strongest)]
        at = int(np.searchsorted(margin.quantiles, cut).clip(max=len(usual) - 1))
        if not _LOW <= at <= _HIGH or batch[at] == usual[at]:
            return _share(strongest)
        subject = "median" if at == _MEDIAN else f"{100 * QUANTILE_LEVELS[at]:.0f}th percentile of"
        return change(f"{subject} {name}", usual[at], batch[at], time)

    def _quantiles(self, margin: NumberMargin) -> Floats:
        """Those of the batch's sample, kept inside the bins in which all rows say they lie."""
        sample = self.summary.distinct
        values = sample.rows[:, margin.column]
        present = ~np.isnan(values)
        if not present.any():
            return margin.quantiles
        distinct, position = np.unique(values[present], return_inverse=True)
        counts = np.bincount(position, sample.row_counts[present]).astype(np.int64)
        levels = np.array(QUANTILE_LEVELS)
        quantiles = ValueCounts(distinct, counts).quantiles(levels)
        if sample.has_all_rows:
            return quantiles
        up_to = self.summary.columns[margin.column].histogram.cumsum()
        bins = np.searchsorted(up_to, levels * up_to[-1])
        edges = np.r_[-np.inf, margin.edges, np.inf]
        return quantiles.clip(edges[bins], edges[bins + 1])

    def _relation(self, finding: ScoredCheck) -> str:
        if finding.check.kind is kinds.COMBINATION:
            return _share(finding)
        relations = self.profile.relations
        at = relations.pairs.tolist().index(list(finding.check.columns))
        [correlation] = rank_correlations(self.summary.cross_tables[at : at + 1])
        first, second = (self.schema.names[j] for j in finding.check.columns)
        words = (
            f"the rank correlation of {first!r} and {second!r} is {correlation:z.2f} "
            f"(usually {relations.correlations[at]:z.2f})"
        )
        if finding.check.kind is kinds.CONCORDANCE:
            return words
        is_closer = finding.check.event.startswith("agree")
        return f"{words}, and their highest values coincide {'more' if is_closer else 'less'} often"

    def _example(self, margin: NumberMargin | LevelMargin, chosen: Mask) -> str:
        """The commonest of the chosen top values, if enough rows share it."""
        counts = self.summary.columns[margin.column]
        rows = counts.top.counts * chosen
        if rows.max(initial=0) < FEWEST_SHARING_ROWS:
            return ""
        value = float(counts.top.values[rows.argmax()])
        if isinstance(margin, NumberMargin):
            return f", such as {number(value, self.schema.time(margin.column), digits=6)}"
        labels = self.schema.labels[margin.column]
        level: Any = labels[int(value)] if value < len(labels) else counts.top_labels[value]
        return f", such as {level!r:.60}"


def most_telling(findings: list[ScoredCheck]) -> ScoredCheck:
    """Of those that alarm. One about a pair is the last resort."""

    def weight(finding: ScoredCheck) -> tuple[bool, float]:
        factor = _TELLING.get(finding.check.kind, 1)
        return len(finding.check.columns) < 2, factor * finding.score

    return max((finding for finding in findings if finding.score > 1), key=weight)


def _share(finding: ScoredCheck, example: str = "") -> str:
    check = finding.check
    usually = f"(usually {_percent(finding.usual)})"
    return f"{_percent(check.share)} of rows {check.event}{example} {usually}"


def _percent(share: float) -> str:
    return percent(share) if 0 < share < 0.001 else f"{share:.1%}"
