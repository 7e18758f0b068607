"""Dependent rows for counting: clumps of rows that count as copies of one.

Counts treat the copies of a record as one observation, and leave them out together. Rows of one
unit and level are dealt into as many such clumps as they hold independent observations: one if
the level is fixed within a unit, as a user's country is, and one a row if it varies freely.
"""

import numpy as np

from nnklcpp._estimators.chain.counts import RowLevels
from nnklcpp._models.design_effects import design_effects
from nnklcpp._preprocess.records import turns_within
from nnklcpp._runtime.types import Indices

_CONTRASTS = 8  # random scores of the levels, whose design effects stand for those of all counts
_NEGLIGIBLE_EFFECT = 1.5  # Chance gives this much from ten units.


def in_clumps(samples: list[RowLevels], units: list[Indices | None]) -> list[RowLevels]:
    """The samples with clumps to leave out, given each row's unit of dependence if it has one."""
    if all(known is None for known in units):
        return samples
    n_levels = max(sample.levels.max() for sample in samples) + 1
    contrasts = np.random.default_rng(0).standard_normal((n_levels, _CONTRASTS), np.float32)
    scores = [contrasts.take(sample.levels, axis=0) for sample in samples]
    effects = design_effects(scores, [sample.weights for sample in samples], units).samples
    clumped = []
    start = max(sample.units.max() for sample in samples) + 1
    for sample, unit_of, effect in zip(samples, units, effects, strict=True):
        if unit_of is not None and effect > _NEGLIGIBLE_EFFECT:
            sample = sample._replace(
                units=start + _clumps(unit_of * n_levels + sample.levels, effect)
            )
            start += len(unit_of)
        clumped.append(sample)
    return clumped


def _clumps(cell_keys: Indices, design_effect: float) -> Indices:
    """Each row's clump, from a key of its unit and level."""
    _, cell_of, sizes = np.unique(cell_keys, return_inverse=True, return_counts=True)
    typical_size = sizes @ sizes / sizes.sum()
    correlation = min((design_effect - 1) / max(typical_size - 1, 1e-9), 1)
    n_clumps = np.rint(sizes / (1 + (sizes - 1) * correlation)).astype(np.int64)
    first_clump = n_clumps.cumsum() - n_clumps
    return first_clump[cell_of] + turns_within(cell_of) * n_clumps[cell_of] // sizes[cell_of]
