"""The change in a target's mean: what the other columns account for, and what they do not.

This is the decomposition of Oaxaca and Blinder (1973). The mean to expect is doubly robust (Robins,
Rotnitzky and Zhao 1994): the reference's regression averaged over x, plus its residuals reweighted
to x. Rows beyond the reference's reach get bounds in the manner of Manski (1990).
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import bdtrc, stdtrit

from nnklcpp._display import wording
from nnklcpp._models.conditional import Predictors, fit_conditional
from nnklcpp._runtime.archive import plain
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats, Mask, Singles
from nnklcpp._subgroups.binned import BinnedRows
from nnklcpp._subgroups.stacked import StackedRows
from nnklcpp._subgroups.subgroup import Heading
from nnklcpp._tables.tables import Table

_FITTED_ROWS = 30_000  # all the reference's residuals are used, which makes up for the rest
_PREDICTED_ROWS = 50_000  # at a time
_MAX_STRATA = 20
_ROWS_IN_STRATUM = 50
_BY_CHANCE = 0.01  # how often equal distributions may seem to have rows beyond the reference


@public
@dataclass(frozen=True, eq=False)
class Effect:
    """How the mean of `explain`'s target changed. It prints as a few sentences.

    Attributes
    ----------
    target : hashable
        The column's name.
    reference : float
        Its mean in y.
    expected : float
        Its mean in x, had only the other columns changed.
    interval : (float, float)
        Where that mean would lie, with confidence 1 - alpha. It allows for sampling in both
        tables, and for the `uncovered` rows.
    observed : float or None
        Its mean in x, or None if x has no values of it. Rows without one are predicted.
    total, mix, within : float or None
        The change of the mean, and its two parts. `mix` is due to the other columns, and `within`
        to the target at equal values of those. Without values in x, only `mix` is known.
    uncovered : float
        The share of x that lies where y has no rows. The reference says nothing of their target,
        which is taken to lie anywhere in its range, and further the further out they are.
    """

    target: Hashable
    reference: float
    expected: float
    interval: tuple[float, float]
    observed: float | None
    uncovered: float
    _time: str | None = field(default=None, repr=False)

    @property
    def mix(self) -> float:
        return self.expected - self.reference

    @property
    def total(self) -> float | None:
        return None if self.observed is None else self.observed - self.reference

    @property
    def within(self) -> float | None:
        return None if self.observed is None else self.observed - self.expected

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON."""
        names = ("reference", "expected", "observed", "total", "mix", "within", "uncovered")
        numbers = {name: getattr(self, name) for name in names}
        return {"target": plain(self.target), **numbers, "interval": list(self.interval)}

    def __repr__(self) -> str:
        def shown(value: float, sign: str = "") -> str:
            return sign * (value > 0) + wording.number(value, self._time)

        subject = f"mean {Heading(self.target).title}"
        expected = f"{shown(self.expected)} ({' to '.join(map(shown, self.interval))})"
        if self.observed is None:
            text = f"Expect a {subject} of {expected}; it was {shown(self.reference)}."
        else:
            change = wording.change(subject, self.reference, self.observed, self._time)
            text = (
                f"M{change[1:]}. The other columns alone would give {expected}, which explains "
                f"{shown(self.mix, '+')} and leaves {shown(self.observed - self.expected, '+')}."
            )
        if self.uncovered:
            text += f" {wording.percent(self.uncovered)} of the new rows lie beyond the reference."
        return text


def estimate_effect(
    tables: list[Table], labelled: StackedRows, binned: BinnedRows, scores: Singles, alpha: float
) -> Effect:
    """`labelled` ends with the target. `binned` lacks it, and `scores` tell x from y."""
    is_x = np.arange(len(labelled.rows)) < labelled.x_count
    # The unit keeps the squares of a target of any size finite.
    unit = float(np.nanmax(np.abs(labelled.values(-1)))) or 1.0
    target = labelled.values(-1) / unit
    is_known = ~np.isnan(target)
    is_reference = ~is_x & is_known
    x_weights = labelled.masses * is_x / (labelled.masses @ is_x)

    distances = _distances_beyond(binned, scores, is_x, is_reference)
    is_beyond = ~np.isnan(distances)
    lows, highs = _bounds(target[is_reference], np.nan_to_num(distances))
    predicted, inflation = _regression(tables, labelled, target, is_reference)
    predicted = predicted.clip(lows, highs)
    residuals = np.where(is_reference, target - predicted, 0)
    y_weights = _reweighted(labelled.masses * is_reference, x_weights * ~is_beyond, scores)
    correction = y_weights @ residuals
    expected = x_weights @ predicted + correction

    errors = inflation * (residuals - correction / (y_weights.sum() or 1))
    margin = _margin(x_weights, y_weights, predicted, errors, labelled, alpha)
    beyond = x_weights * is_beyond
    low = max(expected - margin - beyond @ (predicted - lows), lows.min())
    high = min(expected + margin + beyond @ (highs - predicted), highs.max())

    observed = None
    if (known := x_weights * is_known).any():
        surprise = known @ np.nan_to_num(target - predicted) / known.sum()
        observed = float(unit * (x_weights @ predicted + surprise))
    heading = labelled.headings[-1]
    return Effect(
        target=heading.name,
        reference=float(unit * np.average(target[is_reference], 0, labelled.masses[is_reference])),
        expected=float(unit * np.clip(expected, low, high)),
        interval=(float(unit * low), float(unit * high)),
        observed=observed,
        uncovered=float(beyond.sum()),
        _time=heading.time,
    )


def _regression(
    tables: list[Table], labelled: StackedRows, target: Floats, is_reference: Mask
) -> tuple[Floats, float]:
    """The target's mean at every row, and the factor by which fitting shrank the residuals."""
    fitted = np.flatnonzero(is_reference)
    masses = labelled.masses[fitted]
    generator = np.random.default_rng(0)
    if labelled.counts is not None:  # The model's size follows its number of rows.
        size = int(min(masses.sum(), _FITTED_ROWS))
        places = (np.arange(size) + 0.5) * masses.sum() / size
        fitted = fitted[np.cumsum(masses).searchsorted(places)]
    elif len(fitted) > _FITTED_ROWS:
        fitted = generator.choice(fitted, _FITTED_ROWS, replace=False)
    if not np.ptp(target[fitted]):
        return np.full(len(target), target[fitted[0]]), 1.0
    weights = None if labelled.grains is None else labelled.masses[fitted]
    predictors = Predictors(tables[1].rows[fitted - labelled.x_count], tables[1].levels, weights)
    fit = fit_conditional(target[fitted], predictors, spread=False)
    usual = predictors.inputs
    predicted = [
        fit.model.mean(_within(table.rows[start : start + _PREDICTED_ROWS], usual, table))
        for table in tables
        for start in range(0, len(table.rows), _PREDICTED_ROWS)
    ]
    return np.concatenate(predicted), 1 / max(1 - fit.mean_parameters / len(fitted), 0.1)


def _within(rows: Floats, usual: Floats, table: Table) -> Floats:
    """The rows moved to where the model has seen some, since its curves may run wild outside.

    A number goes to the end of the usual range. A new level or gap takes the usual rows' in turn.
    """
    moved = rows.clip(usual.min(axis=0), usual.max(axis=0))
    for j in {*table.levels, *table.stand_ins}:
        is_code = (
            np.ones(len(rows), bool) if j in table.levels else rows[:, j] == table.stand_ins[j]
        )
        is_new = is_code & ~np.isin(rows[:, j], np.unique(usual[:, j]))
        turns = np.linspace(0, len(usual) - 1, np.count_nonzero(is_new)).astype(np.int64)
        moved[is_new, j] = usual[turns, j]
    return moved


def _reweighted(y_masses: Floats, x_weights: Floats, scores: Singles) -> Floats:
    """Weights of y's rows that match x's weight in each stratum of the scores."""
    usual = scores[y_masses > 0]
    count = int(np.clip(len(usual) // _ROWS_IN_STRATUM, 1, _MAX_STRATA))
    # Each stratum ends at a row of y, so that none is without one.
    cuts = np.unique(np.quantile(usual, np.arange(1, count) / count, method="lower"))
    strata = cuts[cuts < usual.max()].searchsorted(scores)
    return y_masses * (np.bincount(strata, x_weights) / np.bincount(strata, y_masses))[strata]


def _distances_beyond(
    binned: BinnedRows, scores: Singles, is_x: Mask, is_reference: Mask
) -> Floats:
    """How far each row of x lies outside the reference, in widths of its range; NaN if inside.

    A row is outside by a column's value, by a residual, which is a new combination of values, or
    by its score. Each counts only if more rows are outside by it than chance would put there.
    """
    stacked = binned.stacked
    variables = [
        *zip(stacked.rows.T, stacked.is_category, strict=True),
        *((values, False) for values in binned.whole.residuals.values()),
        (scores.astype(np.float64), False),
    ]
    x_mass = stacked.masses @ is_x
    y_mass = stacked.masses @ is_reference
    distances = np.full(len(is_x), np.nan)
    for position, (values, is_category) in enumerate(variables):
        usual = values[is_reference]
        is_missing = np.isnan(usual)
        distance = np.zeros(len(values))
        if is_category or is_missing.all():
            levels, inverse = np.unique(usual[~is_missing], return_inverse=True)
            is_outside = ~np.isin(values, levels) & ~np.isnan(values)
            # Good and Turing: new levels turn up as often as levels occur once.
            totals = np.bincount(inverse, stacked.masses[is_reference][~is_missing])
            lone = int(np.sum(totals <= 1))
        else:
            low = np.nanmin(usual)
            high = np.nanmax(usual)
            gaps = np.fmax(low - values, values - high)
            is_outside = gaps > 0
            if position < stacked.rows.shape[1] and high > low:
                distance = np.nan_to_num(gaps / (high - low))
            lone = 2
        if not is_missing.any():
            is_outside |= np.isnan(values)
        is_outside &= is_x
        count = int(stacked.masses @ is_outside)
        if count and bdtrc(count - 1, count + lone, x_mass / (x_mass + y_mass)) < _BY_CHANCE / len(
            variables
        ):
            distances[is_outside] = np.fmax(distances, distance)[is_outside]
    return distances


def _bounds(usual: Floats, distances: Floats) -> tuple[Floats, Floats]:
    """Where the target's mean may lie at each row: its range, widened with the row's distance."""
    low = usual.min()
    high = usual.max()
    if np.all((usual == low) | (usual == high)):  # a flag
        distances = np.zeros(len(distances))
    reach = (high - low) * distances
    return np.maximum(low - reach, 0 if low >= 0 else -np.inf), high + reach


def _margin(
    x_weights: Floats,
    y_weights: Floats,
    predicted: Floats,
    errors: Floats,
    stacked: StackedRows,
    alpha: float,
) -> float:
    """Half the interval's width, from y's `errors` and from the rows that x happens to have."""
    observations = np.ones(len(errors)) if stacked.counts is None else stacked.counts

    def if_independent(terms: Floats) -> float:
        return float(np.square(terms) @ (1 / observations))

    def variance_of_sum(weights: Floats, values: Floats) -> tuple[float, float]:
        """Of one sample's weighted values, with its degrees of freedom."""
        variance = if_independent(weights * values)
        if stacked.units is None:
            return variance, max(float(observations @ (weights > 0)) - 1, 1)
        sizes = np.bincount(stacked.units, weights)
        freedom = max(float(sizes.sum() ** 2 / (sizes @ sizes or 1)) - 1, 1)
        sums = np.bincount(stacked.units, weights * values)
        return max(float(sums @ sums) * (freedom + 1) / freedom, variance), freedom

    of_errors, freedom = variance_of_sum(y_weights, errors)
    of_rows, _ = variance_of_sum(x_weights, predicted - x_weights @ predicted)
    # The targets of x's rows will err like those of y's, in a sample of another size.
    of_new_errors = of_errors * if_independent(x_weights) / (if_independent(y_weights) or 1)
    return float(stdtrit(freedom, 1 - alpha / 2) * np.sqrt(of_errors + of_new_errors + of_rows))
