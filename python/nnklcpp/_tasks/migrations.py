"""Everything that lets the pickles and files of earlier releases open.

A pickle names the classes of the objects in it, private ones too. `keep_released_names` puts a
stand-in, which only holds the fields, wherever such a class has since been moved or removed. The
public object that holds them then passes its state through an ``upgrade_`` function of this module
in its ``__setstate__``, which builds today's objects from those fields.

A released dataclass may also change its fields in place, since unpickling just fills its
``__dict__``. A released NamedTuple is rebuilt by position, so other fields need a new name.
"""

import sys
from collections import namedtuple
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from nnklcpp._models.ensemble import LogRatio, Stack
from nnklcpp._models.ratio import SmoothRatio
from nnklcpp._preprocess.encoder import Encoder
from nnklcpp._preprocess.filling import Copula
from nnklcpp._runtime.anonymity import FEWEST_SHARING_ROWS, short_hash
from nnklcpp._runtime.archive import Arrays, Header, plain, require
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.options import MAX_ROWS
from nnklcpp._tasks.density_ratio.columns import remember_columns
from nnklcpp._tasks.density_ratio.counted import Atoms, rows_with_gaps
from nnklcpp._tasks.density_ratio.model import PointRatio, RatioFunction, TableRatio
from nnklcpp._tasks.drift import checks
from nnklcpp._tasks.drift.baseline import Baseline
from nnklcpp._tasks.drift.limits import NO_BATCH, CheckLimits
from nnklcpp._tasks.drift.margins import (
    MOST_BINS,
    QUANTILE_LEVELS,
    LevelMargin,
    NumberMargin,
    ValueCounts,
    fit_level_margin,
    fit_number_margin,
)
from nnklcpp._tasks.drift.novelty import Embedding, NoveltyModel, fit_novelty
from nnklcpp._tasks.drift.profile import ReferenceProfile
from nnklcpp._tasks.drift.relations import unknown_relations
from nnklcpp._tasks.drift.schema import CATEGORIES, BatchRows, Schema

# Pickles of release 0.1.0 look for the public classes in these modules.
_MODULES_OF_PUBLIC_CLASSES = (
    "_batch",
    "_batch.tally",
    "_changes",
    "_changes.results",
    "_columns",
    "_columns.result",
    "_results",
    "_selection",
    "_selection.result",
    "_selection.selector",
    "_two_sample",
    "_two_sample.api",
    "_warnings",
)

# The private classes in pickles of release 0.2.0: dataclasses, and NamedTuples with their fields.
RELEASED_DATACLASSES = (
    "_estimators.corrected.RatioFit",
    "_estimators.corrected.Stack",
    "_models.densities.Densities",
    "_models.learners.Learner",
    "_models.ratio.SmoothRatio",
    "_preprocess.encoder.Encoder",
    "_preprocess.projection.Projection",
    "_tables.tables.Table",
    "_tasks.density_ratio.model.RatioModel",
    "_tasks.drift.events.Margin",
)
RELEASED_TUPLES = {
    "_models.densities.Stacked": "points sizes weights folds",
    "_models.features.Features": "quantiles orders pairs",
    "_models.mixtures.Mixtures": "log_weights means factors",
    "_models.warp.Transform": "columns matrix log_determinant",
    "_preprocess.filling.Copula": "ordered precision",
    "_preprocess.mixed.Slices": "labels start width unit",
    "_preprocess.projection.Components": "median typical mean axes explained",
    "_tasks.drift.events.Profile": "margins companions pairs tables",
    "_tasks.drift.limits.Limits": "usual reference_size tolerance critical largest_size",
    "_tasks.drift.novelty.Novelty": "centre scale points limits",
    "_tasks.drift.schema.Schema": "given skipped names kinds labels",
    "_tasks.drift.storage.Fitted": "schema profile novelty limits",
}


def keep_released_names() -> None:
    """Let pickle find a class under every name that a release has written."""
    for name in _MODULES_OF_PUBLIC_CLASSES:
        sys.modules[f"nnklcpp.{name}"] = sys.modules["nnklcpp"]
    for path in (*RELEASED_DATACLASSES, *RELEASED_TUPLES):
        module_name, _, name = f"nnklcpp.{path}".rpartition(".")
        module = _present_or_empty(module_name)
        if not hasattr(module, name):
            setattr(module, name, _stand_in(name, RELEASED_TUPLES.get(path)))


def _present_or_empty(module_name: str) -> ModuleType:
    try:
        return import_module(module_name)
    except ModuleNotFoundError:
        return sys.modules.setdefault(module_name, ModuleType(module_name))


def _stand_in(name: str, tuple_fields: str | None) -> type:
    return type(name, (), {}) if tuple_fields is None else namedtuple(name, tuple_fields)


def upgrade_density_ratio(state: dict[str, Any]) -> dict[str, Any]:
    """The state of a `DensityRatio` of release 0.2.0, without its rows and labels.

    Its quantiles stay as they were, since the log ratios must.
    """
    state = {"ignore": None, "max_rows": MAX_ROWS} | state
    if "_models" in state:
        columns = remember_columns([state.pop("_columns")])
        columns = columns._replace(common_labels=dict.fromkeys(columns.common_labels, ()))
        functions = [_ratio_function(model) for model in state.pop("_models")]
        state["_ratio"] = TableRatio(columns, functions)
    return state


def _ratio_function(model: Any) -> RatioFunction:
    atoms = Atoms(rows_with_gaps(model.counted), model.by_count)
    if model.fit is None:
        return RatioFunction(atoms, model.offset, None)
    old = model.fit.smooth
    smooth = SmoothRatio(
        old.densities.transform, old.densities.mixtures, old.features, old.coefficients, old.offset
    )
    log_ratio = LogRatio(smooth, model.fit.stack and Stack(**vars(model.fit.stack)))
    return RatioFunction(atoms, model.offset, PointRatio(_encoder(model.encoder), log_ratio, []))


def _encoder(old: Any) -> Encoder:
    """It held the fitted points, from which it fitted its copula on first use; and labels."""
    width = len(old.columns)
    some_points = np.concatenate([part[:: 1 + len(part) // 5000, :width] for part in old.points])
    slices = {
        at: given._replace(labels=tuple(range(len(given.labels)))) if at < width else given
        for at, given in old.slices.items()
    }
    return replace(old, slices=slices, copula=Copula.fit(some_points))


def upgrade_drift_report(state: dict[str, Any]) -> dict[str, Any]:
    """The state of a `DriftReport` of release 0.2.0."""
    if "n_rows" in state:
        return state
    return state | {"n_rows": len(state["row_scores"]), "subgroups": [], "_charts": []}


def upgrade_drift_history(state: dict[str, Any]) -> dict[str, Any]:
    """The state of a `DriftHistory` of release 0.2.0."""
    return {"drifting_columns": []} | state


def upgrade_monitor(state: dict[str, Any]) -> dict[str, Any]:
    """The state of a `DriftMonitor` of release 0.2.0, without its rows and rare values."""
    if "_fitted" not in state:
        return state
    state = dict(state)
    fitted = state.pop("_fitted")
    baselines = []
    if fitted is not None:
        arrays = fitted.profile._asdict() | fitted.novelty._asdict() | fitted.limits._asdict()
        columns = [ValueCounts(old.values, old.counts) for old in arrays.pop("margins")]
        baselines.append(_Version1Monitor(fitted.schema, columns, arrays).baseline())
    return state | {"watch_size": False, "_baselines": baselines}


def read_monitor_version_1(header: Header, arrays: Arrays) -> tuple[float, list[Any], list[Any]]:
    """The alpha, the ignored columns and the baselines of a monitor's file of release 0.2.0."""
    arrays = dict(arrays)
    require(all(np.isfinite(array).all() for array in arrays.values()), "an array is not finite")
    schema = Schema(
        given=header["given"] and list(plain(header["given"])),
        skipped=list(plain(header["skipped"])),
        names=list(plain(header["names"])),
        kinds=header["kinds"],
        labels=[list(plain(labels)) for labels in header["labels"]],
    )
    schema.check()
    values, counts = (np.split(arrays[key], arrays["ends"][:-1]) for key in ("values", "counts"))
    baseline = _Version1Monitor(schema, list(map(ValueCounts, values, counts)), arrays).baseline()
    baseline.limits.check()
    return header["options"]["alpha"], list(plain(header["options"]["ignore"])), [baseline]


class _Version1Monitor:
    """Today's baseline from a monitor that kept every value's count and 8,192 scaled rows.

    Its limits carry over to the checks that it had. The checks that came later, such as those of
    subgroups and duplicates, stay silent until the monitor is fitted again.
    """

    _BATCHES = 25  # their number was not stored
    _SPREADS_IN_TOLERANCE = 3  # nor was the spread between batches
    _SILENT = 1e3  # a tolerance that no deviation reaches

    def __init__(self, schema: Schema, columns: list[ValueCounts], arrays: Arrays) -> None:
        self.old_labels = schema.labels
        self.columns = columns
        self.arrays = arrays
        self.categories = [j for j, kind in enumerate(schema.kinds) if kind == CATEGORIES]
        self.numbers = [j for j, kind in enumerate(schema.kinds) if kind not in (CATEGORIES, None)]
        labels: list[list[Any]] = [[] for _ in columns]
        for j in self.categories:
            shared = self._commonest(j, FEWEST_SHARING_ROWS)
            labels[j] = [schema.labels[j][code] for code in shared]
        self.schema = schema._replace(labels=labels)

    def baseline(self) -> Baseline:
        # Each column's values in order. Only the cross tables say how they went together.
        values = np.full((max(1, *(c.total for c in self.columns)), len(self.columns)), np.nan)
        for j, counted in enumerate(self.columns):
            codes = self._recoded(j, counted.values) if j in self.categories else counted.values
            values[: counted.total, j] = np.repeat(codes, counted.counts)
        numbers = [self._number_margin(j) for j in self.numbers]
        levels = [
            fit_level_margin(j, ValueCounts.of(values[:, j]), len(self.schema.labels[j]))
            for j in self.categories
        ]
        tables = self._cross_tables(levels)
        unmerged = dict.fromkeys(range(len(self.columns)), np.arange(MOST_BINS))
        relations = unknown_relations(self.arrays["pairs"].tolist(), unmerged).from_tables(tables)
        profile = ReferenceProfile(
            self.arrays["companions"], numbers, levels, relations, self._novelty(numbers), None
        )
        summary = replace(profile.summarise(BatchRows(values, {}, {})), cross_tables=tables)
        size = float(min(self.arrays["largest_size"].max(), len(values)))
        limits = self._limits(
            list(checks.checks_of(self.schema, profile, summary, (size, size), 1))
        )
        return Baseline(
            self.schema,
            profile,
            limits,
            subgroup_limits=None,
            unsteadiness=float(self.arrays["tolerance"].any()),
            usual_size=size,
            thinned_sizes=(size, size),
            watches_size=False,
            batch_names=[None] * self._BATCHES,
            outages={},
        )

    def _commonest(self, j: int, fewest: float) -> Indices:
        counted = self.columns[j]
        order = np.argsort(-counted.counts, kind="stable")
        return counted.values[order[counted.counts[order] >= fewest]].astype(np.int64)

    def _common_levels(self, j: int) -> Indices:
        return self._commonest(j, max(self.columns[j].total / 200, 5))[: MOST_BINS - 1]

    def _recoded(self, j: int, old_codes: np.ndarray) -> Indices:
        code_of = {label: code for code, label in enumerate(self.schema.labels[j])}
        labels = [self.old_labels[j][int(code)] for code in old_codes]
        return np.array([code_of.get(x, len(code_of) + short_hash(x)) for x in labels], np.int64)

    def _cut_levels(self, j: int, levels: Any) -> Floats:
        """The shares of rows up to the distinct values that were the quantiles."""
        up_to = np.cumsum(self.columns[j].counts)
        at = np.searchsorted(up_to, np.multiply(levels, up_to[-1])).clip(max=max(len(up_to) - 2, 0))
        return (up_to[np.unique(at)] - 0.5) / up_to[-1]

    def _number_margin(self, j: int) -> NumberMargin:
        """With the bins of the stored cross tables."""
        counted = self.columns[j]
        n_bins = int(np.clip(np.sqrt(counted.total / 30), 2, MOST_BINS))
        levels = self._cut_levels(j, np.arange(1, n_bins) / n_bins)
        edges = np.unique(counted.quantiles(levels))
        shares = -np.diff([counted.total, *counted.above(edges), 0]) / counted.total
        return replace(fit_number_margin(j, counted), edges=edges, bin_shares=shares)

    def _cross_tables(self, levels: list[LevelMargin]) -> Indices:
        """The other levels had the first bin, and now have the last."""
        moves = {j: np.eye(MOST_BINS, dtype=np.int64) for j in self.numbers}
        for margin in levels:
            bins = np.minimum(np.r_[MOST_BINS, np.arange(MOST_BINS - 1)], margin.n_common)
            moves[margin.column] = np.eye(MOST_BINS, dtype=np.int64)[:, bins]
        stored = zip(self.arrays["pairs"].tolist(), self.arrays["tables"], strict=True)
        tables = [moves[j] @ table @ moves[k].T for (j, k), table in stored]
        return np.array(tables, np.int64).reshape(-1, MOST_BINS, MOST_BINS)

    def _novelty(self, numbers: list[NumberMargin]) -> NoveltyModel:
        codes = [self._recoded(j, self._common_levels(j)) for j in self.categories]
        embedding = Embedding(
            numeric_columns=np.array(self.numbers, np.int64),
            centre=np.array([np.median(margin.quantiles) for margin in numbers]),
            scale=self.arrays["scale"][self.numbers],
            indicator_columns=np.repeat(np.array(self.categories, np.int64), [*map(len, codes)]),
            indicator_codes=np.concatenate([np.empty(0, np.int64), *codes]),
        )
        points = self.arrays["points"].astype(np.float64)
        old_centre = self.arrays["centre"][self.numbers]  # a median, and so one row's value
        points[:, : len(numbers)] += (old_centre - embedding.centre) / embedding.scale
        return fit_novelty(embedding, points, np.arange(len(points)) % 5, n_folds=5, threads=1)[0]

    def _events(self) -> dict[tuple[Any, ...], list[int]]:
        """For each kind of check and its columns, the positions of its stored limits."""
        events: list[tuple[Any, ...]] = []
        graded = set()
        for j, companion in enumerate(self.arrays["companions"]):
            kinds = [checks.MISSING] + [checks.MISSING_ALONE] * int(companion >= 0)
            if j in self.categories:
                kinds += [checks.NEW_LEVEL, checks.PILED]
                kinds += [checks.LEVEL] * len(self._common_levels(j))
            elif j in self.numbers:
                n_cuts = len(self._cut_levels(j, QUANTILE_LEVELS))
                is_whole = not (self.columns[j].values % 1).any()
                kinds += [checks.OUT_OF_RANGE] + [checks.FRACTIONAL] * is_whole + [checks.PILED]
                kinds += [checks.ABOVE_CUT] * n_cuts + [checks.MIDDLE] * (n_cuts > 3)
                graded |= {j} if n_cuts >= len(QUANTILE_LEVELS) - 1 else set()
            events += [(kind, j) for kind in kinds]
        for pair in self.arrays["pairs"].tolist():
            kinds = [checks.COMBINATION]
            if graded.issuperset(pair):
                kinds += [checks.CONCORDANCE] * 2 + [checks.TAIL_CONCORDANCE] * 2
            events += [(kind, *pair) for kind in kinds]
        events += [(checks.UNUSUAL,)] * 3
        require(len(events) == len(self.arrays["usual"]), "the limits do not match the columns")
        positions: dict[tuple[Any, ...], list[int]] = {}
        for position, event in enumerate(events):
            positions.setdefault(event, []).append(position)
        return positions

    def _limits(self, of_reference: list[checks.Check]) -> CheckLimits:
        """Each check takes the limit of the stored one of its kind with the nearest share."""
        positions = self._events()
        stored_usual = self.arrays["usual"]
        sources = []
        usual = []
        is_known = []
        for check in of_reference:
            kind = checks.ABOVE_CUT if check.kind is checks.MEAN_RANK else check.kind
            alike = positions.get((kind, *check.columns), [])
            share = (check.hits + 1) / (check.total + 2)
            source = alike[np.abs(stored_usual[alike] - share).argmin()] if alike else 0
            # The shares of distributions follow from the counts, but not those of faulty rows.
            is_stored = bool(alike) and (kind.is_fault or kind.out_of_fold)
            if kind is checks.UNUSUAL:  # the rows that were counted are no real ones
                source = alike.pop(0)
            sources.append(source)
            usual.append(stored_usual[source] if is_stored else share)
            is_known.append(is_stored or bool(alike))
        traits = checks.traits_of(of_reference)
        tolerance = np.where(is_known, self.arrays["tolerance"][sources], self._SILENT)
        return CheckLimits(
            usual=np.array(usual),
            tolerance=np.maximum(tolerance, traits.least_slack),
            spread=tolerance / self._SPREADS_IN_TOLERANCE * is_known,
            two_sided=traits.two_sided,
            reference_size=self.arrays["reference_size"][sources],
            batch_size=self.arrays["largest_size"][sources],
            farthest_batch=np.full(len(sources), NO_BATCH),
            critical=float(self.arrays["critical"]),
        )
