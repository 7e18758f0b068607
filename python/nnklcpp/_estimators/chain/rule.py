"""Terms at the tables' rows: what counting gives, plus what an estimator gives for the rest."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnklcpp._estimators.chain.clumps import in_clumps
from nnklcpp._estimators.chain.counts import RowLevels
from nnklcpp._estimators.chain.split import split_mixed
from nnklcpp._preprocess import Prepared
from nnklcpp._preprocess.scaling import check_finite
from nnklcpp._preprocess.units import shared_units
from nnklcpp._runtime.settings import ClassEstimate, Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import NNKLWarning, collect_warnings, warn

_TELLING_SHARE = 0.05  # of the first sample, below which a part hardly moves the value


class Quantity(NamedTuple):
    """Something that is read at rows, and that the chain rule splits into a sum.

    Attributes
    ----------
    of_levels, of_points
        Its terms by counting, and by an estimator. Both are given the samples' priors.
    is_additive
        Whether the terms of independent columns add up, as log density ratios do.
    shape
        Of one row's term.
    n_samples
        How many of the first samples have terms, or None for all.
    """

    of_levels: Callable[[list[RowLevels], Floats], list[Floats]]
    of_points: Callable[[Prepared, Floats, Settings], ClassEstimate]
    is_additive: bool
    shape: tuple[int, ...] = ()
    n_samples: int | None = None


def chain_terms(
    quantity: Quantity, prepared: Prepared, priors: Floats, settings: Settings
) -> ClassEstimate:
    """The quantity at each validated row."""
    samples, n_atoms = prepared.samples, len(prepared.atoms)
    if not n_atoms:
        estimate = _point_terms(quantity, prepared, priors, settings)
        pairs = zip(estimate.terms, samples, strict=False)
        return estimate._replace(terms=[t if s.inverse is None else t[s.inverse] for t, s in pairs])
    # Each atom is a level, and all the points together are level 0.
    inverses = [np.asarray(sample.inverse) for sample in samples]
    levels = _row_levels(prepared, prepared.atom_levels())
    priors_left = priors * [
        each.weights[each.levels == 0].sum() / len(each.weights) for each in levels
    ]
    estimate = _point_terms(quantity, prepared, priors_left / priors_left.sum(), settings)
    at_atoms = np.zeros((n_atoms, *quantity.shape))
    parts = zip(quantity.of_levels(levels, priors), estimate.terms, inverses, strict=False)
    return estimate._replace(
        terms=[counted + np.concatenate([own, at_atoms])[at] for counted, own, at in parts]
    )


def few_cells(prepared: Prepared) -> list[RowLevels] | None:
    """The tables' rows as levels, if so few are distinct that counting them loses nothing."""
    if prepared.cells is None:
        return None
    n_cells = np.count_nonzero(np.bincount(np.concatenate(prepared.cells)))
    rows_each = min(len(table.rows) for table in prepared.tables) / n_cells
    is_few = rows_each >= (2 if prepared.is_forced else n_cells)
    return _row_levels(prepared, prepared.cells) if is_few else None


def _row_levels(prepared: Prepared, levels: list[Indices]) -> list[RowLevels]:
    """Levels of the tables' rows, with those rows' units and weights."""
    weights = [table.row_weights for table in prepared.tables]
    rows = list(map(RowLevels, levels, prepared.records(), weights))
    return in_clumps(rows, shared_units(prepared.tables))


def _point_terms(
    quantity: Quantity, prepared: Prepared, priors: Floats, settings: Settings
) -> ClassEstimate:
    """The quantity at each point. The largest part's fit and warnings speak for the whole."""
    samples = prepared.samples
    if len(prepared.columns) and not prepared.tables[0].is_mixed:
        estimate = quantity.of_points(prepared, priors, settings)
        return estimate._replace(terms=[check_finite(own) for own in estimate.terms])
    terms = [np.zeros((len(s.points), *quantity.shape)) for s in samples[: quantity.n_samples]]
    if not len(prepared.columns):
        return ClassEstimate(terms, {})
    masses = [sample.masses for sample in samples]
    units = [sample.records for sample in samples]
    if units[0] is None:  # The points are the rows.
        units[:] = prepared.records()

    def priors_among(points: list[Indices]) -> Floats:
        shares = priors * [own[at].sum() for own, at in zip(masses, points, strict=True)]
        return shares / shares.sum()

    def add(points: list[Indices], found: list[Floats]) -> None:
        for own, at, values in zip(terms, points, found, strict=False):
            own[at] += check_finite(values)

    counted, parts = split_mixed(prepared, settings.min_rows, quantity.is_additive)
    for points, levels in counted:
        chosen = zip(levels, units, masses, points, strict=True)
        each = [
            RowLevels(level, np.asarray(unit)[at], mass[at]) for level, unit, mass, at in chosen
        ]
        each = in_clumps(each, [s.units_at(at) for s, at in zip(samples, points, strict=True)])
        add(points, quantity.of_levels(each, priors_among(points)))
    estimate = ClassEstimate([], {})
    kept: list[NNKLWarning] = []
    for points, columns in sorted(parts, key=lambda part: len(part.points[0])):
        selected = [sample.select(at, columns) for sample, at in zip(samples, points, strict=True)]
        part = replace(prepared, samples=selected, columns=prepared.columns[columns])
        with collect_warnings() as raised:
            estimate = quantity.of_points(part, priors_among(points), settings)
        add(points, estimate.terms)
        kept = raised if masses[0][points[0]].sum() >= _TELLING_SHARE else []
    for warning in kept:
        warn(warning)
    return estimate._replace(terms=terms).reporting({"strata": len(parts)})
