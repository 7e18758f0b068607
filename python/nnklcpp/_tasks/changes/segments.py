"""Cutting a series into segments: seeded binary segmentation, then pruning.

A segment is tested whole. If that shows nothing, its halves, quarters and so on are, since changes
can cancel in a long stretch. In the end each change must hold between its two neighbours. See
Kovács, Bühlmann, Li and Munk, "Seeded binary segmentation", Biometrika, 2023.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._tasks.changes.results import Detection
from nnklcpp._tasks.changes.series import Series
from nnklcpp._tasks.changes.splits import TRIM, Split, by_evidence
from nnklcpp._tasks.changes.stretches import StretchTests

_MIN_HALVED = 24  # rows: in fewer, only a clear jump can be significant
# Above 1, the charges for searching all halvings add up to a bounded share of alpha.
_SEARCH_COST = 1.5
# In nats, for a stretch whose ends were picked where the series jumps. Without it, a persistent
# series with heavy tails raises an alarm every other time.
_CHOSEN_ENDS_COST = 4.0


class Segmenter:
    """Finds change points, and holds each to the evidence that is `needed`."""

    def __init__(self, tests: StretchTests, window: int) -> None:
        self._tests = tests
        self._jumps = tests.jumps
        self._window = window
        self._length = tests.length
        self._shortest = min(window // 2, self._length)

    def search(self, needed: float) -> list[int]:
        """Split until no segment has evidence above `needed`."""
        points = []
        segments = [(0, self._length)]
        while segments:
            start, stop = segments.pop()
            splits = self._candidates(start, stop, needed)
            cuts = sorted(split.position for split in splits if split.evidence > needed)
            if cuts:
                points += cuts
                segments += pairwise([start, *cuts, stop])
        return sorted(points)

    def _candidates(self, start: int, stop: int, needed: float) -> list[Split]:
        """The splits above `needed` in the longest stretches that have any, else the best one."""
        tested: dict[range, Split] = {}
        for stretches in self._scales(start, stop):
            for rows in stretches:
                if split := self._tests.test(rows.start, rows.stop):
                    tested[rows] = split
            taken: list[Split] = []
            for rows, split in sorted(tested.items(), key=lambda item: -item[1].evidence):
                is_explained = any(other.position in rows[1:] for other in taken)
                if split.evidence > needed and not is_explained:
                    taken.append(split)
            if taken:
                return taken
        return [max(tested.values(), key=by_evidence)] if tested else []

    def _scales(self, start: int, stop: int) -> Iterator[list[range]]:
        """The stretches of a segment to test, the longest first."""
        yield [range(start, stop)]
        size = self._length // 2
        while size >= max(_MIN_HALVED, self._shortest):
            if size < stop - start:
                # One grid for the whole series lets a segment reuse the tests of its parent.
                half = size // 2
                on_grid = range(start + -start % half, stop - size, half)
                yield [range(at, at + size) for at in sorted({start, *on_grid, stop - size})]
            size //= 2
        # Jumps up and down hide each other in any stretch that holds both.
        edges = [start, *(jump for jump in self._jumps if start < jump < stop), stop]
        yield [range(before, after) for before, after in zip(edges, edges[2:], strict=False)]

    def runner_up(self, points: list[int], needed: float, near: int) -> Split | None:
        """The best split that is left between the points; `near` is as in `confirm_among`."""
        splits = [
            split
            for start, stop in pairwise([0, *points, self._length])
            if stop - start >= self._shortest
            for split in self._candidates(start, stop, needed)
        ]
        best = None
        for split in sorted(splits, key=by_evidence, reverse=True):
            if best and best.evidence >= split.evidence:
                break
            confirmed = self.confirm_among(points, split.position, near)
            evidence = min(split.evidence, confirmed.evidence)
            if not best or evidence > best.evidence:
                best = replace(split, evidence=evidence)
        return best

    def confirm(self, points: list[int], which: int) -> Split:
        """Test one point between its neighbours, and a jump also between the nearest jumps.

        Those may be too close to be confirmed themselves, and still hide it.
        """
        split = self._test_between_neighbours(points, which)
        point = points[which]
        if point in self._jumps:
            edges = sorted({*points, *self._jumps})
            closer = self._test_between_neighbours(edges, edges.index(point))
            if closer.position == point:
                closer = replace(closer, evidence=closer.evidence - _CHOSEN_ENDS_COST)
                return max(split, closer, key=by_evidence)
        return split

    def _test_between_neighbours(self, points: list[int], which: int) -> Split:
        """Evidence for another place is not the point's own. The stretch is then halved."""
        point = points[which]
        before = point - (points[which - 1] if which else 0)
        after = (points[which + 1] if which + 1 < len(points) else self._length) - point
        tolerance = max(self._window, min(before, after) // 2)
        reach = round(min(before, after) / (2 * TRIM))  # keeps the point out of the trimmed ends
        while split := self._tests.test(point - min(before, reach), point + min(after, reach)):
            if abs(split.position - point) <= tolerance:
                return split
            reach = min(reach, max(before, after)) // 2
        return Split(point, 0.0, np.array([point]), np.zeros(1))

    def confirm_among(self, points: list[int], point: int, near: int = 1) -> Split:
        """The same for a new point. It counts as far as `near` points on each side still hold."""
        points = sorted([*points, point])
        which = points.index(point)
        around = range(max(which - near, 0), min(which + near + 1, len(points)))
        evidence = min(self.confirm(points, neighbour).evidence for neighbour in around)
        return replace(self.confirm(points, which), evidence=evidence)

    def settle(self, points: list[int], needed: float, most: int | None = None) -> list[Split]:
        """Drop the weakest points while they lack evidence or are too many, and move the rest."""
        points = self._pruned(points, needed, most)
        for which in range(len(points)):
            moved = [*points[:which], self.confirm(points, which).position, *points[which + 1 :]]
            if self.confirm(moved, which).evidence > needed:
                points = moved
        points = self._pruned(points, needed, most)
        return [
            replace(self.confirm(points, which), position=point)
            for which, point in enumerate(points)
        ]

    def extend(self, splits: list[Split], needed: float, count: int | None) -> list[Split] | None:
        """The splits with the runner-up, if the count needs it or it adds to their evidence."""
        points = [split.position for split in splits]
        rejected = self.runner_up(points, needed, near=0)
        if not rejected or (rejected.evidence <= needed if count is None else len(points) >= count):
            return None
        points = sorted([*points, rejected.position])
        if count is not None:
            return self.settle(points, -np.inf)
        # Pruning can keep a weak point at the expense of a strong one beside it.
        at = points.index(rejected.position)
        without_previous = points[: max(at - 1, 0)] + points[at:]
        without_next = points[: at + 1] + points[at + 2 :]
        trials = [self.settle(trial, needed) for trial in (points, without_previous, without_next)]
        best = max(splits, *trials, key=lambda option: sum(s.evidence - needed for s in option))
        return None if best is splits else best

    def _pruned(self, points: list[int], needed: float, most: int | None) -> list[int]:
        points = list(points)
        while points:
            evidences = [self.confirm(points, which).evidence for which in range(len(points))]
            if min(evidences) > needed and (most is None or len(points) <= most):
                break
            del points[int(np.argmin(evidences))]
        return points


def detect_by_segments(
    series: Series, settings: Settings, needed: float, count: int | None
) -> Detection:
    """The changes with evidence above `needed`, or the best `count`."""
    with progress_bar(None, "window", shown=settings.progress) as advance:
        tests = StretchTests(series, settings.neighbours, settings.threads, _SEARCH_COST, advance)
        segmenter = Segmenter(tests, series.window)
        splits = segmenter.settle(segmenter.search(needed), needed, count)
        while better := segmenter.extend(splits, needed, count):
            splits = better
        rejected = segmenter.runner_up([split.position for split in splits], needed, near=1)
    profile = _evidence_profile([rejected, *splits] if rejected else splits, tests.length)
    return Detection(np.arange(1, len(profile)), profile[1:], needed, splits, rejected)


def _evidence_profile(splits: list[Split], length: int) -> Floats:
    """The evidence for a change at each row."""
    profile = np.zeros(length)
    for split in splits:
        rows = np.arange(split.places[0], split.places[-1] + 1)
        evidence = split.evidence - np.interp(rows, split.places, split.shortfalls)
        profile[rows] = np.maximum(profile[rows], evidence)
        profile[split.position] = max(split.evidence, 0)
    return profile
