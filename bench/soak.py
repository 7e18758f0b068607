"""Resident memory over 100,000 calls of mixed kinds and sizes, refused ones among them."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from bench.common import command_line, print_table

import nnklcpp as nk

CALLS: list[Callable[..., object]] = [
    partial(nk.kl_divergence, method="nng"),
    partial(nk.kl_divergence, method="nn", k=3),
    partial(nk.js_divergence, method="nng"),
    nk.local_metrics,
    nk.kl_divergence,
    lambda x, y: nk.kl_divergence(x.round(1), y.round(1), method="nng"),
    lambda x, y: nk.kl_divergence(x, y * np.nan),
    lambda x, y: nk.kl_divergence_batch(
        [(x, y), (y, x), (x, [])], method="nng", on_error="collect"
    ),
    partial(nk.two_sample_test, n_resamples=19),
    partial(nk.kl_divergence, method="gaussian"),
]


def resident_megabytes() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def soak(count: int) -> Iterator[list[object]]:
    rng = np.random.default_rng(0)
    for call in range(1, count + 1):
        x, y = rng.normal(size=(2, rng.integers(40, 200), rng.integers(1, 8)))
        with suppress(ValueError):
            CALLS[call % len(CALLS)](x, y)
        if call % (count // 10) == 0:
            yield [f"{call:,}", f"{resident_megabytes():.1f}"]


def main() -> None:
    args = command_line(__doc__).parse_args()
    warnings.simplefilter("ignore", nk.NNKLWarning)
    print_table("Soak", ["calls", "resident MB"], soak(500 if args.quick else 100_000))


if __name__ == "__main__":
    main()
