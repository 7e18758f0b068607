"""Change detection beside ruptures: false alarms, simulated and real changes, speed and memory.

The real series need --data.
"""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import ruptures
from bench import change_cases as cases
from bench.common import best_seconds, command_line, print_table
from scipy.spatial.distance import pdist

import nnklcpp as nk

Rows = Iterator[list[object]]
# Takes a series and the number of its changes, or None.
Detector = Callable[[np.ndarray, int | None], list[int]]


def ours(series: np.ndarray, count: int | None, **options: object) -> list[int]:
    return nk.detect_changes(series, n_changes=count, **options).change_points.tolist()


def standardised(series: np.ndarray) -> np.ndarray:
    series = series.reshape(len(series), -1)
    return (series - series.mean(axis=0)) / series.std(axis=0)


def kernel_cpd(series: np.ndarray, count: int | None, penalty: float = 1.0) -> list[int]:
    """ruptures has no default penalty; this one is in units of log(length)."""
    series = standardised(series)
    # ruptures' own median heuristic, on fewer rows: all pairs of HASC take over a gigabyte.
    gamma = 1 / (np.median(pdist(series[:: 1 + len(series) // 2000], "sqeuclidean")) or 1)
    search = ruptures.KernelCPD("rbf", min_size=5, params={"gamma": gamma}).fit(series)
    if count is None:
        return search.predict(pen=penalty * np.log(len(series)))[:-1]
    return search.predict(n_bkps=count)[:-1] if count else []


def sliding(series: np.ndarray, count: int | None, penalty: float) -> list[int]:
    search = ruptures.Window(width=400, model="normal", jump=10).fit(standardised(series))
    stop = {"n_bkps": count} if count else {"pen": penalty * np.log(len(series))}
    return search.predict(**stop)[:-1]


def false_alarms(quick: bool) -> None:
    draws = {100: 2} if quick else {100: 100, 300: 50, 1000: 30, 4000: 10}

    def rows() -> Rows:
        for seed, (name, law) in enumerate(cases.STATIONARY.items()):
            rng, rates = np.random.default_rng([100, seed]), []
            for length, count in draws.items():
                batch = [law(rng, length) for _ in range(count)]
                rates.append(f"{np.mean([bool(ours(series, None)) for series in batch]):.0%}")
            peer = [bool(kernel_cpd(law(rng, 1000), None)) for _ in range(2 if quick else 30)]
            yield [name, *rates, f"{np.mean(peer):.0%}"]

    header = [f"{length:,} steps ({count} draws)" for length, count in draws.items()]
    title = "Stationary series that raise any alarm at alpha=0.05"
    print_table(title, ["law", *header, "KernelCPD, 1,000 steps"], rows())


def simulated(quick: bool) -> None:
    shapes = [(200, 1)] if quick else [(200, 1), (1000, 3), (1000, 12)]
    detectors = {"default": ours, "nn": partial(ours, method="nn", k=8), "KernelCPD": kernel_cpd}

    def rows() -> Rows:
        for seed, (name, laws) in enumerate(cases.CHANGING.items()):
            rng, row = np.random.default_rng([200, seed]), []
            for shape in shapes:
                batch = [cases.alternating(laws, rng, *shape) for _ in range(1 if quick else 15)]
                for detect in detectors.values():
                    scores = [cases.f1(detect(series, None), truth, 10) for series, truth in batch]
                    row.append(f"{np.mean(scores):.2f}")
            yield [name, *row]

    header = [f"{count} in {length}: {name}" for length, count in shapes for name in detectors]
    print_table("F1 at a margin of 10, the number of changes unknown", ["change", *header], rows())


def hasc(data: Path) -> None:
    batch = [(series, gaps.sum(axis=1) // 2) for series, gaps in cases.activities(data)]

    def mean_f1(detect: Detector, is_told: bool) -> float:
        found = [
            (detect(series, len(truth) if is_told else None), truth) for series, truth in batch
        ]
        return float(np.mean([cases.f1(*pair, 100) for pair in found]))

    def rows() -> Rows:
        yield ["defaults", mean_f1(ours, True), mean_f1(ours, False)]
        for name, peer in {"KernelCPD, rbf": kernel_cpd, "Window, normal": sliding}.items():
            tried = {each: mean_f1(partial(peer, penalty=each), False) for each in (1, 3, 10, 30)}
            best = max(tried, key=tried.__getitem__)
            given = mean_f1(partial(peer, penalty=0), True)
            yield [f"ruptures {name} (best penalty: {best} log n)", given, tried[best]]

    print_table(
        "HASC: mean F1 at a margin of 100", ["detector", "count given", "not given"], rows()
    )


def methods(data: Path) -> None:
    batch = [(series, gaps.sum(axis=1) // 2) for series, gaps in cases.activities(data)]

    def rows() -> Rows:
        for method, k in [
            ("nng", 1),
            ("nng", 8),
            ("nn", 8),
            ("gaussian", None),
            ("corrected", None),
        ]:
            detect = partial(ours, window=300, embed=5, step=100, method=method, k=k)
            began = process_time()
            scores = [cases.f1(detect(series, len(truth)), truth, 100) for series, truth in batch]
            yield [method, k, float(np.mean(scores)), process_time() - began]

    title = "HASC by method: window=300, embed=5, step=100, count given"
    print_table(title, ["method", "k", "mean F1 at a margin of 100", "CPU seconds"], rows())


def collections(data: Path) -> None:
    detectors = {"default": ours} | {
        f"KernelCPD, {each} log n": partial(kernel_cpd, penalty=each) for each in (1, 3, 10)
    }

    def table(title: str, results: dict[str, list[float]]) -> None:
        results["mean"] = np.mean(list(results.values()), axis=0).tolist()
        print_table(title, ["series", *detectors], ([name, *row] for name, row in results.items()))

    annotated = {}
    for name, file in cases.read_folder(data / "tcpd").items():
        if marks := [file[key].tolist() for key in file if key.startswith("cp_")]:
            found = [detect(file["X"], None) for detect in detectors.values()]
            annotated[name] = [cases.annotated_f1(points, marks) for points in found]
    table("TCPD: F1 against its annotators at a margin of 5", annotated)
    spliced = {}
    for name, file in cases.read_folder(data / "tssb").items():
        found = [detect(file["X"], None) for detect in detectors.values()]
        spliced[name] = [cases.f1(points, file["cp"], len(file["X"]) / 100) for points in found]
    table("TSSB: F1 at a margin of 1% of the length", spliced)


def speed(quick: bool) -> None:
    rng = np.random.default_rng(0)

    def rows() -> Rows:
        for window, embed in [(50, 5)] if quick else [(50, 5), (100, 5), (200, 5), (200, 10)]:
            series = rng.normal(size=2 * (window + embed) + (200 if quick else 1000))
            score = partial(nk.change_scores, series, window=window, embed=embed, method="nng")
            positions = score().positions
            embedded = np.lib.stride_tricks.sliding_window_view(series, embed)
            pairs = [
                (embedded[at - window - embed : at - embed], embedded[at : at + window])
                for at in positions[::50]
            ]

            def loop(pairs: list = pairs) -> None:
                for before, after in pairs:
                    nk.reference.kl_divergence(before, after)
                    nk.reference.kl_divergence(after, before)

            fast, slow = best_seconds([partial(score, n_jobs=1), loop], 0 if quick else 2)
            fast, slow = fast / len(positions), slow / len(pairs)
            yield [window, embed, 1e3 * fast, 1e3 * slow, slow / fast]

    title = 'Scoring every step with "nng" on one thread; the reference is timed on every 50th'
    print_table(title, ["window", "embed", "ms a step", "reference", "times faster"], rows())


def scale(quick: bool) -> None:
    rng = np.random.default_rng(0)

    def peak_megabytes(length: int, window: int) -> float:
        series = rng.normal(size=length)
        tracemalloc.start()
        nk.change_scores(series, window=window, embed=5, step=window // 4, method="nn")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / 1e6

    def long_series() -> Rows:
        for name in ["mean, by 1 sd", "period, 20 to 10"]:
            for length in [500] if quick else [1_000, 10_000, 100_000]:
                series, truth = cases.alternating(cases.CHANGING[name], rng, length, 4)
                began = process_time()
                found = ours(series, None, n_jobs=1)
                seconds = process_time() - began
                yield [name, length, cases.f1(found, truth, 20), seconds]

    windows, lengths = (100, 1000), [5_000] if quick else [100_000, 400_000]
    print_table(
        "Peak of NumPy's memory in change_scores, in MB",
        ["length", *(f"window={window}" for window in windows)],
        ([length, *(peak_megabytes(length, window) for window in windows)] for length in lengths),
    )
    header = ["change", "length", "F1 at a margin of 20", "CPU seconds"]
    print_table("detect_changes with its defaults on one thread", header, long_series())


def main() -> None:
    drawn = {"alarms": false_alarms, "simulated": simulated, "speed": speed, "scale": scale}
    real = {"hasc": hasc, "methods": methods, "collections": collections}
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", choices=[*drawn, *real], help="the parts to run")
    args = parser.parse_args()
    for part in args.only or [*drawn, *(real if args.data else [])]:
        if part in drawn:
            drawn[part](args.quick)
        elif args.data:
            real[part](args.data)
        else:
            parser.error(f"{part} needs --data")


if __name__ == "__main__":
    main()
