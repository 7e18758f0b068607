"""What changed inside a subgroup, in words, with the values before and after."""

from typing import NamedTuple

import numpy as np

from nnklcpp._display import wording
from nnklcpp._runtime.types import Floats, Mask
from nnklcpp._subgroups.evidence import log_ratio
from nnklcpp._subgroups.findings import Finding
from nnklcpp._subgroups.outcomes import Aspect
from nnklcpp._subgroups.rules import Condition
from nnklcpp._subgroups.stacked import StackedRows
from nnklcpp._subgroups.subgroup import Heading, Subgroup, condition_in_words, make_subgroup

# The medians tell the story if they hold this share of the evidence. Where a residual was tested,
# it is enough that they are two standard errors apart.
_MEDIAN_SHARE = 0.15
_PLAIN_EVIDENCE = 2.0


class WeightedValues(NamedTuple):
    """One sample's values of a column, without the missing ones."""

    values: Floats
    masses: Floats

    def quantile(self, share: float) -> float:
        order = np.argsort(self.values)
        cumulative = np.cumsum(self.masses[order])
        return float(self.values[order[cumulative.searchsorted(share * cumulative[-1])]])

    def split(self, cut: float) -> Floats:
        return np.array([self.masses @ (self.values < cut), self.masses @ (self.values >= cut)])


def column_values(stacked: StackedRows, column: int, among: Mask) -> list[WeightedValues]:
    values = stacked.values(column)
    is_used = among & ~np.isnan(values)
    return [
        WeightedValues(values[side][is_used[side]], stacked.masses[side][is_used[side]])
        for side in stacked.sides
    ]


def describe_findings(
    findings: list[Finding], stacked: StackedRows, *, alpha: float, is_target: bool
) -> list[Subgroup]:
    """The significant findings as subgroups. A repeat only adds its column to its original."""
    subgroups = []
    pvalue = 0.0
    for position, finding in enumerate(findings):
        if finding.original is not None or finding.pvalue > alpha:
            continue
        column = finding.outcome.column
        change = describe_change(finding, stacked, is_target=is_target)
        repeated = dict.fromkeys(
            f.outcome.column for f in findings if f.original == position and f.pvalue <= alpha
        )
        others = [stacked.headings[j].title for j in repeated if j is not None and j != column]
        if change is not None and others:
            change += f"; also changed: {', '.join(others)}"
        sizes = finding.sizes
        if sizes is None:
            sizes = stacked.tally(finding.rule.holds(stacked.rows), 2)
        x_share, y_share = sizes[:, 1] / sizes.sum(axis=1)
        # Each was tested only because the earlier ones passed, as in a step-down procedure.
        pvalue = max(pvalue, finding.pvalue)
        subgroups.append(
            make_subgroup(
                finding.rule,
                stacked.headings,
                column=column,
                change=change,
                x_share=x_share,
                y_share=y_share,
                pvalue=pvalue,
            )
        )
    return subgroups


def describe_change(finding: Finding, stacked: StackedRows, *, is_target: bool) -> str | None:
    """The sentence for a finding, on all the rows of its rule. A change of size needs none."""
    outcome = finding.outcome
    if outcome.column is None:
        return None
    heading = stacked.headings[outcome.column]
    inside = finding.rule.holds(stacked.rows)
    x, y = column_values(stacked, outcome.column, inside)
    if is_target and outcome.aspect is not Aspect.MISSING:
        after, before = (float(np.average(side.values, weights=side.masses)) for side in (x, y))
        return wording.change(f"mean {heading.title}", before, after, heading.time)
    if outcome.event is not None:
        table = stacked.tally(outcome.event.holds(stacked.values(outcome.column)), 2, inside)
        return _shares(condition_in_words(outcome.event, heading), table[:, 1], table)

    is_residual = outcome.aspect is Aspect.RESIDUAL
    least = _PLAIN_EVIDENCE if is_residual else _MEDIAN_SHARE * log_ratio(finding.table)
    if medians := median_change(x, y, heading, least):
        return medians
    if is_residual:
        is_upper = finding.table[1, 1] <= finding.table[1, 0]
        event = f"{heading.title} is {'high' if is_upper else 'low'}, given the other columns,"
        return _shares(event, finding.table[:, int(is_upper)], finding.table)
    assert outcome.cuts is not None
    return tail_change(x, y, heading, float(outcome.cuts[finding.cut]))


def median_change(
    x: WeightedValues, y: WeightedValues, heading: Heading, least_evidence: float
) -> str | None:
    """The two medians, if the samples differ that much about a point between them."""
    after = x.quantile(0.5)
    before = y.quantile(0.5)
    middle = before / 2 + after / 2
    if before == after or log_ratio(np.array([x.split(middle), y.split(middle)])) < least_evidence:
        return None
    return wording.change(f"median {heading.title}", before, after, heading.time)


def tail_change(x: WeightedValues, y: WeightedValues, heading: Heading, cut: float) -> str:
    """The shares of the values on the side of a cut that is rarer in y."""
    table = np.array([x.split(cut), y.split(cut)])
    is_upper = table[1, 1] <= table[1, 0]
    bound = wording.number(cut, heading.time, digits=7)
    event = (
        condition_in_words(Condition(0, low=cut), heading)
        if is_upper
        else f"{heading.title} < {bound}"
    )
    return _shares(event, table[:, int(is_upper)], table)


def _shares(event: str, hits: Floats, table: Floats) -> str:
    after, before = hits / table.sum(axis=1)
    return wording.share_change(event, before, after)
