"""Count what was found in a sample in every row of its source.

A finding's p-value allows for every rule that there is, so it holds for the full counts however the
rule was chosen. Counts add up over chunks, and on a cluster only they travel.
"""

import operator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnklcpp._runtime.types import Floats, Mask
from nnklcpp._subgroups.evidence import split_at
from nnklcpp._subgroups.findings import Finding, Remainder
from nnklcpp._subgroups.outcomes import Aspect
from nnklcpp._subgroups.residuals import ResidualModel
from nnklcpp._subgroups.stacked import StackedRows
from nnklcpp._subgroups.subgroup import Heading
from nnklcpp._tables.raw import read_raw
from nnklcpp._tables.sources import Source

# The sample proposes each rule whose `pvalue_bound` is below this. The bound is loose, so chance
# adds only one or two, which the full counts then reject.
SAMPLE_ALPHA = 50.0


def recount(
    findings: list[Finding],
    whole: Remainder,
    sources: list[Source | None],
    *,
    complete: list[int],
    progress: bool,
) -> list[Finding]:
    """The findings with the counts of x's and y's source; None stands for a table held whole.

    Rows that lack one of the columns `complete` are left out.
    """
    stacked = whole.stacked
    tables = np.array([finding.table for finding in findings])
    sizes = np.array([stacked.tally(finding.rule.holds(stacked.rows), 2) for finding in findings])
    judged = [f.outcome.column for f in findings if f.outcome.aspect is Aspect.RESIDUAL]
    model = whole.model.keeping(np.isin(whole.model.columns, np.array(judged, np.int64)))
    for side, source in enumerate(sources):
        if source is None:
            continue
        counter = _Counter(
            source.argument, side, stacked.headings, complete, model, whole.needed, findings
        )
        names = [heading.name for heading in stacked.headings]
        tables[:, side], sizes[:, side] = source.reduce(
            counter, operator.add, names, progress=progress
        )
    return [
        replace(finding, table=table, sizes=size)
        for finding, table, size in zip(findings, tables, sizes, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class _Counter:
    """From a chunk of one sample to its row of each finding's `table`, and then of its `sizes`."""

    argument: str
    side: int
    headings: list[Heading]
    complete: list[int]
    model: ResidualModel
    needed: Mask
    findings: list[Finding]

    def __call__(self, chunk: Any) -> Floats:
        rows = self._rows(chunk)
        masses = np.where(np.isnan(rows[:, self.complete]).any(axis=1), 0.0, 1.0)
        stacked = StackedRows(rows, 0 if self.side else len(rows), self.headings, masses)
        remainder = Remainder.of(stacked, self.model, self.needed)
        tables = []
        sizes = []
        for finding in self.findings:
            tables.append(split_at(remainder.tally(finding.outcome, finding.rule), finding.cut))
            sizes.append(stacked.tally(finding.rule.holds(rows), 2))
            remainder = remainder.without(finding)
        return np.array([tables, sizes])[:, :, self.side]

    def _rows(self, chunk: Any) -> Floats:
        """With the sample's codes. Levels that the sample lacks share one further code."""
        table = read_raw(chunk, self.argument).table
        rows = np.empty((len(table.rows), len(self.headings)), order="F")
        for j, heading in enumerate(self.headings):
            values, labels, _ = table.column(table.column_names.index(heading.name))
            if heading.labels is not None:
                code_of = {label: code for code, label in enumerate(heading.labels)}
                if labels is None:  # one file holds as numbers what others hold as categories
                    distinct, inverse = np.unique(values, return_inverse=True)
                    labels = tuple(distinct.tolist())
                    values = np.where(np.isnan(values), np.nan, inverse)
                labels = tuple(code_of.get(label, len(code_of)) for label in labels)
            if labels is not None:
                values = np.array([*labels, np.nan], float)[
                    np.fmin(values, len(labels)).astype(int)
                ]
            rows[:, j] = values
        return rows
