"""A column's two distributions in a few bars, and its change in words."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from nnklcpp._display import wording
from nnklcpp._runtime.types import Floats
from nnklcpp._subgroups.binned import BinnedRows
from nnklcpp._subgroups.bins import range_bins
from nnklcpp._subgroups.describe import describe_change
from nnklcpp._subgroups.evidence import cut_log_ratios, split_at
from nnklcpp._subgroups.findings import Finding
from nnklcpp._subgroups.outcomes import column_outcomes
from nnklcpp._subgroups.rules import Rule
from nnklcpp._subgroups.subgroup import range_in_words, rule_in_words

_BARS = 8
_PLAIN_EVIDENCE = 7.0  # below which the best of a column's few events may be chance


class Distributions(NamedTuple):
    """The shares of x and of y under each label."""

    name: Hashable
    title: str
    change: str
    labels: list[str]
    x_shares: list[float]
    y_shares: list[float]


def summarise_column(binned: BinnedRows, column: int, findings: list[Finding]) -> Distributions:
    stacked = binned.stacked
    heading = stacked.headings[column]
    bins = binned.bins[column]
    if bins.is_category:
        shares = _shares(binned.margin(column))
        changes = np.abs(shares[0] - shares[1])[: len(bins)]
        shown = np.argsort(-changes, kind="stable")[:_BARS].tolist()
        shown.sort(key=lambda code: -shares[:, code].sum())
        labels = [wording.label(heading.level(bins.lows[code])) for code in shown]
    else:
        values = stacked.values(column)
        bins = range_bins(values, _BARS, stacked.counts, is_time=heading.time is not None)
        shares = _shares(stacked.tally(bins.codes(values), bins.other + 1))
        shown = list(range(len(bins)))
        labels = [range_in_words(bins.condition(column, [code]), heading) for code in shown]
    rest = np.delete(shares, [*shown, bins.missing], axis=1).sum(axis=1)
    bars = np.column_stack([shares[:, shown], rest, shares[:, bins.missing]])
    is_used = bars.sum(axis=0) > 0
    labels = [
        text for text, used in zip([*labels, "other", "missing"], is_used, strict=True) if used
    ]
    x_shares, y_shares = bars[:, is_used].tolist()
    change = _change(binned, column, findings)
    return Distributions(heading.name, heading.title, change, labels, x_shares, y_shares)


def _shares(table: Floats) -> Floats:
    return table / table.sum(axis=1, keepdims=True)


def _change(binned: BinnedRows, column: int, findings: list[Finding]) -> str:
    """The plainest change of the column's own distribution, unless a subgroup's is far plainer."""
    overall = []
    for outcome in column_outcomes(column, binned.bins[column], binned.margin(column)):
        table = binned.whole.tally(outcome, Rule())
        cut = int(cut_log_ratios(table).argmax())
        overall.append(Finding(outcome, Rule(), cut, split_at(table, cut), np.ones(2), cost=0.0))
    best = max(overall, key=lambda finding: finding.evidence, default=None)
    evidence = 0.0 if best is None else best.evidence
    for finding in findings:
        changed = (
            finding.rule.columns if finding.outcome.column is None else [finding.outcome.column]
        )
        if column in changed and finding.rule.columns and finding.evidence > 3 * evidence:
            return f"mostly where {rule_in_words(finding.rule, binned.stacked.headings)}"
    change = None
    if best is not None and evidence > _PLAIN_EVIDENCE:
        change = describe_change(best, binned.stacked, is_target=False)
    return change or "mostly in how it goes with other columns"
