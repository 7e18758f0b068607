"""The paper's opponents: the t-score (Eq. 31), and mIMR (Bontempi and Meyer, 2010)."""

import numpy as np

from nnklcpp._preprocess.scaling import rescale
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tasks.selection.criterion import Criterion, Labelled

# A perfect separation or correlation leaves this share of the variance, so that scores are finite.
_LEAST_SHARE = 1e-14


class TScore(Criterion):
    """Each column on its own. With more than two classes, its best class against the rest."""

    scores_sets = False

    def prepare(self) -> None:
        rows = _standardised(self.data)
        sizes, means, squares = _class_moments(rows, self.data)
        rest = len(rows) - sizes
        rest_means = -sizes * means / rest
        rest_squares = len(rows) - squares - sizes * means**2 - rest * rest_means**2
        variance = squares / (sizes - 1) / sizes + rest_squares / (rest - 1) / rest
        errors = np.sqrt(np.maximum(variance, _LEAST_SHARE / len(rows)))
        self._scores = (np.abs(means - rest_means) / errors).max(axis=0)

    def choose(self, chosen: list[int], offered: Indices) -> tuple[int, float]:
        best = int(offered[self._scores[offered].argmax()])
        return best, float(self._scores[best])


class Mimr(Criterion):
    """I(x; y) less the mean over chosen z of I(x; z) - I(x; z | y), all as if Gaussian."""

    scores_sets = False

    def prepare(self) -> None:
        self._rows = _standardised(self.data)
        sizes, self._means, self._squares = _class_moments(self._rows, self.data)
        self._priors = sizes / len(self._rows)
        self._relevance = _information((self._priors * self._means**2).sum(axis=0))
        self._interaction = np.zeros(self._rows.shape[1])

    def choose(self, chosen: list[int], offered: Indices) -> tuple[int, float]:
        if chosen:
            self._interaction += self._interaction_with(chosen[-1])
        scores = self._relevance - self._interaction / max(len(chosen), 1)
        best = int(offered[scores[offered].argmax()])
        return best, float(scores[best])

    def _interaction_with(self, column: int) -> Floats:
        rows, values = self._rows, self._rows[:, column]
        products = np.array(
            [(values[at] - values[at].mean()) @ rows[at] for at in self.data.classes]
        )
        squares = np.maximum(self._squares, _LEAST_SHARE)  # a class may be constant in a column
        within = _information(products**2 / (squares * squares[:, [column]]))
        return _information((values @ rows / len(rows)) ** 2) - (self._priors * within).sum(axis=0)


def _information(squared_correlation: Floats) -> Floats:
    return -np.log(np.maximum(1 - squared_correlation, _LEAST_SHARE)) / 2


def _standardised(data: Labelled) -> Floats:
    if coded := sorted({*data.table.levels, *data.table.stand_ins}):
        raise ValueError(
            f"x has categories or missing values in {data.table.describe_columns(coded)}, but "
            '"tscore" and "mimr" need measurements; encode them as numbers, or use method="auto"'
        )
    [table], _, _ = rescale([data.table], per_column=True)
    rows = table.rows - table.rows.mean(axis=0)
    deviations = np.sqrt(np.einsum("ij,ij->j", rows, rows) / len(rows))
    rows /= np.where(deviations > 0, deviations, 1)
    return rows


def _class_moments(rows: Floats, data: Labelled) -> tuple[Floats, Floats, Floats]:
    """Sizes, means and sums of squared deviations, with a row for each class."""
    sizes = data.sizes[:, None].astype(float)
    means = np.array([rows[at].mean(axis=0) for at in data.classes])
    return sizes, means, sizes * np.array([rows[at].var(axis=0) for at in data.classes])
