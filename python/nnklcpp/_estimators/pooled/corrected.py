"""The corrected estimate of log(p_c / mixture), which is log(P(class | row) / prior).

It serves more than two classes, whose posterior comes from a stack of experts. Out of fold, that
falls short of the truth by its own noise. In sample it overshoots by as much, to second order. The
mean of the two is the estimate; like any posterior, it cannot tell more than the labels' entropy.

Reference: Wolpert, "Stacked generalization", Neural Networks, 1992.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nnklcpp import _core
from nnklcpp._estimators.pooled.experts import (
    FAR_VOTES,
    ByFolds,
    ClassRows,
    Expert,
    Learners,
    Marginals,
    Means,
    Models,
    NeighbourShares,
    label_rows,
)
from nnklcpp._estimators.ratio_fit import ResidualCheck
from nnklcpp._models.densities import Densities, fit_densities
from nnklcpp._models.design_effects import measure_effects
from nnklcpp._models.features import Scores
from nnklcpp._models.folds import CrossFitted, kish_weights, subsample
from nnklcpp._models.stacking import fit_stack, log_softmax, temper
from nnklcpp._preprocess import Prepared
from nnklcpp._preprocess.checks import NEGLIGIBLE_PRIOR, warn_of_unreliable_rows
from nnklcpp._preprocess.sample import fold_keys
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.search import search_seconds
from nnklcpp._runtime.settings import ClassEstimate, Settings
from nnklcpp._runtime.types import Floats, Indices

MAX_CLASSES = 1024  # every row is scored for every class
_STACKED_ROWS = 6000  # that the weights are fitted on
_MAX_SCORES = 1 << 19  # rows times classes that are held at once
_FEW_CLASSES = 16  # each gets an intercept and learners; for more, they would cost too much


def corrected_estimate(prepared: Prepared, priors: Floats, settings: Settings) -> ClassEstimate:
    """Estimate each class's terms by "corrected"."""
    if len(priors) > MAX_CLASSES:
        raise ValueError(
            f'labels has {len(priors):,} classes, but method="corrected" takes at most '
            f'{MAX_CLASSES:,}; merge rare classes, or pass method="nng"'
        )
    rising = priors.argsort()
    warn_of_unreliable_rows(prepared, np.sort(rising[priors[rising].cumsum() > NEGLIGIBLE_PRIOR]))
    log_posteriors, diagnostics = _log_posteriors(prepared, priors, settings)
    terms = []
    correction = 0.0
    for log_posterior, prior, sample in zip(log_posteriors, priors, prepared.samples, strict=True):
        terms.append(log_posterior.midpoint - np.log(prior))
        correction += float(prior) * sample.mean(log_posterior.gap) / 2
    return ClassEstimate(terms, diagnostics | {"correction": correction}, correction)


@dataclass(frozen=True, eq=False)
class _Posterior:
    """The experts' weights, and what is added to each class's score."""

    weights: Floats
    base: Floats

    def __call__(self, scores: Floats) -> Floats:
        """Log probabilities as (classes, points), from scores as (experts, classes, points)."""
        return log_softmax(self.base[:, None] + np.einsum("e,ecn->cn", self.weights, scores))


def _log_posteriors(
    prepared: Prepared, priors: Floats, settings: Settings
) -> tuple[list[CrossFitted], dict[str, Any]]:
    """Each class's log posterior at its own points, and diagnostics."""
    samples = prepared.samples
    threads = settings.threads
    weights = [sample.weights for sample in samples]
    densities = fit_densities(prepared.arrays, fold_keys(samples), weights, threads)
    units = [sample.units for sample in samples]
    is_dependent = any(known is not None for known in units)
    effects = np.ones(len(samples))
    if is_dependent:
        effects = measure_effects(prepared.arrays, densities, units, threads).samples
    data = label_rows(samples, priors, densities, effects)
    votes = partial(NeighbourShares, priors=priors, k=settings.neighbours, threads=threads)
    fits: list[Callable[[ClassRows], Expert]] = [Means, Marginals, votes]
    experts: list[Expert] = [Models(data, densities)]
    experts += [ByFolds(fit, data) if is_dependent else fit(data) for fit in fits]
    count, dim = data.rows.shape
    reach = min(FAR_VOTES * settings.neighbours, count)
    seconds = search_seconds(count, dim, reach) + 2e-8 * len(priors) * (dim + 8) ** 2

    # The experts' weights are fitted on some of the points.
    block = _MAX_SCORES // len(priors)
    chosen, masses = _choose(densities, priors, min(_STACKED_ROWS, block))
    labels = data.labels[chosen]
    scores = _scores(experts, data, chosen, seconds)
    posterior = _fit_posterior(scores.out_of_fold, labels, masses, priors)
    if len(priors) <= _FEW_CLASSES:
        normal = _core.normal_scores(densities.quantiles, data.rows, threads)
        log_posterior = posterior(scores.out_of_fold)
        if _has_missed(normal[data.places[chosen]], labels, masses, log_posterior, threads):
            experts.append(Learners(data, normal, densities.stacked.weights, settings))
            learnt = _scores(experts[-1:], data, chosen, seconds)
            scores = CrossFitted(*map(np.concatenate, zip(scores, learnt, strict=True)))
            posterior = _fit_posterior(scores.out_of_fold, labels, masses, priors)

    at_points = CrossFitted(np.empty(len(data.labels)), np.empty(len(data.labels)))

    def fill(points: Indices, scores: CrossFitted) -> None:
        own_class = (data.labels[points], np.arange(len(points)))
        at_points.out_of_fold[points] = posterior(scores.out_of_fold)[own_class]
        at_points.in_sample[points] = posterior(scores.in_sample)[own_class]

    fill(chosen, scores)
    others = np.delete(np.arange(len(data.labels)), chosen)
    for chunk in chunks(len(others), 1, seconds, progress=settings.progress):
        for start in range(chunk.start, chunk.stop, block):
            points = others[start : min(start + block, chunk.stop)]
            fill(points, _scores(experts, data, points, seconds))
    names = [name for expert in experts for name in expert.names]
    by_name = dict(zip(names, posterior.weights.tolist(), strict=True))
    by_name |= {name: 0.0 for name in Learners.names if name not in by_name}
    return at_points.split(densities.stacked.sizes), densities.diagnostics | {"experts": by_name}


def _scores(experts: list[Expert], data: ClassRows, points: Indices, seconds: float) -> CrossFitted:
    """As (experts, classes, points). `seconds` is the cost of one point."""
    out_of_fold = []
    in_sample = []
    for chunk in chunks(len(points), 1, seconds):
        at = data.places[points[chunk]]
        own_shares = data.own_shares(at)
        scores = [score for expert in experts for score in expert(at, own_shares)]
        out_of_fold.append(temper(np.array([score.out_of_fold for score in scores])))
        in_sample.append(temper(np.array([score.in_sample for score in scores])))
    return CrossFitted(np.concatenate(out_of_fold, axis=-1), np.concatenate(in_sample, axis=-1))


def _choose(densities: Densities, priors: Floats, limit: int) -> tuple[Indices, Floats]:
    """Points spread evenly along each class's order, and their weights."""
    total = sum(densities.stacked.sizes)
    chosen = []
    masses = []
    start = 0
    for order, weights, prior in zip(densities.orders, densities.weights, priors, strict=True):
        size = len(order) if total <= limit else int(np.ceil(prior * limit))
        rows, shares = subsample(order, size, weights)
        chosen.append(start + rows)
        masses.append(prior * shares / shares.sum())
        start += len(order)
    return np.concatenate(chosen), kish_weights(np.concatenate(masses), total)


def _fit_posterior(scores: Floats, labels: Indices, masses: Floats, priors: Floats) -> _Posterior:
    """The most likely weights for out-of-fold scores, shaped (experts, classes, points)."""
    intercepts = np.eye(len(priors) if len(priors) <= _FEW_CLASSES else 0, len(priors))
    constant = np.broadcast_to(intercepts[..., None], (*intercepts.shape, len(labels)))
    weights = fit_stack(np.vstack([scores, constant]), labels, masses, np.log(priors))
    return _Posterior(weights[: len(scores)], np.log(priors) + weights[len(scores) :] @ intercepts)


def _has_missed(
    normal: Scores, labels: Indices, masses: Floats, log_posterior: Floats, threads: int
) -> bool:
    """Whether the residuals of any class against the rest show structure."""
    logits = log_posterior - np.log(1e-12 - np.expm1(log_posterior))
    return any(
        ResidualCheck(
            *_core.check_residuals(normal, 1.0 * (labels == label), masses, of_class, threads)
        ).has_failed
        for label, of_class in enumerate(logits)
    )
