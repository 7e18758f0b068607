"""A score for each row of a batch: its distance from the reference, and its part in an alarm."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from nnklcpp._runtime.types import Floats, Mask
from nnklcpp._tasks.drift import checks as kinds
from nnklcpp._tasks.drift.baseline import Baseline
from nnklcpp._tasks.drift.batches import CountedBatch
from nnklcpp._tasks.drift.checks import piled_values
from nnklcpp._tasks.drift.margins import NumberMargin
from nnklcpp._tasks.drift.reasons import ScoredCheck
from nnklcpp._tasks.drift.schema import BatchRows
from nnklcpp._tasks.drift.subgroup_alarms import SubgroupAlarm

_SUBGROUP_SCORE = 3.0  # about the log odds of an event that has risen from 2% to half of the rows
_DEFECT_SCORE = 10.0  # puts a row with an unusable cell before all others


@dataclass(frozen=True, eq=False)
class RowScorer:
    """Scores a batch's rows when they are first asked for, which most callers never do."""

    baseline: Baseline
    read_rows: Callable[[], Iterable[BatchRows]]
    n_rows: int
    sample: Floats
    findings: list[ScoredCheck]  # alarms of which most rows are at fault
    piles: dict[int, Floats]
    subgroups: list[SubgroupAlarm]
    threads: int

    @classmethod
    def of(
        cls,
        baseline: Baseline,
        batch: CountedBatch,
        leading: list[ScoredCheck],
        subgroups: list[SubgroupAlarm],
        threads: int,
    ) -> "RowScorer":
        findings = [finding for finding in leading if finding.check.share > 3 * finding.usual]
        piled = [f.check.columns[0] for f in findings if f.check.kind is kinds.PILED]
        margins = baseline.profile.margins
        piles = {j: piled_values(margins[j], batch.summary.columns[j]) for j in piled}
        sample = batch.summary.distinct.rows
        return cls(
            baseline,
            batch.read_rows,
            batch.summary.n_rows,
            sample,
            findings,
            piles,
            subgroups,
            threads,
        )

    def __call__(self) -> Floats:
        profile = self.baseline.profile
        scores = [np.empty(0)]
        for rows in self.read_rows() if len(self.sample) else ():
            values = rows.values
            chunk = profile.novelty.row_scores(values, self.sample, self.threads)
            for finding in self.findings:  # the log odds that a row in the event is at fault
                chunk += self._rows_in(finding, values) * np.log(
                    finding.check.share / finding.usual
                )
            if profile.subgroups and self.subgroups:
                chunk += _SUBGROUP_SCORE * self.subgroups[0].rows(profile.subgroups, values)
            for cells in rows.defects.values():
                chunk += _DEFECT_SCORE * cells
            scores.append(chunk)
        if sum(map(len, scores)) != self.n_rows:
            raise ValueError("the batch's source has changed since its report; compare it again")
        return np.concatenate(scores)

    def _rows_in(self, finding: ScoredCheck, values: Floats) -> Mask:
        """No rows for a shift, which the distances show better."""
        profile = self.baseline.profile
        kind = finding.check.kind
        j = finding.check.columns[0]
        column = values[:, j]
        margin = profile.margins.get(j)
        if kind is kinds.MISSING:
            return np.isnan(column)
        if kind is kinds.MISSING_ALONE:
            return np.isnan(column) & ~np.isnan(values[:, profile.companions[j]])
        if kind is kinds.PILED:
            return np.isin(column, self.piles[j])
        if kind is kinds.COMBINATION:
            return profile.relations.has_rare_combination(
                finding.check.columns, profile.bins(values)
            )
        if kind is kinds.FRACTIONAL and isinstance(margin, NumberMargin):
            return margin.is_fractional(column)
        if kind in (kinds.NEW_LEVEL, kinds.OUT_OF_RANGE) and margin:
            return margin.is_strange(column)
        return np.zeros(len(values), bool)
