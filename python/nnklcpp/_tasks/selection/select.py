"""`select_features`, and the greedy loop that all its methods share."""

from typing import Any

import numpy as np

from nnklcpp._runtime.options import check_integer
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Seed
from nnklcpp._tables.options import MAX_ROWS, TableOptions
from nnklcpp._tasks.selection.candidates import Candidates, read_candidates
from nnklcpp._tasks.selection.information import information
from nnklcpp._tasks.selection.options import SelectionMethod, read_selection_options
from nnklcpp._tasks.selection.result import SelectionResult
from nnklcpp._tasks.selection.search import ForwardSearch


def select_features(
    x: Any,
    labels: Any,
    n_features: int = 10,
    *,
    method: str = "auto",
    k: int | None = None,
    regularization: float | None = None,
    df: float | None = None,
    ignore: Any = None,
    groups: Any = None,
    block: int | str | None = "auto",
    max_rows: int | None = MAX_ROWS,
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
        The target: class labels or a continuous quantity, told apart as in `mutual_information`.
        Methods other than the default bin a continuous target.
    n_features : int
        How many columns to choose. Constant columns come only when nothing else is left. So do
        exact linear functions of the chosen columns, and other names for a chosen category, except
        with "tscore" and "mimr". Identifiers never come, even if that leaves fewer.
    method : str
        "auto" is "hybrid": a regression proposes a column, and nearest neighbours overrule it
        where they see significantly more information in another. It ignores units, skew and
        outliers. Any method of `mutual_information` maximises that estimate on the data as given;
        "nng" is the paper's. "tscore" and "mimr" are the paper's baselines.
    k : int, optional
        The neighbours. By default "hybrid" takes the root of half the rows, up to 30, and the
        others what they take in `mutual_information`.
    groups : array_like or a column's name, optional
        Rows with the same key, such as one user's, may depend on each other. The choice is then of
        the columns that tell most about a new group. "tscore" and "mimr" make no use of it.
    block : "auto", int or None
        The same for rows in time order. Only the default method measures it, and only in a table
        of more rows than columns.
    regularization, df, ignore, max_rows, ties, nan_policy, n_jobs, rng, progress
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
    n_features = check_integer(n_features, "n_features")
    chosen_method, settings = read_selection_options(
        method=method,
        k=k,
        regularization=regularization,
        df=df,
        ties=ties,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    reading = TableOptions(
        nan_policy=nan_policy,
        ignore=ignore,
        groups=groups,
        block=block,
        max_rows=max_rows,
        rng=settings.rng,
        progress=progress,
    )
    candidates = read_candidates(x, labels, reading, settings, finds_runs=chosen_method.votes)
    return select(candidates, n_features, chosen_method, settings)


def select(
    candidates: Candidates, n_features: int, method: SelectionMethod, settings: Settings
) -> SelectionResult:
    """Forward selection among validated candidates."""
    _check_sizes(candidates, n_features, method, settings)
    table = candidates.table
    n_rows, n_columns = table.rows.shape
    n_features = min(n_features, n_columns)
    scores = []
    with progress_bar(n_features * n_columns, "candidate", shown=settings.progress) as advance:
        search = ForwardSearch(candidates, settings, advance)
        choices = method.choose(search)
        while len(search.chosen) < n_features and len(search.offered):
            column, score = next(choices)
            search.add(column, drop_dependent=method.scores_sets)
            scores.append(score)
        search.report(n_features)
    if search.chosen and method.is_estimator:
        information(search, search.chosen)  # for its warnings

    # Columns that add nothing make up the number.
    idle = np.setdiff1d(np.arange(n_columns), search.chosen)[: n_features - len(scores)].tolist()
    scores += [scores[-1] if scores and method.scores_sets else 0.0] * len(idle)
    columns = search.chosen + idle
    positions = np.array(table.input_columns or range(n_columns), dtype=np.int64)
    return SelectionResult(
        indices=positions[columns],
        names=None if table.names is None else [table.names[j] for j in columns],
        scores=np.array(scores),
        method=method.name,
        k=search.k,
        diagnostics={
            "target": "classes" if candidates.target is None else "continuous",
            "classes": candidates.classes,
            "omitted_rows": table.n_input - n_rows,
            "units": None if candidates.units is None else int(candidates.units.max()) + 1,
            "idle_columns": positions[idle].tolist(),
            "left_out": list(table.left_out),
            **search.diagnostics,
        },
    )


def _check_sizes(
    candidates: Candidates, n_features: int, method: SelectionMethod, settings: Settings
) -> None:
    n_columns = candidates.table.rows.shape[1] + len(candidates.table.left_out)
    if n_features > n_columns:
        columns = "column" if n_columns == 1 else "columns"
        raise ValueError(
            f"n_features={n_features}, but x has only {n_columns} {columns}; ask for no more"
        )
    if n_features > method.max_features:
        raise ValueError(
            f'n_features={n_features}, but method="{method.name}" takes at most '
            f"{method.max_features} columns; ask for fewer"
        )
    smallest = candidates.classes[candidates.sizes.argmin()]
    if candidates.sizes.min() < 2 and not method.votes:
        raise ValueError(
            f'class {smallest!r} has 1 usable row, but method="{method.name}" needs at least 2 in '
            "each; drop rare classes, or use the default method"
        )
    if limit := method.exceeded_k_limit(settings, candidates.sizes):
        where = "that vote" if method.votes else f"in class {smallest!r}"
        raise ValueError(
            f"k={settings.k} needs at least {settings.neighbours + 1} rows {where}, but there are "
            f"{limit + 1}; pass a smaller k"
        )
