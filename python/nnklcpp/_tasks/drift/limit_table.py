"""A baseline's limits as the user sees them: in shares of a typical batch."""

from collections import defaultdict
from typing import Any

import numpy as np

from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.tables import listed
from nnklcpp._tasks.drift import checks as kinds
from nnklcpp._tasks.drift.baseline import Baseline
from nnklcpp._tasks.drift.limits import NEVER_CAPPED, NO_BATCH, CheckLimits, share_range

_FAULTS = (kinds.MISSING, kinds.NEW_LEVEL, kinds.OUT_OF_RANGE, kinds.PILED)
_NEARLY_ALL = 0.9  # a check that lets so many faulty rows pass, or so few, can hardly alarm
_WIDE = 0.5  # and so can a column's shifts, if not even a tail's share is held to less


def limit_columns(baseline: Baseline, with_subgroups: bool) -> dict[str, list[Any]]:
    """The columns of `DriftMonitor.limits`."""
    names = baseline.schema.names
    checks = baseline.blank_checks()
    table: dict[str, list[Any]] = {
        "column": [names[check.columns[0]] if check.columns else None for check in checks],
        "check": [check.kind.name for check in checks],
        "event": [check.event for check in checks],
        **_ranges(baseline, baseline.limits),
    }
    if baseline.watches_size:
        for field in ("usual", "lower_limit", "limit"):
            table[field][-1] = float(baseline.size_at(table[field][-1]))
    if with_subgroups and baseline.profile.subgroups and baseline.subgroup_limits:
        columns, events = baseline.profile.subgroups.describe(baseline.schema)
        more = {"column": columns, "check": ["subgroup"] * len(events), "event": events}
        more |= _ranges(baseline, baseline.subgroup_limits)
        table = {field: values + more[field] for field, values in table.items()}
    table["outages"] = [baseline.outages.get(column, []) for column in table["column"]]
    return table


def warn_of_blind_checks(baseline: Baseline) -> None:
    """Name the checks in which the reference's batches differ so much that all is ordinary."""
    limits = baseline.limits
    lower, upper = share_range(limits.usual, limits.tolerance, limits.two_sided)
    blind: dict[str, list[Any]] = defaultdict(list)
    widths = defaultdict(list)
    for check, low, high in zip(baseline.blank_checks(), lower, upper, strict=True):
        name = baseline.schema.names[check.columns[0]] if check.columns else None
        if check.kind in (kinds.ABOVE_CUT, kinds.LEVEL):
            widths[name].append(high - low)
        elif check.kind is kinds.SIZE:
            if baseline.size_at(low) < (1 - _NEARLY_ALL) * baseline.usual_size:
                blind[check.kind.name] = []
        elif check.kind in _FAULTS and high - low >= _NEARLY_ALL:
            blind[check.kind.name].append(name)
    for name, ranges in widths.items():
        if max(ranges) >= _NEARLY_ALL and min(ranges) >= _WIDE:
            blind["shift"].append(name)
    if blind:
        parts = [f"{kind} in {listed(names)}" if names else kind for kind, names in blind.items()]
        warn(
            f"the reference's batches differ so much that these checks can hardly alarm: "
            f"{'; '.join(parts)}. See limits() for the batches that set them, and leave out any "
            "that were not ordinary"
        )


def _ranges(baseline: Baseline, limits: CheckLimits) -> dict[str, list[Any]]:
    """For a batch of the typical size; without batches, for one as large as the reference."""
    size = np.where(limits.batch_size == NEVER_CAPPED, limits.reference_size, limits.batch_size)
    lower, upper = share_range(limits.usual, limits.allowed(size), limits.two_sided)
    return {
        "usual": limits.usual.tolist(),
        "lower_limit": lower.tolist(),
        "limit": upper.tolist(),
        "batch": [
            None if at == NO_BATCH else baseline.batch_names[at] for at in limits.farthest_batch
        ],
    }
