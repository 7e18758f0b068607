"""Many estimates in one call.

`reading` cuts a stream of pairs into chunks, in which a recurring sample appears once. `evaluate`
gives each pair of a chunk the value of its single call, and `bulk` is its short cut for small,
clean pairs. `local` shares chunks among threads and `remote` among a Dask cluster's workers, and
`tally` gathers the outcomes.
"""

from nnklcpp._tasks.batch.api import kl_divergence_batch, pairwise_divergence
from nnklcpp._tasks.batch.tally import BatchResult

__all__ = ["BatchResult", "kl_divergence_batch", "pairwise_divergence"]
