"""The evidence for one change in a stretch of a series, by the best of five tests."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nnklcpp._tasks.changes import fits
from nnklcpp._tasks.changes.defaults import has_dynamics
from nnklcpp._tasks.changes.events import event_split
from nnklcpp._tasks.changes.features import feature_split
from nnklcpp._tasks.changes.graph import graph_split
from nnklcpp._tasks.changes.jumps import JUMP_EDGE, jump_split, nearby_jump
from nnklcpp._tasks.changes.lines import line_split
from nnklcpp._tasks.changes.series import Series
from nnklcpp._tasks.changes.splits import Split, Stretch, by_evidence
from nnklcpp._tasks.changes.views import views_of

_MIN_EDGE = 5  # rows on each side of a change, for the tests that need more than a jump does


class StretchTests:
    """Tests stretches of one series, each once.

    Parameters
    ----------
    k, threads
        For the graph of neighbours.
    search_cost
        A stretch's evidence is charged this times the log of how many such fit in the series.
    advance
        Is told of every test.
    """

    def __init__(
        self,
        series: Series,
        k: int,
        threads: int,
        search_cost: float,
        advance: Callable[[int], Any] = lambda _: None,
    ) -> None:
        self.length = len(series.values)
        self._search_cost = search_cost
        self._advance = advance
        self._tested: dict[tuple[int, int], Split | None] = {}

        self._views = views_of(series) if series.dim else []

        # A pattern takes a while to give way to the next, which must not count as two changes. The
        # tests look nearer to an end than is accepted, or such a passage would pass at the limit.
        self._has_dynamics = has_dynamics(series.values, series.window)
        self._edge = self._spacing = _MIN_EDGE
        if self._has_dynamics:
            self._edge = max(_MIN_EDGE, min(series.window // 2, self.length // 64))
            self._spacing = 3 * self._edge // 2
        self._feature_split = partial(feature_split, lags=series.embed, edge=self._edge)
        self._graph_split = partial(graph_split, edge=self._edge, k=k, threads=threads)

    @property
    def jumps(self) -> list[int]:
        """The rows at which any channel seems to jump."""
        return np.flatnonzero(self._views[0].is_jump.any(axis=0)).tolist() if self._views else []

    def test(self, start: int, stop: int) -> Split | None:
        """The best split of these rows; None if they are too few, or all channels constant."""
        if stop - start < 2 * JUMP_EDGE or not self._views:
            return None
        if (start, stop) not in self._tested:
            split = self._test(self._views[0], start, stop)
            for view in self._views[1:]:
                if split.evidence > 0:
                    split = min(split, self._test(view, start, stop), key=by_evidence)
            self._tested[start, stop] = split
            self._advance(1)
        return self._tested[start, stop]

    def _test(self, whole: Stretch, start: int, stop: int) -> Split:
        stretch = whole[start:stop]
        splits = [line_split(stretch, self.length)]
        splits += filter(None, [jump_split(stretch)])
        if len(stretch) >= 2 * self._spacing:
            others = [event_split(stretch, self._edge)]
            others.append(self._unless_trend(self._feature_split, whole, start, stop))
            # The graph costs most, and seldom adds anything where there are no dynamics.
            if self._has_dynamics or len(stretch) >= self.length // 8:
                others.append(self._unless_trend(self._graph_split, whole, start, stop))
            room = range(self._spacing, len(stretch) - self._spacing + 1)
            splits += [split for split in others if split and split.position in room]
        best = max(splits, key=by_evidence)
        return replace(
            best,
            position=start + nearby_jump(stretch.despiked, best.position),
            places=start + best.places,
            evidence=best.evidence - self._charge(stretch),
        )

    def _charge(self, stretch: Stretch) -> float:
        return float(self._search_cost * np.log(self.length / len(stretch)))

    def _unless_trend(
        self, test: Callable[[Stretch], Split | None], whole: Stretch, start: int, stop: int
    ) -> Split | None:
        """A noisy trend can look like a step. So a split must hold without the trend around it."""
        stretch = whole[start:stop]
        split = test(stretch)
        if split is None or split.evidence <= self._charge(stretch):
            return split
        around = whole[max(start - len(stretch), 0) : stop + len(stretch)]
        slopes = fits.trend_slopes(around.values, around.despiked, around.times)
        if not slopes.any():
            return split
        level = test(replace(stretch, values=fits.detrended(stretch.values, slopes, stretch.times)))
        return level and replace(split, evidence=min(split.evidence, level.evidence))
