"""The checks: each is the share of a batch's rows in some event.

`checks_of` lists them in the same order for every batch. A stored fit has a limit for each, so any
change to that list needs a new version of the file.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnklcpp._display.wording import number
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.columns import DATES, ZONED_DATES
from nnklcpp._tasks.drift.distinct import DistinctRows
from nnklcpp._tasks.drift.limits import CheckTraits, ShareCounts, deviation
from nnklcpp._tasks.drift.margins import LevelMargin, NumberMargin
from nnklcpp._tasks.drift.profile import (
    NO_COMPANION,
    BatchSummary,
    ColumnCounts,
    ReferenceProfile,
)
from nnklcpp._tasks.drift.relations import agreement
from nnklcpp._tasks.drift.schema import Schema


@dataclass(frozen=True, eq=False)
class CheckKind:
    """What the checks of one kind have in common."""

    name: str
    reason: str  # the first words of an alarm
    # The deviation that seasons and timetables bring about, which the batches of one period cannot
    # show. It applies where batches differ beyond sampling, and is largest for the finest events.
    slack: float
    least_slack: float = 0.0  # which applies always
    two_sided: bool = False
    is_fault: bool = False  # many such rows are an outage, and not a day that is merely different
    out_of_fold: bool = False  # the event is defined by what the reference's rows lack
    can_drift: bool = False  # it is watched for small changes that last


_SHIFTED = "shifted"
_RELATION = "relation to other columns changed"

MISSING = CheckKind("missing", "more missing", 0.3, two_sided=True, is_fault=True, can_drift=True)
MISSING_ALONE = CheckKind("missing alone", "more missing", 0.5, is_fault=True)
NEW_LEVEL = CheckKind("new level", "new level", 0.5, is_fault=True, out_of_fold=True)
OUT_OF_RANGE = CheckKind("range", "out of range", 0.5, is_fault=True, out_of_fold=True)
FRACTIONAL = CheckKind("whole numbers", _SHIFTED, 0.5, is_fault=True)
PILED = CheckKind("repeated value", "repeated value", 0.5, is_fault=True, out_of_fold=True)
ABOVE_CUT = CheckKind("quantile", _SHIFTED, 0.3, two_sided=True)
MIDDLE = CheckKind("spread", _SHIFTED, 0.3, two_sided=True, can_drift=True)
MEAN_RANK = CheckKind("mean rank", _SHIFTED, 0.25, two_sided=True, can_drift=True)
LEVEL = CheckKind("level", _SHIFTED, 0.3, two_sided=True, can_drift=True)
ABSENT_LEVELS = CheckKind("absent levels", "levels vanished", 0.3, is_fault=True)
# A batch's median and top tenth are known only to the bin.
CONCORDANCE = CheckKind("correlation", _RELATION, 0.15, least_slack=0.06)
TAIL_CONCORDANCE = CheckKind("correlation of tails", _RELATION, 0.5, least_slack=0.1)
# The final cells are not those of any fold, and so their shares differ a little.
COMBINATION = CheckKind("combination", _RELATION, 0.65, least_slack=0.1, out_of_fold=True)
UNUSUAL = CheckKind("unusual rows", "unusual rows", 0.3, least_slack=0.05, out_of_fold=True)
DUPLICATES = CheckKind("duplicates", "duplicated rows", 0.3, is_fault=True)
# A tenth or two of the rows is no news, however large the batches.
SIZE = CheckKind("size", "batch size", 0.1, 0.1, two_sided=True, is_fault=True, can_drift=True)

REPEAT_WITH_KEYS = "repeat another row, identifiers and all"

# A value is piled up if it has become so many times as common, and gained so much of the rows.
_PILE_RATIO = 2.5
_PILE_GAIN = 0.04
_PILE_Z = 4.5  # against chance, over the many values that could pile up
_STUCK = 0.99  # one value in this share of the rows is a pile, unless it was nearly so before
_NEARLY_STUCK = 0.9
_HARMLESS_DUPLICATES = 0.01  # as retries and sampling with replacement leave
# This share of the rows is counted as agreeing by the toss of a coin. Where next to none disagree,
# their number says more about where the median falls in its bin than about the relation.
_BLUR = 0.1
_RANK_PRECISION = 3  # a rank's variance is 1/12 and a coin's 1/4, so a row counts thrice


class Check(NamedTuple):
    """`hits` of `total` rows of a batch are such that `event` is true of them."""

    kind: CheckKind
    columns: tuple[int, ...]  # one, two, or none for whole rows
    event: str
    hits: float
    total: float
    expected: float = 0.0  # a share that is ordinary in this batch, whatever the usual one
    slack: float = 0.0  # if it is more than that of its kind

    @property
    def share(self) -> float:
        return self.hits / self.total if self.total else 0.0


def checks_of(
    schema: Schema,
    profile: ReferenceProfile,
    summary: BatchSummary,
    thinned_sizes: tuple[float, float],
    threads: int,
) -> Iterator[Check]:
    """Those of columns, pairs and whole rows. For duplicates, see `thinned_sizes_of`."""
    for j, companion in enumerate(profile.companions.tolist()):
        usable = summary.usable[j]
        yield Check(MISSING, (j,), "are missing", summary.missing[j], usable)
        if companion != NO_COMPANION:
            event = f"are missing where {schema.names[companion]!r} is not"
            yield Check(MISSING_ALONE, (j,), event, summary.missing_alone[j], usable)
        margin = profile.margins.get(j)
        if isinstance(margin, NumberMargin):
            yield from _number_checks(margin, summary.columns[j], schema.time(j))
        elif isinstance(margin, LevelMargin):
            yield from _level_checks(margin, summary.columns[j], schema.labels[j])
    yield from _pair_checks(schema, profile, summary)
    yield from _row_checks(profile, summary, thinned_sizes, threads)


def size_check(n_rows: int, usual_size: float) -> Check:
    """The number of rows as a share: that of this batch, among it and a usual one."""
    return Check(SIZE, (), "number of rows", n_rows, n_rows + usual_size)


def thinned_sizes_of(checks: list[Check], usual: Floats, usual_size: float) -> tuple[float, float]:
    """The sizes to which a batch is thinned before its duplicates count, without and with keys.

    Rows coincide by chance in proportion to their number. Where they seldom do, a batch may be far
    larger than usual before that matters.
    """
    shares = usual[[check.kind is DUPLICATES for check in checks]]
    sizes = usual_size * np.maximum(_HARMLESS_DUPLICATES / shares, 1)
    return float(sizes[0]), float(sizes[-1])


def share_counts(checks: list[Check]) -> ShareCounts:
    return ShareCounts(*np.array([(c.hits, c.total, c.expected) for c in checks], float).T)


def traits_of(checks: list[Check]) -> CheckTraits:
    return CheckTraits(
        two_sided=np.array([check.kind.two_sided for check in checks]),
        slack=np.array([max(check.kind.slack, check.slack) for check in checks]),
        least_slack=np.array([check.kind.least_slack for check in checks]),
    )


def piled_values(margin: NumberMargin | LevelMargin, counts: ColumnCounts) -> Floats:
    """The values that have piled up, such as a sentinel inside the range; the commonest first."""
    frequent = np.flatnonzero(counts.top.counts > _PILE_GAIN * counts.present)
    frequent = frequent[np.argsort(-counts.top.counts[frequent], kind="stable")]
    values = counts.top.values[frequent]
    if not len(values):
        return values
    shares = counts.top.counts[frequent] / counts.present
    usual = margin.usual_shares(values).clip(1e-9, 1 - 1e-9)
    has_risen = (shares > _PILE_RATIO * usual) & (shares > usual + _PILE_GAIN)
    if isinstance(margin, LevelMargin):
        has_risen &= values >= margin.n_common  # a common level has a check of its own
    is_stuck = (shares >= _STUCK) & (usual < _NEARLY_STUCK)
    is_significant = deviation(shares, usual) > _PILE_Z / np.sqrt(counts.present)
    return values[(has_risen | is_stuck) & is_significant]


def rounded(margin: NumberMargin, value: float, time: str | None) -> float:
    return margin.rounded(value, is_date=time in (DATES, ZONED_DATES))


def upper_end(margin: NumberMargin, value: float, time: str | None) -> str:
    """That of a range, as text. Among whole numbers, "up to 3.4" means "up to 3"."""
    return number(rounded(margin, np.floor(value) if margin.is_whole else value, time), time)


def _pile_check(margin: NumberMargin | LevelMargin, counts: ColumnCounts) -> Check:
    piled = np.searchsorted(counts.top.values, piled_values(margin, counts))
    event = "repeat a value that is otherwise rarer"
    return Check(PILED, (margin.column,), event, counts.top.counts[piled].sum(), counts.present)


def _number_checks(margin: NumberMargin, counts: ColumnCounts, time: str | None) -> Iterator[Check]:
    def check(kind: CheckKind, event: str, hits: float) -> Check:
        return Check(kind, (margin.column,), event, hits, counts.present)

    low = np.ceil(margin.low) if margin.is_whole else margin.low
    ends = " to ".join(upper_end(margin, end, time) for end in (low, margin.high))
    yield check(OUT_OF_RANGE, f"lie outside {ends}", counts.strange)
    if margin.is_whole:
        yield check(FRACTIONAL, "are not whole numbers", counts.fractional)
    yield _pile_check(margin, counts)
    cuts = [upper_end(margin, cut, time) for cut in margin.cuts.tolist()]
    for at, above in enumerate(counts.above_cuts.tolist()):
        is_tail = margin.is_graded and at in (0, len(cuts) - 1)  # which moves as the range does
        slack = OUT_OF_RANGE.slack * is_tail
        yield check(ABOVE_CUT, f"are above {cuts[at]}", above)._replace(slack=slack)
    if len(cuts) > 3:  # a change of spread shows best in both tails together
        between = counts.above_cuts[1] - counts.above_cuts[-2]
        yield check(MIDDLE, f"are above {cuts[1]}, up to {cuts[-2]}", between)
    yield Check(
        MEAN_RANK,
        (margin.column,),
        "exceed a random row of the reference",
        _RANK_PRECISION * float(counts.histogram @ margin.bin_ranks),
        _RANK_PRECISION * counts.present,
    )


def _level_checks(margin: LevelMargin, counts: ColumnCounts, labels: list[str]) -> Iterator[Check]:
    columns = (margin.column,)
    event = "have a level that the reference lacks"
    yield Check(NEW_LEVEL, columns, event, counts.strange, counts.present)
    yield _pile_check(margin, counts)
    for code in range(margin.n_common):
        event = f"are {labels[code]!r:.60}"
        yield Check(LEVEL, columns, event, counts.histogram[code], counts.present)
    # This one counts levels in place of rows. A small batch lacks many by chance.
    n_levels = len(labels) if counts.present else 0
    absent = int(np.count_nonzero(counts.histogram[:n_levels] == 0))
    by_chance = np.sum((1 - margin.shares) ** counts.present) / max(len(labels), 1)
    yield Check(ABSENT_LEVELS, columns, "are absent", absent, n_levels, by_chance)


def _pair_checks(
    schema: Schema, profile: ReferenceProfile, summary: BatchSummary
) -> Iterator[Check]:
    tables = summary.cross_tables
    totals = tables.sum(axis=(1, 2))
    rare = tables.sum(axis=(1, 2), where=profile.relations.is_rare)
    overall, in_tails = agreement(tables)
    graded = {margin.column for margin in profile.numbers if margin.is_graded}
    for at, (j, k) in enumerate(profile.relations.pairs.tolist()):
        pair = f"{schema.names[j]!r} and {schema.names[k]!r}"
        event = f"have a rare combination of {pair}"
        yield Check(COMBINATION, (j, k), event, rare[at], totals[at])
        if j not in graded or k not in graded:
            continue
        for kind, counted, where in (
            (CONCORDANCE, overall, ""),
            (TAIL_CONCORDANCE, in_tails, ", among their highest values"),
        ):
            judged = counted.concordant[at] + counted.discordant[at]
            agreeing = _BLUR * judged / 2 + (1 - _BLUR) * counted.concordant[at]
            yield Check(kind, (j, k), f"agree in {pair}{where}", agreeing, judged)
            yield Check(kind, (j, k), f"disagree in {pair}{where}", judged - agreeing, judged)


def _row_checks(
    profile: ReferenceProfile,
    summary: BatchSummary,
    thinned_sizes: tuple[float, float],
    threads: int,
) -> Iterator[Check]:
    n_rows = summary.n_rows
    sample = summary.distinct
    sample_size = n_rows if sample.has_all_rows else len(sample.rows)
    for is_far in profile.novelty.is_far(sample.rows, threads):
        share = min(sample.row_weights[is_far].sum() / max(n_rows, 1), 1)
        yield Check(UNUSUAL, (), "are far from the reference", share * sample_size, sample_size)

    def duplicates(distinct: DistinctRows, size: float, event: str) -> Check:
        share = distinct.repeated_share(n_rows, size)
        harmless = _HARMLESS_DUPLICATES + 4 * distinct.relative_error
        judged = min(n_rows, len(distinct.hashes)) if distinct.relative_error else n_rows
        return Check(DUPLICATES, (), event, share * judged, judged, harmless)

    yield duplicates(sample, thinned_sizes[0], "repeat another row")
    if len(profile.margins) < len(profile.companions):
        yield duplicates(summary.distinct_with_keys, thinned_sizes[1], REPEAT_WITH_KEYS)
