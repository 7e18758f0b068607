"""Change detection beside its peers: false alarms, simulated and real changes, speed and memory.

The real series need --data. Every third of them was held out while the method was designed.
"""

import json
import subprocess
import tracemalloc
import warnings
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

# claspy pins NumPy and Numba, so it runs in an environment of its own.
CLASPY = """
import sys
import numpy as np
from claspy.segmentation import BinaryClaSPSegmentation
for path in sys.argv[1:]:
    series = np.load(path)["X"][:, 0].astype(float)
    print(BinaryClaSPSegmentation(n_jobs=1).fit_predict(series).tolist())
"""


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


def piecewise_linear(series: np.ndarray, count: int | None) -> list[int]:
    """ruptures' PELT with a line in each segment of the first channel, at a penalty of 2 log n."""
    length = len(series)
    signal = np.column_stack([standardised(series)[:, 0], np.ones(length), np.arange(length)])
    search = ruptures.Pelt("linear", min_size=3, jump=1 + length // 200).fit(signal)
    return search.predict(pen=2 * np.log(length))[:-1]


def false_alarms(quick: bool, draws: dict[int, int] | None = None) -> None:
    draws = draws or ({100: 1} if quick else {30: 60, 100: 40, 1000: 20})

    def rows() -> Rows:
        for seed, (name, law) in enumerate(cases.STATIONARY.items()):
            rng, rates = np.random.default_rng([100, seed]), []
            for length, count in draws.items():
                batch = [law(rng, length) for _ in range(count)]
                rates.append(f"{np.mean([bool(ours(series, None)) for series in batch]):.0%}")
            peer = [bool(kernel_cpd(series, None)) for series in batch]
            yield [name, *rates, f"{np.mean(peer):.0%}"]

    header = [f"{length:,} steps, {count} draws" for length, count in draws.items()]
    title = "Stationary series that raise any alarm at alpha=0.05"
    print_table(title, ["law", *header, f"KernelCPD, {max(draws):,} steps"], rows())


def simulated(quick: bool, shapes: list[tuple[int, int]] | None = None) -> None:
    shapes = shapes or ([(200, 1)] if quick else [(200, 1), (1000, 3), (1000, 12)])

    def rows() -> Rows:
        for seed, (name, laws) in enumerate(cases.CHANGING.items()):
            row = []
            for length, count in shapes:
                rng = np.random.default_rng([200, seed, count])
                draws = 1 if quick else 30 if count == 1 else 5
                batch = [cases.alternating(laws, rng, length, count) for _ in range(draws)]
                means = [
                    np.mean([cases.f1(detect(series, None), truth, 10) for series, truth in batch])
                    for detect in (ours, kernel_cpd)
                ]
                row.append(" / ".join(f"{mean:.2f}" for mean in means))
            yield [name, *row]

    header = [f"{count} in {length:,} steps" for length, count in shapes]
    print_table("F1 at a margin of 10: ours / KernelCPD", ["change", *header], rows())


def awkward(quick: bool) -> None:
    draws = 1 if quick else 40

    def rows() -> Rows:
        for seed, (name, case) in enumerate(cases.AWKWARD.items()):
            rng = np.random.default_rng([300, seed])
            answers = [ours(case.draw(rng), None, nan_policy="omit") for _ in range(draws)]
            right = [cases.f1(points, case.changes, case.margin) == 1 for points in answers]
            yield [name, len(case.changes), f"{np.mean(right):.0%}"]

    print_table(f"Awkward series, {draws} draws", ["series", "changes", "all right"], rows())


def compare(title: str, scores: dict[str, list[float]], names: list[str]) -> None:
    """A row for each series, and the means of all and of those held out."""
    table = np.array(list(scores.values())).T
    means = {"mean": table.mean(axis=0), "mean of those held out": table[2::3].mean(axis=0)}
    rows = [*zip(names, table, strict=True), *means.items()]
    print_table(title, ["series", *scores], ([name, *row.tolist()] for name, row in rows))


def hasc(data: Path, detectors: dict[str, Detector] | None = None) -> None:
    batch = [(series, gaps.sum(axis=1) // 2) for series, gaps in cases.activities(data)]
    detectors = detectors or {"default": ours, "window=200": partial(ours, window=200)} | {
        f"KernelCPD, {each} log n": partial(kernel_cpd, penalty=each) for each in (1, 3, 10, 30)
    }
    scores = {
        name: [cases.f1(detect(series, None), truth, 100) for series, truth in batch]
        for name, detect in detectors.items()
    }
    compare("HASC: F1 at a margin of 100", scores, list(cases.read_folder(data / "hasc")))


def tcpd(data: Path) -> None:
    files = cases.read_folder(data / "tcpd")
    marks = {
        name: [file[key].tolist() for key in file if key.startswith("cp_")]
        for name, file in files.items()
    }
    names = [name for name in files if marks[name]]
    detectors = {"default": ours, "nothing": lambda *_: [], "PELT, lines": piecewise_linear}
    detectors |= {"KernelCPD, 3 log n": partial(kernel_cpd, penalty=3)}
    scores = {
        label: [cases.annotated_f1(detect(files[name]["X"], None), marks[name]) for name in names]
        for label, detect in detectors.items()
    }
    compare("TCPD: F1 against its annotators at a margin of 5", scores, names)


def tssb(data: Path, claspy: Path | None = None, longest: float = np.inf) -> None:
    files = cases.read_folder(data / "tssb")
    files = {name: file for name, file in files.items() if len(file["X"]) <= longest}
    found = {
        label: [detect(file["X"], None) for file in files.values()]
        for label, detect in {"default": ours, "KernelCPD": kernel_cpd}.items()
    }
    if claspy:
        paths = [data / "tssb" / f"{name}.npz" for name in files]
        command = [claspy, "-c", CLASPY, *paths]
        found["ClaSP"] = list(map(json.loads, subprocess.check_output(command).splitlines()))
    scores = {
        label: [
            cases.covering(points, file["cp"], len(file["X"]))
            for points, file in zip(each, files.values(), strict=True)
        ]
        for label, each in found.items()
    }
    compare("TSSB: covering", scores, list(files))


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
    drawn = {"alarms": false_alarms, "simulated": simulated, "awkward": awkward}
    drawn |= {"speed": speed, "scale": scale}
    real = {"hasc": hasc, "tcpd": tcpd, "tssb": tssb}
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", choices=[*drawn, *real], help="the parts to run")
    parser.add_argument("--claspy", type=Path, help="a Python that has claspy, to run it on TSSB")
    parser.add_argument("--longest", type=float, default=np.inf, help="skip longer TSSB series")
    args = parser.parse_args()
    real["tssb"] = partial(tssb, claspy=args.claspy, longest=args.longest)
    warnings.simplefilter("ignore", nk.UnreliableEstimateWarning)  # many real series wander
    warnings.simplefilter("ignore", nk.DroppedColumnsWarning)
    for part in args.only or [*drawn, *(real if args.data else [])]:
        if part in drawn:
            drawn[part](args.quick)
        elif args.data:
            real[part](args.data)
        else:
            parser.error(f"{part} needs --data")


if __name__ == "__main__":
    main()
