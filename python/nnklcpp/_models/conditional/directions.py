"""Sums of many columns along which a target bends.

Products of single columns follow such a target badly. `find_index` looks for one direction by
projection pursuit (Friedman and Stuetzle, 1981). `fit_units` looks for several at once, as the
hidden units of a small network with Bayesian weight decay (MacKay, 1992).
"""

from typing import NamedTuple

import numpy as np

from nnklcpp._models.conditional.predictors import Offer, curves_of, evidence, threshold
from nnklcpp._models.conditional.terms import UNSCALED, Curve, Factor, Regressor, Sum, Term
from nnklcpp._runtime.types import Floats, Singles

_INDEX_STEPS = 3
_ROWS_PER_INDEX_LINE = 20
_MAX_UNITS = 10
_MAX_UNIT_LINES = 24
_MAX_UNIT_ROWS = 5000  # More rows would refine the units less than their outputs, which use all.
_ROWS_PER_WEIGHT = 5
_MAX_UNIT_STEPS = 60
_WORTHWHILE_GAIN = 0.1  # in log posterior, below which a step ends the search
_UNIT_SPREAD = 1.2  # prior standard deviation of a unit's input: enough to reach both bends


class Units(NamedTuple):
    """A network's hidden units, and how many parameters their directions cost in effect."""

    terms: list[Term]
    parameters: float


def find_index(
    lines: Offer, target: Floats, residuals: Floats, weights: Floats, rival: float
) -> Sum | None:
    """The sum of lines along which the residuals bend, if its evidence beats chance and `rival`."""
    count = len(lines.terms)
    if not 1 < count < len(target) / _ROWS_PER_INDEX_LINE:
        return None
    values, _, scales = _standardised(lines.values)
    roots = np.sqrt(weights, dtype=np.float32)
    design = values * roots
    pulls = (residuals * weights).astype(np.float32)
    # The search starts in the direction of most slope, or in that of most curvature.
    curvatures, axes = np.linalg.eigh((values * pulls) @ values.T)
    starts = [_solve(design, target * roots), axes[:, np.abs(curvatures).argmax()]]
    starts = [_unit_variance(start, values) for start in starts]
    scores = [evidence(pulls, curves_of(start @ values, 6)).max() for start in starts]
    if max(scores) < max(2 * count + threshold(16), rival):
        return None
    direction = starts[np.argmax(scores)]
    response = residuals * roots
    for _ in range(_INDEX_STEPS):  # Gauss-Newton
        index = direction @ values
        curves = curves_of(index, 8)
        fixed = np.vstack([curves * roots, design, roots])
        derivatives = (curves_of(index + 0.01, 8) - curves) / 0.01
        slopes = _solve(fixed, response)[: len(curves)] @ derivatives
        step = _solve(np.vstack([design * slopes, fixed]), response)[:count]
        direction = _unit_variance(direction + step, values)
    return Sum(tuple(lines.terms), (direction / scales).astype(np.float64))


def fit_units(lines: Offer, relevance: Floats, residuals: Floats, weights: Floats) -> Units | None:
    """Hidden units for what lines leave of a target, or None if the rows are too few."""
    # The first weights are drawn by position, which must not follow the user's order of columns.
    lines = lines.take(np.argsort(-relevance, kind="stable")[:_MAX_UNIT_LINES])
    rows = np.argsort(residuals, kind="stable")[:: -(-len(residuals) // _MAX_UNIT_ROWS)]
    values, centres, scales = _standardised(lines.values[:, rows])
    masses = weights[rows] * weights[rows].sum() / (weights[rows] @ weights[rows])
    count = min(_MAX_UNITS, int(masses.sum() / _ROWS_PER_WEIGHT / (len(values) + 2)))
    if count < 2:
        return None
    inputs = np.vstack([values, np.ones(len(rows), np.float32)])
    network = _Network(inputs, residuals[rows] / residuals[rows].std(), masses, count)
    directions, parameters = network.train()
    terms: list[Term] = []
    for direction in directions:
        slopes = direction[:-1] / scales
        total = Sum((*lines.terms, ()), np.append(slopes, direction[-1] - slopes @ centres))
        terms.append((Factor(Regressor(total, UNSCALED), Curve.TANH, 0.0),))
    return Units(terms, max(parameters - count - len(inputs), 0.0))


class _Network:
    """One layer of tanh units beside straight lines, fitted by Levenberg-Marquardt.

    The parameters are the units' directions, then the outputs of the units and of the lines.
    """

    def __init__(self, inputs: Singles, target: Floats, masses: Floats, count: int) -> None:
        self._inputs = inputs
        self._target = target
        self._masses = masses
        self._count = count
        self._split = count * len(inputs)
        direction_precision = np.full(len(inputs), (len(inputs) - 1) / _UNIT_SPREAD**2)
        direction_precision[-1] = 1 / _UNIT_SPREAD**2  # of the offset
        output_precision = np.ones(count + len(inputs))
        self._precision = np.append(np.tile(direction_precision, count), output_precision)

    def train(self) -> tuple[Floats, float]:
        """The units' directions, and the effective number of all parameters."""
        draws = np.random.default_rng(0).normal(size=len(self._precision))
        parameters = draws / np.sqrt(self._precision)
        parameters[self._split :] *= 0.1
        hidden, errors = self._forward(parameters)
        damping = 0.01 * self._masses.sum()
        for _ in range(_MAX_UNIT_STEPS):
            variance = self._masses @ errors**2 / self._masses.sum() + 1e-6
            decay = variance * self._precision
            gram, gradient = self._normal_equations(parameters, hidden, errors)
            gradient -= decay * parameters
            loss = self._masses @ errors**2 + decay @ parameters**2
            gain = -1.0
            while gain < 0 and damping < 1e3 * self._masses.sum():
                trial = parameters + _solve_positive(gram, decay + damping, gradient)
                trial_hidden, trial_errors = self._forward(trial)
                gain = loss - self._masses @ trial_errors**2 - decay @ trial**2
                damping *= 4 if gain < 0 else 1 / 3
            if gain < 2 * variance * _WORTHWHILE_GAIN:
                break
            parameters = trial
            hidden = trial_hidden
            errors = trial_errors
        effective = float(np.trace(_solve_positive(gram, decay, gram)))
        return parameters[: self._split].reshape(self._count, -1), effective

    def _forward(self, parameters: Floats) -> tuple[Singles, Floats]:
        single = parameters.astype(np.float32)
        hidden = np.tanh(single[: self._split].reshape(self._count, -1) @ self._inputs)
        return hidden, self._target - single[self._split :] @ np.vstack([hidden, self._inputs])

    def _normal_equations(
        self, parameters: Floats, hidden: Singles, errors: Floats
    ) -> tuple[Floats, Floats]:
        outputs = parameters[self._split : self._split + self._count].astype(np.float32)
        slopes = outputs[:, None] * (1 - hidden**2)
        by_direction = (slopes[:, None] * self._inputs).reshape(self._split, -1)
        roots = np.sqrt(self._masses, dtype=np.float32)
        jacobian = np.vstack([by_direction, hidden, self._inputs]) * roots
        gradient = jacobian @ (errors * roots).astype(np.float32)
        return (jacobian @ jacobian.T).astype(np.float64), gradient.astype(np.float64)


def _solve_positive(gram: Floats, ridge: Floats, right: Floats) -> Floats:
    from scipy.linalg import cho_factor, cho_solve

    rounding = 1e-5 * gram.diagonal()  # The products were summed in single precision.
    factor = cho_factor(gram + np.diag(ridge + rounding), check_finite=False)
    return np.asarray(cho_solve(factor, right, check_finite=False))


def _solve(design: Singles, response: Floats | Singles) -> Singles:
    gram = design @ design.T
    gram += np.diag(1e-4 * gram.diagonal() + 1e-9)
    return np.linalg.solve(gram, design @ response.astype(np.float32))


def _standardised(values: Singles) -> tuple[Singles, Singles, Singles]:
    """Each variable with mean 0 and variance 1, and the means and standard deviations."""
    centres = values.mean(axis=1)
    scales = values.std(axis=1) + np.float32(1e-6)
    return (values - centres[:, None]) / scales[:, None], centres, scales


def _unit_variance(direction: Singles, values: Singles) -> Singles:
    return np.asarray(direction / ((direction @ values).std() + np.float32(1e-12)))
