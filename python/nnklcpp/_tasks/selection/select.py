"""`select_features`, and the greedy loop that all its methods share."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from nnklcpp._estimators.methods import METHODS, methods_with, read_settings, shared_options
from nnklcpp._preprocess.mixed import shuffle_codes
from nnklcpp._preprocess.screen import tied_columns
from nnklcpp._preprocess.ties import refuse_tied_columns
from nnklcpp._runtime.options import check_choice, check_integer, make_generator
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Indices, Seed
from nnklcpp._tables.labels import are_classes, read_classes, read_labelled
from nnklcpp._tasks.selection.baselines import by_mimr, by_t_score
from nnklcpp._tasks.selection.hybrid import MAX_VOTING_ROWS, by_hybrid
from nnklcpp._tasks.selection.information import by_information, information
from nnklcpp._tasks.selection.result import SelectionResult
from nnklcpp._tasks.selection.search import ForwardSearch, Labelled

_BASELINES = {"tscore": by_t_score, "mimr": by_mimr}  # They score single columns, not sets.
_MAX_BINS = 8


def select_features(
    x: Any,
    labels: Any,
    n_features: int = 10,
    *,
    method: str = "auto",
    k: int | None = None,
    regularization: float | None = None,
    df: float | None = None,
    ties: str = "auto",
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
) -> SelectionResult:
    """Choose, one after another, the columns of `x` that together tell most about a target.

    To judge the choice, select inside each training fold; `JSFeatureSelector` in a scikit-learn
    pipeline does so.

    Parameters
    ----------
    x : array_like or data frame, shape (n, D)
        One observation a row, and one candidate a column.
    labels : sequence, shape (n,)
        The target: class labels, each on at least two rows, or a continuous quantity. Numbers are
        labels if each of them recurs. Methods other than the default bin a continuous target.
    n_features : int
        How many columns to choose. Constant columns come only when nothing else is left. So do
        exact linear functions of the chosen ones, except with "tscore" and "mimr".
    method : str
        "auto" is "hybrid": a regression proposes a column, and nearest neighbours overrule it
        where they see significantly more information in another. It ignores units, skew and
        outliers. Any method of `mutual_information` maximises that estimate on the data as given;
        "nng" is the paper's. "tscore" and "mimr" are the paper's baselines.
    k : int, optional
        The neighbours. By default "hybrid" takes the root of half the rows, up to 30, and the
        others what they take in `mutual_information`.
    regularization, df, ties, nan_policy, n_jobs, rng, progress
        As in `mutual_information`.

    Returns
    -------
    SelectionResult
        `indices` and `names` in the order chosen; ``scores[i]`` is of the first i + 1 columns.

    Raises
    ------
    ValueError
        If there are too few columns, classes or rows, or an option does not suit the method.

    Warns
    -----
    UnreliableEstimateWarning
        With a method of `mutual_information`, where that would warn of the chosen columns.

    References
    ----------
    Noh et al., "Bias reduction and metric learning for nearest-neighbor estimation of
    Kullback-Leibler divergence", AISTATS 2014, Eq. 34.

    Examples
    --------
    Column 3 differs in spread alone, which no comparison of means would find.

    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> x, labels = np.random.default_rng(0).normal(size=(400, 50)), np.arange(400) % 2
    >>> x[labels == 1, 3] *= 4
    >>> x[labels == 1, 7] += 1
    >>> nk.select_features(x, labels, n_features=2).indices.tolist()
    [3, 7]

    A continuous target that is the product of two columns:

    >>> sorted(nk.select_features(x, x[:, 1] * x[:, 5], n_features=2).indices.tolist())
    [1, 5]
    """
    settings = read_selection_settings(**shared_options(locals()))
    n_features = check_integer(n_features, "n_features")
    return select(read_candidates(x, labels, settings), n_features, settings)


def read_selection_settings(*, method: Any, **options: Any) -> Settings:
    """Check the options. The `k` of "hybrid" stays None if it is left to the data."""
    estimators = methods_with("class_terms")
    name = check_choice(method, "method", ("auto", "hybrid", *estimators, *_BASELINES))
    if name in estimators:
        settings = read_settings(needs="class_terms", method=name, **options)
    else:
        for option in (
            ("regularization", "df", "k") if name in _BASELINES else ("regularization", "df")
        ):
            if options[option] is not None:
                raise ValueError(
                    f'{option}={options[option]!r} does not apply to method="{method}"; leave it '
                    'out, or use a method that takes it, such as "nns"'
                )
        settings = read_settings(method="nn", **options)
        name = "hybrid" if name == "auto" else name
        settings = replace(settings, method=name, k=options["k"] and settings.k)
    if isinstance(settings.rng, int):
        return settings
    # Candidates are compared on the same random numbers.
    return replace(settings, rng=int(make_generator(settings.rng).integers(2**63)))


def read_candidates(x: Any, labels: Any, settings: Settings) -> Labelled:
    """Validate rows and their target, and sort them by class."""
    labels, ranks = list(labels) if isinstance(labels, Iterator) else labels, None
    if are_classes(labels):
        table, codes, names = read_classes(x, labels, settings.nan_policy)
    else:
        table, codes, values = read_labelled(x, labels, "x", settings.nan_policy)
        ranks, codes, names = _binned(np.array(values)[codes])
    if settings.ties == "raise" and (tied := tied_columns(table)):
        refuse_tied_columns(table, np.array(tied))
    data = Labelled(shuffle_codes(table, settings.rng), codes, names, ranks)
    return data.take(codes.argsort(kind="stable"))


def _binned(values: np.ndarray) -> tuple[np.ndarray, Indices, list[Any]]:
    """A continuous target's ranks, bins of about equal counts, and the lowest value in each."""
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise ValueError("labels holds infinity; drop such rows, or replace it by a finite value")
    levels, ranks, counts = np.unique(values, return_inverse=True, return_counts=True)
    bins = np.clip(round(len(values) ** (1 / 3) / 1.5), 2, _MAX_BINS)
    places = (counts.cumsum() - counts / 2) * bins // len(values)
    _, first, codes = np.unique(places, return_index=True, return_inverse=True)
    return ranks.astype(float), codes[ranks], levels[first].tolist()


def select(data: Labelled, n_features: int, settings: Settings) -> SelectionResult:
    """Forward selection among validated candidates."""
    _check_sizes(data, n_features, settings)
    table, method, scores = data.table, settings.method, list[float]()
    n_rows, n_columns = table.rows.shape
    with progress_bar(n_features * n_columns, "candidate", shown=settings.progress) as advance:
        search = ForwardSearch(data, settings, advance)
        choices = ({"hybrid": by_hybrid} | _BASELINES).get(method, by_information)(search)
        chosen = search.chosen
        while len(chosen) < n_features and len(search.offered):
            column, score = next(choices)
            search.add(column, drop_dependent=method not in _BASELINES)
            scores.append(score)
        search.report(n_features)
    if chosen and method in METHODS:
        information(search, chosen)  # for its warnings

    idle = np.setdiff1d(np.arange(n_columns), chosen)[: n_features - len(chosen)].tolist()
    idle_score = scores[-1] if scores and method not in _BASELINES else 0.0
    facts = {"classes": data.names, "omitted_rows": table.n_input - n_rows, "idle_columns": idle}
    facts["target"] = "classes" if data.target is None else "continuous"
    return SelectionResult(
        indices=np.array(chosen + idle, dtype=np.int64),
        names=None if table.names is None else [table.names[j] for j in chosen + idle],
        scores=np.array(scores + [idle_score] * len(idle)),
        method=method,
        k=search.settings.k,
        diagnostics=facts | search.diagnostics,
    )


def exceeded_k_limit(settings: Settings, sizes: Indices) -> int | None:
    """The largest `k` that classes of these sizes allow, if `settings.k` is above it."""
    if settings.k is None or settings.fewest_rows is not None:
        return None
    # Votes come from all classes, but Eq. 34 also searches a row's own.
    rows = min(sizes.sum(), MAX_VOTING_ROWS) if settings.method == "hybrid" else sizes.min()
    return int(rows) - 1 if settings.k >= rows else None


def _check_sizes(data: Labelled, n_features: int, settings: Settings) -> None:
    n_columns, sizes, method = data.table.rows.shape[1], data.sizes, settings.method
    if n_features > n_columns:
        columns = "column" if n_columns == 1 else "columns"
        raise ValueError(
            f"n_features={n_features}, but x has only {n_columns} {columns}; ask for no more"
        )
    if method in METHODS and n_features > METHODS[method].max_columns:
        raise ValueError(
            f'n_features={n_features}, but method="{method}" takes at most '
            f"{METHODS[method].max_columns} columns; ask for fewer"
        )
    if sizes.min() < 2:
        raise ValueError(
            f"class {data.names[sizes.argmin()]!r} has 1 usable row, but each class needs at "
            "least 2; drop rare classes"
        )
    if limit := exceeded_k_limit(settings, sizes):
        where = "that vote" if method == "hybrid" else f"in class {data.names[sizes.argmin()]!r}"
        raise ValueError(
            f"k={settings.k} needs at least {settings.neighbours + 1} rows {where}, but there are "
            f"{limit + 1}; pass a smaller k"
        )
