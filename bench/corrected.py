"""The default KL estimator: what each part earns, how it converges, and the README's picture."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from bench.accuracy import ESTIMATORS, SEED, estimates, ours, rmse, suites, summary
from bench.accuracy_cases import Case, from_laws, from_tilt, large, rugged_tilts
from bench.cases import families, generator_for
from bench.common import command_line, print_table
from bench.paper.common import METHODS, new_figure, save_figure

import nnklcpp as nk
from nnklcpp._models.ratio import RatioOptions
from nnklcpp._models.stacking import fit_binary_stack


def without(reading: int) -> Callable:
    """The stack's fit with one reading set to zero, so that it gets no weight."""

    def fit(readings: np.ndarray, *rest: np.ndarray) -> tuple:
        return fit_binary_stack(readings * (np.arange(3) != reading)[:, None], *rest)

    return fit


class Variant(NamedTuple):
    """A name in the package, what replaces it, and whether that matters, by the diagnostics."""

    target: str
    replacement: object
    matters: Callable[[dict], object]


def has_learners(diagnostics: dict) -> bool:
    return any(diagnostics["experts"].get(name) for name in ("trees", "network"))


VARIANTS = {
    "no trees": Variant("_models.ensemble.fit_binary_stack", without(1), has_learners),
    "no network": Variant("_models.ensemble.fit_binary_stack", without(2), has_learners),
    "neither": Variant(
        "_estimators.ratio_fit.fit_stack_of_learners",
        lambda smooth, ratios, *_: (None, ratios),
        has_learners,
    ),
    "no mixtures in the regression": Variant(
        "_models.ratio.RATIO_OPTIONS",
        RatioOptions(model_clip=0),
        lambda facts: facts["model_slope"],
    ),
    "no factorised ratio": Variant(
        "_estimators.ratio_fit.factorise",
        lambda *_, **__: None,
        lambda facts: "factorised" in facts["experts"],
    ),
    "no correction": Variant(
        "_estimators.corrected.SHORTFALL_PER_GAP", 0.0, lambda facts: facts["correction"]
    ),
    "no ball masses": Variant(
        "_estimators.corrected._LEAST_FAR_NATS", np.inf, lambda facts: facts["ball_mass_weight"]
    ),
}
PICTURED = {
    "shift": "Gaussians, shifted mean",
    "lognormal": "Correlated log-normals",
    "t3": "Heavy tails, shifted",
}
LINES = {
    "corrected": "nnklcpp default",
    "nng": "paper's metric",
    "nn": "plain neighbours",
    "boosting": "boosted classifier",
}
COLOURS = {name: colour for name, (_, colour) in METHODS.items()} | {"boosting": "#cc79a7"}


def variant_errors(case: Case, draws: int) -> np.ndarray:
    """The RMSE of the whole method and then of each variant, on the same samples."""
    rng = generator_for(case.name, SEED)
    values = np.empty((draws, 1 + len(VARIANTS)))
    for row in values:
        x, y = case.draw(rng)
        whole = nk.kl_divergence(x, y)
        row[:] = whole.value
        for place, (target, replacement, matters) in enumerate(VARIANTS.values(), start=1):
            if matters(whole.diagnostics):
                with patch(f"nnklcpp.{target}", replacement):
                    row[place] = ours(x, y)
    return np.sqrt(np.mean((values - case.truth) ** 2, axis=0))


def ablation_rows(chosen: dict[str, list[Case]], draws: int) -> Iterator[list[str]]:
    errors = [
        np.array([variant_errors(case, draws) for case in cases]) for cases in chosen.values()
    ]
    for place, name in enumerate(["the whole method", *VARIANTS]):
        yield [name, *(summary(suite[:, place]) for suite in errors)]


def convergence_rows(sizes: tuple[int, ...], draws: int) -> Iterator[list[object]]:
    """Errors on tilts of a table with more rows than the largest samples take."""
    rng, count = np.random.default_rng(0), 3 * sizes[-1]
    rows = rng.standard_t(5, (count, 3)) @ rng.normal(size=(3, 8)) + rng.normal(size=(count, 8))
    for name, odds in rugged_tilts(rows, seed=2).items():
        cases = [from_tilt(name, rows, odds, n, n) for n in sizes]
        yield [name, cases[0].truth, *(rmse(ours, case, draws) for case in cases)]


def draw_by_dimension(dims: tuple[int, ...], n: int, draws: int, folder: Path) -> None:
    figure = new_figure(1, len(PICTURED), (3.2, 2.6))
    for axes, (family, title) in zip(figure.axes, PICTURED.items(), strict=True):
        cases = [from_laws(f"{family} D={dim}", *families(dim)[family], n, n) for dim in dims]
        axes.plot(dims, [case.truth for case in cases], "k--", label="truth", zorder=3)
        for method, label in LINES.items():
            values = np.array([estimates(ESTIMATORS[method], case, draws) for case in cases])
            mean, spread, colour = values.mean(axis=1), values.std(axis=1), COLOURS[method]
            axes.plot(dims, mean, color=colour, label=label)
            axes.fill_between(dims, mean - spread, mean + spread, color=colour, alpha=0.2, lw=0)
        axes.set(title=title, xlabel="columns")
    figure.axes[0].set_ylabel("KL, nats")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    save_figure(figure, "accuracy", folder)


def main() -> None:
    parts = ("ablation", "convergence", "picture")
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--draws", type=int, default=5)
    args = parser.parse_args()
    warnings.simplefilter("ignore", nk.NNKLWarning)
    draws = 1 if args.quick else args.draws
    if "ablation" in args.only:
        chosen = suites(args.data, args.quick)
        if not args.quick:
            chosen = {
                name: chosen[name]
                for name in ("synthetic", "real", "narrow", "shapes")
                if name in chosen
            }
            chosen["large, 2,000 rows"] = large(args.data, 2000)
        print_table(f"RMSE over {draws} draws", ["", *chosen], ablation_rows(chosen, draws))
    if "convergence" in args.only:
        sizes = (60, 120) if args.quick else (6000, 30_000, 200_000)
        header = ["", "truth", *(f"{n:,} rows" for n in sizes)]
        print_table(f"RMSE over {draws} draws", header, convergence_rows(sizes, draws))
    if "picture" in args.only:
        dims, n = ((2, 3), 60) if args.quick else ((2, 5, 10, 20, 30), 1000)
        draw_by_dimension(dims, n, draws, args.out)


if __name__ == "__main__":
    main()
