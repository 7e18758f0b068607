"""Checks inside subgroups, such as one airline at one airport.

The subgroups are a catalog of rules that is fixed on the reference. Each has a check of its size,
and one for each event: that a column is missing, or far above or below what the other columns
predict. A column's own values vary too much to show a fault in a few rows; its residual does not.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnklcpp._runtime.archive import require, require_shape
from nnklcpp._runtime.lazy import lazy
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._subgroups.catalog import Catalog, fit_catalog
from nnklcpp._subgroups.residuals import ResidualModel, fit_residuals
from nnklcpp._subgroups.subgroup import Heading, condition_in_words
from nnklcpp._tasks.drift.limits import CheckTraits, ShareCounts, deviation
from nnklcpp._tasks.drift.margins import QUANTILE_LEVELS, NumberMargin
from nnklcpp._tasks.drift.novelty import EMBEDDING_WIDTH, MOST_ROWS
from nnklcpp._tasks.drift.schema import CATEGORIES, Schema

_ALL_VALUES = -1  # in place of the number of codes
_OUTLYING = 0.02  # the share of the reference's residuals that count as high, and as low
_LEAST_RESIDUAL = 1.5  # in standard deviations, for a column that the others all but determine
_LEAST_SHARE = 0.004
_LEAST_ROWS = 15  # of a subgroup in a batch, for its absence to show
_MOST_RULES = 3000
_MOST_CHECKS = 60_000  # they make up most of the file
_MOST_COUNTS = 2_000_000  # of checks times batches, which bounds the memory of a fit
# An event in a subgroup is no news unless it is so many times as common as in the other rows.
_ABOVE_THE_REST = 2.0
# Factors of a subgroup's size that are always ordinary, and that a timetable may bring about.
_LEAST_SIZE_FACTOR = 1.25
_SEASONAL_SIZE_FACTOR = 2.5
_LEAST_EVENT_SLACK = 0.2
_SEASONAL_EVENT_SLACK = 1.3  # an event may rise from 2% to 40% of a subgroup's rows


@dataclass(frozen=True, eq=False)
class SubgroupWatch:
    """The rules, and the model of the residuals. Checks run by rule, and within it by event."""

    n_codes: Indices  # for each column, how many of its codes a rule may name
    catalog: Catalog
    model: ResidualModel
    low: Floats  # for each of the model's columns, the residuals beyond which it is an event
    high: Floats
    quantiles: Floats  # (model's columns, quantiles)
    usual_ranks: Floats  # (rules, model's columns): the mean share of those that a value exceeds

    def check(self) -> None:
        n_modelled = len(self.model.columns)
        widths = {len(self.n_codes), len(self.catalog.bins), len(self.model.curves)}
        require(len(widths) == 1, "the subgroups' columns do not match")
        require_shape(self.low, (n_modelled,), "low")
        require_shape(self.high, (n_modelled,), "high")
        require_shape(self.quantiles, (n_modelled, None), "quantiles")
        require_shape(self.usual_ranks, (self.n_rules, n_modelled), "usual_ranks")

    @property
    def n_rules(self) -> int:
        return len(self.catalog)

    @lazy
    def event_columns(self) -> Indices:
        """The column of each event: those of missing values, of high residuals, and of low ones."""
        modelled = self.model.columns
        return np.concatenate([np.arange(len(self.n_codes)), modelled, modelled])

    @lazy
    def _is_judged(self) -> Mask:
        """(rules, events). A rule on a column selects that column's outliers by itself."""
        uses = np.array([self.catalog.uses(j) for j in range(len(self.n_codes))])
        return ~uses[self.event_columns].T

    def inputs(self, values: Floats) -> Floats:
        return _inputs(values, self.n_codes)

    def events(self, values: Floats, inputs: Floats) -> Mask:
        """(rows, events), from the values and their `inputs`."""
        residuals = self.model.residuals(inputs).T
        flags = [np.isnan(values.T), residuals > self.high[:, None], residuals < self.low[:, None]]
        return np.concatenate(flags).T

    def count(self, values: Floats) -> Indices:
        """(1 + rules, 1 + events): rows, then rows with each event; in all, then in each rule."""
        inputs = self.inputs(values)
        events = self.events(values, inputs)
        whole = [len(values), *np.count_nonzero(events, axis=0)]
        return np.vstack([whole, self.catalog.count(inputs, events)])

    def share_counts(self, counted: Indices) -> ShareCounts:
        whole = counted[0]
        inside = counted[1:].astype(float)
        outside = whole - inside
        totals = np.column_stack([np.full(self.n_rules, whole[0]), inside[:, :1] * self._is_judged])
        expected = (_ABOVE_THE_REST * outside / outside[:, :1].clip(min=1)).clip(max=1)
        expected[:, 0] = 0
        return ShareCounts(inside.ravel() * (totals.ravel() > 0), totals.ravel(), expected.ravel())

    def traits(self, counts: ShareCounts) -> CheckTraits:
        """Those of all checks, given the reference's counts."""
        is_size = np.arange(counts.hits.shape[1]) % (1 + len(self.event_columns)) == 0
        usual = counts.pooled_shares
        seasonal = -deviation(usual / _SEASONAL_SIZE_FACTOR, usual)
        least = -deviation(usual / _LEAST_SIZE_FACTOR, usual)
        return CheckTraits(
            two_sided=is_size,
            slack=np.where(is_size, seasonal, _SEASONAL_EVENT_SLACK),
            least_slack=np.where(is_size, least, _LEAST_EVENT_SLACK),
        )

    def sizes_of_ranges(self) -> Mask:
        """Which checks are the size of a rule with a range. Levels alone follow a timetable."""
        chosen = np.zeros((self.n_rules, 1 + len(self.event_columns)), bool)
        for j in np.flatnonzero(self.n_codes == _ALL_VALUES).tolist():
            chosen[:, 0] |= self.catalog.uses(j)
        return chosen.ravel()

    def describe(self, schema: Schema) -> tuple[list[Any], list[str]]:
        """For each check, the name of its column (None for a size), and its event in words."""
        headings = headings_of(schema)
        n_modelled = len(self.model.columns)
        events = ["are missing"] * len(schema.names)
        events += ["are higher than predicted"] * n_modelled
        events += ["are lower than predicted"] * n_modelled
        words = []
        for rule in map(self.catalog.rule, range(self.n_rules)):
            where = " and ".join(condition_in_words(c, headings[c.column]) for c in rule.conditions)
            words += [f"have {where}", *(f"{event}, where {where}" for event in events)]
        return [None, *(schema.names[j] for j in self.event_columns)] * self.n_rules, words


def fit_subgroups(
    schema: Schema, numbers: list[NumberMargin], values: Floats, batch_size: float, n_batches: int
) -> SubgroupWatch | None:
    """From rows in random order. One column has no subgroups, and nor has a bare embedding."""
    is_category = np.array([kind == CATEGORIES for kind in schema.kinds])
    is_embedding = len(numbers) >= EMBEDDING_WIDTH and not is_category.any()
    if len(schema.names) < 2 or is_embedding:
        return None
    n_codes = np.array([len(labels) for labels in schema.labels], np.int64)
    n_codes[[margin.column for margin in numbers]] = _ALL_VALUES
    inputs = _inputs(values, n_codes)
    model = fit_residuals(inputs, is_category)
    n_checks = min(_MOST_CHECKS, _MOST_COUNTS // n_batches)
    catalog = fit_catalog(
        inputs,
        is_category,
        np.array([schema.time(j) is not None for j in range(len(schema.names))]),
        least_share=max(_LEAST_SHARE, _LEAST_ROWS / batch_size),
        most_rules=min(_MOST_RULES, n_checks // (1 + len(schema.names) + 2 * len(model.columns))),
    )
    if not len(catalog):
        return None

    some = inputs[: 2 * MOST_ROWS]
    residuals = np.nan_to_num(model.residuals(some))
    low, high = np.quantile(residuals, [_OUTLYING, 1 - _OUTLYING], axis=0)
    by_column = {margin.column: margin.quantiles for margin in numbers}
    quantiles = np.array([by_column[j] for j in model.columns]).reshape(-1, len(QUANTILE_LEVELS))
    usual_ranks = np.empty((len(catalog), len(model.columns)))
    for at, j in enumerate(model.columns):
        counted = catalog.count(some, np.c_[~np.isnan(some[:, j]), some[:, [j]] > quantiles[at]])
        usual_ranks[:, at] = counted[:, 2:].mean(axis=1) / counted[:, 1].clip(min=1)
    return SubgroupWatch(
        n_codes,
        catalog,
        model,
        np.minimum(low, -_LEAST_RESIDUAL),
        np.maximum(high, _LEAST_RESIDUAL),
        quantiles,
        usual_ranks.round(2),
    )


def headings_of(schema: Schema) -> list[Heading]:
    return [
        Heading(name, schema.labels[j] if schema.kinds[j] == CATEGORIES else None, schema.time(j))
        for j, name in enumerate(schema.names)
    ]


def _inputs(values: Floats, n_codes: Indices) -> Floats:
    """Identifiers and levels without a label are left out, as NaN."""
    inputs = values.copy(order="F")
    for j in np.flatnonzero(n_codes != _ALL_VALUES):
        inputs[:, j][inputs[:, j] >= (n_codes[j] or -np.inf)] = np.nan
    return inputs
