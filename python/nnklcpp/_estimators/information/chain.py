"""I(x; z | given) for a numeric z, one column of z at a time.

By the chain rule (Cover and Thomas, 2006, theorem 2.5.2) it is the sum, over the columns of z, of

    log p(column | x, known) - log p(column | known),

where `known` holds the conditions and the earlier columns of z. Each density comes from the
conditional model (see `column_density`). The model with x grows from the one without, so errors
that have nothing to do with x cancel. Where a score test finds no link with x, only its straight
lines are fitted, whose bias is known.

What a fit misses lowers the sum. So wherever several estimates are at hand, the highest counts.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nnklcpp._estimators.information import column_density as density
from nnklcpp._estimators.information.column_density import FormFit, Inputs
from nnklcpp._estimators.information.rows import Variable, WeightedRows
from nnklcpp._estimators.information.variates import shared_variates
from nnklcpp._models.conditional import Predictors, evidence, threshold
from nnklcpp._models.conditional.selection import Selection
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices

_DETERMINED = 1e-3  # residual spread, as a share of the column's; fits in float32 end near it
_LEVEL_ERRORS = 4.0
_THIN_SURFACE = 1.5  # nats that earlier columns tell of a column that lies on a surface with them
_SURFACE_BLUR = 0.15  # the noise that such a column gets, which is above a fit's own errors


class ChainTerms(NamedTuple):
    """A term for each row, whose weighted mean is the information."""

    terms: Floats
    is_linear: bool = True  # whether straight lines explain all of it
    has_plain_errors: bool = True  # whether curves and normal noise do
    is_determined: bool = False  # whether some column is all but a function of the other side


def chain_terms(
    x: list[Variable],
    z: list[Variable],
    given: list[Variable],
    rows: WeightedRows,
    settings: Settings,
    advance: Callable[[int], object],
) -> ChainTerms:
    """Predict z from x, and if that is not simple, x from z. `advance` counts z's columns."""
    conditions = Inputs.of(given, rows)
    x_residuals = _residuals(x, conditions, rows)
    forwards = _Chain(z, x, x_residuals, given, rows, settings).total(advance)
    # One column that is a curve plus noise would only be fitted by the same curve again.
    is_simple = forwards.is_linear or (len(z) == 1 and forwards.has_plain_errors)
    if is_simple or any(variable.is_category for variable in x):
        return forwards

    # Seen from the other side, and in the coordinates that share most, the link may be simpler.
    z_residuals = _residuals(z, conditions, rows)
    parameters = 0.0
    if len(x) > 1:
        variates, parameters = shared_variates(x_residuals, z_residuals, rows)
        x = [Variable(variate, variate) for variate in variates]
    backwards = _Chain(x, z, z_residuals, given, rows, settings).total(lambda _: None)
    terms = backwards.terms - parameters / (2 * rows.size)
    gain = terms - forwards.terms
    if rows.mean(gain) > np.sqrt(rows.mean(gain**2) / rows.size):  # by a standard error
        return backwards._replace(terms=terms)
    return forwards


def _residuals(variables: list[Variable], conditions: Inputs, rows: WeightedRows) -> Predictors:
    """What the conditions leave of each numeric variable. Categories stay as they are."""
    columns = range(conditions.normal.inputs.shape[1])
    residuals = []
    for variable in variables:
        if columns and not variable.is_category:
            forms = density.forms_of(variable.values, conditions, rows)
            fit = density.fit_best_form(forms, columns, rows).fit
            variable = variable._replace(values=fit.residuals)
        residuals.append(variable)
    return Inputs.of(residuals, rows).normal


def _differ_by_level(pulls: Floats, levels: Indices) -> bool:
    """Whether rows of one level have like residuals: a test of all the levels' effects at once."""
    sums, squares, fourths = (np.bincount(levels, pulls**power) for power in (1, 2, 4))
    # Of the products of distinct rows within a level: their sum, and its variance by chance.
    agreement = np.sum(sums**2 - squares)
    variance = 2 * np.sum(squares**2 - fourths)
    return bool(agreement > _LEVEL_ERRORS * np.sqrt(abs(variance)) + 1e-6 * squares.sum())


class _Chain:
    """One direction: each target is predicted in turn, without the sources and with them."""

    def __init__(
        self,
        targets: list[Variable],
        sources: list[Variable],
        source_residuals: Predictors,
        given: list[Variable],
        rows: WeightedRows,
        settings: Settings,
    ) -> None:
        self._targets = targets
        self._rows = rows
        self._k = settings.neighbours
        self._generator = make_generator(settings.rng)
        self._inputs = Inputs.of([*sources, *given, *targets[:-1]], rows)
        self._sources = list(range(len(sources)))
        self._first_target = len(sources) + len(given)
        self._residual_terms = source_residuals.offered(self._sources)
        self._residual_lines = density.lines_of(source_residuals, self._sources)
        self._source_levels = [
            np.unique(source.values, return_inverse=True)[1]
            for source in sources
            if source.is_category
        ]

    def total(self, advance: Callable[[int], object]) -> ChainTerms:
        steps = []
        for earlier, target in enumerate(self._targets):
            known = list(range(len(self._sources), self._first_target + earlier))
            # A trace of noise keeps the residuals of an exact function apart, and its value finite.
            values = self._with_noise(self._rows.standardised(target.distinct), _DETERMINED / 10)
            steps.append(self._step(values, known, may_blur=earlier > 0))
            advance(1)
        return ChainTerms(
            np.sum([step.terms for step in steps], axis=0),
            is_linear=all(step.is_linear for step in steps),
            has_plain_errors=all(step.has_plain_errors for step in steps),
            is_determined=any(step.is_determined for step in steps),
        )

    def _step(self, target: Floats, known: list[int], *, may_blur: bool) -> ChainTerms:
        """log p(target | sources, known) - log p(target | known) at each row."""
        rows = self._rows
        forms = density.forms_of(target, self._inputs, rows)
        without = density.fit_best_form(forms, known, rows)
        if rows.mean(without.fit.log_scale) < np.log(_DETERMINED):
            return ChainTerms(np.zeros(len(rows)))  # The column repeats what is known.
        linear_gain = self._linear_gain(without, known)
        if not self._is_linked(without, known):
            return ChainTerms(linear_gain)

        baseline = density.log_density(without, rows)
        baseline += density.leftover(without, known, rows, self._k)
        normal_form = rows.forms(target).normal
        explained = rows.mean(baseline - density.log_normal(normal_form))
        if may_blur and explained > _THIN_SURFACE and not without.fit.is_linear:
            # Both densities would mostly measure how well the surface was fitted.
            return self._step(self._with_noise(normal_form, _SURFACE_BLUR), known, may_blur=False)

        columns = self._sources + known
        with_sources = density.fit_best_form(forms, columns, rows, start=without)
        leftover = density.leftover(with_sources, columns, rows, self._k)
        gains = [linear_gain, density.log_density(with_sources, rows) + leftover - baseline]
        if leftover.any():  # The fit may only have sheared a pattern that boxes see better.
            by_boxes = density.leftover(without, columns, rows, self._k)
            gains.append(density.log_density(without, rows) + by_boxes - baseline)
        gain = max(gains, key=rows.mean)
        return ChainTerms(
            gain,
            is_linear=with_sources.fit.is_linear and not leftover.any(),
            has_plain_errors=density.has_plain_errors(with_sources.fit, rows)
            and not leftover.any(),
            # Normal scores are no more precise than this, so an exact function may show no more.
            is_determined=rows.mean(gain) > (np.log(rows.size) + 1) / 2,
        )

    def _is_linked(self, without: FormFit, known: list[int]) -> bool:
        """Whether the target's residuals depend on those of the sources, by score tests.

        With the sources themselves, it would be enough that one stands in for something that the
        fit has missed.
        """
        pulls = density.residual_curves(without.fit.residuals, self._rows)
        if any(
            _differ_by_level(pull, levels) for pull in pulls[:2] for levels in self._source_levels
        ):
            return True
        scores = [evidence(pulls, self._residual_terms.curves.values)]
        # A source may move the mean or the spread only in a product with another column.
        factors = np.vstack(
            [self._residual_lines, density.lines_of(without.form.predictors, known)]
        )
        scores += [evidence(self._residual_lines * pull, factors) for pull in pulls[:2]]
        tests = sum(score.size for score in scores)
        return bool(max(score.max(initial=0) for score in scores) > threshold(3 * tests))

    def _linear_gain(self, without: FormFit, known: list[int]) -> Floats:
        """The Gaussian information of the target's residuals and those of the sources."""
        rows = self._rows
        residuals = without.fit.residuals
        known_lines = without.form.predictors.offered(known).lines
        if len(known_lines.terms) + len(self._residual_terms.lines.terms) > rows.size / 2:
            return np.zeros(len(rows))  # So many lines would fit anything.
        smaller = Selection(without.form.predictors, []).including(known_lines)
        larger = smaller.including(self._residual_terms.lines)

        def log_likelihood(selection: Selection) -> Floats:
            errors = residuals - selection.project(residuals)
            variance = rows.mean(errors**2)
            in_sample = density.log_normal(errors / np.sqrt(variance)) - np.log(variance) / 2
            return in_sample - density.optimism(selection.parameters, rows)

        return log_likelihood(larger) - log_likelihood(smaller)

    def _with_noise(self, values: Floats, scale: float) -> Floats:
        return values + scale * self._generator.normal(size=len(values))
