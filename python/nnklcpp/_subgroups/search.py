"""Find the subgroups in which two samples differ, the strongest first.

The best candidate of all outcomes is reported and then set aside: a changed column is hidden inside
the rule, and a changed size is weighted away. Near copies of the rule, and whatever merely follows
from it, are then no longer significant. This is sequential covering with weights, as in CN2-SD
(Lavrac et al. 2004).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnklcpp._runtime.types import Floats, Mask
from nnklcpp._subgroups.binned import BinnedRows
from nnklcpp._subgroups.candidates import Candidate, Judge
from nnklcpp._subgroups.evidence import excess_log_ratio, log_ratio
from nnklcpp._subgroups.findings import Finding, Remainder, overlap
from nnklcpp._subgroups.outcomes import Aspect, Outcome

MAX_SUBGROUPS = 10
_MAX_FINDINGS = 16  # including those that only repeat an earlier one
# Every column gets a narrow beam. The wide one is for the first finding, and for sizes, since rows
# that vanish hardly show in the parts of their rule.
_NARROW_BEAM = 5
_WIDE_BEAM = 32
_PROPOSALS = 3  # for each outcome; weights and dependence may reorder them
_LEAST_OVERLAP = 0.3  # the share of rows that weighting a column's change away must leave
_MAX_RIVALS = 2
_RIVAL_PROPOSALS = 24
_RIVAL_OVERLAP = 0.8  # above which a rule is the same reading
_RIVAL_EVIDENCE = 2.0  # two standard errors


def find_subgroups(
    binned: BinnedRows,
    *,
    alpha: float,
    target: int | None = None,
    threads: int = 1,
    advance: Callable[[int], object] = lambda count: None,
) -> list[Finding]:
    """The significant findings in order. With `target`, they are about that column alone."""
    judge = Judge(binned, alpha, target, threads)
    strengths = dict.fromkeys(judge.outcomes, np.inf)
    findings: list[Finding] = []
    while (
        len(findings) < _MAX_FINDINGS and sum(f.original is None for f in findings) < MAX_SUBGROUPS
    ):
        if (best := _strongest(judge, strengths, advance)) is None:
            break
        finding = best.finding
        rivals = []
        if not findings and finding.rule.conditions and finding.outcome.aspect is not Aspect.SIZE:
            candidates = judge.candidates(finding.outcome, _WIDE_BEAM, _RIVAL_PROPOSALS)
            candidates = [c for c in [best, *candidates] if c.finding.rule.conditions]
            candidates.sort(key=lambda candidate: candidate.charge - candidate.score * best.trust)
            parents = judge.parents(candidates[0].finding)
            # A condition is idle if it only leaves out rows that were missing before as well.
            complete = [parent for parent in parents if _is_all_missing(parent.finding)]
            candidates = complete[:1] or candidates + parents
            finding, *rivals = _readings([c.finding for c in candidates], judge.remainder)

        if finding.outcome.aspect is Aspect.SIZE:
            finding = replace(finding, factors=_balancing(finding.table))
        elif (
            finding.outcome.aspect is Aspect.VALUES and not finding.rule.columns and target is None
        ):
            finding = _balanced_if_upstream(finding, binned, judge.remainder)
        originals = (i for i, f in enumerate(findings) if finding.repeats(f, binned.stacked))
        findings += [replace(finding, original=next(originals, None)), *rivals]
        judge.set_aside(finding)
    return findings


def _strongest(
    judge: Judge, strengths: dict[Outcome, float], advance: Callable[[int], object]
) -> Candidate | None:
    """The best candidate of any outcome. It updates `strengths`, which has each one's last.

    Setting a finding aside hardly ever strengthens an outcome, so one is searched again only while
    its last strength would still win (Minoux 1978).
    """
    best = None
    for outcome in sorted(strengths, key=lambda outcome: -strengths[outcome]):
        if best is not None and best.strength >= strengths[outcome]:
            break
        width = _WIDE_BEAM if outcome.aspect is Aspect.SIZE else _NARROW_BEAM
        candidates = judge.candidates(outcome, width, _PROPOSALS)
        advance(1)
        if not candidates:
            del strengths[outcome]
            continue
        strengths[outcome] = candidates[0].strength
        if best is None or candidates[0].strength > best.strength:
            best = candidates[0]
    return best


def _is_all_missing(finding: Finding) -> bool:
    return finding.outcome.aspect is Aspect.MISSING and not finding.table[0, 0]


def _readings(findings: list[Finding], remainder: Remainder) -> list[Finding]:
    """The first finding, and its rivals: real incidents are seldom as crisp as a rule.

    A broader rule is a rival if the rows that it adds changed too, at least a tenth as much. A
    narrower one is if the rows that it leaves out changed less than half as much.
    """
    first = findings[0]
    stacked = remainder.stacked
    classes = remainder.classes(first.outcome)
    above_cut = np.where(classes < 0, -1, classes > first.cut)
    direction = np.sign(_rise(first.table))

    def table(rows: Mask) -> Floats:
        return stacked.tally(above_cut, 2, rows) / first.design_effects[:, None]

    def is_rival(finding: Finding, earlier: Finding) -> bool:
        inside = stacked.inside(finding.rule)
        before = stacked.inside(earlier.rule)
        if overlap(inside, before, stacked) >= _RIVAL_OVERLAP:
            return False
        added = table(inside & ~before)
        left_out = table(before & ~inside)
        if not added.any():
            return bool(direction * (_rise(table(inside)) / 2 - _rise(left_out)) > 0)
        if earlier is first and left_out.any():  # neither broader nor narrower
            return False
        beyond_others = _rise(added) - _rise(table(~inside))
        is_material = direction * (beyond_others - _rise(first.table) / 10) > 0
        return is_material and log_ratio(added) > _RIVAL_EVIDENCE

    readings = [first]
    for finding in findings[1:]:
        if len(readings) > _MAX_RIVALS:
            break
        if finding.rule.conditions and all(is_rival(finding, earlier) for earlier in readings):
            readings.append(replace(finding, is_rival=True))
    return readings


def _rise(table: Floats) -> float:
    """The rate of the second class in x less that in y, or 0 if either has no rows."""
    totals = table.sum(axis=1)
    return float(table[0, 1] / totals[0] - table[1, 1] / totals[1]) if totals.all() else 0.0


def _balanced_if_upstream(finding: Finding, binned: BinnedRows, remainder: Remainder) -> Finding:
    """A column that shifted in all rows is weighted away if the others then differ less.

    They do if they follow it. If instead it was measured anew, they would differ more.
    """
    stacked = remainder.stacked
    column = finding.outcome.column
    assert column is not None
    margin = binned.margin(column, stacked)
    factors = _balancing(margin)
    kept = (factors * margin)[0].sum() / margin[0].sum()
    if kept < _LEAST_OVERLAP or column in stacked.hidden:
        return finding
    others = [j for j in range(len(binned.bins)) if j != column]
    before, after = (
        sum(max(excess_log_ratio(binned.margin(j, rows)), 0) for j in others)
        for rows in (stacked, stacked.thinned(binned.codes[:, column], factors))
    )
    if after > before * kept:
        return finding
    return replace(finding, factors=factors, strata=binned.bins[column])


def _balancing(table: Floats) -> Floats:
    """The largest factors, up to 1, that give each stratum the same share of x and of y."""
    shares = table / table.sum(axis=1, keepdims=True)
    return np.divide(shares.min(axis=0), shares, out=np.zeros_like(shares), where=shares > 0)
