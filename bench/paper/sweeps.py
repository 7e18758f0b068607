"""Estimates beside a known KL while one setting varies: the panels of Fig. 1 and Fig. 2."""

import warnings
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from bench.common import print_table
from bench.paper.common import METHODS, line_style, new_figure
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import nnklcpp as nk

ROWS = "rows in each sample"
SIZES = (100, 200, 500, 1000, 2000)


@dataclass(frozen=True)
class Problem:
    truth: float
    draw: Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]
    options: dict[str, dict[str, Any]] = field(default_factory=dict)  # for each method


@dataclass(frozen=True)
class Panel:
    title: str
    setting: str
    values: Sequence[float]
    problem: Callable[[Any], Problem]  # of one value
    log_axis: bool = True


def run(panels: list[Panel], methods: list[str], draws: int, quick: bool, columns: int) -> Figure:
    """Print each panel's mean estimates and RMSE, and plot means with one standard deviation."""
    figure = new_figure(len(panels) // columns, columns, panel=(3.6, 2.9))
    for letter, panel, axes in zip("abcdef", panels, figure.axes, strict=False):
        values = panel.values[:2] if quick else panel.values
        problems = [panel.problem(value) for value in values]
        rng = np.random.default_rng(zlib.crc32(panel.title.encode()))
        estimates = np.array([_estimates(p, methods, 2 if quick else draws, rng) for p in problems])
        truth = np.array([problem.truth for problem in problems])

        rmse = np.sqrt(np.mean((estimates - truth[:, None, None]) ** 2, axis=1)).mean(axis=0)
        means = np.column_stack([truth, estimates.mean(axis=1)])
        print_table(
            f"({letter}) {panel.title}",
            [panel.setting, "true KL", *(METHODS[method][0] for method in methods)],
            [
                *([value, *_cells(row)] for value, row in zip(values, means, strict=True)),
                ["mean RMSE", None, *_cells(rmse)],
            ],
        )

        axes.plot(values, truth, "k--", label="true KL", zorder=3)
        for method, own in zip(methods, estimates.transpose(2, 1, 0), strict=True):
            axes.errorbar(values, own.mean(0), own.std(0), elinewidth=0.6, **line_style(method))
        _label(axes, letter, panel, values)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure


def _estimates(
    problem: Problem, methods: list[str], draws: int, rng: np.random.Generator
) -> list[list[float]]:
    """A row for each draw; all methods see the same samples."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", nk.NNKLWarning)  # some panels go to where samples part
        return [
            [nk.kl_divergence(x, y, method=m, **problem.options.get(m, {})).value for m in methods]
            for x, y in (problem.draw(rng) for _ in range(draws))
        ]


def _cells(nats: np.ndarray) -> list[str]:
    return [f"{value:z.2f}" for value in nats]


def _label(axes: Axes, letter: str, panel: Panel, values: Sequence[float]) -> None:
    axes.set_title(f"({letter}) {panel.title}", fontsize="medium")
    axes.set(xlabel=panel.setting, ylabel="KL (nats)")
    if panel.log_axis:
        axes.set_xscale("log")
        axes.set_xticks(values, [f"{value:g}" for value in values])
        axes.minorticks_off()
