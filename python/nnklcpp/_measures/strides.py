"""How far apart dependent rows must be taken for an estimate of their information.

Two independent series look dependent if both change slowly, since they then visit few places. If
either forgets at once, they do not (Bartlett, 1935). So rows are thinned only as far as the product
of both sides' autocorrelations asks, and every offset gives one subsample.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnklcpp._preprocess.mixed import shuffle_codes
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tables.dependence import Dependence
from nnklcpp._tables.ranks import normal_scores
from nnklcpp._tables.tables import Table

_FEWEST_ROWS = 50  # in a subsample, below which an estimate sees little but straight lines
_FEWEST_GROUPS = 15  # Declared groups are trusted further than a measured memory.
_ROWS_PER_COLUMN = 10
_TOLERATED_BIAS = 0.01  # nats
_TOLERATED_PRODUCT = 0.2  # leaves a bias of a quarter of a nat over a subsample's rows
_MARGIN = 1.5  # times the stride that suffices: in runs of near copies, a few would still show
_ONE_WAY = 0.9  # share of a sort key's moves, which leaves room for several sorted parts
_MOST_SUBSAMPLES = 16  # Those of neighbouring offsets are much alike, so more would add little.
_EXAMINED_ROWS = 1 << 16


class Stride(NamedTuple):
    steps: int
    is_enough: bool = True  # whether rows so far apart are about independent


def dependent_order(dependence: Dependence) -> Indices:
    """The rows, chain by chain in time order, or group by group."""
    if dependence.blocks is None or dependence.times is None:
        return np.argsort(dependence.units, kind="stable")
    return np.argsort(dependence.times % dependence.blocks.period, kind="stable")


def are_sort_keys(rows: Floats) -> Mask:
    """For each column, whether it moves many times, and nearly always one way."""
    rises = np.count_nonzero(rows[1:] > rows[:-1], axis=0)
    falls = np.count_nonzero(rows[1:] < rows[:-1], axis=0)
    return np.asarray(np.maximum(rises, falls) > _ONE_WAY * np.maximum(rises + falls, _FEWEST_ROWS))


def sorted_classes(rows: Floats) -> list[int]:
    """The columns of a few values that each fill one run, as in a table sorted by its label."""
    runs = 1 + np.count_nonzero(rows[1:] != rows[:-1], axis=0)
    few = np.flatnonzero(runs < _FEWEST_GROUPS).tolist()
    return [column for column in few if runs[column] == len(np.unique(rows[:, column]))]


def autocorrelations(
    table: Table, order: Indices, given: Sequence[int] = (), classes: Sequence[int] = ()
) -> Floats:
    """Of what the `given` columns leave of each column, or of its size, whichever is larger.

    Shaped (lags from 0, columns). The past of a series, as a condition, thus removes its memory.
    Other columns are taken within the `classes`, whose differences are the matter in question.
    """
    from scipy import fft

    scores = normal_scores(shuffle_codes(table, 0).rows[order[:_EXAMINED_ROWS]])
    scores -= scores.mean(axis=0)
    is_key = are_sort_keys(scores)  # Being sorted is no memory.
    for column in classes:
        codes = np.unique(scores[:, column], return_inverse=True)[1]
        for other in set(range(scores.shape[1])) - set(classes):
            scores[:, other] -= (np.bincount(codes, scores[:, other]) / np.bincount(codes))[codes]
    if given:
        scores -= scores[:, given] @ np.linalg.lstsq(scores[:, given], scores, rcond=None)[0]
    lags = len(scores) // 4 + 2
    size = fft.next_fast_len(len(scores) + lags, real=True)
    largest = np.zeros((lags, scores.shape[1]))
    for series in (scores, np.abs(scores) - np.abs(scores).mean(axis=0)):
        covariances = fft.irfft(np.abs(fft.rfft(series, size, axis=0)) ** 2, size, axis=0)[:lags]
        largest = np.maximum(largest, np.abs(covariances) / (covariances[0] + 1e-9))
    return np.asarray(largest * ~is_key)


def longest_stride(table: Table, width: int) -> int:
    """The stride that still leaves a subsample rows enough for so many columns."""
    fewest_rows = max(_FEWEST_ROWS, _ROWS_PER_COLUMN * width)
    if table.dependence is not None and table.dependence.blocks is None:
        n_groups = len(np.unique(table.dependence.units))
        fewest_rows = min(fewest_rows, max(n_groups, _FEWEST_GROUPS))
    return max(len(table.rows) // fewest_rows, 1)


def choose_stride(x_memory: Floats, z_memory: Floats, n_rows: int, longest: int) -> Stride:
    """From the `autocorrelations` of both sides."""
    # By Mehler's formula, rows at this lag add as much to the chi-squared of all curves of x
    # against all curves of z. Half of that is the bias, and the lag counts in both directions.
    x_odds, z_odds = (memory / (1.01 - memory) for memory in (x_memory, z_memory))
    excess = x_odds * z_odds
    # Thinning cannot remove what lasts beyond the longest stride, such as a trend or a season.
    product = np.maximum.accumulate((x_memory * z_memory)[::-1])[::-1]
    lasting = product[min(longest, len(product) - 1)]
    steps = 1
    while steps < min(longest, len(product) - 1):
        if product[steps] <= lasting + _TOLERATED_PRODUCT:
            break
        if excess[steps::steps].sum() * steps / n_rows <= _TOLERATED_BIAS:
            return Stride(min(int(_MARGIN * steps), longest))
        steps = min(steps + max(steps // 4, 1), longest)
    steps = min(int(_MARGIN * steps), longest)
    return Stride(steps, is_enough=bool(lasting < 2 * _TOLERATED_PRODUCT))


def deal_places(dependence: Dependence, order: Indices, steps: int) -> list[Indices]:
    """For each subsample, the places in `order` of its rows."""
    groups = dependence.units[order]
    n_groups = len(np.unique(groups))
    group_size = -(-len(order) // n_groups)
    # A few rows of a group would be near copies. One row costs little more, and is independent.
    takes_one_a_group = (
        dependence.blocks is None and n_groups >= _FEWEST_GROUPS and steps > max(group_size / 4, 1)
    )
    steps = group_size if takes_one_a_group else steps
    count = min(steps, _MOST_SUBSAMPLES)
    places = [np.arange(at * steps // count, len(order), steps) for at in range(count)]
    if takes_one_a_group:
        return [taken[np.unique(groups[taken], return_index=True)[1]] for taken in places]
    return places
