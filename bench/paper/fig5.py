"""The paper's Fig. 5: cross-validated AUC on microarrays, against the number of genes chosen.

The paper used GLI_85.mat and SMK_CAN_187.mat; pass them with --mat if you have them.
"""

from pathlib import Path

import numpy as np
from bench.common import command_line, print_table
from bench.paper.common import new_figure, save_figure
from bench.selection_tools import (
    CLASSIFIERS,
    chooser,
    cross_validated_auc,
    figure_choosers,
    figure_style,
    generated_microarray,
    load,
    microarrays,
)

SHORTLIST = 30


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--mat", type=Path, nargs="+", default=[], help="files with X and Y")
    parser.add_argument("--repeats", type=int, default=1, help="of the 3-fold cross-validation")
    args = parser.parse_args()
    tables = {path.stem: load(path) for path in args.mat}
    tables |= microarrays(args.data) if args.data else {}
    if not tables and not args.quick:
        parser.error("pass --data, --mat or --quick")
    tables = tables or generated_microarray(60)
    counts, folds = (range(1, 3), 2) if args.quick else (range(1, 11), 3)

    shortlist = 4 if args.quick else SHORTLIST
    choosers = figure_choosers(lambda x, labels: chooser("tscore")(x, labels, shortlist))
    aucs = {
        name: {
            method: cross_validated_auc(table, choose, counts, folds, args.repeats).mean(axis=0)
            for method, choose in choosers.items()
        }
        for name, table in tables.items()
    }
    if len(aucs) > 1:
        aucs["mean"] = {m: np.mean([each[m] for each in aucs.values()], axis=0) for m in choosers}
    for at, classifier in enumerate(CLASSIFIERS):
        print_table(
            f"AUC of the {classifier} classifier on {counts[-1]} genes",
            ["data", *choosers],
            ([name, *(auc[at, -1] for auc in each.values())] for name, each in aucs.items()),
        )

    columns = min(len(tables), 3)
    figure = new_figure(-(-len(tables) // columns), columns)
    for axes in figure.axes[len(tables) :]:
        axes.remove()
    for axes, name in zip(figure.axes, tables, strict=True):
        for method, auc in aucs[name].items():
            axes.plot(counts, auc[0], **figure_style(method))
        axes.set(xlabel="genes", ylabel="AUC of 7-NN")
        axes.set_title(name, parse_math=False)
    figure.legend(
        handles=figure.axes[0].lines, loc="outside upper center", ncols=columns + 1, frameon=False
    )
    save_figure(figure, "fig5", args.out)


if __name__ == "__main__":
    main()
