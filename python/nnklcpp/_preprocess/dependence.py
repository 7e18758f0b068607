"""Rows that depend on earlier rows: the warning, and the option `block`."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from nnklcpp import _core
from nnklcpp._preprocess.mixed import shuffle_codes
from nnklcpp._runtime.options import check_integer
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.dependence import Block, Blocks
from nnklcpp._tables.tables import Table

_EXAMINED_ROWS, _EXAMINED_STEPS = 1 << 17, 1000
# Groups and trends have a long memory too. A series has its memory this many times over.
_FEWEST_MEMORIES = 25


def row_phases(blocks: Blocks, table: Table) -> Indices:
    """For each row, which of the thinned subsamples of independent rows it is in."""
    return row_times(table) % blocks.length // blocks.period


def check_block(block: Any) -> Block:
    """Require None, a positive integer or "auto"."""
    if isinstance(block, str):
        if block != "auto":
            raise ValueError(f'block must be a positive integer, "auto" or None; got {block!r}')
        return "auto"
    return None if block is None else check_integer(block, "block")


def find_blocks(table: Table, block: Block) -> Blocks:
    """What a checked `block` means for a table. "auto" takes the longest autocorrelation time."""
    if block is None or block == 1:
        return Blocks()
    series = _series(table)
    lags = _core.dependence_lags(series)
    period = math.gcd(*lags.tolist()) or 1
    if isinstance(block, int):
        return Blocks(block) if block < period else Blocks(-(-block // period) * period, period)
    steps = min(len(series) // period, max(_EXAMINED_ROWS // period, _EXAMINED_STEPS))
    longest = 1.0
    for column, lag in zip(series[: steps * period].T, lags, strict=True):
        time = _autocorrelation_time(column.reshape(steps, period))
        if lag or time * _FEWEST_MEMORIES < steps:
            longest = max(longest, time)
    length = max(1, min(round(longest), steps // 2))
    return Blocks(length * period, period) if length > 1 else Blocks()


def row_times(table: Table) -> Indices:
    """Each row's place in time. Omitted rows keep theirs, so that interleaved chains stay apart."""
    if table.kept is None or 2 * len(table.rows) <= table.n_input:
        return np.arange(len(table.rows))
    return table.kept


def warn_if_dependent(
    tables: Iterable[Table],
    block: Block = None,
    effect: str = "biases the estimate",
    threads: int = 1,
) -> None:
    """Warn once if some table's rows depend on each other, beyond what `block` allows for."""
    for table in () if block == "auto" else tables:
        series, blocks = _series(table), find_blocks(table, block)
        if blocks.length > 1:
            series = series[np.arange(len(series)) % blocks.length < blocks.period]
        lags = _core.dependence_lags(series, threads)
        if lags.any() and (lags := _core.dependence_lags(_without_copies(series))).any():
            where = table.describe_columns(np.flatnonzero(lags))
            if block is not None:
                where += f", even {block} rows apart"
            elif (period := math.gcd(*lags.tolist())) > 1:
                where += f", like {period} interleaved chains"
            warn(
                f"the rows of {table.argument} are autocorrelated ({where}), which {effect}; "
                'pass block="auto", or the number of rows over which the dependence fades'
            )
            return


def _series(table: Table) -> Floats:
    rows = shuffle_codes(table, 0).rows  # In order of appearance, many codes look like a trend.
    return table.expand(rows) if row_times(table) is table.kept else rows


def _without_copies(series: Floats) -> Floats:
    """Copies of a record in a run are merged later, unless values are so coarse that rows recur."""
    half = len(series) // 2
    if (series[:half] == series[-half:]).all(axis=1).mean() > 0.01:
        return series
    return series[np.append(True, (series[1:] != series[:-1]).any(axis=1))]


def _autocorrelation_time(chains: Floats) -> float:
    """Geyer's initial sequence estimate for the ranks of (steps, chains), or for their spread."""
    known = ~np.isnan(chains)
    if len(chains) < 4 or not known.any():
        return 1.0
    _, level, counts = np.unique(chains[known], return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[level]
    longest, centred, steps = 1.0, np.zeros(chains.shape), len(chains)
    for values in (ranks, np.abs(ranks - ranks.mean())):
        centred[known] = values - values.mean()
        power = np.abs(np.fft.rfft(centred, 2 * steps, axis=0)) ** 2
        covariances = np.fft.irfft(power.sum(axis=1))[: steps // 2 * 2]
        # Chance alone must not make blocks of independent rows.
        if covariances[1:4].sum() > 4 * covariances[0] * (3 / len(ranks)) ** 0.5:
            pairs = np.minimum.accumulate(covariances[::2] + covariances[1::2])
            longest = max(longest, 2 * pairs.clip(0).sum() / covariances[0] - 1)
    return longest
