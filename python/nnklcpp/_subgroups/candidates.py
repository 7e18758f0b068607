"""Propose rules for one outcome, and judge them.

The core proposes by a beam search (cpp/subgroups/beam.hpp). A proposal is a candidate if it is
significant. Candidates of all outcomes are then compared by their strength, which says how well
each describes the change: many are significant that only echo the true one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._subgroups.binned import RANGE_BINS, BinnedRows
from nnklcpp._subgroups.bins import sizes_of
from nnklcpp._subgroups.evidence import (
    cut_log_ratios,
    design_effects,
    excess_log_ratio,
    log_ratio,
    pvalue_bound,
    split_at,
)
from nnklcpp._subgroups.findings import Finding
from nnklcpp._subgroups.outcomes import Aspect, Outcome, column_outcomes, residual_outcome
from nnklcpp._subgroups.rules import Rule

_DEPTH = 3
# In a large table every detail is significant. To be worth reading, a further condition must raise
# the score by 3%, and twice the levels by a quarter.
_CONDITION_DISCOUNT = 0.97
_DOUBLING_DISCOUNT = 0.8
# A change of a column's values must beat a change of size that would explain the same rows.
_COLUMN_DISCOUNT = 0.9
# Of a wide table only the outcomes that changed most are searched, which keeps the cost linear.
_MAX_OUTCOMES = 40
_STEADY_EFFECT = 4.0  # a column with a larger design effect wanders from unit to unit
_PLAIN_GROWTH = 4.5  # evidence of three standard errors
_SIZE_PRIOR = 1 / 3  # the other outcomes share the rest
_WHOLE_TABLE_PRIOR = 1 / 2**_DEPTH  # what the core's prior leaves over


class Proposal(NamedTuple):
    """A rule with the core's terms for it. `score` is None if the core did not propose it."""

    rule: Rule
    score: float | None
    cost: float
    discount: float


class Candidate(NamedTuple):
    """`score` takes the rows to be independent, and `trust` is the part of it that counts."""

    finding: Finding
    score: float
    trust: float
    charge: float

    @property
    def strength(self) -> float:
        return self.score * self.trust - self.charge


class Judge:
    """Finds candidates among the rows that remain to be explained."""

    def __init__(self, binned: BinnedRows, alpha: float, target: int | None, threads: int) -> None:
        self.remainder = binned.whole
        self._bins = binned.bins
        self._codes = binned.codes.copy()
        self._alpha = alpha
        self._has_target = target is not None
        self._threads = threads
        self._column_sets = _column_sets(binned)

        columns = range(len(binned.bins)) if target is None else [target]
        outcomes = [
            outcome
            for j in columns
            for outcome in column_outcomes(j, binned.bins[j], binned.margin(j))
        ]
        outcomes += [
            residual_outcome(column, residuals, binned.stacked.masses)
            for column, residuals in binned.whole.residuals.items()
            if not np.isnan(residuals).all()
        ]
        self._values_of = {o.column: o for o in outcomes if o.aspect is Aspect.VALUES}
        # A level is an outcome only if the data speak for it, so each column may have had one.
        possible = len(columns) + sum(o.aspect is not Aspect.LEVEL for o in outcomes)
        self._outcome_prior = (1 - _SIZE_PRIOR) / possible
        if len(outcomes) > _MAX_OUTCOMES:
            outcomes.sort(key=lambda o: -excess_log_ratio(binned.whole.tally(o, Rule())))
        self.outcomes = [Outcome(Aspect.SIZE)] * (target is None) + outcomes[:_MAX_OUTCOMES]

    def set_aside(self, finding: Finding) -> None:
        self.remainder = self.remainder.without(finding)
        for column, is_hidden in self.remainder.stacked.hidden.items():
            self._codes[is_hidden, column] = self._bins[column].other

    def candidates(self, outcome: Outcome, width: int, count: int) -> list[Candidate]:
        """The strongest first, from a beam of this width and so many of its proposals."""
        judged = (
            self._judge(outcome, proposal)
            for columns in self._column_sets
            for proposal in self._proposals(outcome, columns, width, count)
        )
        candidates = [candidate for candidate in judged if candidate is not None]
        # Design effects are too noisy to choose among similar rules, so these share the best trust.
        trust = max((candidate.trust for candidate in candidates), default=1.0)
        candidates = [candidate._replace(trust=trust) for candidate in candidates]
        if self._may_be_whole_table(outcome, has_subgroup=bool(candidates)):
            whole_table = Proposal(Rule(), None, -np.log(_WHOLE_TABLE_PRIOR), _CONDITION_DISCOUNT)
            candidates += filter(None, [self._judge(outcome, whole_table)])
        return sorted(candidates, key=lambda candidate: -candidate.strength)

    def parents(self, finding: Finding) -> list[Candidate]:
        """The finding without one of its conditions, wherever that is significant too."""
        conditions = finding.rule.conditions
        # A shorter rule costs less, so the finding's cost is on the safe side.
        cost = finding.cost + np.log(self._prior(finding.outcome))
        rules = [Rule(conditions[:i] + conditions[i + 1 :]) for i in range(len(conditions))]
        judged = (self._judge(finding.outcome, Proposal(rule, None, cost, 1.0)) for rule in rules)
        return sorted(filter(None, judged), key=lambda candidate: -candidate.strength)

    def _may_be_whole_table(self, outcome: Outcome, *, has_subgroup: bool) -> bool:
        if outcome.column is None:
            return False
        if outcome.aspect is Aspect.LEVEL and self._bins[outcome.column].is_category:
            return False  # that is a change in the level's size
        # A target's overall change is told by its effect, and gives way to any subgroup. Only a
        # residual shows that it moved alike everywhere.
        return not (self._has_target and has_subgroup) or outcome.aspect is Aspect.RESIDUAL

    def _prior(self, outcome: Outcome) -> float:
        return (
            _SIZE_PRIOR if outcome.aspect is Aspect.SIZE else self._outcome_prior / outcome.choices
        )

    def _proposals(
        self, outcome: Outcome, usable: list[int], width: int, count: int
    ) -> Iterator[Proposal]:
        stacked = self.remainder.stacked
        columns = [j for j in usable if j != outcome.column]
        for conditions, score, cost, discount in _core.search_rules(
            self._codes,
            sizes_of(self._bins),
            ~stacked.is_category,
            np.array(columns, np.int64),
            self.remainder.classes(outcome),
            outcome.class_count,
            stacked.masses,
            stacked.x_count,
            depth=_DEPTH,
            width=width,
            results=count,
            discounts=(_CONDITION_DISCOUNT, _DOUBLING_DISCOUNT),
            threads=self._threads,
        ):
            # The prior is over rules on all columns, however few of them were searched.
            cost += len(conditions) * np.log(
                (len(self._bins) - (outcome.column is not None)) / len(columns)
            )
            if score > cost:  # or else it does not stand out from the other rows
                parts = (self._bins[j].condition(j, codes) for j, codes in conditions.items())
                yield Proposal(Rule(tuple(parts)), score, cost, discount)

    def _judge(self, outcome: Outcome, proposal: Proposal) -> Candidate | None:
        remainder = self.remainder
        is_size = outcome.aspect is Aspect.SIZE
        table = remainder.tally(outcome, proposal.rule)
        cut = int(cut_log_ratios(table).argmax())
        cost = float(proposal.cost - np.log(self._prior(outcome)))
        if_independent = log_ratio(split_at(table, cut))
        if pvalue_bound(if_independent, cost) > self._alpha:
            return None
        effects = design_effects(remainder.stacked, *remainder.event(outcome, proposal.rule, cut))
        finding = Finding(outcome, proposal.rule, cut, split_at(table, cut), effects, cost)
        if finding.pvalue > self._alpha:
            return None
        if is_size and self._is_change_of_gaps(finding):
            return None
        if not is_size and self._is_change_of_size(finding):
            return self._as_size(outcome, proposal)

        strength = max(if_independent, excess_log_ratio(table))
        if proposal.score is not None and is_size:
            strength = min(strength, proposal.score)
        elif proposal.score is not None:
            strength = max(proposal.score, (strength + proposal.score) / 2)
        is_column_in_doubt = outcome.aspect is Aspect.RESIDUAL and not self._has_target
        if is_column_in_doubt and outcome.column in self._values_of:
            # A broken column also moves the residuals of those that it predicts, but not their
            # values.
            values = remainder.tally(self._values_of[outcome.column], proposal.rule)
            strength += max(excess_log_ratio(values), 0)
        strength *= proposal.discount
        if not is_size:
            strength *= _COLUMN_DISCOUNT
        # The whole table is charged like one bound, since its best cut was chosen like one.
        charge = max(proposal.cost, np.log(RANGE_BINS * len(self._bins)))
        # The bound on a design effect is cautious, which suits a test better than a ranking.
        return Candidate(finding, strength, np.sqrt(finding.evidence / if_independent), charge)

    def _as_size(self, outcome: Outcome, proposal: Proposal) -> Candidate | None:
        """The rule with the outcome's level as one more condition, which a beam may have missed."""
        level = outcome.event
        if level is None or level.levels is None or len(proposal.rule.conditions) == _DEPTH:
            return None
        rule = Rule(tuple(sorted([*proposal.rule.conditions, level], key=lambda c: c.column)))
        # At least what the core charges for one more level: half, its column, half, and itself.
        cost = proposal.cost + np.log(4 * len(self._bins) * len(self._bins[level.column]))
        discount = proposal.discount * _CONDITION_DISCOUNT
        return self._judge(Outcome(Aspect.SIZE), Proposal(rule, None, cost, discount))

    def _is_change_of_gaps(self, finding: Finding) -> bool:
        """Whether the rows that seem to have left a rule only lost one of its columns."""
        stacked = self.remainder.stacked
        for condition in finding.rule.conditions:
            others = Rule(tuple(part for part in finding.rule.conditions if part is not condition))
            gaps = stacked.inside(others) & np.isnan(stacked.values(condition.column))
            if (
                others.conditions
                and log_ratio(stacked.tally(gaps, 2)) > log_ratio(finding.table) / 4
            ):
                return True
        return False

    def _is_change_of_size(self, finding: Finding) -> bool:
        """Whether rows of some values came or went, rather than took other values.

        Then the rule's remaining rows are as frequent as ever, and the rule as a whole is not.
        """
        if self._has_target or not finding.rule.conditions:
            return False
        if finding.outcome.aspect is Aspect.MISSING:
            return False
        table = finding.table
        outside = self.remainder.tally(finding.outcome, Rule()).sum(axis=1) - table.sum(axis=1)
        below, above, together = (
            log_ratio(np.column_stack([part, outside.clip(0)]))
            for part in (table[:, 0], table[:, 1], table.sum(axis=1))
        )
        # A level that is all but gone has vanished, unless the other levels plainly grew.
        is_gone = finding.outcome.aspect is Aspect.LEVEL and table[0, 1] < 1
        return bool(min(below, above) < together + _PLAIN_GROWTH * is_gone)


def _column_sets(binned: BinnedRows) -> list[list[int]]:
    """All columns; and for dependent rows the steady ones, which the rest would crowd out.

    The core takes rows to be independent, so it favours rules on whatever wanders, such as a day's
    delays, though those then prove insignificant.
    """
    stacked = binned.stacked
    every = list(range(len(binned.bins)))
    if stacked.units is None:
        return [every]
    everywhere = np.ones(len(stacked.rows), bool)
    steady = []
    for j, bins in enumerate(binned.bins):
        codes = binned.codes[:, j]
        is_hit = codes % 2 == 0 if bins.is_category else codes < len(bins) / 2
        if design_effects(stacked, is_hit, everywhere, everywhere).max() < _STEADY_EFFECT:
            steady.append(j)
    return [every, steady] if 0 < len(steady) < len(every) else [every]
