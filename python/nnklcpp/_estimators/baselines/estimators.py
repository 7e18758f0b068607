"""The baselines as entries for the table of methods."""

from nnklcpp._estimators.baselines.frisk import frisk_terms
from nnklcpp._estimators.baselines.kliep import kliep_terms
from nnklcpp._estimators.baselines.ratio import ratio_terms
from nnklcpp._estimators.baselines.wkv import wkv_terms
from nnklcpp._estimators.neighbours import log_weight_ratio
from nnklcpp._models.parametric.gaussian import has_few_rows
from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.settings import Estimate, Settings
from nnklcpp._runtime.warnings import warn


def baseline_estimate(prepared: Prepared, settings: Settings) -> Estimate:
    """log(p_x / p_y) by "wkv", "frisk", "ratio" or "kliep"."""
    _warn_of_few_rows(prepared)
    (x, y), threads, rng = prepared.samples, settings.threads, make_generator(settings.rng)
    match settings.method:
        case "wkv":
            terms = wkv_terms(x.points, y.points, x.duplicates(y), threads=threads)
        case "frisk":
            terms = frisk_terms(x.points, y.points, x.duplicates(y), rng=rng, threads=threads)
        case "ratio":
            terms = ratio_terms(x.points, y.points)
        case _:
            terms = kliep_terms(x.points, y.points, rng=rng)
    return Estimate(terms + log_weight_ratio(x, y, threads), {})  # the weights are of copies


def _warn_of_few_rows(prepared: Prepared) -> None:
    for table, sample in zip(prepared.tables, prepared.samples, strict=True):
        count, dim = sample.points.shape
        if has_few_rows(count, dim):
            warn(
                f"{table.argument} has only {count} distinct rows for {dim} columns, so the "
                "estimate is unreliable; use more rows or fewer columns"
            )
