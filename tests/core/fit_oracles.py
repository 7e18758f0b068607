"""The core's fits in plain NumPy."""

import numpy as np
from scipy import stats
from scipy.special import expit, ndtri, softmax


def design(features, scores, model):
    """The regression's design matrix, and each family's (size, first variance, candidates)."""
    s, dim, orders = scores.astype(float).T, scores.shape[1], features.orders

    def waves(values):
        angles = (values.clip(-3, 3) + 3) * np.pi / 6
        return np.array([values if k == 1 else np.cos(k * angles) for k in range(orders + 1)])

    grid = waves(ndtri((np.arange(1024) + 0.5) / 1024))
    mixing = np.linalg.inv(np.linalg.cholesky(grid @ grid.T / 1024))[1:]
    blocks = [np.ones_like(model), model, *np.tensordot(mixing, waves(s), 1)]
    blocks.append(s[features.pairs[0]] * s[features.pairs[1]])
    rough, products, all_pairs = dim * (orders - 2), features.pairs.shape[1], dim * (dim - 1) // 2
    families = [(dim, 0.1, dim), (dim, 0.03, dim), (rough, 0.01, rough)]
    families.append((products, 0.01 if products == all_pairs else 0, all_pairs))
    return np.vstack(blocks).T, families


def tune(estimate, noise, shared, candidates):
    """One update of a family's variance, and its features' own variances."""
    z2 = np.maximum(estimate**2 / (shared + noise), 1)
    lone = expit((z2 - 1 - np.log(z2)) / 2 - 0.5 - np.log(candidates))
    kept = shared / (shared + noise)
    own = np.maximum(2 * lone - 1, 0) * np.maximum(estimate**2 - shared - noise, 0)
    if shared > 0:
        freedom = (1 - lone) @ kept + 0.7 * np.sqrt(2 * (1 - lone) @ kept**2)
        factor = (1 - lone) @ (kept * estimate) ** 2 / freedom / shared
        shared = np.clip(shared * factor * np.sqrt(min(factor, 1)), 1e-8, 4)
    return shared, np.clip(shared + own, 1e-8, 25)


def newton(matrix, labels, weights, prior, variances, start, steps):
    """The penalised coefficients after some steps, and their posterior covariance."""
    for _ in range(steps):
        p = expit(matrix @ start)
        covariance = np.linalg.inv(
            (matrix.T * weights * p * (1 - p)) @ matrix + np.diag(1 / variances)
        )
        start = start + covariance @ (
            matrix.T @ (weights * (labels - p)) - (start - prior) / variances
        )
    return start, covariance


def logistic(matrix, families, labels, weights):
    """The coefficients, and the means and variances of their priors."""
    sizes, shared, candidates = (list(each) for each in zip(*families, strict=True))
    variances = np.r_[100, 0.25, np.repeat(shared, sizes).clip(1e-8)]
    prior = np.zeros(len(variances))
    prior[:2] = np.log(weights @ labels / (weights @ (1 - labels))), 0.5
    coefficients, ends = prior.copy(), np.cumsum([2, *sizes])
    for _ in range(12):
        coefficients, covariance = newton(
            matrix, labels, weights, prior, variances, coefficients, 4
        )
        from_data = np.maximum(1 - covariance.diagonal() / variances, 1e-12)
        estimate, noise = coefficients / from_data, covariance.diagonal() / from_data
        for at, own in enumerate(map(slice, ends[:-1], ends[1:])):
            shared[at], variances[own] = tune(estimate[own], noise[own], shared[at], candidates[at])
    return newton(matrix, labels, weights, prior, variances, coefficients, 4)[0], prior, variances


def two_regions(points, weights):
    """Each row's share in the regions that a split and four EM steps give, times its weight."""
    centred = points - np.average(points, axis=0, weights=weights)
    second, third, fourth = (np.average(centred**k, axis=0, weights=weights) for k in (2, 3, 4))
    upper = centred[:, np.argmin(fourth / second**2 - third**2 / second**3)] > 0
    shares = np.array([upper, ~upper]) * weights
    for _ in range(4):
        logs = []
        for own in shares:
            ridge = (1e-3 + 0.5 / (own.sum() + 1)) * np.eye(points.shape[1])
            covariance = np.cov(points.T, aweights=own, bias=True) + ridge
            law = stats.multivariate_normal(own @ points / own.sum(), covariance)
            logs.append(np.log(own.sum()) + law.logpdf(points))
        shares = softmax(logs, axis=0) * weights
    return shares


def log_density(mixtures, fold, points):
    """Under one fold's mixture."""
    parts = [
        weight + stats.multivariate_normal(mean, np.linalg.inv(factor.T @ factor)).logpdf(points)
        for weight, mean, factor in zip(*(each[fold] for each in mixtures), strict=True)
    ]
    return np.logaddexp.reduce(parts, axis=0)
