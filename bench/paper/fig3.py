"""The paper's Fig. 3: one HASC series, and its scores. Without --data, a simulated one."""

from bench.change_cases import activities
from bench.common import command_line, print_table
from bench.paper.common import METHODS, line_style, new_figure, save_figure
from bench.paper.table1 import EMBED, WINDOW

import nnklcpp as nk

STEPS = {"nng": 5, "nn": 5, "corrected": 20}


def main() -> None:
    args = command_line(__doc__).parse_args()
    series, gaps = activities(args.data)[0]
    figure = new_figure(1 + len(STEPS), 1, panel=(8.0, 1.3))
    top, *panels = figure.axes
    top.plot(series, color="0.3", linewidth=0.3)
    top.set_ylabel("norm")
    heights = {}
    for axes, (method, step) in zip(panels, STEPS.items(), strict=True):
        options = {"window": WINDOW, "embed": EMBED, "symmetric": False, "method": method}
        result = nk.change_scores(series, step=step * (3 if args.quick else 1), **options)
        axes.plot(result.positions, result.scores, **line_style(method) | {"linewidth": 0.8})
        axes.set_ylabel(METHODS[method][0])
        at = result.positions[:, None]
        is_near = (at >= gaps[:, 0] - WINDOW // 2) & (at <= gaps[:, 1] + WINDOW // 2)
        rest = result.scores[~is_near.any(axis=1)]
        heights[METHODS[method][0]] = [
            (result.scores[near].max() - rest.mean()) / rest.std() for near in is_near.T
        ]
    for axes in figure.axes:
        axes.set_xlim(0, len(series))
        axes.label_outer()
        for start, end in gaps:
            axes.axvspan(start, end, color="C3", alpha=0.25, linewidth=0)
    panels[-1].set_xlabel("step")
    print_table(
        "The peak at each change, in standard deviations above the scores elsewhere",
        ["change", *heights],
        zip(gaps.sum(axis=1) // 2, *heights.values(), strict=True),
    )
    save_figure(figure, "fig3", args.out)


if __name__ == "__main__":
    main()
