"""What the benchmarks share: their command line, a timer and a table printer."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from time import perf_counter


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    parser.add_argument(
        "--data", type=Path, help="a folder of real data; see docs/measurements/speed.md"
    )
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="where plots go")
    return parser


def best_seconds(
    jobs: Sequence[Callable[[], object]],
    budget: float,
    rounds: int = 3,
    clock: Callable[[], float] = perf_counter,
) -> list[float]:
    """Each job's least time. Jobs take turns, so that a noisy spell hits all of them.

    Turns go on for `budget` seconds and at least `rounds` rounds.
    """
    best, began, done = [float("inf")] * len(jobs), perf_counter(), 0
    while done < rounds or perf_counter() - began < budget:
        for at, job in enumerate(jobs):
            start = clock()
            job()
            best[at] = min(best[at], clock() - start)
        done += 1
    return best


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, printed a row at a time. Floats get three significant digits."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)
