"""`select_features`, and the greedy loop that all its methods share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nnklcpp._estimators.methods import METHODS
from nnklcpp._preprocess.mixed import shuffle_codes
from nnklcpp._preprocess.screen import tied_columns
from nnklcpp._preprocess.ties import refuse_tied_columns
from nnklcpp._runtime.options import check_integer
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Seed
from nnklcpp._tables.labels import read_classes
from nnklcpp._tasks.selection.criterion import Labelled
from nnklcpp._tasks.selection.methods import CRITERIA, exceeded_k_limit, read_selection_settings
from nnklcpp._tasks.selection.redundancy import Redundancy
from nnklcpp._tasks.selection.result import SelectionResult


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
    """Choose, one after another, the columns of `x` that together tell most about a class label.

    To judge the choice, select inside each training fold; `JSFeatureSelector` in a scikit-learn
    pipeline does so.

    Parameters
    ----------
    x : array_like or data frame
        One observation a row, and one candidate a column.
    labels : sequence
        One hashable label a row, in two or more classes of at least two rows.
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
    """
    settings = read_selection_settings(
        method=method,
        k=k,
        regularization=regularization,
        df=df,
        ties=ties,
        nan_policy=nan_policy,
        n_jobs=n_jobs,
        rng=rng,
        progress=progress,
    )
    n_features = check_integer(n_features, "n_features")
    return select(read_candidates(x, labels, settings), n_features, settings)


def read_candidates(x: Any, labels: Any, settings: Settings) -> Labelled:
    """Validate labelled rows, and sort them by class."""
    table, codes, names = read_classes(x, labels, settings.nan_policy, settings.min_rows)
    if settings.ties == "raise" and (tied := tied_columns(table)):
        refuse_tied_columns(table, np.array(tied))
    table, order = shuffle_codes(table, settings.rng), codes.argsort(kind="stable")
    return Labelled(replace(table, rows=table.rows[order], kept=None), codes[order], names)


def select(data: Labelled, n_features: int, settings: Settings) -> SelectionResult:
    """Forward selection among validated candidates."""
    _check_sizes(data, n_features, settings)
    table, scan = data.table, data.table.summary.scan
    n_rows, n_columns = table.rows.shape
    chosen: list[int] = []
    scores: list[float] = []
    with _progress(n_features, n_columns, settings.progress) as report:
        criterion = CRITERIA[settings.method](data, settings, partial(report, chosen))
        redundancy = Redundancy(table) if criterion.scores_sets else None
        offered = np.flatnonzero(scan.low < scan.high)
        while len(chosen) < n_features and len(offered):
            column, score = criterion.choose(chosen, offered)
            chosen.append(column)
            scores.append(score)
            offered = offered[offered != column]
            if redundancy is not None:
                offered = redundancy.independent(chosen, offered)
            report(chosen, 0)
    if chosen:
        criterion.warn_about(chosen)

    idle = np.setdiff1d(np.arange(n_columns), chosen)[: n_features - len(chosen)].tolist()
    idle_score = scores[-1] if scores and criterion.scores_sets else 0.0
    facts = {"classes": data.names, "omitted_rows": table.n_input - n_rows, "idle_columns": idle}
    return SelectionResult(
        indices=np.array(chosen + idle, dtype=np.int64),
        names=None if table.names is None else [table.names[j] for j in chosen + idle],
        scores=np.array(scores + [idle_score] * len(idle)),
        method=settings.method,
        k=criterion.settings.k,
        diagnostics=facts | criterion.diagnostics,
    )


def _check_sizes(data: Labelled, n_features: int, settings: Settings) -> None:
    n_columns, sizes, method = data.table.rows.shape[1], data.sizes, settings.method
    if n_features > n_columns:
        raise ValueError(
            f"n_features={n_features}, but x has only {n_columns} column{'s' * (n_columns > 1)}; "
            "ask for no more than that"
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


@contextmanager
def _progress(
    n_steps: int, n_columns: int, shown: bool
) -> Iterator[Callable[[list[int], float], None]]:
    """One bar for all steps, moved by the columns chosen and the share of the next step."""
    if not shown:
        yield lambda chosen, share: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=n_steps * n_columns, unit="candidate") as bar:
        yield lambda chosen, share: bar.update(int((len(chosen) + share) * n_columns) - bar.n)
        bar.update(bar.total - bar.n)
