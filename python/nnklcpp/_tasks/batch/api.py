"""The public functions for many estimates."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import replace
from itertools import starmap
from typing import Any

import numpy as np

from nnklcpp._estimators.methods import read_settings
from nnklcpp._measures.driver import Measure
from nnklcpp._measures.measures import read_measure
from nnklcpp._runtime.options import check_choice
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Seed
from nnklcpp._runtime.warnings import NNKLWarning, warn
from nnklcpp._tables.groupby import split_groups
from nnklcpp._tables.options import MAX_ROWS, TableOptions
from nnklcpp._tables.raw import RowOptions
from nnklcpp._tasks.batch.evaluate import Job
from nnklcpp._tasks.batch.reading import KnownSample, Pair, SampleReader
from nnklcpp._tasks.batch.row_options import check_collection, with_row_options
from nnklcpp._tasks.batch.tally import BatchResult, run_batch


def kl_divergence_batch(
    pairs: Iterable[Any],
    *,
    measure: str = "kl",
    on_error: str = "raise",
    client: Any = None,
    method: str = "auto",
    k: int | None = None,
    priors: str | None = None,
    order: float | None = None,
    regularization: float | None = None,
    df: float | None = None,
    ignore: Any = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    max_rows: int | None = MAX_ROWS,
    confidence_level: float | None = None,
    n_components: int | str | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> BatchResult:
    """Estimate a divergence for each of many pairs of samples.

    Each value is that of the single call with the same options, to 1e-9. Pairs are read a chunk at
    a time, so a generator of any length fits in memory. Each class of warning is given once, with a
    count.

    Parameters
    ----------
    pairs : iterable of (x, y)
        They may differ in size and columns. A sample that recurs, such as a reference, is
        recognised by its content and analysed once.
    measure : {"kl", "js", "jeffreys", "hellinger", "tv", "renyi"}
        As in `divergence`.
    on_error : {"raise", "collect"}
        Whether a bad pair ends the call, or gets NaN and an entry in ``result.errors``.
    client : dask.distributed.Client, optional
        Run on this cluster. `n_jobs` then counts the threads of each task, by default one.
    weights, counts, groups : iterable or a column's name, optional
        For each pair, what `kl_divergence` takes, such as (weights of x, weights of y), or None.
    priors, order
        As in `divergence`.
    method, k, regularization, df, ignore, block, max_rows
        As in `kl_divergence`.
    confidence_level, n_components, ties, nan_policy
        As in `kl_divergence`.
    n_jobs, progress
        As in `kl_divergence`. Threads share whole pairs where those are small.
    rng : int, numpy.random.Generator or None
        Every pair starts from this seed, or from this generator's present state.

    Returns
    -------
    BatchResult
        With `values` of shape (pairs,).

    Raises
    ------
    ValueError, TypeError
        For a bad option, or the first bad pair, which the message names.

    Warns
    -----
    NNKLWarning
        As the single calls would.

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> rng = np.random.default_rng(0)
    >>> reference = rng.normal(size=(5000, 2))
    >>> segments = (rng.normal(shift, size=(5000, 2)) for shift in (0, 0.7, 1))
    >>> result = nk.kl_divergence_batch((segment, reference) for segment in segments)
    >>> np.allclose(result.values, [0, 0.49, 1], atol=0.1)
    True
    """
    chosen = read_measure(measure, priors, order)
    settings = read_settings(
        method=method,
        needs=chosen.needs,
        k=k,
        regularization=regularization,
        df=df,
        weights=weights,
        confidence_level=confidence_level,
        n_components=n_components,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
        client=client,
    )
    options = TableOptions(
        nan_policy=nan_policy, ignore=ignore, block=block, max_rows=max_rows, rng=rng
    )
    job = _make_job(chosen, settings, options, on_error)
    check_collection(pairs, "pairs", "(x, y) pairs")
    count = len(pairs) if isinstance(pairs, Sized) else None
    entries = with_row_options(pairs, RowOptions(weights, counts, groups), "pairs")
    read = starmap(SampleReader(options).read_pair, entries)
    return run_batch(read, job, count, "pair {}".format)


def pairwise_divergence(
    samples: Iterable[Any] | Mapping[Any, Any],
    *,
    measure: str = "kl",
    on_error: str = "raise",
    client: Any = None,
    method: str = "auto",
    k: int | None = None,
    priors: str | None = None,
    order: float | None = None,
    regularization: float | None = None,
    df: float | None = None,
    ignore: Any = None,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    max_rows: int | None = MAX_ROWS,
    n_components: int | str | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> Floats:
    """Estimate the divergence between every two of some samples.

    Parameters
    ----------
    samples : iterable or mapping
        Samples with the same columns. Of a mapping, the values are taken, in its order. Of a
        frame's ``groupby``, the groups are taken without the key, in the order of the keys.
    weights, counts, groups : iterable, mapping or a column's name, optional
        For each sample, those of its rows, or None. Of a mapping or a ``groupby``, those with the
        sample's key.
    measure, on_error, client, priors, order, rng
        As in `kl_divergence_batch`. With ``on_error="collect"``, a warning tells of failed pairs.
    method, k, regularization, df, ignore, block, max_rows
        As in `kl_divergence`.
    n_components, ties, nan_policy, n_jobs, progress
        As in `kl_divergence`.

    Returns
    -------
    ndarray of shape (n, n)
        Entry [i, j] is KL(samples[i] || samples[j]), and the diagonal is 0. A symmetric measure is
        estimated for i < j and mirrored.

    Raises
    ------
    ValueError, TypeError
        As `kl_divergence_batch` does, and if `samples` is one table.

    Warns
    -----
    NNKLWarning
        As the single calls would.

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> rng = np.random.default_rng(0)
    >>> groups = [rng.normal(shift, size=(2000, 2)) for shift in (0, 0.1, 1)]
    >>> nk.pairwise_divergence(groups).argmax(axis=1).tolist()
    [2, 2, 0]
    """
    chosen = read_measure(measure, priors, order)
    settings = read_settings(
        method=method,
        needs=chosen.needs,
        k=k,
        regularization=regularization,
        df=df,
        weights=weights,
        n_components=n_components,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
        client=client,
    )
    options = TableOptions(
        nan_policy=nan_policy, ignore=ignore, block=block, max_rows=max_rows, rng=rng
    )
    job = _make_job(chosen, settings, options, on_error)._replace(names_samples=True)
    samples = split_groups(samples)
    if not isinstance(samples, Mapping):
        check_collection(samples, "samples", "samples")
        _refuse_a_table(samples)
    keys, read = [], []
    keyed = samples.items() if isinstance(samples, Mapping) else enumerate(samples)
    row_options = RowOptions(*map(split_groups, (weights, counts, groups)))
    for (key, data), own in with_row_options(keyed, row_options, "samples", is_keyed=True):
        keys.append(key)
        read.append(_read_sample(data, own, f"samples[{key!r}]", job))
    wanted = ~np.eye(len(read), dtype=bool)
    rows, columns = np.nonzero(np.triu(wanted) if job.measure.is_symmetric else wanted)

    def name_pair(index: int) -> str:
        return f"pair ({keys[rows[index]]!r}, {keys[columns[index]]!r})"

    result = run_batch(_pairs_of(read, rows, columns), job, len(rows), name_pair)
    if result.errors:
        index, error = next(iter(result.errors.items()))
        count = f"{len(result.errors):,} of {len(rows):,}"
        warn(
            f"{count} pairs failed and are NaN; the first was {name_pair(index)}: {error}",
            NNKLWarning,
        )
    matrix = np.zeros(wanted.shape)
    matrix[rows, columns] = result.values
    return matrix + matrix.T if job.measure.is_symmetric else matrix


def _make_job(measure: Measure, settings: Settings, options: TableOptions, on_error: Any) -> Job:
    check_choice(on_error, "on_error", ("raise", "collect"))
    if settings.rng is None:
        settings = replace(settings, rng=np.random.SeedSequence())
    return Job(settings, options, measure, stop_at_error=on_error == "raise", names_samples=False)


def _refuse_a_table(samples: Any) -> None:
    """Each of its rows would pass for a sample of one column, and the pairs be past counting."""
    if not isinstance(samples, np.ndarray) or samples.ndim > 2 or samples.dtype == object:
        return
    if samples.ndim < 2 or len(samples) > samples.shape[1]:  # A few long rows may well be samples.
        raise TypeError(
            f"samples is one table of shape {samples.shape}; pass a list of samples, or "
            "frame.groupby(key). If each row is a sample of one column, pass list(samples)"
        )


def _read_sample(
    data: Any, row_options: RowOptions, argument: str, job: Job
) -> KnownSample | Exception:
    try:
        sample = SampleReader(job.options).read(data, argument, row_options)
    except (ValueError, TypeError) as error:
        if job.stop_at_error:
            raise
        return error
    sample.uses = 1  # Counted as recurring from the start, so that a cluster gets it once.
    return sample


def _pairs_of(read: list[KnownSample | Exception], rows: Any, columns: Any) -> Iterator[Pair]:
    for row, column in zip(rows, columns, strict=True):
        x, y = read[row], read[column]
        yield x if isinstance(x, Exception) else y if isinstance(y, Exception) else (x, y)
