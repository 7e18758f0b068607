"""Chunks of pairs on this process's threads."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from threading import Event

from nnklcpp._tasks.batch.evaluate import ChunkOutcome, Job, evaluate
from nnklcpp._tasks.batch.reading import CHUNK_VALUES, Pair, count_values


def evaluate_locally(
    chunks: Iterable[list[Pair]], job: Job, count: int | None
) -> Generator[ChunkOutcome, None, None]:
    """Each chunk's outcome, in order. Threads take a chunk each while this one reads the next.

    Large pairs, and a few that would leave threads idle, take all threads in turn instead.
    """
    threads, stopped = job.settings.threads, Event()
    alone = job._replace(settings=replace(job.settings, threads=1))
    pool, pending = ThreadPoolExecutor(threads), deque[Future[ChunkOutcome]]()
    may_share = threads > 1 and (count is None or count >= threads)
    try:
        for pairs in chunks:
            if is_shared := may_share and count_values(pairs[-1]) <= CHUNK_VALUES:
                pending.append(pool.submit(evaluate, pairs, alone, stopped.is_set))
            while pending and (not is_shared or len(pending) > 2 * threads or pending[0].done()):
                yield pending.popleft().result()
            if not is_shared:
                yield evaluate(pairs, job)
        while pending:
            yield pending.popleft().result()
    finally:  # Only this thread sees a Ctrl-C.
        stopped.set()
        pool.shutdown(wait=False, cancel_futures=True)
