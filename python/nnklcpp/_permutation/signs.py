"""Random signs in place of a permutation, for rows that are weighted or depend on each other.

Such rows are not exchangeable. But a statistic that is a sum over independent *units* (rows, groups
or runs of rows), each centred under the null hypothesis, keeps about its distribution if each unit
gets a random sign. This is the wild bootstrap; for runs, that of Shao (2010), "The dependent wild
bootstrap".
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnklcpp._runtime.types import Floats, Indices, Singles
from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.dependence import Dependence
from nnklcpp._tables.weights import effective_size

# Longer runs leave fewer signs, and so less power. Shorter ones depend on each other too much.
_MEMORIES_IN_RUN = 4
_MEMORIES_IN_SHORTEST_RUN = 1.5
# Runs are shortened until there are this many: so many signs can give a p-value of 0.001.
_WANTED_RUNS = 12
# Signs cannot tell of heavy rows that a sample has yet to draw in a far tail, so normal scores are
# clipped here.
FARTHEST_SCORE = 1.5
_FEWEST_UNITS = 7  # fewer signs give no p-value below 0.025


class SignUnits(NamedTuple):
    """Which rows share a sign. Each array has an entry for each row.

    Attributes
    ----------
    unit_of
        The row's unit.
    tapers
        A factor for the row's weight. Adjacent runs depend on each other at their ends, so rows
        weigh less there.
    times, lags
        The row may depend on those whose time is less than its lag away.
    """

    unit_of: Indices
    tapers: Floats
    times: Indices
    lags: Indices

    def take(self, rows: Indices) -> "SignUnits":
        """Of some rows, with the units numbered from 0."""
        unit_of = np.unique(self.unit_of[rows], return_inverse=True)[1]
        return SignUnits(unit_of, self.tapers[rows], self.times[rows], self.lags[rows])


def find_units(dependence: Dependence | None, n_rows: int, n_samples: int = 1) -> SignUnits:
    """The units of a table's rows. `n_samples` such tables pool their signs."""
    if dependence is None:
        rows = np.arange(n_rows)
        return SignUnits(rows, np.ones(n_rows), rows, np.zeros_like(rows))
    if dependence.blocks is None or dependence.times is None:
        groups = dependence.units
        return SignUnits(groups, np.ones(n_rows), groups, np.ones_like(groups))

    memory = dependence.blocks.steps
    n_chains = dependence.blocks.period
    step, chain = np.divmod(dependence.times - dependence.times.min(), n_chains)
    n_steps = int(step.max()) + 1
    wanted = math.ceil(_WANTED_RUNS / (n_chains * n_samples))
    most = max(1, int(n_steps / (_MEMORIES_IN_SHORTEST_RUN * memory)))
    n_runs = max(n_steps // (_MEMORIES_IN_RUN * memory), min(wanted, most))
    run, place_in_run = np.divmod((step + 0.5) * n_runs / n_steps, 1)
    lag = min(2 * memory, n_steps)  # a seventh of the correlation outlasts one memory
    return SignUnits(
        unit_of=chain * n_runs + run.astype(np.int64),
        tapers=np.sin(np.pi * place_in_run),
        times=chain * 2 * n_steps + step,
        lags=np.full(n_rows, lag),
    )


def has_enough_runs(units: SignUnits) -> bool:
    """Whether the signs of one table's runs can give a small p-value."""
    return len(np.unique(units.unit_of)) >= _WANTED_RUNS


def warn_of_few_units(count: int, argument: str) -> None:
    if count < _FEWEST_UNITS:
        warn(
            f"the rows of {argument} depend on each other, and make only {count} independent "
            "groups or runs, too few for a small p-value; pass more rows or groups, leave out "
            "columns that drift slowly with ignore=, or pass block=None if the rows are independent"
        )


@dataclass(frozen=True, eq=False)
class Signs:
    """The source of the signs. A unit with `counts` stands for so many, each of its own sign."""

    unit_of: Indices
    masses: Floats
    counts: Floats | None = None

    def draw(self, count: int, generator: np.random.Generator) -> Singles:
        """A factor of mean 0 for each of `count` resamples and each row, shaped so."""
        if self.counts is not None:
            counts = self.counts.astype(np.int64)
            heads = generator.binomial(counts, 0.5, (count, len(counts)))
            return np.asarray((2 * heads - counts) / np.sqrt(counts), dtype=np.float32)
        unit_masses = np.bincount(self.unit_of, self.masses).astype(float)
        # The sums are centred afterwards, which takes this share of their variance.
        leverage = min(1 / effective_size(unit_masses), 0.5)
        size = np.float32((1 - leverage) ** -0.5)
        is_flipped = generator.random((count, len(unit_masses))) < 0.5
        return np.where(is_flipped, -size, size).take(self.unit_of, axis=1)
