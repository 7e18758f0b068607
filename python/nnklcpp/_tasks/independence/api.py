"""`independence_test`: the two-sample test's sums, with one variable as the other's labels."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr

from nnklcpp._measures.joint import side_by_side, warn_of_constants
from nnklcpp._permutation.features import unit_features
from nnklcpp._permutation.graph import Graph, build_graph, label_sums
from nnklcpp._permutation.labels import Labels, cut_into_runs
from nnklcpp._permutation.pool import Pool, pool_rows
from nnklcpp._permutation.resampling import (
    MAX_RESAMPLES,
    break_ties,
    p_values,
    resample,
    standardised,
)
from nnklcpp._preprocess.dependence import Block, check_block, find_blocks, warn_if_dependent
from nnklcpp._preprocess.projection import check_components, project, warn_if_wide
from nnklcpp._runtime.options import check_flag, check_integer, check_seed
from nnklcpp._runtime.parallel import thread_count
from nnklcpp._runtime.process import one_blas_thread
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats, Indices, Seed, Singles
from nnklcpp._runtime.warnings import DroppedColumnsWarning, collect_warnings, warn
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import read_paired
from nnklcpp._tables.tables import Table
from nnklcpp._tables.weights import with_weights

COMPONENTS = ("monotone", "smooth", "one_pair", "neighbours_in_x", "neighbours_in_z")
_HEAD_STARTS = np.array([1.0, 0, 0, 0, 0])  # for the commonest kind of link
_FEWEST_ROWS = 4
_FEATURES, _ORDERS = 12, (2, 4)  # wanted for a variable; the fewest and most for a column
_Draw = Callable[[slice], tuple[Singles, Singles]]


@public
@dataclass(frozen=True, eq=False)
class IndependenceResult:
    """The outcome of `independence_test`.

    Attributes
    ----------
    statistic
        A soft maximum of the `components`. It measures evidence, not the strength of a link.
    pvalue
        (1 + resamples with a statistic at least as large) / (1 + resamples).
    null_distribution
        The statistic under each resample.
    components
        The evidence for each kind of link, in standard deviations of its resampled values.
    """

    statistic: float
    pvalue: float
    null_distribution: Floats = field(repr=False)
    components: dict[str, float] = field(repr=False)


class _Side(NamedTuple):
    """One variable. `orders` tells each feature's: 1 for a score, and j for j half waves."""

    graph: Graph
    features: Singles
    orders: Indices


@one_blas_thread()
def independence_test(
    x: Any,
    z: Any,
    *,
    weights: Any = None,
    n_resamples: int = 999,
    block: int | str | None = None,
    n_components: int | str | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> IndependenceResult:
    """Test whether two variables, of any widths and types, are independent.

    The rows of z are permuted against those of x. The statistic asks whether smooth functions of
    their ranks are correlated, and whether rows that are neighbours in one are alike in the other.

    Parameters
    ----------
    x, z : array_like or data frame, of shapes (n, D) and (n, E)
        Paired by position. Columns may be numbers or categories.
    weights : array_like of shape (n,), optional
        How much each row counts in the joint law. Rows then get random signs in place of a
        permutation, and the level is approximate.
    block : int or "auto", optional
        For rows in time order: rows closer than this may depend on each other. z is then shifted
        around in time instead of permuted, which keeps the memory of both.
    n_components : int or "auto", optional
        Test only this many principal components of each variable.
    n_resamples, ties, nan_policy, n_jobs, rng, progress
        As in `two_sample_test`. Without `block`, copies of a record count once.

    Returns
    -------
    IndependenceResult
        With ``statistic``, ``pvalue``, ``null_distribution`` and ``components``.

    Raises
    ------
    ValueError
        If x and z differ in length, or have under four complete rows.

    Warns
    -----
    UnreliableEstimateWarning
        If both are autocorrelated and `block` is not given.
    DroppedColumnsWarning
        If a column is constant.

    References
    ----------
    Friedman and Rafsky (1983), Graph-theoretic measures of multivariate association and
    prediction, Annals of Statistics 11.

    Examples
    --------
    >>> import numpy as np, nnklcpp as nk
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 200))
    >>> nk.independence_test(x, x * noise).pvalue  # they are uncorrelated
    0.001
    """
    n_resamples = check_integer(n_resamples, "n_resamples", maximum=MAX_RESAMPLES)
    block, rng = check_block(block), check_seed(rng)
    progress, threads = check_flag(progress, "progress"), thread_count(n_jobs)
    tables = read_paired({"x": x, "z": z}, TableOptions(nan_policy=nan_policy, block=None))
    if n_components is None:
        warn_if_wide(max(tables, key=lambda table: table.rows.shape[1]))
    else:
        tables = [project([table], check_components(n_components))[0][0] for table in tables]
    [joint] = with_weights([side_by_side(tables)], weights)
    pool, lag = _pool_pairs(joint, ties, rng), _shared_memory(tables, block)
    varies = np.flatnonzero([len(own.bounds) > 2 for own in pool.ranks])
    groups = np.split(varies, [varies.searchsorted(tables[0].rows.shape[1])])
    if not all(map(len, groups)):
        return IndependenceResult(0.0, 1.0, np.zeros(n_resamples), dict.fromkeys(COMPONENTS, 0.0))
    # In a series, a copy is a step in time.
    is_merged = not (lag or (ties == "auto" and _repeat_by_chance(pool)))
    rows, labels = np.arange(len(pool.first_row)) if is_merged else pool.node_of, None
    count, generator = len(rows), pool.generator
    if joint.weights is not None:
        taper, unit_of, *_ = cut_into_runs(joint, block if lag else None)
        masses = taper * joint.weights / (taper @ joint.weights)
        if is_merged:
            masses, unit_of = np.bincount(pool.node_of, masses).astype(float), rows
        labels = Labels(masses * count, masses, unit_of)
    sides = [_side(pool, rows, labels, columns, lag, threads) for columns in groups]
    draw = _signed(sides, labels, generator) if labels else _permuted(sides, lag > 0, generator)

    def components(numbers: slice) -> Floats:
        return _components(sides[0], sides[1], *draw(numbers), threads)

    width = max(len(side.orders) for side in sides)
    size = count * width, width + sides[0].graph.neighbours.shape[1]
    scores = standardised(
        resample(components, n_resamples, *size, threads=threads, progress=progress)
    )
    statistics = break_ties(logsumexp(scores + _HEAD_STARTS, axis=1), generator)
    return IndependenceResult(
        statistic=float(statistics[0]),
        pvalue=float(p_values(statistics[0], statistics[1:])),
        null_distribution=statistics[1:],
        components=dict(zip(COMPONENTS, scores[0].tolist(), strict=True)),
    )


def _pool_pairs(joint: Table, ties: str, rng: Seed) -> Pool:
    if len(joint.rows) < _FEWEST_ROWS:
        raise ValueError(
            f"x and z have {len(joint.rows)} complete rows; pass at least {_FEWEST_ROWS}"
        )
    with collect_warnings(DroppedColumnsWarning):  # A column may well repeat one of the other side.
        pool = pool_rows([joint], ties, rng)
    warn_of_constants(joint, [j for j, own in enumerate(pool.ranks) if len(own.bounds) == 2])
    return pool


def _shared_memory(tables: list[Table], block: Block) -> int:
    """The lag in rows, or 0. Permutation is exact as long as one variable has no memory."""
    if block is not None:
        lengths = [find_blocks(table, block).length for table in tables]
        return max(lengths) if min(lengths) > 1 else 0
    with collect_warnings() as caught:
        for table in tables:
            warn_if_dependent([table], effect="makes p-values too small")
    if len(caught) == len(tables):
        warn(caught[0])
    return 0


def _repeat_by_chance(pool: Pool) -> bool:
    """Whether independent columns would give as many identical rows. Merging those hides links."""
    count, nodes = len(pool.node_of), len(pool.first_row)
    sizes = (np.diff(own.bounds) for own in pool.ranks)
    chance = np.prod([own @ (own - 1) / nodes**2 for own in sizes])
    return bool(count - nodes < chance * count**2)


def _side(
    pool: Pool, rows: Indices, labels: Labels | None, columns: Indices, lag: int, threads: int
) -> _Side:
    law, masses = (np.full(count, 1 / count) for count in (len(pool.first_row), len(rows)))
    if labels is not None:
        law, masses = np.bincount(rows, labels.masses).astype(float), labels.masses
    scores = pool.scores(law, columns)[rows]
    graph = build_graph(scores, masses, None, threads)
    if lag:
        graph.unlink_close_in_time(np.arange(len(scores)), np.full(len(scores), lag))
    orders = np.arange(1, 1 + np.clip(_FEATURES // len(columns), *_ORDERS))
    waves = [np.cos(np.pi * order * own) for order in orders[1:] for own in ndtr(scores.T)]
    scores = labels.bounded(scores) if labels else scores
    return _Side(graph, unit_features([*scores.T, *waves], masses), orders.repeat(len(columns)))


def _permuted(sides: list[_Side], is_series: bool, generator: np.random.Generator) -> _Draw:
    """Pair the rows at random, or shift a series around in time."""
    rows = np.arange(len(sides[0].features))

    def draw(numbers: slice) -> tuple[Singles, Singles]:
        pairings = np.tile(rows, (numbers.stop - numbers.start, 1))
        if is_series:
            shifts = generator.integers(len(rows), size=(len(pairings), 1))
            return _paired(sides, (pairings + shifts) % len(rows), numbers)
        return _paired(sides, generator.permuted(pairings, axis=1), numbers)

    return draw


def _signed(sides: list[_Side], labels: Labels, generator: np.random.Generator) -> _Draw:
    """Weighted rows are not exchangeable: they keep their pairs and get random signs.

    Signs cannot tell of rare values that have yet to meet, so each resample also swaps one pair,
    drawn by how extreme its rows are.
    """
    swapper = np.random.default_rng(generator.integers(1 << 63))
    totals = [np.square(side.features, dtype=float).sum(axis=1).cumsum() for side in sides]

    def draw(numbers: slice) -> tuple[Singles, Singles]:
        resamples = np.arange(numbers.stop - numbers.start)
        pairings = np.tile(np.arange(len(labels.masses)), (len(resamples), 1))
        shares = swapper.random((len(resamples), 2)).T
        x, z = (own.searchsorted(own[-1] * at) for own, at in zip(totals, shares, strict=True))
        pairings[resamples, x], pairings[resamples, z] = z, x
        both, signed = _paired(sides, pairings, numbers), labels.signed(numbers, generator).T
        for own in both:
            own *= signed[..., None]
            own -= labels.masses[:, None, None] * own.sum(axis=0)
        return both

    return draw


def _paired(sides: list[_Side], pairings: Indices, numbers: slice) -> tuple[Singles, Singles]:
    """z's features at x's rows, and x's at z's. Resample 0 keeps the observed pairs."""
    rows, inverse = np.arange(pairings.shape[1]), np.empty_like(pairings)
    if numbers.start == 0:
        pairings[0] = rows
    np.put_along_axis(inverse, pairings, rows, axis=1)
    return sides[1].features.take(pairings.T, 0), sides[0].features.take(inverse.T, 0)


def _components(x: _Side, z: _Side, at_x: Singles, at_z: Singles, threads: int) -> Floats:
    """A row of `COMPONENTS` for each resample."""
    nodes, count, _ = at_x.shape
    at_x, at_z = at_x.reshape(nodes, -1), at_z.reshape(nodes, -1)
    sums = label_sums(at_x, threads, features=x.features)[:, 1:]
    squares, orders = sums.reshape(count, -1) ** 2, np.outer(z.orders, x.orders).ravel()
    return np.column_stack(
        [
            np.sqrt(squares[:, orders == 1].sum(axis=1)),
            np.sqrt((squares / orders)[:, orders > 1].sum(axis=1)),
            np.sqrt(squares.max(axis=1)),
            (x.graph.agreement(at_x, threads).reshape(count, -1) / z.orders).sum(axis=1),
            (z.graph.agreement(at_z, threads).reshape(count, -1) / x.orders).sum(axis=1),
        ]
    )
