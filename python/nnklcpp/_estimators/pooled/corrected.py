"""The corrected estimate of log(p_c / mixture), which is log(P(class | row) / prior).

A stack of experts gives the posterior. Scored on held-out rows, it falls short of the truth by
the experts' noise. Scored on rows that the experts have seen, with the same weights, it overshoots
by as much, to second order. The mean of the two is the estimate; like any posterior, it cannot
tell more than the labels' entropy.
"""

import numpy as np

from nnklcpp._estimators.pooled.experts import (
    Expert,
    Marginals,
    Means,
    Models,
    NeighbourShares,
    label_rows,
)
from nnklcpp._estimators.pooled.masses import Pooled, pool_rows
from nnklcpp._models import fit_densities
from nnklcpp._models.stacking import fit_stack, log_softmax, temper
from nnklcpp._preprocess import Prepared
from nnklcpp._preprocess.checks import warn_of_unreliable_rows
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.search import search_seconds
from nnklcpp._runtime.settings import ClassEstimate, Settings
from nnklcpp._runtime.types import Floats, Indices

MAX_CLASSES = 1024  # every row is scored for every class
_STACKED_ROWS = 6000  # that the weights are fitted on
_MAX_SCORES = 1 << 19  # rows times classes that are held at once
_NEGLIGIBLE_PRIOR = 0.1  # the rarest classes, up to this much in all, give no warning
_MAX_INTERCEPTS = 16  # more would cost more in noise than they gain


def corrected_estimate(prepared: Prepared, priors: Floats, settings: Settings) -> ClassEstimate:
    """Estimate each class's terms by "corrected"."""
    classes = len(priors)
    if classes > MAX_CLASSES:
        raise ValueError(
            f'labels has {classes:,} classes, but method="corrected" takes at most '
            f'{MAX_CLASSES:,}; merge rare classes, or pass method="nng"'
        )
    rising = priors.argsort()
    warn_of_unreliable_rows(prepared, np.sort(rising[priors[rising].cumsum() > _NEGLIGIBLE_PRIOR]))
    pooled = pool_rows(prepared, priors)
    has_twins = len(pooled.mixture.rows) < sum(map(len, pooled.places))
    ids = [np.asarray(each.units) for each in prepared.samples] if has_twins else None
    densities = fit_densities(prepared.arrays, ids)
    data = label_rows(pooled, densities)
    outside_atoms = priors * [each.masses.sum() for each in pooled.classes]
    outside_atoms /= outside_atoms.sum()
    votes = NeighbourShares(data, outside_atoms, settings.neighbours, settings.threads)
    experts: list[Expert] = [Models(data, densities), Means(data), Marginals(data), votes]
    names = [name for expert in experts for name in expert.names]
    count, dim = data.rows.shape
    seconds = search_seconds(count, dim, votes.reaches[-1]) + 2e-8 * classes * (dim + 8) ** 2
    block = _MAX_SCORES // classes

    def score(places: Indices) -> Floats:
        """(held out or seen, experts, classes, rows)."""
        scores = np.empty((2, len(names), classes, len(places)))
        for chunk in chunks(len(places), 1, seconds):
            at = places[chunk]
            own = data.own_shares(at)
            found = [each for expert in experts for each in expert(at, own)]
            scores[..., chunk] = temper(np.stack(found, axis=1))
        return scores

    labels, places = _flatten(pooled.places)
    chosen, masses = _choose(pooled, densities.orders, outside_atoms, min(_STACKED_ROWS, block))
    stacked = score(places[chosen])
    intercepts = np.eye(classes if classes <= _MAX_INTERCEPTS else 0, classes)
    constant = np.broadcast_to(intercepts[..., None], (*intercepts.shape, len(chosen)))
    weights, offsets = np.split(
        fit_stack(np.vstack([stacked[0], constant]), labels[chosen], masses, np.log(outside_atoms)),
        [len(names)],
    )
    base = (np.log(outside_atoms) + offsets @ intercepts)[:, None]

    def log_posterior(scores: Floats, own: Indices) -> Floats:
        both = log_softmax(base + np.einsum("e,secn->scn", weights, scores))
        return np.asarray(both[:, own, np.arange(len(own))])

    terms = np.empty((2, len(places)))
    terms[:, chosen] = log_posterior(stacked, labels[chosen])
    others = np.delete(np.arange(len(places)), chosen)
    for chunk in chunks(len(others), 1, seconds, progress=settings.progress):
        for start in range(chunk.start, chunk.stop, block):
            at = others[start : min(start + block, chunk.stop)]
            terms[:, at] = log_posterior(score(places[at]), labels[at])
    terms -= np.log(priors)[labels]

    row_masses = priors[labels] * np.concatenate([each.masses for each in pooled.classes])
    diagnostics = densities.diagnostics | {
        "experts": dict(zip(names, weights.tolist(), strict=True)),
        "correction": float((terms[1] - terms[0]) @ row_masses / 2),
    }
    cuts = np.cumsum([len(own) for own in pooled.places])[:-1]
    return ClassEstimate(np.split(terms.mean(axis=0), cuts), diagnostics)


def _flatten(places: list[Indices]) -> tuple[Indices, Indices]:
    """The class and the pooled row of each prepared row."""
    return np.repeat(np.arange(len(places)), [len(own) for own in places]), np.concatenate(places)


def _choose(
    pooled: Pooled, orders: list[Indices], priors: Floats, limit: int
) -> tuple[Indices, Floats]:
    """Prepared rows spread evenly along each class's order, and the probability of each."""
    chosen, masses, start = [], [], 0
    for order, each, prior in zip(orders, pooled.classes, priors, strict=True):
        size = len(order) if sum(map(len, orders)) <= limit else int(np.ceil(prior * limit))
        size = min(size, len(order))
        rows = order[((np.arange(size) + 0.5) * len(order) / size).astype(np.int64)]
        chosen.append(start + rows)
        masses.append(prior * each.masses[rows] / each.masses[rows].sum())
        start += len(order)
    return np.concatenate(chosen), np.concatenate(masses)
