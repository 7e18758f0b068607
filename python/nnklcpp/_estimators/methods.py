"""The table of methods, and the checks of the options that go with each."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

from nnklcpp._estimators import gaussian, neighbours, small_pairs
from nnklcpp._estimators.baselines.estimators import baseline_estimate
from nnklcpp._estimators.corrected import NOTHING_FITTED, corrected_estimate, corrected_ratios
from nnklcpp._estimators.density import corrected_log_density, plain_log_density
from nnklcpp._estimators.pooled.corrected import corrected_estimate as corrected_class_estimate
from nnklcpp._models.densities import DEFAULT_K
from nnklcpp._preprocess import TIE_POLICIES, Prepared, prepare
from nnklcpp._preprocess.pair_stack import PairStack
from nnklcpp._preprocess.projection import check_components, fit_projection, warn_if_wide
from nnklcpp._preprocess.screen import merge_noise
from nnklcpp._runtime.cluster import check_client, task_threads
from nnklcpp._runtime.options import check_choice, check_flag, check_integer, check_real, check_seed
from nnklcpp._runtime.parallel import thread_count
from nnklcpp._runtime.settings import ClassEstimate, Estimate, ModelFamily, Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.tables import Table

# One point's eigenproblem takes about a third of a second at this size.
MAX_METRIC_COLUMNS = 512


@dataclass(frozen=True)
class Method:
    """What a method can estimate at the points of prepared samples, and what it asks of them.

    Attributes
    ----------
    log_ratio, class_terms, fitted_ratio
        The quantities of `readings`. Two classes are read from the fitted ratio if there is one.
    log_density
        Of one sample, given its points and their weights.
    many_kl, many_fitted_ratios
        Loops of the core over small pairs of one shape. They give NaN for a pair that needs more.
    has_pair_loop
        Whether `neighbours.pair_means` gives it, for many windows or candidate columns at once.
    kl_of_moments
        The KL of many pairs of samples at once, if it needs only their means and covariances.
    counted
        If not None, tables of few distinct rows are counted instead, and get these diagnostics.
    metric_model
        The family of the samples' models, if neighbours are searched under a local metric.
    without_thinning
        The fields that take all of a table's dependent rows. The others get thinned subsamples.
    has_smooth_terms
        Whether the terms' own spread tells most of an estimate's variance, which spares an interval
        most of its refits.
    """

    log_ratio: Callable[[Prepared, Settings], Estimate]
    class_terms: Callable[[Prepared, Floats, Settings], ClassEstimate] | None = None
    fitted_ratio: Callable[[Prepared, Floats, Settings], ClassEstimate] | None = None
    log_density: Callable[[Floats, Settings, Floats | None], Estimate] | None = None
    many_kl: Callable[[PairStack, Settings], Floats] | None = None
    many_fitted_ratios: Callable[[PairStack, Settings], list[Floats]] | None = None
    counted: dict[str, Any] | None = None
    has_pair_loop: bool = False
    kl_of_moments: Callable[[Floats, Floats, Indices, Indices], Floats] | None = None
    metric_model: ModelFamily | None = None
    without_thinning: tuple[str, ...] = ()
    has_smooth_terms: bool = False
    relates_any_columns: bool = False  # if not, information needs class labels and no condition
    default_k: int | None = None
    options: tuple[str, ...] = ("weights",)  # besides k
    max_columns: int = 4096
    takes_distances: bool = True  # if not, ties do no harm
    is_scale_invariant: bool = False
    fewest_class_rows: int | None = None  # for a method that pools its classes' neighbours
    max_x_rows: int | None = None  # for a method that is quadratic in them


_PLAIN = Method(neighbours.neighbour_estimate, neighbours.neighbour_class_estimate, default_k=1)
_LOCAL = replace(_PLAIN, options=("weights", "regularization"), max_columns=MAX_METRIC_COLUMNS)
_BASELINE = Method(baseline_estimate, options=())
METHODS = {
    "corrected": Method(
        corrected_estimate,
        corrected_class_estimate,
        corrected_ratios,
        corrected_log_density,
        small_pairs.many_kl,
        small_pairs.many_fitted_ratios,
        counted=NOTHING_FITTED,
        without_thinning=("log_ratio", "class_terms", "fitted_ratio"),
        has_smooth_terms=True,
        relates_any_columns=True,
        default_k=DEFAULT_K,
        fewest_class_rows=2,
        max_columns=MAX_METRIC_COLUMNS,
        is_scale_invariant=True,
    ),
    "nn": replace(
        _PLAIN,
        log_density=plain_log_density,
        many_kl=neighbours.neighbour_means,
        has_pair_loop=True,
    ),
    "nng": replace(
        _LOCAL,
        metric_model=ModelFamily.GAUSSIAN,
        many_kl=neighbours.neighbour_means,
        has_pair_loop=True,
    ),
    "nns": replace(_LOCAL, metric_model=ModelFamily.STUDENT, options=(*_LOCAL.options, "df")),
    "nngm": replace(_LOCAL, metric_model=ModelFamily.MIXTURE),
    "gaussian": Method(
        gaussian.gaussian_estimate,
        gaussian.gaussian_class_estimate,
        without_thinning=("log_ratio", "class_terms"),
        kl_of_moments=gaussian.kl_of_moments,
        max_columns=1024,
        takes_distances=False,
        is_scale_invariant=True,
    ),
    "wkv": _BASELINE,
    "frisk": _BASELINE,
    # At its limit, the kernel matrix takes 200 MB.
    "ratio": replace(_BASELINE, is_scale_invariant=True, max_x_rows=5_000),
    "kliep": replace(_BASELINE, is_scale_invariant=True),
}
AUTO = "corrected"


def methods_with(field: str) -> list[str]:
    """The names of the methods that can estimate one field of `Method`."""
    return [name for name, method in METHODS.items() if getattr(method, field)]


def read_settings(
    *,
    method: Any,
    k: Any = None,
    regularization: Any = None,
    df: Any = None,
    confidence_level: Any = None,
    n_components: Any = None,
    ties: Any = "auto",
    n_jobs: Any = None,
    rng: Any = 0,
    progress: Any = False,
    client: Any = None,
    weights: Any = None,
    needs: str = "log_ratio",
    allowed: Collection[str] = (),
) -> Settings:
    """Check the options that all estimates share, and fill in the method's defaults.

    On offer are the methods `allowed`, or else all that have the field that a measure `needs`.
    """
    allowed = allowed or ("auto", *methods_with(needs))
    name = check_choice(method, "method", allowed)
    name = AUTO if name == "auto" else name
    given = {"k": k, "regularization": regularization, "df": df, "weights": weights}
    for option, value in given.items():
        if value is not None and not _takes(name, option):
            users = ", ".join(f'"{m}"' for m in allowed if m in METHODS and _takes(m, option))
            shown = option if option == "weights" else f"{option}={value!r}"
            raise ValueError(
                f'{shown} does not apply to method="{method}"; leave it out, or use one of {users}'
            )
    if regularization is not None:
        regularization = check_real(regularization, "regularization", 0, 1, ends="[]")
    if confidence_level is not None:
        confidence_level = check_real(confidence_level, "confidence_level", 0, 1)
    return Settings(
        method=name,
        k=METHODS[name].default_k if k is None else check_integer(k, "k"),
        regularization=regularization or 0.0,
        df=None if df is None else check_real(df, "df", 0.01, 1e9, ends="[]"),
        ties=check_choice(ties, "ties", TIE_POLICIES),
        rng=check_seed(rng),
        threads=thread_count(n_jobs) if client is None else task_threads(n_jobs),
        client=check_client(client),
        metric_model=METHODS[name].metric_model,
        progress=check_flag(progress, "progress"),
        confidence_level=confidence_level,
        n_components=check_components(n_components),
        fewest_rows=METHODS[name].fewest_class_rows
        if needs == "class_terms" and k is None
        else None,
    )


def check_sizes(tables: list[Table], settings: Settings) -> None:
    """Refuse samples that are too short, too long or too wide for the method."""
    most_rows = METHODS[settings.method].max_x_rows
    if most_rows and len(tables[0].rows) > most_rows:
        raise ValueError(
            f'{tables[0].argument} has {len(tables[0].rows):,} rows, but method="{settings.method}"'
            f" takes at most {most_rows:,}; pass a random subset of them, or use another method"
        )
    limit = METHODS[settings.method].max_columns
    for table in tables:
        n_rows, dim = table.rows.shape
        if dim > limit:
            hint = ", such as by n_components=10" if len(tables) > 1 else ""
            raise ValueError(
                f'{table.argument} has {dim} columns, but method="{settings.method}" takes at most '
                f"{limit}; reduce the dimension first{hint}"
            )
        if n_rows < settings.min_rows:
            is_for_k = settings.k and not settings.fewest_rows
            asker = f"k={settings.k}" if is_for_k else f'method="{settings.method}"'
            rows = "row" if n_rows == 1 else "rows"
            remedy = "more rows or a smaller k" if settings.min_rows > 2 else "more rows"
            raise ValueError(
                f"{table.argument} has {n_rows} usable {rows}, but {asker} needs at least "
                f"{settings.min_rows}; pass {remedy}"
            )


def prepare_for(
    tables: list[Table],
    settings: Settings,
    *,
    check_support: bool = True,
    blind: bool = True,
) -> Prepared:
    """Project the samples if asked, check their sizes, and prepare them as the method needs."""
    if projection := fit_projection(tables, settings.n_components):
        tables = projection.apply(merge_noise(tables))
    check_sizes(tables, settings)
    if settings.n_components is None and len(tables) > 1:
        warn_if_wide(tables[0])
    method = METHODS[settings.method]
    return prepare(
        tables,
        ties=settings.ties,
        rng=settings.rng,
        min_rows=settings.min_rows,
        keep_ties=not method.takes_distances,
        per_column=method.is_scale_invariant,
        check_support=check_support,
        blind=blind,
        projection=projection,
        threads=settings.threads,
    )


def _takes(method: str, option: str) -> bool:
    entry = METHODS[method]
    return entry.default_k is not None if option == "k" else option in entry.options
