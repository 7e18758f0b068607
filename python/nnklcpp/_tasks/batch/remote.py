"""Chunks of pairs on a Dask cluster."""

from collections import deque
from collections.abc import Generator, Iterable
from typing import Any
from weakref import WeakKeyDictionary

from nnklcpp._runtime.cluster import share, submit, task_slots
from nnklcpp._tasks.batch.evaluate import ChunkOutcome, Job, evaluate
from nnklcpp._tasks.batch.reading import KnownSample, Pair

# A sample this large is a task of its own even before it recurs, so that it never travels twice.
_SHARED_VALUES = 1 << 14


class _Parcel:
    """A chunk without its shared samples. Dask does not look inside it."""

    def __init__(self, pairs: list[Pair], shared: list[KnownSample]) -> None:
        number = {sample: at for at, sample in enumerate(shared)}
        self.pairs = [
            tuple(number.get(sample, sample) for sample in pair)
            if isinstance(pair, tuple)
            else pair
            for pair in pairs
        ]

    def unpack(self, shared: tuple[KnownSample, ...]) -> list[Any]:
        return [
            tuple(shared[side] if isinstance(side, int) else side for side in pair)
            if isinstance(pair, tuple)
            else pair
            for pair in self.pairs
        ]


def evaluate_remotely(
    chunks: Iterable[list[Pair]], job: Job, client: Any
) -> Generator[ChunkOutcome, None, None]:
    """Each chunk's outcome, in order. Only a few chunks a worker are under way at any time."""
    futures: WeakKeyDictionary[KnownSample, Any] = WeakKeyDictionary()
    pending: deque[Any] = deque()
    slots = task_slots(client)
    try:
        for pairs in chunks:
            samples = dict.fromkeys(s for pair in pairs if isinstance(pair, tuple) for s in pair)
            shared = [s for s in samples if s.uses > 1 or s.table.rows.size >= _SHARED_VALUES]
            for sample in shared:
                if sample not in futures:
                    futures[sample] = share(client, sample)
            inputs = [futures[sample] for sample in shared]
            pending.append(submit(client, _evaluate_parcel, _Parcel(pairs, shared), job, *inputs))
            while len(pending) > slots or (pending and pending[0].done()):
                yield pending[0].result()
                pending.popleft()
                slots = task_slots(client)  # workers come and go
        while pending:
            yield pending[0].result()
            pending.popleft()
    finally:
        client.cancel([*pending, *futures.values()])


def _evaluate_parcel(parcel: _Parcel, job: Job, *shared: KnownSample) -> ChunkOutcome:
    return evaluate(parcel.unpack(shared), job)
