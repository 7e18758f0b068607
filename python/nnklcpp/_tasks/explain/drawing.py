"""An explanation as three bar charts."""

import textwrap
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from nnklcpp._display.canvas import as_text, pyplot
from nnklcpp._runtime.options import check_integer
from nnklcpp._subgroups.subgroup import Heading, Subgroup
from nnklcpp._tasks.explain.distributions import Distributions

_COLOURS = {"new": "#d9622b", "reference": "#8b9bb0"}  # as on the page
_LABEL_WIDTH = 64


def draw_explanation(
    subgroups: list[Subgroup],
    columns: dict[Hashable, float],
    leading: list[Distributions],
    top: int,
    axes: Any,
) -> Any:
    # A change of all rows shows among the columns, and its bars would dwarf the others.
    subgroups = [s for s in subgroups if s.conditions][: check_integer(top, "top")]
    names = list(columns)[:top]
    if axes is None:
        heights = [0.7 + 0.55 * max(len(subgroups), 1), 2.8]
        figure = pyplot().figure(figsize=(9, sum(heights)), layout="constrained")
        upper, lower = figure.subfigures(2, height_ratios=heights)
        axes = [upper.subplots(), *lower.subplots(1, 2)]
    if np.size(axes) != 3:
        raise ValueError(f"axes must be three Matplotlib axes; got {np.size(axes)}")
    axes = np.ravel(axes)
    rules, shares, distributions = axes

    if subgroups:
        labels = [
            "\n".join(textwrap.fill(text, _LABEL_WIDTH) for text in (s.rule, s.change))
            for s in subgroups
        ]
        sizes = {"new": [s.x_share for s in subgroups], "reference": [s.y_share for s in subgroups]}
        _paired_bars(rules, labels, sizes, "Subgroups")
    else:
        _say(rules, "No subgroup stands out.")

    shares.barh(range(len(names)), [columns[name] for name in names], color=_COLOURS["new"])
    _label(shares, [Heading(name).title for name in names], "Columns")
    shares.set_xlabel("share of the JS divergence, in nats")
    shares.locator_params(axis="x", nbins=4)

    if leading:
        first = leading[0]
        series = {"new": first.x_shares, "reference": first.y_shares}
        _paired_bars(distributions, first.labels, series, first.title)
    else:
        _say(distributions, "No column stands out.")
    return axes


def _paired_bars(
    ax: Any, labels: Sequence[str], series: Mapping[str, Sequence[float]], title: str
) -> None:
    for offset, (name, shares) in zip((-0.19, 0.19), series.items(), strict=True):
        places = np.arange(len(labels)) + offset
        ax.barh(places, np.multiply(shares, 100), 0.38, color=_COLOURS[name], label=name)
    _label(ax, labels, title)
    ax.set_xlabel("% of rows")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)


def _label(ax: Any, labels: Sequence[str], title: str) -> None:
    ax.set_yticks(range(len(labels)), [as_text(label) for label in labels])
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.set_title(as_text(title), loc="left", fontweight="bold")
    ax.spines[["top", "right"]].set_visible(False)


def _say(ax: Any, text: str) -> None:
    ax.text(0.5, 0.5, text, ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()
