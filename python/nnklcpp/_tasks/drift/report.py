"""From a batch's summary to its report: the scores, the columns to blame, and the rows."""

from collections import defaultdict
from itertools import compress, pairwise
from typing import Any

import numpy as np

from nnklcpp._display.wording import label
from nnklcpp._tasks.drift import checks as kinds
from nnklcpp._tasks.drift.baseline import Baseline
from nnklcpp._tasks.drift.batches import BatchedTable, CountedBatch
from nnklcpp._tasks.drift.checks import share_counts, upper_end
from nnklcpp._tasks.drift.lasting import has_lasted, steps_of
from nnklcpp._tasks.drift.margins import NumberMargin
from nnklcpp._tasks.drift.reasons import Reasons, ScoredCheck, most_telling
from nnklcpp._tasks.drift.results import WHOLE_ROWS_NAME, ColumnShares, DriftHistory, DriftReport
from nnklcpp._tasks.drift.row_scores import RowScorer
from nnklcpp._tasks.drift.subgroup_alarms import SubgroupAlarm, SubgroupJudge

WHOLE_ROWS = None  # in place of a column
_FAULT_SCORE = 10.0  # at least, for what alarms however few rows it touches
_LEADING = 3  # the columns whose faulty rows get a higher score
_CHARTS = 6
_CHART_LEVELS = 8


def judge_table(baseline: Baseline, table: BatchedTable, threads: int) -> DriftHistory:
    """Each batch's report, and the columns in which a change has lasted."""
    keys = []
    reports = []
    steps = []
    schema = baseline.schema
    for batch in table.summarise(
        schema, baseline.profile, with_empty_periods=baseline.watches_size
    ):
        checks = baseline.checks(batch.summary, threads)
        counts = share_counts(checks)
        scores = baseline.limits.scores(counts)
        findings = list(map(ScoredCheck, checks, baseline.limits.usual.tolist(), scores.tolist()))
        keys.append(batch.key)
        reports.append(_report(baseline, batch, findings, threads))
        steps.append(steps_of(counts, baseline.limits, len(baseline.batch_names)))
    can_drift = [at for at, check in enumerate(checks) if check.kind.can_drift]
    names = [
        schema.names[checks[at].columns[0]] if checks[at].columns else WHOLE_ROWS_NAME
        for at in can_drift
    ]
    marks = has_lasted(np.array(steps)[:, :, can_drift])
    drifting = [list(dict.fromkeys(compress(names, marked))) for marked in marks]
    return DriftHistory(keys, reports, drifting)


def _report(
    baseline: Baseline, batch: CountedBatch, findings: list[ScoredCheck], threads: int
) -> DriftReport:
    schema = baseline.schema
    summary = batch.summary
    blamed = _blame(findings)
    column_scores = np.array([max(f.score for f in blamed[j]) for j in range(len(schema.names))])
    rows_score = max(finding.score for finding in blamed[WHOLE_ROWS])
    alarming = [
        j for j in np.argsort(-column_scores, kind="stable").tolist() if column_scores[j] > 1
    ]
    words = Reasons(schema, baseline.profile, summary, _usual_size(baseline))

    faults = _faults(baseline, batch)

    subgroups: list[SubgroupAlarm] = []
    if baseline.profile.subgroups and baseline.subgroup_limits:
        watch = baseline.profile.subgroups
        judge = SubgroupJudge(baseline, watch, baseline.subgroup_limits, summary)
        subgroups = judge.alarms(
            alarming + [j for j, name in enumerate(schema.names) if name in faults]
        )
    reasons = _reasons(words, blamed, alarming, subgroups)
    # A fault of a whole column shows in subgroups of related columns too, but still leads.
    ceiling = np.nextafter(column_scores.max(), 0) if alarming else np.inf
    for alarm in subgroups:
        for j in alarm.columns:
            score = alarm.score if [j] == alarming[:1] else min(alarm.score, ceiling)
            column_scores[j] = max(column_scores[j], score)

    names = schema.names + [name for name in faults if name not in schema.names]
    column_scores = np.pad(column_scores, (0, len(names) - len(schema.names)))
    fault_score = max(_FAULT_SCORE, 2 * column_scores.max(), 2 * rows_score)
    column_scores[[names.index(name) for name in faults]] = fault_score

    leading = [most_telling(blamed[j]) for j in alarming[:_LEADING]]
    charts = (_chart(baseline, j, blamed[j]) for j in alarming[:_CHARTS])
    return DriftReport(
        value=max(float(column_scores.max()), rows_score),
        reasons=[f"column {name!r}: {fault}" for name, fault in faults.items()] + reasons,
        names=names,
        scores=column_scores,
        n_rows=summary.n_rows,
        subgroups=[alarm.subgroup for alarm in subgroups],
        _rows_score=rows_score,
        _charts=list(filter(None, charts)),
        row_scores=RowScorer.of(baseline, batch, leading, subgroups, threads),
        _is_in_memory=batch.is_in_memory,
    )


def _usual_size(baseline: Baseline) -> float:
    if not baseline.watches_size:
        return baseline.usual_size
    return float(baseline.size_at(baseline.limits.usual[-1]))


def _blame(findings: list[ScoredCheck]) -> dict[Any, list[ScoredCheck]]:
    """Each column's findings. That of a pair goes to the one with more against it in all."""
    evidence: dict[int, float] = defaultdict(float)
    for finding in findings:
        if len(finding.check.columns) == 2 or finding.score > 1:
            for j in finding.check.columns:
                evidence[j] += finding.score**2
    blamed: dict[Any, list[ScoredCheck]] = defaultdict(list)
    for finding in findings:
        columns = finding.check.columns
        most = max((evidence[j] for j in columns), default=0)
        for j in columns:
            if evidence[j] == most:
                blamed[j].append(finding)
        if not columns:
            blamed[WHOLE_ROWS].append(finding)
    return blamed


def _reasons(
    words: Reasons,
    blamed: dict[Any, list[ScoredCheck]],
    columns: list[int],
    subgroups: list[SubgroupAlarm],
) -> list[str]:
    """One for each column and subgroup that alarms, and for each kind of alarm about whole rows."""
    reasons = [f"column {words.schema.names[j]!r}: {words.of_column(blamed[j])}" for j in columns]
    alone = [(j,) for j in columns]  # a level's share is in its column's reason already
    top_score = max((f.score for j in columns[:1] for f in blamed[j]), default=0)
    for alarm in subgroups:
        if alarm.event is not None or alarm.columns not in alone:
            # The column's own alarm may be only the shadow of this one.
            leads = (
                alarm is subgroups[0] and alarm.score > top_score and alone[:1] == [alarm.columns]
            )
            reasons.insert(0 if leads else len(reasons), alarm.reason)
    of_rows = sorted((f for f in blamed[WHOLE_ROWS] if f.score > 1), key=lambda f: f.score)
    strongest = {finding.check.kind: finding for finding in of_rows}
    # A column that is lost or stuck makes rows equal. Otherwise, doubled rows make columns noisy.
    has_faulty_column = any(most_telling(blamed[j]).check.kind.is_fault for j in columns)
    for kind, finding in strongest.items():
        leads = kind is kinds.SIZE or (kind is kinds.DUPLICATES and not has_faulty_column)
        reasons.insert(0 if leads else len(reasons), f"{WHOLE_ROWS_NAME}: {words.of_rows(finding)}")
    return reasons


def _faults(baseline: Baseline, batch: CountedBatch) -> dict[Any, str]:
    """For a column's name, what is wrong with it whatever the limits."""
    if not batch.summary.n_rows:  # an empty frame may well have no columns
        return {}
    faults = dict(batch.schema_faults)
    for (column, what), n_rows in sorted(batch.summary.defects.items()):
        extent = f" in {n_rows:,} of the rows" if n_rows < batch.summary.n_rows else ""
        faults.setdefault(baseline.schema.names[column], what + extent)
    return faults


def _chart(baseline: Baseline, column: int, findings: list[ScoredCheck]) -> ColumnShares | None:
    """A column's distribution in the batch beside the usual one, read off its checks."""
    margin = baseline.profile.margins.get(column)

    def of_kind(*wanted: kinds.CheckKind) -> list[ScoredCheck]:
        return [finding for finding in findings if finding.check.kind in wanted]

    if margin is None:
        return None
    if isinstance(margin, NumberMargin):
        ends = [upper_end(margin, cut, baseline.schema.time(column)) for cut in margin.cuts]
        labels = [f"up to {ends[0]}", *map(" to ".join, pairwise(ends)), f"above {ends[-1]}"]
        above = [(f.check.share, f.usual) for f in of_kind(kinds.ABOVE_CUT)]
        shares = -np.diff([(1, 1), *above, (0, 0)], axis=0)
    else:
        levels = [*map(label, baseline.schema.labels[column][: margin.n_common]), "(new levels)"]
        every = of_kind(kinds.LEVEL) + of_kind(kinds.NEW_LEVEL)
        shown = np.sort(np.argsort([-finding.score for finding in every])[:_CHART_LEVELS])
        labels = [levels[at] for at in shown]
        shares = np.array([(every[at].check.share, every[at].usual) for at in shown])
    missing = np.array([(f.check.share, f.usual) for f in of_kind(kinds.MISSING)])
    batch, usual = np.vstack([shares * (1 - missing), missing]).T.round(4).tolist()
    return ColumnShares(baseline.schema.names[column], [*labels, "(missing)"], batch, usual)
