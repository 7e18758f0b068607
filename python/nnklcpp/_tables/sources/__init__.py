"""Tables that are not in memory, as streams of chunks.

`open_source` recognises Parquet paths, Arrow datasets and streams, DuckDB relations, polars' lazy
frames and Dask frames. Each is a `Source`, which offers one thing: to `reduce` its chunks to a
summary that adds up. A uniform sample (`sampling`) is one such summary, and so are the counts of
the monitor and of `explain`. A chunk is a frame of the source's own library (`frames`).
"""

from nnklcpp._tables.sources.opening import is_source, open_source
from nnklcpp._tables.sources.sampling import Drawn, draw_sample
from nnklcpp._tables.sources.source import Source

__all__ = ["Drawn", "Source", "draw_sample", "is_source", "open_source"]
