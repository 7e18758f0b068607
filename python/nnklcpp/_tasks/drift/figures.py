"""Pictures of a monitor's results, from plain arrays."""

import datetime as dt
from collections.abc import Hashable, Sequence
from itertools import groupby
from numbers import Real
from typing import Any

import numpy as np

from nnklcpp._display.canvas import as_text, axes_or_new
from nnklcpp._display.wording import label
from nnklcpp._runtime.types import Floats, Mask

_SCORE = "score (alarm above 1)"
_MOST_TICKS = 8
_MOST_LABELS = 12
_LONGEST_LABEL = 24  # characters
_LABEL_POINTS = 9  # the font's size
_LABEL_LINES = 3  # a label may be raised by so many lines to keep clear of others
_LINEAR_UP_TO = 10  # a higher score would flatten the others, and so the axis turns logarithmic
_DARKEST = 4  # score on the map


def draw_scores(names: Sequence[Hashable], scores: Floats, ax: Any) -> Any:
    ax = axes_or_new(ax, figsize=(6.4, 1.2 + 0.3 * len(names)))
    places = np.arange(len(names))
    ax.barh(places, scores, color=np.where(scores > 1, "C3", "C0"))
    ax.axvline(1, color="C3", linestyle=":")
    ax.set_yticks(places, [_short(name) for name in names])
    ax.set(xlabel=_SCORE, ylim=(len(names) - 0.4, -0.6))
    return ax


def draw_timeline(
    keys: list[Hashable], values: Floats, causes: list[Hashable | None], drifting: Mask, ax: Any
) -> Any:
    """`causes` has the leading column of each batch that alarms, and None for the others."""
    ax = axes_or_new(ax, figsize=(9, 3.2))
    places = np.arange(len(keys))
    if all(isinstance(key, dt.date | np.datetime64) for key in keys):
        from matplotlib.dates import ConciseDateFormatter

        places = np.array(keys)
        ax.xaxis.update_units(places)
        zone = getattr(keys[0], "tzinfo", None)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator(), tz=zone))
    elif all(isinstance(key, Real) for key in keys):
        places = np.array(keys)
    else:
        _name_batches(ax, keys)
    ax.plot(places, values, ".-", color="C0", linewidth=1)
    ax.plot(places[values > 1], values[values > 1], "o", color="C3", markersize=5)
    ax.axhline(1, color="C3", linestyle=":")
    if drifting.any():
        band = {"transform": ax.get_xaxis_transform(), "color": "C1", "markeredgewidth": 0}
        marks = np.where(drifting, 0.02, np.nan)
        ax.plot(places, marks, "s-", linewidth=5, markersize=5, label="lasting change", **band)
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
    highest = max(values.max(), 1)
    if highest > _LINEAR_UP_TO:
        ax.set_yscale("symlog", linthresh=1)
        ax.yaxis.set_major_formatter("{x:g}")
    ax.set(ylabel=_SCORE, ylim=(0, highest * (2.5 if highest > _LINEAR_UP_TO else 1.25)))
    _label_alarms(ax, places, values, causes)
    return ax


def draw_map(keys: list[Hashable], names: Sequence[Hashable], scores: Floats, ax: Any) -> Any:
    """`scores` has a row for each name. Greys go up to the limit, and reds beyond it."""
    ax = axes_or_new(ax, figsize=(9, 1.4 + 0.25 * len(names)))
    from matplotlib.colors import LinearSegmentedColormap, TwoSlopeNorm

    stops = [(0, "#ffffff"), (0.5, "#b9c2ce"), (0.5, "#f6a26f"), (1, "#8f1d0c")]
    image = ax.imshow(
        scores,
        cmap=LinearSegmentedColormap.from_list("scores", stops),
        norm=TwoSlopeNorm(1, 0, _DARKEST),
        aspect="auto",
        interpolation="nearest",
    )
    ax.figure.colorbar(image, ax=ax, label=_SCORE, extend="max", ticks=range(_DARKEST + 1))
    ax.set_yticks(range(len(names)), [_short(name) for name in names])
    _name_batches(ax, keys)
    return ax


def batch_name(key: Hashable) -> str:
    """A key as text, without a time of day that is midnight."""
    if isinstance(key, np.datetime64):
        return np.datetime_as_string(key, "auto")
    if isinstance(key, dt.datetime):
        clock = "" if key.time() == dt.time() else " %H:%M:%S" if key.second else " %H:%M"
        return key.strftime(f"%Y-%m-%d{clock}")
    return label(key)


def _name_batches(ax: Any, keys: list[Hashable]) -> None:
    step = -(-len(keys) // _MOST_TICKS)
    names = [_short(batch_name(key)) for key in keys[::step]]
    slant = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 60 else {}
    ax.set_xticks(range(0, len(keys), step), names, **slant)


def _label_alarms(ax: Any, places: Any, values: Floats, causes: list[Hashable | None]) -> None:
    """One label for each run of alarms with one cause, the highest first, where there is room."""
    runs = groupby(range(len(causes)), key=causes.__getitem__)
    peaks = [max(run, key=values.__getitem__) for cause, run in runs if cause is not None]
    ax.figure.draw_without_rendering()  # the layout decides what overlaps
    frame = ax.get_window_extent()
    taken: list[Any] = []
    for peak in sorted(peaks, key=lambda at: -values[at])[: 2 * _MOST_LABELS]:
        point = (places[peak], values[peak])
        text = ax.annotate(
            _short(causes[peak]), point, (0, 0), textcoords="offset points", size=_LABEL_POINTS
        )
        text.set_in_layout(False)
        options = [
            (line, side) for line in range(_LABEL_LINES) for side in ("center", "left", "right")
        ]
        for line, side in options if len(taken) < _MOST_LABELS else ():
            text.set(position=(0, 5 + 1.3 * _LABEL_POINTS * line), horizontalalignment=side)
            box = text.get_window_extent().padded(1)
            is_inside = frame.x0 <= box.x0 and box.x1 <= frame.x1 and box.y1 <= frame.y1
            if is_inside and not box.count_overlaps(taken):
                taken.append(box)
                break
        else:
            text.remove()


def _short(name: Hashable) -> str:
    text = label(name)
    return as_text(text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…")
