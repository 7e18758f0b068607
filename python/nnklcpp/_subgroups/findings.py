"""A subgroup as the search finds it, and the rows that remain to be explained after it."""

from dataclasses import dataclass, field, replace

import numpy as np

from nnklcpp._runtime.types import Floats, Mask
from nnklcpp._subgroups.bins import Bins
from nnklcpp._subgroups.evidence import log_ratio, pvalue_bound
from nnklcpp._subgroups.outcomes import Aspect, Classes, Outcome
from nnklcpp._subgroups.residuals import ResidualModel
from nnklcpp._subgroups.rules import Rule
from nnklcpp._subgroups.stacked import StackedRows

_NEAR_COPY = 0.5  # the share of their rows that two rules have in common


@dataclass(frozen=True, eq=False)
class Finding:
    """A change of `outcome` inside `rule`.

    Attributes
    ----------
    cut, table
        The rule's mass in x and y, up to this class and above it. For a size, outside and inside.
    design_effects, cost
        What `evidence` needs besides.
    factors, strata
        The change is set aside by scaling the masses of x and y, in each of a column's bins, or
        else outside and inside the rule. Without factors, it is set aside by hiding the column.
    sizes
        The mass of x and y outside and inside the rule, if it was counted beyond the sample.
    is_rival
        Whether it is another reading of the first finding. It is then not set aside.
    original
        The position of the earlier finding that it says again, if any.
    """

    outcome: Outcome
    rule: Rule
    cut: int
    table: Floats
    design_effects: Floats
    cost: float
    factors: Floats | None = None
    strata: Bins | None = None
    sizes: Floats | None = None
    is_rival: bool = False
    original: int | None = None

    @property
    def evidence(self) -> float:
        return log_ratio(self.table / self.design_effects[:, None])

    @property
    def pvalue(self) -> float:
        return pvalue_bound(self.evidence, self.cost)

    def repeats(self, earlier: "Finding", stacked: StackedRows) -> bool:
        """Whether it has nearly the same rows, or is the rest of a trend along the same numbers."""
        if not self.rule.columns and not earlier.rule.columns:
            return self.outcome.column == earlier.outcome.column
        if self._trend() == earlier._trend():
            return True
        if not self.rule.columns or not earlier.rule.columns:
            return False
        inside = self.rule.holds(stacked.rows)
        return overlap(inside, earlier.rule.holds(stacked.rows), stacked) > _NEAR_COPY

    def _trend(self) -> tuple[object, ...]:
        """The finding without the bounds of its ranges."""
        unbounded = [(c.column, str(c.levels)) for c in self.rule.conditions]
        return (self.outcome.column, *unbounded)


def overlap(one: Mask, other: Mask, stacked: StackedRows) -> float:
    """The share of the rows in either set that are in both."""
    return float(stacked.masses[one & other].sum() / (stacked.masses[one | other].sum() or 1))


@dataclass(frozen=True, eq=False)
class Remainder:
    """Stacked rows and their residuals by column, with the findings so far set aside.

    A row has no residual if it lacks a predictor that is `needed`.
    """

    stacked: StackedRows
    model: ResidualModel
    needed: Mask
    residuals: dict[int, Floats]
    # A search judges many rules for one outcome in a row.
    _last_classes: dict[Outcome, Classes] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, stacked: StackedRows, model: ResidualModel, needed: Mask) -> "Remainder":
        residuals = dict(zip(model.columns.tolist(), model.residuals(stacked.rows).T, strict=True))
        gaps = {
            j: np.flatnonzero(np.isnan(stacked.values(j))) for j in np.flatnonzero(needed).tolist()
        }
        for column, values in residuals.items():
            for predictor in gaps.keys() & model.predictors(column):
                values[gaps[predictor]] = np.nan
        return cls(stacked, model, needed, residuals)

    def classes(self, outcome: Outcome) -> Classes:
        if outcome not in self._last_classes:
            self._last_classes.clear()
            self._last_classes[outcome] = self._classes(outcome)
        return self._last_classes[outcome]

    def _classes(self, outcome: Outcome) -> Classes:
        column = outcome.column
        if column is None:
            return np.zeros(len(self.stacked.rows), np.int8)
        is_residual = outcome.aspect is Aspect.RESIDUAL
        classes = outcome.classes(
            self.residuals[column] if is_residual else self.stacked.values(column)
        )
        sources = [column, *self.model.predictors(column)] if is_residual else [column]
        classes[~self.stacked.visible(*sources)] = -1
        return classes

    def tally(self, outcome: Outcome, rule: Rule) -> Floats:
        """The mass of x and y in each class inside the rule; for a size, outside and inside.

        A size is taken among the rows that have the rule's columns, so that gaps do not change it.
        """
        inside = self.stacked.inside(rule)
        if outcome.aspect is Aspect.SIZE:
            return self.stacked.tally(inside, 2, self.stacked.known(*rule.columns))
        return self.stacked.tally(self.classes(outcome), outcome.class_count, inside)

    def event(self, outcome: Outcome, rule: Rule, cut: int) -> tuple[Mask, Mask, Mask]:
        """Which rows are hits, among which they are counted, and of which it is known at all."""
        inside = self.stacked.inside(rule)
        if outcome.aspect is Aspect.SIZE:
            is_known = self.stacked.known(*rule.columns)
            return inside, is_known, is_known
        classes = self.classes(outcome)
        return classes > cut, inside & (classes >= 0), classes >= 0

    def without(self, finding: Finding) -> "Remainder":
        if finding.is_rival:
            return self
        column = finding.outcome.column
        inside = self.stacked.inside(finding.rule)
        if finding.factors is None:
            assert column is not None
            return replace(self, stacked=self.stacked.hiding(column, inside))
        strata = inside.view(np.uint8)
        if finding.strata is not None and column is not None:
            strata = finding.strata.codes(self.stacked.values(column))
        return replace(self, stacked=self.stacked.thinned(strata, finding.factors))
