"""The paper's competitors: the t-score (Eq. 31), and mIMR (Bontempi and Meyer, 2010)."""

import numpy as np

from nnklcpp._preprocess.scaling import rescale
from nnklcpp._runtime.types import Floats
from nnklcpp._tasks.selection.candidates import Candidates
from nnklcpp._tasks.selection.search import Choices, ForwardSearch

# A perfect separation or correlation leaves this share of the variance, so that scores are finite.
_LEAST_SHARE = 1e-14


def by_t_score(search: ForwardSearch) -> Choices:
    """Each column on its own. With more than two classes, its best class against the rest."""
    rows, sizes, means, squares = _class_moments(search.candidates)
    rest = len(rows) - sizes
    rest_means = -sizes * means / rest
    rest_squares = len(rows) - squares - sizes * means**2 - rest * rest_means**2
    variance = squares / (sizes - 1) / sizes + rest_squares / (rest - 1) / rest
    errors = np.sqrt(np.maximum(variance, _LEAST_SHARE / len(rows)))
    scores = (np.abs(means - rest_means) / errors).max(axis=0)
    while True:
        best = search.best(scores)
        yield best, float(scores[best])


def by_mimr(search: ForwardSearch) -> Choices:
    """I(x; y) less the mean over chosen z of I(x; z) - I(x; z | y), all as if Gaussian."""
    rows, sizes, means, squares = _class_moments(search.candidates)
    squares = np.maximum(squares, _LEAST_SHARE)  # a class may be constant in a column
    priors = sizes / len(rows)
    interaction = np.zeros(rows.shape[1])
    relevance = _information((priors * means**2).sum(axis=0))
    while True:
        scores = relevance - interaction / max(len(search.chosen), 1)
        best = search.best(scores)
        yield best, float(scores[best])
        classes = search.candidates.by_class(rows)
        products = np.array([(part[:, best] - part[:, best].mean()) @ part for part in classes])
        within = (priors * _information(products**2 / (squares * squares[:, [best]]))).sum(axis=0)
        interaction += _information((rows[:, best] @ rows / len(rows)) ** 2) - within


def _information(squared_correlation: Floats) -> Floats:
    return -np.log(np.maximum(1 - squared_correlation, _LEAST_SHARE)) / 2


def _class_moments(candidates: Candidates) -> tuple[Floats, Floats, Floats, Floats]:
    """Standardised rows; then sizes, means and sums of squared deviations, one row a class."""
    table = candidates.table
    if coded := sorted({*table.levels, *table.stand_ins}):
        raise ValueError(
            f"x has categories or missing values in {table.describe_columns(coded)}, but "
            '"tscore" and "mimr" need measurements; encode them as numbers, or use method="auto"'
        )
    [table], _, _ = rescale([table], per_column=True)
    rows = table.rows - table.rows.mean(axis=0)
    sizes = candidates.sizes[:, None].astype(float)
    deviations = np.sqrt(np.einsum("ij,ij->j", rows, rows) / len(rows))
    rows /= np.where(deviations > 0, deviations, 1)
    means = np.array([part.mean(axis=0) for part in candidates.by_class(rows)])
    return (
        rows,
        sizes,
        means,
        sizes * np.array([part.var(axis=0) for part in candidates.by_class(rows)]),
    )
