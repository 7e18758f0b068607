"""The corrected estimate of log(p_c / mixture), which is log(P(class | row) / prior).

It serves more than two classes, whose posterior comes from a stack of experts. Scored on
held-out rows, that falls short of the truth by its own noise. Scored on rows that it has seen, it
overshoots by as much, to second order. The mean of the two is the estimate; like any posterior, it
cannot tell more than the labels' entropy.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnklcpp import _core
from nnklcpp._estimators.pooled.experts import (
    Expert,
    Learners,
    Marginals,
    Means,
    Models,
    NeighbourShares,
    label_rows,
)
from nnklcpp._models.densities import Densities, fit_densities
from nnklcpp._models.features import Scores
from nnklcpp._models.folds import kish_weights, slices_of, subsample
from nnklcpp._models.stacking import fit_stack, log_softmax, temper
from nnklcpp._preprocess import Prepared
from nnklcpp._preprocess.checks import NEGLIGIBLE_PRIOR, warn_of_unreliable_rows
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.search import search_seconds
from nnklcpp._runtime.settings import ClassEstimate, Settings
from nnklcpp._runtime.types import Floats, Indices

MAX_CLASSES = 1024  # every row is scored for every class
_STACKED_ROWS = 6000  # that the weights are fitted on
_MAX_SCORES = 1 << 19  # rows times classes that are held at once
_FEW_CLASSES = 16  # each gets an intercept and learners; for more, they would cost too much
_NO_EXPERTS = dict.fromkeys(
    Models.names + Means.names + Marginals.names + NeighbourShares.names + Learners.names, 0.0
)


def corrected_estimate(prepared: Prepared, priors: Floats, settings: Settings) -> ClassEstimate:
    """Estimate each class's terms by "corrected"."""
    if len(priors) > MAX_CLASSES:
        raise ValueError(
            f'labels has {len(priors):,} classes, but method="corrected" takes at most '
            f'{MAX_CLASSES:,}; merge rare classes, or pass method="nng"'
        )
    rising = priors.argsort()
    warn_of_unreliable_rows(prepared, np.sort(rising[priors[rising].cumsum() > NEGLIGIBLE_PRIOR]))
    by_class, diagnostics = _log_posteriors(prepared, priors, settings)
    terms, correction = [], 0.0
    for (held_out, seen), prior, sample in zip(by_class, priors, prepared.samples, strict=True):
        terms.append((held_out + seen) / 2 - np.log(prior))
        correction += float(prior * (seen - held_out) @ sample.masses) / 2
    experts = _NO_EXPERTS | diagnostics["experts"]
    return ClassEstimate(
        terms, diagnostics | {"experts": experts, "correction": correction}, correction
    )


@dataclass(frozen=True, eq=False)
class _Posterior:
    """The experts' weights, and what is added to each class's score."""

    weights: Floats
    base: Floats

    def __call__(self, scores: Floats) -> Floats:
        """From (held out or seen, experts, classes, points), without the experts."""
        return log_softmax(self.base[:, None] + np.einsum("e,secn->scn", self.weights, scores))


def _log_posteriors(
    prepared: Prepared, priors: Floats, settings: Settings
) -> tuple[list[Floats], dict[str, Any]]:
    """Each class's log posterior at its own points, as (held out or seen, points)."""
    samples, classes, threads = prepared.samples, len(priors), settings.threads
    ids = None if samples[0].units is None else [np.asarray(each.units) for each in samples]
    densities = fit_densities(prepared.arrays, ids, [each.weights for each in samples], threads)
    data, block = label_rows(samples, priors, densities), _MAX_SCORES // classes
    votes = NeighbourShares(data, priors, settings.neighbours, threads)
    experts: list[Expert] = [Models(data, densities), Means(data), Marginals(data), votes]
    count, dim = data.rows.shape
    seconds = search_seconds(count, dim, votes.reaches[-1]) + 2e-8 * classes * (dim + 8) ** 2

    def score(experts: list[Expert], points: Indices) -> Floats:
        """(held out or seen, experts, classes, points)."""
        pieces = []
        for chunk in chunks(len(points), 1, seconds):
            at = data.places[points[chunk]]
            own = data.own_shares(at)
            pieces.append(temper(np.stack([s for each in experts for s in each(at, own)], axis=1)))
        return np.concatenate(pieces, axis=-1)

    chosen, masses = _choose(densities, priors, min(_STACKED_ROWS, block))
    scores, labels = score(experts, chosen), data.labels[chosen]
    posterior = _fit_posterior(scores[0], labels, masses, priors)
    if classes <= _FEW_CLASSES:
        normal = _core.normal_scores(densities.quantiles, data.rows, threads)
        if _has_missed(normal[data.places[chosen]], labels, masses, posterior(scores)[0], threads):
            experts.append(Learners(data, normal, densities.stacked.weights, settings))
            scores = np.concatenate([scores, score(experts[-1:], chosen)], axis=1)
            posterior = _fit_posterior(scores[0], labels, masses, priors)

    terms = np.empty((2, len(data.labels)))
    terms[:, chosen] = posterior(scores)[:, labels, np.arange(len(labels))]
    others = np.delete(np.arange(len(data.labels)), chosen)
    for chunk in chunks(len(others), 1, seconds, progress=settings.progress):
        for start in range(chunk.start, chunk.stop, block):
            at = others[start : min(start + block, chunk.stop)]
            terms[:, at] = posterior(score(experts, at))[:, data.labels[at], np.arange(len(at))]
    names = [name for expert in experts for name in expert.names]
    weights = dict(zip(names, posterior.weights.tolist(), strict=True))
    by_class = [terms[:, part] for part in slices_of(densities.stacked.sizes)]
    return by_class, densities.diagnostics | {"experts": weights}


def _choose(densities: Densities, priors: Floats, limit: int) -> tuple[Indices, Floats]:
    """Points spread evenly along each class's order, and the probability of each."""
    chosen, masses, start, total = [], [], 0, sum(densities.stacked.sizes)
    for order, weights, prior in zip(densities.orders, densities.weights, priors, strict=True):
        size = len(order) if total <= limit else int(np.ceil(prior * limit))
        rows, shares = subsample(order, size, weights)
        chosen.append(start + rows)
        masses.append(prior * shares / shares.sum())
        start += len(order)
    return np.concatenate(chosen), kish_weights(np.concatenate(masses), total)


def _fit_posterior(scores: Floats, labels: Indices, masses: Floats, priors: Floats) -> _Posterior:
    """The most likely weights for held-out scores, shaped (experts, classes, points)."""
    intercepts = np.eye(len(priors) if len(priors) <= _FEW_CLASSES else 0, len(priors))
    constant = np.broadcast_to(intercepts[..., None], (*intercepts.shape, len(labels)))
    found = fit_stack(np.vstack([scores, constant]), labels, masses, np.log(priors))
    return _Posterior(found[: len(scores)], np.log(priors) + found[len(scores) :] @ intercepts)


def _has_missed(
    normal: Scores, labels: Indices, masses: Floats, log_posterior: Floats, threads: int
) -> bool:
    """Whether the residuals of any class against the rest show structure."""
    logits = log_posterior - np.log(1e-12 - np.expm1(log_posterior))
    return any(
        _core.check_residuals(normal, 1.0 * (labels == label), masses, own, threads)[3]
        for label, own in enumerate(logits)
    )
