"""Divide the difference between two samples among their columns, by the chain rule.

A divergence is that of one column, plus that of the next given the first, and so on. The order
decides the shares, and the order that needs the fewest columns puts causes first:

- A column that shifted differs more than any that merely follow it, and leaves them nothing.
- A column that broke differs most *given* the others, and so its residual takes the whole.

So `terms` of both kinds compete in a forward selection that predicts each row's sample. A term's
share is what it adds to the Jensen-Shannon divergence of that prediction. All terms cost one Gram
matrix, where estimating the divergence of each set of columns would cost a fit each.
"""

from typing import NamedTuple

import numpy as np

from nnklcpp._runtime.types import Floats, Singles
from nnklcpp._subgroups.binned import BinnedRows
from nnklcpp._subgroups.evidence import log_ratio
from nnklcpp._subgroups.findings import Finding
from nnklcpp._subgroups.stacked import StackedRows
from nnklcpp._subgroups.terms import Term, column_terms, pooled_size, relation_terms

_MAX_VALUES = 1 << 25  # of all terms at all rows; beyond that the weakest terms are left out
_FEWEST_TERMS = 16
_SCORE_CELLS = 64
_STANDS_IN = 0.25  # a term whose gain falls to this part says what the chosen one said


class DivergenceShares(NamedTuple):
    """What the chain rule gives.

    Attributes
    ----------
    fractions
        Each column's part of the difference. They add up to 1.
    ranking
        The columns by their fractions, and those without one by their own change.
    leading
        The columns whose part stands clear of the noise, in that order.
    ties
        Sets of columns that split a part evenly, since the data cannot tell them apart.
    sources
        The columns that were needed to see the difference, the most important first.
    scores
        For each row, a prediction that grows with the odds of its being from x.
    """

    fractions: Floats
    ranking: list[int]
    leading: list[int]
    ties: list[tuple[int, ...]]
    sources: list[int]
    scores: Singles


def column_shares(binned: BinnedRows, findings: list[Finding]) -> DivergenceShares:
    stacked = binned.stacked
    size = pooled_size(stacked)
    marginal = column_terms(binned)
    own_evidence = np.array([term.evidence for term in marginal])
    terms = [*marginal, *relation_terms(binned, findings)]
    terms = [term for term in terms if term.chi_square > _chance_bound(term.freedom, 2)]
    terms.sort(key=lambda term: -term.evidence)
    selection = _Selection(terms[: max(_MAX_VALUES // len(stacked.rows), _FEWEST_TERMS)], stacked)

    shares = np.zeros(len(marginal))
    leading: set[int] = set()
    ties = []
    sources: list[int] = []
    reached = 0.0
    while (step := selection.step(own_evidence)) is not None:
        divergence = max(_divergence_of(selection.scores, stacked), reached)
        # A fitted parameter adds 1 / (2 n) to the divergence by chance.
        gain = max(divergence - reached - step.term.freedom / (2 * size), 0)
        reached = divergence
        shares[list(step.owners)] += gain / len(step.owners)
        if step.chi_square > _chance_bound(step.term.freedom, 4 + np.log(len(marginal))):
            leading.update(step.owners)
            sources += [*step.owners, *step.term.sources]
            if len(step.owners) > 1 and step.owners not in ties:
                ties.append(step.owners)
    fractions = shares / shares.sum() if shares.any() else np.full(len(shares), 1 / len(shares))
    ranking = np.lexsort((-own_evidence, -fractions)).tolist()
    return DivergenceShares(
        fractions,
        ranking,
        [j for j in ranking if j in leading],
        ties,
        list(dict.fromkeys(sources)),
        selection.scores,
    )


class _Step(NamedTuple):
    term: Term
    chi_square: float  # given the earlier terms
    owners: tuple[int, ...]  # with those of the terms that would have done as well


class _Selection:
    """Least squares of the label +1 for x and -1 for y, which sweeps one term out at a time."""

    def __init__(self, terms: list[Term], stacked: StackedRows) -> None:
        self._terms = terms
        self._size = pooled_size(stacked)
        self._freedom = np.array([term.freedom for term in terms])
        # Each term has the mean 0 under these weights, which give each sample a half.
        weights = [
            stacked.masses[side] / (2 * stacked.masses[side].sum()) for side in stacked.sides
        ]
        self._values = np.empty((len(terms), len(stacked.rows)), np.float32)
        for values, term in zip(self._values, terms, strict=True):
            term.values.take(term.cells, out=values)
        self._gram = np.zeros((len(terms), len(terms)))
        self._covariances = np.zeros(len(terms))
        for label, side, weight in zip((1, -1), stacked.sides, weights, strict=True):
            weighted = self._values[:, side] * weight.astype(np.float32)
            self._gram += weighted @ self._values[:, side].T
            self._covariances += label * weighted.sum(axis=1, dtype=np.float64)
        self._least_variances = 1e-3 * self._gram.diagonal()
        self._remainders = np.eye(len(terms))  # each term less its projection on the chosen ones
        self.scores = np.zeros(len(stacked.rows), np.float32)

    def step(self, own_evidence: Floats) -> _Step | None:
        """Add the best term. `own_evidence` is that of each column's own distribution."""
        gains = self._gains()
        is_open = gains > _chance_bound(self._freedom, 2)
        if not is_open.any():
            return None
        # Of two columns that no longer agree, the one to blame is the one whose values moved.
        own = [own_evidence[t.owners[0]] if len(t.owners) == 1 else 0 for t in self._terms]
        net = gains - self._freedom
        priorities = np.where(is_open, (net + np.minimum(own, net)) / 2, -np.inf)
        best = int(priorities.argmax())
        variances = self._gram.diagonal().clip(self._least_variances)
        likeness = np.abs(self._gram[best]) / np.sqrt(variances * variances[best])
        # About two standard errors of a difference in gain, from the rows and from the fits.
        noise = 3 * np.sqrt(2 * gains[best] * (1 - likeness.clip(max=1)))
        noise += np.sqrt(2 * (self._freedom + self._freedom[best]))

        self._sweep(best)
        is_tied = (priorities > priorities[best] - noise) & (self._gains() < _STANDS_IN * gains)
        owners = set(self._terms[best].owners)
        for position in np.flatnonzero(is_tied):
            if len(self._terms[position].owners) == 1:
                owners.update(self._terms[position].owners)
        return _Step(self._terms[best], float(gains[best]), tuple(sorted(owners)))

    def _gains(self) -> Floats:
        variances = self._gram.diagonal()
        gains = self._size * self._covariances**2 / variances.clip(self._least_variances)
        return np.where(variances > self._least_variances, gains, 0)

    def _sweep(self, chosen: int) -> None:
        slopes = self._gram[chosen] / self._gram[chosen, chosen]
        direction = self._remainders[chosen]
        coefficient = self._covariances[chosen] / self._gram[chosen, chosen]
        self.scores += (coefficient * direction).astype(np.float32) @ self._values
        self._covariances = self._covariances - slopes * self._covariances[chosen]
        self._remainders = self._remainders - np.outer(slopes, direction)
        self._gram = self._gram - np.outer(slopes, self._gram[chosen])


def _chance_bound(freedom: Floats | int, log_odds: float) -> Floats:
    """Chance exceeds this with probability below exp(-log_odds) (Laurent and Massart 2000)."""
    return np.asarray(freedom + 2 * np.sqrt(freedom * log_odds) + 2 * log_odds)


def _divergence_of(scores: Singles, stacked: StackedRows) -> float:
    """The Jensen-Shannon divergence between the samples' histograms of a score."""
    cells = (scores - scores.min()) * (_SCORE_CELLS / np.ptp(scores))
    table = stacked.tally(cells, _SCORE_CELLS + 1)
    return log_ratio(table / (2 * table.sum(axis=1, keepdims=True)))
