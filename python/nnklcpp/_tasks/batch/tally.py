"""Run a stream of pairs, and gather what its chunks give."""

from array import array
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np

from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.process import one_blas_thread
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import NNKLWarning, warn
from nnklcpp._tasks.batch.evaluate import ChunkOutcome, Job
from nnklcpp._tasks.batch.local import evaluate_locally
from nnklcpp._tasks.batch.reading import Pair, in_chunks
from nnklcpp._tasks.batch.remote import evaluate_remotely


@public
@dataclass(frozen=True, eq=False)
class BatchResult:
    """The estimates of a batch, in the order of its pairs.

    Attributes
    ----------
    values : ndarray
        One estimate a pair, in nats; NaN where the pair failed. So is ``np.asarray(result)``.
    errors : dict
        The exception of each pair that failed, by its index.
    method, k
        As in `DivergenceResult`.
    intervals : ndarray of shape (pairs, 2) or None
        The confidence intervals, if they were asked for.
    warnings : dict
        For each class of warning that arose, the indices of the pairs that gave it.
    """

    values: Floats
    errors: dict[int, Exception]
    method: str
    k: int | None
    intervals: Floats | None = None
    warnings: dict[type[NNKLWarning], Indices] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: None = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def __repr__(self) -> str:
        values = np.array2string(self.values, precision=4, threshold=6, separator=", ")
        return (
            f"BatchResult(values={values}, errors={len(self.errors)}, method={self.method!r}, "
            f"k={self.k})"
        )


@one_blas_thread()
def run_batch(
    pairs: Iterable[Pair], job: Job, count: int | None, name_pair: Callable[[int], str]
) -> BatchResult:
    """Evaluate all pairs, which are `count` if that is known. Each class of warning comes once."""
    settings = job.settings
    job = job._replace(settings=replace(settings, client=None, progress=False))
    if settings.client is None:
        outcomes = evaluate_locally(in_chunks(pairs, count, settings.threads), job, count)
    else:
        chunks = in_chunks(pairs, count, sum(settings.client.nthreads().values()) or 1)
        outcomes = evaluate_remotely(chunks, job, settings.client)
    tally = _Gathered(with_intervals=settings.confidence_level is not None)
    with closing(outcomes), progress_bar(count, "pair", shown=settings.progress) as advance:
        for outcome in outcomes:
            tally.add(outcome)
            if job.stop_at_error and tally.errors:
                index, error = next(iter(tally.errors.items()))
                raise _named(error, name_pair(index)) from None
            advance(len(outcome.numbers))
    for kind, indices in tally.warned.items():
        warn(
            f"{len(indices):,} of {len(tally.values):,} pairs gave this class of warning; the "
            f"first was {name_pair(indices[0])}: {tally.examples[kind]}",
            kind,
        )
    return BatchResult(
        values=np.array(tally.values),
        errors=tally.errors,
        method=settings.method,
        k=settings.k,
        intervals=None if tally.ends is None else np.array(tally.ends).reshape(-1, 2),
        warnings={kind: np.array(indices) for kind, indices in tally.warned.items()},
    )


class _Gathered:
    def __init__(self, *, with_intervals: bool) -> None:
        self.values = array("d")
        self.ends = array("d") if with_intervals else None
        self.errors: dict[int, Exception] = {}
        self.warned: dict[type[NNKLWarning], array[int]] = {}
        self.examples: dict[type[NNKLWarning], NNKLWarning] = {}

    def add(self, outcome: ChunkOutcome) -> None:
        first = len(self.values)
        self.values.frombytes(outcome.numbers[:, 0].tobytes())
        if self.ends is not None:
            self.ends.frombytes(outcome.numbers[:, 1:].tobytes())
        self.errors.update((first + at, outcome.errors[at]) for at in sorted(outcome.errors))
        for at in sorted(outcome.warnings):
            for warning in outcome.warnings[at]:
                self.examples.setdefault(type(warning), warning)
                indices = self.warned.setdefault(type(warning), array("q"))
                if not indices or indices[-1] != first + at:
                    indices.append(first + at)


def _named(error: Exception, pair: str) -> Exception:
    remedy = 'on_error="collect" keeps the other pairs'
    if type(error) in (ValueError, TypeError):
        return type(error)(f"{pair}: {error} ({remedy})")
    error.add_note(f"in {pair}; {remedy}")
    return error
