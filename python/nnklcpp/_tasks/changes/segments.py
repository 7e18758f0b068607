"""Cutting a series into segments: seeded binary segmentation, then pruning.

A segment is tested whole. If that shows nothing, its halves, quarters and so on are, since changes
can cancel in a long stretch. In the end each change must hold between its two neighbours.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.settings import Settings
from nnklcpp._tasks.changes.breaks import (
    despiked,
    feature_split,
    line_split,
    nearby_jump,
    trend_slopes,
)
from nnklcpp._tasks.changes.defaults import SEGMENTS, SEGMENTS_K, has_dynamics
from nnklcpp._tasks.changes.graph import graph_split
from nnklcpp._tasks.changes.results import Detection
from nnklcpp._tasks.changes.series import Series
from nnklcpp._tasks.changes.splits import TRIM, Split

_MIN_EDGE, _MIN_STRETCH = 5, 24
# A stretch's evidence is charged this times the log of how many such fit in the series. Above 1,
# the charges of all halvings add up to a bounded share of alpha.
_SEARCH_COST = 1.5


class Segmenter:
    """Tests stretches of one series, each once. `advance` is told of every test."""

    def __init__(
        self,
        series: Series,
        settings: Settings,
        cost: float,
        advance: Callable[[int], Any] = lambda _: None,
    ) -> None:
        self._series, self._cost, self._advance = series, cost, advance
        k = settings.neighbours if settings.method == SEGMENTS else SEGMENTS_K
        self._graph_options = k, settings.threads
        self._length = len(series.values)
        self._shortest = min(series.window // 2, self._length)
        self._despiked = despiked(series.values) if series.dim else series.values
        self._tested: dict[tuple[int, int], Split | None] = {}
        # A pattern takes a while to give way to the next, which must not count as two changes. The
        # tests look nearer to an end than is accepted, or such a passage would pass at the limit.
        self._edge = self._spacing = _MIN_EDGE
        self._has_dynamics = has_dynamics(series.values, series.window)
        if self._has_dynamics:
            self._edge = max(_MIN_EDGE, min(series.window // 2, self._length // 64))
            self._spacing = 3 * self._edge // 2

    def test(self, start: int, stop: int) -> Split | None:
        """The best split of these rows by any test; None if they are too few."""
        if (start, stop) not in self._tested:
            self._tested[start, stop] = self._test(start, stop)
            self._advance(1)
        return self._tested[start, stop]

    def _test(self, start: int, stop: int) -> Split | None:
        if stop - start < 2 * _MIN_EDGE or not self._series.dim:
            return None
        values = self._series.values[start:stop]
        splits = [line_split(values, self._despiked[start:stop], self._length)]
        if len(values) >= 2 * self._spacing:
            others = [self._feature_split(start, stop)]
            # The graph costs most, and seldom adds anything where there are no dynamics.
            if self._has_dynamics or len(values) >= self._length // 8:
                others += filter(None, [graph_split(values, self._edge, *self._graph_options)])
            room = range(self._spacing, len(values) - self._spacing + 1)
            splits += [split for split in others if split.position in room]
        best = max(splits, key=_evidence)
        evidence = best.evidence - self._cost * np.log(self._length / len(values))
        position = start + nearby_jump(self._despiked[start:stop], best.position)
        return replace(best, position=position, places=start + best.places, evidence=evidence)

    def _feature_split(self, start: int, stop: int) -> Split:
        """A short piece of a noisy trend can look like a step, so its surroundings have a say."""
        values, embed, size = self._series.values, self._series.embed, stop - start
        split = feature_split(values[start:stop], embed, self._edge)
        if split.evidence <= 0 or size == self._length:
            return split
        wide = slice(max(start - size, 0), stop + size)
        if (slopes := trend_slopes(values[wide].T, self._despiked[wide].T)).any():
            level = values[start:stop] - np.outer(np.arange(size), slopes)
            evidence = feature_split(level, embed, self._edge).evidence
            return replace(split, evidence=min(split.evidence, evidence))
        return split

    def candidates(self, start: int, stop: int, needed: float) -> list[Split]:
        """The splits above `needed` in the longest stretches that have any, else the best one."""
        tested: list[tuple[Split, int]] = []
        sizes = self._length >> np.arange(self._length.bit_length())
        sizes = sizes[(sizes >= max(_MIN_STRETCH, self._shortest)) & (sizes < stop - start)]
        for size in [stop - start, *sizes.tolist()]:
            # One grid for the whole series lets a segment reuse the tests of its parent.
            half = size // 2 or 1
            starts = sorted({start, *range(start + -start % half, stop - size, half), stop - size})
            tested += [(split, at) for at in starts if (split := self.test(at, at + size))]
            tested.sort(key=lambda pair: -pair[0].evidence)
            found: list[Split] = []
            for split, at in tested:
                if split.evidence > needed and not any(at < s.position < at + size for s in found):
                    found.append(split)
            if found:
                return found
        return [split for split, _ in tested[:1]]

    def search(self, needed: float) -> list[int]:
        """Split until no segment has evidence above `needed`."""
        points, segments = [], [(0, self._length)]
        while segments:
            start, stop = segments.pop()
            splits = self.candidates(start, stop, needed)
            if found := sorted(split.position for split in splits if split.evidence > needed):
                points += found
                segments += pairwise([start, *found, stop])
        return sorted(points)

    def runner_up(self, points: list[int], needed: float, near: int) -> Split | None:
        """The best split that is left between the points; `near` is as in `confirm_among`."""
        edges = pairwise([0, *points, self._length])
        segments = [(start, stop) for start, stop in edges if stop - start >= self._shortest]
        splits = [split for each in segments for split in self.candidates(*each, needed)]
        best = None
        for split in sorted(splits, key=_evidence, reverse=True):
            if best and best.evidence >= split.evidence:
                break
            evidence = min(
                split.evidence, self.confirm_among(points, split.position, near).evidence
            )
            if not best or evidence > best.evidence:
                best = replace(split, evidence=evidence)
        return best

    def confirm(self, points: list[int], which: int) -> Split:
        """Test one point between its neighbours. Evidence for another place is not its own."""
        point = points[which]
        before = point - (points[which - 1] if which else 0)
        after = (points[which + 1] if which + 1 < len(points) else self._length) - point
        reach = round(min(before, after) / (2 * TRIM))
        while split := self.test(point - min(before, reach), point + min(after, reach)):
            reach = min(reach, max(before, after)) // 2
            if abs(split.position - point) <= max(self._series.window, min(before, after) // 2):
                return split
        return Split(point, 0.0, np.array([point]), np.zeros(1))

    def confirm_among(self, points: list[int], point: int, near: int = 1) -> Split:
        """The same for a new point. It counts as far as `near` points on each side still hold."""
        points = sorted([*points, point])
        which = points.index(point)
        around = range(max(which - near, 0), min(which + near + 1, len(points)))
        evidence = min(self.confirm(points, each).evidence for each in around)
        return replace(self.confirm(points, which), evidence=evidence)

    def settle(self, points: list[int], needed: float, most: int | None = None) -> list[Split]:
        """Drop the weakest points while they lack evidence or are too many, and move the rest."""
        points = list(points)
        self._prune(points, needed, most)
        for which in range(len(points)):
            moved = [*points[:which], self.confirm(points, which).position, *points[which + 1 :]]
            if self.confirm(moved, which).evidence > needed:
                points = moved
        splits = self._prune(points, needed, most)
        return [replace(split, position=at) for split, at in zip(splits, points, strict=True)]

    def extend(self, splits: list[Split], needed: float, count: int | None) -> list[Split] | None:
        """The splits with the runner-up, if the count needs it or it adds to their evidence."""
        points = [split.position for split in splits]
        spare = self.runner_up(points, needed, 0)
        if not spare or (spare.evidence <= needed if count is None else len(points) >= count):
            return None
        points = sorted([*points, spare.position])
        if count is not None:
            return self.settle(points, -np.inf)
        # Pruning can keep a weak point at the expense of a strong one beside it.
        at = points.index(spare.position)
        trials = points, points[: max(at - 1, 0)] + points[at:], points[: at + 1] + points[at + 2 :]
        options = [splits, *(self.settle(trial, needed) for trial in trials)]
        best = max(options, key=lambda option: sum(split.evidence - needed for split in option))
        return None if best is splits else best

    def _prune(self, points: list[int], needed: float, most: int | None) -> list[Split]:
        while splits := [self.confirm(points, which) for which in range(len(points))]:
            weakest = min(splits, key=_evidence)
            if weakest.evidence > needed and (most is None or len(points) <= most):
                break
            del points[splits.index(weakest)]
        return splits


def detect_by_segments(
    series: Series, settings: Settings, needed: float, count: int | None
) -> Detection:
    """The changes with evidence above `needed`, or the best `count`."""
    with progress_bar(None, "window", shown=settings.progress) as advance:
        segmenter = Segmenter(series, settings, _SEARCH_COST, advance)
        splits = segmenter.settle(segmenter.search(needed), needed, count)
        while better := segmenter.extend(splits, needed, count):
            splits = better
        spare = segmenter.runner_up([split.position for split in splits], needed, 1)
    profile = np.zeros(len(series.values))
    for split in filter(None, [spare, *splits]):
        rows = np.arange(split.places[0], split.places[-1] + 1)
        evidence = split.evidence - np.interp(rows, split.places, split.shortfalls)
        profile[rows] = np.maximum(profile[rows], evidence)
        profile[split.position] = max(split.evidence, 0)
    return Detection(np.arange(1, len(profile)), profile[1:], needed, splits, spare)


def _evidence(split: Split) -> float:
    return split.evidence
