"""Layer 0: types, warnings, options, threads, neighbour search and Dask."""
