"""`independence_test` and its result."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nnklcpp._measures.joint import side_by_side, warn_of_constants
from nnklcpp._permutation.pool import Pool, pool_rows
from nnklcpp._permutation.resampling import MAX_RESAMPLES, fuse
from nnklcpp._preprocess.projection import check_components, project
from nnklcpp._runtime.options import check_flag, check_integer, check_seed
from nnklcpp._runtime.parallel import thread_count
from nnklcpp._runtime.process import one_blas_thread
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats, Seed
from nnklcpp._runtime.warnings import DroppedColumnsWarning, collect_warnings
from nnklcpp._tables.dependence import Block
from nnklcpp._tables.loading import sampling_diagnostics
from nnklcpp._tables.options import MAX_ROWS, TableOptions
from nnklcpp._tables.reading import read_paired
from nnklcpp._tables.tables import Table, normalised
from nnklcpp._tasks.independence import conditional, marginal
from nnklcpp._tasks.independence.pairings import dependence_of_pairs, make_pairs

_FEWEST_ROWS = 4
_FEWEST_ROWS_GIVEN = 20


@public
@dataclass(frozen=True, eq=False)
class IndependenceResult:
    """The outcome of `independence_test` or `transfer_entropy_test`.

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
    diagnostics
        ``source_rows`` and ``sampled_rows`` of each argument, if a source was sampled.
    """

    statistic: float
    pvalue: float
    null_distribution: Floats = field(repr=False)
    components: dict[str, float] = field(repr=False)
    diagnostics: dict[str, Any] = field(default_factory=dict, repr=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"diagnostics": {}} | state)  # earlier releases had none


@dataclass(frozen=True)
class Resampling:
    """The options that all tests of independence share, checked."""

    n_resamples: int
    rng: Seed
    threads: int
    progress: bool

    @classmethod
    def read(cls, n_resamples: Any, rng: Any, n_jobs: Any, progress: Any) -> "Resampling":
        return cls(
            n_resamples=check_integer(n_resamples, "n_resamples", maximum=MAX_RESAMPLES),
            rng=check_seed(rng),
            threads=thread_count(n_jobs),
            progress=check_flag(progress, "progress"),
        )


def independence_test(
    x: Any,
    z: Any,
    *,
    given: Any = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    ignore: Any = None,
    n_resamples: int = 999,
    n_components: int | str | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    max_rows: int | None = MAX_ROWS,
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> IndependenceResult:
    """Test whether two variables, of any widths and types, are independent, perhaps given a third.

    Without `given`, the rows of z are permuted against those of x. The statistic asks whether
    smooth functions of their ranks are correlated, whether rows that are neighbours in one are
    alike in the other, and whether categories' levels go together. With `given`, each column's mean
    and spread are fitted from the conditions, and the test is of what is left.

    Parameters
    ----------
    x, z : array_like or data frame, of shapes (n, D) and (n, E)
        Paired by position. Columns may be numbers or categories.
    given : array_like or data frame of shape (n, F), optional
        The conditions. With no columns, it is as if left out.
    weights, counts, groups : array_like of shape (n,), or a column's name, optional
        How much each row counts, how many observations it stands for, and which rows may depend on
        each other, as in `two_sample_test`.
    block : int, "auto" or None
        For rows in time order: rows closer than this may depend on each other. "auto" measures
        that, and None declares the rows independent.
    n_components : int or "auto", optional
        Test only this many principal components of x and of z.
    ignore, n_resamples, ties, nan_policy, max_rows, n_jobs, rng, progress
        As in `two_sample_test`. Copies of a record count once, unless the rows are a series.

    Returns
    -------
    IndependenceResult
        With ``statistic``, ``pvalue``, ``null_distribution`` and ``components``.

    Raises
    ------
    ValueError
        If the arguments differ in length; if they have under 4 complete rows, or 20 with `given`;
        or if D * E is above 65,536, or 1,024 with `given`.

    Warns
    -----
    UnreliableEstimateWarning
        If groups, or independent runs of rows, are few.
    DroppedColumnsWarning
        If a column is constant, or an identifier.

    Notes
    -----
    Without `given` the level is exact if x or z has independent rows of equal weight. With it, no
    test can be exact: the level holds as far as the conditions' effect on x or on z can be learnt.

    References
    ----------
    Friedman and Rafsky (1983), Graph-theoretic measures of multivariate association and
    prediction, Annals of Statistics 11.

    Shah and Peters (2020), The hardness of conditional independence testing and the generalised
    covariance measure, Annals of Statistics 48.

    Examples
    --------
    >>> import numpy as np, nnklcpp as nk
    >>> cause, e, f = np.random.default_rng(0).normal(size=(3, 300))
    >>> nk.independence_test(cause, cause * e).pvalue  # they are uncorrelated
    0.001
    >>> nk.independence_test(cause**2 + e, np.abs(cause) + f / 2, given=cause).pvalue > 0.05
    True
    """
    resampling = Resampling.read(n_resamples, rng, n_jobs, progress)
    n_components = check_components(n_components)
    arguments = {"x": x, "z": z}
    if given is not None and getattr(given, "shape", ())[1:] != (0,):
        arguments["given"] = given
    options = TableOptions(
        nan_policy=nan_policy,
        ignore=ignore,
        weights=weights,
        counts=counts,
        groups=groups,
        # With conditions, it is the residuals' memory that matters.
        block=None if "given" in arguments and block == "auto" else block,
        max_rows=max_rows,
        rng=resampling.rng,
        progress=progress,
    )
    tables = read_paired(arguments, options)
    diagnostics = sampling_diagnostics(tables)
    tables[:2] = [project([table], n_components)[0][0] for table in tables[:2]]
    return replace(run_test(tables, block, ties, resampling), diagnostics=diagnostics)


@one_blas_thread()
def run_test(
    tables: list[Table], block: Block, ties: str, resampling: Resampling
) -> IndependenceResult:
    """The test of x, z and perhaps conditions, which have the same rows."""
    x, z, *conditions = tables
    fewest = _FEWEST_ROWS_GIVEN if conditions else _FEWEST_ROWS
    if max(len(x.rows), x.size) < fewest:
        raise ValueError(
            f"{x.argument} and {z.argument} have {len(x.rows)} complete rows; "
            f"pass at least {fewest}"
        )
    (conditional if conditions else marginal).check_width(x, z)
    joint = replace(side_by_side(tables), dependence=dependence_of_pairs(x, z))
    with collect_warnings(DroppedColumnsWarning):  # z may repeat a column of x
        pool = pool_rows([joint], ties, resampling.rng)
    varies = np.array([ranks.n_values > 1 for ranks in pool.ranks])
    warn_of_constants(joint, np.flatnonzero(~varies).tolist())
    owners = np.repeat(range(len(tables)), [table.rows.shape[1] for table in tables])
    x_columns, z_columns, given_columns = (
        np.flatnonzero(varies & (owners == at)) for at in range(3)
    )
    merges_copies = joint.dependence is None and not (ties == "auto" and _repeat_by_chance(pool))

    n_resamples = resampling.n_resamples
    options: dict[str, Any] = {"threads": resampling.threads, "progress": resampling.progress}
    head_starts = conditional.HEAD_STARTS if len(given_columns) else marginal.HEAD_STARTS
    if not (len(x_columns) and len(z_columns)):
        components = dict.fromkeys(head_starts, np.zeros(1 + n_resamples))
    elif len(given_columns):
        records = _records(pool, joint, merges_copies)
        parts = [records.select(list(part)) for part in (x_columns, z_columns, given_columns)]
        components = conditional.conditional_evidence(
            parts[0], parts[1], parts[2], block, n_resamples, pool.generator, **options
        )
    else:
        pairs = make_pairs(pool, joint, x.rows.shape[1], merges_copies)
        components = marginal.marginal_evidence(
            pool, pairs, x_columns, z_columns, n_resamples, **options
        )
    return IndependenceResult(*fuse(components, head_starts, pool.generator))


def _repeat_by_chance(pool: Pool) -> bool:
    """Whether identical rows may be separate observations, so that merging them hides links."""
    n_rows = len(pool.node_of)
    n_nodes = len(pool.first_row)
    sizes_of_values = (np.diff(ranks.bounds) for ranks in pool.ranks)
    chance = np.prod([sizes @ (sizes - 1) / n_nodes**2 for sizes in sizes_of_values])
    repeats_if_independent = chance * n_rows**2
    # Between codes, a link shows as nothing but more repeats than independence gives.
    if repeats_if_independent >= 1 and not any((ranks.values % 1).any() for ranks in pool.ranks):
        return True
    return bool(n_rows - n_nodes < repeats_if_independent)


def _records(pool: Pool, joint: Table, merges_copies: bool) -> Table:
    """The rows without their rounding noise, and with one for all copies of a record."""
    table = replace(joint, rows=pool.table.rows)
    if not merges_copies or joint.counts is not None or len(pool.first_row) == len(joint.rows):
        return table
    weights = None
    if joint.weights is not None:
        weights = normalised(np.bincount(pool.node_of, joint.weights).astype(float))
    return table.with_rows(table.rows[pool.first_row], weights)
