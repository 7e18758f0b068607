"""A multinomial logistic regression on experts' scores, with weights that are not negative."""

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.types import Floats, Indices

_SURE = 5.0  # nats of log odds, beyond which an expert's confidence counts less and less
_RIDGE = 1.0
_NEWTON_STEPS = 40


def log_softmax(scores: Floats) -> Floats:
    """Log probabilities along the second last axis, which holds the classes."""
    shifted = scores - scores.max(axis=-2, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-2, keepdims=True))


def temper(scores: Floats) -> Floats:
    """Scores against the row's best class, flattened so that one wild row cannot veto an expert."""
    return _SURE * np.arcsinh(log_softmax(scores) / _SURE)


def fit_stack(scores: Floats, labels: Indices, masses: Floats, log_priors: Floats) -> Floats:
    """The most likely weights for (experts, classes, rows) scores, by projected Newton steps."""
    from scipy.optimize import nnls

    count = len(scores)
    rows = np.arange(len(labels))
    masses = masses * masses.sum() / (masses @ masses)  # they add up to the effective row count

    def evaluate(weights: Floats) -> tuple[float, Floats]:
        log_posterior = log_softmax(log_priors[:, None] + np.tensordot(weights, scores, 1))
        return log_posterior[labels, rows] @ masses - _RIDGE * weights @ weights / 2, log_posterior

    weights = np.zeros(count)
    value, log_posterior = evaluate(weights)
    for _ in range(_NEWTON_STEPS):
        posterior = np.exp(log_posterior)
        centred = scores - np.einsum("ecn,cn->en", scores, posterior)[:, None]
        gradient = centred[:, labels, rows] @ masses - _RIDGE * weights
        scaled = (centred * np.sqrt(posterior * masses)).reshape(count, -1)
        root = np.linalg.cholesky(scaled @ scaled.T + _RIDGE * np.eye(count))
        target = root.T @ weights + np.linalg.solve(root, gradient)
        step = nnls(root.T, target, maxiter=100 * count)[0] - weights
        if gradient @ step < 1e-6:
            return np.asarray(weights + step)
        before = value
        value, log_posterior = evaluate(weights + step)
        while value < before:
            step /= 2
            value, log_posterior = evaluate(weights + step)
        weights = weights + step
    return weights


def fit_binary_stack(
    log_ratios: Floats, labels: Floats, weights: Floats
) -> tuple[Floats, float, float]:
    """Weigh (experts, rows) log ratios of label 1 to label 0.

    Gives their weights, an intercept, and the log likelihood gained over the first expert alone.
    """
    shares, intercept, loss = _core.fit_binary_stack(log_ratios, labels, weights)
    log_odds = np.log((weights @ labels) / (weights @ (1 - labels)))
    gain = _core.log_loss(log_ratios[0] + log_odds, labels, weights) - loss
    return np.array(shares), intercept, gain
