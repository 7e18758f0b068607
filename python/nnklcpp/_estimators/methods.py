"""The table of KL estimators, and the checks of the options that go with each."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from nnklcpp._estimators.baselines import estimators as baselines
from nnklcpp._estimators.corrected import corrected_estimate
from nnklcpp._estimators.gaussian import gaussian_estimate
from nnklcpp._estimators.neighbours import neighbour_estimate
from nnklcpp._models import DEFAULT_K
from nnklcpp._preprocess import TIE_POLICIES, Prepared, prepare
from nnklcpp._preprocess.projection import check_components, project, warn_if_wide
from nnklcpp._runtime.cluster import check_client, task_threads
from nnklcpp._runtime.options import check_choice, check_flag, check_integer, check_real, check_seed
from nnklcpp._runtime.parallel import thread_count
from nnklcpp._runtime.settings import Estimate, Settings
from nnklcpp._tables.reading import NAN_POLICIES
from nnklcpp._tables.tables import Table

# One point's eigenproblem takes about a third of a second at this size.
MAX_METRIC_COLUMNS = 512


@dataclass(frozen=True)
class Method:
    """An estimator and what it asks of its input."""

    estimate: Callable[[Prepared, Settings], Estimate]
    default_k: int | None = None
    options: tuple[str, ...] = ()  # besides k
    max_columns: int = 4096
    takes_distances: bool = True  # if not, ties do no harm
    ignores_units: bool = False
    max_x_rows: int | None = None  # for a method that is quadratic in them


METHODS = {
    "corrected": Method(corrected_estimate, DEFAULT_K, (), MAX_METRIC_COLUMNS, ignores_units=True),
    "nn": Method(neighbour_estimate, 1),
    "nng": Method(neighbour_estimate, 1, ("regularization",), MAX_METRIC_COLUMNS),
    "nns": Method(neighbour_estimate, 1, ("regularization", "df"), MAX_METRIC_COLUMNS),
    "nngm": Method(neighbour_estimate, 1, ("regularization",), MAX_METRIC_COLUMNS),
    "gaussian": Method(
        gaussian_estimate, max_columns=1024, takes_distances=False, ignores_units=True
    ),
    "wkv": Method(baselines.wkv_estimate),
    "frisk": Method(baselines.frisk_estimate),
    # At its limit, the kernel matrix takes 200 MB.
    "ratio": Method(baselines.ratio_estimate, ignores_units=True, max_x_rows=5_000),
    "kliep": Method(baselines.kliep_estimate, ignores_units=True),
}
AUTO = "corrected"


def read_settings(
    *,
    method: Any,
    k: Any = None,
    regularization: Any = None,
    df: Any = None,
    confidence_level: Any = None,
    n_components: Any = None,
    ties: Any = "auto",
    nan_policy: Any = "raise",
    n_jobs: Any = None,
    rng: Any = 0,
    progress: Any = False,
    client: Any = None,
    allowed: Collection[str] = ("auto", *METHODS),
) -> Settings:
    """Check the options that all estimates share, and fill in the method's defaults."""
    name = check_choice(method, "method", allowed)
    name = AUTO if name == "auto" else name
    for option, value in (("k", k), ("regularization", regularization), ("df", df)):
        if value is not None and not _takes(name, option):
            users = ", ".join(f'"{m}"' for m in allowed if m in METHODS and _takes(m, option))
            raise ValueError(
                f'{option}={value!r} does not apply to method="{method}"; leave it out, or use '
                f"one of {users}"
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
        nan_policy=check_choice(nan_policy, "nan_policy", NAN_POLICIES),
        rng=check_seed(rng),
        threads=thread_count(n_jobs) if client is None else task_threads(n_jobs),
        client=check_client(client),
        progress=check_flag(progress, "progress"),
        confidence_level=confidence_level,
        n_components=check_components(n_components),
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
            raise ValueError(
                f'{table.argument} has {dim} columns, but method="{settings.method}" takes at most '
                f"{limit}; reduce the dimension first"
                + ", such as by n_components=10"
                * (len(tables) > 1)  # one sample has no such option
            )
        if n_rows < settings.min_rows:
            is_for_k = settings.k and not settings.fewest_rows
            asker = f"k={settings.k}" if is_for_k else f'method="{settings.method}"'
            raise ValueError(
                f"{table.argument} has {n_rows} usable row{'s' * (n_rows > 1)}, but {asker} needs "
                f"at least {settings.min_rows}; pass more rows"
                + " or a smaller k"
                * (settings.min_rows > 2)
            )


def prepare_for(
    tables: list[Table],
    settings: Settings,
    *,
    check_support: bool = True,
    blind: bool = True,
    counted: Collection[int] = (),
) -> Prepared:
    """Project the samples if asked, check their sizes, and prepare them as the method needs."""
    tables, projection = project(tables, settings.n_components)
    check_sizes(tables, settings)
    if settings.n_components is None and len(tables) > 1:
        warn_if_wide(tables[0])
    method = METHODS[settings.method]
    prepared = prepare(
        tables,
        ties=settings.ties,
        rng=settings.rng,
        min_rows=settings.min_rows,
        keep_ties=not method.takes_distances,
        per_column=method.ignores_units,
        check_support=check_support,
        blind=blind,
        counted=counted,
    )
    prepared.diagnostics.update(projection)
    return prepared


def _takes(method: str, option: str) -> bool:
    entry = METHODS[method]
    return entry.default_k is not None if option == "k" else option in entry.options
