"""The public functions for many estimates."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import replace
from itertools import repeat, starmap, zip_longest
from typing import Any

import numpy as np

from nnklcpp._estimators.methods import read_settings, shared_options
from nnklcpp._measures.measures import read_measure
from nnklcpp._runtime.options import check_choice
from nnklcpp._runtime.types import Floats, Seed
from nnklcpp._runtime.warnings import NNKLWarning, warn
from nnklcpp._tables.convert import is_frame, split_groups
from nnklcpp._tables.reading import read_table
from nnklcpp._tasks.batch.evaluate import Job
from nnklcpp._tasks.batch.reading import KnownSample, Pair, SampleReader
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
    weights: Any = None,
    block: int | str | None = None,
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
    weights : iterable, optional
        For each pair, what `kl_divergence` takes: (weights of x, weights of y), or None.
    priors, order
        As in `divergence`.
    method, k, regularization, df, block, confidence_level, n_components, ties, nan_policy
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
    job = _read_job(locals())
    _check_collection(pairs, "pairs", "(x, y) pairs")
    count = len(pairs) if isinstance(pairs, Sized) else None
    read = starmap(SampleReader(nan_policy).read_pair, _beside_weights(pairs, weights, "pairs"))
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
    weights: Any = None,
    block: int | str | None = None,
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
    weights : iterable or mapping, optional
        For each sample, the weights of its rows, or None. Of a mapping or a ``groupby``, those with
        the sample's key.
    measure, on_error, client, priors, order, rng
        As in `kl_divergence_batch`. With ``on_error="collect"``, a warning tells of failed pairs.
    method, k, regularization, df, block, n_components, ties, nan_policy, n_jobs, progress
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
    job = _read_job(locals())._replace(names_samples=True)
    samples, weights = split_groups(samples), split_groups(weights)
    if not isinstance(samples, Mapping):
        _check_collection(samples, "samples", "samples")
        _refuse_a_table(samples)
    keys, read = [], []
    keyed = samples.items() if isinstance(samples, Mapping) else enumerate(samples)
    if isinstance(weights, Mapping) and weights:
        entries = _with_weights_by_key(keyed, weights)
    else:
        entries = _beside_weights(keyed, weights, "samples")
    for (key, data), own in entries:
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


def _read_job(arguments: dict[str, Any]) -> Job:
    measure = read_measure(arguments["measure"], arguments["priors"], arguments["order"])
    on_error = check_choice(arguments["on_error"], "on_error", ("raise", "collect"))
    settings = read_settings(needs=measure.needs, **shared_options(arguments))
    if settings.rng is None:
        settings = replace(settings, rng=np.random.SeedSequence())
    return Job(settings, measure, stop_at_error=on_error == "raise", names_samples=False)


def _check_collection(items: Any, argument: str, content: str) -> None:
    if is_frame(items) or isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        raise TypeError(
            f"{argument} must be a list or an iterable of {content}; got {type(items).__name__}"
        )


def _refuse_a_table(samples: Any) -> None:
    """Each of its rows would pass for a sample of one column, and the pairs be past counting."""
    if not isinstance(samples, np.ndarray) or samples.ndim > 2 or samples.dtype == object:
        return
    if samples.ndim < 2 or len(samples) > samples.shape[1]:  # A few long rows may well be samples.
        raise TypeError(
            f"samples is one table of shape {samples.shape}; pass a list of samples, or "
            "frame.groupby(key). If each row is a sample of one column, pass list(samples)"
        )


def _beside_weights(items: Iterable[Any], weights: Any, argument: str) -> Iterator[tuple[Any, Any]]:
    if weights is None:
        yield from zip(items, repeat(None))
        return
    _check_collection(weights, "weights", f"one entry for each of the {argument}")
    mismatch = f"weights and {argument} differ in length; pass one entry for each, or None"
    if isinstance(items, Sized) and isinstance(weights, Sized) and len(items) != len(weights):
        raise ValueError(mismatch)
    end = object()
    for item, own in zip_longest(items, weights, fillvalue=end):
        if item is end or own is end:
            raise ValueError(mismatch)
        yield item, own


def _with_weights_by_key(
    keyed: Iterable[tuple[Any, Any]], weights: Mapping[Any, Any]
) -> Iterator[tuple[Any, Any]]:
    for key, data in keyed:
        if key not in weights:
            raise ValueError(f"weights has no entry for samples[{key!r}]; pass None for equal ones")
        yield (key, data), weights[key]


def _read_sample(data: Any, weights: Any, argument: str, job: Job) -> KnownSample | Exception:
    try:
        table = read_table(data, argument, job.settings.nan_policy).detached()
        # Counted as recurring from the start, so that a cluster gets it once.
        return KnownSample(table, [], uses=1).with_weights(weights)
    except (ValueError, TypeError) as error:
        if job.stop_at_error:
            raise
        return error


def _pairs_of(read: list[KnownSample | Exception], rows: Any, columns: Any) -> Iterator[Pair]:
    for row, column in zip(rows, columns, strict=True):
        x, y = read[row], read[column]
        yield x if isinstance(x, Exception) else y if isinstance(y, Exception) else (x, y)
