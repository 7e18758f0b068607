"""The default KL estimator: what each part earns, how it converges, and the README's picture."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from bench.accuracy import ESTIMATORS, estimates, ours, rmse, suites, summary
from bench.accuracy_cases import Case, awkward_families, from_laws, sparse, wild
from bench.cases import families
from bench.common import command_line, print_table
from bench.paper.common import METHODS, new_figure, save_figure

# Each variant replaces some names in the package.
VARIANTS: dict[str, dict[str, object]] = {
    "the whole method": {},
    "smooth ratio alone": {"_estimators.corrected._LEAST_GAIN": np.inf},
}
# No mixture of Gaussians is any of these laws, whatever curves the columns get.
MISFITS = ("cube", "banana", "joint-t4", "turned-skew", "parity")
PICTURED = {
    "shift": "Gaussians, shifted mean",
    "lognormal": "Correlated log-normals",
    "t3": "Heavy tails, shifted",
}
LINES = {"corrected": "nnklcpp default", "nng": "paper's metric", "nn": "plain neighbours"}


def ablation_rows(chosen: dict[str, list[Case]], draws: int) -> Iterator[list[str]]:
    for name, replacements in VARIANTS.items():
        with ExitStack() as patches:
            for target, value in replacements.items():
                patches.enter_context(patch(f"nnklcpp.{target}", value))
            errors = [[rmse(ours, case, draws) for case in cases] for cases in chosen.values()]
        yield [name, *map(summary, errors)]


def convergence_rows(sizes: tuple[int, ...], dim: int, draws: int) -> Iterator[list[object]]:
    laws = families(dim) | awkward_families(dim)
    for name in MISFITS:
        cases = [from_laws(name, *laws[name], n, n) for n in sizes]
        errors = [rmse(ours, case, draws) for case in cases]
        yield [name, cases[0].truth, *errors, rmse(ESTIMATORS["nn"], cases[-1], draws)]


def draw_by_dimension(dims: tuple[int, ...], n: int, draws: int, folder: Path) -> None:
    figure = new_figure(1, len(PICTURED), (3.2, 2.6))
    for axes, (family, title) in zip(figure.axes, PICTURED.items(), strict=True):
        cases = [from_laws(f"{family} D={dim}", *families(dim)[family], n, n) for dim in dims]
        axes.plot(dims, [case.truth for case in cases], "k--", label="truth", zorder=3)
        for method, label in LINES.items():
            values = np.array([estimates(ESTIMATORS[method], case, draws) for case in cases])
            mean, spread, colour = values.mean(axis=1), values.std(axis=1), METHODS[method][1]
            axes.plot(dims, mean, color=colour, label=label)
            axes.fill_between(dims, mean - spread, mean + spread, color=colour, alpha=0.2, lw=0)
        axes.set(title=title, xlabel="columns")
    figure.axes[0].set_ylabel("KL, nats")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    save_figure(figure, "accuracy", folder)


def main() -> None:
    parts = ("ablation", "convergence", "picture")
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    draws = 1 if args.quick else 5
    if "ablation" in args.only:
        chosen = suites(args.data, args.quick)
        chosen |= {} if args.quick else {"sparse": sparse(), "wild": wild()}
        print_table(f"RMSE over {draws} draws", ["", *chosen], ablation_rows(chosen, draws))
    if "convergence" in args.only:
        sizes, dim = ((60, 120), 3) if args.quick else ((500, 5000, 50_000), 6)
        header = ["", "truth", *(f"{n:,} rows" for n in sizes), f'"nn", {sizes[-1]:,} rows']
        rows = convergence_rows(sizes, dim, draws)
        print_table(f"RMSE at D = {dim}, {draws} draws", header, rows)
    if "picture" in args.only:
        dims, n = ((2, 3), 60) if args.quick else ((2, 5, 10, 15, 20, 25, 30), 1000)
        draw_by_dimension(dims, n, 2 * draws, args.out)


if __name__ == "__main__":
    main()
