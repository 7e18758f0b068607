"""The baselines as entries for the table of methods."""

from nnklcpp._estimators.baselines.frisk import frisk_terms
from nnklcpp._estimators.baselines.kliep import kliep_terms
from nnklcpp._estimators.baselines.ratio import ratio_terms
from nnklcpp._estimators.baselines.wkv import wkv_terms
from nnklcpp._models.parametric.gaussian import has_few_rows
from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.settings import Estimate, Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import UnreliableEstimateWarning, warn


def wkv_estimate(prepared: Prepared, settings: Settings) -> Estimate:
    x, y = _samples(prepared)
    return Estimate(wkv_terms(x, y, prepared.twins(0, 1), threads=settings.threads), {})


def frisk_estimate(prepared: Prepared, settings: Settings) -> Estimate:
    x, y = _samples(prepared)
    rng = make_generator(settings.rng)
    return Estimate(frisk_terms(x, y, prepared.twins(0, 1), rng=rng, threads=settings.threads), {})


def ratio_estimate(prepared: Prepared, settings: Settings) -> Estimate:
    x, y = _samples(prepared)
    return Estimate(ratio_terms(x, y), {})


def kliep_estimate(prepared: Prepared, settings: Settings) -> Estimate:
    x, y = _samples(prepared)
    return Estimate(kliep_terms(x, y, rng=make_generator(settings.rng)), {})


def _samples(prepared: Prepared) -> list[Floats]:
    """The prepared rows, with a warning for a sample that has too few for its columns."""
    for table, rows in zip(prepared.tables, prepared.arrays, strict=True):
        if has_few_rows(*rows.shape):
            warn(
                UnreliableEstimateWarning(
                    f"{table.argument} has only {len(rows)} distinct rows for {rows.shape[1]} "
                    "columns, so the estimate is unreliable; use more rows or fewer columns"
                )
            )
    return prepared.arrays
