"""Functions of a row that tell x from y, each credited to the columns whose change it shows.

A term sorts rows into cells, and has for each cell the value (p - q) / (p + q), where p and q are
the cell's shares of x and of y. That is the least squares prediction of a row's sample.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from nnklcpp._runtime.types import Floats, Singles
from nnklcpp._subgroups.binned import RANGE_BINS, BinnedRows
from nnklcpp._subgroups.bins import Codes, range_bins
from nnklcpp._subgroups.findings import Finding
from nnklcpp._subgroups.stacked import StackedRows

_PAIR_CELLS = 5  # along each of two columns
_PAIR_CUTS = ndtri(np.arange(1, _PAIR_CELLS) / _PAIR_CELLS)
_MAX_PAIRS = 8
_SCREENED_VALUES = 1 << 22  # of each sample, for changed correlations


class Term(NamedTuple):
    """One function of a row.

    Attributes
    ----------
    owners
        The columns that it is credited to.
    sources
        The columns that it is computed from.
    cells, values
        Each row's cell, and each cell's value.
    chi_square, freedom
        Its statistic when it is used alone, and the number of parameters that were fitted for that.
    """

    owners: tuple[int, ...]
    sources: tuple[int, ...]
    cells: Codes
    values: Singles
    chi_square: float
    freedom: int

    @property
    def evidence(self) -> float:
        """The statistic less what chance gives."""
        return max(self.chi_square - self.freedom, 0.0)


def pooled_size(stacked: StackedRows) -> float:
    """The rows of two equal samples that would tell as much as these."""
    return float(4 / sum(1 / stacked.masses[side].sum() for side in stacked.sides))


def column_terms(binned: BinnedRows) -> list[Term]:
    """Each column's own distribution."""
    terms = []
    for j, bins in enumerate(binned.bins):
        ordered = 0 if bins.is_category else len(bins)
        terms.append(_fit_term((j,), (j,), binned.codes[:, j], binned.stacked, ordered))
    return terms


def relation_terms(binned: BinnedRows, findings: list[Finding]) -> Iterator[Term]:
    """A column given the others, a column inside a subgroup, a subgroup's size, and pairs."""
    stacked = binned.stacked
    whole = binned.whole
    for j, residuals in whole.residuals.items():
        bins = range_bins(residuals, RANGE_BINS, stacked.counts)
        sources = (j, *whole.model.predictors(j))
        yield _fit_term((j,), sources, bins.codes(residuals), stacked, len(bins))
    for finding in findings:
        column = finding.outcome.column
        columns = finding.rule.columns
        if not columns or (column is None and len(columns) == 1):
            continue
        cells = (finding.rule.holds(stacked.rows) * (whole.classes(finding.outcome) + 1)).astype(
            np.uint8
        )
        if column is None:
            yield _fit_term(columns, columns, cells, stacked)
        else:
            yield _fit_term((column,), (column, *columns), cells, stacked)
    yield from _pair_terms(binned)


def _pair_terms(binned: BinnedRows) -> Iterator[Term]:
    """The pairs of numbers whose correlation changed most. Together the samples may show none."""
    stacked = binned.stacked
    numeric = [j for j, bins in enumerate(binned.bins) if not bins.is_category and len(bins) > 1]
    if len(numeric) < 2:
        return
    scores = {j: _cell_scores(binned.margin(j), len(binned.bins[j])) for j in numeric}
    correlations = []
    noise = 0.0
    for side in stacked.sides:
        step = -(-len(stacked.masses[side]) * len(numeric) // _SCREENED_VALUES)
        masses = stacked.masses[side][::step]
        values = np.array([scores[j][binned.codes[side][::step, j]] for j in numeric], np.float32)
        values -= np.average(values, axis=1, weights=masses)[:, None]
        values *= np.sqrt(masses)
        values /= np.linalg.norm(values, axis=1, keepdims=True).clip(min=1e-9)
        correlations.append(values @ values.T)
        noise += 1 / masses.sum()
    changes = np.triu(np.square(correlations[0] - correlations[1]), 1) / noise
    for position in np.argsort(-changes, axis=None)[:_MAX_PAIRS]:
        if changes.flat[position] > 4 * np.log(len(numeric)) + 4:  # the most that chance gives
            pair = tuple(numeric[at] for at in divmod(position, len(numeric)))
            first, second = (np.digitize(scores[j], _PAIR_CUTS)[binned.codes[:, j]] for j in pair)
            yield _fit_term(pair, pair, (first * _PAIR_CELLS + second).astype(np.uint8), stacked)


def _cell_scores(table: Floats, ordered: int) -> Floats:
    """The normal score of each of the first `ordered` cells, and 0 for the rest."""
    masses = table.sum(axis=0)[:ordered]
    scores = np.zeros(table.shape[1])
    scores[: len(masses)] = ndtri((np.cumsum(masses) - masses / 2 + 0.5) / (masses.sum() + 1))
    return scores


def _fit_term(
    owners: tuple[int, ...],
    sources: tuple[int, ...],
    cells: Codes,
    stacked: StackedRows,
    ordered: int = 0,
) -> Term:
    """Over `ordered` cells the values follow a polynomial, if Akaike's criterion prefers that."""
    table = stacked.tally(cells, int(cells.max()) + 1)
    p, q = table / table.sum(axis=1, keepdims=True)
    shares = (p + q) / 2
    values = np.divide(p - q, p + q, out=np.zeros(len(p)), where=shares > 0)
    fits = [(values, np.count_nonzero(shares) - 1)]
    scores = _cell_scores(table, ordered)
    roots = np.sqrt(shares)
    for degree in (1, 2, 4) if ordered else ():
        design = np.column_stack([np.vander(scores, degree + 1), np.arange(len(p)) >= ordered])
        coefficients, _, rank, _ = np.linalg.lstsq(design * roots[:, None], values * roots, 1e-9)
        fits.append((design @ coefficients, rank - 1))
    size = pooled_size(stacked)
    values, freedom = max(fits, key=lambda fit: size * shares @ fit[0] ** 2 - 2 * fit[1])
    chi_square = float(size * shares @ values**2)
    return Term(owners, sources, cells, values.astype(np.float32), chi_square, int(freedom))
