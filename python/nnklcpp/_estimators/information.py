"""I(x; z | given) for a numeric z, one column of z at a time.

By the chain rule it is the sum, over z's columns, of log p(column | x, known) - log p(column |
known), where `known` holds the conditions and the earlier columns. Each of these laws of one
variable is a regression for its mean and another for its spread, the spacings of the residuals for
its shape, and a neighbour estimate of whatever dependence the residuals keep.

The model with x grows from the one without, so errors that have nothing to do with x cancel. Where
x shows no link with a column, only its straight lines are fitted, whose bias is known.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, ndtri

from nnklcpp._models.densities import DensityReader, fit_densities
from nnklcpp._models.maps import Mapped, column_log_density, normalise_columns
from nnklcpp._models.regression import Regression, TermBasis, curves_of, evidence, join, threshold
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Singles
from nnklcpp._tables.weights import effective_size

_MAX_LEVELS = 100  # of a category, that get a term of their own
_ATOM_SHARE = 0.05  # of the rows, from which a number gets one
_MAX_VARIATES = 4
_THIN, _BLUR = 1.5, 0.15  # nats that earlier columns tell of a column; the noise that it then gets
_DETERMINED = 1e-3  # residual spread, as a share of the column's


class Variable(NamedTuple):
    """One column of the rows."""

    values: Floats
    distinct: Floats  # the same with ties spread at random, which changes no information
    is_category: bool = False


class _Law(NamedTuple):
    """A variable is `location` plus `residuals` times the exponential of `log_scale`."""

    mean: Regression
    spread: Regression
    location: Floats
    log_scale: Floats
    residuals: Floats

    @property
    def is_linear(self) -> bool:
        return self.mean.is_linear and self.spread.is_linear


class InformationFit:
    """The fits to one set of weighted rows. `advance` is told of each column of z that is done."""

    def __init__(
        self, weights: Floats, settings: Settings, advance: Callable[[int], object]
    ) -> None:
        self._weights, self._size = weights / weights.mean(), effective_size(weights)
        self._uneven = self._weights if np.ptp(weights) else None
        self._settings, self._empty = settings, Regression(self._weights)
        self._generator = make_generator(settings.rng)
        # Keeps exact functions finite, and equal residuals apart.
        self._noise = _DETERMINED / 10 * self._generator.normal(size=len(weights))
        self.is_linear, self.is_determined, self._advance = True, False, advance

    def terms(self, x: list[Variable], z: list[Variable], given: list[Variable]) -> Floats:
        """A term for each row, whose weighted mean is the information."""
        known = self._basis(given)
        x_rest = self._basis(self._residuals(x, known))
        terms = self._chain(z, self._basis(x), x_rest, known, 1)
        if self.is_linear or any(column.is_category for column in x):
            return terms
        # Structure that the fits miss lowers the value. Seen from the other side, and in the
        # coordinates that share most, it may be simpler.
        z_rest, size = self._basis(self._residuals(z, known)), 0
        if len(x) > 1:
            x, size = self._variates(x_rest, z_rest, len(x))
        other = self._chain(x, self._basis(z), z_rest, known, 0) - size / (2 * self._size)
        gain = other - terms
        return other if self._mean(gain) > np.sqrt(self._mean(gain**2) / self._size) else terms

    def _chain(
        self,
        targets: list[Variable],
        x: TermBasis,
        x_rest: TermBasis,
        given: TermBasis,
        progress: int,
    ) -> Floats:
        terms = np.zeros(len(self._weights))
        for count, target in enumerate(targets):
            known = join(given, self._basis(targets[:count]))
            terms += self._step(target.distinct, x, x_rest, known, may_blur=count > 0)
            self._advance(progress)
        return terms

    def _step(
        self, target: Floats, x: TermBasis, x_rest: TermBasis, known: TermBasis, may_blur: bool
    ) -> Floats:
        """log p(target | x, known) - log p(target | known) at each row."""
        forms = self._forms(target)
        slopes = [np.zeros(len(self._weights))]  # log Jacobians, against the first form
        if len(forms) > 1:
            slopes.append(_log_normal(forms[0]) - column_log_density(forms[1], self._uneven))

        def best(laws: list[_Law]) -> tuple[_Law, Floats]:
            return max(
                zip(laws, slopes, strict=True), key=lambda it: self._mean(it[1] - it[0].log_scale)
            )

        laws = [self._fit(form, known) for form in forms]
        before, slope_before = best(laws)
        if min(self._mean(law.log_scale) for law in laws) < np.log(_DETERMINED):
            return slopes[0]  # The column repeats what is known.
        linear = self._linear_gain(before, x_rest)
        if not self._is_linked(before, x_rest, known):
            return linear
        baseline = self._log_density(before) + slope_before + self._leftover(before, known)
        if (
            may_blur
            and self._mean(baseline - _log_normal(forms[0])) > _THIN
            and not before.is_linear
        ):
            # z lies near a curved surface. Both laws would measure how well it was fitted.
            noise = _BLUR * self._generator.normal(size=len(target))
            return self._step(forms[0] + noise, x, x_rest, known, may_blur=False)
        both = join(x, known)
        after, slope = best([self._fit(f, both, law) for f, law in zip(forms, laws, strict=True)])
        self.is_linear &= after.is_linear
        left = self._leftover(after, both)
        gains = [linear, self._log_density(after) + slope + left - baseline]
        if left.any():  # The fit may only have sheared a pattern that neighbours see better.
            gains.append(
                self._log_density(before) + slope_before + self._leftover(before, both) - baseline
            )
        gain = max(gains, key=self._mean)
        # Normal scores are no more precise than this, so an exact function may show no more.
        self.is_determined |= self._mean(gain) > (np.log(self._size) + 1) / 2
        return gain

    def _fit(self, target: Floats, basis: TermBasis, start: _Law | None = None) -> _Law:
        mean = self._with_lines(start.mean if start else self._empty, basis).grown(basis, target)
        location = mean.fitted(target)
        residuals = target - location + self._noise
        sizes = np.abs(residuals)
        log_sizes = np.log(sizes + 0.3 * np.median(sizes))  # bounded below, and so less noisy
        spread = (start.spread if start else self._empty).grown(basis, self._standard(log_sizes))
        log_scale = spread.fitted(log_sizes)
        for _ in range(3 if spread.size > 1 else 0):  # Fisher scoring for Laplace errors
            ratios = sizes * np.exp(-log_scale)
            log_scale += spread.fitted(np.minimum(ratios / self._mean(ratios) - 1, 5)).clip(-1, 1)
        log_scale += np.log(self._mean((sizes * np.exp(-log_scale)) ** 2)) / 2
        return _Law(mean, spread, location, log_scale, residuals * np.exp(-log_scale))

    def _is_linked(self, law: _Law, x_rest: TermBasis, known: TermBasis) -> bool:
        """Whether the residuals depend on what the conditions leave of x.

        With x itself, it would be enough that x stands in for something that the fit has missed.
        """
        pulls = self._pulls(law.residuals)
        factors = np.vstack([x_rest.linear, known.linear])
        scores = [evidence(pulls, x_rest.curves)]
        scores += [evidence(x_rest.linear * pull, factors) for pull in pulls[:2]]
        return bool(max(map(np.max, scores)) > threshold(3 * sum(map(np.size, scores))))

    def _linear_gain(self, law: _Law, x_rest: TermBasis) -> Floats:
        terms = np.zeros(len(self._weights))
        for sign, fit in ((-1, law.mean), (1, self._with_lines(law.mean, x_rest))):
            residuals = law.residuals - fit.fitted(law.residuals)
            variance = self._mean(residuals**2)
            terms += sign * (_log_normal(residuals / np.sqrt(variance)) - np.log(variance) / 2)
            terms -= sign * self._optimism(fit.size)
        return terms

    def _log_density(self, law: _Law) -> Floats:
        if len(self._forms(law.residuals)) > 1:
            shape = column_log_density(law.residuals, self._uneven)
        else:
            shape = _log_normal(law.residuals)
        return shape - law.log_scale - self._optimism(law.mean.size + law.spread.size - 1)

    def _leftover(self, law: _Law, basis: TermBasis) -> Floats:
        """The pointwise information of the residuals and the one variable that they follow most."""
        fits = [fit for fit in (law.location, law.log_scale) if np.ptp(fit) > 1e-9]
        others, pulls = [*basis.linear, *map(self._scores, fits)], self._pulls(law.residuals)
        scores = [evidence(pulls, curves_of(other, 6)).max() for other in others]
        if not others or max(scores) < threshold(1000 * len(others)):
            return np.zeros(len(self._weights))
        pair = np.column_stack([law.residuals, others[np.argmax(scores)] + self._noise])
        rows = normalise_columns(
            Mapped(pair, np.zeros(len(pair)), self._uneven), self._generator
        ).rows
        threads = self._settings.threads
        densities = fit_densities([rows], weights=[self._uneven], threads=threads)
        reader = DensityReader(densities, 0, self._settings.neighbours, threads)
        terms = reader.read(0, np.arange(len(rows))).log_density + densities.transform(rows)[1]
        terms -= _log_normal(rows).sum(axis=1)
        self.is_linear &= self._mean(terms) <= 0
        return terms if self._mean(terms) > 0 else np.zeros(len(rows))

    def _variates(self, x: TermBasis, z: TermBasis, width: int) -> tuple[list[Variable], int]:
        """Canonical variates of x, bent to follow z more closely, and the parameters they took."""
        lines = x._replace(linear=x.linear[:width]), z  # x's distance from the centre is left out
        own, other = (self._with_lines(self._empty, side).terms[1:] for side in lines)
        axes, correlations, _ = np.linalg.svd((own * self._weights) @ other.T, full_matrices=False)
        chance = (np.sqrt(len(own)) + np.sqrt(len(other)) + 2) / np.sqrt(self._size)
        variates, size, earlier = [], 0, self._empty
        for values in (axes.T[correlations > chance] @ own)[:_MAX_VARIATES]:
            for side in (z, x) * 2:  # Breiman and Friedman's (1985) alternating regressions
                values = self._standard(values - earlier.fitted(values))
                fit = self._with_lines(self._empty, side).grown(side, values)
                values = fit.fitted(values)
            variates.append(Variable(values, values + self._noise))
            # Each variate must be new, or all would drift to the strongest and its powers.
            size, earlier = size + fit.size, earlier.including(curves_of(self._standard(values), 2))
        radius = x.linear[-1].astype(float)  # Without correlation, a common scale is likeliest.
        return variates or [Variable(radius, radius + self._noise)], size

    def _residuals(self, columns: list[Variable], known: TermBasis) -> list[Variable]:
        if not len(known.linear):
            return columns
        rests = []
        for column in columns:
            if not column.is_category:
                rest = self._fit(self._forms(column.values)[0], known).residuals
                column = Variable(rest, rest)
            rests.append(column)
        return rests

    def _basis(self, columns: list[Variable]) -> TermBasis:
        """Curves of numbers and of their distance from the centre, and indicators of levels."""
        nothing = np.empty((0, len(self._weights)), np.float32)
        parts, squares = [TermBasis(nothing, nothing)], []
        for values, _, is_category in columns:
            levels, counts = np.unique(values, return_counts=True)
            common = counts >= (5 if is_category else max(5, _ATOM_SHARE * len(values)))
            levels = levels[common][np.argsort(-counts[common])[:_MAX_LEVELS], None]
            flags = self._standard(1.0 * (values == levels)).astype(np.float32)
            if is_category:
                parts.append(TermBasis(flags, flags))
                continue
            first, *raw = self._forms(values)
            curves = [curves_of(first), flags, *(curves_of(it.clip(-10, 10), 0) for it in raw)]
            parts.append(TermBasis(curves[0][:1], np.vstack(curves)))
            squares.append(first**2)
        if len(squares) > 1:
            radial = curves_of(self._scores(np.sum(squares, axis=0)))
            parts.append(TermBasis(radial[:1], radial))
        return join(*parts)

    def _with_lines(self, fit: Regression, basis: TermBasis) -> Regression:
        """Many weak lines add up, so all are fitted where the rows allow."""
        has_room = 0 < len(basis.linear) < (self._size - fit.size) / 2
        return fit.including(basis.linear) if has_room else fit

    def _optimism(self, size: int) -> float:
        """What fitting adds to a mean log likelihood; exact for normal errors."""
        return float(np.log(self._size / 2) - digamma(max(self._size - size, 1) / 2)) / 2

    def _pulls(self, residuals: Floats) -> Floats:
        curves = self._standard(curves_of(self._scores(residuals), 6))
        return (curves * self._weights).astype(np.float32)

    def _forms(self, values: Floats) -> list[Floats]:
        """A normal variable as it is. Of any other, its normal scores and then itself."""
        raw, scores = self._standard(values), self._scores(values)
        return [raw] if self._mean((raw - scores) ** 2) < 8 / self._size else [scores, raw]

    def _scores(self, values: Floats) -> Floats:
        place = np.unique(values, return_inverse=True)[1]
        masses, least = np.bincount(place, self._weights), 0.3
        ranks = np.clip(masses.cumsum() - masses / 2, least, len(values) - least)
        return self._standard(ndtri(ranks / len(values))[place])

    def _standard(self, values: Floats | Singles) -> Floats:
        centred = values - (values @ self._weights / len(self._weights))[..., None]
        return centred / np.sqrt(centred**2 @ self._weights / len(self._weights) + 1e-30)[..., None]

    def _mean(self, values: Floats) -> float:
        return float(values @ self._weights) / len(values)


def _log_normal(values: Floats) -> Floats:
    return np.asarray(-(values**2 + np.log(2 * np.pi)) / 2)
