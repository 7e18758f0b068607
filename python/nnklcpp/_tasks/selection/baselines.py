"""The paper's competitors: the t-score (Eq. 31), and mIMR (Bontempi and Meyer, 2010)."""

import numpy as np

from nnklcpp._preprocess.scaling import rescale
from nnklcpp._runtime.types import Floats
from nnklcpp._tasks.selection.search import Choices, ForwardSearch, Labelled

# A perfect separation or correlation leaves this share of the variance, so that scores are finite.
_LEAST_SHARE = 1e-14


def by_t_score(search: ForwardSearch) -> Choices:
    """Each column on its own. With more than two classes, its best class against the rest."""
    rows, sizes, means, squares = _class_moments(search.data)
    rest = len(rows) - sizes
    rest_means = -sizes * means / rest
    rest_squares = len(rows) - squares - sizes * means**2 - rest * rest_means**2
    variance = squares / (sizes - 1) / sizes + rest_squares / (rest - 1) / rest
    errors = np.sqrt(np.maximum(variance, _LEAST_SHARE / len(rows)))
    scores = (np.abs(means - rest_means) / errors).max(axis=0)
    while True:
        yield (best := search.best(scores)), float(scores[best])


def by_mimr(search: ForwardSearch) -> Choices:
    """I(x; y) less the mean over chosen z of I(x; z) - I(x; z | y), all as if Gaussian."""
    rows, sizes, means, squares = _class_moments(search.data)
    squares = np.maximum(squares, _LEAST_SHARE)  # a class may be constant in a column
    priors, interaction = sizes / len(rows), np.zeros(rows.shape[1])
    relevance = _information((priors * means**2).sum(axis=0))
    while True:
        scores = relevance - interaction / max(len(search.chosen), 1)
        yield (best := search.best(scores)), float(scores[best])
        classes = search.data.by_class(rows)
        products = np.array([(own[:, best] - own[:, best].mean()) @ own for own in classes])
        within = (priors * _information(products**2 / (squares * squares[:, [best]]))).sum(axis=0)
        interaction += _information((rows[:, best] @ rows / len(rows)) ** 2) - within


def _information(squared_correlation: Floats) -> Floats:
    return -np.log(np.maximum(1 - squared_correlation, _LEAST_SHARE)) / 2


def _class_moments(data: Labelled) -> tuple[Floats, Floats, Floats, Floats]:
    """Standardised rows; then sizes, means and sums of squared deviations, one row a class."""
    if coded := sorted({*data.table.levels, *data.table.stand_ins}):
        raise ValueError(
            f"x has categories or missing values in {data.table.describe_columns(coded)}, but "
            '"tscore" and "mimr" need measurements; encode them as numbers, or use method="auto"'
        )
    [table], _, _ = rescale([data.table], per_column=True)
    rows, sizes = table.rows - table.rows.mean(axis=0), data.sizes[:, None].astype(float)
    deviations = np.sqrt(np.einsum("ij,ij->j", rows, rows) / len(rows))
    rows /= np.where(deviations > 0, deviations, 1)
    means = np.array([own.mean(axis=0) for own in data.by_class(rows)])
    return rows, sizes, means, sizes * np.array([own.var(axis=0) for own in data.by_class(rows)])
